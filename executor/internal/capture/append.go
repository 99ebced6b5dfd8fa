package capture

import (
	"context"
	"fmt"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/internal/importer"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// logAppend adds one delivery's entries to one log.
type logAppend struct {
	conn.Session
	run     *conn.Run
	address hclspec.Address
	block   *hclspec.Staging
	entries source.Entries
	writer  timeline.LogWriter
	step    *state.Step
	// imported is nil unless the run has read the log's import.
	imported *importer.Import
	// stored is the record as the state holds it, and log as it will be saved.
	stored, log state.Log
	// logged tells by how many entries the log has grown so far.
	logged int64
	// discarded means that changes were passed over, for a snapshot to make up for.
	discarded bool
	// abridged means that references were logged in place of long values.
	abridged bool
	// warnings are for the run, once the entries are committed.
	warnings []string
}

func newLogAppend(
	run *conn.Run, s conn.Session, block *hclspec.Staging, log state.Log, entries source.Entries, step *state.Step,
) *logAppend {
	a := &logAppend{
		Session: s,
		run:     run,
		address: block.Address(),
		block:   block,
		entries: entries,
		step:    step,
		log:     log,
	}
	run.WithState(func(st *state.State) { a.stored = st.Logs[a.address] })
	a.writer = run.SQL.LogWriter(a.address, &a.log)
	return a
}

func (a *logAppend) warnf(format string, args ...any) {
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

func (a *logAppend) table() timeline.Workspace {
	return timeline.Workspace{Relation: a.run.SQL.Log(a.address), Columns: timeline.LogColumns(a.log.Shape)}
}

// prepare fills and checks the temporary tables, before the transaction.
func (a *logAppend) prepare(ctx context.Context) error {
	if a.log.Erased != nil {
		if err := a.loadUnscreened(ctx); err != nil {
			return err
		}
	}
	if len(a.entries.Omitted) > 0 {
		if err := a.loadOmissions(ctx); err != nil {
			return err
		}
	}
	if len(a.entries.Images) > 0 {
		return a.loadSnapshots(ctx)
	}
	return nil
}

func (a *logAppend) loadOmissions(ctx context.Context) error {
	omissions := a.writer.Omissions()
	if _, err := a.Exec(ctx, omissions.Definition); err != nil {
		return err
	}
	if _, err := a.load(ctx, omissions, source.Uncounted, a.entries.Omissions); err != nil {
		return err
	}
	return a.Analyze(ctx, omissions.Relation)
}

func (a *logAppend) loadSnapshots(ctx context.Context) error {
	snapshots := a.writer.Images()
	if _, err := a.Exec(ctx, snapshots.Definition); err != nil {
		return err
	}
	for i, snapshot := range a.entries.Images {
		loaded, err := a.loadEither(ctx, snapshots, snapshot.Count, snapshot.Text, snapshot.Rows)
		if err != nil {
			return err
		}
		a.entries.Images[i].Count = loaded
		a.step.Read += loaded
	}
	if err := a.Analyze(ctx, snapshots.Relation); err != nil {
		return err
	}
	return a.Guard(ctx, a.writer.GuardUnique(a.block.Types))
}

// load appends rows to a table, and makes sure that they are as many as their source has announced.
func (a *logAppend) load(
	ctx context.Context, into timeline.Workspace, announced int64, batches ...warehouse.LocalRows,
) (loaded int64, err error) {
	for _, batch := range batches {
		rows, err := a.Load(ctx, into.Relation, into.Columns, batch)
		if err != nil {
			return 0, err
		}
		loaded += rows
	}
	return loaded, checkCount(loaded, announced)
}

// loadEither is load for batches whose rows may also be at hand as text, which some warehouses take faster.
func (a *logAppend) loadEither(
	ctx context.Context, into timeline.Workspace, announced int64, text *warehouse.TextRows,
	batches ...warehouse.LocalRows,
) (int64, error) {
	loader, takesText := a.Session.Session.(warehouse.TextLoader)
	if text == nil || !takesText {
		return a.load(ctx, into, announced, batches...)
	}
	loaded, err := loader.LoadText(ctx, into.Relation, *text)
	if err != nil {
		return 0, err
	}
	return loaded, checkCount(loaded, announced)
}

func checkCount(loaded, announced int64) error {
	if loaded != announced && announced != source.Uncounted {
		return fmt.Errorf("%d rows were loaded, but the source announced %d; apply again", loaded, announced)
	}
	return nil
}

// inTurn runs the parts of a transaction, up to the first that fails.
func inTurn(ctx context.Context, parts ...func(context.Context) error) error {
	for _, part := range parts {
		if err := part(ctx); err != nil {
			return err
		}
	}
	return nil
}

// write appends the entries and saves the log's record, within the transaction.
func (a *logAppend) write(ctx context.Context) error {
	var unindex, index []string
	if a.isBulkLoad() {
		unindex, index = a.writer.Reindex()
	}
	if err := a.ExecAll(ctx, unindex); err != nil {
		return err
	}
	if err := inTurn(ctx, a.redate, a.loadBatches); err != nil {
		return err
	}
	if err := a.analyzeAfter(ctx, a.logged); err != nil {
		return err
	}
	a.log.Arrivals = max(a.log.Arrivals, a.entries.Arrivals)
	reindex := func(ctx context.Context) error { return a.ExecAll(ctx, index) }
	return inTurn(ctx, a.settleRepeats, a.fillOmissions, a.truncate, a.net,
		a.screenSnapshots, a.logDifferences, a.replaceImport, reindex, a.record)
}

// isBulkLoad reports whether the log is new, and gets so many entries that it pays to index them afterwards. Nobody
// else sees that log before the transaction ends.
func (a *logAppend) isBulkLoad() bool {
	const manyEntries = 10_000
	count := a.entries.Rows
	for _, snapshot := range a.entries.Images {
		count += snapshot.Count
	}
	if a.imported != nil {
		count += a.imported.Entries
	}
	return a.stored.Source == "" && count >= manyEntries
}

func (a *logAppend) loadBatches(ctx context.Context) (err error) {
	if a.log.Erased != nil && len(a.entries.Batches) > 0 {
		a.logged, err = a.admit(ctx, captured, 0)
		return err
	}
	a.logged, err = a.loadEither(ctx, a.table(), a.entries.Rows, a.entries.Text, a.entries.Batches...)
	return err
}

// analyzeAfter updates the log's statistics if it has grown by a tenth. They cost as much after a small change, which
// hardly alters them.
func (a *logAppend) analyzeAfter(ctx context.Context, added int64) error {
	if added <= a.log.Arrivals/10 {
		return nil
	}
	return a.Analyze(ctx, a.run.SQL.Log(a.address))
}

// record brings the log's record and the step up to date, and saves all that the state keeps of the entries.
func (a *logAppend) record(ctx context.Context) error {
	e := a.entries
	a.log.Shape = a.log.Merge(state.Shape{Columns: a.log.Columns, Span: e.Span, CompleteThrough: e.CompleteThrough})
	a.log.Entries += a.logged
	if a.logged > 0 {
		a.log.Changed = a.run.ID
		a.log.OnlyLoad = e.IsLoad && a.log.Entries == a.logged && a.log.Import == nil
		a.log.Vetted = e.Vetted
		batch := state.Batch{Run: a.run.ID, Entries: max(a.logged-e.Befores, 1), Span: e.Span}
		a.log.Unfolded = append(a.log.Unfolded, batch)
	}
	a.step.Read += e.Rows
	a.step.Inserted += a.logged
	a.step.Window = a.step.Window.Union(e.Span)

	for _, blind := range e.Blind {
		if err := a.Store.AddBlind(ctx, a.address, a.run.ID, blind, 0); err != nil {
			return err
		}
	}
	if err := a.Store.AddFiles(ctx, a.address, e.Files); err != nil {
		return err
	}
	return a.saveLog(ctx)
}

// grow runs a statement that adds entries.
func (a *logAppend) grow(ctx context.Context, statement string) (int64, error) {
	rows, err := a.Exec(ctx, statement)
	a.logged += rows
	return rows, err
}

// shrink runs a statement that deletes entries.
func (a *logAppend) shrink(ctx context.Context, statement string) (int64, error) {
	rows, err := a.Exec(ctx, statement)
	a.logged -= rows
	return rows, err
}
