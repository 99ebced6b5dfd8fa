package scalar

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
)

var (
	boolean     = datatype.Of(datatype.Boolean)
	bigint      = datatype.Of(datatype.Bigint)
	double      = datatype.Of(datatype.Double)
	text        = datatype.Of(datatype.Text)
	date        = datatype.Of(datatype.Date)
	timestamp   = datatype.Of(datatype.Timestamp)
	timestampTZ = datatype.Of(datatype.TimestampTZ)
	untyped     = datatype.Of(datatype.Null)
)

// shape tells what a Value is made of.
type shape int

const (
	ordinary shape = iota // It has a node.
	interval              // Its members are its months, days and microseconds. It is NULL if one of them is.
	row                   // Its members are its fields.
	list                  // Its members are its elements.
	split                 // It is a list, and its members are a text and the separator of the elements in that.
)

// Value is a typed expression. Besides what a column can hold, it can be an interval, a list or a row, which are made
// of several nodes and exist only within an expression.
type Value struct {
	shape   shape
	node    *expr.Node
	members []Value
	// isLiteral means that it is a bare constant: a text then has no type yet, and a small integer has ten digits.
	isLiteral bool
}

// Of returns the value of a node. A text literal is taken as SQL takes one: as a value of the type that it meets.
func Of(n *expr.Node) Value { return Value{node: n, isLiteral: isKnown(n)} }

// computed is Of for a result, which has its type even if it is a constant.
func computed(n *expr.Node) Value { return Value{node: n} }

// null is the result of an operation whose type depends on that of an operand that has none yet.
func null() Value { return computed(expr.Null(untyped)) }

func (v Value) typed() Value {
	v.isLiteral = false
	return v
}

// isKnown reports whether a node is a literal other than NULL.
func isKnown(n *expr.Node) bool { return n.Op == expr.OpLiteral && !n.Nullable }

// Node returns a value that a column can hold. For another it fails, and names the cast or the function that helps.
func (v Value) Node(at sqlast.Span) *expr.Node {
	switch v.shape {
	case interval:
		sqlast.Fail(at, "Interval not allowed here", "An interval cannot be stored, sorted or aggregated. "+
			"Take its seconds with epoch(x), count a unit with date_diff(), or write CAST(x AS VARCHAR).")
	case row:
		sqlast.Fail(at, "Row not allowed here", "A row such as (a, b) can only be compared. Write its fields apart.")
	case list, split:
		sqlast.Fail(at, "List not allowed here", "A list can only stand within an expression. "+
			"Take an element with x[1], count them with len(x), or search it with list_contains(x, value).")
	}
	return v.node
}

// Parts returns the nodes that the value is made of: one for an ordinary value.
func (v Value) Parts() []*expr.Node {
	if v.shape == ordinary {
		return []*expr.Node{v.node}
	}
	var parts []*expr.Node
	for _, member := range v.members {
		parts = append(parts, member.Parts()...)
	}
	return parts
}

// WithParts returns a value of the same shape that is made of other nodes, of the same types.
func (v Value) WithParts(parts []*expr.Node) Value {
	if v.shape == ordinary {
		return Value{node: parts[0], isLiteral: v.isLiteral && isKnown(parts[0])}
	}
	members := make([]Value, len(v.members))
	for i, member := range v.members {
		count := len(member.Parts())
		members[i] = member.WithParts(parts[:count])
		parts = parts[count:]
	}
	return Value{shape: v.shape, members: members}
}

// Fields returns the values of a row such as (a, b), and of any other value that alone.
func (v Value) Fields() []Value {
	if v.shape == row {
		return v.members
	}
	return []Value{v}
}

// typ returns the type of an ordinary value, and the unknown type for another.
func (v Value) typ() datatype.Type {
	if v.shape != ordinary {
		return datatype.Type{}
	}
	return v.node.Type
}

func (v Value) is(kind datatype.Kind) bool { return v.typ().Kind == kind }

func (v Value) isUntyped() bool { return v.is(datatype.Null) }

func (v Value) isTextLiteral() bool { return v.isLiteral && v.is(datatype.Text) }

func hasInterval(values []Value) bool {
	return slices.ContainsFunc(values, func(v Value) bool { return v.shape == interval })
}

// typeName names the value's type in a message.
func (v Value) typeName() string {
	if v.shape == ordinary {
		return v.node.Type.String()
	}
	return map[shape]string{interval: "interval", row: "row", list: "list", split: "list"}[v.shape]
}

func (v Value) isNull() *expr.Node {
	switch v.shape {
	case ordinary:
		return expr.IsNull(v.node)
	case row, list:
		return expr.Bool(false)
	}
	var tests []*expr.Node
	for _, part := range v.Parts() {
		if !isKnown(part) {
			tests = append(tests, expr.IsNull(part))
		}
	}
	return expr.Or(tests...)
}

// unlessNull gives a result that was computed from some parts of the value, but NULL where the value is.
func (v Value) unlessNull(result *expr.Node) *expr.Node {
	isNull := v.isNull()
	if isKnown(isNull) {
		return result
	}
	return expr.OnlyIf(expr.Not(isNull), result)
}
