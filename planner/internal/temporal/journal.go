package temporal

import (
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/state"
)

// A journal row is a version, known by its values and its start, whose end a run has changed. Without an old end the
// version is new; without a new end it is gone.
var (
	oldEnd     = sql.Plain("_cf_old_to")
	newEnd     = sql.Plain("_cf_new_to")
	journalRun = sql.Plain("_cf_run")

	// differsFrom is the first instant at which a table reads differently because of a journal row.
	differsFrom = sql.If(sql.Or{sql.IsNull(oldEnd), sql.IsNull(newEnd)}, From, sql.Call("LEAST", oldEnd, newEnd))
)

// JournalColumns defines the columns that a journal has after its table's.
const JournalColumns = expr.ActiveFrom + " TIMESTAMP, _cf_old_to TIMESTAMP, _cf_new_to TIMESTAMP, _cf_run BIGINT"

func journalOf(layout state.Layout, address hclspec.Address) sql.Table {
	return sql.Table(layout.Journal(address))
}

// Prune deletes a journal's rows up to a run.
func Prune(layout state.Layout, address hclspec.Address, through state.RunID) sql.Statement {
	return sql.Delete{Table: journalOf(layout, address), Where: sql.Le(journalRun, sql.Int(through))}
}

// Journaled returns some columns of the versions that a run has written, with their new periods.
func Journaled(layout state.Layout, address hclspec.Address, columns sql.Columns, run state.RunID) sql.Source {
	return sql.Select{
		Columns: sql.List{columns, From, sql.As(newEnd, To)},
		From:    journalOf(layout, address),
		Where:   sql.Eq(journalRun, sql.Int(run)),
	}
}

// changes is the part of an input's journal that a reader has yet to take in.
type changes struct {
	journal sql.Table
	// columns holds the key, and the other columns that the reader depends on.
	columns  sql.Columns
	consumed state.RunID
}

func (c changes) isUnread() sql.Condition { return sql.Gt(journalRun, sql.Int(c.consumed)) }

// weight is how many more rows with some values the input has from an instant on.
var weight = sql.Plain("_cf_weight")

// edges returns the columns' values with each instant, as Cut, at which the changes make the input gain or lose them,
// and with the weight of that.
//
// What cancels out is left out. So a change of other columns gives no row. Neither does a version that came and went
// since, which may hold the very value that made the reader fail.
func (c changes) edges() sql.Source {
	edge := func(at, gain sql.Value, where sql.Condition) sql.Select {
		return sql.Select{
			Columns: sql.List{c.columns, sql.As(at, Cut), sql.As(gain, weight)},
			From:    c.journal,
			Where:   sql.And{c.isUnread(), where},
		}
	}
	gained, lost := sql.Int(1), sql.Int(-1)
	return sql.Named("changes", sql.Select{
		Columns: sql.List{c.columns, Cut, sql.As(sql.Cast(sql.Sum(weight), datatype.Of(datatype.Bigint)), weight)},
		From: sql.UnionAll{
			edge(From, sql.If(sql.IsNull(oldEnd), gained, lost), sql.Or{sql.IsNull(oldEnd), sql.IsNull(newEnd)}),
			edge(oldEnd, gained, sql.Lt(oldEnd, Forever)),
			edge(newEnd, lost, sql.Lt(newEnd, Forever)),
		},
		GroupBy: sql.List{c.columns, Cut},
		Having:  sql.Ne(sql.Sum(weight.Of(sql.Row)), sql.Int(0)),
	})
}

// earliest returns a parameter for the least of their cuts.
func (c changes) earliest(s *Script) sql.Value {
	return s.Least(TimeBound, differsFrom, c.journal, c.isUnread())
}
