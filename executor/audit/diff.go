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
	between, err := a.between(ctx, t, from, to)
	if err != nil {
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
	return a.differences(ctx, t, between, a.ofKeys(t, f), use)
}

// interval is the time between two instants that are compared.
type interval struct{ from, to time.Time }

// between returns the interval, and warns of what is known against its ends.
func (a *Auditor) between(ctx context.Context, t Table, from time.Time, to *time.Time) (interval, error) {
	instants := []time.Time{from}
	if to != nil {
		instants = append(instants, *to)
	}
	return interval{from: from, to: orNow(to)}, a.Caveats(ctx, []hclspec.Address{t.Address}, instants...)
}

// orNow returns the instant of the open rows in place of none, or of a later one.
func orNow(at *time.Time) time.Time {
	if at == nil || at.After(now) {
		return now
	}
	return *at
}

// isOld holds for a version that is active at the start of the interval.
func (i interval) isOld() sql.Condition { return sql.Le(activeFrom, sql.Instant(i.from)) }

// changed holds for the versions that are active at one of the ends only.
func (i interval) changed() sql.Condition {
	ended := sql.And{timeline.ActiveAt(i.from), sql.Le(activeTo, sql.Instant(i.to))}
	started := sql.And{timeline.ActiveAt(i.to), sql.Gt(activeFrom, sql.Instant(i.from))}
	// The first condition follows from the others. It lets a warehouse skip older rows.
	return sql.And{sql.Gt(activeTo, sql.Instant(i.from)), sql.Or{ended, started}}
}

// DiffCounts has the number of keys that differ in each way.
type DiffCounts struct{ Added, Changed, Deleted int64 }

// Total adds them up.
func (c DiffCounts) Total() int64 { return c.Added + c.Changed + c.Deleted }

// DiffPage is Diff for one page of all keys that differ, and counts those.
func (a *Auditor) DiffPage(
	ctx context.Context, t Table, from time.Time, to *time.Time, page Page,
) (list []Difference, counts DiffCounts, err error) {
	between, err := a.between(ctx, t, from, to)
	if err != nil {
		return nil, counts, err
	}
	old, rows, key := sql.Plain("cf_old"), sql.Plain("cf_rows"), sql.Idents(t.Key)
	unpaired := sql.Select{
		Columns: sql.List{key, sql.As(sql.CountIf(between.isOld()), old)},
		From:    a.timeline(t),
		Where:   between.changed(),
		GroupBy: sql.Idents(t.Names()),
		Having:  sql.Eq(sql.CountAll, sql.Int(1)),
	}
	keys := sql.Select{
		Columns: sql.List{key, sql.As(sql.Max(old), old), sql.As(sql.CountAll, rows)},
		From:    unpaired,
		GroupBy: key,
	}
	one := sql.Int(1)
	err = a.numbers(ctx, sql.Select{From: keys, Columns: sql.List{
		sql.CountIf(sql.Eq(old, sql.Int(0))),
		sql.CountIf(sql.Gt(rows, one)),
		sql.CountIf(sql.And{sql.Eq(old, one), sql.Eq(rows, one)}),
	}}, &counts.Added, &counts.Changed, &counts.Deleted)
	if err != nil || counts.Total() <= int64(page.Offset) {
		return nil, counts, err
	}

	var onPage sql.Condition
	if counts.Total() > int64(page.Limit) {
		onPage = t.hasKeyIn(sql.Select{
			Columns: key, From: keys, OrderBy: t.byKey(), Limit: page.Limit, Offset: page.Offset,
		})
	}
	err = a.differences(ctx, t, between, onPage, func(d Difference) error {
		list = append(list, d)
		return nil
	})
	return list, counts, err
}

// differences calls use for each key that meets a condition and differs.
func (a *Auditor) differences(
	ctx context.Context, t Table, between interval, ofKeys sql.Condition, use func(Difference) error,
) error {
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
	changed := selection{where: sql.And{ofKeys, between.changed()}, order: t.byKey()}
	_, err := a.versions(ctx, t, changed, func(v Version) error {
		if pending.Row() != nil && !t.sameKey(pending.Row(), v.Row) {
			if err := flush(); err != nil {
				return err
			}
		}
		if v.From.After(between.from) {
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
