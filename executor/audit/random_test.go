package audit_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/oracle"
	"github.com/chronoform/chronoform/internal/harness/scenario"
	"github.com/chronoform/chronoform/planner/timeline"
)

// On random pipelines, verify raises no alarm even while tables are behind, history and diff agree with the oracle,
// and versions have causes.
func TestRandomAudits(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		for _, seed := range harness.Seeds(w, 4) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { auditScenario(t, w, scenario.Random.Example(seed)) })
		}
	})
}

func auditScenario(t *testing.T, w harness.Warehouse, s scenario.Scenario) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%#v", s)
		}
	})
	p := harness.NewProject(t, w, s.Definition())
	s.Deliver(p, 0)
	p.Apply()
	for run := 1; run <= s.LastRun(); run++ {
		s.Deliver(p, run)
	}
	p.Apply(s.Tables[0].Address) // The other tables stay behind.
	expectNoAlarm(p)
	p.Apply()
	expectNoAlarm(p)

	expected := s.Expected(s.LastRun())
	withAuditor(p, func(ctx context.Context, a *audit.Auditor) error {
		for _, table := range s.Tables {
			if err := checkAnswers(ctx, a, table.Address, expected[table.Name], s.Granularity.Tick()); err != nil {
				return fmt.Errorf("%s: %w", table.Address, err)
			}
		}
		return nil
	})
}

func expectNoAlarm(p *harness.Project) {
	p.T.Helper()
	isAlarm := func(f audit.Finding) bool { return f.Bad() && !strings.HasPrefix(f.Detail, "it awaits") }
	p.Open(warehouse.Read, func(opened *executor.Project) {
		findings, err := opened.Verify(context.Background(), executor.VerifyOptions{Limit: 1})
		p.Must(err)
		if slices.ContainsFunc(findings, isAlarm) {
			p.T.Fatalf("%+v", findings)
		}
	})
}

// checkAnswers checks a table's history against the oracle's timeline, and then diff and trace against that history.
func checkAnswers(ctx context.Context, a *audit.Auditor, address string, want []string, tick time.Duration) error {
	table, err := a.Table(address)
	if err != nil {
		return err
	}
	var events []audit.Event
	// History returns an error for an empty table. Any other error shows as missing versions.
	_ = a.History(ctx, table, audit.Filter{}, audit.HistoryOptions{}, func(e audit.Event) error {
		events = append(events, e)
		return nil
	})
	if diff := cmp.Diff(want, asTimeline(events)); diff != "" {
		return fmt.Errorf("history (-want +got):\n%s", diff)
	}
	if err := checkDiff(ctx, a, table, events, scenario.Start.Add(3*tick), scenario.Start.Add(7*tick)); err != nil {
		return err
	}
	stride := len(events)/2 + 1 // It traces the last version, and one from the middle.
	for i := len(events) - 1; i >= 0; i -= stride {
		if err := checkCause(ctx, a, table, events[i]); err != nil {
			return err
		}
	}
	return nil
}

// asTimeline writes a history as oracle.Timeline does.
func asTimeline(events []audit.Event) (versions []string) {
	for _, e := range events {
		values := oracle.NormalizeNumbers(harness.RowText(e.Row))
		versions = append(versions, values+","+e.From.Format(oracle.TimeLayout)+","+e.To.Format(oracle.TimeLayout))
	}
	slices.Sort(versions)
	return versions
}

// checkDiff checks that the differences between two instants turn the rows at the first into those at the second.
func checkDiff(
	ctx context.Context, a *audit.Auditor, table audit.Table, events []audit.Event, from, to time.Time,
) error {
	rowsAt := func(at time.Time) map[string]bool {
		rows := map[string]bool{}
		for _, e := range events {
			if !e.From.After(at) && e.To.After(at) {
				rows[fmt.Sprint(e.Row)] = true
			}
		}
		return rows
	}
	patched := rowsAt(from)
	err := a.Diff(ctx, table, audit.Filter{}, from, &to, func(d audit.Difference) error {
		delete(patched, fmt.Sprint(d.Old))
		if d.New != nil {
			patched[fmt.Sprint(d.New)] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !maps.Equal(patched, rowsAt(to)) {
		return fmt.Errorf("the diff gives %v, want %v", patched, rowsAt(to))
	}
	return nil
}

// checkCause checks that trace explains a version, unless that has been there from the beginning of time.
func checkCause(ctx context.Context, a *audit.Auditor, table audit.Table, e audit.Event) error {
	key, err := a.Filter(ctx, table, audit.Pairs(table.Key, table.KeyOf(e.Row)))
	if err != nil {
		return err
	}
	trace, err := a.Trace(ctx, table, key, &e.From, 2)
	if err != nil {
		return err
	}
	if !isExplained(trace.Cause) && e.From.After(timeline.Beginning) {
		return fmt.Errorf("at %s: %s", e.From, outline(trace.Cause, true))
	}
	return nil
}

// isExplained reports whether every path of a cause ends in a logged change.
func isExplained(n *audit.Node) bool {
	for _, share := range n.Inputs {
		for _, input := range share.Nodes {
			if !isExplained(input) {
				return false
			}
		}
	}
	return n.Inputs != nil || n.Entries != nil || strings.Contains(n.Note, "to keep this short")
}
