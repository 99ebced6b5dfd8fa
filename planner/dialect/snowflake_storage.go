package dialect

import "slices"

// Fit implements Storage.
func (Snowflake) Fit(name string) string { return shorten(name, 255) }

// Temporary implements Storage. A login takes long, so one connection serves one table after another, and may still
// have a temporary table of the same name.
func (Snowflake) Temporary() string { return "CREATE OR REPLACE TEMPORARY TABLE" }

// clone makes a table a copy of another, atomically and without copying data.
func (Snowflake) clone(table, from Names) string {
	return "CREATE OR REPLACE TABLE " + table.String() + " CLONE " + from.String()
}

// cloneOver is clone for a table that exists and is to keep its grants. A new table would get the grants of the other
// table in place of its schema's future ones.
func (d Snowflake) cloneOver(table, from Names) string { return d.clone(table, from) + " COPY GRANTS" }

// replaceView gives a view that exists another query, and keeps its grants.
func (Snowflake) replaceView(view Names, query string) string {
	return "CREATE OR REPLACE VIEW " + view.String() + " COPY GRANTS AS " + query
}

// Rebuild implements Storage. With the same columns it needs no DDL. Otherwise the journal is dropped first and created
// last: a table without a journal counts as in need of a build, so a rebuild that is cut short is repeated.
func (d Snowflake) Rebuild(r Rebuild) Definitions {
	if r.Intact {
		return Definitions{Writes: []string{
			"INSERT OVERWRITE INTO " + r.Table.String() + "\n" + r.Query,
			"DELETE FROM " + r.Journal.String(),
		}}
	}
	publish := d.clone(r.Table, r.Draft)
	if r.HasTable {
		publish = d.cloneOver(r.Table, r.Draft)
	}
	statements := []string{dropTable(r.Journal), publish}
	created := Destruction{Table: r.Table, Journal: r.Journal}
	for _, view := range r.Views {
		statements = append(statements, d.LooseView(view, ""))
		created.Views = append(created.Views, view.Names)
	}
	undo := created.drops()
	if r.Recorded {
		undo = []string{dropTable(r.Journal)}
	}
	return Definitions{
		Drafts:     []string{"CREATE OR REPLACE TABLE " + r.Draft.String() + AsQuery(d) + "\n" + r.Query},
		Drafted:    r.Draft.String(),
		Statements: append(statements, r.createJournal()),
		Undo:       undo,
		Cleanup:    []string{dropTable(r.Draft)},
	}
}

// LooseView implements Storage.
func (d Snowflake) LooseView(view View, _ string) string {
	if view.Exists {
		return d.replaceView(view.Names, view.Query)
	}
	return view.createOrReplace()
}

// AlterLog implements Storage. Columns are added in place. To retype or drop one, a draft takes the log's place.
func (d Snowflake) AlterLog(c LogChange) Definitions {
	alterations := c.alterations()
	switch {
	case alterations == nil:
		return Definitions{}
	case c.IsNew:
		return Definitions{Statements: alterations, Undo: []string{dropTable(c.Log)}}
	}
	ddl := Definitions{
		Drafts:     []string{d.clone(c.Backup, c.Log)},
		Statements: alterations,
		Undo:       []string{d.cloneOver(c.Log, c.Backup)},
		Cleanup:    []string{dropTable(c.Backup)},
	}
	retypes := slices.ContainsFunc(c.Columns, func(column LogColumn) bool { return column.Retyped != "" })
	if retypes || c.Dropped != nil {
		ddl.Drafts = append(ddl.Drafts, d.draftLog(c))
		ddl.Statements = []string{d.cloneOver(c.Log, c.Draft)}
		ddl.Cleanup = append(ddl.Cleanup, dropTable(c.Draft))
	}
	return ddl
}

// draftLog copies a log's rows into a draft that has the new columns.
func (d Snowflake) draftLog(c LogChange) string {
	values := make([]string, len(c.Columns))
	for i, column := range c.Columns {
		switch {
		case column.Added:
			values[i] = cast("NULL", column.Type) + " AS " + column.Name
		case column.Retyped != "":
			values[i] = column.Retyped + " AS " + column.Name
		default:
			values[i] = column.Name
		}
	}
	query := "SELECT " + list(values) + " FROM " + c.Log.String()
	return "CREATE OR REPLACE TABLE " + c.Draft.String() + AsQuery(d) + " " + query
}

// Destroy implements Storage. A clone of the log is kept until the state no longer has the log.
func (d Snowflake) Destroy(what Destruction) Definitions {
	if what.Log == (Names{}) {
		return Definitions{Statements: what.drops()}
	}
	return Definitions{
		Drafts:     []string{d.clone(what.Draft, what.Log)},
		Statements: what.drops(),
		Undo:       []string{"CREATE TABLE IF NOT EXISTS " + what.Log.String() + " CLONE " + what.Draft.String()},
		Cleanup:    []string{dropTable(what.Draft)},
	}
}

// Move implements Storage. A view refers to its table by name, so it gets a new query. It is renamed before that, to
// keep its grants.
func (d Snowflake) Move(m Move) Definitions {
	rename := func(kind string, from, to Names) string {
		return "ALTER " + kind + " IF EXISTS " + from.String() + " RENAME TO " + to.String()
	}
	var ddl Definitions
	for _, r := range m.Tables {
		ddl.Statements = append(ddl.Statements, rename("TABLE", r.From, r.To))
		ddl.Undo = append(ddl.Undo, rename("TABLE", r.To, r.From))
	}
	for _, r := range m.Views {
		ddl.Statements = append(ddl.Statements, rename("VIEW", r.From, r.To), d.replaceView(r.To, r.NewQuery))
		ddl.Undo = append(ddl.Undo, rename("VIEW", r.To, r.From), d.replaceView(r.From, r.OldQuery))
	}
	return ddl
}
