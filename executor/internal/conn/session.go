package conn

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// Session is one connection to the warehouse, with the state's store on it.
type Session struct {
	warehouse.Session
	Store state.Store
}

// WithSession calls use with a session of its own. What use has not committed is rolled back.
func (c *Conn) WithSession(ctx context.Context, use func(context.Context, Session) error) error {
	opened, err := c.Session(ctx)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // What use has committed stands.
	return use(ctx, Session{Session: opened, Store: state.Store{Conn: opened, Layout: c.Layout()}})
}

// retryPauses bounds the tries after an error that may pass.
var retryPauses = []time.Duration{200 * time.Millisecond, time.Second, 5 * time.Second}

func isTransient(err error) bool { return errors.Is(err, warehouse.ErrTransient) }

// WithRetries is WithSession for work that is safe to repeat unless it has committed.
func (c *Conn) WithRetries(ctx context.Context, use func(context.Context, Session) error) error {
	return retry.Do(ctx, retryPauses, isTransient, func() error { return c.WithSession(ctx, use) })
}

// WriteState runs writes of the state alone, in a transaction of their own.
func (c *Conn) WriteState(ctx context.Context, write func(context.Context, state.Store) error) error {
	return c.WithRetries(ctx, func(ctx context.Context, s Session) error {
		return s.Commit(ctx, nil, func() error { return write(ctx, s.Store) })
	})
}

// NoWrites is the transaction of a commit that consists of DDL alone.
func NoWrites() error { return nil }

// DryRun runs work in a transaction that is always rolled back.
func (s Session) DryRun(ctx context.Context, work func() error) error {
	rollBack := errors.New("only a dry run")
	err := s.Commit(ctx, nil, func() error {
		if err := work(); err != nil {
			return err
		}
		return rollBack
	})
	if errors.Is(err, rollBack) {
		return nil
	}
	return err
}

// ExecAll stops at the first statement that fails.
func (s Session) ExecAll(ctx context.Context, statements []string) error {
	_, err := s.ExecCounting(ctx, statements)
	return err
}

// HintAll is ExecAll for settings and statistics; see warehouse.Hinter.
func (s Session) HintAll(ctx context.Context, statements []string) error {
	hinter, ok := s.Session.(warehouse.Hinter)
	if !ok {
		return s.ExecAll(ctx, statements)
	}
	for _, statement := range statements {
		if err := hinter.Hint(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// ExecCounting is ExecAll that returns how many rows the statements have written or deleted.
func (s Session) ExecCounting(ctx context.Context, statements []string) (total int64, err error) {
	for _, statement := range statements {
		rows, err := s.Exec(ctx, statement)
		if err != nil {
			return total, err
		}
		total += rows
	}
	return total, nil
}

// Scan reads the one row of a query. Without a row it leaves the targets as they are.
func (s Session) Scan(ctx context.Context, query string, targets ...any) error {
	return s.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(targets...) })
}

// Guard runs a query that must return no row. If it does, its one value is the error.
func (s Session) Guard(ctx context.Context, query string) error {
	return s.Query(ctx, query, func(r *sql.Rows) error {
		var message string
		if err := r.Scan(&message); err != nil {
			return err
		}
		return errors.New(message)
	})
}

// Analyze updates a table's statistics, where the warehouse does not do so itself.
func (s Session) Analyze(ctx context.Context, table state.Relation) error {
	layout := s.Store.Layout
	return s.HintAll(ctx, layout.Dialect.Analyze(layout.Quote(table)))
}

// SaveText records a table's text as applied, unless it is nil.
func (s Session) SaveText(ctx context.Context, address hclspec.Address, text *string) error {
	if text == nil {
		return nil
	}
	return s.Store.SaveDefinition(ctx, address, state.Definition{Text: *text})
}
