// Package conn is the executor's hold on a warehouse: its lock, its sessions, retries, and the state as it is after
// each commit.
//
// It may import the warehouses, the planner and state, but no source and no other part of the executor.
package conn

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/executor/warehouse/postgres"
	"github.com/chronoform/chronoform/executor/warehouse/snowflake"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/testhooks"
	"github.com/chronoform/chronoform/state"
)

// Conn is an open warehouse with its state.
type Conn struct {
	warehouse.Warehouse
	// Embedded is the warehouse if that is DuckDB, which can then read the files too, within its memory_limit.
	Embedded warehouse.Warehouse

	config      *hclspec.Config
	lockTimeout time.Duration
	hooks       testhooks.Hooks
	// wanted is the access that was asked for, and access the one that is held. They differ for a warehouse that does
	// not exist yet, since only a run creates it.
	wanted, access warehouse.Access
	state          *state.State
	// outdated means that a run has started since the state was read.
	outdated bool
	isClosed bool

	// inRounds means that it was opened by OpenInRounds.
	inRounds bool
	// turns is nil unless the warehouse is DuckDB, and yielder is nil if it is.
	turns   *turns
	yielder warehouse.Yielder
	// visit is nil unless Visit has opened a DuckDB file.
	visit *turns
	// pauser is nil unless the warehouse is one.
	pauser warehouse.Pauser
	// file is the DuckDB file as Yield has left it.
	file os.FileInfo
}

// Open opens a project's warehouse and reads its state. With Write, it takes the lock, and undoes what a dead apply
// has left half done. It waits so long for another's lock; see waitForLock.
func Open(ctx context.Context, config *hclspec.Config, access warehouse.Access, wait time.Duration) (*Conn, error) {
	return (&Conn{config: config, lockTimeout: wait, wanted: access}).start(ctx)
}

func (c *Conn) start(ctx context.Context) (*Conn, error) {
	c.hooks = testhooks.From(ctx)
	if c.Type() == hclspec.DuckDB {
		flag := os.O_RDONLY
		if c.inRounds {
			flag = os.O_RDWR | os.O_CREATE
		}
		c.turns = newTurns(c.path(), flag)
	}
	err := c.connect(ctx, warehouse.Options{Access: c.wanted})
	if errors.Is(err, warehouse.ErrAbsent) {
		err = c.connect(ctx, warehouse.Options{Access: warehouse.Read})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close releases the warehouse and its lock.
func (c *Conn) Close() (err error) {
	if c.Warehouse != nil && !c.isClosed {
		c.isClosed = true
		err = c.Warehouse.Close()
		c.removeUploads()
	}
	for _, turns := range []*turns{c.turns, c.visit} {
		if turns != nil {
			err = errors.Join(err, turns.end())
		}
	}
	return err
}

// path returns that of a DuckDB warehouse.
func (c *Conn) path() string { return c.config.Path(c.config.Warehouse.Path) }

func (c *Conn) connect(ctx context.Context, options warehouse.Options) error {
	if err := c.attach(ctx, options); err != nil {
		return err
	}
	return c.Reload(ctx)
}

// attach opens the warehouse, and leaves the state as it was last read.
func (c *Conn) attach(ctx context.Context, options warehouse.Options) error {
	options.Prefix = c.config.Settings.SchemaPrefix
	options.Lease = c.hooks.Lease
	options.Holder = fmt.Sprintf("%s (PID %d)", Actor(), os.Getpid())
	options.Scratch = c.uploads
	options.InRounds = c.inRounds
	options.NoWait = c.lockTimeout < 0
	opened, err := c.waitForLock(ctx, options)
	if err != nil {
		return err
	}
	c.Warehouse = opened
	c.isClosed = false
	c.access = options.Access
	c.yielder, _ = opened.(warehouse.Yielder)
	c.pauser, _ = opened.(warehouse.Pauser)
	if c.Type() == hclspec.DuckDB {
		c.Embedded = opened
	}
	if c.hooks.Wrap != nil {
		c.Warehouse = c.hooks.Wrap(opened)
	}
	return nil
}

// uploads names the directory for files on their way to a server. A watch keeps its own while other commands run.
func (c *Conn) uploads() string {
	if c.inRounds {
		return c.Spool(".uploads-watch")
	}
	return c.Spool(".uploads")
}

// briefHold is how long any command waits for a DuckDB file. Even a reader keeps a writer out, and most are soon done.
const briefHold = 3 * time.Second

// waitForLock opens the warehouse, and tries again for as long as it is locked and the timeout allows. The time in
// which apply -watch ends its round does not count. With a negative timeout it tries once.
func (c *Conn) waitForLock(ctx context.Context, options warehouse.Options) (warehouse.Warehouse, error) {
	timeout, pause := c.lockTimeout, 100*time.Millisecond
	queues := c.turns != nil && !c.inRounds
	if queues {
		defer c.turns.end() //nolint:errcheck // Close tries again.
		pause = 20 * time.Millisecond
		timeout = max(timeout, briefHold)
	}
	deadline := time.Now().Add(timeout)
	for {
		var opened warehouse.Warehouse
		err := retry.Do(ctx, retryPauses, isTransient, func() (err error) {
			opened, err = c.open(ctx, options)
			return err
		})
		locked, isLocked := errors.AsType[*warehouse.LockedError](err)
		if !isLocked {
			return opened, err
		}
		if queues {
			locked.InRound = c.turns.await()
		}
		if options.NoWait || !locked.InRound && !time.Now().Before(deadline) {
			return nil, err
		}
		for queues && c.turns.await() { // Unlike a try, this starts no engine.
			if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
				return nil, err
			}
			deadline = time.Now().Add(timeout)
		}
		if err := retry.Sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return nil, err
		}
		if c.Type() == hclspec.DuckDB {
			pause = min(2*pause, 100*time.Millisecond)
		} else { // Each try is a login.
			pause = min(2*pause, 10*time.Second)
		}
	}
}

