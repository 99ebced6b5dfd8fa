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

// Finish closes the run, also after an interrupt. It records the steps that have committed nothing, and prunes the
// journals. All other work must have ended.
func (r *Run) Finish(ctx context.Context, status state.Status, message string, steps []state.Step) error {
	return r.WithRetries(r.Tag(context.WithoutCancel(ctx)), func(ctx context.Context, s Session) error {
		return s.Commit(ctx, r.summaryView(steps), func() error {
			for _, step := range steps {
				if step.Status == state.Succeeded {
					continue
				}
				if err := s.Store.RecordStep(ctx, r.ID, step); err != nil {
					return err
				}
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

// prune deletes the journal entries that every reader has read.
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
		if len(record.Unread(through)) == len(record.Unread(0)) || !st.Has(r.SQL.Journal(address)) {
			continue
		}
		if _, err := s.Exec(ctx, r.SQL.Prune(address, through)); err != nil {
			return fmt.Errorf("prune the journal of %s: %w", address, err)
		}
		record.Journal = record.Journal.After(through)
		record.Unjournaled = record.Unjournaled.After(through)
		if err := s.Store.SaveTable(ctx, address, record); err != nil {
			return err
		}
	}
	return nil
}
