package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/internal/apply"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Finished tells how the tables downstream were refreshed.
type Finished struct {
	apply.Outcome
	Run      state.RunID
	Warnings []string
}

// Finish does the second and the third step of all unfinished erasures. After an error they stay unfinished.
func (e Eraser) Finish(ctx context.Context) (finished Finished, err error) {
	if err := e.Conn.Lock(ctx); err != nil {
		return finished, err
	}
	erased := e.Conn.State().UnfinishedErasures()
	if len(erased) > 0 { // Else the table has been destroyed since, and only the files are left.
		if finished, err = e.refresh(ctx, erased); err != nil {
			return finished, err
		}
	}
	if err := e.Conn.Purge(ctx, e.relations(erased)); err != nil {
		return finished, fmt.Errorf("no table shows the erased values any more, but the warehouse's files hold them: "+
			"%w. The next apply tries again", err)
	}
	return finished, e.endAttempt(ctx, erased, false)
}

// refresh brings all that is made of these staging tables up to date.
func (e Eraser) refresh(ctx context.Context, erased []hclspec.Address) (finished Finished, err error) {
	affected := e.Conn.State().WithReaders(erased...)
	plan, err := e.planFor(affected)
	if err != nil {
		return finished, errors.Join(err, e.stall(ctx, erased, affected))
	}
	options := e.Apply
	options.OnlyWarn = e.upToDate(erased)
	command := "erase, downstream of " + brief.List(erased, ", ")
	run, err := e.Conn.Start(ctx, plan, state.Run{Started: time.Now(), Version: e.Version, Command: command})
	if err != nil {
		return finished, err
	}
	finished.Run = run.ID
	finished.Outcome, err = apply.Apply(ctx, run, nil, plan, options)
	finished.Warnings = run.Warnings()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return finished, err
	}
	if err := e.Conn.CatchUp(ctx); err != nil {
		return finished, err
	}
	if stale := e.staleTables(affected, plan, finished.Steps); len(stale) > 0 {
		return finished, e.stall(ctx, erased, stale)
	}
	return finished, nil
}

// upToDate lists the tables that have nothing but an erasure to take in, whose checks must only warn. A table that is
// behind keeps its checks, which may be holding wrong rows back.
func (e Eraser) upToDate(erased []hclspec.Address) (tables []hclspec.Address) {
	for _, address := range erased {
		tables = append(tables, e.Conn.State().Logs[address].Erased.UpToDate...)
	}
	return tables
}

// staleTables lists those of the affected tables that the run has not brought up to date. If there is none, it lists
// those whose journal still has rows.
func (e Eraser) staleTables(affected []hclspec.Address, plan *planner.Plan, steps []state.Step) []hclspec.Address {
	st := e.Conn.State()
	var stale, journaled []hclspec.Address
	for _, address := range affected {
		isHeld := func(c *planner.Change) bool { return c.Address == address && c.Held() }
		hasFailed := func(s state.Step) bool { return s.Address == address && s.Status != state.Succeeded }
		if slices.ContainsFunc(plan.Tables, isHeld) || slices.ContainsFunc(steps, hasFailed) {
			stale = append(stale, address)
		}
		if record := st.Tables[address]; len(record.Unread(0)) > 0 {
			journaled = append(journaled, cmp.Or(record.Owner, address))
		}
	}
	if stale == nil {
		return journaled
	}
	return stale
}

// stall records that the erasures must wait for an apply, and returns the error that says so.
func (e Eraser) stall(ctx context.Context, erased, stale []hclspec.Address) error {
	err := e.endAttempt(ctx, erased, true)
	return errors.Join(fmt.Errorf("the erasure is unfinished: the log has lost the values, but %s cannot be "+
		"recomputed and may still hold them. Mend that, and apply; the first apply that succeeds finishes the erasure",
		brief.List(stale, ", ")), err)
}

// endAttempt marks these tables' erasures as finished, or as stalled.
func (e Eraser) endAttempt(ctx context.Context, erased []hclspec.Address, stalled bool) error {
	err := e.Conn.WriteState(ctx, func(ctx context.Context, store state.Store) error {
		for _, address := range erased {
			log := e.Conn.State().Logs[address]
			log.Erased = new(*log.Erased)
			log.Erased.Unfinished = stalled
			log.Erased.Stalled = stalled
			log.Erased.UpToDate = nil // Before the next attempt they may fall behind.
			if err := store.SaveLog(ctx, address, log); err != nil {
				return err
			}
		}
		if stalled {
			return nil
		}
		return store.FinishErasures(ctx, time.Now())
	})
	if err != nil {
		return err
	}
	return e.Conn.Reload(ctx)
}

// relations lists the tables whose files may hold erased values.
func (e Eraser) relations(erased []hclspec.Address) []state.Relation {
	st, layout := e.Conn.State(), e.Conn.Layout()
	relations := layout.WithErrors()
	for _, address := range st.WithReaders(erased...) {
		relations = append(relations, layout.Timeline(address), layout.Journal(address))
	}
	for _, address := range erased {
		relations = append(relations, layout.Log(address))
	}
	return slices.DeleteFunc(relations, func(r state.Relation) bool { return !st.Has(r) })
}
