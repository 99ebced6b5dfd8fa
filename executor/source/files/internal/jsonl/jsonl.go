// Package jsonl turns JSON Lines into CSV: plain objects, and Debezium's envelopes.
//
// It runs no SQL. It may import tidy, state and hclspec.
package jsonl

import (
	"bufio"
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/chronoform/chronoform/executor/source/files/internal/tidy"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

// Column is a member of the objects.
type Column struct {
	Name string
	// Type is unknown where it is to be inferred from the values.
	Type datatype.Type
	// Omits means that some value is state.Unchanged.
	Omits bool
	// typed means that Type was set from a value.
	typed bool
}

// Converter reads one file, maybe twice.
type Converter struct {
	Block *hclspec.Staging
	// Log describes what the table has captured.
	Log state.Shape
	// Name is that of the file. Files yields the table's others, or at least those that bear on a snapshot's place.
	Name  string
	Files iter.Seq[*state.File]

	Columns []Column
	// Lines holds each row's line.
	Lines []int
	// Stream is nil unless the objects are envelopes.
	Stream *Stream

	index map[string]int
	row   []sql.NullString
	// needsSecondPass means that something has turned up which the rows that are written already should have had.
	needsSecondPass bool
	// firstPosition is also that of the rows before it, which a second pass gives them.
	firstPosition string
	// fields is parsed from schema, which most events repeat.
	schema json.RawMessage
	fields map[string]field
	// encodings holds what each column without a schema has shown of how its decimals or bytes are written.
	encodings map[string]encoding
}

// Convert writes the rows as CSV without a header. If it reports false, earlier rows lack columns or a position, and
// it must run once more.
func (c *Converter) Convert(out io.Writer, text io.Reader) (whole bool, err error) {
	c.Lines = nil
	c.Stream = nil
	c.needsSecondPass = false
	if c.index == nil {
		c.index = map[string]int{}
		c.encodings = map[string]encoding{}
	}
	w := bufio.NewWriter(out)
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, tidy.LongestRow)
	number := 0
	emit := func() {
		c.Lines = append(c.Lines, number)
		c.write(w)
	}
	for lines.Scan() {
		number++
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte(tidy.ByteOrderMark)))
		if err := c.line(line, emit); err != nil {
			return false, fmt.Errorf("line %d %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return false, tidy.LineTooLong(number + 1)
	}
	return !c.needsSecondPass, errors.Join(lines.Err(), w.Flush(), c.checkEncodings())
}

// outdateWrittenRows asks for a second pass, unless no row is written yet.
func (c *Converter) outdateWrittenRows() {
	if c.Lines != nil {
		c.needsSecondPass = true
	}
}

// line turns a line into its rows, and calls emit after each.
func (c *Converter) line(text []byte, emit func()) error {
	if len(text) == 0 || string(text) == "null" { // A tombstone follows a delete, and adds nothing to it.
		return nil
	}
	if !utf8.Valid(text) {
		return errors.New("is " + tidy.NotUTF8)
	}
	members, err := parseObject(text)
	if err != nil {
		return fmt.Errorf("is not one JSON object (%w). Write each on a line of its own", err)
	}
	if c.readsEnvelopes(members) {
		return c.envelope(members, emit)
	}
	isFlattened := c.Block.Format.Operation == flattenedOp
	if isFlattened {
		if members, err = c.unwrap(members); err != nil {
			return err
		}
	}
	for _, m := range members {
		if isFlattened {
			err = c.setEncoded(m, nil)
		} else {
			value, t := plainValue(m.value)
			err = c.set(m.name, value, t)
		}
		if err != nil {
			return err
		}
	}
	if len(members) > 0 {
		emit()
	}
	return nil
}

// readsEnvelopes reports whether an object is to be read as an envelope. The file's first object decides for all.
func (c *Converter) readsEnvelopes(members object) bool {
	if c.Block.Format.Operation != "" {
		return false
	}
	isFirst := c.Lines == nil
	return c.Stream != nil || isFirst && members.get("_op") == nil && isEnvelope(members)
}

