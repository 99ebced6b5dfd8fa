package dialect

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// systemColumns has the names that no column of PostgreSQL can have, even in quotes.
var systemColumns = []string{"xmin", "xmax", "cmin", "cmax", "ctid", "tableoid"}

// Fit implements Storage.
func (Postgres) Fit(name string) string {
	if slices.Contains(systemColumns, name) {
		return name + "_"
	}
	return shorten(name, 63)
}

// Temporary implements Storage.
func (Postgres) Temporary() string { return "CREATE TEMPORARY TABLE" }

// Analyze implements Storage.
func (Postgres) Analyze(table string) []string { return []string{"ANALYZE " + table} }

// Seek implements Storage.
func (Postgres) Seek(on bool) []string { return []string{fmt.Sprintf("SET enable_nestloop = %t", on)} }

// Fence implements Storage.
func (Postgres) Fence() string { return " OFFSET 0" }

// call runs one of the procedures that the warehouse installs.
func (Postgres) call(procedure string, args ...string) string {
	return "CALL " + fn(procedure, args...)
}

// Index implements Storage.
func (d Postgres) Index(table string, indexes ...Index) []string {
	return d.createIndexes(table, table, indexes)
}

// createIndexes indexes a table that is to be called finalName. An index is named by a hash of that name and of the
// SQL of its keys, so readers who need the same index share it. Any change to that SQL, even of white space, would
// give existing tables each index a second time.
func (d Postgres) createIndexes(table, finalName string, indexes []Index) []string {
	var statements []string
	for _, index := range indexes {
		keys := make([]string, len(index))
		for i, key := range index {
			if key.Nullable {
				keys[i] = parens(d.boxed(key.SQL, key.Type))
			} else {
				keys[i] = parens(key.SQL)
			}
		}
		name := fmt.Sprintf("cf_%.12x", sha256.Sum256([]byte(finalName+list(keys))))
		create := fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (%s)", name, table, list(keys))
		statements = append(statements, d.call("cf_index", d.Text(create)))
	}
	return statements
}

// Unindex drops all indexes that Index has made on a table.
func (d Postgres) Unindex(table string) string { return d.call("cf_unindex", d.Text(table)) }

// Rebuild implements Storage. With the same columns the rows are replaced in place, which no reader
// waits for or can see in part. Otherwise a draft takes the table's place, or gives it its rows.
func (d Postgres) Rebuild(r Rebuild) Definitions {
	if r.Intact {
		return Definitions{Statements: d.refill(r, r.Query)}
	}
	draft := r.Draft.String()
	ddl := Definitions{
		Drafts:  []string{dropTable(r.Draft), "CREATE TABLE " + draft + " AS\n" + r.Query},
		Drafted: draft,
		Cleanup: []string{dropTable(r.Draft)},
	}
	if r.InPlace {
		ddl.Preparations = d.addColumns(r)
		ddl.Statements = slices.Concat(d.refill(r, "TABLE "+draft), d.redefineViews(r))
	} else {
		ddl.Drafts = append(ddl.Drafts, d.createIndexes(draft, r.Table.String(), r.Indexes)...)
		ddl.Statements = append([]string{d.replaceWithDraft(r)}, r.replaceJournal()...)
	}
	ddl.Drafts = append(ddl.Drafts, d.Analyze(draft)...)
	return ddl
}

// refill replaces a table's rows with those of a query, and empties its journal.
func (d Postgres) refill(r Rebuild, query string) []string {
	table := r.Table.String()
	writes := []string{
		"DELETE FROM " + table,
		"INSERT INTO " + table + " " + parens(r.Columns) + "\n" + query,
	}
	return slices.Concat(writes, d.Index(table, r.Indexes...), d.Analyze(table), r.replaceJournal())
}

func (Postgres) addColumns(r Rebuild) []string {
	var statements []string
	for _, column := range r.Added {
		statements = append(statements, "ALTER TABLE "+r.Table.String()+" ADD COLUMN IF NOT EXISTS "+column)
	}
	return statements
}

func (d Postgres) redefineViews(r Rebuild) []string {
	var statements []string
	for _, view := range r.Views {
		statements = append(statements, d.call("cf_redefine", d.Text(view.String()), d.Text(view.Query)))
	}
	return statements
}

// replaceWithDraft puts the draft in the table's place, and gives the table's views their new queries.
func (d Postgres) replaceWithDraft(r Rebuild) string {
	var views, queries []string
	for _, view := range r.Views {
		views = append(views, d.Text(view.String()))
		queries = append(queries, d.Text(view.Query))
	}
	const texts = "::text[]" // A hidden stage has no views, and an empty array has no type of its own.
	return d.call("cf_replace", d.Text(r.Draft.String()), d.Text(r.Table.Schema), d.Text(r.Table.Name),
		d.array(views...)+texts, d.array(queries...)+texts)
}

// LooseView implements Storage. The query is only text to the view, and runs with the rights of its reader.
func (d Postgres) LooseView(view View, columns string) string {
	view.Query = "SELECT * FROM " + fn("cf_rows", d.Text(view.Query)) + " AS r " + parens(columns)
	return view.createOrReplace()
}

// AlterLog implements Storage.
func (d Postgres) AlterLog(c LogChange) Definitions {
	statements := c.alterations()
	if c.IsNew {
		statements = append(statements, d.Index(c.Log.String(), c.Indexes...)...)
	}
	if c.Dropped != nil {
		// A dropped column's values stay on disk until the rows are written anew, which this change of type forces.
		rewrite := "ALTER TABLE " + c.Log.String() + " ALTER COLUMN _run TYPE BIGINT USING _run + 0"
		statements = append(statements, rewrite)
	}
	return Definitions{Statements: statements}
}

// Destroy implements Storage. It fails while a user's view reads the table.
func (Postgres) Destroy(d Destruction) Definitions { return Definitions{Statements: d.drops()} }

// Move implements Storage. Views and grants follow a renamed table by themselves. Its indexes are dropped, because
// their names depend on the table's.
func (d Postgres) Move(m Move) Definitions {
	var statements []string
	// Readers lock a view before its table, so the same order here avoids a deadlock.
	for _, view := range m.Views {
		statements = append(statements, "ALTER VIEW "+view.From.String()+" RENAME TO "+view.To.Name)
	}
	statements = append(statements, m.renameTables()...)
	for _, table := range m.Tables {
		statements = append(statements, d.Unindex(table.To.String()))
	}
	if m.Log != (Names{}) {
		statements = append(statements, d.Index(m.Log.String(), m.LogIndexes...)...)
	}
	return Definitions{Statements: statements}
}
