package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/oracle"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// ErrApplyFailed marks the error of a play in which a step has failed, as opposed to one that gave wrong rows.
var ErrApplyFailed = errors.New("apply failed")

// Options vary a play. The zero value plays the scenario as it is.
type Options struct {
	// Before, if not nil, is that of the project's harness.Spy.
	Before func(statement string) (string, error)
	// Applied, if not nil, is told of each apply that has succeeded.
	Applied func(harness.Outcome)
	// Compared, if not nil, limits the comparison with the oracle to these tables.
	Compared []*Table
	// Watched leaves each run to the round of one watch, but for the first and those with a target.
	Watched bool
}

// Play applies the scenario run by run, and then all at once on a second warehouse. It returns the first difference
// from the oracle.
func (s Scenario) Play(t testing.TB, w harness.Warehouse, options Options) error {
	t.Helper()
	if err := s.PlayOn(harness.NewEmptyProject(t, w), 0, options); err != nil {
		return err
	}
	return s.PlayOn(harness.NewEmptyProject(t, w), s.LastRun(), options)
}

// PlayOn defines the scenario in a project that has not been applied, and applies each run from the first one given.
// After each run that is not limited to a target, it compares the tables with the oracle.
func (s Scenario) PlayOn(p *harness.Project, firstRun int, options Options) error {
	p.T.Helper()
	p.Spy = &harness.Spy{BusyKeyRows: &s.BusyKeyRows, Before: options.Before}
	p.Define(s.Definition())
	for run := range firstRun {
		s.Deliver(p, run)
	}
	var watch *harness.Watch
	var lastPlan *planner.Plan
	for run := firstRun; run <= s.LastRun(); run++ {
		s.Deliver(p, run)
		if watch != nil && s.Targets[run] == nil {
			round := watch.Try()
			p.Must(round.Err)
			if round.Failures != nil {
				return fmt.Errorf("%w: %+v", ErrApplyFailed, round.Failures)
			}
			if err := s.Compare(p, lastPlan, run, options.Compared...); err != nil {
				return err
			}
			continue
		}
		o := p.Try(context.Background(), planner.Request{Targets: harness.Addresses(s.Targets[run]...)})
		p.Must(o.Err)
		if o.Status != state.Succeeded {
			return fmt.Errorf("%w: %+v", ErrApplyFailed, o.Steps)
		}
		if options.Applied != nil {
			options.Applied(o)
		}
		if s.Targets[run] != nil {
			continue
		}
		if err := s.Compare(p, o.Plan, run, options.Compared...); err != nil {
			return err
		}
		if options.Watched {
			watch = p.Watch(executor.WatchOptions{})
			lastPlan = o.Plan
		}
	}
	return nil
}

// Deliver writes the files that arrive before a run.
func (s Scenario) Deliver(p *harness.Project, run int) {
	p.T.Helper()
	for _, f := range s.Files {
		if f.Run == run {
			p.Write("data/"+f.Name, f.Content)
		}
	}
}

// Compare checks these tables, or all if none are given, after a run: the plan has the expected key, the stored
// versions are the oracle's, and no two versions of a key overlap.
func (s Scenario) Compare(p *harness.Project, plan *planner.Plan, run int, tables ...*Table) error {
	p.T.Helper()
	if len(tables) == 0 {
		tables = s.Tables
	}
	var queries []string
	for _, table := range tables {
		queries = append(queries, "SELECT * FROM "+table.Address)
	}
	expected := s.Expected(run)
	for i, stored := range p.Query(queries...) {
		table := tables[i]
		if key := harness.Change(plan, table.Address).Key; !slices.Equal(key, table.Key) {
			return fmt.Errorf("%s has the key %v, want %v", table.Address, key, table.Key)
		}
		var versions []string
		for _, version := range stored.Rows {
			versions = append(versions, oracle.NormalizeNumbers(version))
		}
		slices.Sort(versions)
		if diff := cmp.Diff(expected[table.Name], versions); diff != "" {
			return fmt.Errorf("%s after run %d (-want +got):\n%s", table.Address, run, diff)
		}
		if key, found := table.overlappingKey(versions); found {
			return fmt.Errorf("%s after run %d: periods of key %s overlap", table.Address, run, key)
		}
	}
	return nil
}

// overlappingKey finds a key that has two versions at one instant.
func (t *Table) overlappingKey(versions []string) (key string, found bool) {
	type period struct{ key, start, end string }
	var periods []period
	for _, version := range versions {
		values := strings.Split(version, ",")
		periods = append(periods, period{
			key:   strings.Join(values[:len(t.Key)], ","),
			start: values[len(t.Columns)],
			end:   values[len(t.Columns)+1],
		})
	}
	slices.SortFunc(periods, func(a, b period) int { return strings.Compare(a.start, b.start) })
	lastEnd := map[string]string{}
	for _, p := range periods {
		if p.start < lastEnd[p.key] {
			return p.key, true
		}
		lastEnd[p.key] = p.end
	}
	return "", false
}

// Check tests a property on -rapid.checks random scenarios, and shrinks the first that fails. The property must report
// through the testing.TB that it is given.
func Check(t *testing.T, property func(testing.TB, Scenario)) {
	t.Helper()
	rapid.Check(t, func(c *rapid.T) {
		property(rapidCase{TB: t, c: c}, Random.Draw(c, "scenario"))
	})
}

// rapidCase is a test whose failures and clean-ups belong to one of rapid's cases.
type rapidCase struct {
	testing.TB
	c *rapid.T
}

func (r rapidCase) Cleanup(f func())                  { r.c.Cleanup(f) }
func (r rapidCase) Error(args ...any)                 { r.c.Error(args...) }
func (r rapidCase) Errorf(format string, args ...any) { r.c.Errorf(format, args...) }
func (r rapidCase) Fatal(args ...any)                 { r.c.Fatal(args...) }
func (r rapidCase) Fatalf(format string, args ...any) { r.c.Fatalf(format, args...) }

func (r rapidCase) TempDir() string {
	dir, err := os.MkdirTemp("", "chronoform-test-")
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = os.RemoveAll(dir) }) // It is among the temporary files anyway.
	return dir
}