type member struct {
	name  string
	value json.RawMessage
}

// object keeps the order of its members.
type object []member

func parseObject(text []byte) (members object, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	opening, err := decoder.Token()
	if err != nil || opening != json.Delim('{') {
		return nil, errors.New("it does not start with {")
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		m := member{name: fmt.Sprint(name)}
		if err := decoder.Decode(&m.value); err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	if _, err := decoder.Token(); err != nil {
		return nil, errors.New("it is not closed")
	}
	if decoder.InputOffset() < int64(len(text)) {
		return nil, errors.New("text follows it")
	}
	return members, nil
}

// get returns nil for a member that is missing or null.
func (o object) get(name string) json.RawMessage {
	for _, m := range o {
		if m.name == name && string(m.value) != "null" {
			return m.value
		}
	}
	return nil
}

// object returns nil for a member that is no object.
func (o object) object(name string) object {
	members, _ := parseObject(o.get(name))
	return members
}

func (o object) text(name string) string {
	value, _ := plainValue(o.get(name))
	return value.String
}

func valid(text string) sql.NullString { return sql.NullString{String: text, Valid: true} }

// plainValue returns a value's text with all its digits. Only objects and arrays have a type of their own.
func plainValue(raw json.RawMessage) (sql.NullString, datatype.Type) {
	switch {
	case raw == nil || raw[0] == 'n':
		return sql.NullString{}, datatype.Type{}
	case raw[0] == '"':
		var text string
		_ = json.Unmarshal(raw, &text) // It was parsed.
		return valid(text), datatype.Type{}
	case raw[0] == '{' || raw[0] == '[':
		var compact bytes.Buffer
		_ = json.Compact(&compact, raw) // It was parsed.
		return valid(compact.String()), datatype.Of(datatype.JSON)
	}
	// In a text file 12E3 would be a code, so it becomes 1.2e+04 here, unless that would lose digits.
	digits, _, hasExponent := strings.Cut(strings.ToLower(string(raw)), "e")
	isBoolean := raw[0] == 't' || raw[0] == 'f'
	if hasExponent && !isBoolean && len(digits) <= len("-1.2345678901234") {
		if n, err := strconv.ParseFloat(string(raw), 64); err == nil && n != 0 {
			return valid(strconv.FormatFloat(n, 'e', -1, 64)), datatype.Type{}
		}
	}
	return valid(string(raw)), datatype.Type{}
}

// column returns the index of a column, which it adds if it is new.
func (c *Converter) column(name string) (int, error) {
	i, known := c.index[hclspec.ColumnName(name)]
	if known {
		return i, nil
	}
	if len(c.Columns) >= hclspec.MostColumns {
		return 0, fmt.Errorf("brings the file to more than %d columns. "+
			"Put the members that vary into an object of their own", hclspec.MostColumns)
	}
	c.index[hclspec.ColumnName(name)] = len(c.Columns)
	c.Columns = append(c.Columns, Column{Name: name})
	c.row = append(c.row, sql.NullString{})
	c.outdateWrittenRows()
	return len(c.Columns) - 1, nil
}

// set puts a value into the row under way. Values of several types leave the column's to be inferred.
func (c *Converter) set(name string, value sql.NullString, t datatype.Type) error {
	i, err := c.column(name)
	if err != nil || !value.Valid {
		return err
	}
	if c.row[i].Valid {
		return fmt.Errorf("has %q twice; names match without regard to case. Export only one", name)
	}
	if column := &c.Columns[i]; !column.typed {
		column.Type = t
		column.typed = true
	} else if column.Type != t {
		column.Type = datatype.Type{}
	}
	c.row[i] = value
	return nil
}

// write ends each row in a delimiter, so that none is an empty line.
func (c *Converter) write(w *bufio.Writer) {
	line := w.AvailableBuffer()
	for _, value := range c.row {
		if value.Valid {
			line = tidy.AppendQuoted(line, value.String)
		}
		line = append(line, ',')
	}
	_, _ = w.Write(append(line, '\n')) // Flush reports any error.
	clear(c.row)
}
