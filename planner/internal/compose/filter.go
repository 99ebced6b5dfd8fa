package compose

import (
	"slices"
	"strconv"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Filter returns the rows that meet all the conditions. Each goes as far down the tree as it can, so that a hidden
// table stores few rows, and a join has its equalities. One that can fail stays above the others.
func (b *Builder) Filter(node *rel.Node, conditions ...*expr.Node) *rel.Node {
	var left []*expr.Node
	for _, condition := range Conjuncts(conditions...) {
		if filtered := b.absorb(node, condition); filtered != nil {
			node = filtered
		} else {
			left = append(left, condition)
		}
	}
	canFail, harmless := part(left, (*expr.Node).Partial)
	for _, group := range [][]*expr.Node{harmless, canFail} {
		if group != nil {
			node = node.Where(expr.And(group...))
		}
	}
	return node
}

// Conjuncts splits conditions at each AND. It takes out of an OR what all its branches have, since that may be the
// equality that a join needs.
func Conjuncts(conditions ...*expr.Node) (conjuncts []*expr.Node) {
	for _, condition := range conditions {
		for _, conjunct := range condition.Conjuncts() {
			if !expr.Equal(conjunct, expr.Bool(true)) {
				conjuncts = append(conjuncts, factored(conjunct)...)
			}
		}
	}
	return conjuncts
}

func disjuncts(condition *expr.Node) []*expr.Node {
	if condition.Op != expr.OpOr {
		return []*expr.Node{condition}
	}
	return slices.Concat(disjuncts(condition.Args[0]), disjuncts(condition.Args[1]))
}

func factored(condition *expr.Node) []*expr.Node {
	if condition.Op != expr.OpOr {
		return []*expr.Node{condition}
	}
	among := func(conjuncts []*expr.Node) func(*expr.Node) bool {
		return func(n *expr.Node) bool {
			return slices.ContainsFunc(conjuncts, func(other *expr.Node) bool { return expr.Equal(n, other) })
		}
	}
	branches := disjuncts(condition)
	common := slices.DeleteFunc(branches[0].Conjuncts(), (*expr.Node).Partial)
	for _, branch := range branches[1:] {
		common, _ = part(common, among(branch.Conjuncts()))
	}
	if len(common) == 0 {
		return []*expr.Node{condition}
	}
	for i, branch := range branches {
		branches[i] = expr.And(slices.DeleteFunc(branch.Conjuncts(), among(common))...)
	}
	return append(common, expr.Or(branches...))
}

// largestMoved bounds a condition into which the expressions of a projection are written.
var largestMoved = expr.Size{Weight: 500, Depth: 50}

// absorb returns a node with a condition somewhere within it, or nil if that can only stand above it.
func (b *Builder) absorb(node *rel.Node, condition *expr.Node) *rel.Node {
	if b.shared[node] || !node.Columns.Set().Covers(condition) {
		return nil
	}
	if join, isJoin := node.Operator.(*rel.Join); isJoin {
		return b.absorbInJoin(join, node.Inputs[0], node.Inputs[1], condition)
	}
	if condition.Partial() {
		return nil
	}
	switch operator := node.Operator.(type) {
	case *rel.Filter:
		if input := b.absorb(node.Inputs[0], condition); input != nil {
			return input.Where(operator.Condition)
		}
	case *rel.Project:
		if below := moved(condition, operator.Outputs); below != nil {
			if input := b.absorb(node.Inputs[0], below); input != nil {
				return input.Select(node.Outputs())
			}
		}
	case *rel.Aggregate:
		readsGroups := len(operator.Groups) > 0 && rel.Defined(operator.Groups).Set().Covers(condition)
		if below := moved(condition, operator.Groups); readsGroups && below != nil {
			return rel.New(operator, b.Filter(node.Inputs[0], below))
		}
	case *rel.Window:
		return b.absorbInWindow(operator, node.Inputs[0], condition)
	}
	return nil
}

// moved returns a condition in terms of the columns below some definitions, or nil if it must not go there.
func moved(condition *expr.Node, definitions []rel.Definition) *expr.Node {
	below := rel.Substitute(condition, definitions)
	if new(expr.Sizes).Of(below).Exceeds(largestMoved) || below.Partial() {
		return nil
	}
	return below
}

// absorbInJoin never puts a filter between two joins, which would cut their chain into two stages.
func (b *Builder) absorbInJoin(join *rel.Join, left, right *rel.Node, condition *expr.Node) *rel.Node {
	isInner := join.Type == hclspec.InnerJoin
	if left.Columns.Set().Covers(condition) && join.Type != hclspec.FullJoin {
		if filtered := b.absorb(left, condition); filtered != nil {
			return b.rejoin(join, filtered, right)
		}
		if _, chained := left.Operator.(*rel.Join); !chained && !condition.Partial() {
			return rel.New(join, left.Where(condition), right)
		}
	}
	_, _, isEquality := right.Columns.Set().EquatedBy(condition)
	switch {
	case !isInner || condition.Partial() && !isEquality:
		return nil
	case right.Columns.Set().Covers(condition) && !condition.Partial():
		return b.rejoin(join, left, b.Filter(right, condition))
	}
	on := expr.And(append(Conjuncts(join.On), condition)...)
	return rel.New(&rel.Join{Type: join.Type, On: on}, left, right)
}

// absorbInWindow turns a bound on row_number() into a limit below the window, which then numbers few rows.
func (b *Builder) absorbInWindow(window *rel.Window, input *rel.Node, condition *expr.Node) *rel.Node {
	call := window.Calls[0]
	count, isBound := upperBound(condition, call.Column)
	if len(window.Calls) > 1 || call.Value.Op != rel.OpRowNumber || !isBound || count < 1 {
		return nil
	}
	if count == 1 {
		first := rel.New(&rel.Top{Groups: window.Groups, Order: call.Order}, input)
		return extend(first, rel.Definition{Column: call.Column, Value: expr.Int(1)})
	}
	first := rel.New(&rel.Limit{Groups: window.Groups, Order: call.Order, Count: count}, input)
	numbered := rel.New(&rel.Window{Groups: rel.Defined(window.Groups).Unchanged(), Calls: window.Calls}, first)
	if condition.Op == expr.OpEqual {
		return numbered.Where(condition)
	}
	return numbered
}

// upperBound returns the greatest value of a column for which a comparison with a whole number can hold.
func upperBound(condition *expr.Node, column rel.Column) (bound int64, ok bool) {
	ops := map[expr.Op][2]expr.Op{
		expr.OpLess:    {expr.OpLess, expr.OpGreater},
		expr.OpEqual:   {expr.OpEqual, expr.OpEqual},
		expr.OpGreater: {expr.OpGreater, expr.OpLess},

		expr.OpLessEqual:    {expr.OpLessEqual, expr.OpGreaterEqual},
		expr.OpGreaterEqual: {expr.OpGreaterEqual, expr.OpLessEqual},
	}
	fromSide, isComparison := ops[condition.Op]
	if !isComparison {
		return 0, false
	}
	for i, op := range fromSide {
		own, other := condition.Args[i], condition.Args[1-i]
		bound, err := strconv.ParseInt(other.Text, 10, 32)
		if own.ID != column.ID || other.Op != expr.OpLiteral || err != nil {
			continue
		}
		if op == expr.OpLess {
			return bound - 1, true
		}
		return bound, op == expr.OpEqual || op == expr.OpLessEqual
	}
	return 0, false
}
