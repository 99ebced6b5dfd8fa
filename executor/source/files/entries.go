package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// changeEntries delivers the pending change files.
func (t *table) changeEntries(log state.Log) source.Entries {
	entries := source.Entries{Arrivals: log.Arrivals, Late: t.hasLateFile()}
	for _, f := range t.pending {
		for _, others := range [][]state.File{t.Files, entries.Files} {
			for _, other := range others {
				entries.Overlap = entries.Overlap.Union(f.Span.Intersect(other.Span))
			}
		}
		f.lastArrival = entries.Arrivals
		entries.Files = append(entries.Files, f.File)
		entries.Span = entries.Span.Union(f.Span)
		entries.Rows += f.entries
		entries.Befores += f.entries - f.Changes
		entries.Arrivals += f.rows
	}
	for _, files := range readAlike(t.pending, log.Shape) {
		entries.Batches = append(entries.Batches, logEntries(files, log.Shape))
	}
	return entries
}

// readAlike divides files into the sets that belong to one group, and that the same SQL turns into entries.
func readAlike(files []*file, log state.Shape) (sets [][]*file) {
	type reading struct {
		group *group
		sql   string
	}
	index := map[reading]int{}
	for _, f := range files {
		parts := []string{f.entryRows()}
		for _, logged := range log.Columns {
			parts = append(parts, f.valueFor(logged))
		}
		key := reading{f.group, strings.Join(parts, "\n")}
		if _, known := index[key]; !known {
			index[key] = len(sets)
			sets = append(sets, nil)
		}
		sets[index[key]] = append(sets[index[key]], f)
	}
	return sets
}

// logEntries returns the rows of files that are read alike as entries of a log.
func logEntries(files []*file, log state.Shape) warehouse.LocalRows {
	first := files[0]
	values := map[string]string{
		state.LogOp:       "_op",
		state.LogTime:     "_time",
		state.LogPosition: "_position",
		state.LogRow:      "_row",
		state.LogArrival:  "_row + " + perFile(files, func(f *file) string { return fmt.Sprint(f.lastArrival) }),
		state.LogRun:      fmt.Sprint(first.Run),
		state.LogOrigin:   duck.Text(string(state.FromFile)),
		state.LogFile:     perFile(files, func(f *file) string { return duck.Text(f.Name) }),
		state.LogNotation: perFile(files, func(f *file) string { return duck.Text(f.notation()) }),
	}
	if first.netBy != "" {
		values[state.LogTime] = perFile(files, func(f *file) string { return dialect.Timestamp(f.Span.To) })
	}
	for _, logged := range log.Columns {
		values[state.LogColumnName(logged.Name)] = first.valueFor(logged)
	}
	var list []string
	for _, c := range timeline.LogColumns(log) {
		list = append(list, duck.Cast(values[c.Name], c.Type))
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM " + first.entryRows()
	if len(files) > 1 { // A log that is stored in the order of arrival lets a warehouse skip its old parts.
		query += " ORDER BY _file, _row"
	}
	return warehouse.LocalRows(over(files, query))
}

// entryRows is a FROM item with its filter, for the rows that are to be logged.
func (f *file) entryRows() string {
	if f.netBy != "" {
		return f.lastChanges()
	}
	return f.changes(numberedRows) + " WHERE NOT _blank"
}

// notation is the entries' state.LogNotation.
func (f *file) notation() string {
	switch {
	case !f.shape.Regional:
		return state.NotationNone
	case f.isDelimited():
		return state.NotationAll
	}
	return state.NotationDates
}

// valueFor returns the SQL that fills a column of the log. It is NULL if the file lacks that column.
func (f *file) valueFor(logged state.LogColumn) string {
	i := slices.IndexFunc(f.layout.data, func(c *column) bool { return c.name == logged.Name })
	switch {
	case i < 0:
		return "NULL"
	case logged.Stored.Kind == datatype.Text:
		return f.layout.data[i].text()
	}
	return f.layout.data[i].value
}
