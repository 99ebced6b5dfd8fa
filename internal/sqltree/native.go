package sqltree

import (
	"database/sql"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
)

// This file has the nodes that each warehouse writes in its own way. Their contracts are those of dialect.Dialect.

// Writer writes an expression in a dialect, given the SQL of its arguments.
type Writer func(d dialect.Dialect, args []string) string

type native struct {
	valueNode
	write Writer
	args  Values
}

// Native is a value that the dialect writes.
func Native(write Writer, args ...Value) Value { return native{write: write, args: args} }

func (n native) item(r *renderer) string { return n.write(r.dialect, r.values(n.args)) }

// conversion is a method of the dialect that takes a value and a type.
type conversion func(d dialect.Dialect, sql string, t datatype.Type) string

func convert(method conversion, v Value, t datatype.Type) Value {
	return Native(func(d dialect.Dialect, args []string) string { return method(d, args[0], t) }, v)
}

// Cast converts a value by the warehouse's own rules.
func Cast(v Value, to datatype.Type) Value { return convert(dialect.Dialect.Cast, v, to) }

// NullOf is the NULL of a type.
func NullOf(t datatype.Type) Value { return Cast(Null, t) }

// ToText is the text form of a value of this type.
func ToText(v Value, t datatype.Type) Value { return convert(dialect.Dialect.ToText, v, t) }

// FromText reads a text form, which must fit the type.
func FromText(v Value, t datatype.Type) Value { return convert(dialect.Dialect.FromText, v, t) }

// Parse is the value of a type that has this text form.
func Parse(form sql.NullString, t datatype.Type) Value {
	if !form.Valid {
		return NullOf(t)
	}
	return FromText(Cast(Text(form.String), datatype.Of(datatype.Text)), t)
}

// HasForm holds where a value of this type has the text form, or is NULL like it.
func HasForm(v Value, t datatype.Type, form sql.NullString) Condition {
	if !form.Valid {
		return IsNull(v)
	}
	return Eq(v, Parse(form, t))
}

// Fits holds where a text is exactly a value of the type.
func Fits(v Value, t datatype.Type) Condition { return Holds(convert(dialect.Dialect.Fits, v, t)) }

// Approximate converts a decimal of this type to a double.
func Approximate(v Value, from datatype.Type) Value {
	return convert(dialect.Dialect.Approximate, v, from)
}

// Exact converts a double to a decimal.
func Exact(v Value, to datatype.Type) Value { return convert(dialect.Dialect.Exact, v, to) }

// Retype reads a stored value as another type, which it must fit.
func Retype(v Value, from, to datatype.Type) Value {
	return Native(func(d dialect.Dialect, args []string) string { return dialect.Retype(d, args[0], from, to) }, v)
}

// Unfit holds for the values that Retype cannot read exactly.
func Unfit(v Value, from, to datatype.Type) Condition {
	write := func(d dialect.Dialect, args []string) string { return dialect.Unfit(d, args[0], from, to) }
	return Holds(Native(write, v))
}

// Extreme is the least or the greatest value of a group, for a value of any ordered type.
func Extreme(op expr.Op, v Value, t datatype.Type) Value {
	return Native(func(d dialect.Dialect, args []string) string { return d.Extreme(op, args[0], t) }, v)
}

// StringAgg joins the texts of a group in the order of a number, and is NULL if they all are.
func StringAgg(text Value, separator string, position Value) Value {
	write := func(d dialect.Dialect, args []string) string {
		return dialect.StringAgg(d, args[0], separator, args[1])
	}
	return OnlyIf(Gt(Count(text), Int(0)), Native(write, text, position))
}

// CeilTime rounds a timestamp up to a tick.
func CeilTime(v Value, granularity hclspec.Granularity) Value {
	return Native(func(d dialect.Dialect, args []string) string { return d.CeilTime(args[0], granularity) }, v)
}

// TickBefore is the instant one tick before a timestamp.
func TickBefore(v Value, granularity hclspec.Granularity) Value {
	return Subtract(v, keyword{text: "INTERVAL '1 " + string(granularity) + "'"})
}

// WholeQuotient divides two bigints that are not negative, and drops the remainder.
func WholeQuotient(a, b Value) Value {
	return Native(func(d dialect.Dialect, args []string) string { return d.WholeQuotient(args[0], args[1]) }, a, b)
}

// Same compares two keys column by column, in a form that a hash join can use. NULL equals NULL in the columns that
// are nullable.
func Same[L, R Value](key []expr.Column, left []L, right []R) And {
	all := make(And, len(key))
	for i, column := range key {
		if !column.Nullable {
			all[i] = Eq(left[i], right[i])
			continue
		}
		write := func(d dialect.Dialect, args []string) string { return d.Same(args[0], args[1], column.Type) }
		all[i] = Holds(Native(write, left[i], right[i]))
	}
	return all
}

// Among holds where some row of a table has the outer values as its inner ones, compared as by Same. It can follow
// Not, and must not stand within an Or.
type Among struct {
	Key   []expr.Column
	Outer Values
	Inner Values
	Table Source
	Alias string
}

func (a Among) condition(r *renderer) string {
	return dialect.Among(r.dialect, a.Key, r.values(a.Outer), r.values(a.Inner), a.Table.source(r)+" "+a.Alias)
}

// Leaf gives the value of a column, a group entry or an aggregate call within an expression.
type Leaf func(*expr.Node) Value

type expression struct {
	valueNode
	node *expr.Node
	leaf Leaf
}

// Value returns an expression of a user as a value.
func (leaf Leaf) Value(n *expr.Node) Value { return expression{node: n, leaf: leaf} }

// Values is Value for several expressions.
func (leaf Leaf) Values(nodes []*expr.Node) Values {
	values := make(Values, len(nodes))
	for i, n := range nodes {
		values[i] = leaf.Value(n)
	}
	return values
}

// All holds where all these boolean expressions of a user are true.
func (leaf Leaf) All(conditions ...*expr.Node) And {
	all := make(And, len(conditions))
	for i, n := range conditions {
		all[i] = Holds(leaf.Value(n))
	}
	return all
}

func (e expression) item(r *renderer) string {
	return dialect.Compile(r.dialect, e.node, func(n *expr.Node) string { return e.leaf(n).item(r) })
}
