package capture

import (
	"context"
	"slices"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// The kinds of entries that wait in a temporary table, if their log has had an erasure.
const (
	captured = "captured"
	imported = "imported"
)

// loadUnscreened fills those tables, before the transaction.
func (a *logAppend) loadUnscreened(ctx context.Context) error {
	fill := func(kind string, announced int64, batches ...warehouse.LocalRows) error {
		waiting := a.writer.Unscreened(kind)
		if _, err := a.Exec(ctx, waiting.Definition); err != nil {
			return err
		}
		_, err := a.load(ctx, waiting, announced, batches...)
		return err
	}
	if len(a.entries.Batches) > 0 {
		if err := fill(captured, a.entries.Rows, a.entries.Batches...); err != nil {
			return err
		}
	}
	if a.imported == nil {
		return nil
	}
	return fill(imported, a.imported.Entries, a.imported.Rows(a.log.Shape, a.run.ID, 0))
}

// admit logs what is left of one of them once it is screened, and returns the number of entries.
func (a *logAppend) admit(ctx context.Context, kind string, offset int64) (int64, error) {
	waiting := a.writer.Unscreened(kind).Relation
	if err := a.screen(ctx, waiting); err != nil {
		return 0, err
	}
	return a.Exec(ctx, a.writer.Admit(waiting, offset))
}

// screenSnapshots screens the snapshots that are older than an erasure, before they are compared.
func (a *logAppend) screenSnapshots(ctx context.Context) error {
	isOld := func(snapshot source.Image) bool { return !snapshot.Time.After(a.log.Erased.Through) }
	if a.log.Erased == nil || !slices.ContainsFunc(a.entries.Images, isOld) {
		return nil
	}
	return a.screen(ctx, a.writer.Images().Relation)
}

// screen takes erased history out of a temporary table.
func (a *logAppend) screen(ctx context.Context, table state.Relation) error {
	screen := a.writer.Screen(table)
	var found int64
	if err := a.Scan(ctx, screen.Count, &found); err != nil || found == 0 {
		return err
	}
	old, err := a.ExecCounting(ctx, screen.Deletes)
	if err != nil {
		return err
	}
	blanked, err := a.ExecCounting(ctx, screen.Blanks)
	if err != nil {
		return err
	}
	if old > 0 {
		a.warnf("%s has left out %s of erased keys, from before their erasure.", a.address, diag.Count(old, "row"))
	}
	if blanked > 0 {
		a.warnf("%s has left out %s of erased columns.", a.address, diag.Count(blanked, "value"))
	}
	return a.ExecAll(ctx, screen.Ends)
}

// warnOfReturns tells of the erased keys that a committed capture has logged again, once for each erasure. It has a
// transaction of its own, so that captures that run side by side lock the state's tables in one order.
func (c *capture) warnOfReturns(ctx context.Context, address hclspec.Address) {
	var log state.Log
	c.Run.WithState(func(st *state.State) { log = st.Logs[address] })
	if log.Erased == nil || log.Changed != c.Run.ID {
		return
	}
	s, writer := c.session, c.Run.SQL.LogWriter(address, &log)
	marks, count := writer.Returns()
	var keys int64
	err := s.Scan(ctx, writer.Screen(c.Run.SQL.Log(address)).Count, &keys)
	if err == nil && keys > 0 {
		err = s.Commit(ctx, nil, func() error {
			if err := s.ExecAll(ctx, marks); err != nil {
				return err
			}
			return s.Scan(ctx, count, &keys)
		})
	}
	const advice = "Its source has sent values after the erasure, and they are logged. " +
		"If they must go too, remove them at the source, and erase again."
	switch {
	case err != nil:
		c.Run.Warnf("Cannot tell whether an erased key is back in %s: %v.", address, err)
	case keys == 1:
		c.Run.Warnf("An erased key is back in %s. %s", address, advice)
	case keys > 1:
		c.Run.Warnf("%s erased keys are back in %s. %s", diag.Number(keys), address, advice)
	}
}
