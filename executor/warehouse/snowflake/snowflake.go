// Package snowflake is a warehouse on Snowflake. DDL commits by itself there, so none runs in a transaction.
//
// It may import the warehouse interface, the planner's dialect and inspect, state, hclspec and internal packages. It
// knows no source.
package snowflake

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/snowflakedb/gosnowflake"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/internal/remote"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/sqllog"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// defaultLease allows for a heartbeat that is queued behind other statements.
const defaultLease = 5 * time.Minute

var sqlDialect dialect.Snowflake

// Warehouse implements warehouse.Warehouse.
type Warehouse struct {
	// Only the lock's own statements commit by themselves. Those on db do not, in case Snowflake has
	// aborted their transaction as idle, and they would commit one by one.
	db, lockDB *sql.DB
	location   string
	// config serves the remedies of errors.
	config   *gosnowflake.Config
	lease    remote.Lease
	exporter remote.Exporter
	// writes is set once the lock is held. ready holds the connections that have their schema and their stage.
	writes bool
	ready  sync.Map
}

// connector logs in. Adjust is as in Open.
type connector struct {
	login      hclspec.SnowflakeLogin
	adjust     func(*gosnowflake.Config)
	autocommit bool
}

func (connector) Driver() driver.Driver { return gosnowflake.SnowflakeDriver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	config, err := driverConfig(c.login)
	if err != nil {
		return nil, err
	}
	config.Params["AUTOCOMMIT"] = new(strconv.FormatBool(c.autocommit))
	if c.adjust != nil {
		c.adjust(config)
	}
	return gosnowflake.NewConnector(gosnowflake.SnowflakeDriver{}, *config).Connect(ctx)
}

// Open logs in. If adjust is not nil, it has the last word on the driver's settings.
func Open(
	ctx context.Context, login hclspec.SnowflakeLogin, options warehouse.Options, adjust func(*gosnowflake.Config),
) (*Warehouse, error) {
	config, err := driverConfig(login)
	if err != nil {
		return nil, err
	}
	w := &Warehouse{
		db:       sql.OpenDB(connector{login: login, adjust: adjust}),
		lockDB:   sql.OpenDB(connector{login: login, adjust: adjust, autocommit: true}),
		location: strings.ToLower("snowflake://" + config.Account + "/" + config.Database),
		config:   config,
	}
	w.db.SetMaxIdleConns(16)
	w.exporter.Dir = options.Scratch
	w.lease = remote.Lease{
		ID:      remote.NewID(),
		Layout:  state.Layout{Dialect: sqlDialect, Prefix: options.Prefix},
		Length:  cmp.Or(options.Lease, defaultLease),
		Connect: func() *remote.Conn { return w.connect(w.lockDB) },
	}
	err = w.checkLogin(ctx)
	if err == nil && options.Access == warehouse.Write {
		err = w.lock(ctx, options)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// checkLogin opens the first connection, and leaves it in the pool.
func (w *Warehouse) checkLogin(ctx context.Context) error {
	conn, err := w.db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("log in to Snowflake: %w\n\nCheck account, user, role and the credential", w.explain(err))
	}
	return conn.Close()
}

func (w *Warehouse) connect(db *sql.DB) *remote.Conn {
	return &remote.Conn{
		DB:      db,
		Explain: w.explain,
		Prepare: func(ctx context.Context) context.Context {
			return gosnowflake.WithQueryTag(ctx, warehouse.TagOf(ctx))
		},
		Ended:    hasEndedSession,
		Log:      sqllog.Target{Name: "warehouse snowflake", Syntax: sqllog.Snowflake, Code: code},
		Identify: identify,
	}
}

// identify tells a statement's query id, which the driver sends also if it has failed.
func identify(ctx context.Context, _ *sql.Conn) (context.Context, func() string) {
	ids := make(chan string, 1)
	return gosnowflake.WithQueryIDChan(ctx, ids), func() string {
		select {
		case id := <-ids:
			return id
		default:
			return ""
		}
	}
}

func (w *Warehouse) lock(ctx context.Context, options warehouse.Options) error {
	s := &session{Conn: w.connect(w.db), Warehouse: w}
	err := s.createLock(ctx, options.Create)
	if err := cmp.Or(err, s.Close()); err != nil {
		return err
	}
	w.writes = true
	return w.lease.Acquire(ctx, options)
}

// createLock creates the lock's table unless it exists. Where it may not, the error is warehouse.ErrAbsent.
func (s *session) createLock(ctx context.Context, mayCreate bool) error {
	relations, err := s.Relations(ctx, []string{s.lease.Layout.LockTable().Schema})
	if err != nil {
		return err
	}
	missing, err := s.lease.Missing(ctx, s.Conn, relations, mayCreate)
	if err != nil || missing == nil {
		return err
	}
	return s.batch(ctx, missing)
}

// Dialect implements warehouse.Warehouse.
func (*Warehouse) Dialect() dialect.Dialect { return sqlDialect }

// Location implements warehouse.Warehouse.
func (w *Warehouse) Location() string { return w.location }

// ForceUnlock implements warehouse.Warehouse.
func (w *Warehouse) ForceUnlock(ctx context.Context, id string) error { return w.lease.Break(ctx, id) }

// Session implements warehouse.Warehouse.
func (w *Warehouse) Session(context.Context) (warehouse.Session, error) {
	return &session{Conn: w.connect(w.db), Warehouse: w}, nil
}

// Yield implements warehouse.Yielder.
func (w *Warehouse) Yield() error { return w.lease.Release() }

// Resume implements warehouse.Yielder.
func (w *Warehouse) Resume(ctx context.Context) error { return w.lease.Resume(ctx) }

// Close implements warehouse.Warehouse.
func (w *Warehouse) Close() error {
	return errors.Join(w.lease.Release(), w.db.Close(), w.lockDB.Close(), w.exporter.Close())
}
