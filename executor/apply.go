package executor

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/internal/apply"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// DefaultParallelism is how many steps run at once. The warehouse spreads each over its cores, too.
const DefaultParallelism = 4

// CaptureAction is the action of a source's step.
const CaptureAction = apply.CaptureAction

// PostponeAction is that of a step which apply -watch has skipped, because it failed a moment ago.
const PostponeAction = apply.PostponeAction

// ApplyOptions tell how to run an apply. The zero value works.
type ApplyOptions struct {
	Parallelism int
	// Version is recorded with the run.
	Version string
	// Progress is told of each step as it starts, with the status Running, and as it ends. Its calls never overlap.
	Progress func(state.Step)
}

// Result is how an apply went.
type Result struct {
	Run    state.RunID
	Status state.Status
	// Steps is in the order in which they ended.
	Steps    []state.Step
	Duration time.Duration
	// Warnings tell of what went wrong without harm.
	Warnings []string
	// Violations holds the checks that failed, of any severity.
	Violations []Violation
}

// Violation is a check that has failed.
type Violation struct {
	Table    hclspec.Address
	Check    string
	Severity hclspec.Severity
	Over     hclspec.Extent
	// Rule is the check as a plan shows it.
	Rule string
	// Rows counts the versions that fail it. At is the instant at which current references were checked.
	Rows int64
	At   time.Time
	// Samples are the first of those. They are data, so the state and notifications leave them out.
	Columns []expr.Column
	Samples [][]sql.NullString
}

// Summary tells of it without any data.
func (v Violation) Summary() string { return apply.Violation(v).Summary() }

// Apply carries out the plan that Plan returned last. A step that fails skips only what reads it, and shows in the
// result. An error means that the run itself could not be started or recorded.
func (p *Project) Apply(ctx context.Context, plan *planner.Plan, options ApplyOptions) (Result, error) {
	if !p.last.observed(plan) {
		return Result{}, errors.New("this is not the project's last plan, so its sources may have moved on; plan again")
	}
	record := state.Run{Started: time.Now(), Version: options.Version, Command: plan.Request.Command()}
	if p.last.approved != nil && !plan.Request.DataOnly {
		record.PlanSaved = p.last.approved.Made
	}
	run, err := p.conn.Start(ctx, plan, record)
	if err != nil {
		return Result{}, err
	}
	erased := p.conn.State().UnfinishedErasures()
	outcome, err := apply.Apply(ctx, run, p.last.sources, plan, options.internal())
	result := resultOf(run.ID, outcome, run.Warnings(), record.Started)
	if err != nil || result.Status != state.Succeeded || len(erased) == 0 {
		return result, err
	}
	if err := p.last.close(); err != nil {
		return result, err
	}
	warnings, _ := p.finishErasures(ctx, erased, options)
	result.Warnings = append(result.Warnings, warnings...)
	return result, nil
}

func (o ApplyOptions) internal() apply.Options {
	return apply.Options{Parallelism: cmp.Or(o.Parallelism, DefaultParallelism), Progress: o.Progress}
}

func resultOf(run state.RunID, outcome apply.Outcome, warnings []string, started time.Time) Result {
	result := Result{
		Run:      run,
		Status:   outcome.Status,
		Steps:    outcome.Steps,
		Duration: time.Since(started),
		Warnings: warnings,
	}
	for _, v := range outcome.Violations {
		result.Violations = append(result.Violations, Violation(v))
	}
	return result
}

// observed reports whether the planning's sources will deliver what a plan expects of them. They do for its own plan
// and for a copy of that. An earlier plan would log the newer files under the older columns.
func (l *planning) observed(plan *planner.Plan) bool {
	if l == nil || l.plan == nil {
		return false
	}
	sameLog := func(a, b planner.LogChange) bool {
		return a.Address == b.Address && slices.Equal(a.Files, b.Files) &&
			slices.Equal(timeline.LogColumns(a.Shape), timeline.LogColumns(b.Shape))
	}
	for _, wanted := range plan.Sources {
		delivers := func(c planner.Capture) bool {
			return c.Address == wanted.Address && slices.EqualFunc(c.Logs, wanted.Logs, sameLog)
		}
		if !slices.ContainsFunc(l.plan.Sources, delivers) {
			return false
		}
	}
	return true
}
