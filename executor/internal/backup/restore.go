package backup

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Options tell how to restore a backup.
type Options struct {
	// Adopt gives the warehouse the claim on what its sources keep for the original, such as a replication slot.
	Adopt bool
	// Version is that of Chronoform, for the record of the run.
	Version string
}

// Restore fills an empty warehouse from a backup. All rows and records commit together, so after a kill the warehouse
// still counts as empty. It gets an id of its own, and so is never taken for the original.
func Restore(ctx context.Context, c *conn.Conn, path string, options Options) (Manifest, error) {
	r := restoration{Conn: c, Options: options, dir: directory(path), started: time.Now()}
	if err := r.open(ctx); err != nil {
		return r.manifest, err
	}
	if err := r.checkEmpty(ctx); err != nil {
		return r.manifest, err
	}
	if err := c.Lock(ctx); err != nil {
		return r.manifest, err
	}
	if err := r.checkEmpty(ctx); err != nil { // A warehouse that did not exist was not locked before.
		return r.manifest, err
	}
	if err := c.CompleteState(ctx); err != nil {
		return r.manifest, err
	}
	err := c.WithSession(ctx, func(ctx context.Context, s conn.Session) error {
		return s.Commit(ctx, r.logDefinitions(), func() error { return r.load(ctx, s) })
	})
	if err != nil {
		return r.manifest, fmt.Errorf("%w; nothing was restored", err)
	}
	return r.manifest, c.Reload(ctx)
}

// restoration is a Restore under way.
type restoration struct {
	*conn.Conn
	Options
	dir     directory
	started time.Time

	manifest Manifest
	// saved is the backup's state, and files has the query for the rows of each of its tables.
	saved *state.State
	files map[string]file
}

type file struct {
	// from reads it in DuckDB.
	from string
	rows int64
}

// open checks the whole backup, and reads its state.
func (r *restoration) open(ctx context.Context) (err error) {
	if r.manifest, err = r.dir.readManifest(); err != nil {
		return err
	}
	if err := r.dir.check(r.manifest); err != nil {
		return err
	}
	r.files = map[string]file{}
	for _, table := range r.manifest.Tables {
		path, err := filepath.Abs(r.dir.path(table.File))
		if err != nil {
			return err
		}
		from := "read_parquet(" + duck.Path(path) + ", hive_partitioning = false)"
		r.files[table.Name] = file{from: from, rows: table.Rows}
	}
	if err := withEngine(ctx, func(engine warehouse.Session) error { return r.readState(ctx, engine) }); err != nil {
		return fmt.Errorf("read the backup in %s: %w", r.dir, err)
	}
	if r.saved.LastRun != r.manifest.LastRun || r.saved.LastRun == 0 {
		return r.dir.damaged("its state does not end with the run that its manifest names")
	}
	for _, log := range logsOf(r.saved) {
		if f, exists := r.files[log.String()]; !exists || f.rows != r.saved.Logs[log.log].Entries {
			return r.dir.damaged("it lacks entries of " + log.String())
		}
	}
	if len(r.tables()) < len(r.files) {
		return fmt.Errorf("the backup in %s has tables that this Chronoform does not know; upgrade Chronoform", r.dir)
	}
	return nil
}

// readState makes views of the state's files, and reads them as it would a warehouse's tables.
func (r *restoration) readState(ctx context.Context, engine warehouse.Session) error {
	catalog := state.Catalog{}
	for _, t := range stateTables() {
		f, exists := r.files[t.String()]
		if !exists {
			continue
		}
		create := "CREATE SCHEMA IF NOT EXISTS " + duck.Ident(t.Schema) + "; CREATE VIEW " + plain.Quote(t.Relation)
		if _, err := engine.Exec(ctx, create+" AS FROM "+f.from); err != nil {
			return err
		}
		catalog[t.Relation] = t.columns
	}
	var err error
	r.saved, err = state.Store{Conn: engine, Layout: plain}.Load(ctx, catalog)
	return err
}

