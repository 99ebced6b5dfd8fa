package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// file is a file that awaits capture.
type file struct {
	state.File
	status
	// path is absolute; shown is the path as the user would write it.
	path, shown string
	// plainPath is what DuckDB reads: the file itself, or a copy in plain CSV and UTF-8.
	plainPath string
	membership

	format  format
	columns []*column
	layout  layout
	shape   state.Shape
	// rows counts all rows below the header, and entries those that are not blank.
	rows, entries int64
	// dumped is the instant of a dump, and zero for a change file.
	dumped time.Time
	// dated is the commit time of all rows, in a dump or in an export that only its name dates.
	dated time.Time
	// lastArrival is that of the log's entry before the file's first.
	lastArrival int64
	// netBy lists the key's columns if only each key's last change is to be logged.
	netBy string
}

// format is how a file is read.
type format interface {
	// options is equal for files that one call of DuckDB's reader can read. It is empty if none can share that call.
	options() string
	// relation is a FROM item for the rows of files with these options. It lacks _dated.
	relation(files []*file, kind rows) string
	// place tells where a column of a row is, as in "line 7".
	place(row int64, column int) string
	// explain turns DuckDB's failure to read the file into a detail with a place and a remedy.
	explain(err error) string
}

// column is a column of a file.
type column struct {
	index int
	// name is what it is matched by, and written what the file calls it.
	name, written string
	// value is its SQL, and stored the type of that.
	value  string
	stored datatype.Type
	// raw means text from a text file, whose type is to be inferred.
	raw bool
	// declared is the type that a schema gives to text, or unknown.
	declared datatype.Type
	// isClock marks the copy of a column that gives the commit time.
	isClock bool
	// logged describes its values for the log.
	logged state.LogColumn
	// found sums up the values of a raw column, and firstRows holds the row where each class of notation starts.
	found     tally
	firstRows map[string]int64
	// note tells why a typed column is kept as text.
	note string
}

func newColumn(index int, written string) *column {
	return &column{index: index, name: hclspec.ColumnName(written), written: written, value: columnAlias(index)}
}

func (c *column) text() string { return duck.ToText(c.value, c.stored) }

func (f *file) column(name string) *column {
	if i := slices.IndexFunc(f.columns, func(c *column) bool { return c.name == name }); i >= 0 {
		return f.columns[i]
	}
	return nil
}

// isDelimited reports whether the file is CSV or the like, in which every value is text of no stated type.
func (f *file) isDelimited() bool {
	_, ok := f.format.(*delimited)
	return ok
}

func (f *file) problem(summary, detail string, args ...any) *hcl.Diagnostic {
	return diag.Errorf(hcl.Range{}, summary, "%s: %s", f.shown, fmt.Sprintf(detail, args...))
}

func warning(d *hcl.Diagnostic) *hcl.Diagnostic {
	d.Severity = hcl.DiagWarning
	return d
}

// open finds a file's format and columns.
func (s *Source) open(ctx context.Context, f *file, t *table) *hcl.Diagnostic {
	conn, err := s.connect(ctx)
	if err != nil {
		return f.problem("Cannot read file", "%s", diag.Sentence(err))
	}
	f.plainPath = f.path
	name := strings.ToLower(f.Name)
	switch extension := filepath.Ext(strings.TrimSuffix(name, ".gz")); {
	case filepath.Ext(name) == ".parquet":
		err = f.openParquet(ctx, conn)
	case slices.Contains([]string{".csv", ".tsv", ".txt", ".rpt", ".dat", ".bcp"}, extension):
		err = s.openText(f, t.Block, t.Log.Names())
	case slices.Contains([]string{".jsonl", ".ndjson", ".json"}, extension):
		err = s.openJSON(f, t)
	default:
		return f.problem("Unknown file format",
			"files matches it, but only .parquet can be read, and .csv, .tsv, .txt, .rpt, .dat, .bcp, .jsonl, "+
				".ndjson and .json, also as .gz. Rename it, or narrow the pattern.")
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return f.problem("Cannot read file", "it is cut short. Copy it again, under another name until it is complete.")
	case err != nil:
		return f.problem("Cannot read file", "%s", diag.Sentence(err))
	case len(f.columns) > hclspec.MostColumns:
		return f.problem("Too many columns", "it has %d, and the most is %d. Check its delimiter, or export fewer.",
			len(f.columns), hclspec.MostColumns)
	}
	f.dated = f.dumped
	if f.dated.IsZero() && f.isDatedByName(t.Block.Format) {
		f.dated, _ = instantInName(f.Name, s.block.Timezone) // findLayout reports a name without a date.
	}
	return nil
}

// examine reads an opened file, and reports all that is wrong with it.
func (s *Source) examine(ctx context.Context, t *table, f *file) hcl.Diagnostics {
	conn := s.conn
	if p, isParquet := f.format.(parquet); isParquet {
		if err := p.typeColumns(ctx, conn); err != nil {
			return f.unreadable(err)
		}
	}
	if problems := f.findLayout(t); problems.HasErrors() {
		return problems
	}
	if err := f.infer(ctx, conn, t); err != nil {
		return f.unreadable(err)
	}
	f.describeColumns()
	if problems := f.normalizeClock(ctx, conn, t.Block); problems.HasErrors() {
		return problems
	}
	f.layout.readCommitTime(s.block.Timezone, s.now)
	problems := f.scan(ctx, conn, t.Block)
	if problems.HasErrors() {
		return problems
	}
	switch {
	case t.isDumped():
		problems = append(problems, f.settleDump(ctx, conn, t.Block)...)
	case t.Block.Capture == hclspec.NetChanges:
		problems = append(problems, f.settleNet(ctx, conn, t.Block)...)
	}
	return problems
}

// blank is SQL that is true for a row without any value.
func (f *file) blank() string {
	blank := make([]string, len(f.columns))
	for i, c := range f.columns {
		if c.raw {
			blank[i] = "COALESCE(" + c.value + ", '') = ''"
		} else {
			blank[i] = c.value + " IS NULL"
		}
	}
	return strings.Join(blank, " AND ")
}

// operations is a FROM item with the file's columns and _op. Blank rows have _blank.
func (f *file) operations(kind rows) string {
	return fmt.Sprintf("(SELECT *, %s AS _op, %s AS _blank FROM %s)", f.layout.op, f.blank(), kind)
}

// changes adds _time and _position to operations.
func (f *file) changes(kind rows) string {
	return fmt.Sprintf("(SELECT *, %s AS _time, %s AS _position FROM %s)",
		f.layout.time, f.layout.position, f.operations(kind))
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return strings.TrimSuffix(line, ".")
}
