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
}

// Open opens a project's warehouse and reads its state. With Write, it takes the lock, and undoes what a dead apply
// has left half done.
func Open(ctx context.Context, config *hclspec.Config, access warehouse.Access, wait time.Duration) (*Conn, error) {
	c := &Conn{config: config, lockTimeout: wait, hooks: testhooks.From(ctx), wanted: access}
	err := c.connect(ctx, warehouse.Options{Access: access})
	if errors.Is(err, warehouse.ErrAbsent) {
		err = c.connect(ctx, warehouse.Options{Access: warehouse.Read})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close releases the warehouse and its lock.
func (c *Conn) Close() error {
	if c.Warehouse == nil {
		return nil
	}
	return c.Warehouse.Close()
}

func (c *Conn) connect(ctx context.Context, options warehouse.Options) error {
	options.Prefix = c.config.Settings.SchemaPrefix
	options.Lease = c.hooks.Lease
	options.Holder = fmt.Sprintf("%s (PID %d)", Actor(), os.Getpid())
	options.Scratch = func() string { return c.Spool(".uploads") }
	opened, err := c.waitForLock(ctx, options)
	if err != nil {
		return err
	}
	c.Warehouse = opened
	c.access = options.Access
	if c.Type() == hclspec.DuckDB {
		c.Embedded = opened
	}
	if c.hooks.Wrap != nil {
		c.Warehouse = c.hooks.Wrap(opened)
	}
	return c.Reload(ctx)
}

// waitForLock opens the warehouse, and tries again for as long as it is locked and the timeout allows.
func (c *Conn) waitForLock(ctx context.Context, options warehouse.Options) (warehouse.Warehouse, error) {
	deadline := time.Now().Add(c.lockTimeout)
	pause := 100 * time.Millisecond
	for {
		var opened warehouse.Warehouse
		err := retry.Do(ctx, retryPauses, isTransient, func() (err error) {
			opened, err = c.open(ctx, options)
			return err
		})
		if !errors.Is(err, warehouse.ErrLocked) || !time.Now().Before(deadline) {
			return opened, err
		}
		if err := retry.Sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return nil, err
		}
		if c.Type() != hclspec.DuckDB { // Each try is a login.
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
	file := duckdb.Options{Path: c.config.Path(block.Path), MemoryLimit: block.MemoryLimit, Threads: block.Threads}
	file.InMemory = block.InMemory
	if options.Access == warehouse.Write && !options.Create && !file.InMemory && !duckdb.Exists(file.Path) {
		return nil, warehouse.ErrAbsent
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
		return filepath.Join(c.config.Path(c.config.Warehouse.Path)+".spool", name)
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
