package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoform/chronoform/executor/internal/pgurl"
)

const oldestVersion = 15_00_00

// pinSettings fixes how values are spelled, the same for snapshots and the stream, and lifts the
// limits that would cut a long load short. Without row_security, a policy fails instead of hiding rows.
const pinSettings = `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES
  ('client_encoding', 'UTF8'), ('DateStyle', 'ISO, MDY'), ('TimeZone', 'UTC'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'),
  ('bytea_output', 'hex'), ('standard_conforming_strings', 'on'), ('row_security', 'off'), ('synchronous_commit', 'local'), ('jit', 'off'),
  ('default_transaction_isolation', 'read committed'), ('statement_timeout', '0'), ('transaction_timeout', '0'),
  ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0')) AS pinned (name, value)
WHERE pg_catalog.current_setting(name, true) IS NOT NULL`

func (s *Source) config() (*pgx.ConnConfig, error) {
	config, err := pgurl.Parse(s.block.URL)
	if err != nil {
		return nil, err
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "chronoform"
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // Nothing is cached across changes of schema.
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, pinSettings).Close() }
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

func (s *Source) connectReplication(ctx context.Context) (*pgconn.PgConn, error) {
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["replication"], config.DialFunc = "database", gather(config.DialFunc, nearby)
	return pgconn.ConnectConfig(ctx, &config.Config)
}

// hangUp closes a connection that has nothing left to commit, so it cannot fail in a way that matters.
func hangUp(conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

// The error codes that are acted on.
const (
	objectInUse     = "55006"
	queryCanceled   = "57014"
	undefinedObject = "42704"
	invalidBytes    = "22021"
	untranslatable  = "22P05"
)

func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, failure.Code)
}

// onceSlotIsFree repeats what needs a slot while another process holds it. A server takes a moment
// to notice that a reader has gone.
func onceSlotIsFree(ctx context.Context, attempt func() error) error {
	const patience, pause = 30 * time.Second, 20 * time.Millisecond
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		err := attempt()
		if !hasCode(err, objectInUse) || ctx.Err() != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w. If that is what a cut connection has left, apply again after wal_sender_timeout; else stop the other reader", err)
		}
	}
}

func ident(name string) string { return pgx.Identifier{name}.Sanitize() }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
