// Package engine starts and stops DuckDB.
//
// Of the project it may import only planner/dialect.
package engine

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // Registers the driver.

	"github.com/chronoform/chronoform/planner/dialect"
)

// Catalog names the attached warehouse. Its file's name could be that of a schema, as in staging.duckdb.
const Catalog = "chronoform_warehouse"

// Supplier hands out engines with nothing attached.
type Supplier interface {
	// Start takes the directory for work that outgrows memory.
	Start(ctx context.Context, spill string) (*sql.DB, error)
	// Stop closes the warehouse too.
	Stop(*sql.DB) error
}

// Supply is replaced only by tests, which would otherwise spend a third of their time starting engines.
var Supply Supplier = Fresh{}

// Fresh starts a new engine each time.
type Fresh struct{}

// Start implements Supplier.
func (Fresh) Start(ctx context.Context, spill string) (*sql.DB, error) {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false")
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(0) // A session's temporary tables must end with it.
	settings := []string{
		"SET GLOBAL TimeZone = 'UTC'",
		"SET GLOBAL Calendar = 'gregorian'",
		"SET enable_external_file_cache = false",
		"SET temp_directory = " + dialect.DuckDB{}.Text(spill),
	}
	if _, err := db.ExecContext(ctx, strings.Join(settings, "; ")); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Stop implements Supplier.
func (Fresh) Stop(db *sql.DB) error { return db.Close() }
