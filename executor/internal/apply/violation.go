package apply

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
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

// Checker runs the checks of one table. It only reads, and so needs no run.
type Checker struct {
	Conn  state.Conn
	SQL   timeline.Generator
	Table *timeline.Table
}

// Run returns the rows within a scope that fail a check. Its Rows is 0 if there is none.
func (r Checker) Run(ctx context.Context, c timeline.Check, scope timeline.CheckScope) (Violation, error) {
	query := r.SQL.Violations(r.Table, c, scope)
	v := Violation{
		Table:    r.Table.Address,
		Check:    c.Name,
		Severity: c.Severity,
		Over:     c.Over,
		Rule:     planner.DescribeCheck(c),
		Columns:  query.Columns,
	}
	if c.Over == hclspec.Current {
		v.At = scope.Through
	}
	err := r.Conn.Query(ctx, query.Query, func(rows *sql.Rows) error {
		sample, targets := make([]sql.NullString, len(query.Columns)), []any{&v.Rows}
		for i := range sample {
			targets = append(targets, &sample[i])
		}
		v.Samples = append(v.Samples, sample)
		return rows.Scan(targets...)
	})
	return v, err
}

// Unjudged tells of the open rows without a match that are too new for a check of references, as the rest of a sentence
// about the check. It is empty if there is none.
func (r Checker) Unjudged(
	ctx context.Context, c timeline.Check, draft string, own, referenced state.Table,
) (string, error) {
	complete := referenced.CompleteThrough
	if !complete.Before(own.CompleteThrough) {
		return "", nil
	}
	c.Over = hclspec.Current
	openRows := timeline.CheckScope{Draft: draft, Passed: complete, Through: timeline.Forever.Add(-time.Microsecond)}
	v, err := r.Run(ctx, c, openRows)
	if err != nil || v.Rows == 0 {
		return "", err
	}
	return fmt.Sprintf("finds no match for %s, but cannot judge until %s is complete past %s",
		diag.Count(v.Rows, "new row"), c.References.Table.Address, datatype.FormatTime(complete)), nil
}

// BothComplete returns the last instant at which references between two tables can be judged. It is zero if there is
// none.
func BothComplete(a, b state.Table) time.Time {
	return slices.MinFunc([]time.Time{a.CompleteThrough, b.CompleteThrough}, time.Time.Compare)
}
