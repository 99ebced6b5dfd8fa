package erase

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/internal/capture"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/dialect"
)

// Request tells what to erase. Its fields are as in executor.EraseOptions.
type Request struct {
	Table   hclspec.Address
	Pairs   []string
	From    string
	Columns []string
}

// loadWanted checks the request against the table, and loads its values into the session. They are loaded, and not
// written into a statement, since a server may keep its statements.
func (w *erasure) loadWanted(ctx context.Context) error {
	if err := w.findColumns(); err != nil {
		return err
	}
	switch {
	case (w.request.From == "") == (len(w.request.Pairs) == 0):
		return errors.New("name the rows with either COL=VALUE or -from FILE")
	case w.request.From == "":
		rows, err := w.readPairs()
		if err != nil {
			return err
		}
		return w.load(ctx, rows)
	}
	path, err := filepath.Abs(w.request.From)
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return err
	}
	list, problems := capture.Reader(w.Config).ReadList(ctx, path, w.of.Table.Columns)
	if list == nil {
		return brief.Error(problems)
	}
	defer list.Close() //nolint:errcheck // The next erasure removes what is left.
	for _, warning := range problems {
		w.preview.Warnings = append(w.preview.Warnings, warning.Detail)
	}
	for _, name := range list.Columns {
		if err := w.checkColumn(name); err != nil {
			return fmt.Errorf("the first line of %s must name the columns to search, but %w", w.request.From, err)
		}
	}
	w.of.By = list.Columns
	return w.load(ctx, list.Rows)
}

func (w *erasure) load(ctx context.Context, rows warehouse.LocalRows) error {
	s, statements := w.session, w.statements(0)
	wanted := statements.Wanted()
	if _, err := s.Exec(ctx, wanted.Definition); err != nil {
		return err
	}
	if _, err := s.Load(ctx, wanted.Relation, wanted.Columns, rows); err != nil {
		return err
	}
	for _, guard := range statements.Guards() {
		if err := s.Guard(ctx, guard); err != nil {
			return err
		}
	}
	return s.Analyze(ctx, wanted.Relation)
}

func (w *erasure) checkColumn(name string) error {
	if names := w.of.Table.Names(); !slices.Contains(names, name) {
		return fmt.Errorf("%s has no column %q.%s", w.request.Table, name, diag.Suggest(name, names))
	}
	return nil
}

// findColumns checks those that are to be erased alone.
func (w *erasure) findColumns() error {
	for _, written := range w.request.Columns {
		name := hclspec.ColumnName(written)
		if err := w.checkColumn(name); err != nil {
			return err
		}
		if slices.Contains(w.of.Table.Key, name) {
			return fmt.Errorf("%q is part of the key of %s, which cannot be erased alone; "+
				"leave out -columns to erase the whole rows", name, w.request.Table)
		}
		if !slices.Contains(w.of.Columns, name) {
			w.of.Columns = append(w.of.Columns, name)
		}
	}
	w.preview.Columns = w.of.Columns
	return nil
}

// readPairs returns a row for each way to take one of the values of each column.
func (w *erasure) readPairs() (warehouse.LocalRows, error) {
	literals := map[string][]string{}
	for _, pair := range w.request.Pairs {
		written, text, ok := strings.Cut(pair, "=")
		name := hclspec.ColumnName(written)
		if !ok {
			return "", fmt.Errorf("%q names no column; write COL=VALUE, as in %s=%s", pair, w.of.Table.Key[0], pair)
		}
		if err := w.checkColumn(name); err != nil {
			return "", err
		}
		if text == "" { // That is what a shell makes of a variable without a value.
			return "", fmt.Errorf(`%s has no value. For NULL write %sNULL, and for the empty string '%s""'`,
				pair, pair, pair)
		}
		if literals[name] == nil {
			w.of.By = append(w.of.By, name)
		}
		literal := "NULL"
		if value := audit.Unspell(text); value.Valid {
			literal = dialect.DuckDB{}.Text(value.String)
		}
		literals[name] = append(literals[name], "(CAST("+literal+" AS VARCHAR))")
	}
	var tables []string
	for i, name := range w.of.By {
		tables = append(tables, fmt.Sprintf("(VALUES %s) AS t%d (v%d)", strings.Join(literals[name], ", "), i, i))
	}
	return warehouse.LocalRows("SELECT * FROM " + strings.Join(tables, ", ")), nil
}
