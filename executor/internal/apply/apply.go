// Package apply carries out a plan: it walks the plan's tasks, runs the statements that the planner has compiled, and
// runs the checks and records their results. It knows no operator, and never writes to the plan.
//
// It may import brief, capture, conn, the warehouses, the planner and what those import, but no source.
package apply

import (
	"context"
	"strings"
	"sync"

	"github.com/chronoform/chronoform/executor/internal/capture"
	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Options tell how to carry out a plan.
type Options struct {
	// Parallelism is how many tasks run at once.
	Parallelism int
	// Progress, if not nil, is told of each step as it starts and as it ends. Its calls never overlap.
	Progress func(state.Step)
	// OnlyWarn lists the tables that no check may hold back in this run.
	OnlyWarn []hclspec.Address
	// Postponed holds what has failed in an earlier run and is not tried in this one, with the cause. It is skipped
	// with all that reads it, and the run does not fail for that.
	Postponed map[hclspec.Address]string
}

// Outcome is how an apply went.
type Outcome struct {
	Status state.Status
	// Steps is in the order in which they ended.
	Steps      []state.Step
	Violations []Violation
}

// applier is an apply under way.
type applier struct {
	run     *conn.Run
	sources *capture.Sources
	plan    *planner.Plan
	options Options
	// rejections holds those that earlier runs have left. No task changes it.
	rejections map[hclspec.Address][]state.CheckResult

	// mu guards the calls of Progress, and the fields below.
	mu      sync.Mutex
	outcome Outcome
	// setAside holds the staging tables whose capture has failed, while that of their source has not.
	setAside map[hclspec.Address]error
}

// Apply carries out a plan within a run, and finishes the run. A step that fails skips only what reads it, and shows
// in the outcome. An error means that the run's end could not be recorded.
func Apply(
	ctx context.Context, run *conn.Run, sources *capture.Sources, plan *planner.Plan, options Options,
) (Outcome, error) {
	a := &applier{run: run, sources: sources, plan: plan, options: options, setAside: map[hclspec.Address]error{}}
	ctx = run.Tag(ctx)
	if moved := a.moveTables(ctx); moved {
		a.loadRejections(ctx)
		a.walk(ctx, a.tasks())
	}

	outcome := a.outcome
	outcome.Status = state.Succeeded
	var failures []string
	for _, step := range outcome.Steps {
		if step.Status == state.Failed || step.Status == state.Interrupted {
			outcome.Status = step.Status
		}
		if step.Status == state.Failed {
			failures = append(failures, step.Address.String()+": "+step.Error)
		}
	}
	return outcome, run.Finish(ctx, outcome.Status, strings.Join(failures, "\n"), outcome.Steps)
}

// report tells of a step that starts or has ended.
func (a *applier) report(step state.Step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if step.Status != state.Running {
		a.outcome.Steps = append(a.outcome.Steps, step)
	}
	if a.options.Progress != nil {
		a.options.Progress(step)
	}
}

// fail marks a step as failed, or as interrupted if that is why.
func (a *applier) fail(ctx context.Context, step *state.Step, err error) {
	step.Counts = state.Counts{}
	if step.Action == string(planner.None) { // It has found work after all.
		step.Action = string(planner.Refresh)
	}
	if ctx.Err() != nil {
		step.Status = state.Interrupted
		return
	}
	step.Status = state.Failed
	step.Error = a.run.Redact(err.Error())
}
