package impact

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/timeline"
)

// comparison compares the two variants of one table. A table that is created or destroyed has only one.
type comparison struct {
	session       conn.Session
	sql           timeline.Generator
	before, after *timeline.Variant
	samples       int
}

func (c comparison) run(ctx context.Context) (*Table, error) {
	before, err := c.totals(ctx, c.before)
	if err != nil {
		return nil, err
	}
	after, err := c.totals(ctx, c.after)
	if err != nil {
		return nil, err
	}
	t := &Table{Added: after.open, Deleted: before.open, Columns: columnsOf(before, after)}
	switch {
	case c.before == nil:
		t.From = after.start
		err = c.sample(ctx, t, t.Added, c.sql.Sample(*c.after, c.samples), nil, after.columns)
	case c.after == nil:
		t.From = before.start
		err = c.sample(ctx, t, t.Deleted, c.sql.Sample(*c.before, c.samples), before.columns, nil)
	default:
		err = c.compare(ctx, t, before, after)
	}
	return t, err
}

func (c comparison) compare(ctx context.Context, t *Table, before, after totals) error {
	queries := c.sql.Compare(*c.before, *c.after)
	t.Rekeyed = !queries.Paired

	var kept int64
	var known sql.NullTime
	targets := []any{&kept, &t.Changed, &known}
	for _, shared := range queries.Shared {
		i := slices.IndexFunc(t.Columns, func(column Column) bool { return column.Name == shared.Name })
		targets = append(targets, &t.Columns[i].Changed)
	}
	if err := c.session.Scan(ctx, queries.Pairs(), targets...); err != nil {
		return err
	}
	t.Added -= kept
	t.Deleted -= kept

	var err error
	if t.From, err = c.firstDifference(ctx, queries, t, instant(known), before, after); err != nil {
		return err
	}
	if t.From == nil { // Any difference above is one of hidden key columns, which no reader sees.
		*t = Table{Columns: columnsOf(before, after)}
		return nil
	}

	if err := c.sample(ctx, t, t.Added, queries.Added(c.samples), nil, after.columns); err != nil {
		return err
	}
	if err := c.sample(ctx, t, t.Changed, queries.Changed(c.samples), before.columns, after.columns); err != nil {
		return err
	}
	return c.sample(ctx, t, t.Deleted, queries.Deleted(c.samples), before.columns, nil)
}

// firstDifference returns nil if there is none. To search all history costs about as much as to build it, so it first
// tries what the open rows suggest: that nothing differs, or that something does early on.
func (c comparison) firstDifference(
	ctx context.Context, queries timeline.Comparison, open *Table, known *time.Time, before, after totals,
) (*time.Time, error) {
	searchBefore := func(end time.Time) (*time.Time, error) {
		var first sql.NullTime
		err := c.session.Scan(ctx, queries.FirstDifference(end), &first)
		return instant(first), err
	}
	isSameNow := open.Added+open.Changed+open.Deleted == 0
	if isSameNow && queries.Paired && before.versions == after.versions {
		var identical int64
		if err := c.session.Scan(ctx, queries.Identical(), &identical); err != nil || identical == after.versions {
			return nil, err
		}
	}
	end := *cmp.Or(known, &timeline.Forever)
	if early := before.early(); !isSameNow && early.Before(end) {
		if first, err := searchBefore(early); first != nil || err != nil {
			return first, err
		}
	}
	first, err := searchBefore(end)
	return cmp.Or(first, known), err
}

// totals sums up one variant. It is zero for one that does not exist.
type totals struct {
	columns        []string
	versions, open int64
	// start and latest are those of the first version and of the last. They are nil if there is none.
	start, latest *time.Time
	sums          map[string]json.Number
}

// early returns the end of a small first part of the history.
func (t totals) early() time.Time {
	if t.start == nil {
		return timeline.Forever
	}
	const parts = 16
	return time.Unix(t.start.Unix()+(t.latest.Unix()-t.start.Unix())/parts+1, 0).UTC()
}

func (c comparison) totals(ctx context.Context, variant *timeline.Variant) (totals, error) {
	if variant == nil {
		return totals{}, nil
	}
	t := totals{
		columns: variant.VisibleNames(),
		sums:    map[string]json.Number{},
	}
	query, summed := c.sql.Totals(*variant)
	var start, latest sql.NullTime
	sums := make([]string, len(summed))
	err := c.session.Scan(ctx, query, append([]any{&t.versions, &t.open, &start, &latest}, pointersTo(sums)...)...)
	t.start = instant(start)
	t.latest = instant(latest)
	for i, column := range summed {
		t.sums[column.Name] = number(sums[i], column.Type)
	}
	return t, err
}

// number returns a sum as JSON can hold it, and nothing for one that is not finite.
func number(text string, of datatype.Type) json.Number {
	if of.Exact() {
		return json.Number(text)
	}
	sum, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(sum) || math.IsInf(sum, 0) {
		return ""
	}
	const digits = 12 // The later ones depend on the order of addition.
	return json.Number(strconv.FormatFloat(sum, 'g', digits, 64))
}

func instant(t sql.NullTime) *time.Time {
	if !t.Valid {
		return nil
	}
	return new(t.Time.UTC())
}

// columnsOf lists the new variant's columns, and then those that are dropped.
func columnsOf(before, after totals) (columns []Column) {
	add := func(name string) {
		columns = append(columns, Column{
			Name:    name,
			New:     !slices.Contains(before.columns, name),
			Dropped: !slices.Contains(after.columns, name),
			OldSum:  before.sums[name],
			NewSum:  after.sums[name],
		})
	}
	for _, name := range after.columns {
		add(name)
	}
	for _, name := range before.columns {
		if !slices.Contains(after.columns, name) {
			add(name)
		}
	}
	return columns
}

// sample adds the rows of a query that has the old columns and then the new ones, if any are wanted and there are any.
func (c comparison) sample(ctx context.Context, t *Table, count int64, query string, before, after []string) error {
	if c.samples == 0 || count == 0 {
		return nil
	}
	return c.session.Query(ctx, query, func(rows *sql.Rows) error {
		values := make([]*string, len(before)+len(after))
		err := rows.Scan(pointersTo(values)...)
		t.Samples = append(t.Samples, Sample{Old: rowOf(before, values), New: rowOf(after, values[len(before):])})
		return err
	})
}

func rowOf(columns []string, values []*string) Row {
	if columns == nil {
		return nil
	}
	row := Row{}
	for i, name := range columns {
		row[name] = values[i]
	}
	return row
}

func pointersTo[T any](values []T) []any {
	targets := make([]any, len(values))
	for i := range values {
		targets[i] = &values[i]
	}
	return targets
}
