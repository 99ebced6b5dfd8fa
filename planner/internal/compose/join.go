package compose

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Join joins two nodes, of which the right one does not read the left one's columns; see Attach for that.
func (b *Builder) Join(kind hclspec.JoinType, left, right *rel.Node, on *expr.Node) *rel.Node {
	if kind == hclspec.InnerJoin {
		return b.Filter(b.rejoin(&rel.Join{Type: kind, On: expr.Bool(true)}, left, right), on)
	}
	join := &rel.Join{Type: kind, On: expr.And(Conjuncts(on)...)}
	if kind == hclspec.FullJoin {
		join.Side = b.Column("", expr.Column{Name: "side", Type: datatype.Of(datatype.Text)})
	}
	return b.rejoin(join, left, right)
}

// rejoin returns the node of a join whose condition is settled.
func (b *Builder) rejoin(join *rel.Join, left, right *rel.Node) *rel.Node {
	if b.endsChain(left) && join.Type != hclspec.FullJoin && !join.On.Partial() {
		filter := left.Operator.(*rel.Filter)
		return b.rejoin(join, left.Inputs[0], right).Where(filter.Condition)
	}
	// Two readers of one node both pass on those columns of its key that they do not name.
	if clashing := right.Columns.Among(left.Columns); len(clashing) > 0 {
		right = right.Select(slices.Concat(right.Columns.Without(clashing).Unchanged(), b.Copies(clashing)))
	}
	return rel.New(join, left, right)
}

// endsChain reports whether the node is a filter on a chain of joins, which could go on below it.
func (b *Builder) endsChain(node *rel.Node) bool {
	if _, isFilter := node.Operator.(*rel.Filter); !isFilter || b.shared[node] {
		return false
	}
	_, isJoin := node.Inputs[0].Operator.(*rel.Join)
	return isJoin || b.endsChain(node.Inputs[0])
}

// JoinAll joins the tables of a FROM that commas separate, and filters the result. It orders them so that each step has
// an equality, and so that most steps look one row up by its key: the first table is then the one with the finest
// rows, and its key is the incremental key. Of equal orders it takes the one that is written.
func (b *Builder) JoinAll(tables []*rel.Node, conditions []*expr.Node) *rel.Node {
	conditions = Conjuncts(conditions...)
	order, least := joinOrder(tables, 0, conditions)
	for first := 1; first < len(tables); first++ {
		if other, cost := joinOrder(tables, first, conditions); cost < least {
			order = other
			least = cost
		}
	}
	rows := order[0]
	for _, table := range order[1:] {
		rows = b.Join(hclspec.InnerJoin, rows, table, expr.Bool(true))
	}
	return b.Filter(rows, conditions...)
}

// The costs of a step only rank the kinds of step.
const (
	lookupCost    = 0
	singleRowCost = 1
	fanOutCost    = 100
	productCost   = 10_000
)

// joinOrder begins with one table, and always takes the cheapest step next.
func joinOrder(tables []*rel.Node, first int, conditions []*expr.Node) (order []*rel.Node, total int) {
	order = []*rel.Node{tables[first]}
	joined := tables[first].Columns
	rest := slices.Delete(slices.Clone(tables), first, first+1)
	for len(rest) > 0 {
		costs := make([]int, len(rest))
		for i, table := range rest {
			costs[i] = stepCost(joined, table, conditions)
		}
		next := slices.Index(costs, slices.Min(costs))
		total += costs[next]
		order = append(order, rest[next])
		joined = slices.Concat(joined, rest[next].Columns)
		rest = slices.Delete(rest, next, next+1)
	}
	return order, total
}

func stepCost(joined rel.Columns, table *rel.Node, conditions []*expr.Node) int {
	equalities, _ := part(conditions, func(condition *expr.Node) bool {
		_, other, isEquality := table.Columns.Set().EquatedBy(condition)
		return isEquality && joined.Set().ReadBy(other) && joined.Set().Covers(other)
	})
	step := rel.Join{Type: hclspec.InnerJoin, On: expr.And(equalities...)}
	switch {
	case len(table.Key) == 0:
		return singleRowCost
	case len(equalities) == 0:
		return productCost
	case len(step.AddedKey(table)) > 0:
		return fanOutCost
	}
	return lookupCost
}
