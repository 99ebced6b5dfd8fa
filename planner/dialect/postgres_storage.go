package dialect

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Fit implements Storage. No column can have the name of a system column, even in quotes.
func (Postgres) Fit(name string) string {
	if slices.Contains([]string{"xmin", "xmax", "cmin", "cmax", "ctid", "tableoid"}, name) {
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

// Index implements Storage.
func (d Postgres) Index(table string, indexes ...Index) []string {
	return d.indexAs(table, table, indexes)
}

// indexAs names each index by its keys and by the name that its table is to have, so that readers who need the same one share it.
func (d Postgres) indexAs(name, table string, indexes []Index) (statements []string) {
	for _, index := range indexes {
		keys := make([]string, len(index))
		for i, key := range index {
			if keys[i] = "(" + key.SQL + ")"; key.Nullable {
				keys[i] = "(" + d.boxed(key.SQL, key.Type) + ")"
			}
		}
		list := strings.Join(keys, ", ")
		statements = append(statements, fmt.Sprintf("CREATE INDEX IF NOT EXISTS cf_%.12x ON %s (%s)", sha256.Sum256([]byte(name+list)), table, list))
	}
	return statements
}

// Rebuild implements Storage. With the same columns the rows are replaced in place, which no reader
// waits for or can see in part. Otherwise a draft takes the table's place.
func (d Postgres) Rebuild(r Rebuild) Definitions {
	table := r.Table.String()
	if r.Intact {
		return Definitions{Drafts: d.Index(table, r.Indexes...),
			Statements: slices.Concat([]string{"DELETE FROM " + table, "INSERT INTO " + table + "\n" + r.Query}, d.Analyze(table), r.newJournal())}
	}
	draft := r.Draft.String()
	var views, queries []string
	for _, view := range r.Views {
		views, queries = append(views, d.Text(view.String())), append(queries, d.Text(view.Query))
	}
	replace := fmt.Sprintf("CALL cf_replace(%s, %s, %s, ARRAY[%s], ARRAY[%s])",
		d.Text(draft), d.Text(r.Table.Schema), d.Text(r.Table.Name), strings.Join(views, ", "), strings.Join(queries, ", "))
	return Definitions{
		Drafts:     slices.Concat([]string{dropTable(r.Draft), "CREATE TABLE " + draft + " AS\n" + r.Query}, d.indexAs(table, draft, r.Indexes), d.Analyze(draft)),
		Drafted:    draft,
		Statements: append([]string{replace}, r.newJournal()...),
		Cleanup:    []string{dropTable(r.Draft)},
	}
}

// LooseView implements Storage. The query is only text to the view, and runs with the rights of its reader.
func (d Postgres) LooseView(view View, columns string) string {
	view.Query = "SELECT * FROM cf_rows(" + d.Text(view.Query) + ") AS r (" + columns + ")"
	return view.replacement()
}

// AlterLog implements Storage.
func (d Postgres) AlterLog(c LogChange) Definitions {
	statements := c.alterations()
	if c.IsNew {
		statements = append(statements, d.Index(c.Log.String(), c.Indexes...)...)
	}
	if c.Dropped != nil { // A dropped column's values stay in the rows until those are written anew.
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s ALTER COLUMN _run TYPE BIGINT USING _run + 0", c.Log))
	}
	return Definitions{Statements: statements}
}

// Destroy implements Storage. It fails while a user's view reads the table.
func (Postgres) Destroy(d Destruction) Definitions { return Definitions{Statements: d.drops()} }

// Move implements Storage. Views and grants follow by themselves; indexes are named after their table, and go.
func (d Postgres) Move(m Move) Definitions {
	var statements []string
	for _, view := range m.Views { // Readers lock a view before its table.
		statements = append(statements, "ALTER VIEW "+view.From.String()+" RENAME TO "+view.To.Name)
	}
	statements = append(statements, m.renames()...)
	for _, table := range m.Tables {
		statements = append(statements, "CALL cf_unindex("+d.Text(table.To.String())+")")
	}
	if m.Log != (Names{}) {
		statements = append(statements, d.Index(m.Log.String(), m.LogIndexes...)...)
	}
	return Definitions{Statements: statements}
}
