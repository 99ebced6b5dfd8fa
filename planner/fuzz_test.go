package planner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// compileAll plans a project, and writes its SQL for each warehouse. What plans must also load again from its applied text.
func compileAll(t *testing.T, text string) {
	config, _ := load(t, text)
	if _, _ = planner.Validate(config); config.Invalid {
		return
	}
	made, diags := plan(t, text)
	if diags.HasErrors() {
		return
	}
	if _, diags := config.Pinned(config.Definitions(), "applied"); diags.HasErrors() {
		t.Fatalf("its applied text does not load: %v", diags)
	}
	for _, d := range []dialect.Dialect{dialect.DuckDB{}, dialect.Postgres{}, dialect.Snowflake{}} {
		for _, c := range made.Tables {
			made.Statements(c, state.Layout{Dialect: d}, state.Empty())
			refresh := *c
			refresh.Action, refresh.Behind = planner.Refresh, timeline.Behind{}
			for _, input := range append(c.DependsOn, c.Address) {
				refresh.Behind[input] = 1
			}
			made.Statements(&refresh, state.Layout{Dialect: d}, state.Empty())
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`round(net * 1.2, 2) - coalesce(rate, 0) / -id % 3`, `status == null || !like(status, "a%") ? "${id}-${day}" : substr(trim(status), 0, 2)`,
		`contains([for v in ["a"] : upper(v)], status)`, `date_add("month", 1, date_trunc("day", day)) < timestamp("2024-01-31 10:00")`,
		`hash(cast(net, "decimal(9,1)"), divide(net, 3, 4), date_diff("day", day, date("2024-01-01")))`, `sql({ duckdb = "f(${id})" }, "text")`,
		`convert_timezone("UTC", "Europe/Warsaw", cast(status, "timestamp"))`, `sum(greatest(net, 1e3)) / count_distinct(doc)`, `desc(orders["net"])`,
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
	f.Add(serving("union", `from = [staging.orders]; origin_column = "o"`) + "check \"c\" {\ntable = serving.x\nunique = [id]\n}\nmoved {\nfrom = serving.y\nto = serving.x\n}\n")
	f.Add(strings.Replace(joinLines("orders.id == lines.order_id", "columns = { s = side }"), "left", "full", 1))
	f.Add("staging \"s\" {\nsource = source.erp\nfiles = \"*\"\nkey = [\"a\"]\nformat { date_format = \"DD/MM/YY\" }\n}\n")
	f.Fuzz(compileAll)
}

func FuzzQuery(f *testing.F) {
	f.Add(`SELECT 'a''b', "t" /* t */ FROM s.t, t -- t`, "2024-01-31T10:00:00+01:00")
	st := state.Empty()
	st.Tables[hclspec.Address{Layer: hclspec.LayerStaging, Name: "t"}] = state.Table{}
	f.Fuzz(func(t *testing.T, sql, at string) {
		moment, _ := inspect.ParseMoment(at)
		if q, err := inspect.NewQuery(state.Layout{Dialect: dialect.DuckDB{}}, st, sql, moment); err == nil && q.SQL != sql {
			t.Errorf("the SQL has become %q", q.SQL)
		}
	})
}
