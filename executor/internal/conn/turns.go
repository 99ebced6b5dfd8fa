package conn

import (
	"context"
	"errors"
	"time"

	"github.com/gofrs/flock"

	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/warehouse"
)

// turns shares a DuckDB file between apply -watch and other commands. DuckDB's own lock has no queue, so a watch that
// opens the file again at once would keep all others out. Two empty files beside it make up for that. Only a watch
// or a Visit creates them, and their locks end with their process.
type turns struct {
	// round is locked by a watch or a visit from before it opens the warehouse until it has closed it.
	round *flock.Flock
	// queue is locked, shared, by each command that waits.
	queue *flock.Flock
}

// newTurns takes the flag with which the files are opened.
func newTurns(path string, flag int) *turns {
	options := []flock.Option{flock.SetFlag(flag), flock.SetPermissions(0o644)}
	return &turns{round: flock.New(path+".round", options...), queue: flock.New(path+".queue", options...)}
}

// roundPatience is how long a watch or a visit waits for its turn.
const roundPatience = 5 * time.Second

// startRound lets those go first that wait already, then waits in the queue for the end of a round, and starts its own.
// It fails with a *warehouse.LockedError if that takes too long.
func (t *turns) startRound(ctx context.Context) (err error) {
	if t.round.Locked() {
		return nil
	}
	defer func() { err = errors.Join(err, t.queue.Unlock()) }()
	deadline := time.Now().Add(roundPatience)
	for _, step := range []func() (bool, error){t.queue.TryLock, t.requeue, t.round.TryLock} {
		if err := tryUntil(ctx, deadline, step); err != nil {
			return err
		}
	}
	return nil
}

// tryUntil repeats an attempt at a lock until it succeeds or fails, or the deadline has passed.
func tryUntil(ctx context.Context, deadline time.Time, attempt func() (bool, error)) error {
	for {
		if isDone, err := attempt(); isDone || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return &warehouse.LockedError{Cause: "another command has the next turn"}
		}
		if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// requeue gives up the whole queue for a place in it.
func (t *turns) requeue() (bool, error) {
	if err := t.queue.Unlock(); err != nil {
		return false, err
	}
	return t.queue.TryRLock()
}

// await asks for the next turn, until end. It reports whether a watch is in a round. Without the files there is none.
func (t *turns) await() (inRound bool) {
	_, _ = t.queue.TryRLock() // A watch has it only for an instant, and the next call tries again.
	isFree, err := t.round.TryRLock()
	_ = t.round.Unlock()
	return err == nil && !isFree
}

// end ends a round, or the wait for one.
func (t *turns) end() error { return errors.Join(t.round.Unlock(), t.queue.Unlock()) }
