package timeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Build computes a table from all of its inputs' history.
type Build struct {
	Steps []Step
	// Definitions is the DDL that replaces the table, its views and its journal.
	Definitions dialect.Definitions
	// InputIndexes are the first of its Drafts. Only later refreshes need them, so they may run beside the others.
	InputIndexes []string
	// Count returns the number of rows built, from the draft if there is one.
	Count string
	// Unordered is as in state.Table.
	Unordered bool

	rows sql.Select
	// define returns the DDL for a query of those rows.
	define func(query string) dialect.Definitions
}

// Build writes the SQL of a full build: that of a refresh, without scope or journal.
func (g Generator) Build(t *Table, st *state.State) Build { return g.build(t, st, false) }

// BuildInPlace is Build for a table that others are bound to. Unless it loses a column, no other takes its place.
func (g Generator) BuildInPlace(t *Table, st *state.State) Build {
	return g.build(t, st, st.Has(g.Timeline(t.Address)) && LostColumns(g.Layout, st, t) == nil)
}

func (g Generator) build(t *Table, st *state.State, inPlace bool) Build {
	table, script := g.compile(t), temporal.NewScript(g.Layout)
	rows := sql.Select{Columns: sql.List{table.Idents(), temporal.Period}, From: table.Method.Build(script)}
	if SkipsBlocks(g.Dialect) {
		rows.OrderBy = temporal.ByDayOfEnd
	}

	record, recorded := st.Tables[t.Address]
	timeline := g.Timeline(t.Address)
	added := slices.DeleteFunc(withPeriod(t.Columns), func(column expr.Column) bool {
		return st.Lacks(timeline, []expr.Column{column}) == ""
	})
	rebuild := dialect.Rebuild{
		Table:          g.Names(timeline),
		Journal:        g.Names(g.Journal(t.Address)),
		Draft:          g.Names(g.Draft(g.Run, "table", t.Address)),
		Columns:        sql.RenderItem(g.Dialect, rows.Columns),
		JournalColumns: strings.Join(append(g.definitions(t.Columns), temporal.JournalColumns), ", "),
		Indexes:        table.Indexes(g.Dialect),
		Recorded:       recorded,
		HasTable:       st.Has(timeline),
		Intact:         recorded && slices.Equal(record.Key, t.Key) && Drift(g.Layout, st, t.Address, t.Columns) == "",
		InPlace:        inPlace,
		Added:          g.definitions(added),
	}
	for _, v := range append(g.views(t.Schema), g.martViews(t.Schema, st)...) {
		view := dialect.View{Names: g.Names(v.relation), Query: v.query, Exists: st.Has(v.relation)}
		rebuild.Views = append(rebuild.Views, view)
	}

	indexes := g.inputIndexes(t)
	var comments []string
	if t.Description != "" || record.Attributes.Description != "" {
		comments = append(comments, g.Comment(t))
	}
	comments = append(comments, g.ColumnComments(t, st)...)
	define := func(query string) dialect.Definitions {
		rebuild.Query = query
		ddl := g.Dialect.Rebuild(rebuild)
		ddl.Drafts = slices.Concat(indexes, ddl.Drafts)
		ddl.Statements = append(ddl.Statements, comments...)
		return ddl
	}
	ddl := define(g.render(rows))
	built := sql.Verbatim(cmp.Or(ddl.Drafted, g.Quote(timeline)))
	build := Build{
		Steps:        g.steps(script),
		Definitions:  ddl,
		InputIndexes: indexes,
		Count:        g.render(sql.Select{Columns: sql.CountAll, From: built}),
		Unordered:    inPlace,
		rows:         rows,
		define:       define,
	}
	if rebuild.Intact {
		build.Unordered = record.Unordered
	}
	return build
}

// DefinitionsWith returns a build's Definitions with the values that its steps have found.
func (g Generator) DefinitionsWith(b Build, arguments sql.Arguments) dialect.Definitions {
	if len(arguments) == 0 {
		return b.Definitions
	}
	return b.define(sql.RenderWith(g.Dialect, b.rows, arguments))
}

// Indexes writes the DDL for the indexes of a table, and those that it needs on its inputs. It is safe to repeat.
func (g Generator) Indexes(t *Table) []string {
	return append(g.analyzedIndexes(t.Address, g.compile(t).Indexes(g.Dialect)), g.inputIndexes(t)...)
}

func (g Generator) inputIndexes(t *Table) []string {
	if t.Fold != nil {
		return nil
	}
	var statements []string
	for _, input := range t.stage().InputIndexes(g.Dialect) {
		statements = append(statements, g.analyzedIndexes(input.Table, input.Indexes)...)
	}
	return statements
}

func (g Generator) analyzedIndexes(address hclspec.Address, indexes []dialect.Index) []string {
	table := g.Quote(g.Timeline(address))
	return append(g.Dialect.Index(table, indexes...), g.Dialect.Analyze(table)...)
}
