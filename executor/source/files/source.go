// Package files captures changes and dumps from CSV, Parquet and JSON Lines files. An embedded DuckDB reads them.
//
// Observe does nearly all the work. For each table it finds the new files (discover.go), reads each one's header
// (layout.go) and rows (infer.go, scan.go), and checks them as a whole (pending.go). Small files share their queries
// (group.go). Capture then only hands over the queries that read them (entries.go).
//
// The package may import the source interface, the warehouse interface and its DuckDB, the planner, state, hclspec
// and internal/notation.
package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Source implements source.Source for a directory.
type Source struct {
	block *hclspec.Source
	dir   string
	now   time.Time
	// mostBatchFiles is the constant, but for tests.
	mostBatchFiles int

	tables    []*table
	findFiles source.FileFinder
	// engine, if not nil, is a DuckDB that is open anyway, and is borrowed during Observe.
	engine warehouse.Warehouse
	// reader, conn and scratch, a directory for decoded copies, are made on first need.
	reader  *duckdb.Warehouse
	conn    warehouse.Session
	scratch string
}

// table is a staging table with what was observed for it.
type table struct {
	source.Table
	pending []*file
	stamps  map[string]state.Stamp
}

// New returns the source of a block whose path resolves to dir. The engine may be nil.
func New(block *hclspec.Source, dir string, now time.Time, engine warehouse.Warehouse) *Source {
	return &Source{block: block, dir: dir, now: now, engine: engine, mostBatchFiles: mostBatchFiles}
}

// Observe implements source.Source. It reads every new file in full, so that a bad one is found
// before anything is stored.
func (s *Source) Observe(ctx context.Context, request source.Request) planner.Observation {
	result := planner.Observation{
		Tables:   map[hclspec.Address]planner.PendingChanges{},
		SetAside: map[hclspec.Address]hcl.Diagnostics{},
	}
	if info, err := os.Stat(s.dir); err != nil || !info.IsDir() {
		result.Problems = hcl.Diagnostics{diag.Errorf(s.block.DeclRange, "Source directory not found",
			"%q is not a directory that can be read. Create it, or correct path; "+
				"a relative path starts at the project.",
			s.block.Path)}
		return result
	}
	s.tables = nil
	s.findFiles = request.FindFiles
	defer s.disconnect() //nolint:errcheck // It has written nothing.
	for _, known := range request.Tables {
		t := &table{Table: known, stamps: map[string]state.Stamp{}}
		s.tables = append(s.tables, t)
		s.observeTable(ctx, t, &result)
	}
	if len(result.SetAside) == len(s.tables) { // No table goes on, so the errors of each are the source's.
		return planner.Observation{Problems: result.Diagnostics()}
	}
	return result
}

// observeTable adds a table's pending changes to the result, or sets the table aside with its errors.
func (s *Source) observeTable(ctx context.Context, t *table, result *planner.Observation) {
	problems := s.discover(ctx, t)
	problems = s.examineAll(ctx, t, problems)
	if !problems.HasErrors() && len(t.pending) > 0 && ctx.Err() == nil {
		pending, more := s.describePending(ctx, t)
		result.Tables[t.Block.Address()] = pending
		problems = append(problems, more...)
	}
	if problems.HasErrors() {
		t.pending = nil
		result.SetAside[t.Block.Address()] = problems
		return
	}
	result.Problems = append(result.Problems, problems...)
}

// examineAll adds the problems of the pending files to those found so far, in the order of the files.
func (s *Source) examineAll(ctx context.Context, t *table, problems hcl.Diagnostics) hcl.Diagnostics {
	isDone := func() bool { return ctx.Err() != nil || len(problems.Errs()) >= mostErrors }
	for rest := t.pending; len(rest) > 0 && !isDone(); {
		batch, failures := s.openBatch(ctx, t, rest)
		rest = rest[len(batch):]
		for _, f := range batch {
			switch {
			case isDone():
				return problems
			case failures[f] != nil:
				problems = append(problems, failures[f])
			default:
				problems = append(problems, s.examine(ctx, t, f)...)
			}
		}
	}
	return problems
}

// openBatch tries to open at least the first of the files, and groups those that it can open.
func (s *Source) openBatch(
	ctx context.Context, t *table, files []*file,
) (batch []*file, failures map[*file]*hcl.Diagnostic) {
	failures = map[*file]*hcl.Diagnostic{}
	var opened []*file
	var size int64
	for _, f := range files {
		batch = append(batch, f)
		if failure := s.open(ctx, f, t); failure != nil {
			failures[f] = failure
		} else {
			opened = append(opened, f)
		}
		size += f.size
		isFull := len(batch) == s.mostBatchFiles || size >= mostBatchBytes
		if isFull || len(failures) == mostErrors || ctx.Err() != nil {
			break
		}
	}
	formGroups(opened)
	return batch, failures
}

// mostErrors bounds the report on a table whose files are all wrong in the same way.
const mostErrors = 10

func (s *Source) connect(ctx context.Context) (warehouse.Session, error) {
	if s.conn != nil {
		return s.conn, nil
	}
	var err error
	if s.engine == nil {
		if s.reader, err = duckdb.Open(ctx, duckdb.Options{}, warehouse.Read); err != nil {
			return nil, err
		}
		s.engine = s.reader
	}
	s.conn, err = s.engine.Session(ctx)
	return s.conn, err
}

func (s *Source) disconnect() error {
	if s.conn == nil {
		return nil
	}
	err := s.conn.Close()
	s.conn = nil
	return err
}

// Capture implements source.Source.
func (s *Source) Capture(_ context.Context, run source.Run) (source.Delivery, error) {
	delivery := source.Delivery{
		Entries: map[hclspec.Address]source.Entries{},
		Stamps:  map[hclspec.Address]map[string]state.Stamp{},
		Verify:  s.verifyUnchanged,
	}
	for _, t := range s.tables {
		address := t.Block.Address()
		if log, planned := run.Logs[address]; planned && len(t.pending) > 0 {
			for _, f := range t.pending {
				f.Run = run.ID
			}
			if t.isDumped() {
				delivery.Entries[address] = t.snapshotEntries(log)
			} else {
				delivery.Entries[address] = t.changeEntries(log)
			}
		}
		if !maps.Equal(t.stamps, t.Stamps) {
			delivery.Stamps[address] = t.stamps
		}
	}
	return delivery, s.verifyUnchanged()
}

func (s *Source) verifyUnchanged() error {
	for _, t := range s.tables {
		for _, f := range t.pending {
			if now, err := stat(f.path); err != nil || now.signature != f.signature {
				return fmt.Errorf("%s changed or vanished after the plan; apply again, "+
					"and let exporters rename a file into place once it is complete", f.shown)
			}
		}
	}
	return nil
}

// Close implements source.Source.
func (s *Source) Close() error {
	errs := []error{s.disconnect()}
	if s.reader != nil {
		errs = append(errs, s.reader.Close())
	}
	if s.scratch != "" {
		errs = append(errs, os.RemoveAll(s.scratch))
	}
	return errors.Join(errs...)
}
