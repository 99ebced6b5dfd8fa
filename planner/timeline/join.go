package timeline

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// joinName is what a column of one of the inputs is called between the steps of a join.
func (b *builder) joinName(column *expr.Node) string {
	return b.Dialect.Ident(column.Table + "." + column.Text)
}

func (b *builder) joinNames(columns []*expr.Node) fields {
	return each(columns, func(_ int, column *expr.Node) string { return b.joinName(column) })
}

// compileJoined writes expressions over columns that have their join names, which are unambiguous.
func (b *builder) compileJoined(nodes ...*expr.Node) fields {
	return b.compileWith(b.joinName, nodes...)
}

// join returns the rows of all steps, filtered and projected.
func (b *builder) join() string {
	t := b.table
	key := t.From.Refs(t.From.Key)
	used := slices.Concat(key, t.Values, []*expr.Node{t.Where})
	for _, step := range t.Joins {
		used = slices.Concat(used, step.AddedKey(), []*expr.Node{step.On})
	}
	columnsOf := func(in Input) []*expr.Node {
		return slices.DeleteFunc(expr.Columns(used...), func(c *expr.Node) bool { return c.Table != in.Alias })
	}

	columns := columnsOf(t.From)
	rows := b.read(t.From, b.compile(columns...).as(b.joinNames(columns)), nil, b.scoped(key))
	for i, step := range t.Joins {
		if b.scope != nil && i > 0 { // Reading the next table depends on them.
			rows = b.store(Scratch, "joined", "SELECT * FROM %s r", rows)
		}
		rows = b.newPairing(step, columns, columnsOf(step.Table)).join(rows, key)
		if key = append(key, step.AddedKey()...); step.Side != nil {
			columns = append(append(columns, columnsOf(step.Table)...), step.Side)
		} else if !step.Type.Filters() {
			columns = append(columns, columnsOf(step.Table)...)
		}
	}
	rows = b.with("rows", "SELECT %s\nFROM %s r%s", b.outputs(b.compileJoined(t.Values...)).plus(period), rows, where(b.compileJoined(t.Where)...))
	if t.Narrowed {
		return b.guardUniqueKey(rows)
	}
	return rows
}

// joinIsCanonical reports whether the columns show every version of every input, and whether a
// left join found a match.
func (t *Table) joinIsCanonical() bool {
	for _, step := range t.Joins {
		showsMatch := slices.ContainsFunc(step.Table.Refs(step.Table.Names()), func(c *expr.Node) bool { return !c.Nullable && t.shows(c) })
		if step.Side != nil || step.Type.Filters() || !t.showsVersionsOf(step.Table) || step.Type == hclspec.LeftJoin && !showsMatch {
			return false
		}
	}
	return t.showsVersionsOf(t.From) && !t.Narrowed
}
