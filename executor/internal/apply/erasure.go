package apply

import (
	"context"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// SpliceErasure takes the keys that an erasure has found on this session out of their staging table, and journals that
// for the tables downstream. The other writes and the step commit with it.
func SpliceErasure(
	ctx context.Context, run *conn.Run, s conn.Session, erasure timeline.Erasure, step *state.Step, write func() error,
) error {
	w := &tableWork{
		script: script{Session: s, sql: run.SQL, step: step},
		run:    run,
		change: &planner.Change{Address: step.Address},
		owner:  step.Address,
	}
	run.WithState(func(st *state.State) { w.stored = st.Tables[step.Address] })
	w.record = w.stored

	found, err := w.runScope(ctx, erasure.Scope())
	if err != nil {
		return err
	}
	step.Keys = found.keys
	noChecks := func() error { return nil }
	if found.keys == 0 {
		return w.commit(ctx, dialect.Definitions{}, write, noChecks)
	}
	refresh := erasure.Refresh(found.earliest)
	if err := w.runSteps(ctx, refresh.Steps); err != nil {
		return err
	}
	writeAll := func() error {
		if err := write(); err != nil {
			return err
		}
		return w.splice(ctx, refresh)
	}
	return w.commit(ctx, dialect.Definitions{}, writeAll, noChecks)
}