func (c *Conn) open(ctx context.Context, options warehouse.Options) (warehouse.Warehouse, error) {
	block := c.config.Warehouse
	switch block.Type {
	case hclspec.PostgresWarehouse:
		return postgres.Open(ctx, block.URL, options)
	case hclspec.Snowflake:
		return snowflake.Open(ctx, block.Login, options, c.hooks.AdjustSnowflake)
	}
	file := duckdb.Options{Path: c.path(), MemoryLimit: block.MemoryLimit, Threads: block.Threads}
	file.InMemory = block.InMemory
	if options.Access == warehouse.Write && !options.Create && !file.InMemory && !duckdb.Exists(file.Path) {
		return nil, warehouse.ErrAbsent
	}
	if c.inRounds && options.Access == warehouse.Write {
		if err := c.turns.startRound(ctx); err != nil {
			return nil, err
		}
	}
	return duckdb.Open(ctx, file, options.Access)
}

// Type returns the kind of warehouse.
func (c *Conn) Type() hclspec.WarehouseType { return c.config.Warehouse.Type }

// Layout tells where the project's tables are.
func (c *Conn) Layout() state.Layout {
	return state.Layout{Dialect: c.Dialect(), Prefix: c.config.Settings.SchemaPrefix}
}

// Spool names a directory for rows on their way. It is the same for each apply, so that one clears what a kill has
// left.
func (c *Conn) Spool(name string) string {
	if c.Type() == hclspec.DuckDB {
		return filepath.Join(c.path()+".spool", name)
	}
	// Copies of a warehouse have the same state id, and may be applied at the same time.
	owner := sha256.Sum256([]byte(c.state.ID + c.Location()))
	return filepath.Join(os.TempDir(), fmt.Sprintf("chronoform-%d-%.12x.spool", os.Getuid(), owner), name)
}

// State returns the state as it was last read. Nothing changes it: a run works on a copy.
func (c *Conn) State() *state.State { return c.state }

// Reload reads the state again. With the lock, it then undoes what an apply has left half done.
func (c *Conn) Reload(ctx context.Context) error {
	if err := c.WithRetries(ctx, c.load); err != nil || c.access != warehouse.Write {
		return err
	}
	return c.WithRetries(ctx, c.recover)
}

// CatchUp reads the state again if a run of this connection has outdated it.
func (c *Conn) CatchUp(ctx context.Context) error {
	if !c.outdated {
		return nil
	}
	return c.Reload(ctx)
}

// Peek reads the state as it is now, and leaves the connection's as it was.
func (c *Conn) Peek(ctx context.Context) (now *state.State, err error) {
	err = c.WithRetries(ctx, func(ctx context.Context, s Session) error {
		now, err = s.readState(ctx)
		return err
	})
	return now, err
}

// IsShared reports whether an apply can write the warehouse while this connection reads it.
func (c *Conn) IsShared() bool { return c.wanted == warehouse.Read && c.Type() != hclspec.DuckDB }

// PeekCheckpoint is Peek for one source's checkpoint.
func (c *Conn) PeekCheckpoint(ctx context.Context, source hclspec.Address) (now state.Checkpoint, err error) {
	err = c.WithRetries(ctx, func(ctx context.Context, s Session) error {
		all, err := s.Store.Checkpoints(ctx)
		now = all[source]
		return err
	})
	return now, err
}

func (s Session) readState(ctx context.Context) (*state.State, error) {
	relations, err := s.Relations(ctx, s.Store.Layout.Schemas())
	if err != nil {
		return nil, fmt.Errorf("list the warehouse's tables: %w", err)
	}
	st, err := s.Store.LoadWithoutChangeFiles(ctx, relations)
	if err != nil {
		return nil, err
	}
	return st, s.addMartRelations(ctx, st)
}

func (c *Conn) load(ctx context.Context, s Session) error {
	loaded, err := s.readState(ctx)
	if err != nil {
		return err
	}
	return c.adopt(ctx, s, loaded)
}

// adopt completes a state that was just loaded, and makes it the connection's.
func (c *Conn) adopt(ctx context.Context, s Session, loaded *state.State) error {
	if c.access == warehouse.Write {
		if err := s.Store.LoadDates(ctx, loaded); err != nil {
			return fmt.Errorf("read the recorded date: %w", err)
		}
	}
	c.state = loaded
	c.outdated = false
	return nil
}

// Actor names who runs this process, as user@host.
func Actor() string {
	name := "unknown"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // The name alone still tells something.
	return name + "@" + host
}
