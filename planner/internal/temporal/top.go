package temporal

import (
	"slices"

	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// top ranks all versions once. A group's first row at an instant is then the least rank among those that contain it.
type top struct {
	grouping
	groups []rel.Definition
	// order leaves no tie.
	order rel.Order
	// written is the order without the key that breaks its ties.
	written rel.Order
}

var rank = sql.Plain("_cf_rank")

func newTop(operator *rel.Top, in input, out output) top {
	return top{
		grouping: newGrouping(in, operator.Groups, out),
		groups:   operator.Groups,
		order:    operator.Order.Total(in.key),
		written:  operator.Order,
	}
}

func (t top) history(p pass) sql.Source {
	groups := rel.Defined(t.groups)
	key, sortKey := sql.Numbered("_cf_g", len(groups)), sql.Numbered("_cf_o", len(t.order))
	// The output is computed for first rows only, since it may fail for others. So the columns that it reads are
	// carried along, and those of the groups, which the text of an sql() may name.
	carried := t.in.columns.ReadBy(slices.Concat(rel.Values(t.groups), t.out.expressions())...).Without(groups)
	names := namesOf(carried)
	for i, group := range groups {
		names[group.ID] = key[i]
	}

	leaf := t.in.leaf()
	rows := t.read(p,
		leaf.Values(rel.Values(t.groups)).As(key),
		sortValues(leaf, t.order).As(sortKey),
		leaf.Values(carried.Refs()).As(names.of(carried)))
	byOrder := sql.Window{OrderBy: sql.List{sorted(t.order, sortKey.Values()), From}}
	ranked := sql.Named("ranked", sql.Select{
		Columns: sql.List{key, names.of(carried), Period, sql.As(byOrder.RowNumber(), rank)},
		From:    rows,
	})

	instants := numbered(boundaries(key, ranked), key)
	periods := ranges(sql.Select{Columns: sql.List{key, rank, Period}, From: ranked}, instants, groups.Plain(), key)
	firsts := coveringBlocks(periods, instants, sql.As(sql.Min(rank), rank))
	firsts.Columns = sql.List{
		instantNumber.Of(sql.Row),
		sql.As(sql.Min(instant.Of(sql.Row)), From),
		sql.As(sql.Min(rank.Of("x")), rank),
	}

	isFirst := sql.Eq(rank.Of(sql.Row), rank.Of("f"))
	isNext := sql.Eq(instantNumber.Of("z"), sql.Add(instantNumber.Of("f"), sql.Int(1)))
	leaders := sql.Select{
		Columns: sql.List{t.out.list(names.in(sql.Row)), From.Of("f"), sql.As(instant.Of("z"), To)},
		From:    sql.Named("firsts", firsts),
		Alias:   "f",
		Joins:   []sql.Join{{Table: instants, Alias: "z", On: isNext}, {Table: ranked, Alias: sql.Row, On: isFirst}},
	}
	if len(t.out.conditions) > 0 {
		leaders.Where = t.out.where(names.in(sql.Row), isFirst)
	}
	return sql.Named("leaders", leaders)
}

func (top) canonical() bool { return false }

func (t top) orders() (input, []rel.Definition, []rel.Order) {
	return t.in, t.groups, []rel.Order{t.written}
}

func (t top) lookups(key Row, _ Finder) ([]Lookup, error) {
	order := slices.Clone(t.order)
	for i, ordering := range order {
		order[i].Value = ordering.Value.Lenient()
	}
	return []Lookup{{Where: t.belongsTo(key), Order: sorted(order, sortValues(t.in.lenient(), order))}}, nil
}

// sortValues gives the values of an order their exact types, and so the same collation on every warehouse.
func sortValues(leaf sql.Leaf, order rel.Order) sql.Values {
	values := make(sql.Values, len(order))
	for i, value := range order.Values() {
		values[i] = sql.Cast(leaf.Value(value), value.Type)
	}
	return values
}

// sorted gives each value the direction that the order has at its position.
func sorted(order rel.Order, values sql.Values) sql.List {
	list := make(sql.List, len(order))
	for i, ordering := range order {
		list[i] = sql.Sorted{Value: values[i], Descending: ordering.Descending, NullsFirst: ordering.NullsFirst}
	}
	return list
}
