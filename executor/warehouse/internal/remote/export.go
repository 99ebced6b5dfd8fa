package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
)

// Exporter runs queries on local files in an embedded DuckDB, and writes their rows to files for a server to load.
type Exporter struct {
	// Dir returns a directory that it may empty and remove.
	Dir func() string

	once sync.Once
	dir  string
	db   *duckdb.Warehouse
	err  error
}

// Export is how to write rows. Every value is text, which each server reads exactly.
type Export struct {
	Columns []expr.Column
	Rows    warehouse.LocalRows
	// Options are those of DuckDB's COPY. HexPrefix comes before a binary value.
	Options, HexPrefix string
}

// start clears the directory of what an earlier process has left, and opens the embedded DuckDB.
func (e *Exporter) start(ctx context.Context) (err error) {
	e.dir = e.Dir()
	if err := errors.Join(os.RemoveAll(e.dir), os.MkdirAll(e.dir, 0o700)); err != nil {
		return err
	}
	e.db, err = duckdb.Open(ctx, duckdb.Options{}, warehouse.Read)
	return err
}

// Write calls use with the files, whose columns are c0, c1 and so on, and then removes them.
func (e *Exporter) Write(ctx context.Context, export Export, use func(paths []string) error) error {
	e.once.Do(func() { e.err = e.start(ctx) })
	if e.err != nil {
		return e.err
	}
	dir, err := os.MkdirTemp(e.dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // Close tries again.
	session, err := e.db.Session(ctx)
	if err != nil {
		return err
	}
	_, err = session.Exec(ctx, export.statement(dir))
	if err = errors.Join(err, session.Close()); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return use(paths)
}

var duck dialect.DuckDB

func (e Export) statement(dir string) string {
	names := make([]string, len(e.Columns))
	values := make([]string, len(e.Columns))
	for i, column := range e.Columns {
		names[i] = fmt.Sprintf("c%d", i)
		values[i] = e.textForm(names[i], column.Type) + " AS " + names[i]
	}
	return fmt.Sprintf("COPY (SELECT %s FROM (%s) AS t (%s)) TO %s (%s, FILE_SIZE_BYTES '200MB', OVERWRITE_OR_IGNORE)",
		strings.Join(values, ", "), e.Rows, strings.Join(names, ", "), duck.Text(dir), e.Options)
}

// textForm returns the SQL of a column's values as the servers read them.
func (e Export) textForm(column string, t datatype.Type) string {
	text := duck.ToText(duck.Cast(column, t), t)
	switch t.Kind {
	case datatype.Binary:
		return duck.Text(e.HexPrefix) + " || hex(" + column + ")"
	case datatype.Date, datatype.Timestamp:
		return withEraLast(text)
	case datatype.TimestampTZ:
		return "replace(" + withEraLast(text) + ", '+00', '+00:00')"
	}
	return text
}

// withEraLast turns DuckDB's 0044-03-15 (BC) 12:00:00 into 0044-03-15 12:00:00 BC.
func withEraLast(text string) string {
	moved := "replace(" + text + ", ' (BC)', '') || ' BC'"
	return "CASE WHEN contains(" + text + ", '(BC)') THEN " + moved + " ELSE " + text + " END"
}

// Close removes all that it has written.
func (e *Exporter) Close() (err error) {
	if e.db != nil {
		err = e.db.Close()
	}
	if e.dir != "" {
		err = errors.Join(err, os.RemoveAll(e.dir))
		_ = os.Remove(filepath.Dir(e.dir)) // A source may still use it.
	}
	return err
}
