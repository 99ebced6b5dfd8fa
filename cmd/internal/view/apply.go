package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Applied reports an apply's errors and warnings, and sums it up.
func (v *View) Applied(result executor.Result, plan *planner.Plan) {
	if v.events {
		v.out.emitResult(result)
		return
	}
	v.Problems(result, plan.Sources)
	headline := v.out.good.Render("Apply complete:")
	if result.Status != state.Succeeded {
		headline = v.out.bad.Render("Apply " + string(result.Status) + ":")
	}
	v.out.printf("\n%s %s (run %d, %s).\n", headline, countSteps(result.Steps), result.Run, Duration(result.Duration))
}

// Problems reports a run's errors and warnings, but for those that were shown with the plan of these sources.
func (v *View) Problems(result executor.Result, sources []planner.Capture) {
	for _, step := range result.Steps {
		if step.Status != state.Failed || shownWithPlan(step.Address, sources) {
			continue
		}
		outcome := " failed, and is as it was"
		if step.Address.Layer == hclspec.LayerMart { // Its error tells what has been applied.
			outcome = " failed"
		}
		title := v.err.bold.Render(step.Address.String() + outcome)
		v.err.printf("\n%s %s\n\n%s\n", v.err.bad.Render("Error:"), title, paragraph(step.Error, "  "))
		v.failedChecks(result.Violations, step.Address)
	}
	warningLabel := v.err.changed.Render("Warning:")
	for _, violation := range result.Violations {
		if violation.Severity == hclspec.Warn {
			v.err.printf("\n%s %s: %s\n", warningLabel, violation.Table, escape(violation.Summary()))
			v.err.violation(violation)
		}
	}
	for _, warning := range result.Warnings {
		v.err.printf("\n%s %s\n", warningLabel, escape(warning))
	}
}

// shownWithPlan reports whether planning has found the error of a source or a table. It is then not printed again.
func shownWithPlan(address hclspec.Address, sources []planner.Capture) bool {
	return slices.ContainsFunc(sources, func(c planner.Capture) bool {
		return c.Address == address && c.Error != "" || c.SetAside[address] != ""
	})
}

// countSteps writes how the steps have ended, as in "2 created, 1 failed". It leaves out the captures that succeeded.
func countSteps(steps []state.Step) string {
	counts := map[string]int{}
	for _, step := range steps {
		if step.Status == state.Succeeded {
			counts[participle(planner.Action(step.Action))]++
		} else {
			counts[string(step.Status)]++
		}
	}
	var outcomes []string
	for _, verb := range verbs {
		outcomes = append(outcomes, verb.done)
	}
	outcomes = append(outcomes, string(state.Failed), string(state.Interrupted), string(state.Skipped))
	var parts []string
	for _, name := range outcomes {
		if counts[name] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
		}
	}
	if len(parts) == 0 {
		return "nothing changed"
	}
	return strings.Join(parts, ", ")
}
