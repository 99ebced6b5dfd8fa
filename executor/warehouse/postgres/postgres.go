// Package postgres is a warehouse on a shared PostgreSQL server.
//
// It may import the warehouse interface, the planner's dialect and inspect, state, hclspec and internal packages. It
// knows no source.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	_ "embed" // For the routines.
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/chronoform/chronoform/executor/internal/pgurl"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/internal/remote"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

const (
	oldestVersion = 15_00_00
	defaultLease  = time.Minute
)

var (
	sqlDialect dialect.Postgres
	//go:embed routines.sql
	routines string
)

// pinSettings fixes the text form of values. The planner is told that reads are cheap, or it would scan
// a whole table for a thousand keys; and a server stops working for a client that has died. Unless the server has a
// setting of its own, ANALYZE takes a quarter of its usual sample, since each step of a build waits for it.
const pinSettings = `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES
  ('client_encoding', 'UTF8'),
  ('DateStyle', 'ISO, MDY'),
  ('TimeZone', 'UTC'),
  ('extra_float_digits', '1'),
  ('bytea_output', 'hex'),
  ('standard_conforming_strings', 'on'),
  ('default_transaction_isolation', 'read committed'),
  ('jit', 'off'),
  ('enable_nestloop', 'off'),
  ('random_page_cost', '1.1'),
  ('default_statistics_target', regexp_replace(current_setting('default_statistics_target'), '^100$', '25')),
  ('quote_all_identifiers', 'off'),
  ('transform_null_equals', 'off'),
  ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'local')),
  ('client_connection_check_interval', '1s'),
  ('idle_in_transaction_session_timeout', '0'),
  ('idle_session_timeout', '0'),
  ('search_path', current_setting('search_path') || ', ' || %s)
) AS pinned (name, value)`

// Warehouse implements warehouse.Warehouse.
type Warehouse struct {
	db *sql.DB
	// lockDB has only the lock connection, whose advisory lock shows that this process is alive.
	lockDB   *sql.DB
	location string
	lease    remote.Lease
	// ddlTimeout is how long DDL tries to get its locks.
	ddlTimeout time.Duration
	exporter   remote.Exporter
}

// Open connects to the database of a URL.
func Open(ctx context.Context, url hclspec.Secret, options warehouse.Options) (*Warehouse, error) {
	config, err := pgurl.Parse(url)
	if err != nil {
		return nil, err
	}
	database := cmp.Or(config.Database, config.User)
	w := &Warehouse{location: fmt.Sprintf("postgres://%s:%d/%s", config.Host, config.Port, database)}
	w.exporter.Dir = options.Scratch
	w.lease = remote.Lease{
		ID:      remote.NewID(),
		Layout:  state.Layout{Dialect: sqlDialect, Prefix: options.Prefix},
		Length:  cmp.Or(options.Lease, defaultLease),
		Connect: func() *remote.Conn { return new(connect(w.lockDB)) },
		Gone:    isGone,
		Evict:   evict,
	}
	w.lease.Unpaused = "pg_try_advisory_xact_lock(" + w.pauseKey() + ")"
	config.RuntimeParams["application_name"] = application(w.lease.ID)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec

	pin := fmt.Sprintf(pinSettings, sqlDialect.Text(w.stateSchema()))
	w.db = openPool(config, pin)
	w.db.SetMaxIdleConns(8)
	w.lockDB = openPool(config, pin+"; SELECT pg_advisory_lock_shared("+lockKey(w.lease.ID)+")")
	w.lockDB.SetMaxOpenConns(1)

	err = w.check(ctx, config)
	if err == nil && options.Access == warehouse.Write {
		err = w.lock(ctx, options)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// openPool returns a pool that runs setup on each new connection.
func openPool(config *pgx.ConnConfig, setup string) *sql.DB {
	afterConnect := func(ctx context.Context, conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, setup).Close() }
	return stdlib.OpenDB(*config, stdlib.OptionAfterConnect(afterConnect))
}

func (w *Warehouse) stateSchema() string { return sqlDialect.Ident(w.lease.Layout.LockTable().Schema) }

// check refuses a server that cannot be a warehouse, and reads its lock_timeout.
func (w *Warehouse) check(ctx context.Context, config *pgx.ConnConfig) error {
	const query = `SELECT current_setting('server_version_num')::int, current_setting('server_encoding'), setting::int
FROM pg_settings WHERE name = 'lock_timeout'`
	var version, milliseconds int
	var encoding string
	err := checkOwnSessions(ctx, config)
	if err == nil {
		err = w.db.QueryRowContext(ctx, query).Scan(&version, &encoding, &milliseconds)
	}
	w.ddlTimeout = cmp.Or(time.Duration(milliseconds)*time.Millisecond, defaultDDLTimeout)
	switch {
	case errors.Is(err, errPooled):
		return err
	case err != nil:
		return fmt.Errorf("connect to the warehouse: %w\n\n"+
			"Check its url, and that the server is up and lets this role in", explain(pgurl.Hide(err)))
	case version < oldestVersion:
		return fmt.Errorf("the warehouse runs PostgreSQL %d, and Chronoform needs 15 or later; upgrade it",
			version/1_00_00)
	case encoding != "UTF8":
		return fmt.Errorf("the warehouse's database has the encoding %s; create one with ENCODING 'UTF8'", encoding)
	}
	return nil
}

// lock takes the lock, which it creates if need be, and installs the routines.
func (w *Warehouse) lock(ctx context.Context, options warehouse.Options) error {
	s := w.session()
	defer s.Close() //nolint:errcheck // It has nothing left to commit.
	table := w.lease.Layout.LockTable()
	relations, err := s.Relations(ctx, []string{table.Schema})
	if err != nil {
		return err
	}
	missing, err := w.lease.Missing(ctx, &s.Conn, relations, options.Create)
	if err != nil {
		return err
	}
	if missing != nil {
		// Two processes that create the lock at once would collide, so they take turns.
		takeTurn := "SELECT pg_advisory_xact_lock(" + lockKey(table.Schema) + ");\n"
		if _, err := s.Exec(ctx, takeTurn+strings.Join(missing, ";\n")); err != nil {
			return fmt.Errorf("create the lock: %w", err)
		}
	}
	if err := w.lease.Acquire(ctx, options); err != nil {
		return err
	}
	if _, err := s.Exec(ctx, strings.ReplaceAll(routines, "SCHEMA.", w.stateSchema()+".")); err != nil {
		return fmt.Errorf("create the routines: %w", err)
	}
	return nil
}

func application(id string) string { return "chronoform " + id }

func lockKey(name string) string {
	return "hashtextextended(" + sqlDialect.Text(application(name)) + ", 0)"
}

// isGone needs no lease to run out: a process's advisory lock ends with its connection.
func isGone(ctx context.Context, conn *remote.Conn, id string) (gone bool, err error) {
	query := "SELECT pg_try_advisory_xact_lock(" + lockKey(id) + ")"
	err = conn.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(&gone) })
	return gone, err
}

