package sqltree

import (
	"strconv"
	"strings"
	"time"

	"github.com/chronoform/chronoform/planner/dialect"
)

// Value is an expression that gives a value. Each can stand as an operand without parentheses.
type Value interface {
	Item
	isValue()
}

// valueNode marks the types that are values.
type valueNode struct{}

func (valueNode) isValue() {}

type keyword struct {
	valueNode
	text string
}

func (k keyword) item(*renderer) string { return k.text }

// The constants.
var (
	Null  Value = keyword{text: "NULL"}
	True  Value = keyword{text: "TRUE"}
	False Value = keyword{text: "FALSE"}
	// CountAll counts the rows of a group or of a window.
	CountAll Value = keyword{text: "COUNT(*)"}
)

// Int is a whole number.
func Int[N ~int | ~int64](n N) Value { return keyword{text: strconv.FormatInt(int64(n), 10)} }

// Instant is a timestamp in UTC.
func Instant(t time.Time) Value { return keyword{text: dialect.Timestamp(t)} }

type text struct {
	valueNode
	value string
}

// Text is a text, which may hold any character.
func Text[S ~string](value S) Value { return text{value: string(value)} }

func (t text) item(r *renderer) string { return r.dialect.Text(t.value) }

// Verbatim is a value or a table that a caller of a released function has already written in the dialect.
type Verbatim string

func (Verbatim) isValue()                  {}
func (v Verbatim) item(*renderer) string   { return string(v) }
func (v Verbatim) source(*renderer) string { return string(v) }

// Param is a value that an apply finds by a query, before it renders the statements that use it. Only a literal lets
// a warehouse skip the blocks that cannot match. Parameters are told apart by their addresses.
type Param struct {
	valueNode
	// Query returns the one value. It has no named subquery.
	Query Query
}

func (p *Param) item(r *renderer) string {
	if argument, bound := r.arguments[p]; bound {
		return argument.item(r)
	}
	return "(" + Render(r.dialect, p.Query) + ")"
}

type call struct {
	valueNode
	function string
	args     Values
}

// Call applies a function that has the same name and meaning on every warehouse.
func Call(function string, args ...Value) Value { return call{function: function, args: args} }

func (c call) item(r *renderer) string { return c.function + "(" + c.args.item(r) + ")" }

// Min is the least value of a group or of a window.
func Min(v Value) Value { return Call("MIN", v) }

// Max is the greatest value of a group or of a window.
func Max(v Value) Value { return Call("MAX", v) }

// Sum adds the values of a group or of a window.
func Sum(v Value) Value { return Call("SUM", v) }

// Count counts the values that are not NULL.
func Count(v Value) Value { return Call("COUNT", v) }

type distinctCall struct {
	valueNode
	function string
	arg      Value
}

// CallDistinct applies an aggregate function to the distinct values.
func CallDistinct(function string, v Value) Value { return distinctCall{function: function, arg: v} }

func (c distinctCall) item(r *renderer) string {
	return c.function + "(DISTINCT " + c.arg.item(r) + ")"
}

// CountIf counts the rows that meet a condition.
func CountIf(c Condition) Value { return Count(OnlyIf(c, Int(1))) }

// Coalesce is the first value that is not NULL.
func Coalesce(values ...Value) Value { return Call("COALESCE", values...) }

type operation struct {
	valueNode
	operator string
	operands Values
}

func (o operation) item(r *renderer) string {
	return "(" + strings.Join(r.values(o.operands), " "+o.operator+" ") + ")"
}

// Add is a + b.
func Add(a, b Value) Value { return operation{operator: "+", operands: Values{a, b}} }

// Subtract is a - b.
func Subtract(a, b Value) Value { return operation{operator: "-", operands: Values{a, b}} }

// Multiply is a * b, for whole numbers.
func Multiply(a, b Value) Value { return operation{operator: "*", operands: Values{a, b}} }

// Divide is a / b, for doubles.
func Divide(a, b Value) Value { return operation{operator: "/", operands: Values{a, b}} }

// Remainder is a % b, for whole numbers.
func Remainder(a, b Value) Value { return operation{operator: "%", operands: Values{a, b}} }

// Concat joins texts. It is NULL if one of them is.
func Concat(texts ...Value) Value { return operation{operator: "||", operands: texts} }

type negative struct {
	valueNode
	operand Value
}

// Negate is -v.
func Negate(v Value) Value { return negative{operand: v} }

func (n negative) item(r *renderer) string { return "(- " + n.operand.item(r) + ")" }

// Case is the value of the first branch whose condition holds.
type Case struct {
	valueNode
	Branches []Branch
	// Else is nil for NULL.
	Else Value
}

// Branch is one WHEN of a Case.
type Branch struct {
	When Condition
	Then Value
}

func (c Case) item(r *renderer) string {
	text := "CASE"
	for _, branch := range c.Branches {
		text += " WHEN " + branch.When.condition(r) + " THEN " + branch.Then.item(r)
	}
	if c.Else != nil {
		text += " ELSE " + c.Else.item(r)
	}
	return text + " END"
}

// If chooses one of two values.
func If(c Condition, then, otherwise Value) Value {
	return Case{Branches: []Branch{{When: c, Then: then}}, Else: otherwise}
}

// OnlyIf is NULL unless the condition holds. The value is then not computed, so it cannot fail.
func OnlyIf(c Condition, value Value) Value {
	if asksNothing(c) {
		return value
	}
	return If(c, value, nil)
}

type scalar struct {
	valueNode
	query Query
}

// Scalar is the one value of a query.
func Scalar(q Query) Value { return scalar{query: q} }

func (s scalar) item(r *renderer) string { return r.subquery(s.query) }

type truth struct {
	valueNode
	of Condition
}

// Truth is a condition's outcome as a boolean.
func Truth(c Condition) Value { return truth{of: c} }

func (t truth) item(r *renderer) string { return "(" + t.of.condition(r) + ")" }
