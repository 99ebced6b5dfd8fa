package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

// ErrLost is what an apply gets for any write once another has its lock.
var ErrLost = errors.New("this apply has lost the warehouse's lock or its transaction, " +
	"as after a long pause or force-unlock, so this was not written; apply again")

// inRound follows the name of a holder that gives way after each round.
const inRound = " in a round of " + state.WatchCommand

// A command that waits for a round looks at the lock after growing pauses. The lock is kept for it for the grace, which
// is thus what a command that gives up waiting costs apply -watch.
const (
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
	grace        = 10 * time.Second
)

// Lease is this process's hold on the lock. A heartbeat extends it.
type Lease struct {
	ID     string
	Layout state.Layout
	Length time.Duration
	// Connect returns a connection for the lock's own statements.
	Connect func() *Conn
	// Gone, if not nil, reports whether a lock's process has surely ended.
	Gone func(ctx context.Context, conn *Conn, id string) (bool, error)
	// Evict, if not nil, ends what the process of a lost lock has left running.
	Evict func(ctx context.Context, conn *Conn, id string)
	// Unpaused, if not empty, is the condition in SQL without which no round may start.
	Unpaused string

	// options are those of Acquire.
	options warehouse.Options
	// stop ends the heartbeat. It is nil unless the lock is held.
	stop func()
}

// NewID names a lock.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// with runs a function on a connection of its own.
func (l *Lease) with(use func(state.Store, *Conn) error) error {
	conn := l.Connect()
	return errors.Join(use(state.Store{Conn: conn, Layout: l.Layout}, conn), conn.Close())
}

// Missing returns the DDL that creates the lock, given the relations in its schema; nil if it exists.
func (l *Lease) Missing(ctx context.Context, conn *Conn, relations state.Catalog, create bool) ([]string, error) {
	table := l.Layout.LockTable()
	if _, exists := relations[table]; exists {
		return nil, nil
	}
	if !create {
		return nil, warehouse.ErrAbsent
	}
	schemas, err := state.Store{Conn: conn, Layout: l.Layout}.Schemas(ctx)
	return l.Layout.LockDefinitions(slices.Contains(schemas, table.Schema)), err
}

// Acquire takes the lock, which must exist, unless a live process holds it. It waits for the end of a round of
// apply -watch, and then has the next turn.
func (l *Lease) Acquire(ctx context.Context, options warehouse.Options) error {
	l.options = options
	return l.with(func(store state.Store, conn *Conn) error {
		pause := firstPause
		for { // Another process can take the lock between the read and the write.
			seen, isFree, err := l.readLock(ctx, store, conn)
			switch {
			case err != nil:
				return fmt.Errorf("read the lock: %w", err)
			case isFree:
				if taken, err := l.take(ctx, store, conn, seen.ID); taken || err != nil {
					return err
				}
				if options.InRounds && seen.ID == "" {
					return lockedError(seen)
				}
				continue
			case !isInRound(seen) || options.InRounds || options.NoWait:
				return lockedError(seen)
			case !seen.IsAwaited():
				if err := store.AwaitLock(ctx, seen.ID); err != nil {
					return fmt.Errorf("ask for the next turn: %w", err)
				}
			}
			if err := retry.Sleep(ctx, pause); err != nil {
				return err
			}
			pause = min(2*pause, longestPause)
		}
	})
}

// Resume takes the lock again after Release. That is one statement, unless another process has the lock.
func (l *Lease) Resume(ctx context.Context) error {
	var taken bool
	err := l.with(func(store state.Store, conn *Conn) (err error) {
		taken, err = l.take(ctx, store, conn, "")
		return err
	})
	if taken || err != nil {
		return err
	}
	return l.Acquire(ctx, l.options)
}

// AwaitRound waits until no round of apply -watch has the lock.
func (l *Lease) AwaitRound(ctx context.Context) error {
	return l.with(func(store state.Store, conn *Conn) error {
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			seen, isFree, err := l.readLock(ctx, store, conn)
			if err != nil || isFree || !isInRound(seen) {
				return err
			}
			if err := retry.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	})
}

