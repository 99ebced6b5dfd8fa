package audit

import (
	"context"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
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
func (a *Auditor) Diff(
	ctx context.Context, t Table, f Filter, from time.Time, to *time.Time, use func(Difference) error,
) error {
	instants, end := []time.Time{from}, now
	if to != nil {
		instants = append(instants, *to)
		end = slices.MinFunc([]time.Time{*to, now}, time.Time.Compare)
	}
	if err := a.Caveats(ctx, []hclspec.Address{t.Address}, instants...); err != nil {
		return err
	}
	if f.conditions != nil {
		_, ever, err := a.collect(ctx, t, selection{where: f.conditions, limit: 1})
		if err != nil {
			return err
		}
		if ever == 0 {
			return a.absence(ctx, t, f, "")
		}
	}

	// A key's two versions come one after the other, so its difference is pending until the next key starts.
	var pending Difference
	flush := func() error {
		d := pending
		pending = Difference{}
		if slices.Equal(d.Old, d.New) {
			return nil
		}
		return use(d)
	}
	ended := sql.And{timeline.ActiveAt(from), sql.Le(activeTo, sql.Instant(end))}
	started := sql.And{timeline.ActiveAt(end), sql.Gt(activeFrom, sql.Instant(from))}
	changed := selection{where: sql.And{a.ofKeys(t, f), sql.Or{ended, started}}, order: t.byKey()}
	_, err := a.versions(ctx, t, changed, func(v Version) error {
		if pending.Row() != nil && !t.sameKey(pending.Row(), v.Row) {
			if err := flush(); err != nil {
				return err
			}
		}
		if v.From.After(from) {
			pending.New = v.Row
		} else {
			pending.Old = v.Row
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
