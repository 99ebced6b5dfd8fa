package dialect

import "github.com/chronoform/chronoform/hclspec"

// This file has the DDL of marts. Names of relations come quoted, and those of roles as the warehouse stores them.

// HasRoles reports whether the warehouse knows roles and grants.
func HasRoles(d Dialect) bool { return WarehouseOf(d) != hclspec.DuckDB }

// CreateSchema creates a schema. It is safe to repeat.
func CreateSchema(d Dialect, schema string) Definitions {
	create := "CREATE SCHEMA IF NOT EXISTS " + schema
	if isSnowflake(d) { // The undo of a view would fail in a schema that is missing, or that this role may not use.
		return Definitions{Preparations: []string{create, "USE SCHEMA " + schema}}
	}
	return Definitions{Statements: []string{create}}
}

// DropEmptySchema drops a schema, and fails if anything is in it. It is nil on Snowflake, which would drop that too.
func DropEmptySchema(d Dialect, schema string) []string {
	if isSnowflake(d) {
		return nil
	}
	return []string{"DROP SCHEMA IF EXISTS " + schema}
}

// DropView drops a view, with its grants.
func DropView(view Names) string { return "DROP VIEW IF EXISTS " + view.String() }

// DefineView creates a view or gives it any other query, and keeps its grants.
func DefineView(d Dialect, view View) Definitions {
	if WarehouseOf(d) == hclspec.PostgresWarehouse {
		return Definitions{Statements: []string{Postgres{}.call("cf_view", d.Text(view.String()), d.Text(view.Query))}}
	}
	ddl := Definitions{Statements: []string{d.LooseView(view, "")}}
	if isSnowflake(d) && !view.Exists { // Without a record it would be taken for somebody else's.
		ddl.Undo = []string{DropView(view.Names)}
	}
	return ddl
}

// Right is a role's right to read a view. If the view has no name, it is the right to use the schema.
type Right struct {
	On   Names
	Role string
}

// Grant gives the right.
func (r Right) Grant(d Dialect) string { return "GRANT " + r.privilege(d) + " TO " + r.grantee(d) }

// Revoke takes the right away.
func (r Right) Revoke(d Dialect) string { return "REVOKE " + r.privilege(d) + " FROM " + r.grantee(d) }

func (r Right) privilege(d Dialect) string {
	switch {
	case r.On.Name == "":
		return "USAGE ON SCHEMA " + r.On.Schema
	case isSnowflake(d):
		return "SELECT ON VIEW " + r.On.String()
	}
	return "SELECT ON " + r.On.String()
}

func (r Right) grantee(d Dialect) string {
	if isSnowflake(d) {
		return "ROLE " + quoteName(r.Role)
	}
	return quoteName(r.Role)
}
