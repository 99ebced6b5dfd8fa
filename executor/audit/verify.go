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
	"github.com/chronoform/chronoform/state"
)

// Check is something that is verified of a table.
type Check string

// The checks.
const (
	Columns      Check = "columns"
	Canonical    Check = "canonical"
	LogEntries   Check = "log"
	Recomputed   Check = "recomputed"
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
	findings = append(findings, a.Faults(ctx, Finding{Table: t.Address, Check: Canonical}, t.Key, g.NonCanonical(t.Schema, limit)))
	if log, logged := a.State.Logs[t.Address]; logged && !log.Released {
		findings = append(findings, a.countLog(ctx, t.Address, log.Entries))
	}
	recomputed := Finding{Table: t.Address, Check: Recomputed}
	typed, obstacle := Typed(plan, t.Address)
	if typed == nil {
		if recomputed.Verdict, recomputed.Detail = Failed, obstacle; a.State.Logs[t.Address].Released {
			recomputed.Verdict = Skipped
		}
		return append(findings, recomputed), ctx.Err()
	}
	before := a.caughtUpBefore(typed)
	if before.Before(timeline.Forever) {
		recomputed.Detail = "before " + datatype.FormatTime(before) + " only, since it has yet to take in later changes"
	}
	return append(findings, a.Faults(ctx, recomputed, t.Key, g.Deviations(typed, a.State.Tables[t.Address].Consumed[t.Address], before, limit))), ctx.Err()
}

// Typed returns the definition that a table's stored rows follow, or else why there is none.
func Typed(plan *planner.Plan, address hclspec.Address) (typed *timeline.Table, obstacle string) {
	i := slices.IndexFunc(plan.Tables, func(c *planner.Change) bool { return c.Address == address })
	switch {
	case i < 0:
		return nil, "it is no longer updated"
	case plan.Tables[i].Table == nil || plan.Tables[i].Action.Builds():
		return nil, "it awaits an apply: " + plan.Tables[i].Reason
	}
	return plan.Tables[i].Table, ""
}

// caughtUpBefore returns the first instant at which a table's inputs have changes that it lacks, or Forever.
func (a *Auditor) caughtUpBefore(t *timeline.Table) time.Time {
	cuts := state.Cuts{{From: timeline.Forever}}
	for _, in := range t.Inputs() {
		cuts = append(cuts, a.State.Tables[in.Address].Unread(a.State.Tables[t.Address].Consumed[in.Address])...)
	}
	return cuts.Earliest()
}

func (a *Auditor) countLog(ctx context.Context, address hclspec.Address, captured int64) Finding {
	f := Finding{Table: address, Check: LogEntries, Verdict: Agrees}
	if logged, err := a.Count(ctx, a.Layout.Log(address)); err != nil {
		f.Verdict, f.Detail = Failed, err.Error()
	} else if logged != captured {
		f.Verdict, f.Detail = Differs, fmt.Sprintf("%s has %s, but %s were captured", a.Layout.Log(address), diag.Count(logged, "row"), diag.Number(captured))
	}
	return f
}

// Faults completes a finding from one of timeline's queries for the keys that are at fault.
func (a *Auditor) Faults(ctx context.Context, f Finding, key []string, query string) Finding {
	f.Verdict = Agrees
	err := a.Rows(ctx, query, func(row Row) error {
		f.Verdict, f.Keys = Differs, number(row[0])
		f.Faults = append(f.Faults, Fault{strings.Join(Pairs(key, row[3:]), " "), instantOf(row[2]), row[1].String})
		return nil
	})
	if err != nil {
		f.Verdict, f.Detail = Failed, err.Error()
	}
	return f
}
