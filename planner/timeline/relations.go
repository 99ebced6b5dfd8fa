package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// Drift tells how a table's timeline, view or journal fails to have these columns; it is empty if none does.
func Drift(layout state.Layout, st *state.State, address hclspec.Address, columns []expr.Column) string {
	instant := func(name string) expr.Column { return expr.Column{Name: name, Type: datatype.Of(datatype.Timestamp)} }
	return cmp.Or(
		st.Drift(layout.Timeline(address), slices.Concat(columns, []expr.Column{instant(from), instant(to)})),
		st.Drift(layout.Current(address), columns),
		st.Lacks(layout.Journal(address), columns))
}

func (g Generator) currentQuery(s Schema) string {
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s = %s", g.builder(nil).idents(s.Names()), g.Quote(g.Timeline(s.Address)), to, forever)
}

// Comment writes the DDL that shows a table's description in the warehouse.
func (g Generator) Comment(t *Table) string {
	return "COMMENT ON TABLE " + g.Quote(g.Timeline(t.Address)) + " IS " + g.Dialect.Text(t.Description)
}

// Drop writes the DDL that destroys a table, its view and its journal, and a staging table's log.
func (g Generator) Drop(address hclspec.Address, st *state.State) dialect.Definitions {
	d := dialect.Destruction{Table: g.Names(g.Timeline(address)), View: g.Names(g.Current(address)), Journal: g.Names(g.Journal(address))}
	if address.Layer == hclspec.LayerStaging && st.Has(g.Log(address)) {
		d.Log, d.Draft = g.Names(g.Log(address)), g.Names(g.Draft(g.Run, "dropped", address))
	}
	return g.Dialect.Destroy(d)
}

// Move writes the DDL that renames a table, its view and its journal, and a staging table's log.
func (g Generator) Move(m state.Move, st *state.State) dialect.Definitions {
	var move dialect.Move
	renamed, columns := g.Relations(m.To), st.Tables[m.From].Columns
	for i, old := range g.Relations(m.From) {
		r := dialect.Renaming{From: g.Names(old), To: g.Names(renamed[i])}
		switch {
		case !st.Has(old):
		case old == g.Current(m.From):
			r.OldQuery, r.NewQuery = g.currentQuery(Schema{Address: m.From, Columns: columns}), g.currentQuery(Schema{Address: m.To, Columns: columns})
			move.Views = append(move.Views, r)
		default:
			if move.Tables = append(move.Tables, r); old == g.Log(m.From) {
				move.Log, move.LogIndexes = r.To, logIndexes(st.Logs[m.From].Shape)
			}
		}
	}
	return g.Dialect.Move(move)
}
