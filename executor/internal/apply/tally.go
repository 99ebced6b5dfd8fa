package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// tally brings the record's counts of failing rows up to date, given what the due checks have found.
func (w *tableWork) tally(ctx context.Context, draft string, found map[string]finding) error {
	tallies := map[string]state.Tally{}
	for _, c := range w.table.Checks {
		rows, err := w.countFailing(ctx, c, draft, found)
		if err != nil {
			return err
		}
		tally := state.Tally{Run: w.run.ID, Severity: c.Severity, Rows: rows}
		if rows > 0 {
			tally.Since = cmp.Or(w.stored.Tallies[c.Name].Since, w.run.ID)
		}
		tallies[c.Name] = tally
	}
	w.record.Tallies = tallies
	return nil
}

// finding is how many rows fail a check within a scope.
type finding struct {
	scope timeline.CheckScope
	rows  int64
}

// countFailing returns how many rows of the whole table fail a check. It reads the table only if some row outside the
// scope of this run's check may fail.
func (w *tableWork) countFailing(
	ctx context.Context, c timeline.Check, draft string, found map[string]finding,
) (int64, error) {
	whole := timeline.CheckScope{Draft: draft}
	if c.References != nil {
		whole.Through = BothComplete(w.record, w.referenced(c))
		if whole.Through.IsZero() {
			return 0, nil
		}
	}
	last, isCurrent := w.stored.Tally(c.Name)
	now, hasRun := found[c.Name]
	sawAll := hasRun && !now.scope.Journaled && now.scope.Passed.IsZero()
	restPasses := isCurrent && last.Rows == 0
	switch {
	case sawAll || restPasses:
		return now.rows, nil
	case isCurrent && !hasRun:
		return last.Rows, nil
	}
	v, err := w.runCheck(ctx, dueCheck{c, whole})
	return v.Rows, err
}

// lacksTally reports whether a check's failing rows have yet to be counted, as after an erasure or after an apply by a
// release that did not count them.
func (w *tableWork) lacksTally() bool {
	return slices.ContainsFunc(w.table.Checks, func(c timeline.Check) bool {
		_, isCurrent := w.stored.Tally(c.Name)
		return !isCurrent
	})
}

// recordResults writes how the checks stand in the transaction that commits the table, which ends its rejections. A
// commit that only moves complete_through adds no result.
func (w *tableWork) recordResults(ctx context.Context) error {
	if err := w.endRejections(ctx); err != nil {
		return err
	}
	isErasure := w.table == nil // It runs no check, and leaves the count to the refresh that follows.
	hasNews := w.hasChecked || w.rejections != nil || w.step.Action != string(planner.None)
	if isErasure || !hasNews {
		return nil
	}
	var results []state.CheckResult
	for _, c := range w.table.Checks {
		results = append(results, w.record.Tallies[c.Name].Result(w.change.Address, c.Name))
	}
	return w.Store.AddCheckResults(ctx, results)
}
