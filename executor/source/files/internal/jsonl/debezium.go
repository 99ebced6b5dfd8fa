package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

// The columns that an envelope gives besides the row's.
const (
	OpColumn       = "__$op"
	TimeColumn     = "__$source.ts_ms"
	PositionColumn = "__$position"
)

// Stream is what a file of envelopes has shown.
type Stream struct {
	// Scheme is empty if the source's fields give no position.
	Scheme    state.PositionScheme
	Truncates bool
	// Table is the one whose changes they are.
	Table string

	// position is the last event's. snapshot is the LSN of the last row of a PostgreSQL snapshot.
	position string
	snapshot uint64
	// fields is parsed from schema, which most events repeat.
	schema json.RawMessage
	fields map[string]field
}

func isEnvelope(members object) bool {
	if slices.ContainsFunc(members, func(m member) bool { return m.name == "payload" }) && len(members) <= 2 {
		if members.get("payload") == nil {
			return true
		}
		members, _ = parseObject(members.get("payload")) // Else it has no members.
	}
	return members.get("op") != nil && bytes.HasPrefix(members.get("source"), []byte("{"))
}

var operations = map[string]state.Op{"r": state.Insert, "c": state.Insert, "u": state.Update, "d": state.Delete, "t": state.Truncate}

func (c *Converter) envelope(event object, emit func()) (err error) {
	if c.Stream == nil {
		c.Stream = &Stream{snapshot: c.Snapshot, position: c.firstPosition}
	}
	s := c.Stream
	if err := s.describe(event.get("schema")); err != nil {
		return err
	}
	if slices.ContainsFunc(event, func(m member) bool { return m.name == "payload" }) {
		if event.get("payload") == nil {
			return nil // A tombstone.
		}
		event, _ = parseObject(event.get("payload")) // Else it has no op.
	}
	op, known := operations[event.text("op")]
	if event.text("op") == "m" { // A message belongs to no table.
		return nil
	} else if !known {
		return fmt.Errorf(`has the op %q, not r, c, u, d or t. Export only the topic of one table's changes`, event.text("op"))
	}
	source, _ := parseObject(event.get("source")) // Else it has no time.
	millis, err := strconv.ParseInt(source.text("ts_ms"), 10, 64)
	if err != nil {
		return errors.New("has no commit time in source.ts_ms")
	} else if err := s.follow(source, event.text("op") == "r"); err != nil {
		return err
	} else if c.firstPosition == "" && s.position != "" {
		c.firstPosition, c.ragged = s.position, c.ragged || c.Lines != nil
	}
	row := func(op state.Op, values, fallback object) error {
		err := errors.Join(c.set(OpColumn, valid(string(op)), datatype.Type{}), c.set(PositionColumn, valid(s.position), datatype.Type{}),
			c.set(TimeColumn, valid(datatype.FormatTime(time.UnixMilli(millis))+"Z"), datatype.Type{}), c.setRow(op, values, fallback))
		emit()
		return err
	}
	before, _ := parseObject(event.get("before")) // Else it has no key, which matters for a delete only.
	after, _ := parseObject(event.get("after"))
	switch {
	case op == state.Truncate:
		s.Truncates = true
		return row(op, nil, nil)
	case op == state.Delete:
		return row(op, before, nil)
	case c.keyOf(before) != nil && !slices.Equal(c.keyOf(before), c.keyOf(after)):
		if err := row(state.Before, before, nil); err != nil {
			return err
		}
	}
	return row(op, after, before)
}

// keyOf returns nil unless a row has all of the key.
func (c *Converter) keyOf(row object) (key []string) {
	for _, name := range c.Key {
		i := slices.IndexFunc(row, func(m member) bool { return hclspec.ColumnName(m.name) == name })
		if i < 0 || row.get(row[i].name) == nil {
			return nil
		}
		key = append(key, string(row[i].value))
	}
	return key
}

// setRow takes only the key of a row that ends, since its other values may be stand-ins.
func (c *Converter) setRow(op state.Op, values, before object) error {
	ends := op == state.Delete || op == state.Before
	if op != state.Truncate && c.Key != nil && (values == nil || ends && c.keyOf(values) == nil) {
		return errors.New("lacks the row, or in before its key. If the key is not the table's primary key, the source must log whole rows, as with REPLICA IDENTITY FULL")
	}
	for _, m := range values {
		i, err := c.column(m.name)
		if err != nil {
			return err
		} else if ends && !slices.Contains(c.Key, hclspec.ColumnName(m.name)) {
			continue
		}
		if old := before.get(m.name); isPlaceholder(m.value) && (old == nil || isPlaceholder(old)) {
			c.row[i], c.Columns[i].Omits = valid(state.Unchanged), true
			continue
		} else if isPlaceholder(m.value) {
			m.value = old
		}
		value, t, err := c.Stream.fields[m.name].decode(m.value)
		if err != nil {
			return fmt.Errorf("has a value in %q that its schema does not describe: %w", m.name, err)
		} else if err := c.set(m.name, value, t); err != nil {
			return err
		}
	}
	return nil
}

// placeholders stand for a large value that has not changed: as text, as bytes, as arrays, and as a map.
var placeholders = func() []string {
	asBytes, _ := json.Marshal([]byte(state.Unchanged))
	asNumbers, _ := json.Marshal([]rune(state.Unchanged))
	asText := strconv.Quote(state.Unchanged)
	asMap := "{" + asText + ":" + asText + "}"
	return []string{asText, string(asBytes), "[" + asText + "]", string(asNumbers), asMap, strconv.Quote(asMap)}
}()

func isPlaceholder(value json.RawMessage) bool {
	if bytes.HasPrefix(value, []byte("[")) || bytes.HasPrefix(value, []byte("{")) {
		compact, _ := plainValue(value)
		value = []byte(compact.String)
	}
	return slices.Contains(placeholders, string(value))
}
