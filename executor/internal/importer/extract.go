package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/scratch"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Reader reads tables through a project's sources, which learn nothing of it: no slot, publication or checkpoint has a
// part in that.
type Reader struct {
	Config *hclspec.Config
	// Open returns the source of a block. The engine is for reading files.
	Open func(block *hclspec.Source, engine warehouse.Warehouse) source.Source
}

// extraction asks a source for one table, as if that were staged for the first time.
type extraction struct {
	source hclspec.Source
	block  *hclspec.Staging
	// hasPlainRows is as in source.Table.
	hasPlainRows func(columns []string, hasOperation bool) bool
}

// extract is a table that a source has found, in an empty DuckDB.
type extract struct {
	conn.Session
	extraction
	config *hclspec.Config
	from   source.Source
	// dir is for the spooled rows, and for the file that is written in the end.
	dir      string
	observed planner.Observation
	// shape is that of its entries, and table tells how they are typed. Its columns are called c0, c1 and so on.
	shape state.Shape
	table *timeline.Table
	// verify is as in source.Delivery.
	verify   func() error
	warnings hcl.Diagnostics
}

// extract calls use with a table, and returns the directory with the file that use has written. An error of use may be
// a diagnostic, or several.
func (r Reader) extract(ctx context.Context, request extraction, use func(*extract) error) (string, hcl.Diagnostics) {
	request.source.Discover = nil
	e := &extract{extraction: request, config: r.Config}
	var err error
	if e.dir, err = scratch.Create(); err == nil {
		err = r.withEngine(ctx, e, use)
	}
	if err == nil {
		return e.dir, e.warnings
	}
	_ = os.RemoveAll(e.dir) // The first error says more.
	if several, ok := errors.AsType[hcl.Diagnostics](err); ok {
		return "", append(e.warnings, several...)
	}
	problem, ok := errors.AsType[*hcl.Diagnostic](err)
	if !ok {
		subject := cmp.Or(request.block.Files, request.block.Table, "the query")
		problem = diag.Errorf(request.block.DeclRange, "Cannot read "+subject, "%s", diag.Sentence(err))
	}
	return "", append(e.warnings, problem)
}

