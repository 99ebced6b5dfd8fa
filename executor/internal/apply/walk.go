package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chronoform/chronoform/executor/internal/capture"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// CaptureAction is the action of a source's step.
const CaptureAction = "capture"

// PostponeAction is the action of a step that Options.Postponed has kept from running.
const PostponeAction = "postpone"

// task is a node of the plan. It starts once its inputs have ended.
type task struct {
	address hclspec.Address
	action  string
	inputs  []hclspec.Address
	// idle means that the plan has nothing for it, so it is reported only if it fails or finds work after all.
	idle bool
	// independent means that it waits for its inputs, but runs even if they fail.
	independent bool
	// perform fills in the step, and records it in the transaction that does the work. It may be nil.
	perform func(context.Context, *state.Step) error

	done chan struct{}
	// failure names the failed task that this one is, or reads. It is set before done closes.
	failure string
	// failedInputs lists those of an independent task that have failed or were skipped.
	failedInputs []hclspec.Address
}

func (a *applier) tasks() (tasks []*task) {
	for _, source := range a.plan.Sources {
		tasks = append(tasks, a.sourceTask(source))
	}
	for _, change := range a.plan.Tables {
		tasks = append(tasks, a.tableTask(*change))
	}
	for _, change := range a.plan.Marts {
		tasks = append(tasks, a.martTask(change))
	}
	return tasks
}

func (a *applier) sourceTask(plan planner.Capture) *task {
	covers := func(address hclspec.Address) bool {
		return slices.ContainsFunc(a.plan.Tables, func(c *planner.Change) bool { return c.Address == address })
	}
	perform := func(ctx context.Context, step *state.Step) error {
		setAside, err := a.sources.Capture(ctx, capture.Task{Run: a.run, Plan: plan, Covers: covers, Step: step})
		a.mu.Lock()
		defer a.mu.Unlock()
		maps.Copy(a.setAside, setAside)
		return err
	}
	return &task{
		address: plan.Address,
		action:  CaptureAction,
		inputs:  plan.After,
		idle:    !plan.HasWork(),
		perform: perform,
	}
}

func (a *applier) tableTask(change planner.Change) *task {
	if change.Action == planner.Move { // That is done, and the rest is as for any other table.
		change.Action = planner.None
		if len(change.Edits) > 0 {
			change.Action = planner.Alter
		}
	}
	t := &task{
		address: change.Address,
		action:  string(change.Action),
		inputs:  slices.Concat(change.DependsOn, change.After),
		idle:    change.Action == planner.None && !change.Blocked,
	}
	switch {
	case change.Error != "":
		t.action = string(planner.Refresh)
		t.perform = func(context.Context, *state.Step) error { return errors.New(change.Error) }
	case !change.Held():
		t.perform = func(ctx context.Context, step *state.Step) error { return a.changeTable(ctx, &change, step) }
	}
	return t
}

func (a *applier) walk(ctx context.Context, tasks []*task) {
	index := map[hclspec.Address]*task{}
	for _, t := range tasks {
		t.done = make(chan struct{})
		index[t.address] = t
	}
	slots := make(chan struct{}, a.options.Parallelism)
	var group sync.WaitGroup
	for _, t := range tasks {
		group.Go(func() {
			defer close(t.done)
			t.awaitInputs(index)
			slots <- struct{}{}
			defer func() { <-slots }()
			a.runTask(ctx, t)
		})
	}
	group.Wait()
}

// awaitInputs waits for those inputs that the plan has, and takes over their failure.
func (t *task) awaitInputs(index map[hclspec.Address]*task) {
	for _, address := range t.inputs {
		input := index[address]
		if input == nil {
			continue
		}
		<-input.done
		switch {
		case input.failure == "":
		case t.independent:
			t.failedInputs = append(t.failedInputs, address)
		default:
			t.failure = input.failure
		}
	}
}

func (a *applier) runTask(ctx context.Context, t *task) {
	step := state.Step{Address: t.address, Action: t.action, Status: state.Running, Started: time.Now()}
	switch cause, isPostponed := a.options.Postponed[t.address]; {
	case isPostponed:
		step.Action = PostponeAction
		step.Status = state.Skipped
		step.Error = cause
		t.failure = fmt.Sprintf("%s has failed", t.address)
	case t.failure != "":
		step.Status = state.Skipped
		step.Error = t.failure
	case t.perform != nil:
		if !t.idle && ctx.Err() == nil {
			a.report(step)
		}
		step.Status = state.Succeeded
		err := t.perform(warehouse.WithTag(ctx, fmt.Sprintf("run=%d table=%s", a.run.ID, t.address)), &step)
		step.Duration = time.Since(step.Started)
		if err != nil {
			a.fail(ctx, &step, err)
			t.failure = fmt.Sprintf("%s %s", t.address, step.Status)
			t.idle = false
		}
	}
	foundWork := step.Action != t.action || step.Inserted > 0
	if !t.idle || foundWork {
		a.report(step)
	}
}
