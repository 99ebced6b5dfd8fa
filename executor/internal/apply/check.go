package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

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
		scope := timeline.CheckScope{Through: BothComplete(w.record, other)}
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

// hasNews reports whether a due check can find anything that it has not found before. One of references cannot if
// neither table has changed since the instant through which it has run. If rows fail it, each recorded run says so.
func (w *tableWork) hasNews(due dueCheck) bool {
	if due.References == nil || due.scope.Passed.IsZero() {
		return true
	}
	var last time.Time
	w.run.WithState(func(st *state.State) {
		last = w.lastChange(st, w.change.Address, due.References.Table.Address)
	})
	return last.After(due.scope.Passed) || w.stored.Tallies[due.Name].Rows > 0 && w.run.IsRecorded()
}

// lastChange returns an instant after which no version of these tables starts or ends.
func (w *tableWork) lastChange(st *state.State, tables ...hclspec.Address) (last time.Time) {
	for i := 0; i < len(tables); i++ {
		record := st.Tables[tables[i]]
		own := w.sql.Granularity.Ceil(st.Logs[tables[i]].History().To)
		if !record.Days.Empty() {
			own = (&timeline.Calendar{Zone: st.Dates.Zone}).Midnight(record.Days.To)
		}
		if own.After(last) {
			last = own
		}
		for input := range record.Consumed {
			if !slices.Contains(tables, input) {
				tables = append(tables, input)
			}
		}
	}
	return last
}

// check runs the due checks on the table, or on the draft that is to take its place. All run, so that all failures
// show at once. If the table may commit, it counts the rows that still fail.
func (w *tableWork) check(ctx context.Context, draft string) error {
	checks, checked := w.dueChecks()
	w.record.Checked = checked
	w.hasChecked = len(checks) > 0 || w.lacksTally()
	found := map[string]finding{}
	var failures []string
	for _, due := range checks {
		due.scope.Draft = draft
		v, err := w.runCheck(ctx, due)
		if err != nil {
			return err
		}
		found[due.Name] = finding{scope: due.scope, rows: v.Rows}
		if v.Rows == 0 {
			continue
		}
		if w.onlyWarns {
			v.Severity = hclspec.Warn
		}
		w.violations = append(w.violations, v)
		if v.Severity == hclspec.Error {
			failures = append(failures, v.Summary())
		}
	}
	if failures != nil {
		return errors.New(strings.Join(failures, "; "))
	}
	if err := w.tally(ctx, draft, found); err != nil {
		return err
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
		if err := w.seek(ctx, false); err != nil {
			return err
		}
		checker := Checker{Conn: w.Session, SQL: w.sql, Table: w.table}
		note, err := checker.Unjudged(ctx, c, draft, w.record, w.referenced(c))
		if err != nil {
			return fmt.Errorf("check %q: %w", c.Name, err)
		}
		if note != "" {
			w.run.Warnf("%s: check %q %s.", w.change.Address, c.Name, note)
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
	var v Violation
	err := w.seek(ctx, due.scope.Journaled)
	if err == nil {
		v, err = Checker{Conn: w.Session, SQL: w.sql, Table: w.table}.Run(ctx, due.Check, due.scope)
	}
	if err != nil {
		return v, fmt.Errorf("check %q: %w", due.Name, err)
	}
	return v, nil
}
