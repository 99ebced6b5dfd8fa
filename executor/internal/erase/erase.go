// Package erase takes keys, or some of their columns, out of all history.
//
// An erasure has three steps. The first changes the log and the staging table, in one transaction that also marks the
// erasure as unfinished. The second refreshes what is downstream, as any apply would. The third removes what the
// deleted rows have left in files. The last two are safe to repeat, so whoever finds the mark can finish.
//
// It may import apply, capture, conn and what those import.
package erase

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/internal/apply"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Eraser works on a warehouse whose lock is held.
type Eraser struct {
	Conn   *conn.Conn
	Config *hclspec.Config
	// Version is that of Chronoform, for the records of runs.
	Version string
	// Apply tells how to refresh the tables downstream.
	Apply apply.Options
}

// Preview tells what an erasure would remove. It converts to executor.ErasurePreview, which explains the fields.
type Preview struct {
	Table                         hclspec.Address
	Columns                       []string
	Keys, Entries, Versions, Open int64
	FirstKeys                     []string
	Unmatched                     int64
	Downstream, Behind            []hclspec.Address
	Warnings                      []string
}

// ErrNoMatch means that no key has ever had the values.
var ErrNoMatch = errors.New("nothing was erased")

// ErrDeclined means that the preview was not approved.
var ErrDeclined = errors.New("cancelled; nothing was changed")

// erasure is the first step under way.
type erasure struct {
	Eraser
	request Request
	session conn.Session
	// plan is what would bring the affected tables up to date, were nothing erased.
	plan    *planner.Plan
	of      timeline.ErasureOf
	log     state.Log
	preview Preview
}

// Erase finds the keys, asks for approval, and does the first step. Finish must follow.
func (e Eraser) Erase(ctx context.Context, request Request, approve func(Preview) bool) (Preview, error) {
	if err := e.Conn.Lock(ctx); err != nil {
		return Preview{}, err
	}
	w := &erasure{Eraser: e, request: request, log: e.Conn.State().Logs[request.Table]}
	if err := w.findTable(); err != nil {
		return Preview{}, err
	}
	err := e.Conn.WithSession(ctx, func(ctx context.Context, s conn.Session) error {
		w.session = s
		if err := w.findKeys(ctx); err != nil {
			return err
		}
		if !approve(w.preview) {
			return ErrDeclined
		}
		return w.run(ctx)
	})
	return w.preview, err
}

// findTable types the staging table by its applied definition, and finds out what is made of it.
func (w *erasure) findTable() error {
	st, address := w.Conn.State(), w.request.Table
	if _, isLogged := st.Logs[address]; !isLogged {
		return fmt.Errorf("%s is computed from staging tables; erase the rows there, and it follows", address)
	}
	affected := st.WithReaders(address)
	var err error
	if w.plan, err = w.planFor(affected); err != nil {
		return err
	}
	w.preview.Table = address
	for _, c := range w.plan.Tables {
		if c.Address == address {
			w.of.Table = c.Table
			w.of.HasTimeline = !c.Action.Builds()
		} else if slices.Contains(affected, c.Address) && c.Address.Layer != hclspec.LayerStage {
			w.preview.Downstream = append(w.preview.Downstream, c.Address)
		}
		if slices.Contains(affected, c.Address) && !isUpToDate(c) {
			w.preview.Behind = append(w.preview.Behind, c.Address)
		}
	}
	if w.of.Table == nil {
		return fmt.Errorf("%s has no applied definition that fits its log. "+
			"Declare it, apply with -refresh=false, and then erase", address)
	}
	for _, name := range w.log.Key {
		if column, _ := w.log.Column(name); column.OnlyKnown {
			return fmt.Errorf("release 0.1.0 has respelled values of the key %q, so a key may be logged in two forms. "+
				"Delete its rows from %s by hand, and apply with -adopt %s",
				name, w.Conn.Layout().Log(address), address)
		}
	}
	return nil
}

func isUpToDate(c *planner.Change) bool {
	return !c.Held() && !c.Action.Builds() && len(c.Behind) == 0
}

func (e Eraser) planFor(tables []hclspec.Address) (*planner.Plan, error) {
	plan, diags := planner.FromLogs(e.Config, e.Conn.State(), tables)
	if plan == nil {
		return nil, brief.Error(diags)
	}
	return plan, nil
}

// statements returns the erasure's SQL for a run, or for none yet.
func (w *erasure) statements(run state.RunID) timeline.Erasure {
	g := timeline.Generator{Layout: w.Conn.Layout(), Granularity: w.plan.Granularity, Run: run}
	return g.Erasure(w.of, &w.log)
}

