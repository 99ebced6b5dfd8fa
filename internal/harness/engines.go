package harness

import (
	"context"
	"database/sql"
	"errors"
	"os"

	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/planner/dialect"
)

const enginePoolSize = 16

// enginePool hands a DuckDB engine on to the next test once its warehouse is closed, since starting engines would
// take a third of the tests' time. Child processes, the tests of the command line and make soak start fresh engines.
type enginePool chan *sql.DB

// Start implements engine.Supplier.
func (idle enginePool) Start(ctx context.Context, spill string) (*sql.DB, error) {
	select {
	case db := <-idle:
		return db, nil
	default:
		return startSharedEngine(ctx, spill)
	}
}

func startSharedEngine(ctx context.Context, spill string) (*sql.DB, error) {
	db, err := engine.Fresh{}.Start(ctx, spill)
	if err != nil {
		return nil, err
	}
	// Tests run side by side, so a second thread would only spin. A user's query turns off an engine's access to
	// files for good, so the directory of all tests is exempted beforehand.
	testsDir := dialect.DuckDB{}.Text(os.TempDir())
	_, err = db.ExecContext(ctx, "SET threads = 1; SET allowed_directories = ["+testsDir+"]")
	return db, err
}

// Stop implements engine.Supplier.
func (idle enginePool) Stop(db *sql.DB) error {
	if db.Stats().OpenConnections > 0 {
		return errors.Join(errors.New("a session was left open"), db.Close())
	}
	const reset = "DETACH DATABASE IF EXISTS " + engine.Catalog + "; RESET memory_limit"
	if _, err := db.ExecContext(context.Background(), reset); err != nil {
		return errors.Join(err, db.Close())
	}
	select {
	case idle <- db:
		return nil
	default:
		return db.Close()
	}
}
