package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
)

// Difference is a key's rows at two instants. One of them may be nil.
type Difference struct{ Old, New Row }

// Action tells what has happened in between, all in all.
func (d Difference) Action() timeline.Transition {
	switch {
	case d.Old == nil:
		return timeline.Added
	case d.New == nil:
		return timeline.Deleted
	}
	return timeline.Changed
}

// Row returns the newer of the rows that exist.
func (d Difference) Row() Row {
	if d.New == nil {
		return d.Old
	}
	return d.New
}

// Diff calls use for each key whose row at one instant is not its row at a later one; without that, its open row.
func (a *Auditor) Diff(ctx context.Context, t Table, f Filter, from time.Time, to *time.Time, use func(Difference) error) error {
	instants := []time.Time{from}
	if to != nil {
		instants = append(instants, *to)
	}
	if err := a.Caveats(ctx, []hclspec.Address{t.Address}, instants...); err != nil {
		return err
	}
	if f.conditions != nil {
		if _, ever, err := a.collect(ctx, t, selection{where: f.conditions, limit: 1}); err != nil {
			return err
		} else if ever == 0 {
			return a.absence(ctx, t, f, "")
		}
	}
	var held Difference
	release := func() error {
		d := held
		if held = (Difference{}); slices.Equal(d.Old, d.New) {
			return nil
		}
		return use(d)
	}
	end := *cmp.Or(to, &now)
	ended := fmt.Sprintf("%s AND %s <= %s", activeAt(from), activeTo, dialect.Timestamp(slices.MinFunc([]time.Time{end, now}, time.Time.Compare)))
	started := fmt.Sprintf("%s AND %s > %s", activeAt(end), activeFrom, dialect.Timestamp(from))
	_, err := a.versions(ctx, t, selection{where: append(a.ofKeys(t, f), "("+ended+" OR "+started+")"), order: a.byKey(t)}, func(v Version) error {
		if held.Row() != nil && !slices.Equal(t.KeyOf(held.Row()), t.KeyOf(v.Row)) {
			if err := release(); err != nil {
				return err
			}
		}
		if v.From.After(from) {
			held.New = v.Row
		} else {
			held.Old = v.Row
		}
		return nil
	})
	if err != nil {
		return err
	}
	return release()
}
