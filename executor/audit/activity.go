package audit

import (
	"context"
	"fmt"
	"time"

	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Unit is a stretch of the calendar, in UTC, by which changes are counted.
type Unit string

// The units.
const (
	Second Unit = "second"
	Minute Unit = "minute"
	Hour   Unit = "hour"
	Day    Unit = "day"
	Month  Unit = "month"
)

func (u Unit) floor(instant sql.Value) sql.Value {
	return sql.Cast(sql.Call("DATE_TRUNC", sql.Text(u), instant), timestampType)
}

var (
	edgeAt    = sql.Plain("cf_at")
	edgeStart = sql.Plain("cf_start")
	edgeEnd   = sql.Plain("cf_end")
)

// edges has a row where a version starts and one where it ends, within a span that leaves out its end.
func (a *Auditor) edges(t Table, span state.Span, carried sql.Item) sql.Source {
	edge := func(at sql.Value, starts int) sql.Select {
		return sql.Select{
			Columns: sql.List{
				carried, sql.As(at, edgeAt), sql.As(sql.Int(starts), edgeStart), sql.As(sql.Int(1-starts), edgeEnd),
			},
			From: a.timeline(t),
			Where: sql.And{
				sql.Ge(at, sql.Instant(span.From)), sql.Lt(at, sql.Instant(span.To)),
				sql.Ge(activeTo, sql.Instant(span.From)), // It lets a warehouse skip older rows.
			},
		}
	}
	return sql.UnionAll{edge(activeFrom, 1), edge(activeTo, 0)}
}

// byUnit calls use with the start of each unit that has a row with an edgeAt, in order, and with its counts.
func (a *Auditor) byUnit(
	ctx context.Context, t Table, unit Unit, rows sql.Source, counts sql.List, use func(time.Time, Row),
) error {
	start := sql.Plain("cf_unit")
	query := sql.Select{
		Columns: sql.List{sql.ToText(start.Of(sql.Row), timestampType), counts},
		From:    sql.Select{Columns: sql.List{sql.All, sql.As(unit.floor(edgeAt), start)}, From: rows},
		GroupBy: start.Of(sql.Row),
		OrderBy: start.Of(sql.Row),
	}
	err := a.Rows(ctx, a.render(query), func(row Row) error {
		use(instantOf(row[0]), row[1:])
		return nil
	})
	if err != nil {
		return fmt.Errorf("count the changes of %s: %w", t.Address, err)
	}
	return nil
}

// Turnover counts the versions that start and that end within one unit of time. An update does both.
type Turnover struct {
	From           time.Time
	Started, Ended int64
}

// Turnover counts them by unit, over all time but its two ends. Unlike Transitions, it need not match keys.
func (a *Auditor) Turnover(ctx context.Context, t Table, unit Unit) (list []Turnover, err error) {
	all := state.Span{From: timeline.Beginning.Add(time.Microsecond), To: timeline.Forever}
	counts := sql.List{sql.CountIf(sql.Gt(edgeStart, edgeEnd)), sql.CountIf(sql.Lt(edgeStart, edgeEnd))}
	err = a.byUnit(ctx, t, unit, a.edges(t, all, sql.List{}), counts, func(from time.Time, counts Row) {
		list = append(list, Turnover{From: from, Started: number(counts[0]), Ended: number(counts[1])})
	})
	return list, err
}

// Transitions counts what has happened to keys on one day. A key that comes back counts as inserted.
type Transitions struct {
	Day                        time.Time
	Inserted, Updated, Deleted int64
}

// Transitions counts them by day, within a span that leaves out its end. Days without any are left out.
func (a *Auditor) Transitions(ctx context.Context, t Table, span state.Span) (list []Transitions, err error) {
	key := sql.Idents(t.Key)
	instants := sql.Select{
		Columns: sql.List{edgeAt, sql.As(sql.Max(edgeStart), edgeStart), sql.As(sql.Max(edgeEnd), edgeEnd)},
		From:    a.edges(t, span, key),
		GroupBy: sql.List{key, edgeAt},
	}
	counts := sql.List{
		sql.CountIf(sql.Gt(edgeStart, edgeEnd)),
		sql.CountIf(sql.Eq(edgeStart, edgeEnd)),
		sql.CountIf(sql.Lt(edgeStart, edgeEnd)),
	}
	err = a.byUnit(ctx, t, Day, instants, counts, func(day time.Time, counts Row) {
		list = append(list,
			Transitions{Day: day, Inserted: number(counts[0]), Updated: number(counts[1]), Deleted: number(counts[2])})
	})
	return list, err
}
