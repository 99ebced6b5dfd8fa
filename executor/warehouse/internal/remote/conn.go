// Package remote is what warehouses on a server do alike: connections, the lock's lease, and files to upload.
//
// It knows no server's driver. It may import the warehouse interface and its DuckDB, the planner's dialect and inspect,
// state, hclspec and internal packages.
package remote

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/internal/sqllog"
)

// Conn implements state.Conn. It takes a connection from the pool on first use, so an idle table needs none.
type Conn struct {
	DB *sql.DB
	// Explain turns the driver's errors into the warehouse's.
	Explain func(error) error
	// Prepare, if not nil, completes each statement's context.
	Prepare func(context.Context) context.Context
	// Ended, if not nil, reports whether an error has left a connection useless, though its driver would keep it.
	Ended func(error) bool
	Log   sqllog.Target
	// Identify, if not nil, is called before a statement is sent. Its result then tells the server's id for that.
	Identify func(context.Context, *sql.Conn) (context.Context, func() string)
	// Joins means that one message can hold several statements, and tells the count of the last.
	Joins bool

	conn *sql.Conn
	// queued holds the statements that go out with the next one.
	queued        []string
	inTransaction bool
}

// Hint implements warehouse.Hinter.
func (c *Conn) Hint(ctx context.Context, statement string) error {
	if !c.Joins {
		return c.Queue(ctx, statement)
	}
	c.queued = append(c.queued, statement)
	return nil
}

// Queue implements state.Queuer.
func (c *Conn) Queue(ctx context.Context, statement string) error {
	const longest = 1 << 16 // A round trip counts for little beside a long statement.
	if !c.Joins || !c.inTransaction || len(statement) > longest {
		_, err := c.Exec(ctx, statement)
		return err
	}
	c.queued = append(c.queued, statement)
	return nil
}

// withQueued empties the queue into a message that ends with a statement.
func (c *Conn) withQueued(statements ...string) string {
	message := strings.Join(append(c.queued, statements...), ";\n")
	c.queued = nil
	return message
}

// Use runs a function on the connection.
func (c *Conn) Use(ctx context.Context, use func(context.Context, *sql.Conn) error) (err error) {
	if c.conn == nil {
		c.conn, err = c.DB.Conn(ctx)
	}
	if c.Prepare != nil {
		ctx = c.Prepare(ctx)
	}
	if err == nil {
		err = use(ctx, c.conn)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if c.Ended != nil && c.Ended(err) {
		c.Discard()
	}
	return c.Explain(err)
}

// Send is Use for a function that sends one statement, which it logs.
func (c *Conn) Send(ctx context.Context, statement string, send func(context.Context, *sql.Conn) error) error {
	if len(c.queued) > 0 {
		if _, err := c.Exec(ctx, c.withQueued()); err != nil {
			return err
		}
	}
	return c.Use(ctx, func(ctx context.Context, conn *sql.Conn) error {
		started := time.Now()
		id := func() string { return "" }
		if c.Identify != nil && sqllog.Enabled(ctx) {
			ctx, id = c.Identify(ctx, conn)
		}
		err := send(ctx, conn)
		c.Log.Write(ctx, statement, started, id(), err)
		return err
	})
}

// Exec implements state.Conn.
func (c *Conn) Exec(ctx context.Context, statement string) (count int64, err error) {
	statement = c.withQueued(statement)
	err = c.Send(ctx, statement, func(ctx context.Context, conn *sql.Conn) error {
		result, err := conn.ExecContext(ctx, statement)
		if err == nil {
			count, _ = result.RowsAffected() // DDL has none.
		}
		return err
	})
	return max(count, 0), err
}

// Query implements state.Conn.
func (c *Conn) Query(ctx context.Context, query string, scan func(*sql.Rows) error) (scanErr error) {
	err := c.Send(ctx, query, func(ctx context.Context, conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, query)
		if err != nil {
			return err
		}
		for scanErr == nil && rows.Next() {
			scanErr = scan(rows)
		}
		return errors.Join(rows.Err(), rows.Close())
	})
	return errors.Join(scanErr, err)
}

// Used reports whether it holds a connection.
func (c *Conn) Used() bool { return c.conn != nil }

// Discard closes the connection for good, and with it any transaction.
func (c *Conn) Discard() {
	if c.conn != nil {
		_ = c.conn.Raw(func(any) error { return driver.ErrBadConn }) // This is how the pool is told.
	}
}

// Close returns the connection to the pool.
func (c *Conn) Close() error {
	c.queued = nil
	if c.conn == nil {
		return nil
	}
	err := c.conn.Close()
	c.conn = nil
	if errors.Is(err, sql.ErrConnDone) {
		return nil
	}
	return err
}

// Transact runs work between BEGIN and commit. Once begun, a transaction ends for certain, and a commit is never cut
// short.
func (c *Conn) Transact(ctx context.Context, work func() error, commit func(context.Context) error) error {
	uncancellable := context.WithoutCancel(ctx)
	const begin = "BEGIN"
	c.inTransaction = true
	defer func() { c.inTransaction = false }()
	err := c.Queue(ctx, begin)
	if err == nil {
		err = work()
	}
	// A dead connection must show before the commit, after which it cannot be told whether to try again.
	if err == nil && slices.Contains(c.queued, begin) {
		_, err = c.Exec(ctx, c.withQueued())
	}
	if err == nil {
		err = commit(uncancellable)
	}
	c.queued = nil
	if err != nil && c.conn != nil {
		if _, err := c.Exec(uncancellable, "ROLLBACK"); err != nil {
			c.Discard()
		}
	}
	return err
}
