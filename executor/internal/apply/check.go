package apply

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

// Violation is a check that has failed. It converts to executor.Violation, which explains the fields.
type Violation struct {
	Table    hclspec.Address
	Check    string
	Severity hclspec.Severity
	Over     hclspec.Extent
	Rule     string
	Rows     int64
	At       time.Time
	Columns  []expr.Column
	Samples  [][]sql.NullString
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
	for _, c := range w.table.Checks {
		seesAll := w.record.Built == w.run.ID || w.isEdited(c)
		if c.References == nil {
			if seesAll || w.record.Changed == w.run.ID {
				due = append(due, dueCheck{c, timeline.CheckScope{Journaled: !seesAll}})
			}
			continue
		}
		other, last := w.referenced(c), w.record.Checked[c.Name]
		bothComplete := slices.MinFunc([]time.Time{w.record.CompleteThrough, other.CompleteThrough}, time.Time.Compare)
		scope := timeline.CheckScope{Through: bothComplete}
		lastStands := max(w.record.Restated, other.Restated) <= last.Run && !last.Through.After(scope.Through)
		if lastStands && !seesAll {
			scope.Passed = last.Through
		}
		if scope.Through.After(scope.Passed) {
			due = append(due, dueCheck{c, scope})
			checked[c.Name] = state.Checked{Run: w.run.ID, Through: scope.Through}
		} else if !scope.Passed.IsZero() {
			checked[c.Name] = last
		}
	}
	return due, checked
}

// check runs the due checks on the table, or on the draft that is to take its place. All run, so that all failures
// show at once.
func (w *tableWork) check(ctx context.Context, draft string) error {
	checks, checked := w.dueChecks()
	w.record.Checked = checked
	var failures []string
	for _, due := range checks {
		due.scope.Draft = draft
		v, err := w.runCheck(ctx, due)
		if err != nil {
			return err
		}
		if v.Rows == 0 {
			continue
		}
		w.violations = append(w.violations, v)
		if v.Severity == hclspec.Error {
			failures = append(failures, v.Summary())
		}
	}
	if failures != nil {
		return errors.New(strings.Join(failures, "; "))
	}
	return w.warnOfUnchecked(ctx, draft)
}

// warnOfUnchecked tells of open rows without a match that are too new for their check. Behind a table that seldom
// changes they would pass in silence for good.
func (w *tableWork) warnOfUnchecked(ctx context.Context, draft string) error {
	for _, c := range w.table.Checks {
		if c.References == nil || w.record.Changed != w.run.ID && !w.isEdited(c) {
			continue
		}
		complete := w.referenced(c).CompleteThrough
		if !complete.Before(w.record.CompleteThrough) {
			continue
		}
		c.Over = hclspec.Current
		openRows := timeline.CheckScope{
			Draft:   draft,
			Passed:  complete,
			Through: timeline.Forever.Add(-time.Microsecond),
		}
		v, err := w.runCheck(ctx, dueCheck{c, openRows})
		if err != nil {
			return err
		}
		if v.Rows > 0 {
			w.run.Warnf("%s: check %q finds no match for %s, but cannot judge until %s is complete past %s.",
				v.Table, c.Name, diag.Count(v.Rows, "new row"), c.References.Table.Address,
				datatype.FormatTime(complete))
		}
	}
	return nil
}

func (w *tableWork) isEdited(c timeline.Check) bool {
	return slices.Contains(w.change.EditedChecks, c.Name)
}

// referenced returns the record of the table that a check refers to.
func (w *tableWork) referenced(c timeline.Check) state.Table {
	other := w.record
	if address := c.References.Table.Address; address != w.change.Address {
		w.run.WithState(func(st *state.State) { other = st.Tables[address] })
	}
	return other
}

func (w *tableWork) runCheck(ctx context.Context, due dueCheck) (Violation, error) {
	query := w.sql.Violations(w.table, due.Check, due.scope)
	v := Violation{
		Table:    w.change.Address,
		Check:    due.Name,
		Severity: due.Severity,
		Over:     due.Over,
		Rule:     planner.DescribeCheck(due.Check),
		Columns:  query.Columns,
	}
	if due.Over == hclspec.Current {
		v.At = due.scope.Through
	}
	scanSample := func(r *sql.Rows) error {
		sample, targets := make([]sql.NullString, len(query.Columns)), []any{&v.Rows}
		for i := range sample {
			targets = append(targets, &sample[i])
		}
		v.Samples = append(v.Samples, sample)
		return r.Scan(targets...)
	}
	err := w.seek(ctx, due.scope.Journaled)
	if err == nil {
		err = w.Query(ctx, query.Query, scanSample)
	}
	if err != nil {
		return v, fmt.Errorf("check %q: %w", due.Name, err)
	}
	return v, nil
}
