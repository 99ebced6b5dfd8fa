package timeline

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Ordering is an entry of order_by.
type Ordering struct {
	Value      *expr.Node `json:"value"`
	Descending bool       `json:"descending,omitempty"`
}

// Sort writes the entry of an ORDER BY, given the SQL of its value.
func (o Ordering) Sort(value string) string {
	if o.Descending {
		return value + " DESC NULLS LAST"
	}
	return value + " NULLS LAST"
}

// TotalOrder returns order_by, and then the input's key, which breaks ties.
func (t *Table) TotalOrder() []Ordering {
	order := slices.Clone(t.OrderBy)
	for _, column := range t.From.Refs(t.From.Key) {
		order = append(order, Ordering{Value: column})
	}
	return order
}

// top returns each group's first row between the instants at which its rows start or end. All versions
// are ranked once; the first row at an instant is then the least rank among those that contain it.
func (b *builder) top() string {
	t := b.table
	groupValues, _ := t.ScopeOf(0)
	groups := t.Pick(t.Key)
	key, order := numberedNames("_cf_g", len(groups)), numberedNames("_cf_o", len(t.TotalOrder()))
	sorted := each(t.TotalOrder(), func(_ int, o Ordering) string { return b.Dialect.Cast(b.compile(o.Value)[0], o.Value.Type) })
	// The columns are computed for first rows only, since they may fail for others.
	carried := b.compile(expr.Columns(t.Values...)...)
	rows := b.read(t.From, b.compile(groupValues...).as(key).plus(sorted.as(order)...).plus(carried...), b.compile(t.Where), b.scoped(groupValues))

	byOrder := each(t.TotalOrder(), func(i int, o Ordering) string { return o.Sort(order[i]) })
	ranked := b.with("ranked", "SELECT %s, ROW_NUMBER() OVER (ORDER BY %s) AS _cf_rank FROM %s r", key.plus(carried...).plus(period), byOrder.plus(from), rows)
	instants := b.number(b.with("instants", "SELECT %s FROM %[3]s r UNION SELECT %[2]s FROM %[3]s r", key.plus(from+" AS _cf_at"), key.plus(to), ranked), key)
	ranges := b.ranges("(SELECT "+key.plus("_cf_rank", period).String()+" FROM "+ranked+" r)", instants, groups, key)
	sizes := b.sizes(ranges)
	perBlock := b.with("block_firsts", "SELECT _cf_size, _cf_block, MIN(_cf_rank) AS _cf_rank FROM %s r GROUP BY _cf_size, _cf_block", b.blocks(ranges, "_cf_low", sizes))
	firsts := b.with("firsts", "SELECT p._cf_index, MIN(p._cf_at) AS %s, MIN(x._cf_rank) AS _cf_rank\nFROM %s p JOIN %s x ON %s\nGROUP BY p._cf_index",
		from, b.points(instants, "_cf_index", sizes), perBlock, sameBlock("p", "x"))
	return b.with("leaders", "SELECT %s\nFROM %s f JOIN %s z ON z._cf_index = f._cf_index + 1\nJOIN %s r ON r._cf_rank = f._cf_rank",
		b.outputs(b.compile(t.Values...)).plus("f."+from, "z._cf_at AS "+to), firsts, instants, ranked)
}
