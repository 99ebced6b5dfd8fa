package files

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// The columns that tell a layout and its commit time.
const (
	sqlServerOperation = "__$operation"
	sqlServerTime      = "tran_end_time"
	plainOperation     = "_op"
	plainTime          = "_time"
)

// layout is how a file's rows read as changes. Its expressions are NULL for what they cannot read.
type layout struct {
	op, time, position string
	scheme             state.PositionScheme
	// coarse means that positions tell transactions apart, but not the changes within one.
	coarse bool
	// data holds the columns to store, and excluded the names of those left out.
	data     []*column
	excluded []string
	checks   []check
	// clock is the column of the commit time, if there is one. Truncates means that some row is a state.Truncate.
	clock     *column
	truncates bool
}

// check finds the rows that have one kind of problem.
type check struct {
	// condition is SQL over file.changes; column holds the value to show.
	condition string
	column    *column
	summary   string
	// detail follows the value, as in `"X" is not an operation.`
	detail string
	// advisory makes it a warning.
	advisory bool
}

func operationColumns(format hclspec.Format) []string {
	if format.Operation != "" {
		return []string{format.Operation}
	}
	return []string{sqlServerOperation, plainOperation}
}

// header looks up the columns that a layout needs, and reports those that are missing.
type header struct {
	*file
	used     []*column
	problems hcl.Diagnostics
}

// optional returns the column, or nil. Either way it is no data column.
func (h *header) optional(name string) *column {
	c := h.column(name)
	h.used = append(h.used, c)
	return c
}

func (h *header) required(name, role, remedy string) *column {
	c := h.optional(name)
	if c == nil {
		h.missing(name, role, remedy)
	}
	return c
}

func (h *header) missing(name, role, remedy string) {
	var written []string
	for _, c := range h.columns {
		written = append(written, c.written)
	}
	h.report("No "+role+" column", "there is no column %q. %s%s", name, remedy, diag.Suggest(name, written))
}

func (h *header) report(summary, detail string, args ...any) {
	place := h.shown
	if d, isText := h.format.(*delimited); isText && d.headerLine > 0 {
		place += fmt.Sprintf(", line %d", d.headerLine)
	}
	h.problems = append(h.problems, diag.Errorf(hcl.Range{}, summary, "%s: %s", place, fmt.Sprintf(detail, args...)))
}

// findLayout reads the header.
func (f *file) findLayout(block *hclspec.Staging, zone string, now time.Time) hcl.Diagnostics {
	h, l := &header{file: f}, &f.layout
	for _, c := range f.columns {
		if first := f.column(c.name); first != c && c.name != "" {
			h.report("Duplicate column", "columns %d and %d are both called %q; names match without regard to case. Export only one.",
				first.index+1, c.index+1, c.written)
		}
	}
	if j, isJSON := f.format.(jsonLines); isJSON && j.Stream != nil {
		l.findEnvelopes(h, j.Stream, block, now)
	} else if f.dumped.IsZero() {
		l.findChanges(h, block.Format, zone, now)
	} else {
		l.op, l.time, l.position = duck.Text(string(state.Insert)), dialect.Timestamp(f.dumped), "NULL"
	}
	for _, name := range block.Key {
		if f.column(name) == nil {
			h.missing(name, "key", fmt.Sprintf("It is part of the key of %s: export it, or correct key.", block.Address()))
		}
	}
	for _, c := range f.columns {
		wanted := slices.Contains(block.Key, c.name) || slices.Contains(block.Columns, c.name)
		switch {
		case c.name == "":
			l.checks = append(l.checks, check{condition: c.text() + " <> ''", column: c, summary: "Column without a name",
				detail: "stands in a column that the header does not name. Name it, or leave it out of the export."})
		case !wanted && (slices.Contains(h.used, c) || strings.HasPrefix(c.name, "__$")):
		case block.Includes(c.name):
			l.data = append(l.data, c)
		default:
			l.excluded = append(l.excluded, c.name)
		}
	}
	return h.problems
}

// findChanges finds the operation, the commit time and the position.
func (l *layout) findChanges(h *header, format hclspec.Format, zone string, now time.Time) {
	isSQLServer := h.column(sqlServerOperation) != nil && cmp.Or(format.Operation, sqlServerOperation) == sqlServerOperation
	timeName, timeRemedy := plainTime, `Add the commit time, or name its column with format { time = "..." }.`
	if isSQLServer {
		timeName, timeRemedy = sqlServerTime, `Export it by joining cdc.lsn_time_mapping on the LSN, or name another with format { time = "..." }.`
		l.sqlServerOp(h.optional(sqlServerOperation))
	} else if op := h.required(cmp.Or(format.Operation, plainOperation), "operation",
		`A change file has _op or __$operation in its header; name another with format { operation = "..." }, or all columns of a file without a header with format { header = [...] }. A dump of the whole table needs capture = "snapshots".`); op != nil {
		l.plainOp(op)
	}
	if at := h.required(cmp.Or(format.Time, timeName), "commit time", timeRemedy); at != nil {
		l.commitTime(at, zone, now)
	}
	l.findPosition(h, format.Order, isSQLServer)
}

func (l *layout) sqlServerOp(c *column) {
	l.op = fmt.Sprintf("CASE trim(%s) WHEN '1' THEN '%s' WHEN '2' THEN '%s' WHEN '3' THEN '%s' WHEN '4' THEN '%s' END",
		c.text(), state.Delete, state.Insert, state.Before, state.Update)
	l.checks = append(l.checks, check{condition: "_op IS NULL", column: c, summary: "Unknown operation",
		detail: "is not an operation. Export all changes, not net changes: 1 is a delete, 2 an insert, 3 and 4 are before and after an update."})
}

func (l *layout) plainOp(c *column) {
	l.op = fmt.Sprintf("CASE WHEN %[1]s IN ('I', 'U', 'D') THEN %[1]s "+
		"WHEN upper(trim(%[1]s)) IN ('I', 'U', 'D', 'INSERT', 'UPDATE', 'DELETE') THEN upper(trim(%[1]s))[1] END", c.text())
	l.checks = append(l.checks, check{condition: "_op IS NULL", column: c, summary: "Unknown operation",
		detail: "is not an operation. Use I, U or D, or the words insert, update and delete."})
}
