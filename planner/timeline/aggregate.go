package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
)

// aggregate returns each group's values between the instants at which its rows start or end.
func (b *builder) aggregate() string {
	t, ts := b.table, b.totals()
	groupValues, _ := t.ScopeOf(0)
	groups := make([]expr.Column, len(t.GroupBy))
	key := each(t.GroupBy, func(i int, group expr.Named) string {
		groups[i] = group.Column()
		return b.Dialect.Ident(group.Name)
	})
	arguments := each(b.compile(ts.arguments...), func(i int, sql string) string { return sql + " AS " + argumentName(i) })
	rows := b.read(t.From, b.compile(groupValues...).as(key).plus(arguments...), b.compile(t.Where), b.scoped(groupValues))

	steps, hasExtremes := ts.steps(rows, key), slices.ContainsFunc(ts.list, total.isExtreme)
	byGroup := window(key, "_cf_at")
	sums := ts.running(func(name string, _ total) string {
		return fmt.Sprintf("SUM(%[1]s) OVER (%[2]s%[3]s) AS %[1]s", name, byGroup, soFar)
	})
	var extremes string
	if hasExtremes {
		steps = b.number(steps, key)
		sums = sums.plus("_cf_index")
		extremes = "\nLEFT JOIN " + ts.extremesAt(b.ranges(rows, steps, groups, key), steps) + " x ON x._cf_index = r._cf_index"
	}
	spans := b.with("spans", "SELECT %s,\n  COALESCE(LEAD(_cf_at) OVER (%s), %s) AS %s,\n  %s\nFROM %s r",
		key.plus("_cf_at AS "+from), byGroup, forever, to, sums, steps)

	leaf := func(n *expr.Node) string {
		if n.Op == expr.OpGroup {
			return "r." + b.Dialect.Ident(n.Text)
		}
		return ts.value(n)
	}
	exists := from + " < " + forever
	if len(key) > 0 {
		exists = totalName(0) + " > 0"
	}
	if t.Having != nil { // In a CASE, so that it is never evaluated for a group that does not exist.
		exists = "CASE WHEN " + exists + " THEN " + b.compileWith(leaf, t.Having)[0] + " END"
	}
	return b.with("groups", "SELECT %s\nFROM %s r%s%s", b.outputs(b.compileWith(leaf, t.Values...)).plus(period), spans, extremes, where(exists))
}

// steps returns how each running total changes at each instant, _cf_at, of each group.
func (ts *totals) steps(rows string, key fields) string {
	hasExtremes := slices.ContainsFunc(ts.list, total.isExtreme)
	closed := where(to + " < " + forever)
	if hasExtremes {
		closed = "" // The open end needs a number too.
	}
	edges := []string{
		fmt.Sprintf("SELECT %s, %s FROM %s r", key.plus(from+" AS _cf_at"),
			ts.running(func(name string, t total) string { return ts.contribution(t) + " AS " + name }), rows),
		fmt.Sprintf("SELECT %s, %s FROM %s r%s", key.plus(to),
			ts.running(func(_ string, t total) string { return "-" + ts.contribution(t) }), rows, closed),
	}
	only := func(wanted total, sql string) fields {
		return ts.running(func(_ string, t total) string {
			if t == wanted {
				return sql
			}
			return "0"
		})
	}
	for _, t := range ts.list {
		if t.op == expr.OpCountDistinct {
			edges = append(edges, fmt.Sprintf("SELECT %s, %s FROM %s r",
				key.plus("_cf_at"), only(t, "_cf_step"), ts.distinctSteps(rows, key, argumentName(t.argument))))
		}
	}
	if len(key) == 0 { // The one group exists even without rows.
		start := beginning
		if ts.scope != nil {
			start = dialect.Timestamp(ts.scope.earliest)
		}
		edges = append(edges, fmt.Sprintf("SELECT %s, %s", start, only(total{}, "")))
	}
	var moving string
	if len(key) > 0 && !hasExtremes {
		moving = "\nHAVING " + strings.Join(ts.running(func(name string, _ total) string { return "SUM(r." + name + ") <> 0" }), " OR ")
	}
	return ts.with("steps", "SELECT %[1]s, %[2]s\nFROM %[3]s r\nGROUP BY %[1]s%[4]s", key.plus("_cf_at"),
		ts.running(func(name string, _ total) string { return "SUM(r." + name + ") AS " + name }),
		ts.with("edges", "%s", strings.Join(edges, "\nUNION ALL ")), moving)
}

// distinctSteps returns a _cf_step of 1 where a value enters a group, and of -1 where its last row leaves.
func (ts *totals) distinctSteps(rows string, key fields, value string) string {
	byValue := key.plus(value)
	edges := ts.with("value_edges", `SELECT %[1]s, %[2]s AS _cf_at, 1 AS _cf_rows FROM %[4]s r WHERE %[5]s IS NOT NULL
UNION ALL SELECT %[1]s, %[3]s, -1 FROM %[4]s r WHERE %[5]s IS NOT NULL AND %[3]s < %[6]s`, byValue, from, to, rows, value, forever)
	counts := ts.with("value_counts", `SELECT %[1]s, SUM(_cf_rows) AS _cf_change, SUM(SUM(_cf_rows)) OVER (%[2]s%[3]s) AS _cf_count
FROM %[4]s r GROUP BY %[1]s`, byValue.plus("_cf_at"), window(byValue, "_cf_at"), soFar, edges)
	return ts.with("value_steps", `SELECT %s, CASE WHEN _cf_count = 0 THEN -1 ELSE 1 END AS _cf_step
FROM %s r WHERE (_cf_count = 0) <> (_cf_count = _cf_change)`, key.plus("_cf_at"), counts)
}

// extremesAt returns each min and max by _cf_index: first per block, then over the blocks of each instant.
func (ts *totals) extremesAt(ranges, numbered string) string {
	combine := func(operand func(name string, t total) string) fields {
		return ts.extremes(func(name string, t total) string {
			return ts.Dialect.Extreme(t.op, operand(name, t), ts.arguments[t.argument].Type) + " AS " + name
		})
	}
	sizes := ts.sizes(ranges)
	perBlock := ts.with("block_extremes", "SELECT _cf_size, _cf_block, %s FROM %s r GROUP BY _cf_size, _cf_block",
		combine(func(_ string, t total) string { return argumentName(t.argument) }), ts.blocks(ranges, "_cf_low", sizes))
	return ts.with("extremes", "SELECT p._cf_index, %s\nFROM %s p JOIN %s x ON %s\nGROUP BY p._cf_index",
		combine(func(name string, _ total) string { return "x." + name }), ts.points(numbered, "_cf_index", sizes), perBlock, sameBlock("p", "x"))
}
