// Package dialect holds all that differs between the SQL of warehouses: quoting, types, functions and DDL.
//
// It writes SQL and runs none. Of the project it may import only rowfunc, hclspec and the packages below that.
package dialect

import (
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Dialect writes the SQL of one warehouse. Arguments called sql, a and b are SQL expressions,
// and so are the results; each can stand as an operand without parentheses.
type Dialect interface {
	Storage
	// Ident quotes a lower-case name, in the case that the warehouse gives to unquoted names.
	Ident(name string) string
	// Text quotes a value as a string literal.
	Text(value string) string
	// TypeName returns the warehouse's name for a type. It can follow a column's name in DDL.
	TypeName(t datatype.Type) string
	// Cast converts with the warehouse's own rules.
	Cast(sql string, to datatype.Type) string

	// Same is true where a and b are equal or both NULL, in a form that a hash join can use.
	Same(a, b string, t datatype.Type) string
	// Extreme aggregates the least or the greatest value; op is OpMin or OpMax.
	Extreme(op expr.Op, sql string, t datatype.Type) string
	// Approximate converts a decimal to a double, as closely as the warehouse can.
	Approximate(sql string, from datatype.Type) string
	// Exact converts a double to a decimal, as closely as the warehouse can.
	Exact(sql string, to datatype.Type) string
	// CeilTime rounds a timestamp up to a tick; an exact tick stays.
	CeilTime(sql string, granularity hclspec.Granularity) string
	// Product multiplies, and keeps the scale of the call's type.
	Product(call *expr.Node, a, b string) string
	// WholeQuotient divides two bigints that are not negative, and drops the remainder.
	WholeQuotient(a, b string) string
	// Function writes a call of a row function, given the SQL of its arguments.
	Function(call *expr.Node, args []string) string

	// ToText gives the text form of a value, which FromText reads back.
	ToText(sql string, t datatype.Type) string
	// Fits is true where a text stands for a value of the type exactly, and NULL for NULL.
	Fits(sql string, t datatype.Type) string
	// FromText reads a text for which Fits is true.
	FromText(sql string, t datatype.Type) string

	// Now is the server's clock, as a timestamp in UTC.
	Now() string
	// BusyKeyRows is how many rows of one key a join may have on both sides before comparing
	// all pairs costs more than ranking their periods.
	BusyKeyRows() int
}

var (
	textType      = datatype.Of(datatype.Text)
	bigintType    = datatype.Of(datatype.Bigint)
	doubleType    = datatype.Of(datatype.Double)
	timestampType = datatype.Of(datatype.Timestamp)
	// wholeType holds the digits of any decimal.
	wholeType = widestDecimal(0)
)

// widestDecimal returns the decimal of a scale that has the most digits.
func widestDecimal(scale int) datatype.Type { return datatype.DecimalOf(datatype.MaxPrecision, scale) }

// Timestamp writes an instant as a timestamp in UTC.
func Timestamp(t time.Time) string { return "TIMESTAMP " + quoteText(datatype.FormatTime(t)) }

// Retype reads a stored value as another type, through its text form. The value must fit.
func Retype(d Dialect, sql string, from, to datatype.Type) string {
	switch {
	case from == to:
		return sql
	case from.Kind == datatype.Null || to.Kind == datatype.Null:
		return d.Cast("NULL", to)
	}
	return d.FromText(textToRetype(d, sql, from, to), to)
}

// Unfit is true for the values that Retype cannot read exactly.
func Unfit(d Dialect, sql string, from, to datatype.Type) string {
	if from == to || from.Kind == datatype.Null {
		return "FALSE"
	}
	return parens(not(d.Fits(textToRetype(d, sql, from, to), to)))
}

// textToRetype is the text form of a value that is to get another type. An empty string counts as NULL, because
// exports that quote every field write NULL that way.
func textToRetype(d Dialect, sql string, from, to datatype.Type) string {
	if from.Kind == datatype.Text && to.Kind != datatype.Text {
		return fn("NULLIF", sql, "''")
	}
	return d.ToText(sql, from)
}
