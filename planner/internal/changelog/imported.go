package changelog

import (
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Imported entries lie in a log beside the captured ones; see state.Import. A capture never looks at them. A fold puts
// them before all captured entries, and passes over those that are later than the seam.

// Seam tells how a log's imported history meets its captured one.
type Seam struct {
	// At is the first captured instant. It is zero while nothing is captured.
	At time.Time `json:"at,omitzero"`
	// Ends is as in state.Import.
	Ends bool `json:"ends,omitempty"`
}

// SeamOf returns nil for a log without an import.
func SeamOf(log state.Log) *Seam {
	if log.Import == nil {
		return nil
	}
	return &Seam{At: log.Span.From, Ends: log.Import.Ends}
}

var (
	isImported = is(origin.Of(sql.Row), state.FromImport)
	isCaptured = isNot(origin.Of(sql.Row), state.FromImport)
	// precedence puts a key's imported entries first, then the delete at its seam, then its captured entries.
	precedence = sql.Plain("_cf_precedence")
)

// precedenceOf returns that of the entry that a statement calls sql.Row.
func precedenceOf() sql.Value {
	return sql.Case{
		Branches: []sql.Branch{
			{When: isImported, Then: sql.Int(0)},
			{When: is(origin.Of(sql.Row), state.FromSeam), Then: sql.Int(1)},
		},
		Else: sql.Int(2),
	}
}

// captured returns the fold of the captured entries alone. Its truncates still end the imported keys.
func (f Fold) captured() Fold {
	if f.Seam != nil {
		f.imported = sql.Rows(f.Log, isImported)
		f.Log = sql.Rows(f.Log, isCaptured)
		f.Seam = nil
	}
	return f
}

// readsImport reports whether imported entries can take effect at an instant or later.
func (f Fold) readsImport(from time.Time) bool {
	return f.Seam != nil && (f.Seam.At.IsZero() || !from.After(f.Granularity.Ceil(f.Seam.At)))
}

// entryColumns lists the columns that each entry of Fold.log has.
func (f Fold) entryColumns() sql.List {
	var columns sql.List
	for _, source := range f.Sources {
		columns = append(columns, stored(source.Name))
	}
	return sql.List{columns, facts, op, run}
}

// withImported is Fold.log for a log that has an import.
func (f Fold) withImported() sql.Source {
	captured, imported := f.captured().log(), sql.And{isImported}
	if !f.Seam.At.IsZero() {
		imported = append(imported, sql.Le(committed, sql.Instant(f.Seam.At)))
	}
	entries := sql.UnionAll{
		sql.Select{Columns: f.entryColumns(), From: captured},
		sql.Select{Columns: f.entryColumns(), From: f.folded(), Where: imported},
	}
	if f.Seam.Ends && !f.Seam.At.IsZero() {
		entries = append(entries, f.seamDeletes(captured))
	}
	return entries
}

// seamDeletes returns a delete at the seam for each imported key that the first load lacks.
func (f Fold) seamDeletes(captured sql.Source) sql.Select {
	at, key := sql.Instant(f.Seam.At), f.KeyIdents()
	isLoaded := sql.Among{
		Key:   f.Pick(f.Key),
		Outer: f.key(),
		Inner: key.Of("l").Values(),
		Table: sql.Select{Columns: f.key().As(key), From: captured, Where: sql.Eq(committed, at)},
		Alias: "l",
	}
	var values sql.List
	for _, source := range f.Sources {
		if slices.Contains(f.storedKey(), stored(source.Name)) {
			values = append(values, source.value())
		} else {
			values = append(values, sql.NullOf(source.Stored))
		}
	}
	noNumber := sql.NullOf(bigintType)
	ownFacts := sql.List{at, position, noNumber, sql.Text(state.FromSeam), sql.NullOf(textType), noNumber}
	return sql.Select{
		Distinct: true,
		Columns:  sql.List{values, ownFacts, sql.Text(state.Delete), run},
		From:     f.folded(),
		Where:    sql.And{isImported, sql.Not(isLoaded)},
	}
}

// Settled returns a log's entries as an import is to have them. Each has the table's columns, and then its operation,
// the time at which it takes effect, its file and its row, under their names in a log. With ordered, the entries are
// changes, and a key keeps only its last one of each instant. Without, they are rows, and all stay.
func (f Fold) Settled(s *temporal.Script, ordered bool) sql.Query {
	f.guardUnchanged(s)
	f.guardTypes(s, 0)
	entries := sql.Named("entries", f.entries(f.log(), op.Of(sql.Row), fileRow.Of(sql.Row)))
	described := sql.List{f.Idents(), sql.As(sql.If(sql.Holds(exists), op, sql.Text(state.Delete)), op)}
	if !ordered {
		return sql.Select{
			Columns: sql.List{described, sql.As(entryTime, committed), sql.As(entryFile, file), fileRow},
			From:    entries,
		}
	}
	in, next := f.inOrder(entries, sql.List{f.Idents(), exists, op, fileRow}), sql.Plain("_cf_next")
	timed := sql.Named("effective", sql.Select{
		Columns: sql.List{
			described, sql.As(in.effective, committed), sql.As(entryFile, file), fileRow,
			sql.As(in.byKey.Lead(entryTime), next),
		},
		From: in.entries,
	})
	return sql.Select{
		Columns: sql.List{f.Idents(), op, committed, file, fileRow},
		From:    timed,
		Where:   sql.Or{sql.IsNull(next), sql.Gt(next, committed)},
	}
}

// DeleteImported takes an earlier import out of the log.
func (w Writer) DeleteImported() sql.Statement {
	return sql.Delete{Table: w.table(), Where: isImported}
}

// CompareAtSeam looks at the imported rows that are open just before the seam. It counts those that the first captured
// instant inserts again, and those that it does not mention.
func (w Writer) CompareAtSeam(declared map[string]datatype.Type) sql.Query {
	var (
		lastValues = sql.Plain("_cf_last_values")
		lastDelete = sql.Plain("_cf_last_delete")
		captured   = sql.Plain("_cf_captured")
		inserts    = sql.Plain("_cf_inserts")
	)
	seam, zero := sql.Instant(w.Log.Span.From), sql.Int(0)
	keys := sql.Named("keys", sql.Select{
		Columns: sql.List{
			sql.As(sql.Max(sql.OnlyIf(sql.And{isImported, hasValues}, committed)), lastValues),
			sql.As(sql.Max(sql.OnlyIf(sql.And{isImported, sql.Not(hasValues)}, committed)), lastDelete),
			sql.As(sql.CountIf(isCaptured), captured),
			sql.As(sql.CountIf(sql.And{isCaptured, is(op, state.Insert)}), inserts),
		},
		From:    w.table(),
		Where:   sql.Or{sql.And{isImported, sql.Lt(committed, seam)}, sql.And{isCaptured, sql.Eq(committed, seam)}},
		GroupBy: w.keyForms(w.keyTypes(declared)),
	})
	// A key that is also deleted or updated at that instant is changed there, and not loaded.
	isLoaded := sql.And{sql.Gt(inserts, zero), sql.Eq(inserts, captured)}
	return sql.Select{
		Columns: sql.List{sql.CountIf(isLoaded), sql.CountIf(sql.Eq(captured, zero))},
		From:    keys,
		Where:   sql.And{sql.NotNull(lastValues), sql.Or{sql.IsNull(lastDelete), sql.Gt(lastValues, lastDelete)}},
	}
}
