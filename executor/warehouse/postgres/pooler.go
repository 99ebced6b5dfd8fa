package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

var errPooled = errors.New("the warehouse's url leads to a pooler that shares sessions, which would mix up temporary " +
	"tables and the lock. Connect to the server itself, or through a pool in session mode")

// checkOwnSessions refuses a pooler in transaction mode, before anything is set that it could pass to another client.
func checkOwnSessions(ctx context.Context, config *pgx.ConnConfig) error {
	first, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer first.Close(ctx) //nolint:errcheck // It only reads.
	mine, err := serverProcess(ctx, first)
	if err != nil || mine == first.PgConn().PID() { // A pooler gives its clients numbers of its own.
		return err
	}

	// A pooler hands out the session that was used last, so a second client's transaction takes the first one's.
	second, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer second.Close(ctx) //nolint:errcheck // It only reads.
	if _, err := second.Exec(ctx, "BEGIN READ ONLY"); err != nil {
		return err
	}
	defer second.Exec(ctx, "ROLLBACK") //nolint:errcheck // Closing ends it too.
	theirs, err := serverProcess(ctx, second)
	if err != nil {
		return err
	}
	if theirs == mine {
		return errPooled
	}
	again, err := serverProcess(ctx, first)
	if err == nil && again != mine {
		return errPooled
	}
	return err
}

func serverProcess(ctx context.Context, conn *pgx.Conn) (pid uint32, err error) {
	err = conn.QueryRow(ctx, "SELECT pg_catalog.pg_backend_pid()").Scan(&pid)
	return pid, err
}
