package conn

import (
	"context"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// Advance moves the complete_through of a table that has nothing else to save. The run's state has it at once. The
// warehouse gets it together with the others, from SaveAdvances or Finish.
func (r *Run) Advance(address hclspec.Address, to time.Time) {
	r.WithState(func(st *state.State) {
		record := st.Tables[address]
		from := record.CompleteThrough
		record.CompleteThrough = to
		st.Tables[address] = record
		advance := state.Advance[state.Table]{Address: address, Record: record, From: from, To: to}
		r.advances = append(r.advances, advance)
	})
}

// SaveAdvances saves all that wait if one of these tables is among them. A table calls it with those that it reads
// before it commits, so that it is never stored as complete further than they are.
func (r *Run) SaveAdvances(ctx context.Context, of []hclspec.Address) error {
	r.advancing.Lock()
	defer r.advancing.Unlock()
	var waiting []state.Advance[state.Table]
	r.WithState(func(*state.State) { waiting = slices.Clone(r.advances) })
	isWanted := func(a state.Advance[state.Table]) bool { return slices.Contains(of, a.Address) }
	if !slices.ContainsFunc(waiting, isWanted) {
		return nil
	}
	save := func(ctx context.Context, store state.Store) error { return store.AdvanceTables(ctx, waiting) }
	if err := r.WriteState(ctx, save); err != nil {
		return err
	}
	r.WithState(func(*state.State) { r.advances = r.advances[len(waiting):] })
	return nil
}
