package planner_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func TestDataOnlyDeploysNoEdit(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Define(
		harness.Staging("t", `"id"`, `exclude_columns = ["g"]`),
		harness.Staging("new", `"id"`),
		`settings { granularity = "day" }`,
		harness.Check("staging.t", "assert = false"))
	p.File("new-1.csv", "_op,_time,id", "I,2024-01-01,1")
	harness.ExpectActions(t, p.ApplyWith(harness.DataOnly).Plan, "refresh t, refresh s")
	p.ExpectCounted()

	// What the data asks for is no edit.
	p.File("t-3.csv", harness.CounterHeader, "U,2024-01-03,2,2.5")
	harness.ExpectActions(t, p.ApplyWith(harness.DataOnly).Plan, "rebuild t, rebuild s")
	p.Expect("SELECT g, n FROM s", "1.0,1", "2.5,1")
}

func TestDataOnlyGoesOnAroundAHalfAppliedEdit(t *testing.T) {
	t.Parallel()
	const other = `serving "select" "other" { from = staging.t }`
	p := harness.NewCounter(t, harness.DuckDB)
	p.Define(
		harness.Staging("t", `"id"`, `rename = { g = "h" }`),
		strings.Replace(harness.Counted, "[g]", "[h]", 1),
		other)
	p.Apply("serving.other")
	p.File("t-3.csv", harness.CounterHeader, "I,2024-01-03,3,3")
	o := p.Try(context.Background(), harness.DataOnly)
	harness.Contains(t, o.Step("serving.s").Error, `There is no column "g"`, "Apply without -data-only")
	p.Expect("SELECT id, h FROM other", "1,1", "2,2", "3,3")
}

func TestEditThatFailedIsNotApplied(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Define(
		harness.Staging("t", `"id"`, `types = { g = "bigint" }`),
		strings.Replace(harness.Counted, "count()", `count() + cast("x${g}", "bigint")`, 1))
	p.Fails("serving.s")
	p.ApplyWith(harness.DataOnly)
	p.ExpectCounted()
}

func TestDataOnlyDiscoversByTheAppliedRules(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE x (id int PRIMARY KEY); "+
			"CREATE PUBLICATION chronoform_shop FOR TABLE t, x")
	s.Connect(s.DB.URL(), `discover { exclude = ["public.x"] }`)
	s.Define(harness.Check("staging.t", "assert = id > 0"))
	s.Apply()
	saved := save(s.Project, planner.Request{})
	s.Connect(s.DB.URL(), `discover { prefix = "p_" }`)
	s.Define()
	s.DB.Exec("CREATE TABLE u (id int PRIMARY KEY); ALTER PUBLICATION chronoform_shop ADD TABLE u")
	if refusal := applySaved(s.Project, saved); refusal != "" {
		t.Fatal(refusal)
	}
	harness.ExpectActions(t, s.ApplyWith(harness.DataOnly).Plan, "create u")
	s.DB.Exec("INSERT INTO t VALUES (0)")
	harness.Contains(t, s.Try(context.Background(), harness.DataOnly).Step("staging.t").Error, `check "c" fails`)
	plan, _ := s.Plan()
	harness.Contains(t, fmt.Sprint(plan.Sources[1].Edits),
		`{discover.prefix  "p_" true}`,
		"{discover.exclude [public.x]  true}")
}

func TestDestroyReleasesTheSlot(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2); "+
			"CREATE PUBLICATION chronoform_shop FOR TABLE t",
		`serving "select" "x" { from = staging.t }`)
	s.Connect(s.DB.URL(), "discover {}")
	s.Apply()
	plan := s.ApplyWith(planner.Request{Destroy: true}).Plan
	harness.ExpectActions(t, plan, "destroy t, destroy x")
	harness.Contains(t, harness.Change(plan, "staging.t").Loss, "with 2 changes from ")
	harness.ExpectRows(t, s.Slots("slot_name"))
	s.Expect("SELECT table_name FROM information_schema.tables WHERE table_schema IN ('changes', 'staging', 'serving')")
	harness.ExpectActions(t, s.Apply().Plan, "create t, create x")
}

