package timeline_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/scenario"
	"github.com/chronoform/chronoform/planner"
)

// Each random pipeline must agree with the oracle after each run, and when it is built all at once.
func TestRandomPipelines(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		if w == harness.DuckDB {
			checkWithShrinking(t)
			return
		}
		forEachSeed(t, harness.Seeds(w, 1), func(t *testing.T, s scenario.Scenario) error {
			return s.Play(t, w, scenario.Options{})
		})
	})
}

// checkWithShrinking plays on DuckDB, which is fast enough for rapid to shrink a failing scenario. It also checks that
// each operator, kind of join and mode has been through a refresh that replaced rows.
func checkWithShrinking(t *testing.T) {
	spliced := map[string]int{}
	scenario.Check(t, func(t testing.TB, s scenario.Scenario) {
		countSplices := func(o harness.Outcome) {
			for _, table := range s.Tables {
				step := o.Step(table.Address)
				if step.Action != string(planner.Refresh) || step.Deleted == 0 {
					continue
				}
				for _, feature := range slices.Concat(table.Joins, []string{table.Operator, table.Mode}) {
					spliced[feature]++
				}
			}
		}
		if err := s.Play(t, harness.DuckDB, scenario.Options{Applied: countSplices}); err != nil {
			t.Fatal(err)
		}
	})
	t.Log("refreshes that replaced rows:", spliced)
	if !harness.MustCoverAll() || t.Failed() {
		return
	}
	for _, feature := range slices.Concat(scenario.Operators, scenario.JoinKinds, scenario.Modes) {
		if spliced[feature] == 0 {
			t.Errorf("no scenario refreshed a table with %q", feature)
		}
	}
}

// leastPipelines is how many random pipelines each run of the tests plays.
var leastPipelines = map[harness.Warehouse]int{harness.DuckDB: 50, harness.Postgres: 10}

// This test plays as many more pipelines as TestRandomPipelines leaves to leastPipelines. To save time it leaves out
// the second warehouse, which is built all at once; the first run is a full build too.
func TestRandomPipelinesRunByRun(t *testing.T) {
	harness.On(t, []harness.Warehouse{harness.DuckDB, harness.Postgres}, func(t *testing.T, w harness.Warehouse) {
		first := harness.Seed() + 1000 // TestRandomPipelines has the seeds just after harness.Seed.
		var seeds []int
		for i := range leastPipelines[w] - len(harness.Seeds(w, 1)) {
			seeds = append(seeds, first+i)
		}
		forEachSeed(t, seeds, func(t *testing.T, s scenario.Scenario) error {
			return s.PlayOn(harness.NewEmptyProject(t, w), 0, scenario.Options{})
		})
	})
}

func TestRandomPipelinesUnderAWatch(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		forEachSeed(t, harness.Seeds(w, 3), func(t *testing.T, s scenario.Scenario) error {
			return s.PlayOn(harness.NewEmptyProject(t, w), 0, scenario.Options{Watched: true})
		})
	})
}

// forEachSeed plays each seed's scenario in a parallel subtest.
func forEachSeed(t *testing.T, seeds []int, play func(*testing.T, scenario.Scenario) error) {
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := scenario.Random.Example(seed)
			if err := play(t, s); err != nil {
				t.Fatalf("%v\n%#v", err, s)
			}
		})
	}
}

// The property test must be able to fail: each of these faults in the SQL has to show in the rows.
func TestOracleCatchesBrokenSQL(t *testing.T) {
	t.Parallel()
	const tries = 30
	for name, fault := range map[string]struct {
		old, broken string
		// firstSeed only saves time: it is known to catch the fault.
		firstSeed int
	}{
		"splice does not merge across the cut": {
			old:       "r.active_to >= s._cf_cut",
			broken:    "r.active_to > s._cf_cut",
			firstSeed: 19,
		},
		"splice does not close vanished keys": {
			old:       "HAVING MAX(_cf_old_to) IS DISTINCT",
			broken:    "HAVING MAX(_cf_new_to) IS NOT NULL AND MAX(_cf_old_to) IS DISTINCT",
			firstSeed: 0,
		},
		"scope ignores old images": {
			old:       "WHERE _cf_run > ",
			broken:    "WHERE _cf_new_to IS NOT NULL AND _cf_run > ",
			firstSeed: 5,
		},
		"NULL keys never match": {
			old:       " IS NOT DISTINCT FROM ",
			broken:    " = ",
			firstSeed: 3,
		},
		"coalescing bridges gaps": {
			old:       " OR _cf_previous_to < active_from",
			broken:    "",
			firstSeed: 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			breakSQL := func(statement string) (string, error) {
				return strings.ReplaceAll(statement, fault.old, fault.broken), nil
			}
			for i := range tries {
				seed := (fault.firstSeed + i) % tries
				err := scenario.Random.Example(seed).Play(t, harness.DuckDB, scenario.Options{Before: breakSQL})
				if err != nil && !errors.Is(err, scenario.ErrApplyFailed) {
					t.Log("caught with seed", seed)
					return
				}
			}
			t.Error("the oracle agreed with the broken SQL")
		})
	}
}
