package apply

import (
	"context"
	"slices"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// A rejection is the failure of a check that keeps its table from committing. It is recorded once the table's
// transaction is rolled back, and stands until a later run commits the table.

// loadRejections reads those that stand, and ends the ones of tables that were never built and are no longer wanted.
// The tables must have been moved.
func (a *applier) loadRejections(ctx context.Context) {
	err := a.run.WithRetries(ctx, func(ctx context.Context, s conn.Session) (err error) {
		if a.rejections, err = s.Store.Rejections(ctx); err != nil {
			return err
		}
		for address := range a.rejections {
			if !a.isAbandoned(address) {
				continue
			}
			end := func() error { return s.Store.SaveRejections(ctx, address, nil) }
			if err := s.Commit(ctx, nil, end); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		a.run.Warnf("Until the next apply, status may show checks that no longer hold their table back: %v.", err)
	}
}

// isAbandoned reports whether a plan of the whole project lacks a table.
func (a *applier) isAbandoned(address hclspec.Address) bool {
	isPlanned := slices.ContainsFunc(a.plan.Tables, func(c *planner.Change) bool { return c.Address == address })
	return !isPlanned && len(a.plan.Request.Targets) == 0
}

// recordRejections writes the results of an attempt that was rolled back, if checks were the cause.
func (a *applier) recordRejections(ctx context.Context, w *tableWork) {
	rejections, others := w.rolledBackResults()
	if rejections == nil {
		return
	}
	err := a.run.WriteState(ctx, func(ctx context.Context, store state.Store) error {
		if err := store.AddCheckResults(ctx, slices.Concat(rejections, others)); err != nil {
			return err
		}
		return store.SaveRejections(ctx, w.change.Address, rejections)
	})
	if err != nil && ctx.Err() == nil {
		a.run.Warnf("status will not show the checks that hold back %s: %v.", w.change.Address, err)
	}
}

// rolledBackResults returns those of the checks that have rejected the table, and those of the others on the rows that
// stay. It leaves out a check that was never counted on these rows.
func (w *tableWork) rolledBackResults() (rejections, others []state.CheckResult) {
	for _, v := range w.violations {
		if v.Severity != hclspec.Error {
			continue
		}
		since := w.run.ID
		if i := slices.IndexFunc(w.rejections, isOf(v.Check)); i >= 0 {
			since = w.rejections[i].Since
		}
		rejections = append(rejections, state.CheckResult{
			Run:      w.run.ID,
			Table:    v.Table,
			Check:    v.Check,
			Severity: v.Severity,
			Outcome:  state.CheckRejected,
			Rows:     v.Rows,
			Since:    since,
		})
	}
	if rejections == nil {
		return nil, nil
	}
	for _, c := range w.table.Checks {
		tally, isCurrent := w.stored.Tally(c.Name)
		if isCurrent && !slices.ContainsFunc(rejections, isOf(c.Name)) {
			tally.Run = w.run.ID
			others = append(others, tally.Result(w.change.Address, c.Name))
		}
	}
	return rejections, others
}

func isOf(check string) func(state.CheckResult) bool {
	return func(r state.CheckResult) bool { return r.Check == check }
}

// endRejections must be the last of a transaction's deletions from the state, which all go in one order.
func (w *tableWork) endRejections(ctx context.Context) error {
	if w.rejections == nil {
		return nil
	}
	return w.Store.SaveRejections(ctx, w.change.Address, nil)
}
