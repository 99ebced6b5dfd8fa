package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoform/chronoform/executor/internal/pgurl"
)

// pinSettings is a statement that sets these for the session, or for the transaction if it is formatted with true:
//   - The text forms of values and names, the same for snapshots and the stream.
//   - No row_security, so that a policy fails instead of hiding rows.
//   - None of the limits that would cut a long load short.
//   - A wait for a lock of one minute, unless the URL or the role sets another limit.
//
// It passes over the settings that an older server lacks.
const pinSettings = `SELECT pg_catalog.set_config(name, value, %t) FROM (VALUES
  ('DateStyle', 'ISO, MDY'),
  ('TimeZone', 'UTC'),
  ('IntervalStyle', 'postgres'),
  ('extra_float_digits', '3'),
  ('bytea_output', 'hex'),
  ('standard_conforming_strings', 'on'),
  ('quote_all_identifiers', 'off'),
  ('row_security', 'off'),
  ('gin_fuzzy_search_limit', '0'),
  ('synchronous_commit', 'local'),
  ('jit', 'off'),
  ('statement_timeout', '0'),
  ('transaction_timeout', '0'),
  ('idle_in_transaction_session_timeout', '0'),
  ('idle_session_timeout', '0'),
  ('lock_timeout', COALESCE(NULLIF(pg_catalog.current_setting('lock_timeout'), '0'), '1min'))
) AS pinned (name, value)
WHERE pg_catalog.current_setting(name, true) IS NOT NULL`

var (
	pinForTransaction = fmt.Sprintf(pinSettings, true)
	pinForSession     = fmt.Sprintf(pinSettings, false)
)

func (s *Source) config() (*pgx.ConnConfig, error) {
	config, err := pgurl.Parse(s.block.URL)
	if err != nil {
		return nil, err
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "chronoform"
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // Nothing is cached across changes of schema.
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.Tracer = tracer{}
	return config, nil
}

func (s *Source) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	return conn, pgurl.Hide(err)
}

// begin starts a transaction with the pinned settings. Every statement on an ordinary connection runs in one, and
// nothing is set for the session: behind a pooler, the next transaction may get another session, and this one may go
// to an application.
func begin(ctx context.Context, conn *pgx.Conn, start string) (pgx.Tx, error) {
	return conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: start + ";\n" + pinForTransaction})
}

// transact runs a function in a read-only transaction on the ordinary connection.
func (s *Source) transact(ctx context.Context, use func(pgx.Tx) error) error {
	return s.transactAs(ctx, pgx.ReadOnly, use)
}

// transactAs runs a function in a transaction on the ordinary connection.
func (s *Source) transactAs(ctx context.Context, mode pgx.TxAccessMode, use func(pgx.Tx) error) error {
	tx, err := s.beginOrReconnect(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED "+string(mode))
	if err != nil {
		return err
	}
	if err := use(tx); err != nil {
		_ = tx.Rollback(ctx) // If this fails, the connection is closed.
		return err
	}
	return tx.Commit(ctx)
}

// beginOrReconnect connects anew if the ordinary connection has gone while it was idle, as when a plan awaits approval.
func (s *Source) beginOrReconnect(ctx context.Context, start string) (pgx.Tx, error) {
	if s.conn != nil {
		if tx, err := begin(ctx, s.conn, start); err == nil {
			return tx, nil
		}
	}
	if err := s.reconnect(ctx); err != nil {
		return nil, err
	}
	return begin(ctx, s.conn, start)
}

func (s *Source) reconnect(ctx context.Context) (err error) {
	if s.conn != nil {
		hangUp(s.conn)
	}
	s.conn, err = s.connect(ctx)
	return err
}

func (s *Source) exec(ctx context.Context, statement string, args ...any) error {
	return s.transact(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, statement, args...)
		return err
	})
}

// lazyRow is a pgx.Row whose query runs when it is scanned.
type lazyRow func(into ...any) error

func (scan lazyRow) Scan(into ...any) error { return scan(into...) }

func (s *Source) queryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return lazyRow(func(into ...any) error {
		return s.transact(ctx, func(tx pgx.Tx) error { return tx.QueryRow(ctx, query, args...).Scan(into...) })
	})
}

// connectReplication opens a connection that is a session of its own, behind a pooler too. The server converts no
// text for it; see transcoder.
func (o *observation) connectReplication(ctx context.Context) (*pgconn.PgConn, error) {
	config, err := o.config()
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["replication"] = "database"
	config.RuntimeParams["client_encoding"] = o.server.Encoding
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.Exec(ctx, pinForSession).Close()
	}
	return pgconn.ConnectConfig(ctx, &config.Config)
}

// hangUp closes a connection that has nothing left to commit, so it cannot fail in a way that matters.
func hangUp(conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

func ident(name string) string { return pgx.Identifier{name}.Sanitize() }

func identList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = ident(name)
	}
	return strings.Join(quoted, ", ")
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
