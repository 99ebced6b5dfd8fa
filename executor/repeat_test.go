package executor_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func mustPlan(t *testing.T, project *executor.Project) *planner.Plan {
	t.Helper()
	plan, diags := project.Plan(t.Context(), planner.Request{})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return plan
}

func TestOneProjectPlansAndAppliesAgainAndAgain(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`), harness.Counted)
		p.Open(warehouse.Write, func(project *executor.Project) {
			for day := 1; day <= 3; day++ {
				p.File(fmt.Sprintf("t-%d.csv", day), harness.CounterHeader, fmt.Sprintf("I,2024-01-0%d,%d,7", day, day))
				plan := mustPlan(t, project)
				before := encoded(t, plan)
				result, err := project.Apply(t.Context(), plan, executor.ApplyOptions{})
				if err != nil || result.Status != state.Succeeded || result.Run != state.RunID(day) {
					t.Fatalf("apply %d: %+v, %v", day, result, err)
				}
				if encoded(t, plan) != before {
					t.Errorf("apply %d has changed its plan", day)
				}
			}
			if mustPlan(t, project).HasWork() {
				t.Error("a fourth plan has work")
			}
		})
		p.Expect("SELECT id, _run FROM "+state.Layout{}.Log(harness.Addresses("staging.t")[0]).String(),
			"1,1", "2,2", "3,3")
		p.ExpectTimeline("serving.s", "7,1,01-01,01-02", "7,2,01-02,01-03", "7,3,01-03,open")
	})
}

func TestAPlanIsAppliedOnlyOnceAndOnlyWhileItIsTheLast(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Open(warehouse.Write, func(project *executor.Project) {
		expectRefused := func(plan *planner.Plan) {
			t.Helper()
			if _, err := project.Apply(t.Context(), plan, executor.ApplyOptions{}); err == nil {
				t.Error("an outdated plan was applied")
			}
		}
		outdated := mustPlan(t, project)
		p.File("t-9.csv", harness.CounterHeader)
		plan := mustPlan(t, project)
		expectRefused(outdated)
		_, err := project.Apply(t.Context(), plan, executor.ApplyOptions{})
		p.Must(err)
		expectRefused(plan)
	})
	p.ExpectCounted()
}

func encoded(t *testing.T, plan *planner.Plan) string {
	t.Helper()
	text, err := json.Marshal(plan)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
