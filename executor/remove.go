package executor

import (
	"context"
	"errors"

	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// remove destroys a table whose block is gone, or lets go of it.
func (w *tableWork) remove(ctx context.Context) error {
	address := w.change.Address
	if w.change.Action != planner.Destroy {
		var log state.Log
		w.locked(func(st *state.State) { log = st.Logs[address] })
		log.Released = true
		return w.Commit(ctx, nil, func() error {
			return errors.Join(w.store.SaveLog(ctx, address, log), w.store.SaveDefinition(ctx, address, state.Definition{}), w.recordStep(ctx, w.session, w.step))
		})
	}
	var drop dialect.Definitions
	w.locked(func(st *state.State) { drop = w.sql.Drop(address, st) })
	err := w.define(ctx, address, drop, func() error {
		return errors.Join(w.store.Forget(ctx, address), w.recordStep(ctx, w.session, w.step))
	})
	if err == nil {
		w.locked(func(st *state.State) { delete(st.Tables, address) })
	}
	return err
}
