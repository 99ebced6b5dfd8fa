package spool

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Image collects all rows of a table.
type Image struct {
	file
	columns []string
	row     []byte
	// key is set once rows may repeat it. repairs counts the calls of Repair.
	key     []string
	repairs int
}

// Image starts a picture of these columns of a log.
func (d Dir) Image(columns []string) *Image { return &Image{file: file{dir: d}, columns: columns} }

// Write takes exactly one row of COPY's text format. Its first value must be 0.
func (i *Image) Write(row []byte) (int, error) {
	i.row = append(i.numbered(), row...)
	return len(row), i.add(i.row)
}

// numbered starts a row with its number, which a query could find out on one core only.
func (i *Image) numbered() []byte { return append(strconv.AppendInt(i.row[:0], i.rows+1, 10), '\t') }

// Add appends a row, with a text for each column; nil is NULL.
func (i *Image) Add(values [][]byte) error { return i.addRanked(0, values) }

// Repair follows the rows with a change that they may or may not show yet. It needs Distinct.
func (i *Image) Repair(op state.Op, values [][]byte) error {
	if i.repairs++; op == state.Delete {
		return i.addRanked(-i.repairs, values)
	}
	return i.addRanked(i.repairs, values)
}

// Distinct keeps only the last repair of each key, or else one of its rows.
func (i *Image) Distinct(key []string) { i.key = key }

func (i *Image) addRanked(rank int, values [][]byte) error {
	i.row = strconv.AppendInt(i.numbered(), int64(rank), 10)
	for _, value := range values {
		i.row = appendValue(i.row, value)
	}
	i.row = append(i.row, '\n')
	return i.add(i.row)
}

// Close ends the file.
func (i *Image) Close() error { return i.close() }

// Entries returns the rows as a log's inserts, with the arrivals after its last.
func (i *Image) Entries(log state.Log, run state.RunID, image timeline.Image) source.Image {
	own := map[string]string{state.LogOp: duck.Text(string(state.Insert)), state.LogTime: dialect.Timestamp(image.Time),
		state.LogRun: fmt.Sprint(run), state.LogOrigin: duck.Text(string(image.Origin))}
	if image.Position != "" {
		own[state.LogPosition] = duck.Text(image.Position)
	}
	if i.rows == 0 {
		return source.Image{Image: image, Rows: entries(log.Shape, own, func(int) int { return -1 }, " WHERE false")}
	}
	own[state.LogArrival] = fmt.Sprintf("%d + ordinal", log.Arrivals)
	at := func(column int) int { return slices.Index(i.columns, log.Columns[column].Name) }
	from, count := " FROM "+i.reader("ordinal: 'BIGINT', rank: 'BIGINT'", len(i.columns)), i.rows
	if i.key != nil {
		key := make([]string, len(i.key))
		for n, name := range i.key {
			key[n] = fmt.Sprintf("c%d", slices.Index(i.columns, name))
		}
		from = fmt.Sprintf(" FROM (%s QUALIFY row_number() OVER (PARTITION BY %s ORDER BY abs(rank) DESC) = 1) WHERE rank >= 0", from, strings.Join(key, ", "))
		count = source.Uncounted
	}
	return source.Image{Image: image, Count: count, Rows: entries(log.Shape, own, at, from)}
}
