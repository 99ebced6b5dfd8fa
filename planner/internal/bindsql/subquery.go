package bindsql

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/compose"
)

const secondRow = "a subquery that stands for one value has more than one row; " +
	"narrow it, aggregate it, or add ORDER BY and LIMIT 1"

var comparisons = map[sqlast.Kind]expr.Op{
	sqlast.Equal:          expr.OpEqual,
	sqlast.NotEqual:       expr.OpNotEqual,
	sqlast.Less:           expr.OpLess,
	sqlast.LessOrEqual:    expr.OpLessEqual,
	sqlast.Greater:        expr.OpGreater,
	sqlast.GreaterOrEqual: expr.OpGreaterEqual,
}

func (c *clause) inner(e *sqlast.Expr) relation {
	return c.query(e.Subquery.Query, environment{ctes: c.env.ctes, outer: c})
}

// subquery returns the value of one that stands in an expression, and notes what must be joined for that.
func (c *clause) subquery(e *sqlast.Expr) (value *expr.Node) {
	var needed []compose.Dependent
	switch e.Quantifier {
	case "EXISTS":
		value, needed = c.Exists(c.inner(e).rows)
	case "SCALAR":
		inner := c.inner(e)
		checkWidth(inner, 1, e.Span)
		value, needed = c.Scalar(inner.rows, nodes(inner.columns)[0], secondRow)
	default:
		value, needed = c.quantified(e)
	}
	c.subqueries = append(c.subqueries, needed...)
	return value
}

func checkWidth(inner relation, want int, at sqlast.Span) {
	if len(inner.columns) != want {
		sqlast.Fail(at, "Wrong number of columns",
			"This subquery has %d, and must have %d here.", len(inner.columns), want)
	}
}

// operands binds both sides of an IN or an ANY, and returns their values in the types in which they are compared.
func (c *clause) operands(e *sqlast.Expr) (inner relation, outside, inside []*expr.Node) {
	fields := c.value(e.Child).Fields()
	inner = c.inner(e)
	checkWidth(inner, len(fields), e.Span)
	for i, field := range fields {
		l, r := c.scalars().Comparable(field, inner.columns[i].value, e.Span)
		outside = append(outside, l)
		inside = append(inside, r)
	}
	return inner, outside, inside
}

func allEqual(left, right []*expr.Node) *expr.Node {
	conditions := make([]*expr.Node, len(left))
	for i := range left {
		conditions[i] = expr.Compare(expr.OpEqual, left[i], right[i])
	}
	return expr.And(conditions...)
}

func (c *clause) quantified(e *sqlast.Expr) (*expr.Node, []compose.Dependent) {
	op, isKnown := comparisons[e.Compares]
	if !isKnown {
		notBuilt(e.Span, "this comparison with ANY or ALL", "Use EXISTS.")
	}
	inner, outside, inside := c.operands(e)
	if len(outside) == 1 {
		return c.Any(op, outside[0], inner.rows, inside[0])
	}
	if op != expr.OpEqual {
		notBuilt(e.Span, "an ANY or an ALL of several columns", "Use EXISTS.")
	}
	// Rows differ if some pair of their values does. Where no pair does and one has a NULL, the answer is NULL.
	c.Share(inner.rows)
	matches, needed := c.Exists(c.Filter(inner.rows, allEqual(inside, outside)))
	if !slices.ContainsFunc(slices.Concat(outside, inside), func(n *expr.Node) bool { return n.Nullable }) {
		return matches, needed
	}
	mayMatch, more := c.Exists(c.Filter(inner.rows, expr.Coalesce(allEqual(inside, outside), expr.Bool(true))))
	unknown := expr.Null(matches.Type)
	return expr.Case(matches, expr.Bool(true), mayMatch, unknown, expr.Bool(false)), append(needed, more...)
}

// filteringJoin returns the semi or anti join that a part of a WHERE is, if it is one. NOT IN is none, because a NULL
// in its subquery keeps every row out.
func (c *clause) filteringJoin(e *sqlast.Expr) (join compose.Dependent, ok bool) {
	join = compose.Dependent{Kind: hclspec.SemiJoin, On: expr.Bool(true)}
	if e.Kind == sqlast.Not {
		join.Kind = hclspec.AntiJoin
		e = e.Children[0]
	}
	switch {
	case e.Class != sqlast.Subquery:
		return join, false
	case e.Quantifier == "EXISTS":
		join.Rows = c.inner(e).rows
		return join, true
	case e.Compares == sqlast.Equal && join.Kind == hclspec.SemiJoin:
		inner, outside, inside := c.operands(e)
		join.Rows = inner.rows
		join.On = allEqual(inside, outside)
		return join, true
	}
	return join, false
}
