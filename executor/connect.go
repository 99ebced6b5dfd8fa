package executor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/executor/warehouse/postgres"
	"github.com/chronoform/chronoform/executor/warehouse/snowflake"
	"github.com/chronoform/chronoform/hclspec"
)

// connect opens the warehouse, waiting for its lock as long as the options allow, and reads the state.
func (p *Project) connect(ctx context.Context, access warehouse.Access, create bool) error {
	options := warehouse.Options{Access: access, Create: create, Prefix: p.config.Settings.SchemaPrefix, Lease: p.hooks.Lease,
		Holder: fmt.Sprintf("%s (PID %d)", actor(), os.Getpid()), Scratch: func() string { return filepath.Join(p.spool(), ".uploads") }}
	var opened warehouse.Warehouse
	open := func() error {
		return retry(ctx, func() (err error) {
			opened, err = p.openWarehouse(ctx, options)
			return err
		})
	}
	deadline, err := time.Now().Add(p.options.LockTimeout), open()
	for pause := 100 * time.Millisecond; errors.Is(err, warehouse.ErrLocked) && time.Now().Before(deadline); err = open() {
		if err := sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return err
		}
		if p.config.Warehouse.Type != hclspec.DuckDB { // Each try is a login.
			pause = min(2*pause, 10*time.Second)
		}
	}
	if err != nil {
		return err
	}
	if p.config.Warehouse.Type == hclspec.DuckDB {
		p.embedded = opened
	}
	if p.warehouse, p.access = opened, access; p.hooks.Wrap != nil {
		p.warehouse = p.hooks.Wrap(opened)
	}
	if err := p.withRetries(ctx, p.loadState); err != nil || access != warehouse.Write {
		return err
	}
	return p.withRetries(ctx, p.recover)
}

func (p *Project) openWarehouse(ctx context.Context, options warehouse.Options) (warehouse.Warehouse, error) {
	switch block := p.config.Warehouse; block.Type {
	case hclspec.PostgresWarehouse:
		return postgres.Open(ctx, block.URL, options)
	case hclspec.Snowflake:
		return snowflake.Open(ctx, block.Login, options, p.hooks.AdjustSnowflake)
	default:
		path := p.config.Path(block.Path)
		if options.Access == warehouse.Write && !options.Create && !duckdb.Exists(path) {
			return nil, warehouse.ErrAbsent
		}
		return duckdb.Open(ctx, duckdb.Options{Path: path, MemoryLimit: block.MemoryLimit, Threads: block.Threads}, options.Access)
	}
}

// spool is the directory for rows on their way. It is the same for each apply, so that one clears what a kill has left.
func (p *Project) spool() string {
	if block := p.config.Warehouse; block.Type == hclspec.DuckDB {
		return p.config.Path(block.Path) + ".spool"
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("chronoform-%d-%s.spool", os.Getuid(), p.state.ID))
}

// retryPauses bounds the tries after an error that may pass.
var retryPauses = []time.Duration{200 * time.Millisecond, time.Second, 5 * time.Second}

func retry(ctx context.Context, attempt func() error) error {
	err := attempt()
	for _, pause := range retryPauses {
		if !errors.Is(err, warehouse.ErrTransient) || sleep(ctx, pause) != nil {
			break
		}
		err = attempt()
	}
	return err
}

// withRetries is withSession for what is safe to repeat unless it has committed.
func (p *Project) withRetries(ctx context.Context, use func(context.Context, session) error) error {
	return retry(ctx, func() error { return p.withSession(ctx, use) })
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func actor() string {
	name := "unknown"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // The name alone still tells something.
	return name + "@" + host
}
