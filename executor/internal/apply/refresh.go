package apply

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// scope sums up what the unread changes affect.
type scope struct {
	keys int64
	// earliest is Forever if they affect nothing.
	earliest time.Time
}

func (w *tableWork) findScope(ctx context.Context) (scope, error) {
	if len(w.backlog.Behind) == 0 {
		return scope{earliest: timeline.Forever}, nil
	}
	return w.runScope(ctx, w.sql.Scope(w.table, w.backlog.Behind))
}

func (w *tableWork) runScope(ctx context.Context, statements timeline.Scope) (scope, error) {
	found := scope{earliest: timeline.Forever}
	if err := w.runSteps(ctx, statements.Steps); err != nil {
		return found, err
	}
	var earliest sql.NullTime
	err := w.Scan(ctx, statements.Summary, &found.keys, &earliest)
	if earliest.Valid {
		found.earliest = earliest.Time
	}
	return found, err
}

// refresh takes in the inputs' unread changes, if there are any, and the edits that leave the rows alone.
func (w *tableWork) refresh(ctx context.Context) error {
	var ddl dialect.Definitions
	if w.record.Attributes.Description != w.stored.Attributes.Description {
		ddl.Statements = []string{w.sql.Comment(w.table)}
	}
	if !maps.Equal(w.record.Attributes.ColumnDescriptions, w.stored.Attributes.ColumnDescriptions) {
		w.run.WithState(func(st *state.State) {
			ddl.Statements = append(ddl.Statements, w.sql.ColumnComments(w.table, st)...)
		})
	}
	if w.needsIndexes() {
		if err := w.ExecAll(ctx, w.sql.Indexes(w.table)); err != nil {
			return err
		}
	}
	table, found := w.table.Unkeyed(), scope{earliest: w.backlog.Earliest()}
	var journaled timeline.Behind
	if !w.backlog.Unjournaled { // Only the journals tell which keys have changed.
		var err error
		if found, err = w.findScope(ctx); err != nil {
			return err
		}
		table = w.table
		journaled = w.backlog.Behind
	}
	w.step.Keys = found.keys
	check := func() error { return w.check(ctx, "") }
	if found.earliest.Equal(timeline.Forever) {
		return w.commit(ctx, ddl, conn.NoWrites, check)
	}

	latest := slices.MaxFunc([]time.Time{found.earliest, w.change.Window.To}, time.Time.Compare)
	w.step.Window = state.Span{From: found.earliest, To: latest}
	if w.restates(found.earliest) {
		if _, err := w.countLog(ctx); err != nil {
			return err
		}
	}
	refresh := w.sql.RefreshBehind(table, journaled, found.earliest)
	if err := w.runSteps(ctx, refresh.Steps); err != nil {
		return err
	}
	if err := w.commit(ctx, ddl, func() error { return w.splice(ctx, refresh) }, check); err != nil {
		return err
	}
	w.keepClustered(ctx)
	return nil
}

// restates reports whether a change from this instant on reaches into time that was complete.
func (w *tableWork) restates(from time.Time) bool { return !from.After(w.stored.CompleteThrough) }

// splice journals what the recomputed rows differ by, and changes the table accordingly.
func (w *tableWork) splice(ctx context.Context, refresh timeline.Refresh) error {
	if entries, err := w.Exec(ctx, w.sql.JournalWith(refresh, w.arguments)); err != nil || entries == 0 {
		return err
	}
	if err := w.Analyze(ctx, w.sql.Journal(w.change.Address)); err != nil {
		return err
	}
	batch := state.Batch{Run: w.run.ID}
	err := w.Scan(ctx,
		refresh.Summary, &batch.Entries, &w.step.Deleted, &w.step.Inserted, &batch.Span.From, &batch.Span.To)
	if err != nil {
		return err
	}
	if w.step.Deleted > 0 {
		if err := w.deleteReplaced(ctx, refresh.Delete); err != nil {
			return err
		}
	}
	if w.restates(batch.Span.From) {
		w.record.Restated = w.run.ID
	}
	w.record.Changed = w.run.ID
	w.record.Clustering.Written += w.step.Inserted
	w.record.Journal = append(slices.Clone(w.record.Journal), batch)
	_, err = w.Exec(ctx, refresh.Insert)
	return err
}

func (w *tableWork) deleteReplaced(ctx context.Context, statement string) error {
	if err := w.seek(ctx, true); err != nil {
		return err
	}
	deleted, err := w.Exec(ctx, statement)
	if err != nil || deleted == w.step.Deleted {
		return err
	}
	return fmt.Errorf("%d stored rows matched the %d to replace, so the table was changed by hand; "+
		"apply with -rebuild %s", deleted, w.step.Deleted, w.owner)
}
