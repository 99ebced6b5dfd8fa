package timeline

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
)

// A warehouse that stores rows needs an index for each way in which a refresh finds them.

var byEnd = dialect.IndexKey{SQL: to}

// ownIndexes serve the splice, and readers that narrow by time alone.
func (b *builder) ownIndexes() []dialect.Index {
	t := b.table
	own, indexes := Input{Schema: t.Schema}, []dialect.Index{{byEnd}}
	for _, p := range t.parts() {
		indexes = append(indexes, b.index(own.Refs(p.IncrementalKey), t.Pick(p.IncrementalKey)))
	}
	return indexes
}

// index ends in active_to. Where like has a column that is nullable, the value is compared null-safely.
func (b *builder) index(values []*expr.Node, like []expr.Column) (index dialect.Index) {
	for i, value := range values {
		if indexable(value) {
			key := dialect.IndexKey{SQL: b.compileWith(func(column *expr.Node) string { return b.Dialect.Ident(column.Text) }, value)[0]}
			if like != nil {
				key.Type, key.Nullable = like[i].Type, like[i].Nullable
			}
			index = append(index, key)
		}
	}
	return append(index, byEnd)
}

// indexable reports whether a value reads a column, depends on no setting, and cannot fail a write of its table.
func indexable(value *expr.Node) bool {
	steady := []expr.Op{expr.OpColumn, expr.OpLiteral, expr.OpWiden, expr.OpCoalesce, expr.OpDateTrunc, expr.OpLower, expr.OpUpper, expr.OpTrim, expr.OpSubstr}
	unsteady := func(n *expr.Node) bool {
		return !slices.Contains(steady, n.Op) || n.Op == expr.OpWiden && (n.Type.Kind == datatype.Text || n.Args[0].Type.Kind == datatype.Text)
	}
	return expr.Collect(unsteady, value) == nil && expr.Columns(value) != nil
}

// Indexes writes the DDL for the indexes of a table, and those that it needs on its inputs. It is safe to repeat.
func (g Generator) Indexes(t *Table) []string {
	b := g.builder(t)
	return append(g.analyzedIndexes(t.Address, b.ownIndexes()), b.inputIndexes()...)
}

func (g Generator) analyzedIndexes(address hclspec.Address, indexes []dialect.Index) []string {
	table := g.Quote(g.Timeline(address))
	if len(indexes) == 0 {
		return nil
	}
	return append(g.Dialect.Index(table, indexes...), g.Dialect.Analyze(table)...)
}

func (b *builder) inputIndexes() (statements []string) {
	for _, p := range b.table.parts() {
		statements = append(statements, b.indexesFor(p.Table)...)
	}
	return statements
}

func (b *builder) indexesFor(t *Table) (statements []string) {
	for i, in := range t.Inputs() {
		var indexes []dialect.Index
		if key, _ := t.ScopeOf(i); (i == 0 || t.Operator == hclspec.Union) && t.keyed() {
			indexes = append(indexes, b.index(key, t.Pick(t.IncrementalKey)))
		}
		for _, step := range t.Joins { // Each side of an equality is looked up from the other.
			var values []*expr.Node
			for _, condition := range step.On.Conjuncts() {
				if own, _, ok := condition.Equates(in.Alias); ok && t.keyed() {
					values = append(values, own)
				}
			}
			if values != nil {
				indexes = append(indexes, b.index(values, nil))
			}
		}
		statements = append(statements, b.analyzedIndexes(in.Address, indexes)...)
	}
	return statements
}
