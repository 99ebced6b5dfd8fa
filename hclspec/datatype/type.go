// Package datatype defines the column types that mean the same on every warehouse, and infers them from values. It
// imports only the standard library.
package datatype

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Kind is a type without its parameters. Its value is the name that users write.
type Kind string

// The kinds of the language.
const (
	Boolean     Kind = "boolean"
	Bigint      Kind = "bigint"
	Decimal     Kind = "decimal"
	Double      Kind = "double"
	Text        Kind = "text"
	Binary      Kind = "binary"
	Date        Kind = "date"
	Time        Kind = "time"
	Timestamp   Kind = "timestamp"
	TimestampTZ Kind = "timestamptz"
	UUID        Kind = "uuid"
	JSON        Kind = "json"

	// Null is the kind of the null literal, and of a column that has held no value yet.
	// It converts to every type, and is stored as text.
	Null Kind = "null"
	// Unknown is the kind of what cannot be typed: a column of a table not seen yet, or an
	// expression with an error. It passes every check and is never compiled.
	Unknown Kind = ""
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

// bigintDigits is the length of the largest bigint.
const bigintDigits = 19

// Type is a column type. Precision and Scale are zero unless Kind is Decimal.
type Type struct {
	Kind      Kind
	Precision int
	Scale     int
}

// Of returns the type of a kind that has no parameters.
func Of(kind Kind) Type { return Type{Kind: kind} }

// DecimalOf returns the decimal with room for the given digits before and after the point.
// Precision stops at MaxPrecision; the scale is kept.
func DecimalOf(whole, scale int) Type {
	return Type{Kind: Decimal, Precision: min(max(whole+scale, 1), MaxPrecision), Scale: scale}
}

// Names lists the types as users write them.
func Names() []string {
	return []string{"boolean", "bigint", "decimal(p,s)", "double", "text", "binary",
		"date", "time", "timestamp", "timestamptz", "uuid", "json"}
}

var decimalName = regexp.MustCompile(`^decimal\s*\(\s*(\d{1,3})\s*,\s*(\d{1,3})\s*\)$`)

// Parse reads a type name such as "bigint" or "decimal(12,2)".
func Parse(name string) (Type, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	switch kind := Kind(name); kind {
	case Boolean, Bigint, Double, Text, Binary, Date, Time, Timestamp, TimestampTZ, UUID, JSON:
		return Of(kind), nil
	}
	match := decimalName.FindStringSubmatch(name)
	if match == nil {
		return Type{}, fmt.Errorf("%q is not a type; the types are %s", name, strings.Join(Names(), ", "))
	}
	precision, _ := strconv.Atoi(match[1]) // The pattern admits only short digit strings.
	scale, _ := strconv.Atoi(match[2])
	if precision < 1 || precision > MaxPrecision || scale > precision {
		return Type{}, fmt.Errorf("%s needs a precision from 1 to %d and a scale no larger than that",
			name, MaxPrecision)
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
}

func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Unknown:
		return "unknown"
	}
	return string(t.Kind)
}

// MarshalText writes the type's name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (t *Type) UnmarshalText(text []byte) (err error) {
	switch string(text) {
	case "unknown":
		*t = Type{}
	case string(Null):
		*t = Of(Null)
	default:
		*t, err = Parse(string(text))
	}
	return err
}

// Exact reports whether the type is a number that is never rounded.
func (t Type) Exact() bool { return t.Kind == Bigint || t.Kind == Decimal }

// Numeric reports whether arithmetic applies.
func (t Type) Numeric() bool { return t.Exact() || t.Kind == Double }

// Dated reports whether values have a calendar day.
func (t Type) Dated() bool { return t.Kind == Date || t.Kind == Timestamp || t.Kind == TimestampTZ }

// WholeDigits returns how many digits an exact number may have before the point.
func (t Type) WholeDigits() int {
	if t.Kind == Bigint {
		return bigintDigits
	}
	return t.Precision - t.Scale
}

// Common returns the type in which values of a and b are compared or mixed.
func Common(a, b Type) (Type, bool) {
	switch {
	case a.Kind == Unknown || b.Kind == Unknown:
		return Type{}, true
	case a == b || b.Kind == Null:
		return a, true
	case a.Kind == Null:
		return b, true
	case a.Exact() && b.Exact():
		return DecimalOf(max(a.WholeDigits(), b.WholeDigits()), max(a.Scale, b.Scale)), true
	case a.Numeric() && b.Numeric():
		return Of(Double), true
	case a.Dated() && b.Dated() && (a.Kind == TimestampTZ || b.Kind == TimestampTZ):
		return Of(TimestampTZ), true
	case a.Dated() && b.Dated():
		return Of(Timestamp), true
	}
	return Type{}, false
}
