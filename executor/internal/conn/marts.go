package conn

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// martQueries holds a warehouse's queries of its catalog. In views and readers, %[1]s stands for a list of schemas.
type martQueries struct {
	// schemas gives each name.
	schemas string
	// views gives each view's schema, name and definition.
	views string
	// readers gives a schema, the name of a view or empty text, and a role that may read the view or use the schema.
	readers string
	// roles gives each role in a column called name.
	roles string
}

// martQueriesOf needs no right on a mart on PostgreSQL, whose information_schema would hide what a role cannot use.
var martQueriesOf = map[hclspec.WarehouseType]martQueries{
	hclspec.DuckDB: {
		schemas: "SELECT lower(schema_name) FROM duckdb_schemas() WHERE database_name = current_database()",
		// It spells the types of a view in another way once it has read that back from its file.
		views: `SELECT lower(schema_name), lower(view_name), regexp_replace(sql, '"|_US\b', '', 'g') FROM duckdb_views()
WHERE database_name = current_database() AND lower(schema_name) IN (%[1]s)`,
	},
	hclspec.PostgresWarehouse: {
		schemas: "SELECT nspname FROM pg_namespace",
		views: `SELECT n.nspname, c.relname, concat(pg_get_viewdef(c.oid), c.reloptions)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind = 'v' AND n.nspname IN (%[1]s)`,
		readers: `SELECT n.nspname, c.relname::text, pg_get_userbyid(a.grantee)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
  aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) a
WHERE c.relkind = 'v' AND a.privilege_type = 'SELECT' AND n.nspname IN (%[1]s)
UNION ALL SELECT n.nspname, '', pg_get_userbyid(a.grantee)
FROM pg_namespace n, aclexplode(coalesce(n.nspacl, acldefault('n', n.nspowner))) a
WHERE a.privilege_type = 'USAGE' AND n.nspname IN (%[1]s)`,
		roles: "SELECT rolname AS name FROM pg_roles",
	},
	hclspec.Snowflake: {
		schemas: "SELECT schema_name FROM information_schema.schemata",
		views: `SELECT table_schema, table_name, COALESCE(view_definition, '') FROM information_schema.views
WHERE table_schema IN (%[1]s)`,
		readers: `SELECT table_schema, table_name, grantee FROM information_schema.table_privileges
WHERE privilege_type = 'SELECT' AND table_schema IN (%[1]s)
UNION ALL SELECT object_name, '', grantee FROM information_schema.object_privileges
WHERE object_type = 'SCHEMA' AND privilege_type = 'USAGE' AND object_name IN (%[1]s)`,
		roles: "SHOW ROLES",
	},
}

// ObserveMarts reads what the warehouse has in the schemas of some marts. It leaves out the roles.
func (s Session) ObserveMarts(ctx context.Context, marts ...hclspec.Address) (*state.MartCatalog, error) {
	layout := s.Store.Layout
	kind := dialect.WarehouseOf(layout.Dialect)
	queries, schemas := martQueriesOf[kind], martSchemas(layout, marts)
	list := warehouse.TextList(layout.Dialect, schemas)
	fold := func(stored string) string { return stored }
	if kind == hclspec.Snowflake {
		list = strings.ToUpper(list)
		fold = foldCapitals
	}
	catalog := &state.MartCatalog{Views: map[state.Relation]string{}, Readers: map[state.Relation][]string{}}
	byRelation := func(query string, add func(state.Relation, string)) error {
		return s.Query(ctx, fmt.Sprintf(query, list), func(r *sql.Rows) error {
			var schema, name, value string
			err := r.Scan(&schema, &name, &value)
			add(state.Relation{Schema: fold(schema), Name: fold(name)}, value)
			return err
		})
	}

	err := s.Query(ctx, queries.schemas, func(r *sql.Rows) error {
		var name string
		err := r.Scan(&name)
		catalog.Schemas = append(catalog.Schemas, fold(name))
		return err
	})
	if err == nil {
		catalog.Relations, err = s.Relations(ctx, schemas)
	}
	if err == nil {
		err = byRelation(queries.views, func(r state.Relation, text string) { catalog.Views[r] = digestOfView(text) })
	}
	if err == nil && queries.readers != "" {
		err = byRelation(queries.readers, func(r state.Relation, role string) {
			catalog.Readers[r] = append(catalog.Readers[r], role)
		})
	}
	if err != nil {
		return nil, fmt.Errorf("read the views and grants of marts: %w", err)
	}
	return catalog, nil
}

// foldCapitals returns a name that Snowflake stores as Chronoform writes it. One that was quoted in another case is
// another name, so it gets quotes.
func foldCapitals(stored string) string {
	if stored != strings.ToUpper(stored) {
		return `"` + stored + `"`
	}
	return strings.ToLower(stored)
}

// digestOfView leaves out what comes before the query. Snowflake keeps that, and it differs once a view is replaced.
func digestOfView(definition string) string {
	if definition == "" {
		return ""
	}
	query := definition[max(strings.Index(definition, " AS SELECT "), 0):]
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(query)))
}

// Roles lists those of the warehouse, as it stores them.
func (s Session) Roles(ctx context.Context) (roles []string, err error) {
	query := martQueriesOf[dialect.WarehouseOf(s.Store.Layout.Dialect)].roles
	if query == "" {
		return nil, nil
	}
	err = s.Query(ctx, query, func(r *sql.Rows) error {
		columns, err := r.Columns()
		if err != nil {
			return err
		}
		var role string
		targets := slices.Repeat([]any{new(any)}, len(columns))
		if i := slices.Index(columns, "name"); i >= 0 {
			targets[i] = &role
		}
		err = r.Scan(targets...)
		roles = append(roles, role)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the warehouse's roles: %w", err)
	}
	return roles, nil
}

// addMartRelations completes the state's catalog with the schemas of the applied marts.
func (s Session) addMartRelations(ctx context.Context, st *state.State) error {
	if len(st.Marts) == 0 {
		return nil
	}
	relations, err := s.Relations(ctx, martSchemas(s.Store.Layout, st.MartAddresses()))
	if err != nil {
		return fmt.Errorf("list the views of marts: %w", err)
	}
	maps.Copy(st.Relations, relations)
	return nil
}

func martSchemas(layout state.Layout, marts []hclspec.Address) (schemas []string) {
	for _, mart := range marts {
		schemas = append(schemas, layout.MartSchema(mart))
	}
	return schemas
}
