package dialect

import "cmp"

// This file has the DDL that several warehouses write alike.

func dropTable(table Names) string { return "DROP TABLE IF EXISTS " + table.String() }

func (v View) createOrReplace() string {
	return "CREATE OR REPLACE VIEW " + v.String() + " AS " + v.Query
}

func (r Rebuild) createJournal() string {
	return "CREATE TABLE " + r.Journal.String() + " " + parens(r.JournalColumns)
}

func (r Rebuild) replaceJournal() []string { return []string{dropTable(r.Journal), r.createJournal()} }

func (m Move) renameTables() []string {
	var statements []string
	for _, r := range m.Tables {
		statements = append(statements, "ALTER TABLE "+r.From.String()+" RENAME TO "+r.To.Name)
	}
	return statements
}

// declaration is the column's name and type, as CREATE TABLE and ADD COLUMN take them.
func (c LogColumn) declaration() string { return c.Name + " " + cmp.Or(c.Definition, c.Type) }

// alterations creates a log, or changes it in place. It is nil if nothing changes.
func (c LogChange) alterations() []string {
	if c.IsNew {
		columns := make([]string, len(c.Columns))
		for i, column := range c.Columns {
			columns[i] = column.declaration()
		}
		return []string{"CREATE TABLE " + c.Log.String() + " " + parens(list(columns))}
	}
	var statements []string
	alter := func(action string) { statements = append(statements, "ALTER TABLE "+c.Log.String()+" "+action) }
	for _, column := range c.Columns {
		switch {
		case column.Added:
			alter("ADD COLUMN " + column.declaration())
		case column.Retyped != "":
			alter("ALTER COLUMN " + column.Name + " TYPE " + column.Type + " USING " + column.Retyped)
		}
	}
	for _, name := range c.Dropped {
		alter("DROP COLUMN " + name)
	}
	return statements
}

func (d Destruction) drops() []string {
	var statements []string
	for _, view := range d.Views {
		statements = append(statements, "DROP VIEW IF EXISTS "+view.String())
	}
	statements = append(statements, dropTable(d.Table), dropTable(d.Journal))
	if d.Log != (Names{}) {
		statements = append(statements, dropTable(d.Log))
	}
	return statements
}

// columnar is the part of Storage for a warehouse that needs neither indexes nor statistics.
type columnar struct{}

// Analyze implements Storage.
func (columnar) Analyze(string) []string { return nil }

// Seek implements Storage.
func (columnar) Seek(bool) []string { return nil }

// Fence implements Storage.
func (columnar) Fence() string { return "" }

// Index implements Storage.
func (columnar) Index(string, ...Index) []string { return nil }
