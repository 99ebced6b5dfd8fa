package executor_test

import (
	"context"
	"database/sql"
	"errors"
	"os"

	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/planner/dialect"
)

// usedEngines hands a DuckDB on to the next test once its warehouse is closed. Child processes, the tests of the
// command line and make soak start fresh ones.
type usedEngines chan *sql.DB

func (idle usedEngines) Start(ctx context.Context, spill string) (*sql.DB, error) {
	select {
	case db := <-idle:
		return db, nil
	default:
	}
	db, err := engine.Fresh{}.Start(ctx, spill)
	if err == nil {
		// A query shuts off all other files for good. Tests run side by side, so a second thread would only spin.
		_, err = db.ExecContext(ctx, "SET threads = 1; SET allowed_directories = ["+dialect.DuckDB{}.Text(os.TempDir())+"]")
	}
	return db, err
}

func (idle usedEngines) Stop(db *sql.DB) error {
	if sessions := db.Stats().OpenConnections; sessions > 0 {
		return errors.Join(errors.New("a session was left open"), db.Close())
	}
	if _, err := db.ExecContext(context.Background(), "DETACH DATABASE IF EXISTS "+engine.Catalog+"; RESET memory_limit"); err != nil {
		return errors.Join(err, db.Close())
	}
	select {
	case idle <- db:
		return nil
	default:
		return db.Close()
	}
}
