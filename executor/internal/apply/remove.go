package apply

import (
	"context"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// remove destroys a table whose block is gone, or lets go of it.
func (w *tableWork) remove(ctx context.Context) error {
	if w.change.Action != planner.Destroy {
		return w.release(ctx)
	}
	address := w.change.Address
	drop := conn.Definition{Address: address}
	w.run.WithState(func(st *state.State) { drop.DDL = w.sql.Drop(address, st) })
	drop.Write = func() error {
		if err := w.Store.Forget(ctx, address); err != nil {
			return err
		}
		return w.recordStep(ctx)
	}
	if err := w.Define(ctx, drop); err != nil {
		return err
	}
	w.run.WithState(func(st *state.State) { delete(st.Tables, address) })
	return nil
}

// release keeps a staging table and its log, and stops updating them.
func (w *tableWork) release(ctx context.Context) error {
	address := w.change.Address
	var log state.Log
	w.run.WithState(func(st *state.State) { log = st.Logs[address] })
	log.Released = true
	return w.Commit(ctx, nil, func() error {
		if err := w.Store.SaveLog(ctx, address, log); err != nil {
			return err
		}
		if err := w.Store.SaveDefinition(ctx, address, state.Definition{}); err != nil {
			return err
		}
		if err := w.endRejections(ctx); err != nil {
			return err
		}
		return w.recordStep(ctx)
	})
}
