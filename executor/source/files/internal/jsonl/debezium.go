package jsonl

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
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

// flattenedOp is the operation column of events that Debezium has reduced to their rows.
const flattenedOp = "__op"

// Stream is what a file of envelopes has shown.
type Stream struct {
	// Scheme is empty if the source's fields give no position.
	Scheme    state.PositionScheme
	Truncates bool
	// Table is the one whose changes they are.
	Table string

	// position is that of the last event.
	position string
	// Least and Greatest are those of the rows' positions, or empty.
	Least, Greatest string
	// snapshot is the LSN at which the last PostgreSQL snapshot is placed, and snapshotLSN is its own.
	snapshot, snapshotLSN uint64
}

// isWrapped reports whether an object has only a payload, and perhaps its schema.
func (o object) isWrapped() bool {
	return len(o) <= 2 && slices.ContainsFunc(o, func(m member) bool { return m.name == "payload" })
}

func isEnvelope(members object) bool {
	if members.isWrapped() {
		if members.get("payload") == nil { // This is a tombstone.
			return true
		}
		members = members.object("payload")
	}
	return members.get("op") != nil && bytes.HasPrefix(members.get("source"), []byte("{"))
}

// The ops that need more than their entry in operations.
const (
	snapshotOp = "r"
	messageOp  = "m"
)

var operations = map[string]state.Op{
	snapshotOp: state.Insert,
	"c":        state.Insert,
	"u":        state.Update,
	"d":        state.Delete,
	"t":        state.Truncate,
}

func (c *Converter) startStream() {
	c.Stream = &Stream{position: c.firstPosition}
	for f := range c.Files {
		if f.Name < c.Name {
			c.Stream.snapshot = max(c.Stream.snapshot, SnapshotIn(*f))
		}
	}
}

// envelope turns an event into its rows, and calls emit after each. An update that changes the key gives two.
func (c *Converter) envelope(wrapped object, emit func()) error {
	if c.Stream == nil {
		c.startStream()
	}
	event, err := c.unwrap(wrapped)
	if err != nil || event == nil {
		return err
	}
	letter := event.text("op")
	if letter == messageOp { // A message belongs to no table.
		return nil
	}
	op, known := operations[letter]
	if !known {
		return fmt.Errorf(`has the op %q, not r, c, u, d or t. Export only the topic of one table's changes`, letter)
	}
	source := event.object("source")
	millis, err := strconv.ParseInt(source.text("ts_ms"), 10, 64)
	if err != nil {
		return errors.New("has no commit time in source.ts_ms")
	}
	at := time.UnixMilli(millis)
	if err := c.checkTable(source); err != nil {
		return err
	}
	if err := c.setPosition(source, letter == snapshotOp, at); err != nil {
		return err
	}
	row := func(op state.Op, values, fallback object) error {
		err := errors.Join(
			c.set(OpColumn, valid(string(op)), datatype.Type{}),
			c.set(PositionColumn, valid(c.Stream.position), datatype.Type{}),
			c.set(TimeColumn, valid(datatype.FormatTime(at)+"Z"), datatype.Type{}),
			c.setRow(op, values, fallback),
		)
		emit()
		return err
	}
	before, after := event.object("before"), event.object("after")
	switch {
	case op == state.Truncate:
		c.Stream.Truncates = true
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

// unwrap takes in an event's schema, and returns its payload. That of a tombstone is nil.
func (c *Converter) unwrap(event object) (object, error) {
	if !event.isWrapped() {
		return event, c.describe(nil)
	}
	if event.get("payload") == nil {
		return nil, nil
	}
	payload, err := parseObject(event.get("payload"))
	if err != nil {
		return nil, fmt.Errorf("has a payload that is no event: %w", err)
	}
	return payload, c.describe(event.get("schema"))
}

// keyOf returns nil unless a row has all of the key.
func (c *Converter) keyOf(row object) (key []string) {
	for _, name := range c.Block.Key {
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
	if op != state.Truncate && c.Block.Key != nil && (values == nil || ends && c.keyOf(values) == nil) {
		return errors.New("lacks the row, or in before its key. If the key is not the table's primary key, " +
			"the source must log whole rows, as with REPLICA IDENTITY FULL")
	}
	for _, m := range values {
		if ends && !slices.Contains(c.Block.Key, hclspec.ColumnName(m.name)) {
			m.value = nil
		}
		if err := c.setEncoded(m, before.get(m.name)); err != nil {
			return err
		}
	}
	return nil
}

// setEncoded puts a value into the row as Debezium means it. Old is what it was before the event, if that tells.
func (c *Converter) setEncoded(m member, old json.RawMessage) error {
	i, err := c.column(m.name)
	if err != nil || m.value == nil {
		return err
	}
	if isPlaceholder(m.value) {
		if old == nil || isPlaceholder(old) {
			c.row[i] = valid(state.Unchanged)
			c.Columns[i].Omits = true
			return nil
		}
		m.value = old
	}
	described, err := c.fieldOf(m)
	if err != nil {
		return err
	}
	value, t, err := described.decode(m.value)
	if err != nil {
		return fmt.Errorf("has a value in %q that its schema or its type does not describe: %w", m.name, err)
	}
	return c.set(m.name, value, t)
}

// placeholders stand for a large value that has not changed, alone or as an array's only element: as text, as bytes
// in Base64 or hex, as the UUID that is named by that text, and as a map.
var placeholders = []string{
	state.Unchanged,
	base64.StdEncoding.EncodeToString([]byte(state.Unchanged)),
	hex.EncodeToString([]byte(state.Unchanged)),
	"b68a35a7-17ad-35b3-af2a-ae46edb4545a",
	fmt.Sprintf("{%q:%q}", state.Unchanged, state.Unchanged),
}

func isPlaceholder(raw json.RawMessage) bool {
	const longest = 2048
	if len(raw) < len(state.Unchanged) || len(raw) > longest {
		return false
	}
	var elements []json.RawMessage
	if err := json.Unmarshal(raw, &elements); err != nil {
		elements = []json.RawMessage{raw}
	}
	if len(elements) == 1 {
		value, _ := plainValue(elements[0])
		return slices.Contains(placeholders, value.String)
	}
	// An array of numbers has one for each byte. Without a schema, a decimal's scale is not known.
	return slices.EqualFunc(elements, []byte(state.Unchanged), func(element json.RawMessage, b byte) bool {
		first := digitsOf(elements[0])
		return first > 0 && digitsOf(element)*float64(state.Unchanged[0]) == first*float64(b)
	})
}

// digitsOf returns a number in any of Debezium's forms without its scale, or 0 for any other value.
func digitsOf(raw json.RawMessage) float64 {
	value, _ := plainValue(raw)
	n, err := strconv.ParseFloat(value.String, 64)
	if err == nil {
		return n
	}
	var encoded struct{ Value []byte }
	err = json.Unmarshal(raw, &encoded)
	if err != nil { // A decimal of fixed scale is bare Base64.
		err = json.Unmarshal(raw, &encoded.Value)
	}
	if err == nil {
		n, _ = new(big.Int).SetBytes(encoded.Value).Float64()
	}
	return n
}