// take takes the lock if it still has the id that was seen.
func (l *Lease) take(ctx context.Context, store state.Store, conn *Conn, seen string) (taken bool, err error) {
	uncancellable := context.WithoutCancel(ctx)
	mine := state.Lock{ID: l.ID, Holder: l.options.Holder}
	if l.options.InRounds {
		mine.Holder += inRound
	}
	if l.options.InRounds && seen == "" {
		taken, err = store.ResumeLock(uncancellable, cmp.Or(l.Unpaused, "TRUE"), mine, l.Length)
	} else {
		taken, err = store.TakeLock(uncancellable, seen, mine, l.Length)
	}
	if err != nil {
		return false, fmt.Errorf("take the lock: %w", err)
	}
	if taken {
		l.evict(ctx, conn, seen)
		l.startHeartbeat(uncancellable)
	}
	return taken, nil
}

func isInRound(lock state.Lock) bool { return strings.Contains(lock.Holder, inRound) }

// readLock returns the lock, and whether it may be taken.
func (l *Lease) readLock(ctx context.Context, store state.Store, conn *Conn) (seen state.Lock, isFree bool, err error) {
	if seen, err = store.ReadLock(ctx); err != nil {
		return seen, false, err
	}
	if seen.ID == "" { // Until it expires, a free lock is kept for a command that has asked for it.
		return seen, seen.Expired || !l.options.InRounds, nil
	}
	isFree = seen.Expired
	if !isFree && l.Gone != nil {
		isFree, err = l.Gone(ctx, conn, seen.ID)
	}
	return seen, isFree, err
}

func lockedError(lock state.Lock) error {
	if lock.ID == "" {
		return &warehouse.LockedError{Cause: "another command has the next turn"}
	}
	since := datatype.FormatTime(lock.Acquired.Truncate(time.Second))
	cause := fmt.Sprintf("%s has held it since %s UTC, with the id %s and a lease until %s. "+
		`Wait for it with -lock-timeout; if you are sure that it is dead, run "chronoform force-unlock %s"`,
		lock.Holder, since, lock.ID, lock.Expires.Format(time.TimeOnly), lock.ID)
	return &warehouse.LockedError{Cause: cause, InRound: isInRound(lock)}
}

func (l *Lease) evict(ctx context.Context, conn *Conn, id string) {
	if id != "" && l.Evict != nil {
		l.Evict(ctx, conn, id)
	}
}

func (l *Lease) startHeartbeat(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	l.stop = func() {
		cancel()
		<-stopped
	}
	renew := func(_ state.Store, conn *Conn) error {
		_, err := conn.Exec(ctx, l.Renewal())
		return err
	}
	go func() {
		defer close(stopped)
		for {
			if err := retry.Sleep(ctx, l.Length/4); err != nil {
				return
			}
			_ = l.with(renew) // The next beat tries again, and each commit checks the lock for itself.
		}
	}()
}

// Renewal is the statement that extends the lease. It changes no row if the lock was lost.
func (l *Lease) Renewal() string { return l.Layout.RenewLock(l.ID, l.Length) }

// Held is a FROM item with its filter, which has a row as long as the lock is this lease's.
func (l *Lease) Held() string {
	return l.Layout.Quote(l.Layout.LockTable()) + " WHERE id = " + l.Layout.Dialect.Text(l.ID)
}

// Release frees the lock, if this lease has it.
func (l *Lease) Release() error {
	if l.stop == nil {
		return nil
	}
	l.stop()
	l.stop = nil
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	free := func(store state.Store, _ *Conn) error {
		if l.options.InRounds {
			return store.YieldLock(ctx, l.ID, grace)
		}
		_, err := store.TakeLock(ctx, l.ID, state.Lock{}, 0)
		return err
	}
	err := l.with(free)
	if errors.Is(err, warehouse.ErrTransient) { // Its session may have ended while it was idle.
		err = l.with(free)
	}
	if err != nil {
		return fmt.Errorf("free the lock, which will now expire: %w", err)
	}
	return nil
}

// Break frees the lock if it has this id. Its holder can then commit nothing.
func (l *Lease) Break(ctx context.Context, id string) error {
	return l.with(func(store state.Store, conn *Conn) error {
		seen, err := store.ReadLock(ctx)
		switch {
		case err != nil:
			return err
		case seen.ID == "":
			return errors.New("the warehouse is not locked")
		case seen.ID != id:
			return fmt.Errorf("the lock has the id %s, not %s; it is held by %s", seen.ID, id, seen.Holder)
		}
		if _, err := store.TakeLock(ctx, id, state.Lock{}, 0); err != nil {
			return err
		}
		l.evict(ctx, conn, id)
		return nil
	})
}