// tables lists those that the backup has.
func (r *restoration) tables() []stored {
	return slices.DeleteFunc(slices.Concat(stateTables(), logsOf(r.saved)), func(t stored) bool {
		_, exists := r.files[t.String()]
		return !exists
	})
}

// checkEmpty allows only what a restore that was killed may have left: a state without a run, and empty logs.
func (r *restoration) checkEmpty(ctx context.Context) error {
	st, layout := r.State(), r.Layout()
	refuse := func(reason string) error {
		return fmt.Errorf("the warehouse is not empty: %s. Nothing was written. "+
			"Restore into a new warehouse, or under another schema_prefix", reason)
	}
	if st.LastRun > 0 {
		return refuse("it has been applied to")
	}
	others := maps.Clone(st.Relations)
	delete(others, layout.LockTable())
	err := r.WithSession(ctx, func(ctx context.Context, s conn.Session) error {
		for _, t := range slices.Concat(stateTables(), logsOf(r.saved)) {
			relation := t.in(layout)
			if t.isLog() && st.Has(relation) {
				if rows, err := s.Store.Count(ctx, relation); err != nil {
					return err
				} else if rows > 0 {
					continue
				}
			}
			relation.Name = layout.Dialect.Fit(relation.Name)
			delete(others, relation)
		}
		return nil
	})
	if err != nil || len(others) == 0 {
		return err
	}
	var names []string
	for relation := range others {
		names = append(names, relation.String())
	}
	return refuse("it has " + slices.Min(names))
}

func (r *restoration) logDefinitions() (statements []string) {
	g := timeline.Generator{Layout: r.Layout()}
	for _, t := range logsOf(r.saved) {
		if r.State().Has(g.Log(t.log)) {
			statements = append(statements, "DROP TABLE "+g.Quote(g.Log(t.log)))
		}
		statements = append(statements, g.DefineLog(t.log, nil, r.saved.Logs[t.log].Shape).Statements...)
	}
	return statements
}

func (r *restoration) load(ctx context.Context, s conn.Session) error {
	for _, t := range r.tables() {
		if t.Relation == plain.FormatTable() { // The warehouse has its own, with its own id.
			continue
		}
		f := r.files[t.String()]
		rows := warehouse.LocalRows("SELECT " + warehouse.ColumnList(duck, t.columns) + " FROM " + f.from)
		loaded, err := s.Load(ctx, t.in(r.Layout()), t.columns, rows)
		if err != nil {
			return fmt.Errorf("load %s: %w", t, err)
		}
		if loaded != f.rows {
			return fmt.Errorf("%s has got %d rows, and the backup's manifest lists %d", t, loaded, f.rows)
		}
		if err := s.Analyze(ctx, t.in(r.Layout())); err != nil {
			return err
		}
	}
	if err := s.Store.RaiseFormat(ctx, r.saved.Format); err != nil {
		return err
	}
	if err := r.settleClaims(ctx, s.Store); err != nil {
		return err
	}
	return r.record(ctx, s.Store)
}

func (r *restoration) settleClaims(ctx context.Context, store state.Store) error {
	for address, checkpoint := range r.saved.Checkpoints {
		checkpoint.AdoptedAt = ""
		if r.Adopt {
			checkpoint.AdoptedAt = r.Location()
		}
		if err := store.SaveCheckpoint(ctx, address, checkpoint); err != nil {
			return err
		}
	}
	return nil
}

// record adds the restore to the history of runs.
func (r *restoration) record(ctx context.Context, store state.Store) error {
	run := state.Run{ID: r.saved.LastRun + 1, Started: r.started, Actor: conn.Actor(), Version: r.Version}
	run.Command = "restore"
	if r.Adopt {
		run.Command += " -adopt"
	}
	if err := store.StartRun(ctx, run); err != nil {
		return err
	}
	return store.FinishRun(ctx, run.ID, state.Succeeded, time.Now(), "")
}
