package compose

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// running lists the calls that rel.Aggregate keeps up by itself.
var running = []expr.Op{expr.OpCount, expr.OpCountDistinct, expr.OpSum, expr.OpAvg, expr.OpMin, expr.OpMax}

// IsRunning reports whether an aggregate call needs no operator but rel.Aggregate.
func IsRunning(call *expr.Node) bool {
	return slices.Contains(running, call.Op) && (len(call.Args) == 0 || call.Args[0].Op != expr.OpDistinct)
}

// Aggregate returns a row for each group, with any aggregate calls. Those that need different operators are computed
// apart, and joined by their groups.
func (b *Builder) Aggregate(input *rel.Node, groups, calls []rel.Definition) *rel.Node {
	if !slices.ContainsFunc(rel.Values(calls), func(call *expr.Node) bool { return !IsRunning(call) }) {
		return rel.New(&rel.Aggregate{Groups: groups, Calls: calls}, input)
	}
	a := &aggregation{Builder: b, input: input, groups: groups}
	outputs := slices.Clone(calls)
	for i, call := range calls {
		outputs[i].Value = a.value(call.Value)
	}
	parts := a.parts()
	if len(parts) > 1 {
		b.Share(input)
	}
	rows, key := parts[0].Rows, parts[0].Values
	for _, other := range parts[1:] {
		rows = b.Join(hclspec.LeftJoin, rows, other.Rows, allSame(key, other.Values))
	}
	named := slices.Clone(groups)
	for i := range named {
		named[i].Value = key[i]
	}
	return rows.Select(slices.Concat(named, outputs))
}

// aggregation collects the operators that some calls need.
type aggregation struct {
	*Builder
	input  *rel.Node
	groups []rel.Definition

	totals, ordered []rel.Definition
	firsts          []*firstRow
	distinct        []*distinctValues
}

// firstRow holds what is read of each group's first row in one order.
type firstRow struct {
	order  rel.Order
	values []rel.Definition
}

// distinctValues holds the calls over the distinct values of one argument.
type distinctValues struct {
	argument rel.Definition
	calls    []rel.Definition
}

// once returns the column of a value among some definitions, and adds it if it is new.
func (b *Builder) once(definitions *[]rel.Definition, value *expr.Node) *expr.Node {
	i := slices.IndexFunc(*definitions, func(d rel.Definition) bool { return expr.Equal(d.Value, value) })
	if i < 0 {
		i = len(*definitions)
		*definitions = append(*definitions, b.Define(string(value.Op), value))
	}
	return (*definitions)[i].Column.Ref()
}

// value returns a call in terms of the columns of the parts.
func (a *aggregation) value(call *expr.Node) *expr.Node {
	total := func(call *expr.Node) *expr.Node { return a.once(&a.totals, call) }
	inOrder := func(call *expr.Node) *expr.Node { return a.once(&a.ordered, call).OrNull() }
	switch {
	case IsRunning(call):
		return total(call)
	case call.Args[0].Op == expr.OpDistinct:
		return a.overDistinct(call)
	case call.Op == expr.OpFirst:
		return a.first(call)
	case call.Op == expr.OpStringAgg:
		return inOrder(call)
	case call.Op == expr.OpMedian || call.Op == expr.OpQuantile || call.Op == expr.OpQuantileDisc:
		return quantile(call, inOrder)
	}
	return fromTotals(call, total)
}

func (a *aggregation) first(call *expr.Node) *expr.Node {
	value, counts, order := call.Args[0], call.Args[1], rel.OrderOf(call)
	if !expr.Equal(counts, expr.Bool(true)) {
		// The rows that do not count come last, and are not filtered, so that each group has a first row.
		value = expr.OnlyIf(counts, value)
		order = slices.Insert(order, 0, rel.Ordering{Value: expr.OnlyIf(counts, expr.Int(0))})
	}
	i := slices.IndexFunc(a.firsts, func(row *firstRow) bool {
		return slices.EqualFunc(row.order.SortKeys(), order.SortKeys(), expr.Equal)
	})
	if i < 0 {
		i = len(a.firsts)
		a.firsts = append(a.firsts, &firstRow{order: order})
	}
	return a.once(&a.firsts[i].values, value).OrNull()
}

