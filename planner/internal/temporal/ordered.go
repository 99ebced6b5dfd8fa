package temporal

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// orderedAggregate numbers the rows of each slice in the order of each call, and aggregates the slice.
type orderedAggregate struct {
	partitioning
	calls []rel.Definition
}

func newOrderedAggregate(operator *rel.OrderedAggregate, in input, out output) orderedAggregate {
	partitioning := newPartitioning(in, operator.Groups, out, rel.Values(operator.Calls))
	return orderedAggregate{partitioning: partitioning, calls: operator.Calls}
}

func (a orderedAggregate) history(p pass) sql.Source {
	leaf, groups := a.names.in(sql.Row), rel.Defined(a.groups)
	numbering := sql.List{sql.All}
	results := names{}
	aggregated := sql.List{a.groupNames(), Period}
	for i, call := range a.calls {
		value := leaf.Value(call.Value.Args[0])
		position, count := place(i), sql.Plain(fmt.Sprint("_cf_n", i))
		numbering = append(numbering,
			sql.As(a.inSlice(rel.OrderOf(call.Value).Total(a.in.key)).RowNumber(), position),
			sql.As(bySlice.Whole(sql.Count(value)), count))

		result := sql.Count(value)
		switch call.Value.Op {
		case expr.OpStringAgg:
			result = sql.StringAgg(value, call.Value.Args[1].Text, position)
		case expr.OpNth:
			wanted := sql.Leaf(func(*expr.Node) sql.Value { return count }).Value(call.Value.Args[1])
			result = sql.Extreme(expr.OpMin, sql.OnlyIf(sql.Eq(position, wanted), value), call.Value.Type)
		}
		results[call.Column.ID] = sql.Plain(fmt.Sprint("_cf_t", i))
		aggregated = append(aggregated, sql.As(sql.Cast(result, call.Value.Type), results[call.Column.ID]))
	}
	for _, group := range groups {
		results[group.ID] = a.names[group.ID]
	}
	perSlice := sql.Named("per_slice", sql.Select{
		Columns: aggregated,
		From:    sql.Named("placed", sql.Select{Columns: numbering, From: a.sliced(a.rows(p))}),
		GroupBy: sql.List{instantNumber, a.groupNames(), Period},
	})
	return sql.Named("groups", sql.Select{
		Columns: sql.List{a.out.list(results.in(sql.Row)), Period},
		From:    perSlice,
		Where:   results.in(sql.Row).All(a.out.conditions...),
	})
}

func (a orderedAggregate) orders() (in input, groups []rel.Definition, orders []rel.Order) {
	for _, call := range a.calls {
		if call.Value.Op == expr.OpStringAgg {
			orders = append(orders, rel.OrderOf(call.Value))
		}
	}
	return a.in, a.groups, orders
}
