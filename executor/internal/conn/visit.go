package conn

import (
	"context"
	"errors"
	"os"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
)

// Visit opens a warehouse for a moment of reading. On DuckDB it counts as a round, so every command waits for its end.
// It fails with a *warehouse.LockedError if an apply has the file, or if it does not get a turn soon.
func Visit(ctx context.Context, config *hclspec.Config) (*Conn, error) {
	c := &Conn{config: config, lockTimeout: -1, wanted: warehouse.Read}
	if c.Type() == hclspec.DuckDB && duckdb.Exists(c.path()) {
		c.visit = newTurns(c.path(), os.O_RDONLY|os.O_CREATE)
		// A reader that may not create the files needs no turn: commands wait for it as for any other.
		if err := c.visit.startRound(ctx); errors.Is(err, warehouse.ErrLocked) || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err(), c.visit.end())
		}
	}
	return c.start(ctx)
}
