package conn

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
)

// visitPatience is how long a visit waits for its turn at a DuckDB file.
const visitPatience = 5 * time.Second

// Visit opens a warehouse for a moment of reading. On DuckDB it counts as a round, so every command waits for its end.
// It fails with a *warehouse.LockedError if an apply has the file, or if it does not get a turn soon.
func Visit(ctx context.Context, config *hclspec.Config) (*Conn, error) {
	c := &Conn{config: config, lockTimeout: -1, wanted: warehouse.Read}
	if c.Type() == hclspec.DuckDB && duckdb.Exists(c.path()) {
		c.visit = newTurns(c.path(), os.O_RDONLY|os.O_CREATE)
		if err := c.visit.startVisit(ctx); err != nil {
			return nil, errors.Join(err, c.visit.end())
		}
	}
	return c.start(ctx)
}

// startVisit lets those go first that wait already, then waits in the queue for the end of a round, and starts its own.
// A reader that may not create the files gets no turn and needs none: commands wait for it as for any other.
func (t *turns) startVisit(ctx context.Context) error {
	deadline := time.Now().Add(visitPatience)
	for _, step := range []func() (bool, error){t.queue.TryLock, t.requeue, t.round.TryLock} {
		for isDone, err := step(); !isDone && err == nil; isDone, err = step() {
			if time.Now().After(deadline) {
				return &warehouse.LockedError{Cause: "other commands have the next turns"}
			}
			if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
				return err
			}
		}
	}
	return t.queue.Unlock()
}

// requeue gives up the whole queue for a place in it.
func (t *turns) requeue() (bool, error) {
	if err := t.queue.Unlock(); err != nil {
		return false, err
	}
	return t.queue.TryRLock()
}
