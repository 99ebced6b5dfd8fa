package conn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Run is a run under way. It is safe for concurrent use.
type Run struct {
	*Conn
	ID  state.RunID
	SQL timeline.Generator

	// recording guards start, which writes the start of the run, and is nil once that has committed.
	recording sync.Mutex
	start     func(context.Context, state.Store) error
	// advancing is held while advances are saved.
	advancing sync.Mutex

	// mu guards the fields below.
	mu sync.Mutex
	// committed is the state with what the run has committed of its tables and logs so far, and with the advances.
	committed *state.State
	// advances holds those that are yet to be saved.
	advances []state.Advance[state.Table]
	warnings []string
}

// Start records the start of a run that carries out a plan. It creates the warehouse and its state if need be, and
// refuses a plan that no longer holds. It fills in the record's id and actor.
func (c *Conn) Start(ctx context.Context, plan *planner.Plan, record state.Run) (*Run, error) {
	r, err := c.StartUnrecorded(ctx, plan, record)
	if err != nil {
		return nil, err
	}
	return r, r.Record(ctx)
}

// StartUnrecorded is Start for a run that may turn out to have nothing to do. Until Record is called, it may store
// nothing that has its id, which the next run would get too.
func (c *Conn) StartUnrecorded(ctx context.Context, plan *planner.Plan, record state.Run) (*Run, error) {
	if plan.Request.Offline {
		return nil, errors.New("the plan was made without its sources; save it, and apply the file")
	}
	if err := c.Lock(ctx); err != nil {
		return nil, err
	}
	if c.state.ID != plan.StateID || c.state.LastRun != plan.LastRun {
		return nil, errors.New("another apply has changed the warehouse since this plan was made; apply again")
	}
	if err := c.CompleteState(ctx); err != nil {
		return nil, err
	}

	record.ID = c.state.LastRun + 1
	record.Actor = Actor()
	r := &Run{
		Conn:      c,
		ID:        record.ID,
		SQL:       timeline.Generator{Layout: c.Layout(), Granularity: plan.Granularity, Run: record.ID},
		committed: c.state.Clone(),
	}
	hasNewDates := !plan.Dates.Today.IsZero() && !plan.Dates.Equal(c.state.Dates)
	if hasNewDates {
		r.committed.Dates = plan.Dates
	}
	c.outdated = true
	r.start = func(ctx context.Context, store state.Store) error {
		// The captures run side by side, and would conflict over the format's one row.
		if format := plan.Format(); format > c.state.Format {
			if err := store.RaiseFormat(ctx, format); err != nil {
				return err
			}
		}
		if hasNewDates {
			if err := store.SaveDates(ctx, plan.Dates); err != nil {
				return err
			}
		}
		return store.StartRun(ctx, record)
	}
	return r, nil
}

// Record writes the start of the run, unless that is done. It must not be called within a transaction.
func (r *Run) Record(ctx context.Context) error {
	r.recording.Lock()
	defer r.recording.Unlock()
	if r.start == nil {
		return nil
	}
	if err := r.WriteState(r.Tag(ctx), r.start); err != nil {
		return err
	}
	r.start = nil
	return nil
}

// IsRecorded reports whether the start of the run is written.
func (r *Run) IsRecorded() bool {
	r.recording.Lock()
	defer r.recording.Unlock()
	return r.start == nil
}

// Lock makes sure that the lock is held and the state is current. It creates the warehouse if need be.
func (c *Conn) Lock(ctx context.Context) error {
	if c.wanted != warehouse.Write {
		return errors.New("the project was opened for reading")
	}
	if c.access == warehouse.Write {
		return c.CatchUp(ctx)
	}
	if err := c.Close(); err != nil {
		return err
	}
	c.Warehouse = nil
	return c.connect(ctx, warehouse.Options{Access: warehouse.Write, Create: true})
}

// CompleteState creates the state's tables that are missing. The lock must be held.
func (c *Conn) CompleteState(ctx context.Context) error {
	if c.Layout().IsWhole(c.state) {
		return nil
	}
	return c.WithRetries(ctx, c.createState)
}

func (c *Conn) createState(ctx context.Context, s Session) error {
	existing, err := s.Store.Schemas(ctx)
	if err == nil {
		err = s.Commit(ctx, s.Store.Definitions(existing), NoWrites)
	}
	if err != nil {
		return fmt.Errorf("create the state: %w", err)
	}
	return c.load(ctx, s)
}

// Tag marks the statements of a context as the run's, for a warehouse that records that.
func (r *Run) Tag(ctx context.Context) context.Context {
	return warehouse.WithTag(ctx, fmt.Sprintf("run=%d", r.ID))
}

// WithState calls use with the run's state, which it may change to follow a commit. It must not keep the maps.
func (r *Run) WithState(use func(*state.State)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(r.committed)
}

// Redact takes the project's secrets out of a message.
func (r *Run) Redact(message string) string { return r.config.Redact(message) }

// Warnf tells of something that went wrong without harm.
func (r *Run) Warnf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, r.Redact(fmt.Sprintf(format, args...)))
}

// Warnings returns them all, once the run's work has ended.
func (r *Run) Warnings() []string { return r.warnings }

// RecordStep writes a step that is about to commit.
func (r *Run) RecordStep(ctx context.Context, s Session, step *state.Step) error {
	step.Duration = time.Since(step.Started)
	return s.Store.RecordStep(ctx, r.ID, *step)
}
