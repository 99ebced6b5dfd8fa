package audit

import (
	"context"
	stdsql "database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
)

var (
	timestampType = datatype.Of(datatype.Timestamp)
	// The period of a statement's first table.
	activeFrom = sql.Plain(expr.ActiveFrom).Of(sql.Row)
	activeTo   = sql.Plain(expr.ActiveTo).Of(sql.Row)
)

// now is an instant at which the open rows are active.
var now = timeline.Forever.Add(-time.Microsecond)

// column names one of a statement's first table.
func column(name string) sql.Column { return sql.Ident(name).Of(sql.Row) }

// texts returns the text forms of columns of a statement's first table.
func texts(columns []expr.Column) (list sql.List) {
	for _, c := range columns {
		list = append(list, sql.ToText(column(c.Name), c.Type))
	}
	return list
}

func (t Table) byKey() sql.List { return sql.NullsLast(sql.Idents(t.Key).Of(sql.Row)) }

func (t Table) hasKey(key Row) (all sql.And) {
	for i, c := range t.Pick(t.Key) {
		all = append(all, sql.HasForm(column(c.Name), c.Type, key[i]))
	}
	return all
}

func (t Table) sameKey(a, b Row) bool { return slices.Equal(t.KeyOf(a), t.KeyOf(b)) }

func (a *Auditor) timeline(t Table) sql.Table { return sql.Table(a.Layout.Timeline(t.Address)) }

func (a *Auditor) render(query sql.Query) string { return sql.Render(a.Layout.Dialect, query) }

// errEnough ends a query early.
var errEnough = errors.New("enough rows")

// Rows runs a query whose values are all text.
func (a *Auditor) Rows(ctx context.Context, query string, use func(Row) error) error {
	var names []string
	err := a.Conn.Query(ctx, query, func(rows *stdsql.Rows) (err error) {
		if names == nil {
			if names, err = rows.Columns(); err != nil {
				return err
			}
		}
		row, targets := make(Row, len(names)), make([]any, len(names))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		return use(row)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// holds evaluates a condition over one row, or over none if that is nil.
func (a *Auditor) holds(ctx context.Context, condition sql.Condition, row sql.Source) (holds bool, err error) {
	query := sql.Select{Columns: sql.Coalesce(sql.Truth(condition), sql.False), From: row}
	err = a.Conn.Query(ctx, a.render(query), func(r *stdsql.Rows) error { return r.Scan(&holds) })
	return holds, err
}

// numbers runs a query whose one row has whole numbers.
func (a *Auditor) numbers(ctx context.Context, query sql.Query, targets ...*int64) error {
	return a.Rows(ctx, a.render(query), func(row Row) error {
		for i, target := range targets {
			*target = number(row[i])
		}
		return nil
	})
}

// selection picks versions of a table.
type selection struct {
	// from is nil for the whole table.
	from  sql.Source
	where sql.Condition
	order sql.List
	// limit, if not 0, also has all the versions counted.
	limit int
}

// versions calls use for each version, and returns how many there are if the selection has a limit.
func (a *Auditor) versions(
	ctx context.Context, t Table, s selection, use func(Version) error,
) (total int64, err error) {
	if s.from == nil {
		s.from = a.timeline(t)
	}
	count := sql.Int(0)
	if s.limit > 0 {
		count = sql.Window{}.Whole(sql.CountAll)
	}
	period := sql.List{sql.ToText(activeFrom, timestampType), sql.ToText(activeTo, timestampType)}
	query := sql.Select{
		Columns: sql.List{texts(t.Columns), period, count},
		From:    s.from,
		Where:   s.where,
		OrderBy: sql.List{s.order, activeFrom},
		Limit:   s.limit,
	}
	n := len(t.Columns)
	err = a.Rows(ctx, a.render(query), func(row Row) error {
		total = number(row[n+2])
		return use(Version{Row: row[:n:n], From: instantOf(row[n]), To: instantOf(row[n+1])})
	})
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", t.Address, err)
	}
	return total, nil
}

func (a *Auditor) collect(ctx context.Context, t Table, s selection) (list []Version, total int64, err error) {
	total, err = a.versions(ctx, t, s, func(v Version) error {
		list = append(list, v)
		return nil
	})
	return list, total, err
}

// instantOf reads a timestamp that a query has written as text. NULL is the zero time.
func instantOf(value stdsql.NullString) time.Time {
	t, _ := time.Parse(datatype.TimestampLayout, value.String)
	return t
}

// number reads a whole number that a query has written as text. NULL is 0.
func number(value stdsql.NullString) int64 {
	n, _ := strconv.ParseInt(value.String, 10, 64)
	return n
}
