package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// Dependency is a view of a user's, with a column that it reads of a table or of that table's own views.
type Dependency struct {
	// View is as in "the materialized view reports.sales of ada".
	View string
	// Column is empty for a view that reads none.
	Column string
	// Movable means that the table's owner can point the view at another table.
	Movable bool
}

// dependenciesQuery takes a table and Chronoform's views of it, each as its schema and its name in parentheses.
const dependenciesQuery = `WITH own AS (
  SELECT c.oid, c.relowner FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE (n.nspname, c.relname) IN (%s))
SELECT DISTINCT format('the %%s %%s.%%I of %%s', CASE v.relkind WHEN 'm' THEN 'materialized view' ELSE 'view' END,
    v.relnamespace::regnamespace, v.relname, v.relowner::regrole),
  coalesce(a.attname, ''),
  v.relkind = 'v'
    AND pg_has_role(own.relowner, v.relowner, 'USAGE')
    AND has_schema_privilege(own.relowner, v.relnamespace, 'CREATE')
FROM own
JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = own.oid
JOIN pg_rewrite w ON d.classid = 'pg_rewrite'::regclass AND w.oid = d.objid
JOIN pg_class v ON v.oid = w.ev_class
LEFT JOIN pg_attribute a ON a.attrelid = own.oid AND a.attnum = d.refobjsubid
WHERE v.oid NOT IN (SELECT oid FROM own) ORDER BY 1, 2`

// Dependencies lists the users' views that read a table. It needs no right on the table or its schema.
func Dependencies(
	ctx context.Context, conn state.Conn, layout state.Layout, table hclspec.Address,
) ([]Dependency, error) {
	return DependenciesWith(ctx, conn, layout, table, nil)
}

// DependenciesWith is Dependencies for a table that has more views of Chronoform's, such as those of marts.
func DependenciesWith(
	ctx context.Context, conn state.Conn, layout state.Layout, table hclspec.Address, views []state.Relation,
) ([]Dependency, error) {
	var own []string
	relations := []state.Relation{layout.Timeline(table), layout.Current(table), layout.Changes(table)}
	for _, r := range append(relations, views...) {
		names := []string{sqlDialect.Fit(r.Schema), sqlDialect.Fit(r.Name)}
		own = append(own, "("+warehouse.TextList(sqlDialect, names)+")")
	}
	query := fmt.Sprintf(dependenciesQuery, strings.Join(own, ", "))
	var found []Dependency
	err := conn.Query(ctx, query, func(r *sql.Rows) error {
		var d Dependency
		err := r.Scan(&d.View, &d.Column, &d.Movable)
		found = append(found, d)
		return err
	})
	return found, err
}
