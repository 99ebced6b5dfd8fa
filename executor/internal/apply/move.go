package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// moveTables renames the plan's tables, each in a transaction of its own. All else is planned on top of that, so it
// reports whether the run can go on.
func (a *applier) moveTables(ctx context.Context) bool {
	for _, change := range a.plan.Tables {
		if change.MovedFrom == (hclspec.Address{}) {
			continue
		}
		m := state.Move{From: change.MovedFrom, To: change.Address}
		step := state.Step{Address: m.To, Action: string(planner.Move), Status: state.Succeeded, Started: time.Now()}
		err := a.move(ctx, m, &step)
		if err != nil {
			a.fail(ctx, &step, fmt.Errorf("move it from %s: %w; the run stops here", m.From, err))
		}
		a.report(step)
		if err != nil {
			return false
		}
	}
	return true
}

func (a *applier) move(ctx context.Context, m state.Move, step *state.Step) error {
	var before *state.State
	a.run.WithState(func(st *state.State) { before = st.Clone() })
	after := before.Moved(a.run.Layout(), m)
	err := a.run.WithRetries(ctx, func(ctx context.Context, s conn.Session) error {
		write := func() error {
			if err := s.Store.SaveMove(ctx, m, before, after); err != nil {
				return err
			}
			return a.run.RecordStep(ctx, s, step)
		}
		return s.Define(ctx, conn.Definition{Address: m.From, DDL: a.run.SQL.Move(m, before), Write: write})
	})
	if err == nil {
		a.run.WithState(func(st *state.State) { *st = *after })
	}
	return err
}
