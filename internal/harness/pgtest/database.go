package pgtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Database is a new database. A role of the same name owns it, may replicate, and is no superuser.
type Database struct {
	*Cluster
	// Name is that of the database and of its owner.
	Name string
	t    testing.TB
}

var databases atomic.Int64

// NewDatabase creates a database, whose slots are dropped when the test ends.
func (c *Cluster) NewDatabase(t testing.TB, options ...string) *Database {
	t.Helper()
	d := &Database{Cluster: c, Name: fmt.Sprintf("shop%d", databases.Add(1)), t: t}
	d.run(c.url("postgres", "postgres"),
		fmt.Sprintf("CREATE ROLE %s LOGIN REPLICATION PASSWORD '%s'", d.Name, Password),
		fmt.Sprintf("CREATE DATABASE %s OWNER %s STRATEGY FILE_COPY %s", d.Name, d.Name, strings.Join(options, " ")))
	t.Cleanup(func() {
		d.AsSuperuser(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
WHERE database = current_database() AND NOT active AND NOT temporary`)
	})
	return d
}

// URL connects as the owner.
func (d *Database) URL() string { return d.url(d.Name, d.Name) }

// Exec runs scripts as the owner, each in one transaction. It returns the last one's rows, sorted:
// values joined by commas, with nothing for NULL and "" for the empty string.
func (d *Database) Exec(scripts ...string) []string {
	d.t.Helper()
	return d.run(d.URL(), scripts...)
}

// AsSuperuser is Exec with all rights.
func (d *Database) AsSuperuser(scripts ...string) []string {
	d.t.Helper()
	return d.run(d.url("postgres", d.Name), scripts...)
}

// Await waits until a query has a row, for at most a minute.
func (d *Database) Await(query string) {
	d.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for d.AsSuperuser(query) == nil {
		if time.Now().After(deadline) {
			d.t.Fatalf("waited in vain for: %s", query)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Try is Exec for a script that the server may refuse.
func (d *Database) Try(script string) error {
	d.t.Helper()
	conn := d.connect(d.URL())
	return errors.Join(conn.Exec(context.Background(), script).Close(), conn.Close(context.Background()))
}

// Begin runs a script as the owner, and leaves its transaction open until end is called with a last one.
func (d *Database) Begin(script string) (end func(script string)) {
	d.t.Helper()
	conn := d.connect(d.URL())
	d.exec(conn, "BEGIN; "+script)
	return func(script string) {
		d.t.Helper()
		d.exec(conn, script)
		_ = conn.Close(context.Background()) // Nothing is left to commit.
	}
}

func (d *Database) connect(url string) *pgconn.PgConn {
	d.t.Helper()
	conn, err := pgconn.Connect(context.Background(), url+"&datestyle=ISO&timezone=UTC")
	if err != nil {
		d.t.Fatal(err)
	}
	return conn
}

func (d *Database) run(url string, scripts ...string) (rows []string) {
	d.t.Helper()
	conn := d.connect(url)
	defer func() { _ = conn.Close(context.Background()) }() // Nothing is left to commit.
	for _, script := range scripts {
		rows = d.exec(conn, script)
	}
	return rows
}

func (d *Database) exec(conn *pgconn.PgConn, script string) (rows []string) {
	d.t.Helper()
	results, err := conn.Exec(context.Background(), script).ReadAll()
	if err != nil {
		d.t.Fatalf("%s: %v", script, err)
	}
	for _, values := range results[len(results)-1].Rows {
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = string(value)
			if value != nil && len(value) == 0 {
				texts[i] = `""`
			}
		}
		rows = append(rows, strings.Join(texts, ","))
	}
	slices.Sort(rows)
	return rows
}

// NewRole creates a role that can log in and has no rights. Its name ends in the suffix.
func (d *Database) NewRole(suffix string) string {
	d.t.Helper()
	role := d.Name + suffix
	d.AsSuperuser(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", pgx.Identifier{role}.Sanitize(), Password))
	return role
}

// As logs in as a role of NewRole, and returns the rows of a script as Exec does, or else the server's error.
func (d *Database) As(role, script string) ([]string, error) {
	d.t.Helper()
	config, err := pgconn.ParseConfig(d.URL())
	if err != nil {
		return nil, err
	}
	config.User = role
	ctx := context.Background()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx) //nolint:errcheck // It has nothing to commit.
	if _, err := conn.Exec(ctx, "BEGIN; "+script+"; ROLLBACK").ReadAll(); err != nil {
		return nil, err
	}
	return d.exec(conn, script), nil
}
