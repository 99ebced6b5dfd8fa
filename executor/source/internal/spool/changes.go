package spool

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// The leading fields of the two files, as Add and Omit write them.
const (
	changeFields   = "op: 'VARCHAR', micros: 'BIGINT', place: 'VARCHAR', arrival: 'BIGINT'"
	omissionFields = "arrival: 'BIGINT', moved: 'BOOLEAN'"
)

// Changes collects one log's changes, in the order in which they were made.
type Changes struct {
	log       state.Log
	run       state.RunID
	changes   file
	omissions file
	entries   source.Entries
	// row is reused from row to row.
	row []byte
}

// Changes starts the entries that follow a log's last.
func (d Dir) Changes(log state.Log, run state.RunID) *Changes {
	return &Changes{
		log:       log,
		run:       run,
		changes:   file{dir: d},
		omissions: file{dir: d},
		entries:   source.Entries{Arrivals: log.Arrivals},
	}
}

// nextArrival hands out the number of an entry, and extends the entries' span to its moment.
func (c *Changes) nextArrival(at timeline.Moment) int64 {
	if c.entries.Span.From.IsZero() {
		c.entries.Span.From = at.Time
	}
	c.entries.Span.To = at.Time
	c.entries.Arrivals++
	return c.entries.Arrivals
}

// Add appends an entry, with a text for each of the log's columns; nil is NULL.
func (c *Changes) Add(op state.Op, at timeline.Moment, values [][]byte) error {
	row := c.row[:0]
	row = append(row, op...)
	row = append(row, '\t')
	row = strconv.AppendInt(row, at.Time.UnixMicro(), 10)
	row = append(row, '\t')
	row = append(row, at.Position...)
	row = append(row, '\t')
	row = strconv.AppendInt(row, c.nextArrival(at), 10)
	c.row = appendValues(row, values...)
	return c.changes.add(c.row)
}

// Omit notes that the last entry lacks the value of the log's column at an index. KeyChanged means that the entry's
// row had another key before; see timeline.LogWriter.Omissions.
func (c *Changes) Omit(column int, keyChanged bool) error {
	name := c.log.Columns[column].Name
	if !slices.Contains(c.entries.Omitted, name) {
		c.entries.Omitted = append(c.entries.Omitted, name)
	}
	row := fmt.Appendf(c.row[:0], "%d\t%t", c.entries.Arrivals, keyChanged)
	c.row = appendValues(row, []byte(name))
	return c.omissions.add(c.row)
}

// Truncate appends the deletion of all rows.
func (c *Changes) Truncate(at timeline.Moment) {
	c.entries.Truncates = append(c.entries.Truncates, source.Truncate{Moment: at, Arrival: c.nextArrival(at)})
}

// Close ends the files, and returns their entries.
func (c *Changes) Close() (source.Entries, error) {
	c.entries.Rows = c.changes.rows
	if c.changes.rows > 0 {
		own := map[string]string{
			state.LogOp:       "op",
			state.LogTime:     "make_timestamp(micros)",
			state.LogPosition: "place",
			state.LogArrival:  "arrival",
			state.LogRun:      fmt.Sprint(c.run),
			state.LogOrigin:   duck.Text(string(state.FromStream)),
		}
		from := "FROM " + c.changes.reader(changeFields, len(c.log.Columns))
		c.entries.Batches = []warehouse.LocalRows{selectEntries(c.log.Shape, own, c.log.Names(), from)}
	}
	if c.omissions.rows > 0 {
		column := unescape(valueColumn(0))
		from := "FROM " + c.omissions.reader(omissionFields, 1)
		c.entries.Omissions = warehouse.LocalRows("SELECT arrival, " + column + ", moved " + from)
	}
	return c.entries, errors.Join(c.changes.close(), c.omissions.close())
}
