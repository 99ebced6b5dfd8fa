package executor_test

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/internal/harness/snowtest"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/inspect"
)

// backend is a project's warehouse on a server. One of its fields is set, but none for a real Snowflake.
type backend struct {
	postgres  *pgtest.Database
	snowflake *snowtest.Server
	exec      func(statement string)
}

// suites holds the running tests whose subtests use such a warehouse, by name; backends, each project's, by directory.
var suites, backends sync.Map

// onEachServer runs a test for each kind of warehouse on a server. Its projects then use that.
func onEachServer(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	onServer(t, hclspec.PostgresWarehouse, test)
	onServer(t, hclspec.Snowflake, test)
}

func onServer(t *testing.T, kind hclspec.WarehouseType, test func(*testing.T)) {
	t.Run(string(kind), func(t *testing.T) {
		if suites.Store(t.Name(), t); kind == hclspec.PostgresWarehouse {
			pgtest.Shared(t)
		}
		test(t)
	})
}

var suiteName = regexp.MustCompile(`^Test\w+/(postgres|snowflake)\b`)

// warehouseOf tells which kind a test runs on.
func warehouseOf(t reporter) hclspec.WarehouseType {
	if match := suiteName.FindStringSubmatch(t.Name()); match != nil {
		return hclspec.WarehouseType(match[1])
	}
	return hclspec.DuckDB
}

// backend returns the project's warehouse, which it makes on first use; nil for DuckDB.
func (p *project) backend() *backend {
	if known, ok := backends.Load(p.dir); ok {
		return known.(*backend)
	}
	suite, ok := suites.Load(suiteName.FindString(p.t.Name()))
	if !ok {
		return nil
	}
	t, isTest := p.t.(*testing.T)
	if !isTest {
		t = suite.(*testing.T)
	}
	return p.attach(t, warehouseOf(p.t))
}

func (p *project) attach(t testing.TB, kind hclspec.WarehouseType) *backend {
	b, attribute, address := &backend{}, "url", ""
	if kind == hclspec.PostgresWarehouse { // Its collation is not by bytes.
		b.postgres = pgtest.Shared(t).NewDatabase(t, "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
		address, b.exec = b.postgres.URL(), func(statement string) { b.postgres.Exec(statement) }
	} else {
		address, b.snowflake = snowtest.Open(t)
		attribute, b.exec = "dsn", func(statement string) { snowtest.Exec(t, address, statement) }
	}
	p.write("warehouse.hcl", fmt.Sprintf("warehouse %q \"w\" {\n %s = %q\n}\n", kind, attribute, address))
	backends.Store(p.dir, b)
	return b
}

var withSchema = regexp.MustCompile(`\b(\w*(?:changes|staging|serving|_chronoform))\.(\w+|"[^"]+")`)

// mirrorQuery runs a test's query, which is in DuckDB's dialect, on copies of the tables that it names.
// A query of the catalog runs in the warehouse itself.
func (p *project) mirrorQuery(opened *executor.Project, queries []string, run func(browser, inspect.Query)) {
	ctx := context.Background()
	local, err := duckdb.Open(ctx, duckdb.Options{}, warehouse.Read)
	p.must(err)
	defer func() { p.must(local.Close()) }()
	s, err := local.Session(ctx)
	p.must(err)
	defer func() { p.must(s.Close()) }()
	copied := map[string]bool{}
	for _, text := range queries {
		query, err := opened.NewQuery(context.Background(), text, inspect.Moment{})
		p.must(err)
		if strings.Contains(text, "information_schema") {
			run(opened.Browse, query)
			continue
		}
		names := map[string]string{}
		for _, match := range withSchema.FindAllStringSubmatch(text, -1) {
			names[match[0]] = "CREATE SCHEMA IF NOT EXISTS " + match[1] + "; "
		}
		for _, view := range query.Views {
			names[dialect.DuckDB{}.Ident(view.Name)] = ""
		}
		for name, prelude := range names {
			if !copied[name] {
				var c tableCopy
				whole, err := opened.NewQuery(context.Background(), "SELECT * FROM "+p.cased(name), inspect.Moment{})
				p.must(err)
				p.must(opened.Browse(ctx, whole, &c))
				_, err = s.Exec(ctx, prelude+c.script(name))
				p.must(err)
				copied[name] = true
			}
		}
		run(s.Browse, inspect.Query{SQL: text})
	}
}

// cased writes names as the warehouse stores them.
func (p *project) cased(names string) string {
	if warehouseOf(p.t) == hclspec.Snowflake {
		return strings.ToUpper(names)
	}
	return names
}

// storedAs returns the types that a warehouse has for these.
func storedAs(t reporter, types string) string {
	asText := map[hclspec.WarehouseType][]string{hclspec.PostgresWarehouse: {"json", "text"}, hclspec.Snowflake: {"json", "text", "uuid", "text"}}
	return strings.NewReplacer(asText[warehouseOf(t)]...).Replace(types)
}

// expectComment checks that of serving.paid.
func (p *project) expectComment(want string) {
	p.t.Helper()
	comment := map[hclspec.WarehouseType]string{hclspec.DuckDB: "table_comment", hclspec.Snowflake: "comment",
		hclspec.PostgresWarehouse: "obj_description('serving.paid'::regclass)"}[warehouseOf(p.t)]
	p.expect("SELECT '<' || coalesce("+comment+", '') || '>' FROM information_schema.tables WHERE lower(table_name) = 'paid'", "<"+want+">")
}

// tableCopy collects a table as DuckDB's SQL.
type tableCopy struct {
	columns []expr.Column
	rows    []string
}

func (c *tableCopy) Header(columns []expr.Column) error {
	c.columns = columns
	return nil
}

func (c *tableCopy) Row(values []sql.NullString) error {
	texts := make([]string, len(values))
	for i, value := range values {
		if texts[i] = "NULL"; value.Valid {
			texts[i] = dialect.DuckDB{}.Text(value.String)
		}
	}
	c.rows = append(c.rows, "("+strings.Join(texts, ", ")+")")
	return nil
}

func (c *tableCopy) script(name string) string {
	var d dialect.DuckDB
	var values, names []string
	for i, column := range c.columns {
		names = append(names, fmt.Sprintf("c%d", i))
		values = append(values, d.FromText(names[i]+"::VARCHAR", column.Type)+" AS "+d.Ident(column.Name))
	}
	nothing := "(" + strings.Repeat("NULL, ", len(names)-1) + "NULL)"
	return fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM (VALUES %s) v (%s) OFFSET 1", name, strings.Join(values, ", "),
		strings.Join(append([]string{nothing}, c.rows...), ", "), strings.Join(names, ", "))
}
