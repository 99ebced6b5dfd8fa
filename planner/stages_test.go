package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/scenario"
	"github.com/chronoform/chronoform/planner"
)

func newNestedProject(t *testing.T, w harness.Warehouse) *harness.Project {
	p := harness.NewEmptyProject(t, w)
	planner.Nest(p.Dir)
	return p
}

// Each table of a random pipeline is computed from the staging tables alone, as one tree with hidden stages.
func TestRandomNestedTrees(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		splicedStages := 0
		countSplices := func(o harness.Outcome) {
			for _, change := range o.Plan.Tables {
				for _, stage := range change.Stages {
					if stage.Action == planner.Refresh {
						splicedStages++
					}
				}
			}
		}
		for _, seed := range harness.Seeds(w, 1) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				s := scenario.Random.Example(seed)
				p := newNestedProject(t, w)
				if err := s.PlayOn(p, 0, scenario.Options{Applied: countSplices}); err != nil {
					t.Fatalf("%v\n%#v", err, s)
				}
				p.ExpectFindings("")
			})
		}
		if splicedStages == 0 && harness.MustCoverAll() {
			t.Error("no hidden stage was refreshed")
		}
	})
}

// The fresh build that playEdits compares with is not nested.
func TestRandomEditsOfNestedTrees(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		for _, seed := range harness.Seeds(w, 3) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playEdits(t, newNestedProject(t, w), seed) })
		}
	})
}

// storedStages returns the hidden tables that are in the warehouse, without their journals.
func storedStages(p *harness.Project) []string {
	names := p.Rows("SELECT lower(table_name) FROM information_schema.tables WHERE lower(table_name) LIKE 'stage%'")
	return slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "journal") })
}

func TestHiddenStagesFollowTheirOwner(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		sums := func(total string) string {
			return harness.Serving("aggregate", "sums", "from = staging.t", "group_by = [g]",
				"columns = { total = "+total+" }")
		}
		best := func(name, column string) string {
			return harness.Serving("top", name, "from = serving.sums", "order_by = [desc(total)]",
				"columns = { g = g, n = "+column+" }")
		}
		staging := harness.Staging("t", `"id"`)
		p := newNestedProject(t, w)
		p.Define(staging, sums("count()"), best("best", "total"))
		p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,7", "I,2024-01-02,2,8", "I,2024-01-03,3,8")
		p.Apply()
		p.ExpectTimeline("serving.best", "7,1,01-01,01-03", "8,2,01-03,open")
		first := storedStages(p)
		if len(first) != 1 {
			t.Fatalf("the stages are %v, want one", first)
		}

		t.Log("An edit of the last stage keeps the hidden one.")
		p.Define(staging, sums("count()"), best("best", "total * 10"))
		stages := harness.Change(p.Apply().Plan, "serving.best").Stages
		if len(stages) != 1 || stages[0].Action != planner.None {
			t.Errorf("the plan for the stages is %+v, want nothing", stages)
		}
		p.ExpectTimeline("serving.best", "7,10,01-01,01-03", "8,20,01-03,open")

		t.Log("An edit of the hidden stage replaces it.")
		p.Define(staging, sums("sum(id)"), best("best", "total * 10"))
		p.Apply()
		p.ExpectTimeline("serving.best", "7,10,01-01,01-02", "8,20,01-02,01-03", "8,50,01-03,open")
		second := storedStages(p)
		if len(second) != 1 || slices.Equal(first, second) {
			t.Errorf("the stages are %v after %v, want one other", second, first)
		}

		t.Log("A move keeps it, and a refresh still finds it.")
		p.Define(staging, sums("sum(id)"), best("first", "total * 10"), harness.Moved("serving.best", "serving.first"))
		p.File("t-2.csv", harness.CounterHeader, "I,2024-01-04,9,7")
		stages = harness.Change(p.Apply().Plan, "serving.first").Stages
		if len(stages) != 1 || stages[0].Action != planner.Refresh {
			t.Errorf("the plan for the stages is %+v, want a refresh", stages)
		}
		p.Expect("SELECT g, n FROM serving.first_current", "7,100")
		harness.ExpectRows(t, storedStages(p), second...)

		t.Log("It goes with its owner.")
		p.Define(staging)
		p.Apply()
		harness.ExpectRows(t, storedStages(p))
	})
}