func (r Reader) withEngine(ctx context.Context, e *extract, use func(*extract) error) (err error) {
	limits := duckdb.Options{MemoryLimit: r.Config.Warehouse.MemoryLimit, Threads: r.Config.Warehouse.Threads}
	engine, err := duckdb.Open(ctx, limits, warehouse.Read)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	if e.Session.Session, err = engine.Session(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	e.from = r.Open(&e.source, engine)
	defer func() { err = errors.Join(err, e.from.Close()) }()

	if err := e.observe(ctx); err != nil {
		return err
	}
	err = use(e)
	if e.verify != nil { // A file that has changed explains any other error.
		err = cmp.Or(e.verify(), err)
	}
	return err
}

func (e *extract) observe(ctx context.Context) error {
	table := source.Table{Block: e.block, HasPlainRows: e.hasPlainRows}
	e.observed = e.from.Observe(ctx, source.Request{Tables: []source.Table{table}})
	problems := e.observed.Diagnostics()
	if problems.HasErrors() {
		return problems
	}
	pending, found := e.observed.Tables[e.block.Address()]
	if !found {
		return cmp.Or(ctx.Err(), fmt.Errorf("no file in %q matches it, or all that do are empty",
			cmp.Or(e.source.Path, e.source.Fixtures)))
	}
	e.warnings = problems
	e.shape = pending.Shape
	return nil
}

// settle has the source deliver the table, and returns its rows; see timeline.Generator.Settled. With a key they are
// changes, and without one plain rows.
func (e *extract) settle(ctx context.Context, key []string) (sql.Source, error) {
	log, err := e.typeColumns(key)
	if err != nil {
		return nil, err
	}
	address := e.block.Address()
	run := source.Run{ID: 1, Logs: map[hclspec.Address]state.Log{address: log}, Spool: filepath.Join(e.dir, "spool")}
	delivery, err := e.from.Capture(ctx, run)
	if err = cmp.Or(err, delivery.SetAside[address]); err != nil {
		return nil, err
	}
	e.verify = delivery.Verify
	entries := delivery.Entries[address]
	g := timeline.Generator{Layout: state.Layout{Dialect: duck}, Granularity: hclspec.Microsecond, Run: run.ID}
	if err := e.defineLog(ctx, g.Log(address), entries); err != nil {
		return nil, err
	}

	steps, query := g.Settled(e.table, key != nil)
	var guards []string
	for _, step := range steps {
		guards = append(guards, step.Query)
	}
	if key != nil && !entries.Overlap.Empty() {
		guards = append(guards, g.Repeats(address, log, run.ID, entries.Overlap).Guard)
	}
	for _, guard := range guards {
		if err := e.Guard(ctx, guard); err != nil {
			return nil, err
		}
	}
	return sql.Verbatim("(" + query + ")"), nil
}

// typeColumns lets the planner type the table, as it would a staging table. It returns the record of its log.
func (e *extract) typeColumns(key []string) (state.Log, error) {
	block := *e.block
	block.Key = append([]string{}, key...)
	block.Columns = nil
	block.ExcludeColumns = e.shape.Excluded
	block.Rename = map[string]string{}
	block.Types = map[string]datatype.Type{}
	for n, c := range e.shape.Columns {
		block.Rename[c.Name] = fmt.Sprint("c", n)
		isDatabaseText := e.shape.Timed && !c.Money && c.Finer == datatype.Unknown
		if declared, ok := e.block.Types[c.Name]; ok && !e.shape.Timed {
			block.Types[c.Name] = declared
		} else if isDatabaseText { // Its reader checks it against the type that it needs.
			block.Types[c.Name] = datatype.Of(datatype.Text)
		}
	}
	config := &hclspec.Config{Settings: e.config.Settings, Sources: []*hclspec.Source{&e.source}}
	observed := planner.Observations{e.source.Address(): e.observed}
	table, log, problems := planner.CapturedTable(config, state.Empty(), observed, planner.Request{}, &block)
	if problems.HasErrors() {
		return log, problems
	}
	e.table = table
	e.shape = log.Shape
	return log, nil
}

// defineLog makes a view of the delivered entries.
func (e *extract) defineLog(ctx context.Context, log state.Relation, entries source.Entries) error {
	var parts []string
	for _, rows := range entries.Batches {
		parts = append(parts, "("+string(rows)+")")
	}
	for _, snapshot := range entries.Images {
		parts = append(parts, "("+string(snapshot.Rows)+")")
	}
	name, columns := state.Layout{Dialect: duck}.Quote(log), warehouse.ColumnList(duck, timeline.LogColumns(e.shape))
	return e.ExecAll(ctx, []string{
		"SET SESSION preserve_insertion_order = false",
		"CREATE SCHEMA " + duck.Ident(log.Schema),
		"CREATE VIEW " + name + " (" + columns + ") AS " + strings.Join(parts, " UNION ALL "),
	})
}

// column returns the settled rows' column for one of the source's.
func (e *extract) column(name string) expr.Column {
	return e.table.Columns[slices.Index(e.shape.Names(), name)]
}

// store fills a table, and returns it.
func (e *extract) store(ctx context.Context, name string, query sql.Query) (sql.Source, error) {
	_, err := e.Exec(ctx, "CREATE TABLE "+duck.Ident(name)+" AS "+sql.Render(duck, query))
	return sql.Table{Name: name}, err
}

func resultIn(dir string) string { return filepath.Join(dir, "rows.parquet") }

// reader is a FROM item for the file that write has left in a directory.
func reader(dir string) string {
	return "read_parquet(" + duck.Path(resultIn(dir)) + ", hive_partitioning = false)"
}

// write saves the rows of a query as the extract's result.
func (e *extract) write(ctx context.Context, query sql.Query) error {
	const readOnlyOnce = " (FORMAT parquet, COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 256, WRITE_BLOOM_FILTER false)"
	_, err := e.Exec(ctx, "COPY ("+sql.Render(duck, query)+") TO "+duck.Text(resultIn(e.dir))+readOnlyOnce)
	return err
}
