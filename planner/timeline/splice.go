package timeline

import (
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// A journal row is a version, known by its values and its start, whose end a run changed.
// Without _cf_old_to the version is new; without _cf_new_to it is gone.
const (
	journalColumns = from + ", _cf_old_to, _cf_new_to, _cf_run"
	// differsFrom is the first instant at which the table reads differently for a journal row.
	differsFrom = "CASE WHEN _cf_old_to IS NULL OR _cf_new_to IS NULL THEN " + from + " ELSE LEAST(_cf_old_to, _cf_new_to) END"
)

// Refresh recomputes what is in scope and splices it into the stored table. After Steps, the other
// statements run in one transaction, in the order of their fields.
type Refresh struct {
	Steps []Step
	// Journal writes the difference between the stored and the recomputed rows to the journal.
	Journal string
	// Summary returns the journal's new rows in all, those to delete and those to insert,
	// and the first and the last instant that they differ from.
	Summary string
	// Delete is like a Lookup.
	Delete string
	Insert string
}

// Refresh writes the SQL that follows Scope on the same connection, given the earliest cut.
func (g Generator) Refresh(t *Table, earliest time.Time) Refresh {
	b, run := g.builder(t), g.Run
	b.scope = &scope{earliest}
	columns, key := b.idents(t.Names()), b.idents(t.Key)

	var storedParts, wanted fields
	for _, p := range t.parts() {
		b.table, b.scopeTable = p.Table, p.scopeTable
		// Rows that end right at the cut are read too: the recomputed ones may continue them.
		clauses, cut := b.narrow(t.Address, b.scopedBy(b.idents(p.IncrementalKey).of("r")), ">=", b.compile(p.owns))
		stored := b.store(Lookup, "stored", "SELECT %s\n%s", columns.plus(from, to).of("r").plus(cut+" AS _cf_cut"), clauses)
		kept := fmt.Sprintf("(SELECT %s, _cf_cut AS %s FROM %s r WHERE %s < _cf_cut)", columns.plus(from), to, stored, from)
		var rows string
		if t.Fold != nil {
			rows = b.fold(kept)
		} else {
			recomputed := b.operator()
			rows = b.coalesce(b.with("spliced", "SELECT %[1]s FROM %[2]s r\nUNION ALL SELECT %[1]s FROM %[3]s r", columns.plus(period), kept, recomputed))
		}
		if p.owns != nil { // The next part starts statements of its own.
			rows = b.store(Scratch, "part", "SELECT * FROM %s r", rows)
		}
		storedParts, wanted = storedParts.plus(stored), wanted.plus(rows)
	}
	version := columns.plus(from)
	images := b.with("images", "%s", strings.Join(each(wanted, func(i int, rows string) string {
		return fmt.Sprintf("SELECT %[1]s, %[2]s AS _cf_old_to, %[3]s AS _cf_new_to FROM %[4]s r\nUNION ALL SELECT %[1]s, %[3]s, %[2]s FROM %[5]s r",
			version, to, noTime, storedParts[i], rows)
	}), "\nUNION ALL "))
	difference := b.finish(`SELECT %[1]s, MAX(_cf_old_to), MAX(_cf_new_to), %[2]d
FROM %[3]s r
GROUP BY %[1]s
HAVING MAX(_cf_old_to) IS DISTINCT FROM MAX(_cf_new_to)`, version, run, images)

	const sameEnd = "r." + to + " IS NOT DISTINCT FROM j._cf_old_to" // With =, an index on the end would be tried, which all open rows share.
	timeline, journal := g.Quote(g.Timeline(t.Address)), g.Quote(g.Journal(t.Address))
	return Refresh{
		Steps:   b.steps,
		Journal: fmt.Sprintf("INSERT INTO %s (%s)\n%s", journal, columns.plus(journalColumns), difference),
		Summary: fmt.Sprintf("SELECT COUNT(*), COUNT(_cf_old_to), COUNT(_cf_new_to), MIN(%[1]s), MAX(%[1]s)\nFROM %[2]s WHERE _cf_run = %[3]d",
			differsFrom, journal, run),
		Delete: fmt.Sprintf("DELETE FROM %s AS r USING %s AS j%s", timeline, journal, where(b.same(t.Pick(t.Key), key.of("r"), key.of("j")).plus(
			"r."+from+" = j."+from, "j._cf_old_to IS NOT NULL", sameEnd, "r."+to+" >= "+dialect.Timestamp(earliest), fmt.Sprintf("j._cf_run = %d", run))...)),
		Insert: fmt.Sprintf("INSERT INTO %s (%s)\nSELECT %s, _cf_new_to FROM %s WHERE _cf_run = %d AND _cf_new_to IS NOT NULL",
			timeline, columns.plus(period), version, journal, run),
	}
}

// Prune writes the statement that deletes the journal's rows up to a run.
func (g Generator) Prune(address hclspec.Address, through state.RunID) string {
	return fmt.Sprintf("DELETE FROM %s WHERE _cf_run <= %d", g.Quote(g.Journal(address)), through)
}

func (b *builder) journalDefinition() fields {
	return b.definitions(b.table.Columns).plus(from+" TIMESTAMP", "_cf_old_to TIMESTAMP", "_cf_new_to TIMESTAMP", "_cf_run BIGINT")
}

// changes returns the old and new images in an input's journal after a run, each with its _cf_cut.
// A version that came and went since is left out: it may hold the very value that made the reader fail.
func (b *builder) changes(in Input, consumed state.RunID) string {
	columns := b.idents(in.Names())
	return b.with("changes", `SELECT %s
FROM %s r
WHERE _cf_run > %d
GROUP BY %s
HAVING MIN(_cf_run) IS DISTINCT FROM MIN(CASE WHEN _cf_old_to IS NULL THEN _cf_run END)
  OR MAX(_cf_run) IS DISTINCT FROM MAX(CASE WHEN _cf_new_to IS NULL THEN _cf_run END)`,
		columns.plus("MIN("+differsFrom+") AS _cf_cut"), b.Quote(b.Journal(in.Address)), consumed, columns.plus(from))
}
