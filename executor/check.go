package executor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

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
func (v Violation) Summary() string {
	text := fmt.Sprintf("check %q fails for %s", v.Check, diag.Count(v.Rows, "row"))
	if !v.At.IsZero() {
		text += " at " + datatype.FormatTime(v.At)
	}
	return text
}

// dueCheck is a check with the part of the table that it has yet to see.
type dueCheck struct {
	timeline.Check
	scope timeline.CheckScope
}

// dueChecks returns the checks to run on the record as it stands, and how far they will then have passed.
func (w *tableWork) dueChecks() (due []dueCheck, checked map[string]state.Checked) {
	checked = map[string]state.Checked{}
	for _, c := range w.change.Table.Checks {
		whole := w.record.Built == w.id || w.edits(c)
		if c.References == nil {
			if whole || w.record.Changed == w.id {
				due = append(due, dueCheck{c, timeline.CheckScope{Journaled: !whole}})
			}
			continue
		}
		other, last := w.referenced(c), w.record.Checked[c.Name]
		scope := timeline.CheckScope{Through: slices.MinFunc([]time.Time{w.record.CompleteThrough, other.CompleteThrough}, time.Time.Compare)}
		if !whole && max(w.record.Restated, other.Restated) <= last.Run && !last.Through.After(scope.Through) {
			scope.Passed = last.Through
		}
		if scope.Through.After(scope.Passed) {
			due, checked[c.Name] = append(due, dueCheck{c, scope}), state.Checked{Run: w.id, Through: scope.Through}
		} else if !scope.Passed.IsZero() {
			checked[c.Name] = last
		}
	}
	return due, checked
}

// awaitsCheck reports whether a table that it references has moved on.
func (w *tableWork) awaitsCheck() bool {
	due, _ := w.dueChecks()
	return len(due) > 0
}

// check runs the due checks on the table, or on the draft that is to take its place. All run, so that all failures show at once.
func (w *tableWork) check(ctx context.Context, draft string) error {
	var failures []string
	var checks []dueCheck
	checks, w.record.Checked = w.dueChecks()
	for _, due := range checks {
		due.scope.Draft = draft
		v, err := w.runCheck(ctx, due)
		if err != nil {
			return fmt.Errorf("check %q: %w", due.Name, err)
		} else if v.Rows == 0 {
			continue
		}
		if w.violations = append(w.violations, v); v.Severity == hclspec.Error {
			failures = append(failures, v.Summary())
		}
	}
	if failures != nil {
		return errors.New(strings.Join(failures, "; "))
	}
	return w.warnOfUnchecked(ctx, draft)
}

// warnOfUnchecked tells of open rows without a match that are too new for their check. Behind a table that
// seldom changes they would pass in silence for good.
func (w *tableWork) warnOfUnchecked(ctx context.Context, draft string) error {
	for _, c := range w.change.Table.Checks {
		if c.References == nil || w.record.Changed != w.id && !w.edits(c) {
			continue
		}
		other := w.referenced(c).CompleteThrough
		if !other.Before(w.record.CompleteThrough) {
			continue
		}
		c.Over = hclspec.Current
		v, err := w.runCheck(ctx, dueCheck{c, timeline.CheckScope{Draft: draft, Passed: other, Through: timeline.Forever.Add(-time.Microsecond)}})
		if err != nil {
			return fmt.Errorf("check %q: %w", c.Name, err)
		} else if v.Rows > 0 {
			w.warn(fmt.Sprintf("%s: check %q finds no match for %s, but cannot judge until %s is complete past %s.",
				v.Table, c.Name, diag.Count(v.Rows, "new row"), c.References.Table.Address, datatype.FormatTime(other)))
		}
	}
	return nil
}

func (w *tableWork) edits(c timeline.Check) bool {
	return slices.ContainsFunc(w.change.Edits, func(e planner.Edit) bool { return e.Name == planner.CheckPrefix+c.Name })
}

func (w *tableWork) referenced(c timeline.Check) state.Table {
	other := w.record
	if address := c.References.Table.Address; address != w.change.Address {
		w.locked(func(st *state.State) { other = st.Tables[address] })
	}
	return other
}

func (w *tableWork) runCheck(ctx context.Context, due dueCheck) (Violation, error) {
	query := w.sql.Violations(w.change.Table, due.Check, due.scope)
	v := Violation{Table: w.change.Address, Check: due.Name, Severity: due.Severity, Over: due.Over, Rule: planner.DescribeCheck(due.Check), Columns: query.Columns}
	if due.Over == hclspec.Current {
		v.At = due.scope.Through
	}
	if err := w.seek(ctx, due.scope.Journaled); err != nil {
		return v, err
	}
	err := w.Query(ctx, query.Query, func(r *sql.Rows) error {
		sample, targets := make([]sql.NullString, len(query.Columns)), []any{&v.Rows}
		for i := range sample {
			targets = append(targets, &sample[i])
		}
		v.Samples = append(v.Samples, sample)
		return r.Scan(targets...)
	})
	return v, err
}
