package dialect

// Fit implements Storage.
func (DuckDB) Fit(name string) string { return name }

// Temporary implements Storage.
func (DuckDB) Temporary() string { return "CREATE TEMPORARY TABLE" }

// Rebuild implements Storage.
func (DuckDB) Rebuild(r Rebuild) Definitions {
	statements := []string{
		"SET SESSION preserve_insertion_order = false",
		"CREATE OR REPLACE TABLE " + r.Table.String() + " AS\n" + r.Query,
	}
	statements = append(statements, r.replaceJournal()...)
	for _, view := range r.Views {
		statements = append(statements, view.createOrReplace())
	}
	return Definitions{Statements: statements}
}

// LooseView implements Storage.
func (DuckDB) LooseView(view View, _ string) string { return view.createOrReplace() }

// AlterLog implements Storage.
func (DuckDB) AlterLog(c LogChange) Definitions { return Definitions{Statements: c.alterations()} }

// Destroy implements Storage.
func (DuckDB) Destroy(d Destruction) Definitions { return Definitions{Statements: d.drops()} }

// Move implements Storage. A view refers to its table by name, so each view is created anew.
func (DuckDB) Move(m Move) Definitions {
	statements := m.renameTables()
	for _, view := range m.Views {
		statements = append(statements,
			"DROP VIEW "+view.From.String(),
			"CREATE VIEW "+view.To.String()+" AS "+view.NewQuery,
		)
	}
	return Definitions{Statements: statements}
}
