package bindsql

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// This file binds what lets a query meet the time of the history: AT, and a series that follows current_date.

func screenAt(t *sqlast.Table, named *sqlast.CTE) {
	if !strings.EqualFold(t.At.Unit, "timestamp") {
		sqlast.Fail(t.Span, "Table has no such version", "A table is read by time. Write AT (TIMESTAMP => …).")
	}
	if named != nil {
		notBuilt(t.Span, "a CTE with AT", "Make it a table of its own, or put AT on the tables that it reads.")
	}
}

// asOf returns a scanned table's rows as they were at the time of its AT, which can read the tables before it and the
// queries around it.
func (b *binder) asOf(scanned relation, t *sqlast.Table, env environment) relation {
	written := t.At.Value
	if written.Has(func(e *sqlast.Expr) bool { return e.Class == sqlast.Subquery }) {
		notBuilt(written.Span, "a subquery in AT", "Join its result first, and name that column.")
	}
	value := b.newBlock(nil, env).clause("AT").value(written)
	at := value.Node(written.Span)
	if isUntyped := at.Op == expr.OpLiteral && (at.Nullable || at.Type == text); isUntyped {
		at = b.scalars().Convert(value, datatype.Of(datatype.Timestamp), written.Span)
	}
	if !at.Type.Dated() {
		sqlast.Fail(written.Span, "Wrong type", "AT needs a date or a timestamp, but is given %s. "+
			"Convert it with CAST(x AS TIMESTAMP).", at.Type)
	}
	asOf := rel.AsOf{Time: at, Granularity: b.Granularity, OfDimension: b.Table(t).IsDimension}
	versions, isValid := asOf.Read(scanned.rows, &b.IDs)
	if expr.ReadsToday(at) && expr.Columns(at) == nil { // Only a join can read the date and keep the table's own key.
		picked := rel.New(&rel.Join{Type: hclspec.InnerJoin, On: isValid}, b.Series(1), versions)
		return relation{rows: picked, columns: scanned.columns}
	}
	return relation{rows: versions.Where(isValid), columns: scanned.columns}
}

// untilToday binds a series whose end follows current_date. It has the rows up to the last date that a run can have,
// and each appears at its midnight.
func (s series) untilToday(step scalar.Interval, stop *expr.Node) (*rel.Node, *expr.Node) {
	farthest, follows := latest(stop)
	if !follows || step.Months < 0 || step.Days < 0 || step.Microseconds < 0 {
		sqlast.Fail(s.args[1].Span, "Constant required", "A series that rises can end at current_date, with a "+
			"constant interval or a date_trunc() around it. For another end, take a constant and filter the rows.")
	}
	if step.Months == 0 && step.Days == 0 && step.Microseconds < time.Hour.Microseconds() {
		sqlast.Fail(s.args[2].Span, "Step too short", "A series that ends at current_date is stored up to the year "+
			"%d, so its step must be an hour or more. Join a series of days to one of the times of a day.",
			hclspec.LastYear)
	}
	rows, value := s.until(farthest.Add(time.Microsecond), step)
	op := expr.OpLess
	if s.includesEnd {
		op = expr.OpLessEqual
	}
	own, end := s.scalars().Comparable(scalar.Of(value), scalar.Of(stop), s.args[1].Span)
	return rows.Where(expr.Compare(op, own, end)), value
}

// latest returns a time that an expression of current_date and constants never passes.
func latest(n *expr.Node) (at time.Time, follows bool) {
	switch {
	case n.Op == expr.OpToday:
		return time.Date(hclspec.LastYear+1, 1, 1, 0, 0, 0, 0, time.UTC), true
	case slices.Contains([]expr.Op{expr.OpWiden, expr.OpCast, expr.OpDateTrunc}, n.Op) && n.Type.Dated():
		return latest(n.Args[len(n.Args)-1])
	case n.Op != expr.OpDateAdd:
		return at, false
	}
	at, follows = latest(n.Args[2])
	written, isConstant := scalar.Of(n.Args[1]).Constant()
	if !follows || !isConstant {
		return at, false
	}
	count, err := strconv.ParseInt(written.Text, 10, 64)
	switch n.Args[0].Text {
	case "month":
		at = at.AddDate(0, int(count), 3) // The days make up for a month's end.
	case "day":
		at = at.AddDate(0, 0, int(count))
	default:
		at = time.UnixMicro(at.UnixMicro() + count).UTC()
	}
	return at, err == nil && at.Year() <= 9999
}
