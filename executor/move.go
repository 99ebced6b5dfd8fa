package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// move renames the plan's tables, each in a transaction of its own. All else is planned on top of
// that, so it reports whether the run can go on.
func (r *run) move(ctx context.Context, plan *planner.Plan) bool {
	for _, change := range plan.Tables {
		m := state.Move{From: change.MovedFrom, To: change.Address}
		if m.From.Name == "" {
			continue
		}
		step, moved := state.Step{Address: m.To, Action: string(planner.Move), Status: state.Succeeded, Started: time.Now()}, r.state.Moved(r.Layout(), m)
		err := r.withRetries(ctx, func(ctx context.Context, s session) error {
			return s.define(ctx, m.From, r.sql.Move(m, r.state), func() error {
				if err := s.store.SaveMove(ctx, m, r.state, moved); err != nil {
					return err
				}
				return r.recordStep(ctx, s, &step)
			})
		})
		if err != nil {
			r.fail(ctx, &step, fmt.Errorf("move it from %s: %w; the run stops here", m.From, err))
		}
		if r.report(step); err != nil {
			return false
		}
		r.state = moved
	}
	return true
}
