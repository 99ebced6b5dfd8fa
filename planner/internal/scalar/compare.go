package scalar

import (
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// purpose is what values are given one type for. DuckDB's rules differ a little by it.
type purpose int

const (
	// forChoice drops decimal places where 38 digits do not suffice.
	forChoice purpose = iota
	// forOrder keeps all decimal places, and so fails for a number that is too large.
	forOrder
	// forEquality is forOrder, and also reads any text as the type that it meets.
	forEquality
)

// asDecimal returns the type that an exact number has beside a decimal.
func (v Value) asDecimal() datatype.Type {
	const integerDigits = 10
	if value, isInteger := integerOf(v.node); isInteger && v.isLiteral && value == int64(int32(value)) {
		return datatype.DecimalOf(integerDigits, 0)
	}
	return datatype.DecimalOf(v.typ().WholeDigits(), v.typ().Scale)
}

// commonType returns the type that values are converted to.
func (s site) commonType(p purpose, values []Value) datatype.Type {
	common := null()
	hasText := false
	for _, v := range values {
		v.Node(s.at)
		switch {
		case v.isTextLiteral() || p == forEquality && v.is(datatype.Text):
			hasText = true
		case common.isUntyped():
			common = v
		case v.isUntyped():
			continue
		case common.isLiteral && v.isLiteral && v.is(datatype.Bigint) && common.is(datatype.Bigint):
			if rational(v.node).Num().CmpAbs(rational(common.node).Num()) > 0 {
				common = v
			}
		default:
			common = computed(expr.Null(s.pairType(p, common, v)))
		}
	}
	if common.isUntyped() && hasText {
		return text
	}
	return common.typ()
}

func (s site) pairType(p purpose, a, b Value) datatype.Type {
	isEither := func(one, other datatype.Kind) bool { return a.is(one) && b.is(other) || a.is(other) && b.is(one) }
	switch {
	case a.typ() == b.typ():
		return a.typ()
	case a.typ().Exact() && b.typ().Exact():
		return commonDecimal(p, a, b)
	case isEither(datatype.Boolean, datatype.Bigint):
		return bigint
	case isEither(datatype.JSON, datatype.Text):
		return datatype.Of(datatype.JSON)
	}
	common, exists := datatype.Common(a.typ(), b.typ())
	if !exists {
		s.fail("Types do not match", "One value is %s and another is %s. Convert one with CAST(x AS type).",
			a.typeName(), b.typeName())
	}
	return common
}

func commonDecimal(p purpose, a, b Value) datatype.Type {
	wholeDigits := func(v Value) int {
		if p != forChoice && v.isLiteral && v.is(datatype.Bigint) { // The column beside it then needs no conversion.
			return len(strings.TrimLeft(v.node.Text, "-0"))
		}
		return v.asDecimal().WholeDigits()
	}
	whole := max(wholeDigits(a), wholeDigits(b))
	scale := max(a.typ().Scale, b.typ().Scale)
	if p == forChoice && a.is(datatype.Decimal) && b.is(datatype.Decimal) {
		scale = min(scale, datatype.MaxPrecision-whole)
	}
	return datatype.DecimalOf(whole, scale)
}

func (s site) unify(p purpose, values ...Value) []*expr.Node {
	common := s.commonType(p, values)
	nodes := make([]*expr.Node, len(values))
	for i, v := range values {
		if v.typ().Exact() && common.Exact() && common.Scale >= v.typ().Scale {
			nodes[i] = v.node.As(common) // It can only overflow.
		} else {
			nodes[i] = s.convert(v, common)
		}
	}
	return nodes
}

// comparable is unify that also takes intervals, and gives their lengths.
func (s site) comparable(p purpose, values ...Value) []*expr.Node {
	if !hasInterval(values) {
		return s.unify(p, values...)
	}
	lengths := make([]*expr.Node, len(values))
	for i, v := range values {
		lengths[i] = s.duration(v).length()
	}
	return lengths
}

var comparisons = map[sqlast.Kind]expr.Op{
	sqlast.Equal:          expr.OpEqual,
	sqlast.NotEqual:       expr.OpNotEqual,
	sqlast.Less:           expr.OpLess,
	sqlast.LessOrEqual:    expr.OpLessEqual,
	sqlast.Greater:        expr.OpGreater,
	sqlast.GreaterOrEqual: expr.OpGreaterEqual,
}

func isEquality(kind sqlast.Kind) bool {
	return slices.Contains([]sqlast.Kind{sqlast.Equal, sqlast.NotEqual, sqlast.IsDistinct, sqlast.IsNotDistinct}, kind)
}

func (s site) compare(kind sqlast.Kind, left, right Value) *expr.Node {
	if left.shape == row && right.shape == row {
		return s.compareRows(kind, left.members, right.members)
	}
	p := forOrder
	if isEquality(kind) {
		p = forEquality
	}
	nodes := s.comparable(p, left, right)
	switch kind {
	case sqlast.IsNotDistinct:
		return expr.Same(nodes[0], nodes[1])
	case sqlast.IsDistinct:
		return expr.Not(expr.Same(nodes[0], nodes[1]))
	}
	return expr.Compare(comparisons[kind], nodes[0], nodes[1])
}

// compareRows is never NULL. Within a row DuckDB takes NULL as a value, which is greater than any other.
func (s site) compareRows(kind sqlast.Kind, left, right []Value) *expr.Node {
	if len(left) != len(right) {
		s.fail("Rows do not match", "One row has %d fields and the other %d. Give both the same number.",
			len(left), len(right))
	}
	switch kind {
	case sqlast.NotEqual, sqlast.IsDistinct:
		return expr.Not(s.compareRows(sqlast.Equal, left, right))
	case sqlast.Greater:
		return s.compareRows(sqlast.Less, right, left)
	case sqlast.GreaterOrEqual:
		return s.compareRows(sqlast.LessOrEqual, right, left)
	}
	var same, decisions []*expr.Node
	for i := range left {
		same = append(same, s.compare(sqlast.IsNotDistinct, left[i], right[i]))
		if !isEquality(kind) {
			isLess := expr.Coalesce(s.compare(sqlast.Less, left[i], right[i]), right[i].isNull())
			decisions = append(decisions, expr.Not(same[i]), isLess)
		}
	}
	if isEquality(kind) {
		return expr.And(same...)
	}
	return expr.Case(append(decisions, expr.Bool(kind == sqlast.LessOrEqual))...)
}

func (s site) between(v, lower, upper Value) *expr.Node {
	if v.shape == row {
		return expr.And(s.compare(sqlast.GreaterOrEqual, v, lower), s.compare(sqlast.LessOrEqual, v, upper))
	}
	nodes := s.comparable(forOrder, v, lower, upper)
	return expr.And(
		expr.Compare(expr.OpGreaterEqual, nodes[0], nodes[1]),
		expr.Compare(expr.OpLessEqual, nodes[0], nodes[2]),
	)
}

func (s site) in(v Value, candidates []Value) *expr.Node {
	if v.shape != row {
		return expr.Apply(expr.OpContains, boolean, s.comparable(forEquality, append([]Value{v}, candidates...)...)...)
	}
	tests := make([]*expr.Node, len(candidates))
	for i, candidate := range candidates {
		tests[i] = s.compare(sqlast.Equal, v, candidate)
	}
	return expr.Or(tests...)
}

func (c invocation) ifElse() Value {
	return c.choose([]*expr.Node{c.convert(c.args[0], boolean)}, c.args[1:])
}

// nullIf keeps the type of its first argument.
func (c invocation) nullIf() Value {
	v := c.args[0].typed()
	isEqual := c.compare(sqlast.Equal, c.args[0], c.args[1])
	if v.shape == ordinary && isEqual.Args[0] == v.node {
		return computed(expr.Apply(expr.OpNullIf, v.typ(), isEqual.Args...).OrNull())
	}
	return c.choose([]*expr.Node{isEqual}, []Value{null(), v})
}

// extreme is greatest and least, which skip NULLs.
func (c invocation) extreme() Value {
	if len(c.args) == 1 {
		return c.args[0].typed()
	}
	nodes := c.unify(forChoice, c.args...)
	n := expr.Apply(expr.Op(c.name), nodes[0].Type, nodes...)
	n.Nullable = expr.Coalesce(nodes...).Nullable
	return computed(n)
}