// evict ends the transactions of a process that has lost the lock. They can never commit, but may hold rows.
func evict(ctx context.Context, conn *remote.Conn, id string) {
	// Another role's connections cannot be ended. Its transactions are then waited for.
	_, _ = conn.Exec(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "+
		"WHERE datname = current_database() AND application_name = "+sqlDialect.Text(application(id)))
}

// Dialect implements warehouse.Warehouse.
func (*Warehouse) Dialect() dialect.Dialect { return sqlDialect }

// Location implements warehouse.Warehouse.
func (w *Warehouse) Location() string { return w.location }

// ForceUnlock implements warehouse.Warehouse.
func (w *Warehouse) ForceUnlock(ctx context.Context, id string) error { return w.lease.Break(ctx, id) }

// Session implements warehouse.Warehouse.
func (w *Warehouse) Session(context.Context) (warehouse.Session, error) { return w.session(), nil }

// Yield implements warehouse.Yielder.
func (w *Warehouse) Yield() error { return w.lease.Release() }

// Resume implements warehouse.Yielder.
func (w *Warehouse) Resume(ctx context.Context) error { return w.lease.Resume(ctx) }

// pauseKey is that of the advisory lock that readers share while they pause the rounds.
func (w *Warehouse) pauseKey() string { return lockKey("pause " + w.lease.Layout.LockTable().Schema) }

// Pause implements warehouse.Pauser.
func (w *Warehouse) Pause(ctx context.Context) (resume func(), err error) {
	holder := connect(w.db)
	resume = func() {
		if _, err := holder.Exec(context.WithoutCancel(ctx), "SELECT pg_advisory_unlock_all()"); err != nil {
			holder.Discard()
		}
		_ = holder.Close() // It has nothing to commit.
	}
	if _, err = holder.Exec(ctx, "SELECT pg_advisory_lock_shared("+w.pauseKey()+")"); err == nil {
		err = w.lease.AwaitRound(ctx)
	}
	if err != nil {
		resume()
		return nil, err
	}
	return resume, nil
}

// Close implements warehouse.Warehouse.
func (w *Warehouse) Close() error {
	return errors.Join(w.lease.Release(), w.db.Close(), w.lockDB.Close(), w.exporter.Close())
}
