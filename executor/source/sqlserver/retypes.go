package sqlserver

import "context"

// This file finds out whether ALTER COLUMN may have changed values, which CDC does not report.

// capturedType is all of a column's type that decides which values it can hold.
type capturedType struct {
	Base      string `json:"base"`
	Precision int    `json:"precision,omitempty"`
	Scale     int    `json:"scale,omitempty"`
	Length    int    `json:"length,omitempty"`
	CodePage  int    `json:"code_page,omitempty"`
}

// capturedTypes returns the types of the captured columns, by id. They are the change table's, which change together
// with cdc.ddl_history.
func (t *table) capturedTypes() map[int]capturedType {
	types := map[int]capturedType{}
	for _, a := range t.now.attributes {
		name := t.current.columns[a.id]
		if name == "" {
			continue
		}
		stored := findAttribute(t.current.attributes, name)
		if a.base == "timestamp" || a.computed { // A row version is binary in the change table.
			stored = a
		}
		types[a.id] = capturedType{
			Base:      stored.base,
			Precision: stored.precision,
			Scale:     stored.scale,
			Length:    stored.length,
			CodePage:  a.codePage,
		}
	}
	return types
}

// keepsValuesOf reports whether a conversion to this type leaves each value as it is, or else fails.
func (t capturedType) keepsValuesOf(old capturedType) bool {
	wasInteger := integerDigits[old.Base] > 0
	switch t.Base {
	case "tinyint", "smallint", "int", "bigint":
		return wasInteger
	case "decimal", "numeric":
		return (old.Base == "decimal" || old.Base == "numeric" || wasInteger) && t.Scale >= old.Scale
	case "time", "datetime2", "datetimeoffset":
		return t.Base == old.Base && t.Scale >= old.Scale
	case "nvarchar":
		return old.Base == "nvarchar" || old.Base == "varchar"
	case "varchar", "char", "nchar", "varbinary":
		return t.Base == old.Base && t.CodePage == old.CodePage
	}
	return t == old
}

// countRetypes returns how often the type of one of an instance's columns has changed since the last apply.
func (s *Source) countRetypes(ctx context.Context, t *table, through lsn) (count int, err error) {
	const query = "SELECT COUNT_BIG(*) FROM cdc.ddl_history " +
		"WHERE object_id = @p1 AND required_column_update = 1 AND ddl_lsn > @p2 AND ddl_lsn <= @p3"
	err = scanRow(ctx, s.db, query, []any{&count}, int64(t.current.id), t.was.Through[:], through[:])
	return count, err
}

// mayHaveCutValues reports whether a change of type may have changed values, in the table and in its unread changes
// alike. If there were more changes than the columns show, a type may have been narrowed and widened again.
func (t *table) mayHaveCutValues() bool {
	shown := 0
	for id, now := range t.capturedTypes() {
		old, known := t.was.Types[id]
		if !known || old == now {
			continue
		}
		if !now.keepsValuesOf(old) && t.includes(t.current.columns[id]) {
			return true
		}
		shown++
	}
	return t.retypes > shown
}