func TestListingTheColumnsKeepsNewOnesOut(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Define(harness.Staging("t", `"id"`), `serving "select" "x" { from = staging.t }`)
	p.Apply()
	p.Define(harness.Staging("t", `"id"`), harness.Serving("select", "x", "from = staging.t", "columns = [id, g]"))
	harness.ExpectActions(t, p.Apply().Plan, "alter x")
	p.File("t-3.csv", harness.CounterHeader+",salary", "I,2024-01-03,3,3,900")
	p.ApplyWith(harness.DataOnly)
	p.Expect("SELECT * FROM x", "1,1", "2,2", "3,3")
}

func TestDataOnlyPassesOverEditsOfOtherBlocks(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Write("main.hcl",
		strings.Replace(harness.FilesSource, `"data"`, `"elsewhere"`, 1)+harness.Staging("t", `"id"`)+harness.Counted)
	p.Write("elsewhere/t-9.csv", harness.CounterHeader+"\nI,2024-01-09,9,9\n")
	plan, _ := p.Plan()
	harness.Contains(t, fmt.Sprint(plan.Sources[0].Edits), `{path "data" "elsewhere" true}`)
	p.Write("more.hcl", `locals { unused = var.missing }
settings { granularity = "week" }
source "files" "new" {}
notify "webhook" "n" { url = "ftp://x" }`)
	p.Loading = hclspec.Options{WithoutTables: true, DataOnly: true}
	p.ApplyWith(harness.DataOnly)
	p.ExpectCounted()

	p.Write("main.hcl", strings.Replace(harness.FilesSource, `"data"`, `local.unused`, 1))
	harness.Contains(t, p.Try(context.Background(), harness.DataOnly).Step("source.erp").Error, "Source has an error")
}

func TestFailedEditOfALogLeavesNothingStale(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Define(harness.Staging("t", `"id"`))
	p.Apply()
	p.Define(harness.Staging("t", `"id"`, `exclude_columns = ["g"]`), harness.Check("staging.t", "assert = false"))
	p.Fails("staging.t")
	plan, _ := p.Plan()
	harness.ExpectActions(t, plan, "rebuild t")
	p.Define(harness.Staging("t", `"id"`))
	p.Apply()
	p.Expect("SELECT count(g) FROM staging.t", "0")

	p.Define(harness.Staging("t", `"id"`, `exclude_columns = ["g"]`), harness.Check("staging.t", "assert = false"))
	p.Fails("staging.t")
	p.ApplyWith(harness.DataOnly) // The check was never applied.
	p.Expect("SELECT * FROM t", "1", "2")
}

func TestTableStaysUntilItsReaderHasMovedOff(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.File("u-1.csv", harness.CounterHeader, "I,2024-01-01,1,1")
	p.Define(
		harness.Staging("u", `"id"`),
		strings.Replace(harness.Counted, "staging.t", "staging.u", 1),
		harness.Check("serving.s", "assert = false"),
		harness.Destroyed("staging.t"))
	if o := p.TryApply(); o.Step("staging.t").Status != state.Skipped {
		t.Fatalf("%+v", o.Steps)
	}
	p.ApplyWith(harness.DataOnly)
	p.ExpectCounted()
}

func TestFailedDestroyKeepsTheSlot(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.Postgres, "CREATE TABLE t (id int PRIMARY KEY)", harness.Staged("t"))
	s.Apply()
	s.ByHand("CREATE VIEW serving.report AS SELECT * FROM staging.t")
	s.DB.Exec("INSERT INTO t VALUES (1); DELETE FROM t")
	if o := s.Try(context.Background(), planner.Request{Destroy: true}); o.Step("source.shop").Status != state.Skipped {
		t.Fatalf("%+v", o.Steps)
	}
	s.Apply()
	s.Expect("SELECT _op FROM changes.t", "I", "D")
}

func TestLogThatLostEntriesIsNotBuiltFrom(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Apply()
	p.ByHand("DELETE FROM changes.t WHERE id = '2'")
	o := p.Try(context.Background(), planner.Request{Rebuild: harness.Addresses("staging.t")})
	harness.Contains(t, o.Step("staging.t").Error, "has 1 row, but 3 were captured", "-adopt staging.t")
	p.Expect("SELECT count(*) FROM staging.t", "3")
	harness.Contains(t,
		harness.Change(p.ApplyWith(planner.Request{Adopt: harness.Addresses("staging.t")}).Plan, "staging.t").Loss,
		"deleted from its log")
	p.ApplyWith(planner.Request{Rebuild: harness.Addresses("staging.t")})
	p.ExpectTimeline("serving.s", "1,1,01-01,open")
}
