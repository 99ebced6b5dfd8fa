package temporal

import (
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// adjustment refreshes counts and exact sums without reading their groups: a new total is the stored one, plus what
// the changes add.
//
// Two counts matter even where the table does not have them: that of a group's rows, which tells whether it exists,
// and that of a sum's values, which tells whether it is NULL. The stored row still shows whether such a count was zero.
// So it is estimated: it starts at 0 or 1, and each row that comes or goes counts 2. An estimate of zero or more then
// has the sign of the true count. A negative one means that some rows have gone and others may be left. They are, if
// what they add up to is not zero. Only if that does not tell either is the input read.
type adjustment struct {
	aggregate
	// stored has the table's column for each total that is not estimated, and storedGroups those of the groups.
	stored       map[total]expr.Column
	storedGroups sql.Columns
}

func (a aggregate) adjusted(p pass, changed changes) sql.Source {
	d, isPossible := a.adjustment()
	if !isPossible {
		return a.history(p)
	}
	changedRows := p.Store(Read, "changes", sql.Select{
		Columns: sql.List{a.arguments(), Cut, weight},
		From:    changed.edges(),
		Where:   a.in.filter(),
	})
	spans := a.spans(a.steps(p, append(d.storedEdges(p.scope.stored), d.changeEdges(changedRows))))

	settled := sql.List{a.names.of(a.groups), Period}
	var inDoubt sql.Or
	for _, t := range a.totals.list {
		if !d.mayBeInDoubt(t) {
			settled = append(settled, t.name)
			continue
		}
		someAreLeft := d.someAreLeft(t)
		settled = append(settled, sql.As(sql.If(someAreLeft, sql.Int(1), t.name), t.name))
		inDoubt = append(inDoubt, sql.And{sql.Lt(t.name, sql.Int(0)), sql.Not(someAreLeft)})
	}
	if inDoubt == nil {
		return a.rowsOf(spans)
	}
	isEmpty := sql.Eq(a.totals.rows().name, sql.Int(0))
	doubts := sql.Select{Columns: From, From: spans, Where: inDoubt}
	if _, isCounted := d.stored[a.totals.rows()]; isCounted {
		doubts.Where = sql.And{inDoubt, sql.Not(isEmpty)}
	}
	short := a.rowsOf(sql.Select{Columns: settled, From: spans})
	return p.Shortcut(doubts, short, func() sql.Source { return a.history(p) })
}

// adjustment reports false unless the table has every group, and the totals that its calls need exactly.
func (a aggregate) adjustment() (adjustment, bool) {
	d := adjustment{aggregate: a, stored: a.storedTotals()}
	for _, group := range a.groups {
		column, isStored := a.out.holding(group)
		if !isStored {
			return d, false
		}
		d.storedGroups = append(d.storedGroups, sql.Ident(column.Name))
	}
	for _, call := range a.calls {
		isStored := func(op expr.Op) bool { return !d.isEstimated(a.totals.need(op, call.Value)) }
		switch op := call.Value.Op; {
		case op == expr.OpAvg && isStored(expr.OpSum) && isStored(expr.OpCount):
		case (op == expr.OpSum || op == expr.OpCount) && isStored(op):
		default:
			return d, false
		}
	}
	return d, len(a.out.conditions) == 0
}

func (d adjustment) isEstimated(t total) bool {
	_, isStored := d.stored[t]
	return !isStored
}

// mayBeInDoubt holds for an estimated count that the output depends on. The one group of a table without group_by
// exists without rows.
func (d adjustment) mayBeInDoubt(t total) bool {
	return d.isEstimated(t) && (d.isOfGroup(t) || d.sumsCountedBy(t) != nil)
}

// isOfGroup holds for the count that tells whether a group exists.
func (d adjustment) isOfGroup(t total) bool { return t == d.totals.rows() && len(d.groups) > 0 }

// sumsCountedBy returns the sums that are NULL where a count is zero.
func (d adjustment) sumsCountedBy(count total) []total {
	var sums []total
	for _, call := range d.calls {
		if call.Value.Op == expr.OpSum && d.totals.need(expr.OpCount, call.Value) == count {
			sums = append(sums, d.totals.need(expr.OpSum, call.Value))
		}
	}
	return sums
}

// someAreLeft holds for a span whose exact totals show that an estimated count is not zero.
func (d adjustment) someAreLeft(count total) sql.Condition {
	witnesses := d.sumsCountedBy(count)
	if count == d.totals.rows() {
		witnesses = d.totals.list
	}
	var some sql.Or
	for _, t := range witnesses {
		if !d.isEstimated(t) {
			some = append(some, sql.Ne(t.name, sql.Int(0)))
		}
	}
	return some
}

// storedEdges is aggregate.edges for the table's own rows, from their cuts on.
func (d adjustment) storedEdges(stored sql.Source) sql.UnionAll {
	starts := sql.List{d.storedGroups.Values().As(d.names.of(d.groups)), sql.As(Later(From, Cut), instant)}
	ends := sql.List{d.storedGroups, To}
	for _, t := range d.totals.list {
		starts = append(starts, sql.As(d.storedShare(t), t.name))
		ends = append(ends, sql.Negate(d.storedShare(t)))
	}
	return sql.UnionAll{
		sql.Select{Columns: starts, From: stored, Where: sql.Gt(To, Cut)},
		sql.Select{Columns: ends, From: stored, Where: sql.And{sql.Gt(To, Cut), sql.Lt(To, Forever)}},
	}
}

// storedShare is what a row of the table has of a total.
func (d adjustment) storedShare(t total) sql.Value {
	own := func(t total) sql.Column { return sql.Ident(d.stored[t].Name).Of(sql.Row) }
	if !d.isEstimated(t) {
		return total{op: expr.OpSum, argument: own(t), of: d.stored[t].Type}.share()
	}
	if sums := d.sumsCountedBy(t); sums != nil && !d.isOfGroup(t) {
		return sql.If(sql.IsNull(own(sums[0])), sql.Int(0), sql.Int(1))
	}
	return sql.Int(1)
}

// changeEdges is aggregate.edges for the changes of the input, which have the arguments, a Cut and a weight.
func (d adjustment) changeEdges(changed sql.Source) sql.Select {
	columns := sql.List{d.names.of(d.groups), Cut}
	for _, t := range d.totals.list {
		share := t.share()
		if d.isEstimated(t) {
			share = sql.Multiply(share, sql.Int(2))
		}
		columns = append(columns, sql.Multiply(share, weight))
	}
	return sql.Select{Columns: columns, From: changed}
}
