package spool

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// text returns the entries in the spool's own format. It returns nil if they need more than the log's own columns.
func (s *Snapshot) text(log state.Log, run state.RunID, taken timeline.Image) *warehouse.TextRows {
	if s.distinctBy != nil || s.hasNUL {
		return nil
	}
	columns := []string{state.LogArrival}
	for _, name := range s.columns {
		if logged, _ := log.Column(name); logged.Stored.Kind != datatype.Text {
			return nil
		}
		columns = append(columns, state.LogColumnName(name))
	}
	var position []byte
	if taken.Position != "" {
		position = []byte(taken.Position)
	}
	columns = append(columns, state.LogOp, state.LogTime, state.LogRun, state.LogOrigin, state.LogPosition)
	ending := appendValues(nil, []byte(state.Insert), []byte(datatype.FormatTime(taken.Time)),
		strconv.AppendInt(nil, int64(run), 10), []byte(taken.Origin), position)
	write := func(out io.Writer) error { return s.writeEntries(out, log.Arrivals, ending) }
	return &warehouse.TextRows{Columns: columns, Write: write}
}

// writeEntries writes each row's arrival, its values, and the ending.
func (s *Snapshot) writeEntries(out io.Writer, lastArrival int64, ending []byte) error {
	const bufferSize = 1 << 16
	in, err := os.Open(s.file.handle.Name())
	if err != nil {
		return err
	}
	defer in.Close() //nolint:errcheck // It is only read.
	rows := bufio.NewScanner(in)
	rows.Buffer(make([]byte, bufferSize), s.file.longest+1)
	w := bufio.NewWriterSize(out, bufferSize)
	for arrival := lastArrival + 1; rows.Scan(); arrival++ {
		entry := strconv.AppendInt(w.AvailableBuffer(), arrival, 10)
		entry = append(entry, valuesOf(rows.Bytes())...)
		if _, err := w.Write(append(entry, ending...)); err != nil {
			return err
		}
	}
	return errors.Join(rows.Err(), w.Flush())
}

// valuesOf returns what follows the ordinal and the rank in a row of a snapshot.
func valuesOf(row []byte) []byte {
	_, ranked, _ := bytes.Cut(row, []byte("\t"))
	if end := bytes.IndexByte(ranked, '\t'); end >= 0 {
		return ranked[end:]
	}
	return nil
}
