package conn

import (
	"context"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// Vacuum frees, on PostgreSQL, the dead rows of the records and of the journals that have changed after a run. Each run
// reads those tables whole and replaces their rows, so with several runs a second they cannot wait for autovacuum.
func (r *Run) Vacuum(ctx context.Context, after state.RunID) error {
	if r.Type() != hclspec.PostgresWarehouse {
		return nil
	}
	layout := r.Layout()
	var records, journals []string
	for _, table := range layout.RewrittenByRuns() {
		records = append(records, layout.Quote(table))
	}
	// To shorten a table it would wait for those who read it. Nobody else reads a journal.
	statements := []string{"VACUUM (SKIP_LOCKED, TRUNCATE false) " + strings.Join(records, ", ")}
	r.WithState(func(st *state.State) {
		for address, record := range st.Tables {
			if journal := layout.Journal(address); record.Changed > after && st.Has(journal) {
				journals = append(journals, layout.Quote(journal))
			}
		}
	})
	if journals != nil {
		statements = append(statements, "VACUUM (SKIP_LOCKED) "+strings.Join(journals, ", "))
	}
	return r.WithSession(ctx, func(ctx context.Context, s Session) error { return s.ExecAll(ctx, statements) })
}
