package planner_test

import (
	"context"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// save plans, and returns the saved plan as JSON.
func save(p *harness.Project, request planner.Request) (encoded []byte) {
	p.T.Helper()
	p.Open(warehouse.Read, func(opened *executor.Project) {
		plan, diags := opened.Plan(context.Background(), request)
		if diags.HasErrors() {
			p.T.Fatalf("%s", harness.Messages(diags))
		}
		var err error
		encoded, err = json.Marshal(opened.Save(plan))
		p.Must(err)
	})
	return encoded
}

// applySaved returns why a saved plan is refused; it is empty if that was applied.
func applySaved(p *harness.Project, encoded []byte) (refusal string) {
	p.T.Helper()
	var saved executor.SavedPlan
	p.Must(json.Unmarshal(encoded, &saved))
	p.Open(warehouse.Write, func(opened *executor.Project) {
		plan, diags := opened.Replan(context.Background(), saved)
		if plan == nil {
			refusal = harness.Messages(diags)
			return
		}
		result, err := opened.Apply(context.Background(), plan, executor.ApplyOptions{})
		p.Must(err)
		if result.Status != state.Succeeded {
			p.T.Fatalf("%+v", result.Steps)
		}
	})
	return refusal
}

func TestSavedPlanOutlastsScheduledRuns(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewCounter(t, w)
		p.Define(harness.Staging("t", `"id"`), strings.Replace(harness.Counted, "count()", "count() * 10", 1))
		saved := save(p, planner.Request{})
		p.Define(harness.Staging("t", `"id"`), strings.Replace(harness.Counted, "count()", "count() * 666", 1))
		p.ApplyWith(harness.DataOnly)
		p.File("t-3.csv", harness.CounterHeader, "I,2024-01-03,3,2")
		if refusal := applySaved(p, saved); refusal != "" {
			t.Fatal(refusal)
		}
		p.Expect("SELECT g, n FROM s", "1,10", "2,20")
		harness.Contains(t, applySaved(p, saved), "an apply has changed the definition of serving.s")
	})
}

func TestSavedPlanIsRefusedAfterAChangeAtTheSource(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB,
		"CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE u (id int PRIMARY KEY); "+
			"CREATE TABLE other (id int PRIMARY KEY)",
		harness.Staged("t"))
	s.Apply()
	s.Define(harness.Staged("t"), harness.Staged("u"))
	seen := save(s.Project, planner.Request{})
	unseen := save(s.Project, planner.Request{Offline: true})
	s.DB.Exec("ALTER TABLE other ADD x int; ALTER TABLE u ADD x int; ALTER TABLE t ALTER v TYPE text")
	harness.Contains(t, applySaved(s.Project, seen),
		"staging.u has other columns at its source now: column x is new",
		"staging.t has other columns at its source now: column v is text, not bigint")
	harness.Contains(t, applySaved(s.Project, unseen), "staging.t has other columns")
	s.ApplyWith(harness.DataOnly)
	if refusal := applySaved(s.Project, unseen); refusal != "" {
		t.Fatal(refusal)
	}
	s.Expect("SELECT count(x) FROM u", "0")
}

func TestPlanWithoutSourcesNeedsOnlyToReadTheState(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.Postgres)
	db := p.Postgres
	role := db.Name + "_planner"
	db.AsSuperuser("CREATE ROLE " + role + " LOGIN PASSWORD 'planner-password'; ALTER ROLE " + role +
		" SET default_transaction_read_only = on")
	db.Exec("GRANT USAGE ON SCHEMA _chronoform TO " + role)
	for _, table := range strings.Fields("format tables definitions logs sources files file_stamps runs intents") {
		db.Exec("GRANT SELECT ON _chronoform." + table + " TO " + role)
	}
	address, err := url.Parse(db.URL())
	p.Must(err)
	address.User = url.UserPassword(role, "planner-password")
	p.UsePostgresAt(address.String())
	p.Must(os.RemoveAll(filepath.Join(p.Dir, "data")))
	p.Write("more.hcl", `serving "select" "x" { from = serving.s }`)
	var saved executor.SavedPlan
	p.Must(json.Unmarshal(save(p, planner.Request{Offline: true}), &saved))
	harness.ExpectActions(t, saved.Plan, "create x")
}

func TestSavedPlanIsRefusedAfterANewerOne(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Apply()
	p.Define(harness.Staging("t", `"id"`, `exclude_columns = ["g"]`))
	reverted := save(p, planner.Request{})
	p.Define(harness.Staging("t", `"id"`), harness.Counted)
	if refusal := applySaved(p, save(p, planner.Request{})); refusal != "" {
		t.Fatal(refusal)
	}
	harness.Contains(t, applySaved(p, reverted), "A newer plan")
}
