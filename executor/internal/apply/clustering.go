package apply

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Each refresh appends closed rows among the open ones, where all later refreshes read them. So once the rows written
// are half as many as the open ones, and at least a block, both are stored anew. A refresh then reads no more than one
// and a half times the open rows and a few blocks, and each row that it writes costs about five moves.

// keepClustered follows a refresh that has committed. A failure loses nothing but speed, so it only warns.
func (w *tableWork) keepClustered(ctx context.Context) {
	c := w.record.Clustering
	if !timeline.SkipsBlocks(w.sql.Dialect) || c.Written < c.Due {
		return
	}
	err := w.recluster(ctx, c)
	if err == nil || ctx.Err() != nil {
		return
	}
	w.run.Warnf("%s is up to date, but its closed rows could not be stored apart from the open ones, "+
		"which keeps refreshes quick: %v.", w.owner, err)
	if c.IsKnown() {
		c.Due = 2 * c.Written
	} else {
		c = w.clustered()
	}
	_ = w.commitClustering(ctx, c, nil) // Else the next refresh tries again.
}

// clustered returns the record for a table whose closed rows are all apart.
func (w *tableWork) clustered() state.Clustering { return state.Clustering{Due: w.run.BlockRows()} }

func (w *tableWork) recluster(ctx context.Context, c state.Clustering) error {
	address, block := w.change.Address, w.run.BlockRows()
	var limit int64
	if c.IsKnown() {
		if err := w.Scan(ctx, w.sql.CountOpen(address), &c.Due); err != nil {
			return err
		}
		if c.Due /= 2; c.Written < c.Due {
			return w.commitClustering(ctx, c, nil)
		}
		// Twice the rows cover those that came somewhat late. One block has both the last closed rows and the first
		// open ones, and DuckDB remembers its latest end until all of its rows are gone.
		limit = 2*c.Written + block
	}
	var closed int64
	var from sql.NullTime
	if err := w.Scan(ctx, w.sql.LatestClosed(address, int(limit)), &closed, &from); err != nil {
		return err
	}
	if closed < block {
		return w.commitClustering(ctx, w.clustered(), nil)
	}
	move := w.sql.Recluster(address, from.Time)
	if err := w.runSteps(ctx, move.Steps); err != nil {
		return err
	}
	return w.commitClustering(ctx, w.clustered(), &move)
}

// commitClustering saves the record, together with a move of rows unless that is nil.
func (w *tableWork) commitClustering(ctx context.Context, c state.Clustering, move *timeline.Reclustering) error {
	record := w.record
	record.Clustering = c
	err := w.Commit(ctx, nil, func() error {
		if move != nil {
			if err := w.moveRows(ctx, *move); err != nil {
				return err
			}
		}
		return w.Store.SaveTable(ctx, w.change.Address, record)
	})
	if err == nil {
		w.run.WithState(func(st *state.State) { st.Tables[w.change.Address] = record })
	}
	return err
}

func (w *tableWork) moveRows(ctx context.Context, move timeline.Reclustering) error {
	deleted, err := w.Exec(ctx, move.Delete)
	if err != nil {
		return err
	}
	inserted, err := w.Exec(ctx, move.Insert)
	if err != nil || inserted == deleted {
		return err
	}
	return fmt.Errorf("it had %d such rows and then %d, so something else writes to it", inserted, deleted)
}