// overDistinct takes a call whose order, if it has one, reads only its argument.
func (a *aggregation) overDistinct(call *expr.Node) *expr.Node {
	argument := call.Args[0].Args[0]
	i := slices.IndexFunc(a.distinct, func(d *distinctValues) bool { return expr.Equal(d.argument.Value, argument) })
	if i < 0 {
		i = len(a.distinct)
		a.distinct = append(a.distinct, &distinctValues{argument: a.Define("value", argument)})
	}
	values := a.distinct[i]
	plain := call.Replace(func(n *expr.Node) *expr.Node {
		if n.Op == expr.OpDistinct || n.Op != expr.OpLiteral && expr.Equal(n, argument) {
			return values.argument.Column.Ref()
		}
		return nil
	})
	return a.once(&values.calls, plain).OrNull()
}

// parts returns the operators with their groups. Each has all groups, but only the first is sure to have the one row
// of an aggregate without groups.
func (a *aggregation) parts() (parts []Operand) {
	add := func(build func(groups []rel.Definition) *rel.Node) {
		groups := slices.Clone(a.groups)
		for i, group := range groups {
			groups[i] = a.Define(group.Column.Name, group.Value)
		}
		parts = append(parts, Operand{Rows: build(groups), Values: rel.Defined(groups).Refs()})
	}
	if len(a.totals) > 0 || len(a.groups) == 0 {
		add(func(groups []rel.Definition) *rel.Node {
			return rel.New(&rel.Aggregate{Groups: groups, Calls: a.totals}, a.input)
		})
	}
	if len(a.ordered) > 0 {
		add(func(groups []rel.Definition) *rel.Node {
			return rel.New(&rel.OrderedAggregate{Groups: groups, Calls: a.ordered}, a.input)
		})
	}
	for _, first := range a.firsts {
		add(func(groups []rel.Definition) *rel.Node {
			return rel.New(&rel.Top{Groups: groups, Order: first.order}, a.input).Select(first.values)
		})
	}
	for _, distinct := range a.distinct {
		add(func(groups []rel.Definition) *rel.Node {
			inner := slices.Clone(groups)
			for i, group := range groups {
				inner[i] = a.Define(group.Column.Name, group.Value)
				groups[i].Value = inner[i].Column.Ref()
			}
			return a.Aggregate(Distinct(a.input, append(inner, distinct.argument)), groups, distinct.calls)
		})
	}
	return parts
}

// Aggregates returns a tree in which Aggregate has broken down each rel.Aggregate. It is for a block's tree, in which
// no node is shared.
func (b *Builder) Aggregates(tree *rel.Node) *rel.Node {
	inputs := make([]*rel.Node, len(tree.Inputs))
	for i, input := range tree.Inputs {
		inputs[i] = b.Aggregates(input)
	}
	if aggregate, ok := tree.Operator.(*rel.Aggregate); ok {
		return b.Aggregate(inputs[0], aggregate.Groups, aggregate.Calls)
	}
	return rel.New(tree.Operator, inputs...)
}

// emptyValue returns what a call of rel.Aggregate gives for no rows.
func emptyValue(call *expr.Node) *expr.Node {
	if call.Op == expr.OpCount || call.Op == expr.OpCountDistinct {
		return expr.Int(0)
	}
	return expr.Null(call.Type)
}

// orEmpty reads a column that a left join may have found no row for.
func orEmpty(column rel.Column, empty *expr.Node) *expr.Node {
	if empty.Op == expr.OpLiteral && empty.Nullable {
		return column.Ref().OrNull()
	}
	return expr.Coalesce(column.Ref().OrNull(), empty)
}
