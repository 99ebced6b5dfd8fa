package planner_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// session opens an empty DuckDB in memory.
func session(t testing.TB) warehouse.Session {
	t.Helper()
	w, err := duckdb.Open(context.Background(), duckdb.Options{Threads: 1}, warehouse.Read)
	if err != nil {
		t.Fatal(err)
	}
	s, err := w.Session(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(s.Close(), w.Close()); err != nil {
			t.Error(err)
		}
	})
	return s
}

// asRefresh returns the change that a later run makes when all of a table's inputs have changed.
func asRefresh(c planner.Change) *planner.Change {
	c.Action = planner.Refresh
	c.Behind = timeline.Behind{c.Address: 1}
	for _, input := range c.DependsOn {
		c.Behind[input] = 1
	}
	return &c
}

// compileAll requires of a project that plans that its applied text loads, that its SQL can be written for each
// warehouse, and that DuckDB runs it on empty logs.
func compileAll(t *testing.T, text string) {
	config, _ := load(t, text)
	_, _ = planner.Validate(config) // It must not panic, even on an invalid project.
	if config.Invalid {
		return
	}
	made, diags := plan(t, text)
	if diags.HasErrors() {
		return
	}
	if _, diags := config.Pinned(config.Definitions(), "applied"); diags.HasErrors() {
		t.Fatalf("its applied text does not load: %v", diags)
	}
	for _, d := range []dialect.Dialect{dialect.Postgres{}, dialect.Snowflake{}} {
		for _, c := range made.Tables {
			written := strings.Join(slices.Concat(made.Statements(c, state.Layout{Dialect: d}, state.Empty()),
				made.Statements(asRefresh(*c), state.Layout{Dialect: d}, state.Empty())), "\n")
			if isMisformatted := strings.Contains(written, "%!"); isMisformatted && !strings.Contains(text, "!") {
				t.Errorf("%T writes:\n%s", d, written)
			}
		}
	}
	runOnEmptyLogs(t, made)
}

// wrongSQL matches the errors that no value causes.
var wrongSQL = regexp.MustCompile(`^(Parser|Binder|Catalog|INTERNAL|Not implemented) Error`)

func runOnEmptyLogs(t *testing.T, made *planner.Plan) {
	s := session(t)
	g := timeline.Generator{Layout: state.Layout{Dialect: dialect.DuckDB{}}, Run: 1}
	for _, run := range made.DryRuns(g.Dialect) {
		if _, err := s.Exec(t.Context(), run.Query); err != nil {
			return // The plan would be refused.
		}
	}
	var statements []string
	for _, schema := range g.Schemas() {
		statements = append(statements, "CREATE SCHEMA "+schema)
	}
	for _, source := range made.Sources {
		for _, log := range source.Logs {
			statements = append(statements, g.DefineLog(log.Address, nil, log.Shape).All()...)
		}
	}
	for _, c := range made.Tables {
		statements = slices.Concat(statements, made.Statements(c, g.Layout, state.Empty()),
			made.Statements(asRefresh(*c), g.Layout, state.Empty()))
	}
	for _, statement := range statements {
		// Each step has a connection of its own in an apply, and so its own temporary tables.
		_, err := s.Exec(t.Context(), strings.Replace(statement, "CREATE TEMPORARY", "CREATE OR REPLACE TEMPORARY", 1))
		if err != nil && wrongSQL.MatchString(err.Error()) {
			t.Fatalf("%v in:\n%s", err, statement)
		}
		if err != nil {
			return // A constant can overflow, or fail a cast.
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`round(net * 1.2, 2) - coalesce(rate, 0) / -id % 3`,
		`status == null || !like(status, "a%") ? "${id}-${day}" : substr(trim(status), 0, 2)`,
		`contains([for v in ["a"] : upper(v)], status)`,
		`date_add("month", 1, date_trunc("day", day)) < timestamp("2024-01-31 10:00")`,
		`hash(cast(net, "decimal(9,1)"), divide(net, 3, 4), date_diff("day", day, date("2024-01-01")))`,
		`sql({ duckdb = "f(${id})" }, "text")`,
		`convert_timezone("UTC", "Europe/Warsaw", cast(status, "timestamp"))`,
		`sum(greatest(net, 1e3)) / count_distinct(doc)`,
		`desc(orders["net"])`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, e string) {
		compileAll(t, serving("select", "from = staging.orders; columns = { v = "+e+" }"))
		compileAll(t, serving("aggregate", "from = staging.orders; group_by = [day]; columns = { v = "+e+" }"))
		compileAll(t, joinLines(e, ""))
	})
}

func FuzzProject(f *testing.F) {
	examples, _ := filepath.Glob("../examples/*/*.hcl")
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add(serving("top", "from = staging.lines; group_by = [order_id]; order_by = [desc(net)]"))
	f.Add(serving("union", `from = [staging.orders]; origin_column = "o"`) +
		harness.Check("serving.x", "unique = [id]") + harness.Moved("serving.y", "serving.x"))
	f.Add(strings.Replace(joinLines("orders.id == lines.order_id", "columns = { s = side }"), "left", "full", 1))
	f.Add("staging \"s\" {\nsource = source.erp\nfiles = \"*\"\nkey = [\"a\"]\nformat { date_format = " +
		"\"DD/MM/YY\" }\n}\n")
	f.Fuzz(compileAll)
}

// FuzzQuery requires a view for each table that DuckDB's own parser finds named bare.
func FuzzQuery(f *testing.F) {
	for _, seed := range []string{
		`SELECT 'a''b', "t" /* t */ FROM s.t, t -- t`, `FROM "T"`, `SELECT E'\'' FROM t WHERE a = ''`, "FROM s.t",
		`SELECT $$'$$ FROM t WHERE a = ''`, `SELECT $x$ $$ ' $x$ FROM t WHERE a = ''`, "SELECT 1 -- '\rFROM t",
		`SELECT /* /* */ ' */ a FROM t WHERE a = ''`, `SELECT a FROM s JOIN u ON a = 1., t`,
	} {
		f.Add(seed, "2024-01-31T10:00:00+01:00")
	}
	table := hclspec.Address{Layer: hclspec.LayerStaging, Name: "t"}
	st := state.Empty()
	st.Tables[table] = state.Table{}
	s := session(f)
	f.Fuzz(func(t *testing.T, text, at string) {
		moment, _ := inspect.ParseMoment(at)
		q, err := inspect.NewQuery(state.Layout{Dialect: dialect.DuckDB{}}, st, text, moment)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		var named int
		err = s.Query(t.Context(), `SELECT count(*) FROM json_tree(json_serialize_sql(`+dialect.DuckDB{}.Text(text)+`))
WHERE value->>'type' = 'BASE_TABLE' AND lower(value->>'table_name') = 't'
  AND coalesce(value->>'schema_name', '') = ''`,
			func(rows *sql.Rows) error { return rows.Scan(&named) })
		if err != nil {
			t.Fatal(err)
		}
		if named > 0 && (len(q.Views) != 1 || q.Views[0].Name != table.Name) {
			t.Errorf("the table in %q gets the views %v", text, q.Views)
		}
	})
}
