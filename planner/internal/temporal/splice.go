package temporal

import (
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/state"
)

// Splice puts recomputed rows into a stored table. Its statements run in one transaction, in the order of their fields.
type Splice struct {
	// Journal writes the difference between the stored and the recomputed rows to the journal.
	Journal sql.Statement
	// Summary returns the number of the journal's new rows, of those to delete and of those to insert; and the first
	// and the last instant that they differ from.
	Summary sql.Statement
	Delete  sql.Statement
	Insert  sql.Statement
}

// Refresh adds the steps that recompute what FindScope has found on the same connection, given the earliest cut.
// Behind is what FindScope was given, or nil if the inputs' journals are not to be read.
func (t Table) Refresh(s *Script, behind Behind, earliest time.Time, run state.RunID) Splice {
	version := sql.List{t.Idents(), From}
	noEnd := sql.NullOf(datatype.Of(datatype.Timestamp))

	var ends sql.UnionAll
	for i, part := range t.Method.Parts() {
		scope := t.scopeOf(i, part, earliest)
		scope.behind = behind
		stored, wanted := t.recompute(s, part, scope)
		ends = append(ends,
			sql.Select{Columns: sql.List{version, sql.As(To, oldEnd), sql.As(noEnd, newEnd)}, From: stored},
			sql.Select{Columns: sql.List{version, noEnd, To}, From: wanted})
	}
	difference := sql.Select{
		Columns: sql.List{version, sql.Max(oldEnd), sql.Max(newEnd), sql.Int(run)},
		From:    sql.Named("ends", ends),
		GroupBy: version,
		Having:  sql.IsDistinct(sql.Max(oldEnd), sql.Max(newEnd)),
	}

	timeline, journal := s.Timeline(t.Address), journalOf(s.Layout, t.Address)
	ofThisRun := sql.Eq(journalRun, sql.Int(run))
	counts := sql.List{sql.CountAll, sql.Count(oldEnd), sql.Count(newEnd)}
	return Splice{
		Journal: sql.Insert{Table: journal, Columns: sql.List{version, oldEnd, newEnd, journalRun}, Rows: difference},
		Summary: sql.Select{
			Columns: sql.List{counts, sql.Min(differsFrom), sql.Max(differsFrom)},
			From:    journal,
			Where:   ofThisRun,
		},
		Delete: sql.Delete{Table: timeline, Using: journal, Where: t.isReplaced(earliest, run)},
		Insert: sql.Insert{Table: timeline, Columns: sql.List{version, To}, Rows: sql.Select{
			Columns: sql.List{version, newEnd},
			From:    journal,
			Where:   sql.And{ofThisRun, sql.NotNull(newEnd)},
		}},
	}
}

// recompute returns a part's stored rows in scope, and the rows that are to take their place.
func (t Table) recompute(s *Script, part Part, scope *Scope) (stored, wanted sql.Source) {
	key := sql.Idents(part.IncrementalKey()).Of(sql.Row).Values()
	// Rows that end right at the cut are read too, since the recomputed ones may continue them.
	query, cut := scope.rows(s.Timeline(t.Address), scope.Narrow(key), sql.Ge, part.Owns())
	query.Columns = sql.List{t.Idents().Of(sql.Row), Period.Of(sql.Row), sql.As(cut, Cut)}
	stored = s.Store(Seek, "stored", query)
	scope.stored = stored

	kept := sql.Select{Columns: sql.List{t.Idents(), From, sql.As(Cut, To)}, From: stored, Where: sql.Lt(From, Cut)}
	wanted = part.Recompute(s, scope, kept)
	if part.Owns() != nil { // The parts together would make too large a statement.
		wanted = s.Store(Scratch, "part", sql.Rows(wanted))
	}
	return stored, wanted
}

// isReplaced holds for the stored row whose old end a journal row of this run has.
func (t Table) isReplaced(earliest time.Time, run state.RunID) sql.Condition {
	key := t.KeyIdents()
	return sql.And{
		sql.Same(t.Pick(t.Key), key.Of(sql.Row), key.Of(sql.Other)),
		sql.Eq(From.Of(sql.Row), From.Of(sql.Other)),
		sql.NotNull(oldEnd.Of(sql.Other)),
		// With =, PostgreSQL would try the index on the end, which all open rows share.
		sql.NotDistinct(To.Of(sql.Row), oldEnd.Of(sql.Other)),
		sql.Ge(To.Of(sql.Row), sql.Instant(earliest)),
		sql.Eq(journalRun.Of(sql.Other), sql.Int(run)),
	}
}
