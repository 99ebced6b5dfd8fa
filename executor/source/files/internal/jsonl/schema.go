package jsonl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// field is an entry of a Kafka Connect schema. The zero field describes nothing.
type field struct {
	Field, Type, Name string
	Parameters        struct{ Scale string }
	Fields            []field
	Items             *field
}

// describe takes in an event's schema, which may be nil.
func (c *Converter) describe(schema json.RawMessage) error {
	if bytes.Equal(schema, c.schema) {
		return nil
	}
	var envelope field
	if schema != nil {
		if err := json.Unmarshal(schema, &envelope); err != nil {
			return fmt.Errorf("has a schema that is not Kafka Connect's: %w", err)
		}
	}
	c.schema = schema
	c.fields = map[string]field{}
	for _, part := range envelope.Fields {
		if c.Stream == nil { // A flattened event's fields are the row's.
			c.fields[part.Field] = part
		}
		for _, f := range part.Fields {
			if part.Field == "before" || part.Field == "after" {
				c.fields[f.Field] = f
			}
		}
	}
	return nil
}

const (
	decimalName         = "org.apache.kafka.connect.data.Decimal"
	variableDecimalName = "io.debezium.data.VariableScaleDecimal"
)

var (
	// plainText holds what a decimal and bytes look like where the connector does not write them in Base64.
	plainText = map[datatype.Kind]*regexp.Regexp{
		datatype.Decimal: regexp.MustCompile(`^"(-?\d*(\.\d+)?)"$`),
		datatype.Binary:  regexp.MustCompile(`^"(0x|\\\\x)?([[:xdigit:]]{2})*"$`),
	}
	unitNames = map[string]string{"millisecond": "", "microsecond": "Micro"}
	timeNames = map[datatype.Kind]string{datatype.Time: "Time", datatype.Timestamp: "Timestamp"}
)

// fieldOf describes a value by the event's schema, or else by its column's declared type.
func (c *Converter) fieldOf(m member) (field, error) {
	name := hclspec.ColumnName(m.name)
	if described, ok := c.fields[m.name]; ok {
		if logged, _ := c.Log.Column(name); slices.Contains(logged.NormalizedKinds(), datatype.JSON) {
			described.Items = nil // Its arrays must equal the older ones, whose elements were not decoded.
		}
		return described, nil
	}
	t := c.Block.Types[name]
	isCount := m.value[0] == '-' || m.value[0] >= '0' && m.value[0] <= '9'
	switch {
	case isCount:
		return c.fieldOfCount(m, t)
	case m.value[0] == '{' && t.Numeric():
		return field{Name: variableDecimalName}, nil
	case m.value[0] != '"' || plainText[t.Kind] == nil:
		return field{}, nil
	}
	if shown := c.encodingOf(m.value, name); shown > c.encodings[name] {
		c.encodings[name] = shown
		if shown == inBase64 { // Earlier values have looked plain by chance.
			c.outdateWrittenRows()
		}
	}
	var inferred field
	if c.encodings[name] == inBase64 {
		inferred.Type = "bytes"
		inferred.Parameters.Scale = strconv.Itoa(t.Scale)
	}
	if t.Kind == datatype.Decimal {
		inferred.Name = decimalName
	}
	return inferred, nil
}

// fieldOfCount describes a number without a schema, which counts days or smaller units if its type is one of time.
func (c *Converter) fieldOfCount(m member, declared datatype.Type) (field, error) {
	format := c.Block.Format
	if declared.Kind == datatype.Date && format.DateFormat == "" {
		return field{Name: "io.debezium.time.Date"}, nil
	}
	if timeNames[declared.Kind] == "" || c.Stream == nil {
		return field{}, nil
	}
	switch unit, hasUnit := unitNames[format.TimeUnit]; {
	case declared.Kind == datatype.Timestamp && unit == "Micro" && len(m.value) == len("1700000000000"):
		return field{}, fmt.Errorf(`has a number in %q that is in 1970 as microseconds, and may count milliseconds. `+
			`Give the column the type bigint, or have the connector send schemas`, m.name)
	case hasUnit:
		return field{Name: "io.debezium.time." + unit + timeNames[declared.Kind]}, nil
	case format.DateFormat == "":
		return field{}, fmt.Errorf(`has a number in %q, and no schema that tells its unit. `+
			`Set format { time_unit = "microsecond" } or "millisecond"`, m.name)
	}
	return field{}, nil
}

// encoding is how a decimal or bytes without a schema are written. A column has the greatest of its values' encodings.
type encoding int

const (
	eitherWay encoding = iota + 1
	inPlainText
	inBase64
)

// encodingOf takes a JSON string. Base64 comes in fours, has no point, and is never long and all hex digits.
func (c *Converter) encodingOf(value json.RawMessage, column string) encoding {
	const tooLongForChance = 16
	if !plainText[c.Block.Types[column].Kind].Match(value) {
		return inBase64
	}
	length := len(value) - len(`""`)
	mayBeBase64 := length > 0 && length%4 == 0 && length < tooLongForChance && !bytes.ContainsAny(value, `.-x`)
	logged, _ := c.Log.Column(column)
	isKnownPlain := c.Block.Format.DecimalSeparator != "" || len(logged.NormalizedKinds()) > 0
	if mayBeBase64 && !isKnownPlain {
		return eitherWay
	}
	return inPlainText
}

func (c *Converter) checkEncodings() error {
	for _, name := range slices.Sorted(maps.Keys(c.encodings)) {
		if c.encodings[name] == eitherWay {
			return fmt.Errorf(`each value of %q may be digits or Base64, and no schema tells which. `+
				`If they are digits, set format { decimal_separator = "." }; else join the file with the next one`,
				name)
		}
	}
	return nil
}
