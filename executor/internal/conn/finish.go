package conn

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Finish closes the run, also after an interrupt. It saves the advances, records the steps that have committed nothing,
// and prunes the journals. All other work must have ended. A run that has not been recorded is so only if it has
// failed.
func (r *Run) Finish(ctx context.Context, status state.Status, message string, steps []state.Step) error {
	ctx = r.Tag(context.WithoutCancel(ctx))
	if status != state.Failed && !r.IsRecorded() {
		if len(r.advances) == 0 {
			return nil
		}
		save := func(ctx context.Context, store state.Store) error { return store.AdvanceTables(ctx, r.advances) }
		return r.WriteState(ctx, save)
	}
	if err := r.Record(ctx); err != nil {
		return err
	}
	isCommitted := func(step state.Step) bool { return step.Status == state.Succeeded }
	uncommitted := slices.DeleteFunc(slices.Clone(steps), isCommitted)
	return r.WithRetries(ctx, func(ctx context.Context, s Session) error {
		return s.Commit(ctx, r.summaryView(steps), func() error {
			if err := s.Store.RecordSteps(ctx, r.ID, uncommitted); err != nil {
				return err
			}
			if err := s.Store.AdvanceTables(ctx, r.advances); err != nil {
				return err
			}
			if err := r.prune(ctx, s); err != nil {
				return err
			}
			return s.Store.FinishRun(ctx, r.ID, status, time.Now(), message)
		})
	})
}

// summaryView returns the DDL of the view of all staging tables' changes, if that may be out of date.
func (r *Run) summaryView(steps []state.Step) []string {
	st := r.committed
	outdated := st.Unfinished || !st.Has(r.SQL.StagingChanges()) || slices.ContainsFunc(steps, replacesStagingView)
	var tables []hclspec.Address
	for _, address := range st.VisibleTables() {
		if address.Layer != hclspec.LayerStaging {
			continue
		}
		record := st.Tables[address]
		if record.Built == r.ID || timeline.Drift(r.Layout(), st, address, record.Columns) == "" {
			tables = append(tables, address)
		} else {
			outdated = true
		}
	}
	if !outdated {
		return nil
	}
	return []string{r.SQL.Summary(tables, st)}
}

func replacesStagingView(step state.Step) bool {
	action := planner.Action(step.Action)
	replaces := action.Builds() || action == planner.Move || action == planner.Destroy
	return replaces && step.Address.Layer == hclspec.LayerStaging
}

// mostJournaledRuns bounds a journal whose reader stays behind, as one does that keeps failing.
const mostJournaledRuns = 200

// prune deletes the journal entries that every reader has read. A journal that is still too long is emptied as by a
// build: its readers are then told only from which instant to compute again.
func (r *Run) prune(ctx context.Context, s Session) error {
	st := r.committed
	readThrough := map[hclspec.Address][]state.RunID{}
	for reader, record := range st.Tables {
		for input, consumed := range record.Consumed {
			if input != reader {
				readThrough[input] = append(readThrough[input], consumed)
			}
		}
	}
	for address, record := range st.Tables {
		through := slices.Min(append(readThrough[address], record.Changed))
		unread := record.Unread(through)
		isTooLong := len(record.Journal.After(through)) > mostJournaledRuns
		if len(unread) == len(record.Unread(0)) && !isTooLong || !st.Has(r.SQL.Journal(address)) {
			continue
		}
		record.Unjournaled = record.Unjournaled.After(through)
		if isTooLong {
			through = record.Changed
			record.Unjournaled = state.Cuts{{Run: through, From: unread.Earliest()}}
		}
		if err := state.Queue(ctx, s.Session, r.SQL.Prune(address, through)); err != nil {
			return fmt.Errorf("prune the journal of %s: %w", address, err)
		}
		record.Journal = record.Journal.After(through)
		if err := s.Store.SaveTable(ctx, address, record); err != nil {
			return err
		}
	}
	return nil
}
