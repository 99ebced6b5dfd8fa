package capture

import (
	"context"
	"slices"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// screenEntries takes erased history out of what the run has logged so far.
func (a *logAppend) screenEntries(ctx context.Context) error {
	if a.log.Erased == nil || a.logged == 0 {
		return nil
	}
	deleted, err := a.screen(ctx, a.table().Relation)
	a.logged -= deleted
	return err
}

// screenSnapshots does the same for the snapshots that are older than an erasure, before they are compared.
func (a *logAppend) screenSnapshots(ctx context.Context) error {
	isOld := func(snapshot source.Image) bool { return !snapshot.Time.After(a.log.Erased.Through) }
	if a.log.Erased == nil || !slices.ContainsFunc(a.entries.Images, isOld) {
		return nil
	}
	_, err := a.screen(ctx, a.writer.Images().Relation)
	return err
}

// screen returns how many rows it has deleted from a table.
func (a *logAppend) screen(ctx context.Context, table state.Relation) (deleted int64, err error) {
	screen := a.writer.Screen(table)
	var found int64
	if err := a.Scan(ctx, screen.Count, &found); err != nil || found == 0 {
		return 0, err
	}
	var old, blanked, stripped, dropped int64
	parts := []struct {
		statements []string
		count      *int64
	}{{screen.Deletes, &old}, {screen.Blanks, &blanked}, {screen.Strips, &stripped}, {screen.Drops, &dropped}}
	for _, part := range parts {
		for _, statement := range part.statements {
			rows, err := a.Exec(ctx, statement)
			if err != nil {
				return 0, err
			}
			*part.count += rows
		}
	}
	if old > 0 {
		a.warnf("%s has left out %s of erased keys, from before their erasure.", a.address, diag.Count(old, "row"))
	}
	if blanked > 0 {
		a.warnf("%s has left out %s of erased columns.", a.address, diag.Count(blanked, "value"))
	}
	return old + dropped, nil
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
