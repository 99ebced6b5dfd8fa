package temporal

import (
	"github.com/chronoform/chronoform/hclspec"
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
	journal  sql.Table
	columns  sql.Columns
	consumed state.RunID
}

func (c changes) isUnread() sql.Condition { return sql.Gt(journalRun, sql.Int(c.consumed)) }

// versions returns the old and the new versions, each with its Cut. A version that came and went since is left out:
// it may hold the very value that made the reader fail.
func (c changes) versions() sql.Source {
	existedBefore := sql.IsDistinct(sql.Min(journalRun), sql.Min(sql.OnlyIf(sql.IsNull(oldEnd), journalRun)))
	existsNow := sql.IsDistinct(sql.Max(journalRun), sql.Max(sql.OnlyIf(sql.IsNull(newEnd), journalRun)))
	return sql.Named("changes", sql.Select{
		Columns: sql.List{c.columns, sql.As(sql.Min(differsFrom), Cut)},
		From:    c.journal,
		Where:   c.isUnread(),
		GroupBy: sql.List{c.columns, From},
		Having:  sql.Or{existedBefore, existsNow},
	})
}

// earliest returns a parameter for the least of their cuts.
func (c changes) earliest(s *Script) sql.Value {
	return s.Least(TimeBound, differsFrom, c.journal, c.isUnread())
}
