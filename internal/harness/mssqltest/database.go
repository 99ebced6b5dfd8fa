// Package mssqltest gives tests a SQL Server database: a real one if CHRONOFORM_TEST_SQLSERVER holds a
// sysadmin's URL, and else a simulator that the real driver reaches over TDS on a loopback port.
//
// The simulator parses each statement with an independent T-SQL parser and evaluates it on modelled
// catalog views and tables. A statement with anything that it does not model fails the test.
//
// Only tests and the harness may import it. It imports nothing of the project.
package mssqltest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/microsoft/go-mssqldb" // The driver.
)

// Password is that of every login.
const Password = "Pw-0f-the-test"

// Database is a new database, with a login of the same name that has no rights yet.
type Database struct {
	// Name is that of the database and of its login.
	Name string
	// Simulator is nil for a real server.
	*Simulator
	url   url.URL
	admin *sql.DB
	t     testing.TB
}

// Open returns a database on the real server if there is one, and else as Simulate does.
func Open(t testing.TB) *Database {
	t.Helper()
	text := os.Getenv("CHRONOFORM_TEST_SQLSERVER")
	if text == "" {
		return Simulate(t)
	}
	server, err := url.Parse(text)
	if err != nil {
		t.Fatal("CHRONOFORM_TEST_SQLSERVER is not a URL")
	}
	master := connect(t, *server, "master")
	name := "chronoform_" + strings.ToLower(rand.Text())
	master.Exec("CREATE DATABASE " + name)
	t.Cleanup(func() {
		// This session takes the single user's place first, or the capture job would. An offline database would leave
		// its files.
		master.Exec("USE "+name+"; ALTER DATABASE CURRENT SET SINGLE_USER WITH ROLLBACK IMMEDIATE; "+
			"IF SCHEMA_ID('cdc') IS NOT NULL EXEC sys.sp_cdc_disable_db; USE master; DROP DATABASE "+
			name, "DROP LOGIN "+name,
			"IF SUSER_ID('example_"+name+"') IS NOT NULL DROP LOGIN example_"+name)
	})
	return connect(t, *server, name).withLogin()
}

// Simulate returns a database on a simulator of its own.
func Simulate(t testing.TB) *Database {
	t.Helper()
	simulator := newSimulator(t)
	server := url.URL{
		Scheme:   "sqlserver",
		User:     url.UserPassword(admin, Password),
		Host:     simulator.Address(),
		RawQuery: "encrypt=true&certificate=" + url.QueryEscape(simulator.certificate),
	}
	d := connect(t, server, databaseName)
	d.Simulator = simulator
	// The source has to ask for encryption without being told to.
	d.url.RawQuery = strings.Replace(d.url.RawQuery, "&encrypt=true", "", 1)
	return d.withLogin()
}

func connect(t testing.TB, server url.URL, database string) *Database {
	settings := server.Query()
	settings.Set("database", database)
	server.RawQuery = settings.Encode()
	db, err := sql.Open("sqlserver", server.String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return &Database{Name: database, url: server, admin: db, t: t}
}

func (d *Database) withLogin() *Database {
	d.Exec("CREATE LOGIN $user WITH PASSWORD = '" + Password + "'; CREATE USER $user FOR LOGIN $user")
	d.url.User = url.UserPassword(d.Name, Password)
	return d
}

// URL connects with the database's own login.
func (d *Database) URL() string { return d.url.String() }

// oneAtATime keeps the CDC procedures of a real server's databases from deadlocking in msdb.
var oneAtATime sync.Mutex

// Exec runs batches as a sysadmin, with $user for the database's own. It returns the last one's rows,
// sorted: values joined by commas, with nothing for NULL and "" for the empty string.
func (d *Database) Exec(batches ...string) (result []string) {
	d.t.Helper()
	if d.Simulator == nil {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
	}
	for _, batch := range batches {
		var err error
		if result, err = d.query(strings.ReplaceAll(batch, "$user", d.Name)); err != nil {
			d.t.Fatalf("%s: %v", batch, err)
		}
		if d.Simulator == nil {
			time.Sleep(10 * time.Millisecond) // So that commit times differ.
		}
	}
	slices.Sort(result)
	return result
}

func (d *Database) query(batch string) (result []string, err error) {
	rows, err := d.admin.Query(batch)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err tells all.
	for more := true; more; more = rows.NextResultSet() {
		names, _ := rows.Columns()
		values := make([]sql.NullString, len(names))
		targets := make([]any, len(names))
		texts := make([]string, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		for rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return nil, err
			}
			for i, value := range values {
				texts[i] = value.String
				if value.Valid && value.String == "" {
					texts[i] = `""`
				}
			}
			result = append(result, strings.Join(texts, ","))
		}
	}
	return result, rows.Err()
}

// CatchUp waits until the capture job has read all commits so far.
func (d *Database) CatchUp() {
	d.t.Helper()
	if d.Simulator != nil {
		d.Advance(d.scanInterval())
		return
	}
	since := d.Exec("SELECT CONVERT(varchar(23), DATEADD(second, 6, GETDATE()), 126)")[0]
	done := `SELECT 1 FROM sys.dm_cdc_log_scan_sessions
WHERE session_id > 0 AND scan_phase = 'Done' AND tran_count = 0 AND end_time > '` + since + `'
  AND sys.fn_cdc_get_max_lsn() IS NOT NULL AND NOT EXISTS (SELECT 1 FROM cdc.change_tables WHERE start_lsn IS NULL)`
	for deadline := time.Now().Add(7 * time.Minute); d.Exec(done) == nil; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			d.t.Fatal("the capture job does not catch up; is SQL Server Agent running?")
		}
	}
}
