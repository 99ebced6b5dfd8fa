package timeline

import (
	"cmp"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/internal/changelog"
	"github.com/chronoform/chronoform/state"
)

// Drift tells how a table's timeline, views or journal fails to have these columns; it is empty if none does.
func Drift(layout state.Layout, st *state.State, address hclspec.Address, columns []expr.Column) string {
	drift := st.Drift
	if st.Tables[address].Unordered {
		drift = st.Differs
	}
	var ofViews string
	if address.Layer != hclspec.LayerStage {
		ofViews = cmp.Or(drift(layout.Current(address), expr.Visible(columns)),
			drift(layout.Changes(address), changesColumns(columns)))
	}
	ofTimeline := drift(layout.Timeline(address), withPeriod(columns))
	return cmp.Or(ofTimeline, ofViews, st.Lacks(layout.Journal(address), columns))
}

func withPeriod(columns []expr.Column) []expr.Column {
	period := []expr.Column{{Name: expr.ActiveFrom, Type: timestampType}, {Name: expr.ActiveTo, Type: timestampType}}
	return slices.Concat(columns, period)
}

// LostColumns lists the columns in the warehouse that a table is no longer to have, or to have with another type.
func LostColumns(layout state.Layout, st *state.State, t *Table) (lost []string) {
	d := layout.Dialect
	for _, stored := range st.Columns(layout.Timeline(t.Address)) {
		isKept := func(c expr.Column) bool {
			return d.Fit(c.Name) == stored.Name && d.TypeName(c.Type) == d.TypeName(stored.Type)
		}
		if !slices.ContainsFunc(withPeriod(t.Columns), isKept) {
			lost = append(lost, stored.Name)
		}
	}
	return lost
}

// Comment writes the DDL that shows a table's description in the warehouse.
func (g Generator) Comment(t *Table) string {
	return "COMMENT ON TABLE " + g.Quote(g.Timeline(t.Address)) + " IS " + g.Dialect.Text(t.Description)
}

// Drop writes the DDL that destroys a table, its views and its journal, and a staging table's log.
func (g Generator) Drop(address hclspec.Address, st *state.State) dialect.Definitions {
	d := dialect.Destruction{Table: g.Names(g.Timeline(address)), Journal: g.Names(g.Journal(address))}
	if address.Layer != hclspec.LayerStage {
		d.Views = []dialect.Names{g.Names(g.Current(address)), g.Names(g.Changes(address))}
	}
	if address.Layer == hclspec.LayerStaging && st.Has(g.Log(address)) {
		d.Log = g.Names(g.Log(address))
		d.Draft = g.Names(g.Draft(g.Run, "dropped", address))
	}
	return g.Dialect.Destroy(d)
}

// Move writes the DDL that renames a table, its views and its journal, and a staging table's log. The views of
// marts follow it.
func (g Generator) Move(m state.Move, st *state.State) dialect.Definitions {
	record := st.Tables[m.From]
	oldViews := g.views(Schema{Address: m.From, Columns: record.Columns, Key: record.Key})
	newViews := g.views(Schema{Address: m.To, Columns: record.Columns, Key: record.Key})
	renamed := g.Relations(m.To)

	var move dialect.Move
	for i, old := range g.Relations(m.From) {
		if !st.Has(old) {
			continue
		}
		renaming := dialect.Renaming{From: g.Names(old), To: g.Names(renamed[i])}
		if v := slices.IndexFunc(oldViews, func(v view) bool { return v.relation == old }); v >= 0 {
			renaming.OldQuery = oldViews[v].query
			renaming.NewQuery = newViews[v].query
			move.Views = append(move.Views, renaming)
			continue
		}
		move.Tables = append(move.Tables, renaming)
		if old == g.Log(m.From) {
			move.Log = renaming.To
			move.LogIndexes = changelog.Indexes(st.Logs[m.From].Shape)
		}
	}
	ddl := g.Dialect.Move(move)
	if descriptions := record.Attributes.ColumnDescriptions; Drift(g.Layout, st, m.From, record.Columns) == "" {
		ofViews := g.commentOwnViews(Schema{Address: m.To, Columns: record.Columns}, descriptions)
		ddl.Statements = append(ddl.Statements, ofViews...)
	}
	ddl.Statements = append(ddl.Statements, g.followMove(m.To, st.Moved(g.Layout, m))...)
	if ddl.Undo != nil {
		ddl.Undo = append(ddl.Undo, g.followMove(m.From, st)...)
	}
	return ddl
}
