package files

import (
	"cmp"
	"fmt"
	"maps"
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
	// streamOperation is that of a Snowflake stream, and deltaOperation that of a Delta table's change feed.
	streamOperation = "metadata$action"
	deltaOperation  = "_change_type"
)

var (
	plainWords = map[string]hclspec.Operation{
		"i": hclspec.Insert, "c": hclspec.Insert, "r": hclspec.Insert, "insert": hclspec.Insert,
		"u": hclspec.Update, "update": hclspec.Update, "update_postimage": hclspec.Update,
		"d": hclspec.Delete, "delete": hclspec.Delete, "update_preimage": hclspec.Before,
	}
	sqlServerWords = map[string]hclspec.Operation{
		"1": hclspec.Delete, "2": hclspec.Insert, "3": hclspec.Before, "4": hclspec.Update,
	}
	logOps = map[hclspec.Operation]state.Op{
		hclspec.Insert: state.Insert, hclspec.Update: state.Update,
		hclspec.Delete: state.Delete, hclspec.Before: state.Before,
	}
)

// layout is how a file's rows read as changes. Its expressions are NULL for what they cannot read.
type layout struct {
	op, time, position string
	scheme             state.PositionScheme
	// coarse means that positions tell transactions apart, but not the changes within one.
	coarse bool
	// data holds the columns to store.
	data   []*column
	checks []check
	// clock is the column of the commit time, if there is one.
	clock *column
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

func (l *layout) addCheck(c check) { l.checks = append(l.checks, c) }

// operationColumns lists the names that the operation's column may have.
func operationColumns(format hclspec.Format) []string {
	if format.Operation != "" {
		return []string{format.Operation}
	}
	return []string{sqlServerOperation, plainOperation, streamOperation}
}

// operationColumn returns nil for a file without one.
func (f *file) operationColumn(format hclspec.Format) *column {
	for _, name := range operationColumns(format) {
		if c := f.column(name); c != nil {
			return c
		}
	}
	return nil
}

// isDatedByName reports whether the file is an export of a Snowflake stream that has no commit times.
func (f *file) isDatedByName(format hclspec.Format) bool {
	op := f.operationColumn(format)
	return op != nil && op.name == streamOperation && format.Time == "" && f.column(plainTime) == nil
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
	problem := diag.Errorf(hcl.Range{}, summary, "%s: %s", place, fmt.Sprintf(detail, args...))
	h.problems = append(h.problems, problem)
}

// findLayout reads the header.
func (f *file) findLayout(t *table) hcl.Diagnostics {
	h := &header{file: f}
	l := &f.layout
	block := t.Block
	for _, c := range f.columns {
		if first := f.column(c.name); first != c && c.name != "" {
			h.report("Duplicate column",
				"columns %d and %d are both called %q; names match without regard to case. Export only one.",
				first.index+1, c.index+1, c.written)
		}
	}
	key := block.Key
	switch j, isJSON := f.format.(jsonLines); {
	case isJSON && j.Stream != nil:
		l.findEnvelopes(h, j.Stream, block)
	case f.hasPlainRows(t):
		l.insertAllAt(dialect.Timestamp(time.Unix(0, 0)))
		key = nil // Its reader may know the columns by other names.
	case f.dumped.IsZero():
		l.findChanges(h, block.Format)
		l.putEndsFirst(h, block)
	default:
		l.insertAllAt("_dated")
	}
	for _, name := range key {
		if f.column(name) == nil {
			remedy := fmt.Sprintf("It is part of the key of %s: export it, or correct key.", block.Address())
			h.missing(name, "key", remedy)
		}
	}
	l.findData(h, t)
	return h.problems
}

// hasPlainRows reports whether the file is only read, and holds rows rather than changes.
func (f *file) hasPlainRows(t *table) bool {
	if t.HasPlainRows == nil {
		return false
	}
	var names []string
	for _, c := range f.columns {
		names = append(names, c.name)
	}
	format := t.Block.Format
	return t.HasPlainRows(names, f.operationColumn(format) != nil || format.DefaultOperation != "")
}

// insertAllAt reads each row as an insert at an instant, given in SQL.
func (l *layout) insertAllAt(instant string) {
	l.op = duck.Text(string(state.Insert))
	l.time = instant
	l.position = "NULL"
}

// findData picks the columns to store, and records those that the block excludes.
func (l *layout) findData(h *header, t *table) {
	for _, c := range h.columns {
		if c.name == "" {
			l.addCheck(check{
				condition: c.text() + " <> ''",
				column:    c,
				summary:   "Column without a name",
				detail:    "stands in a column that the header does not name. Name it, or leave it out of the export.",
			})
			continue
		}
		isListed := slices.Contains(t.Block.Key, c.name) || slices.Contains(t.Block.Columns, c.name)
		if !isListed && h.isMetadata(c, t.Log) {
			continue
		}
		if t.Block.Includes(c.name) {
			l.data = append(l.data, c)
		} else {
			h.shape.Excluded = append(h.shape.Excluded, c.name)
		}
	}
}

// isMetadata reports whether a column describes the change, and is not one of the table's own.
func (h *header) isMetadata(c *column, log state.Log) bool {
	_, isLogged := log.Column(c.name)
	isOfStream := strings.HasPrefix(c.name, "metadata$") && h.column(streamOperation) != nil && !isLogged
	return slices.Contains(h.used, c) || strings.HasPrefix(c.name, "__$") || isOfStream
}

// findChanges finds the operation, the commit time and the position.
func (l *layout) findChanges(h *header, format hclspec.Format) {
	op := h.operationColumn(format)
	isSQLServer := op != nil && op.name == sqlServerOperation
	switch {
	case op != nil:
		h.optional(op.name)
		l.readOperation(op, format.Operations)
	case format.DefaultOperation != "":
		l.op = duck.Text(string(logOps[format.DefaultOperation]))
		l.checkUnreadOperations(h, format)
		if len(format.Order) > 0 && h.column(format.Order[0]) == nil { // A full load falls in by its times.
			format.Order = []string{}
		}
	default:
		h.missing(cmp.Or(format.Operation, plainOperation), "operation",
			`A change file has _op or __$operation in its header; name another with format { operation = "..." }, `+
				`or all columns of a file without a header with format { header = [...] }. `+
				`A full load among change files needs format { default_operation = "insert" }, `+
				`and a dump of the whole table capture = "snapshots".`)
	}
	l.findPosition(h, format.Order, isSQLServer)

	timeName := plainTime
	timeRemedy := `Add the commit time, or name its column with format { time = "..." }.`
	if isSQLServer {
		timeName = sqlServerTime
		timeRemedy = `Export it by joining cdc.lsn_time_mapping on the LSN, ` +
			`or name another with format { time = "..." }.`
	}
	if h.isDatedByName(format) {
		l.time = "_dated"
		if h.dated.IsZero() {
			h.report("No commit time",
				"its path has no date like 2024-01-31 or 2024-01-31T1830. Rename it. %s", timeRemedy)
		}
		return
	}
	clock := h.required(cmp.Or(format.Time, timeName), "commit time", timeRemedy)
	if clock != nil {
		l.setClock(clock, format.TimeUnit)
	}
}

// putEndsFirst is for the feeds whose rows within one export or commit are in no order. What ends a key there comes
// before what gives it values.
func (l *layout) putEndsFirst(h *header, block *hclspec.Staging) {
	op := h.operationColumn(block.Format)
	lacksKey := slices.ContainsFunc(block.Key, func(name string) bool { return h.column(name) == nil })
	if op == nil || lacksKey {
		return
	}
	switch {
	case op.name == deltaOperation && len(block.Format.Order) > 0:
		l.position += " || CASE WHEN " + hasValues + " THEN '.1' ELSE '' END"
	case op.name == streamOperation && l.scheme == "": // A delete and an insert are an update.
		peers := h.keyValues(block)
		if l.clock != nil {
			peers += ", " + l.clock.value
		}
		window := " OVER (PARTITION BY _file, " + peers + ")"
		isPair := "min(" + l.op + ")" + window + " = 'D' AND max(" + l.op + ")" + window + " = 'I'"
		l.op = "CASE" + when(isPair, "translate("+l.op+", 'DI', 'BU')") + " ELSE " + l.op + " END"
	}
}

// checkUnreadOperations warns of a file that gets the default operation though some column seems to have its own.
func (l *layout) checkUnreadOperations(h *header, format hclspec.Format) {
	detail := fmt.Sprintf("may be a delete, but this file has no column %q and gets default_operation. "+
		"If it is one, correct operation or the header.", operationColumns(format)[0])
	for _, c := range h.columns {
		if strings.Contains(c.name, "op") || strings.Contains(c.name, "action") || c.index == 0 {
			l.addCheck(check{
				condition: "lower(trim(" + c.text() + ")) IN ('d', 'delete')",
				column:    c,
				summary:   "Operation is not read",
				detail:    detail,
				advisory:  true,
			})
		}
	}
}

// readOperation reads a column by the block's words, or else by those of its layout.
func (l *layout) readOperation(c *column, words map[string]hclspec.Operation) {
	var remedy, cases string
	switch {
	case words != nil:
		remedy = "Add it to operations in format."
	case c.name == sqlServerOperation:
		words = sqlServerWords
		remedy = "Export all changes, not net changes: " +
			"1 is a delete, 2 an insert, 3 and 4 are before and after an update."
	default:
		words = plainWords
		remedy = "Use I, U or D, or the words insert, update and delete; " +
			"or list the file's own in format { operations }."
		cases = when(c.text()+" IN ('I', 'U', 'D')", c.text()) // The usual values need no trimming.
	}
	normalized := "lower(trim(COALESCE(" + c.text() + ", '')))"
	for _, word := range slices.Sorted(maps.Keys(words)) {
		cases += when(normalized+" = "+duck.Text(word), duck.Text(string(logOps[words[word]])))
	}
	l.op = "CASE" + cases + " END"
	l.addCheck(check{
		condition: "_op IS NULL",
		column:    c,
		summary:   "Unknown operation",
		detail:    "is not an operation. " + remedy,
	})
}
