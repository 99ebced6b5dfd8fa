package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// After a database's first load, all stored rows start at one instant and none ends. The history of a join or an
// aggregate over such tables is then its plain SQL, without the sorts that periods need.

// snapshotter is an operator that may have a plain form.
type snapshotter interface {
	// snapshot is history for inputs whose rows all have the same open period. It adds no step, and its rows are
	// canonical. It returns nil if the operator has no such form.
	snapshot(s *Script) sql.Source
}

// otherPeriods returns the rows that keep some inputs from being one snapshot.
func otherPeriods(s *Script, inputs []input) sql.Select {
	var periods sql.UnionAll
	for _, in := range inputs {
		periods = append(periods, sql.Select{Columns: Period, From: s.Timeline(in.scan.Table)})
	}
	anyStart := sql.Scalar(sql.Select{Columns: From, From: periods, Limit: 1})
	return sql.Select{Columns: From, From: periods, Where: sql.Or{sql.Lt(To, Forever), sql.Ne(From, anyStart)}}
}

func (a aggregate) snapshot(s *Script) sql.Source {
	countsDistinct := slices.ContainsFunc(a.totals.list, func(t total) bool { return t.op == expr.OpCountDistinct })
	if len(a.groups) == 0 || countsDistinct { // Without groups, the one row exists before the snapshot too.
		return nil
	}
	key := a.names.of(a.groups)
	columns := sql.List{key, sql.As(sql.Min(From.Of(sql.Row)), From), sql.As(Forever, To)}
	for _, total := range a.totals.running() {
		columns = append(columns, sql.As(sql.Sum(total.share()), total.name))
	}
	for _, total := range a.totals.extremes() {
		columns = append(columns, sql.As(sql.Extreme(total.op, total.argument, total.of), total.name))
	}
	rows := a.read(pass{Script: s}, a.arguments())
	// Rows in the order of their key are several times faster to index.
	return a.rowsOf(sql.Named("totals", sql.Select{Columns: columns, From: rows, GroupBy: key, OrderBy: key}))
}

func (j join) snapshot(s *Script) sql.Source {
	for _, step := range j.steps {
		if step.kind != hclspec.InnerJoin && step.kind != hclspec.LeftJoin {
			return nil
		}
	}
	return j.history(pass{Script: s, onePeriod: true})
}

// ofOnePeriod is an inner or a left join of rows that all have the same period.
func (p pairing) ofOnePeriod(kind hclspec.JoinType) sql.Source {
	return sql.Named("pairs", sql.Select{
		Columns: sql.List{p.left.columns, p.right.columns, Period.Of(leftAlias)},
		From:    p.left.rows,
		Alias:   leftAlias,
		Joins: []sql.Join{{
			Left:  kind == hclspec.LeftJoin,
			Table: p.right.rows,
			Alias: sql.Row,
			On:    sql.And{sql.AllEqual(p.equal.Of(leftAlias), p.equal.Of(sql.Row)), p.residual},
		}},
	})
}
