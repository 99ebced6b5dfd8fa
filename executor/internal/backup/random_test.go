package backup_test

import (
	"fmt"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/scenario"
)

// A random pipeline moves between two runs. Nine seeds in a row cover each pair of warehouses.
func TestRandomPipelineIsRestoredAndGoesOn(t *testing.T) {
	t.Parallel()
	all := []harness.Warehouse{harness.DuckDB, harness.Postgres, harness.Snowflake}
	for _, seed := range harness.Seeds(harness.DuckDB, 3) {
		from, to := all[seed%len(all)], all[seed/len(all)%len(all)]
		t.Run(fmt.Sprintf("seed %d from %s to %s", seed, from, to), func(t *testing.T) {
			playMove(t, scenario.Random.Example(seed), from, to)
		})
	}
}

func playMove(t *testing.T, s scenario.Scenario, from, to harness.Warehouse) {
	defer func() {
		if t.Failed() {
			t.Logf("%#v", s)
		}
	}()
	deliver := func(p *harness.Project, lastRun int) {
		for run := range lastRun + 1 {
			s.Deliver(p, run)
		}
	}
	original, dir, cut := harness.NewProject(t, from, s.Definition()), t.TempDir(), s.LastRun()/2
	deliver(original, cut)
	original.Must(s.Compare(original, original.Apply().Plan, cut))
	original.Must(backUp(original, dir))

	restored := harness.NewProject(t, to, s.Definition())
	restored.Must(restore(restored, dir))
	restored.Must(s.Compare(restored, restored.ApplyWith(logsOnly).Plan, cut))
	deliver(restored, s.LastRun())
	restored.Must(s.Compare(restored, restored.Apply().Plan, s.LastRun()))
}
