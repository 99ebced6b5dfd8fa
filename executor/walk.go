package executor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// CaptureAction is the action of a source's step.
const CaptureAction = "capture"

// task is a node of the plan. Tasks start once their inputs have ended.
type task struct {
	address hclspec.Address
	action  string
	inputs  []hclspec.Address
	// idle means that the plan has nothing for it, so it is reported only if it fails or finds work after all.
	idle bool
	// perform fills in the step, and records it in the transaction that does the work. It may be nil.
	perform func(context.Context, session, *state.Step) error

	done chan struct{}
	// failure names the failed task that this one is, or reads. It is set before done closes.
	failure string
}

func (r *run) tasks(plan *planner.Plan) (tasks []*task) {
	for _, capture := range plan.Sources {
		tasks = append(tasks, &task{address: capture.Address, action: CaptureAction, inputs: capture.After, idle: !capture.HasWork(),
			perform: func(ctx context.Context, s session, step *state.Step) error { return r.capture(ctx, s, capture, step) }})
	}
	for _, change := range plan.Tables {
		t := &task{address: change.Address, action: string(change.Action), inputs: slices.Concat(change.DependsOn, change.After)}
		if change.Action == planner.Move { // That is done, and the rest is as for any other table.
			change = new(*change)
			if change.Action = planner.None; len(change.Edits) > 0 {
				change.Action = planner.Alter
			}
			t.action = string(change.Action)
		}
		if change.Error != "" {
			t.action = string(planner.Refresh)
		}
		if t.idle = change.Action == planner.None && !change.Blocked; !change.Held() || change.Error != "" {
			t.perform = func(ctx context.Context, s session, step *state.Step) error {
				return r.changeTable(ctx, s, change, step)
			}
		}
		tasks = append(tasks, t)
	}
	return tasks
}

func (r *run) walk(ctx context.Context, tasks []*task, parallelism int) {
	index := map[hclspec.Address]*task{}
	for _, t := range tasks {
		t.done, index[t.address] = make(chan struct{}), t
	}
	slots := make(chan struct{}, parallelism)
	var group sync.WaitGroup
	for _, t := range tasks {
		group.Go(func() {
			defer close(t.done)
			for _, address := range t.inputs {
				if input := index[address]; input != nil {
					if <-input.done; input.failure != "" {
						t.failure = input.failure
					}
				}
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			r.runTask(ctx, t)
		})
	}
	group.Wait()
}

func (r *run) runTask(ctx context.Context, t *task) {
	step := state.Step{Address: t.address, Action: t.action, Status: state.Running, Started: time.Now()}
	switch {
	case t.failure != "":
		step.Status, step.Error = state.Skipped, t.failure
	case t.perform != nil:
		if !t.idle && ctx.Err() == nil {
			r.report(step)
		}
		step.Status = state.Succeeded
		with, fresh := r.withRetries, step
		if t.action == CaptureAction { // A source is read once per plan.
			with = r.withSession
		}
		err := with(warehouse.WithTag(ctx, fmt.Sprintf("run=%d table=%s", r.id, t.address)), func(ctx context.Context, s session) error {
			step = fresh
			return t.perform(ctx, s, &step)
		})
		if step.Duration = time.Since(step.Started); err != nil {
			r.fail(ctx, &step, err)
			t.failure, t.idle = fmt.Sprintf("%s %s", t.address, step.Status), false
		}
	}
	if !t.idle || step.Action != t.action || step.Inserted > 0 {
		r.report(step)
	}
}

func (r *run) fail(ctx context.Context, step *state.Step, err error) {
	step.Status, step.Error, step.Counts = state.Failed, r.config.Redact(err.Error()), state.Counts{}
	if step.Action == string(planner.None) { // It has found work after all.
		step.Action = string(planner.Refresh)
	}
	if ctx.Err() != nil {
		step.Status, step.Error = state.Interrupted, ""
	}
}

func (r *run) report(step state.Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if step.Status != state.Running {
		r.steps = append(r.steps, step)
	}
	if r.progress != nil {
		r.progress(step)
	}
}

func (r *run) warn(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, r.config.Redact(message))
}

// recordStep writes a step that is about to commit.
func (r *run) recordStep(ctx context.Context, s session, step *state.Step) error {
	step.Duration = time.Since(step.Started)
	return s.store.RecordStep(ctx, r.id, *step)
}

// locked runs a function that reads or changes the state in memory.
func (r *run) locked(use func(*state.State)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(r.state)
}
