package files

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/chronoform/chronoform/executor/source/files/internal/jsonl"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// jsonLines is a file with an object on each line. It is read from a copy in CSV.
type jsonLines struct {
	csv *delimited
	*jsonl.Converter
}

func (s *Source) openJSON(f *file, t *table) error {
	block := t.Block
	j := jsonLines{
		csv:       &delimited{file: f, delimiter: ',', headless: true},
		Converter: &jsonl.Converter{Block: block, Log: t.Log.Shape, Name: f.Name, Files: t.allFiles()},
	}
	f.format = j
	for whole := false; !whole; {
		err := s.copyText(j.csv, block.Format.Encoding, func(out io.Writer, text io.Reader) (err error) {
			whole, err = j.Convert(out, text)
			return err
		})
		if err != nil {
			return err
		}
	}
	if j.Stream != nil && block.Format.Order == nil { // The next file is opened before this one is scanned.
		f.FirstPosition = j.Stream.Least
		f.LastPosition = j.Stream.Greatest
	}
	for i, found := range j.Columns {
		c := newColumn(i, found.Name)
		c.stored = datatype.Of(datatype.Text)
		c.raw = found.Type.Kind == datatype.Unknown
		c.declared = found.Type
		c.logged.Omits = found.Omits
		f.columns = append(f.columns, c)
	}
	j.csv.width = len(f.columns) + 1 // Each row of the copy ends in a delimiter.
	for _, name := range j.impliedColumns() {
		if f.column(name) == nil {
			c := newColumn(len(f.columns), name)
			c.value = "CAST(NULL AS VARCHAR)"
			c.stored = datatype.Of(datatype.Text)
			c.raw = true
			f.columns = append(f.columns, c)
		}
	}
	return nil
}

// impliedColumns lists the columns that a file needs, if it has no row that shows their names. Such a file has only
// tombstones or truncates.
func (j jsonLines) impliedColumns() []string {
	envelope := []string{jsonl.OpColumn, jsonl.TimeColumn, jsonl.PositionColumn}
	isEmpty := len(j.Lines) == 0
	switch {
	case j.Stream != nil && (isEmpty || len(j.Columns) == len(envelope)):
		return slices.Concat(envelope, j.Block.Key)
	case !isEmpty:
		return nil
	case j.Block.Capture == hclspec.Snapshots:
		return j.Block.Key
	}
	format := j.Block.Format
	return append([]string{cmp.Or(format.Operation, plainOperation), cmp.Or(format.Time, plainTime)}, j.Block.Key...)
}

func (j jsonLines) options() string { return j.csv.options() }

func (j jsonLines) relation(files []*file, kind rows) string { return j.csv.relation(files, kind) }

func (j jsonLines) place(row int64, _ int) string { return fmt.Sprintf("line %d", j.Lines[row-1]) }

func (jsonLines) explain(err error) string { return firstLine(err) }

// findEnvelopes takes the operation, the commit time and the position from Debezium's fields.
func (l *layout) findEnvelopes(h *header, stream *jsonl.Stream, block *hclspec.Staging) {
	if block.Capture != hclspec.Changes {
		h.report("Not for this capture",
			"it has Debezium's changes, which need all that came before them. Remove capture.")
	}
	h.shape.Truncates = stream.Truncates
	h.shape.Topic = stream.Table
	l.op = h.column(jsonl.OpColumn).value
	l.setClock(h.column(jsonl.TimeColumn), "")
	l.position = "NULL"
	switch {
	case block.Format.Order != nil:
		l.findPosition(h, block.Format.Order, false)
	case stream.Scheme != "":
		c := h.column(jsonl.PositionColumn)
		form := string(stream.Scheme) + ", unless format { order = [] } orders all by time"
		l.scheme = stream.Scheme
		l.position = l.checkedPart(c, "NULLIF("+c.value+", '')", form)
	}
}
