package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/scenario"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func TestRandomEditsEndInAFreshBuild(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		spared := 0
		for _, seed := range harness.Seeds(w, 3) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				spared += playEdits(t, harness.NewEmptyProject(t, w), seed)
			})
		}
		if spared == 0 && harness.MustCoverAll() && w == harness.DuckDB {
			t.Error("no reader was refreshed over a rebuilt table")
		}
	})
}

// playEdits applies a seed's runs, and compares the tables with a fresh build. It returns the sum of sparedReaders.
func playEdits(t *testing.T, p *harness.Project, seed int) (spared int) {
	s := scenario.RandomEdited.Example(seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%#v", s)
		}
	})
	var o harness.Outcome
	for run, request := range s.Requests {
		p.Define(s.DefinitionAt(run))
		s.Deliver(p, run)
		o = p.Try(t.Context(), request)
		p.Must(o.Err)
		for _, c := range o.Plan.Tables {
			step := o.Step(c.Address.String())
			// A scheduled run cannot complete an edit that a run with a target has left half applied.
			mayFail := request.DataOnly && strings.Contains(step.Error, "half applied")
			if step.Status == state.Failed && !mayFail {
				t.Fatalf("run %d: %+v", run, step)
			}
		}
		spared += sparedReaders(o)
	}
	var tables []string
	for _, c := range o.Plan.Tables {
		if c.Action != planner.Destroy {
			tables = append(tables, c.Address.String())
		}
	}
	p.ExpectFresh(tables...)
	return spared
}

// sparedReaders counts the tables that got new rows by a refresh, although one of their inputs was rebuilt.
func sparedReaders(o harness.Outcome) (count int) {
	wasRebuilt := func(input hclspec.Address) bool { return o.Step(input.String()).Action == string(planner.Rebuild) }
	for _, c := range o.Plan.Tables {
		step := o.Step(c.Address.String())
		if step.Action == string(planner.Refresh) && step.Inserted > 0 && slices.ContainsFunc(c.DependsOn, wasRebuilt) {
			count++
		}
	}
	return count
}
