package capture

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// This file has the parts of an append that turn what a source has sent into plain entries. Each does nothing unless
// the delivery asks for it.

// redate moves the entries that a wrong clock has dated in the future to the present. They keep their order. Nobody
// knows when they were made, so the time since the last entry before them is blind.
func (a *logAppend) redate(ctx context.Context) error {
	now := a.entries.Misdated
	if now.IsZero() {
		return nil
	}
	lastBefore, update := a.writer.Redate(now)
	var last sql.NullTime
	if err := a.Scan(ctx, lastBefore, &last); err != nil {
		return err
	}
	moved, err := a.Exec(ctx, update)
	if err != nil {
		return err
	}
	a.log.CompleteThrough = now
	a.log.Span = notAfter(a.log.Span, now)
	a.log.Unfolded = slices.Clone(a.log.Unfolded)
	for i, batch := range a.log.Unfolded {
		a.log.Unfolded[i].Span = notAfter(batch.Span, now)
	}
	if moved == 0 || !last.Valid {
		return nil
	}
	blind := state.Blind{Span: state.Span{From: last.Time, To: now}, Reason: "a wrong clock dated them in the future"}
	return a.Store.AddBlind(ctx, a.address, a.run.ID, blind, moved)
}

func notAfter(span state.Span, limit time.Time) state.Span {
	if span.From.After(limit) {
		span.From = limit
	}
	if span.To.After(limit) {
		span.To = limit
	}
	return span
}

// settleRepeats keeps a change that several files hold in the log once.
func (a *logAppend) settleRepeats(ctx context.Context) error {
	if a.entries.Overlap.Empty() {
		return nil
	}
	statements := a.run.SQL.Repeats(a.address, a.log, a.run.ID, a.entries.Overlap)
	repeats, err := a.Exec(ctx, statements.Note)
	if err == nil && repeats > 0 {
		_, err = a.shrink(ctx, statements.Delete)
	}
	if err == nil && a.entries.Late { // A file that sorts last wins every tie anyway.
		_, err = a.grow(ctx, statements.Restore)
	}
	if err == nil {
		err = a.Guard(ctx, statements.Guard)
	}
	if err != nil {
		return fmt.Errorf("compare overlapping files: %w", err)
	}
	return nil
}

// fillOmissions gives the new entries the values that their source left out because they had not changed. An entry
// whose value the log lacks is an error, unless a snapshot follows that brings its row.
func (a *logAppend) fillOmissions(ctx context.Context) error {
	snapshotFollows := len(a.entries.Images) > 0 && a.entries.Images[0].Blind != nil
	for _, column := range a.entries.Omitted {
		fill, err := a.fill(ctx, column)
		if err != nil {
			return err
		}
		if snapshotFollows {
			var discarded int64
			discarded, err = a.shrink(ctx, fill.Discard)
			a.discarded = a.discarded || discarded > 0
		} else {
			err = a.Guard(ctx, fill.Guard)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fill gives the new entries one column's omitted values, as far as the log has them.
func (a *logAppend) fill(ctx context.Context, column string) (timeline.Fill, error) {
	abridged := &a.log.Abridged
	if abridged.Marker == "" {
		abridged.Marker = "cf_unchanged_" + rand.Text() + "_since_arrival_"
	}
	fill := a.writer.Fill(column)
	references, err := a.Exec(ctx, fill.Update)
	if err != nil {
		return fill, err
	}
	if references > 0 {
		columns := append(slices.Clone(abridged.Columns), column)
		slices.Sort(columns)
		abridged.Columns = slices.Compact(columns)
		abridged.Tick = max(abridged.Tick, a.run.SQL.Granularity.Tick())
		a.abridged = true
	}
	return fill, a.ExecAll(ctx, []string{fill.Insert, fill.Delete})
}

// truncate logs each TRUNCATE as a delete of every key.
func (a *logAppend) truncate(ctx context.Context) error {
	for _, t := range a.entries.Truncates {
		if _, err := a.grow(ctx, a.writer.Truncate(t.Arrival, t.Moment)); err != nil {
			return err
		}
		a.log.Emptied = t.Arrival
	}
	return nil
}

// net keeps only each key's last entry of the run.
func (a *logAppend) net(ctx context.Context) error {
	if !a.entries.Net || a.logged == 0 {
		return nil
	}
	drop, move := a.writer.Net(a.entries.CompleteThrough)
	if _, err := a.shrink(ctx, drop); err != nil {
		return err
	}
	_, err := a.Exec(ctx, move)
	return err
}

// logDifferences logs what each snapshot differs by from the log.
func (a *logAppend) logDifferences(ctx context.Context) error {
	for _, snapshot := range a.entries.Images {
		// A reload stands in for the stream, which may empty a table too.
		mayBeEmpty := a.block.AllowEmpty || snapshot.Origin == state.FromReload
		if snapshot.Count == 0 && !mayBeEmpty {
			if err := a.Guard(ctx, a.writer.GuardEmptied(snapshot.Image)); err != nil {
				return err
			}
		}
		differences, err := a.grow(ctx, a.writer.Differences(snapshot.Image))
		if err != nil {
			return err
		}
		if err := a.analyzeAfter(ctx, differences); err != nil {
			return err
		}
		a.log.Arrivals += differences
		if blind := snapshot.Blind; blind != nil && (differences > 0 || a.discarded || !blind.Suspected) {
			if err := a.Store.AddBlind(ctx, a.address, a.run.ID, *blind, differences); err != nil {
				return err
			}
		}
	}
	return nil
}
