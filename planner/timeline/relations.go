package timeline

import (
	"cmp"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// Drift tells how a table's timeline, views or journal fails to have these columns; it is empty if none does.
func Drift(layout state.Layout, st *state.State, address hclspec.Address, columns []expr.Column) string {
	instant := func(name string) expr.Column { return expr.Column{Name: name, Type: datatype.Of(datatype.Timestamp)} }
	return cmp.Or(
		st.Drift(layout.Timeline(address), slices.Concat(columns, []expr.Column{instant(from), instant(to)})),
		st.Drift(layout.Current(address), columns),
		st.Drift(layout.Changes(address), changesColumns(columns)),
		st.Lacks(layout.Journal(address), columns))
}

// Comment writes the DDL that shows a table's description in the warehouse.
func (g Generator) Comment(t *Table) string {
	return "COMMENT ON TABLE " + g.Quote(g.Timeline(t.Address)) + " IS " + g.Dialect.Text(t.Description)
}

// Drop writes the DDL that destroys a table, its views and its journal, and a staging table's log.
func (g Generator) Drop(address hclspec.Address, st *state.State) dialect.Definitions {
	d := dialect.Destruction{Table: g.Names(g.Timeline(address)), Views: []dialect.Names{g.Names(g.Current(address)), g.Names(g.Changes(address))}, Journal: g.Names(g.Journal(address))}
	if address.Layer == hclspec.LayerStaging && st.Has(g.Log(address)) {
		d.Log, d.Draft = g.Names(g.Log(address)), g.Names(g.Draft(g.Run, "dropped", address))
	}
	return g.Dialect.Destroy(d)
}

// Move writes the DDL that renames a table, its views and its journal, and a staging table's log.
func (g Generator) Move(m state.Move, st *state.State) dialect.Definitions {
	var move dialect.Move
	renamed, record := g.Relations(m.To), st.Tables[m.From]
	oldViews, newViews := g.views(Schema{m.From, record.Columns, record.Key}), g.views(Schema{m.To, record.Columns, record.Key})
	for i, old := range g.Relations(m.From) {
		r := dialect.Renaming{From: g.Names(old), To: g.Names(renamed[i])}
		switch v := slices.IndexFunc(oldViews, func(v view) bool { return v.relation == old }); {
		case !st.Has(old):
		case v >= 0:
			r.OldQuery, r.NewQuery = oldViews[v].query, newViews[v].query
			move.Views = append(move.Views, r)
		default:
			if move.Tables = append(move.Tables, r); old == g.Log(m.From) {
				move.Log, move.LogIndexes = r.To, logIndexes(st.Logs[m.From].Shape)
			}
		}
	}
	return g.Dialect.Move(move)
}
