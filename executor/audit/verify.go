package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
)

// Check is something that is verified of a table.
type Check string

// The checks.
const (
	Columns      Check = "columns"
	Canonical    Check = "canonical"
	LogEntries   Check = "log"
	Recomputed   Check = "recomputed"
	QueryText    Check = "query"
	SourceCount  Check = "source count"
	SourceValues Check = "source values"
)

// Verdict is how a check has ended.
type Verdict string

// The verdicts. Failed means that the check could not be made, as of now. Skipped means that it does not apply.
const (
	Agrees  Verdict = "ok"
	Differs Verdict = "differs"
	Skipped Verdict = "skipped"
	Failed  Verdict = "failed"
)

// Finding is the result of one check of one table.
type Finding struct {
	Table   hclspec.Address
	Check   Check
	Verdict Verdict
	Detail  string
	// Keys counts those that differ, and Faults holds the first of them.
	Keys   int64
	Faults []Fault
}

// Bad reports whether the finding fails the verification.
func (f Finding) Bad() bool { return f.Verdict == Differs || f.Verdict == Failed }

// Fault is what is wrong with a key from an instant on.
type Fault struct {
	// Key is written as in id=7.
	Key    string
	At     time.Time
	Detail string
}

// Verify checks the promises on a table's stored rows, and names at most so many keys for each.
func (a *Auditor) Verify(ctx context.Context, t Table, limit int) (findings []Finding, err error) {
	plan, err := a.Applied()
	if err != nil {
		return nil, err
	}
	if drift := timeline.Drift(a.Layout, a.State, t.Address, t.Columns); drift != "" {
		return []Finding{{Table: t.Address, Check: Columns, Verdict: Differs, Detail: drift}}, nil
	}
	g := timeline.Generator{Layout: a.Layout, Granularity: plan.Granularity}
	canonical := Finding{Table: t.Address, Check: Canonical}
	findings = append(findings, a.Faults(ctx, canonical, t.Key, g.NonCanonical(t.Schema, limit)))
	log, logged := a.State.Logs[t.Address]
	if logged && !log.Released {
		findings = append(findings, a.countLog(ctx, t.Address, log.Entries))
	}
	typed, reason := Typed(plan, t.Address)
	if typed == nil {
		untyped := Finding{Table: t.Address, Check: Recomputed, Verdict: Failed, Detail: reason}
		if log.Released {
			untyped.Verdict = Skipped
		}
		return append(findings, untyped), ctx.Err()
	}
	// The table is computed from its hidden stages, so it is right only if they are.
	stages := stagesOf(plan, t.Address)
	for _, stage := range stages[:len(stages)-1] {
		if f := a.recompute(ctx, g, stage, limit); f.Bad() {
			f.Table = t.Address
			f.Detail = strings.TrimSuffix(fmt.Sprintf("in %s: %s", g.Timeline(stage.Address), f.Detail), ": ")
			return append(findings, f), ctx.Err()
		}
	}
	findings = append(findings, a.recompute(ctx, g, typed, limit))
	if typed.Query != nil {
		findings = append(findings, textCheck{Auditor: a, generator: g, stages: stages}.run(ctx))
	}
	return findings, ctx.Err()
}

// stagesOf returns the hidden stages of a table that is typed, and then the table.
func stagesOf(plan *planner.Plan, address hclspec.Address) (stages []*timeline.Table) {
	i := slices.IndexFunc(plan.Tables, func(c *planner.Change) bool { return c.Address == address })
	for _, c := range plan.Tables[i].InOrder() {
		if c.Table != nil {
			stages = append(stages, c.Table)
		}
	}
	return stages
}

// recompute compares a stored table with what its inputs give now, as far as it has taken them in.
func (a *Auditor) recompute(ctx context.Context, g timeline.Generator, t *timeline.Table, limit int) Finding {
	f := Finding{Table: t.Address, Check: Recomputed}
	before := t.Backlog(a.State, g.Granularity).Earliest()
	if before.Before(timeline.Forever) {
		f.Detail = "before " + datatype.FormatTime(before) + " only, since it has yet to take in later changes"
	}
	return a.Faults(ctx, f, t.Key, g.Deviations(t, a.State.Tables[t.Address].Consumed[t.Address], before, limit))
}

// Typed returns the definition that a table's stored rows follow, or else the reason why there is none.
func Typed(plan *planner.Plan, address hclspec.Address) (typed *timeline.Table, reason string) {
	for _, table := range plan.Tables {
		for _, c := range table.InOrder() {
			if c.Address != address {
				continue
			}
			if c.Table == nil || c.Action.Builds() {
				return nil, "it awaits an apply: " + c.Reason
			}
			return c.Table, ""
		}
	}
	return nil, "it is no longer updated"
}

func (a *Auditor) countLog(ctx context.Context, address hclspec.Address, captured int64) Finding {
	f := Finding{Table: address, Check: LogEntries, Verdict: Agrees}
	log := a.Layout.Log(address)
	logged, err := a.Count(ctx, log)
	switch {
	case err != nil:
		f.Verdict = Failed
		f.Detail = err.Error()
	case logged != captured:
		f.Verdict = Differs
		f.Detail = fmt.Sprintf("%s has %s, but %s were captured", log, diag.Count(logged, "row"), diag.Number(captured))
	}
	return f
}

// Faults completes a finding from one of timeline's queries for the keys that are at fault.
func (a *Auditor) Faults(ctx context.Context, f Finding, key []string, query string) Finding {
	f.Verdict = Agrees
	err := a.Rows(ctx, query, func(row Row) error {
		f.Verdict = Differs
		f.Keys = number(row[0])
		fault := Fault{Detail: row[1].String, At: instantOf(row[2]), Key: strings.Join(Pairs(key, row[3:]), " ")}
		f.Faults = append(f.Faults, fault)
		return nil
	})
	if err != nil {
		f.Verdict = Failed
		f.Detail = err.Error()
	}
	return f
}
