package expr

import (
	"slices"
	"strconv"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// This file has the constructors for the trees that no HCL is written for. They check nothing: the caller gives
// operands the types that the operation needs.

// Apply returns an operation that is NULL only if an argument is.
func Apply(op Op, result datatype.Type, args ...*Node) *Node { return apply(op, result, args...) }

// Bool returns a literal.
func Bool(value bool) *Node { return literal(datatype.Boolean, strconv.FormatBool(value)) }

// Int returns a literal of the type bigint.
func Int[N ~int | ~int64](value N) *Node {
	return literal(datatype.Bigint, strconv.FormatInt(int64(value), 10))
}

// Literal returns the value of a type that has this text form.
func Literal(t datatype.Type, text string) *Node { return &Node{Op: OpLiteral, Type: t, Text: text} }

// OrNull returns the same expression, marked as one that can be NULL. It must not be a literal.
func (n *Node) OrNull() *Node {
	nullable := *n
	return nullable.nullable(true)
}

// Compare returns a comparison of two values of one type.
func Compare(op Op, a, b *Node) *Node { return apply(op, boolean, a, b) }

// Same is true where two values of one type are equal or both NULL, and else false.
func Same(a, b *Node) *Node { return apply(OpSame, boolean, a, b).nullable(false) }

// IsNull is true where a value is NULL.
func IsNull(n *Node) *Node { return apply(OpIsNull, boolean, n).nullable(false) }

// Not negates a condition.
func Not(condition *Node) *Node { return apply(OpNot, boolean, condition) }

// And holds where all the conditions do, and so always if there is none.
func And(conditions ...*Node) *Node { return balanced(OpAnd, conditions) }

// Or holds where one of the conditions does, and so never if there is none.
func Or(conditions ...*Node) *Node { return balanced(OpOr, conditions) }

// balanced keeps a long chain of conditions shallow, since warehouses limit the depth of an expression.
func balanced(op Op, conditions []*Node) *Node {
	switch len(conditions) {
	case 0:
		return Bool(op == OpAnd)
	case 1:
		return conditions[0]
	}
	middle := (len(conditions) + 1) / 2
	return apply(op, boolean, balanced(op, conditions[:middle]), balanced(op, conditions[middle:]))
}

// If chooses between two values of one type. A condition that is NULL counts as false.
func If(condition, then, otherwise *Node) *Node {
	return apply(OpIf, then.Type, condition, then, otherwise).nullable(then.Nullable || otherwise.Nullable)
}

// OnlyIf is NULL unless the condition is true.
func OnlyIf(condition, value *Node) *Node { return If(condition, value, Null(value.Type)) }

// Case takes conditions and values in turn, and then the value for where no condition is true.
func Case(args ...*Node) *Node {
	otherwise := args[len(args)-1]
	nullable := otherwise.Nullable
	for i := 1; i < len(args); i += 2 {
		nullable = nullable || args[i].Nullable
	}
	return apply(OpCase, otherwise.Type, args...).nullable(nullable)
}

// Coalesce is the first of some values of one type that is not NULL.
func Coalesce(values ...*Node) *Node {
	neverNull := slices.ContainsFunc(values, func(n *Node) bool { return !n.Nullable })
	return apply(OpCoalesce, values[0].Type, values...).nullable(!neverNull)
}

// Unless is a value, but fails the apply with a message where a condition is true.
func Unless(fails *Node, message string, value *Node) *Node {
	return apply(OpUnless, value.Type, fails, Text(message), value).nullable(value.Nullable)
}

// Equal reports whether two expressions are the same in all their parts, and so always have the same value.
func Equal(a, b *Node) bool {
	switch {
	case a == b:
		return true
	case a.Op != b.Op || a.Type != b.Type || a.ID != b.ID:
		return false
	case a.ID != 0: // Its names only describe it.
		return true
	case a.Op == OpLiteral && a.Nullable != b.Nullable:
		return false
	}
	return a.Table == b.Table && a.Text == b.Text && slices.EqualFunc(a.Args, b.Args, Equal)
}

// Size estimates the length of an expression's SQL, in nodes, and how deep those lie within one another.
type Size struct{ Weight, Depth int }

// Largest is the size of the largest expression that every warehouse is known to take.
var Largest = Size{Weight: maxWeight, Depth: maxDepth}

// Exceeds reports whether the size is beyond a limit in either way.
func (s Size) Exceeds(limit Size) bool { return s.Weight > limit.Weight || s.Depth > limit.Depth }

// Sizes measures expressions. It remembers each node, since a node that is shared counts once for each use. An entry
// for a column's id gives the size of the expression that is to stand in its place.
type Sizes struct {
	Columns map[ColumnID]Size
	nodes   map[*Node]Size
}

// Of returns the size of an expression.
func (s *Sizes) Of(n *Node) Size {
	if n.Op == OpColumn {
		return s.Columns[n.ID]
	}
	if size, known := s.nodes[n]; known {
		return size
	}
	var size Size
	for _, arg := range n.Args {
		own := s.Of(arg)
		size.Weight = min(size.Weight+own.Weight*n.repeats()+1, 2*maxWeight)
		size.Depth = max(size.Depth, own.Depth+1)
	}
	if s.nodes == nil {
		s.nodes = map[*Node]Size{}
	}
	s.nodes[n] = size
	return size
}

// repeats estimates how often the node's SQL has each of its arguments.
func (n *Node) repeats() int {
	if slices.Contains([]Op{OpCast, OpDivide, OpSubstr, OpHash}, n.Op) {
		return 4
	}
	if n.Op == OpConvert || n.Op == OpTryConvert || n.Op == OpConvertOrNull {
		return 8
	}
	if call, isInCatalog := n.catalogCall(); isInCatalog {
		return call.Repeats()
	}
	return 1
}
