package apply

import (
	"context"
	"maps"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// dropIndexes drops a table's indexes after one of them has refused a long value. The table and its readers create
// theirs again when they are next refreshed, and do without those that cannot be made.
func (w *tableWork) dropIndexes(ctx context.Context) error {
	address := w.change.Address
	records := map[hclspec.Address]state.Table{}
	w.run.WithState(func(st *state.State) {
		for other, record := range st.Tables {
			if _, reads := record.Consumed[address]; reads || other == address {
				record.Unindexed = true
				records[other] = record
			}
		}
	})
	drop := dialect.Postgres{}.Unindex(w.sql.Quote(w.sql.Timeline(address)))
	err := w.Commit(ctx, []string{drop}, func() error {
		for other, record := range records {
			if err := w.Store.SaveTable(ctx, other, record); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.run.WithState(func(st *state.State) { maps.Copy(st.Tables, records) })
	w.run.Warnf("%s has got a value that is too long for an index. Refreshes that look rows up by its column go on "+
		"without one, and read more rows. To spare that, group or join by hash() of the value.", w.owner)
	return nil
}
