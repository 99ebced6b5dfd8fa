// Package importer reads old history, checks it, and turns it into plain log entries.
//
// All of that happens while a plan is made, in a DuckDB of its own, so a bad import is refused before anything is
// written. The entries then wait in a Parquet file for the apply.
//
// The package may import the source interface, conn, the warehouse interface and its DuckDB, the planner, state and
// hclspec.
package importer

import (
	"cmp"
	"context"
	stdsql "database/sql"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

var duck dialect.DuckDB

// The columns that the scratch tables have besides the imported ones.
var (
	op        = sql.Plain(state.LogOp)
	committed = sql.Plain(state.LogTime)
	file      = sql.Plain(state.LogFile)
	fileRow   = sql.Plain(state.LogRow)
)

// Target is the staging table that an import goes into, as its captured entries type it.
type Target struct {
	// Block has an import.
	Block *hclspec.Staging
	Table *timeline.Table
	Log   state.Log
}

// Import is old history that is ready for its log. Close removes its file.
type Import struct {
	planner.PendingImport
	dir     string
	columns []column
}

// Read reads a staging table's import. After an error it returns nil.
func (r Reader) Read(ctx context.Context, target Target) (*Import, hcl.Diagnostics) {
	i := &importing{Target: target, spec: target.Block.Import}
	from := r.Config.Source(i.spec.Source.Address.Name)
	switch {
	case from == nil || from.Invalid:
		return nil, hcl.Diagnostics{i.errorf("Source has an error", "Correct the block of %s.", i.spec.Source.Address)}
	case from.Unset != nil:
		return nil, from.Unset
	}
	i.zone = cmp.Or(i.spec.Timezone, "UTC")
	if !from.IsDatabase() { // The timezone of a database is that of its commit times, and not of its tables' values.
		i.zone = cmp.Or(i.spec.Timezone, from.Timezone)
	}
	i.hasRows = from.IsDatabase() && from.Fixtures == ""
	request := extraction{source: *from, block: i.sourceBlock(), hasPlainRows: i.hasPlainRows}
	if !from.IsDatabase() || from.Fixtures != "" {
		request.source.Timezone = i.zone
	}
	result := &Import{}
	var problems hcl.Diagnostics
	result.dir, problems = r.extract(ctx, request, func(e *extract) error {
		i.extract = e
		return i.convert(ctx, result)
	})
	if problems.HasErrors() {
		return nil, problems
	}
	return result, problems
}

// importing is a Read under way.
type importing struct {
	Target
	*extract
	spec *hclspec.Import
	// zone is that of the times that name none.
	zone string
	// hasRows means that some of what was read is rows, and not changes.
	hasRows bool
	// layout is nil for change files.
	layout *layout
	// columns holds those that go into the log, and excluded the log's names of those that the table leaves out.
	columns  []column
	excluded []string
}

func (i *importing) errorf(summary, detail string, args ...any) *hcl.Diagnostic {
	return diag.Errorf(i.spec.DeclRange, summary, detail, args...)
}

func (i *importing) hasPlainRows(columns []string, hasOperation bool) bool {
	isPlain := !hasOperation || i.spec.ValidFrom != "" || len(layoutsOf(columns)) > 0
	i.hasRows = i.hasRows || isPlain
	return isPlain
}

// convert checks what was read, and writes its entries to the result's file.
func (i *importing) convert(ctx context.Context, result *Import) error {
	var key []string
	result.Layout = "change files"
	if i.hasRows {
		if err := i.findLayout(); err != nil {
			return err
		}
		result.Layout = i.layout.name
	} else {
		key = i.keyInImport()
	}
	rows, err := i.settle(ctx, key)
	if err != nil {
		return err
	}
	if err := i.matchColumns(); err != nil {
		return err
	}
	convert := i.convertChanges
	if i.layout != nil {
		convert = i.convertPeriods
	}
	entries, err := convert(ctx, rows)
	if err != nil {
		return err
	}
	if err := i.write(ctx, entries); err != nil {
		return err
	}
	return i.describe(ctx, result)
}

// convertChanges returns the entries of change files.
func (i *importing) convertChanges(ctx context.Context, rows sql.Source) (sql.Query, error) {
	changes, err := i.store(ctx, "changes", sql.Rows(rows))
	if err != nil {
		return nil, err
	}
	hasValues := sql.Ne(op, sql.Text(state.Delete))
	entries := sql.Select{Columns: sql.List{i.values(hasValues), op, committed, file, fileRow}, From: changes}
	return entries, i.settleTypes(ctx, changes, hasValues)
}

// describe fills in what a plan needs to know of the written entries.
func (i *importing) describe(ctx context.Context, result *Import) error {
	realTime := sql.OnlyIf(sql.And{sql.Gt(committed, beginning), sql.Le(committed, sql.Instant(time.Now()))}, committed)
	some := func(c sql.Condition) sql.Value { return sql.Truth(sql.Gt(sql.CountIf(c), sql.Int(0))) }

	var first, last stdsql.NullTime
	values := sql.List{sql.CountAll, sql.Min(realTime), sql.Max(realTime), some(sql.Eq(committed, beginning))}
	targets := []any{&result.Entries, &first, &last, &result.Backdated}
	for n, c := range i.columns {
		// In any type but text, an empty text is NULL too, and the column may get another type.
		lacksValue := sql.Or{sql.IsNull(c.value())}
		if c.Type.Kind == datatype.Text {
			lacksValue = append(lacksValue, sql.Eq(c.value(), sql.Text("")))
		}
		values = append(values, some(sql.And{c.counts(sql.Ne(op, sql.Text(state.Delete))), lacksValue}))
		targets = append(targets, &i.columns[n].profile.Nullable)
	}
	query := sql.Select{Columns: values, From: sql.Verbatim(reader(i.dir))}
	if err := i.Scan(ctx, sql.Render(duck, query), targets...); err != nil {
		return err
	}
	if !first.Valid && !result.Backdated {
		return i.errorf("Nothing to import", "%s has no version in the past. An import is read only once, "+
			"so correct what the block names, or remove it.", i.spec.Subject())
	}
	result.Span = state.Span{From: first.Time.UTC(), To: last.Time.UTC()}
	result.Excluded = i.excluded
	result.Columns = map[string]datatype.Profile{}
	result.columns = i.columns
	for _, c := range i.columns {
		result.Names = append(result.Names, c.logName)
		result.Columns[c.logName] = c.profile
	}
	return nil
}

// Rows returns the entries for a log of this shape, numbered after an arrival.
func (i *Import) Rows(log state.Shape, run state.RunID, lastArrival int64) warehouse.LocalRows {
	values := map[string]string{
		state.LogOp:      state.LogOp,
		state.LogTime:    state.LogTime,
		state.LogFile:    state.LogFile,
		state.LogRow:     state.LogRow,
		state.LogArrival: fmt.Sprintf("file_row_number + %d", lastArrival+1),
		state.LogRun:     fmt.Sprint(run),
		state.LogOrigin:  duck.Text(string(state.FromImport)),
	}
	for _, c := range i.columns {
		logged, _ := log.Column(c.logName)
		value := sql.Retype(c.value(), c.Type, logged.Stored)
		values[state.LogColumnName(c.logName)] = sql.RenderItem(duck, value)
	}
	var list []string
	for _, c := range timeline.LogColumns(log) {
		list = append(list, duck.Cast(cmp.Or(values[c.Name], "NULL"), c.Type))
	}
	return warehouse.LocalRows("SELECT " + strings.Join(list, ", ") + " FROM " + reader(i.dir))
}

// Close removes the entries' file.
func (i *Import) Close() error { return os.RemoveAll(i.dir) }
