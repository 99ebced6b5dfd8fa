package apply

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse/postgres"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// build computes the table from all of its inputs' history.
func (w *tableWork) build(ctx context.Context) error {
	generate := w.sql.Build
	if pinned, err := w.isPinned(ctx); err != nil {
		return err
	} else if pinned {
		generate = w.sql.BuildInPlace
	}
	var build timeline.Build
	w.run.WithState(func(st *state.State) { build = generate(w.table, st) })
	if err := w.recordJournalGap(ctx); err != nil {
		return err
	}
	if err := w.runSteps(ctx, build.Steps); err != nil {
		return err
	}
	w.record.Built = w.run.ID
	w.record.Changed = w.run.ID
	w.record.Restated = w.run.ID
	w.record.Journal = nil
	w.record.Unordered = build.Unordered
	w.record.Clustering = w.clustered()
	w.step.Window = w.change.Window

	log, err := w.countLog(ctx)
	if err != nil {
		return err
	}
	write := func() error {
		if !w.change.AdoptsLog {
			return nil
		}
		return w.Store.SaveLog(ctx, w.change.Address, log)
	}
	ddl := w.sql.DefinitionsWith(build, w.arguments)
	awaitIndexes := func() error { return nil }
	if ddl.Drafted != "" && len(build.InputIndexes) > 0 {
		ddl.Drafts = ddl.Drafts[len(build.InputIndexes):]
		var stop func()
		awaitIndexes, stop = w.runAside(ctx, build.InputIndexes)
		defer stop()
	}
	inspect := func() error {
		if err := awaitIndexes(); err != nil {
			return err
		}
		if err := w.Scan(ctx, build.Count, &w.step.Inserted); err != nil {
			return err
		}
		return w.check(ctx, build.Definitions.Drafted)
	}
	return w.commit(ctx, ddl, write, inspect)
}

// runAside starts statements on a session of their own. Stop cancels what is left of them, and waits for that.
func (w *tableWork) runAside(ctx context.Context, statements []string) (await func() error, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		return w.run.WithSession(ctx, func(ctx context.Context, s conn.Session) error {
			return s.ExecAll(ctx, statements)
		})
	})
	return group.Wait, func() {
		cancel()
		_ = group.Wait() // The build has failed before it needed them, or has reported this error.
	}
}

// isPinned reports whether some view keeps another table from taking this one's place. Only on PostgreSQL is a view
// bound to the very table that it reads.
func (w *tableWork) isPinned(ctx context.Context) (bool, error) {
	if w.run.Type() != hclspec.PostgresWarehouse || w.isHidden() {
		return false, nil
	}
	var ofMarts []state.Relation
	w.run.WithState(func(st *state.State) { ofMarts = st.MartViewsOf(w.sql.Layout, w.change.Address) })
	dependencies, err := postgres.DependenciesWith(ctx, w.Session, w.sql.Layout, w.change.Address, ofMarts)
	return slices.ContainsFunc(dependencies, func(d postgres.Dependency) bool { return !d.Movable }), err
}

// countLog keeps a staging table's past from being computed again from a log that has lost entries. It returns the
// log's record with the number that it really has.
func (w *tableWork) countLog(ctx context.Context) (log state.Log, err error) {
	if w.table.Fold == nil {
		return log, nil
	}
	address := w.change.Address
	w.run.WithState(func(st *state.State) { log = st.Logs[address] })
	captured := log.Entries
	log.Entries, err = w.Store.Count(ctx, w.sql.Log(address))
	if err != nil || log.Entries == captured || w.change.AdoptsLog {
		return log, err
	}
	return log, fmt.Errorf("its log %s has %s, but %s were captured. "+
		"Restore it from a backup; or, if it was edited on purpose, apply with -adopt %s",
		w.sql.Log(address), diag.Count(log.Entries, "row"), diag.Number(captured), address)
}

// recordJournalGap keeps downstream tables correct across a rebuild. A rebuild empties the journal and takes in new
// changes, so a downstream table that is not rebuilt would miss both. Its next refresh starts at the instant saved
// here.
func (w *tableWork) recordJournalGap(ctx context.Context) error {
	if allReadersRebuild := w.record.Lineage.Rows.Since >= w.run.ID; allReadersRebuild {
		w.record.Unjournaled = nil
		return nil
	}
	w.record.Unjournaled = w.stored.Unread(0)
	earliest := w.backlog.Earliest()
	if w.table.Fold != nil {
		scope, err := w.findScope(ctx)
		if err != nil {
			return err
		}
		earliest = scope.earliest
	}
	if earliest.Before(timeline.Forever) {
		w.record.Unjournaled = append(w.record.Unjournaled, state.Cut{Run: w.run.ID, From: earliest})
	}
	return nil
}
