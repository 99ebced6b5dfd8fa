package files

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// isDumped reports whether each of the table's files is the whole table.
func (t *table) isDumped() bool { return t.Block.Capture == hclspec.Snapshots }

func (t *table) method() state.Origin {
	if t.isDumped() {
		return state.FromSnapshot
	}
	return state.FromFile
}

// pickDumps makes those dumps pending that are new by content and instant, in the order of their instants.
func (s *Source) pickDumps(t *table, found []*file) (problems hcl.Diagnostics) {
	var undated *file
	// Of several captures only the last counts, so that a correction can be taken back.
	byName, byTime := map[string]state.File{}, map[int64]state.File{}
	for _, f := range t.Files {
		if f.Run > byName[f.Name].Run {
			byName[f.Name] = f
		}
		if at := f.Span.To.UnixMicro(); f.Run > byTime[at].Run {
			byTime[at] = f
		}
	}
	for _, f := range found {
		named, err := instantInName(f.Name, s.block.Timezone)
		namesake := byName[f.Name]
		if namesake.SHA256 == f.SHA256 && !named.IsZero() {
			continue
		}
		switch {
		case err != nil && namesake.Name == "": // A name that was once captured as undated stays so.
			problems = append(problems, f.problem("Unreadable date in a dump's name", "%s", diag.Sentence(err)))
		case named.After(s.now.Add(furthestAhead)):
			problems = append(problems, f.problem("Dump from the future",
				"its name is more than a day ahead of this machine's clock. Correct the name, or the clock."))
		case named.IsZero() && undated != nil:
			problems = append(problems, f.problem("Several dumps without a date",
				"it and %s would each be the whole table now. "+
					"Put a date in their names, as in customers_2024-01-31.csv, or narrow files.",
				undated.shown))
		case named.IsZero():
			undated = f
			if len(t.Files) == 0 || slices.MaxFunc(t.Files, byInstant).SHA256 != f.SHA256 {
				t.addDump(f, s.now.UTC().Truncate(time.Microsecond))
			}
		case byTime[named.UnixMicro()].SHA256 != f.SHA256:
			t.addDump(f, named)
		}
	}
	slices.SortFunc(t.pending, func(a, b *file) int { return byInstant(a.File, b.File) })
	return append(problems, t.checkInstants(s.block.Timezone)...)
}

// addDump makes a file pending as the whole table at an instant.
func (t *table) addDump(f *file, instant time.Time) {
	f.dumped = instant
	f.Span = state.Span{From: instant, To: instant}
	t.pending = append(t.pending, f)
}

func byInstant(a, b state.File) int {
	return cmp.Or(a.Span.To.Compare(b.Span.To), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Run, b.Run))
}

// checkInstants refuses what may be the parts of one dump, each of which would delete the
// others' rows. A dump is corrected by replacing its file.
func (t *table) checkInstants(zone string) (problems hcl.Diagnostics) {
	others := slices.Clone(t.Files)
	for _, f := range t.pending {
		i := slices.IndexFunc(others, func(other state.File) bool {
			return other.Span.To.Equal(f.dumped) && other.Name != f.Name && other.SHA256 != f.SHA256
		})
		if i >= 0 {
			problems = append(problems, f.problem("Two dumps of one instant",
				"it differs from %s, and each would be the whole table. Join the parts of a dump into one file; "+
					"to correct a dump, save it under the same name; or add the time of day to the names.",
				others[i].Name))
		}
		i = slices.IndexFunc(t.Files, func(other state.File) bool {
			named, _ := instantInName(other.Name, zone) // A name that cannot be read has no date.
			wasDatedByApply := !named.IsZero() && other.Span.To.Sub(named) > furthestAhead
			return wasDatedByApply && named.Before(f.dumped) && other.Span.To.After(f.dumped)
		})
		if i >= 0 {
			problems = append(problems, f.problem("Dump before an older one",
				"%s was captured at the time of an apply, and would undo it. "+
					"Give it a later date than that, or stage the dumps under a new name.",
				t.Files[i].Name))
		}
		others = append(others, f.File)
	}
	return problems
}

// settleDump gives a scanned dump its instant, even if it has no row, and checks that its keys are unique.
func (f *file) settleDump(ctx context.Context, conn state.Conn, block *hclspec.Staging) hcl.Diagnostics {
	f.Span = state.Span{From: f.dumped, To: f.dumped}
	f.shape.Span = f.Span
	f.shape.CompleteThrough = f.dumped
	f.shape.Timed = true
	f.shape.Unpositioned = false
	return append(f.checkTotals(ctx, conn, block), f.checkUniqueKeys(ctx, conn, block)...)
}

func (f *file) checkUniqueKeys(ctx context.Context, conn state.Conn, block *hclspec.Staging) hcl.Diagnostics {
	rows := fmt.Sprintf("(SELECT *, min(_row) OVER (PARTITION BY _file, %s, _blank) AS _first FROM %s)",
		f.keyValues(block), f.changes(numberedRows))
	return f.locateIn(ctx, conn, rows, check{
		condition: "_row > _first",
		column:    f.column(block.Key[0]),
		summary:   "Duplicate key",
		detail: "repeats the key " + diag.Quoted(block.Key) + " of an earlier row, " +
			"and a dump can have each key once. Correct the file, or the key.",
	})
}

const totalsLabel = `(?i) *(grand |sub-?)?(totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|razem|suma):? *`

// checkTotals refuses a spreadsheet's row of totals or units, which in a dump would pass for data. It does not check a
// key with a declared type.
func (f *file) checkTotals(ctx context.Context, conn state.Conn, block *hclspec.Staging) hcl.Diagnostics {
	first := f.column(block.Key[0])
	if !f.isDelimited() || block.Format.OnlyData || block.Types[first.name].Kind != datatype.Unknown {
		return nil
	}
	return f.locate(ctx, conn, check{
		condition: fullMatch(first.value, totalsLabel) + " OR concat(" + f.keyValues(block) + ") = ''",
		column:    first,
		summary:   "Row of totals",
		detail: "is the key of what may be a row of totals or units. " +
			"Remove the row; or, if it is data, give this column a type in types.",
	})
}

// snapshotEntries delivers each pending dump as a snapshot.
func (t *table) snapshotEntries(log state.Log) source.Entries {
	var entries source.Entries
	for _, f := range t.pending {
		taken := timeline.Image{
			Moment: timeline.Moment{Time: f.dumped},
			Origin: state.FromSnapshot,
			File:   f.Name,
			Next:   t.nextDumpAfter(f.dumped),
		}
		snapshot := source.Image{Image: taken, Rows: logEntries([]*file{f}, log.Shape), Count: f.entries}
		entries.Images = append(entries.Images, snapshot)
		entries.Files = append(entries.Files, f.File)
		entries.Span = entries.Span.Union(f.Span)
	}
	return entries
}

// nextDumpAfter returns the instant of the first captured dump after the given one, or zero.
func (t *table) nextDumpAfter(instant time.Time) time.Time {
	var next time.Time
	for _, f := range t.Files {
		if at := f.Span.To; at.After(instant) && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}
