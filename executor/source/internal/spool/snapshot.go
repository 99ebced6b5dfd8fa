package spool

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// snapshotFields lead each row of a snapshot. The ordinal is the row's number, which a query could find out on one
// core only. The rank is 0 for a row of the table, n for the nth repair, and -n if that repair is a delete.
const snapshotFields = "ordinal: 'BIGINT', rank: 'BIGINT'"

// Snapshot collects all rows of a table.
type Snapshot struct {
	file file
	// columns names the values of each row, as the log calls them.
	columns []string
	// distinctBy is the key, once Distinct was called.
	distinctBy []string
	// repairs counts the calls of Repair.
	repairs int
	vetter  vetter
	// hasNUL means that some value has the one escape that is the spool's own.
	hasNUL bool
	// row is reused from row to row.
	row []byte
}

// Snapshot starts a snapshot that has these columns of a log, whose values are of these types at the source.
func (d Dir) Snapshot(columns []string, types []datatype.Type) *Snapshot {
	return &Snapshot{file: file{dir: d}, columns: columns, vetter: slices.Clone(types)}
}

// Write takes exactly one row of COPY's text format. Its first value is the rank, and must be 0.
func (s *Snapshot) Write(row []byte) (int, error) {
	s.row = append(s.startRow(), row...)
	return len(row), s.finishRow()
}

// Add appends a row, with a text for each column; nil is NULL.
func (s *Snapshot) Add(values [][]byte) error { return s.addRanked(0, values) }

// Repair appends a change that the table's rows may or may not show yet. It takes effect only with Distinct.
func (s *Snapshot) Repair(op state.Op, values [][]byte) error {
	s.repairs++
	if op == state.Delete {
		return s.addRanked(-s.repairs, values)
	}
	return s.addRanked(s.repairs, values)
}

// Distinct keeps only the last repair of each key, or else one of its rows.
func (s *Snapshot) Distinct(key []string) { s.distinctBy = key }

// startRow returns the next row up to its rank.
func (s *Snapshot) startRow() []byte {
	return append(strconv.AppendInt(s.row[:0], s.file.rows+1, 10), '\t')
}

func (s *Snapshot) addRanked(rank int, values [][]byte) error {
	row := strconv.AppendInt(s.startRow(), int64(rank), 10)
	s.row = appendValues(row, values...)
	s.hasNUL = s.hasNUL || slices.ContainsFunc(values, func(value []byte) bool { return slices.Contains(value, 0) })
	return s.finishRow()
}

func (s *Snapshot) finishRow() error {
	s.vetter.see(valuesOf(s.row))
	return s.file.add(s.row)
}

// vetted returns, by name, the types that all values of their columns are known to fit.
func (s *Snapshot) vetted() map[string]datatype.Type {
	types := map[string]datatype.Type{}
	for i, t := range s.vetter {
		if t.Kind != datatype.Unknown {
			types[s.columns[i]] = t
		}
	}
	return types
}

// Close ends the file. It is safe to repeat.
func (s *Snapshot) Close() error { return s.file.close() }

// Entries returns the rows as inserts for a log, numbered after its last entry.
func (s *Snapshot) Entries(log state.Log, run state.RunID, taken timeline.Image) source.Image {
	own := map[string]string{
		state.LogOp:     duck.Text(string(state.Insert)),
		state.LogTime:   dialect.Timestamp(taken.Time),
		state.LogRun:    fmt.Sprint(run),
		state.LogOrigin: duck.Text(string(taken.Origin)),
	}
	if taken.Position != "" {
		own[state.LogPosition] = duck.Text(taken.Position)
	}
	if s.file.rows == 0 { // There is no file.
		return source.Image{Image: taken, Rows: selectEntries(log.Shape, own, nil, "WHERE false")}
	}
	own[state.LogArrival] = fmt.Sprintf("%d + ordinal", log.Arrivals)
	from := "FROM " + s.file.reader(snapshotFields, len(s.columns))
	count := s.file.rows
	if s.distinctBy != nil {
		from = s.lastOfEachKey(from)
		count = source.Uncounted
	}
	return source.Image{
		Image:   taken,
		Rows:    selectEntries(log.Shape, own, s.columns, from),
		Text:    s.text(log, run, taken),
		Count:   count,
		Vetting: &source.Vetting{Types: s.vetted()},
	}
}

// lastOfEachKey narrows a FROM clause to each key's last row, unless that is a delete.
func (s *Snapshot) lastOfEachKey(from string) string {
	key := make([]string, len(s.distinctBy))
	for i, name := range s.distinctBy {
		key[i] = valueColumn(slices.Index(s.columns, name))
	}
	isLast := "row_number() OVER (PARTITION BY " + strings.Join(key, ", ") + " ORDER BY abs(rank) DESC) = 1"
	return "FROM (" + from + " QUALIFY " + isLast + ") WHERE rank >= 0"
}