// findKeys stores the keys in the session, and completes the preview.
func (w *erasure) findKeys(ctx context.Context) error {
	const mostKeysShown = 10
	if err := w.loadWanted(ctx); err != nil {
		return err
	}
	s, p, statements := w.session, &w.preview, w.statements(0)
	find, g := statements.Find(), timeline.Generator{Layout: w.Conn.Layout()}
	if err := s.ExecAll(ctx, append([]string{g.Statement(find)}, g.Dialect.Analyze(find.Table)...)); err != nil {
		return err
	}
	if err := s.Scan(ctx, statements.Counts(), &p.Keys, &p.Unmatched, &p.Entries, &p.Versions, &p.Open); err != nil {
		return err
	}
	if p.Keys == 0 {
		return fmt.Errorf("no key of %s has ever had those values, or they are erased already; %w", p.Table, ErrNoMatch)
	}
	return s.Query(ctx, statements.Keys(mostKeysShown), func(r *sql.Rows) error {
		var key string
		err := r.Scan(&key)
		p.FirstKeys = append(p.FirstKeys, strings.TrimPrefix(key, " "))
		return err
	})
}

// run records a run, and changes the log and the table within it.
func (w *erasure) run(ctx context.Context) error {
	started := time.Now()
	run, err := w.Conn.Start(ctx, w.plan, state.Run{Started: started, Version: w.Version, Command: w.command()})
	if err != nil {
		return err
	}
	step := state.Step{Address: w.request.Table, Action: "erase", Status: state.Succeeded, Started: started}
	statements := w.statements(run.ID)
	write := func() error { return w.write(ctx, run, statements, started) }
	if w.of.HasTimeline {
		err = apply.SpliceErasure(ctx, run, w.session, statements, &step, write)
	} else {
		err = w.session.Commit(ctx, nil, func() error {
			if err := write(); err != nil {
				return err
			}
			return run.RecordStep(ctx, w.session, &step)
		})
	}
	if err != nil { // The cause may quote a value, so the record leaves it out.
		return errors.Join(err, run.Finish(ctx, state.Failed, "the erasure has failed", nil))
	}
	return run.Finish(ctx, state.Succeeded, "", nil)
}

// command is the run's record of the command line, without the values.
func (w *erasure) command() string {
	command := "erase " + w.request.Table.String()
	for _, name := range w.of.By {
		command += " " + name + "=?"
	}
	if w.of.Columns != nil {
		command += " -columns " + strings.Join(w.of.Columns, ",")
	}
	return command
}

// write changes the log and the state, within the transaction.
func (w *erasure) write(ctx context.Context, run *conn.Run, statements timeline.Erasure, started time.Time) error {
	s := w.session
	// The source's clock may be ahead of this one.
	now := started.UTC().Truncate(time.Microsecond)
	through := slices.MaxFunc([]time.Time{now, w.log.History().To}, time.Time.Compare)
	w.markLog(run.ID, statements, through)
	if err := removeErrorsQuoting(ctx, run, s, statements.Values()); err != nil {
		return err
	}
	if err := s.ExecAll(ctx, statements.Prepare(through)); err != nil {
		return err
	}
	entries, err := s.Exec(ctx, statements.Log())
	if err != nil {
		return err
	}
	if w.of.Columns == nil {
		w.log.Entries -= entries
	}
	if err := s.Store.SaveLog(ctx, w.request.Table, w.log); err != nil {
		return err
	}
	if err := s.Store.RaiseFormat(ctx, state.NewestFormat); err != nil {
		return err
	}
	return s.Store.AddErasure(ctx, state.Erasure{
		Run:      run.ID,
		Address:  w.request.Table,
		Actor:    conn.Actor(),
		At:       started,
		Columns:  w.of.Columns,
		Keys:     w.preview.Keys,
		Entries:  entries,
		Versions: w.preview.Versions,
	})
}

// markLog notes the erasure in the log's record.
func (w *erasure) markLog(run state.RunID, statements timeline.Erasure, through time.Time) {
	erased := *cmp.Or(w.log.Erased, &state.Erased{Salt: rand.Text()})
	types, columns := statements.KeyTypes(), statements.LogColumns()
	if !slices.ContainsFunc(erased.KeyTypes, func(known []datatype.Type) bool { return slices.Equal(known, types) }) {
		erased.KeyTypes = append(slices.Clip(erased.KeyTypes), types)
	}
	erased.Columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(erased.Columns, columns))))
	erased.Through = slices.MaxFunc([]time.Time{erased.Through, through}, time.Time.Compare)
	erased.Unfinished = true
	erased.Stalled = false
	erased.UpToDate = nil
	for _, c := range w.plan.Tables {
		if isUpToDate(c) {
			erased.UpToDate = append(erased.UpToDate, c.Address)
		}
	}
	if !w.of.HasTimeline {
		erased.Unspliced = run
	}
	w.log.Erased = &erased

	w.log.Columns = slices.Clone(w.log.Columns)
	for i, column := range w.log.Columns {
		if slices.Contains(columns, column.Name) {
			w.log.Columns[i].Profile.Nullable = true
			w.log.Columns[i].Rest.Nullable = len(column.Notations) > 0
		}
	}
}
