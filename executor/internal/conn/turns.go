package conn

import (
	"errors"

	"github.com/gofrs/flock"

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

// startRound fails with warehouse.ErrLocked if a command waits, or if another watch is in a round.
func (t *turns) startRound() error {
	if t.round.Locked() {
		return nil
	}
	isFree, err := t.queue.TryLock()
	if isFree {
		if err = t.queue.Unlock(); err == nil {
			isFree, err = t.round.TryLock()
		}
	}
	if err == nil && !isFree {
		return &warehouse.LockedError{Cause: "another command has the next turn"}
	}
	return err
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
