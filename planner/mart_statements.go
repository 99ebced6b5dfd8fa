package planner

import (
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// MartWork carries out a MartChange on the tables as a run has left them. The revokes come first, so that no failure
// of a view keeps a role in. The grants come last, since only the warehouse can tell which rights a new view has.
type MartWork struct {
	Revokes []string
	// DDL changes the schema and the views.
	DDL dialect.Definitions
	// Waiting lists the tables that are not there as planned. Their views stay as they are.
	Waiting []hclspec.Address
	// HoldsGrants means that nothing is granted, since a new reader would get a view that still shows something else.
	HoldsGrants bool

	change *MartChange
	sql    timeline.Generator
	record state.Mart
	// defined names the views that DDL creates or replaces.
	defined []string
}

// Work writes the DDL of the change, given the state of the run and what the warehouse has now. Unbuilt lists the
// tables that the run was to create or rebuild, and has not.
func (c *MartChange) Work(
	g timeline.Generator, st *state.State, catalog *state.MartCatalog, unbuilt []hclspec.Address,
) *MartWork {
	applied := st.Marts[c.Address]
	w := &MartWork{change: c, sql: g, record: applied}
	w.record.MadeIn = st.ID
	w.record.Views = map[string]state.MartView{}
	w.record.Grants = slices.DeleteFunc(slices.Clone(applied.Grants), func(grant state.Grant) bool {
		return slices.Contains(c.Revokes, grant)
	})
	for _, grant := range c.Revokes {
		if catalog.Holds(g.Layout, c.Address, grant) {
			w.Revokes = append(w.Revokes, g.Right(c.Address, grant).Revoke(g.Dialect))
		}
	}
	for _, v := range c.Views {
		if v.Action == Destroy {
			w.DDL.Statements = append(w.DDL.Statements, dialect.DropView(g.Names(g.MartView(c.Address, v.Name))))
		}
	}
	if c.Definition == nil {
		return w
	}
	if !slices.Contains(catalog.Schemas, c.Schema) {
		w.createSchema()
	}
	w.settleDefinition(st, unbuilt)
	for name := range w.record.Definition.Views {
		if made, isMade := applied.Views[name]; isMade {
			w.record.Views[name] = made
		}
	}
	for _, v := range c.Views {
		if v.Action != Destroy && !slices.Contains(w.Waiting, v.Table) {
			_, exists := catalog.Views[g.MartView(c.Address, v.Name)]
			w.defineView(v.Name, exists, st.Tables[v.Table])
		}
	}
	return w
}

func (w *MartWork) createSchema() {
	w.record.OwnsSchema = true
	ddl := dialect.CreateSchema(w.sql.Dialect, w.sql.Dialect.Ident(w.change.Schema))
	w.DDL.Preparations = ddl.Preparations
	w.DDL.Statements = append(w.DDL.Statements, ddl.Statements...)
}

// settleDefinition finds the part of the wanted definition that can be applied.
func (w *MartWork) settleDefinition(st *state.State, unbuilt []hclspec.Address) {
	applied, wanted := w.record.Definition, *w.change.Definition
	wanted.Views = maps.Clone(wanted.Views)
	isNew := func(reader string) bool { return !slices.Contains(applied.Readers, reader) }
	for _, name := range wanted.ViewNames() {
		table := wanted.Views[name]
		record, isBuilt := st.Tables[table]
		isReadable := isBuilt && (record.Built == w.sql.Run || st.Lacks(w.sql.Timeline(table), record.Columns) == "")
		if isReadable && !slices.Contains(unbuilt, table) {
			continue
		}
		w.Waiting = append(w.Waiting, table)
		if shown, isApplied := applied.Views[name]; isApplied {
			wanted.Views[name] = shown
			w.HoldsGrants = slices.ContainsFunc(wanted.Readers, isNew)
		} else {
			delete(wanted.Views, name)
		}
	}
	if w.HoldsGrants { // Else the next scheduled run would grant them.
		wanted.Readers = slices.DeleteFunc(slices.Clone(wanted.Readers), isNew)
	}
	w.Waiting = distinct(w.Waiting)
	w.record.Definition = wanted
}

func (w *MartWork) defineView(name string, exists bool, table state.Table) {
	v := timeline.MartView{Mart: w.change.Address, Definition: w.record.Definition, Name: name, Columns: table.Columns}
	ddl := w.sql.DefineMartView(v, exists, table.Attributes.ColumnDescriptions)
	w.DDL.Statements = append(w.DDL.Statements, ddl.Statements...)
	w.DDL.Undo = append(w.DDL.Undo, ddl.Undo...)
	w.record.Views[name] = state.MartView{Wanted: w.sql.Fingerprint(v)}
	w.defined = append(w.defined, name)
}

// Missing returns the planned grants that the roles lack, on the schema and on the views that there are.
func (w *MartWork) Missing(catalog *state.MartCatalog) []state.Grant {
	if w.HoldsGrants {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.change.Grants), func(grant state.Grant) bool {
		_, isMade := w.record.Views[grant.View]
		return grant.View != "" && !isMade || catalog.Holds(w.sql.Layout, w.change.Address, grant)
	})
}

// Record returns the mart's record, given what the warehouse has after DDL. It is nil for a mart that is destroyed.
// It claims the missing grants before they are made, so that no crash can leave one that is never revoked.
func (w *MartWork) Record(catalog *state.MartCatalog) *state.Mart {
	if w.change.Definition == nil {
		return nil
	}
	record := w.record
	record.Views = maps.Clone(record.Views)
	for _, name := range w.defined {
		stored := catalog.Views[w.sql.MartView(w.change.Address, name)]
		record.Views[name] = state.MartView{Wanted: record.Views[name].Wanted, Stored: stored}
	}
	held := slices.DeleteFunc(slices.Clone(record.Grants), func(grant state.Grant) bool {
		return !catalog.Holds(w.sql.Layout, w.change.Address, grant)
	})
	record.Grants = slices.Concat(held, w.Missing(catalog))
	slices.SortFunc(record.Grants, state.Grant.Compare)
	return &record
}

// Grants writes the DDL that makes the missing grants.
func (w *MartWork) Grants(catalog *state.MartCatalog) (statements []string) {
	for _, grant := range w.Missing(catalog) {
		statements = append(statements, w.sql.Right(w.change.Address, grant).Grant(w.sql.Dialect))
	}
	return statements
}

// DropSchema writes the DDL that drops a destroyed mart's schema, if Chronoform has made that and it is left empty.
func (w *MartWork) DropSchema(catalog *state.MartCatalog) []string {
	if w.change.Definition != nil || !w.record.OwnsSchema || len(catalog.Relations) > 0 {
		return nil
	}
	return dialect.DropEmptySchema(w.sql.Dialect, w.sql.Dialect.Ident(w.change.Schema))
}

// MartStatements returns the SQL that carries out a mart's change, for review. It leaves out the views of tables whose
// columns are not known yet.
func (p *Plan) MartStatements(c *MartChange, layout state.Layout, st Start) []string {
	if !c.HasWork() || st.Catalog == nil {
		return nil
	}
	g := timeline.Generator{Layout: layout, Granularity: p.Granularity, Run: p.LastRun + 1}
	after := st.Clone()
	for _, change := range p.Tables {
		if change.Table != nil {
			record := state.Table{Columns: change.Table.Columns, Attributes: change.Attributes, Built: g.Run}
			after.Tables[change.Address] = record
		}
	}
	w := c.Work(g, after, st.Catalog, nil)
	return slices.Concat(w.Revokes, w.DDL.All(), w.Grants(st.Catalog))
}
