package postgres

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoform/chronoform/executor/warehouse"
)

// ErrUnindexable means that a value is too long for one of its table's indexes.
var ErrUnindexable = errors.New("a value is too long for an index")

// These are the SQLSTATEs that are acted on, and their classes.
const (
	connectionClass = "08"
	dataClass       = "22"

	notUTF8      = "22021"
	dependedOn   = "2BP01"
	deniedRight  = "42501"
	tooLong      = "54000"
	lockTimedOut = "55P03"
)

var transientCodes = []string{
	"23505", // Two sessions have created one index.
	"40001", // The transaction could not be serialized.
	"40P01", // There was a deadlock.
	"53300", // The server has no connection left.
	"57P01", // The server is stopping.
	"57P02", // The server has crashed.
	"57P03", // The server is starting.
}

func isConnectionLost(err error) bool {
	_, ofNetwork := errors.AsType[net.Error](err)
	wasCut := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, driver.ErrBadConn)
	return ofNetwork || wasCut || errors.Is(err, pgconn.ErrConnClosed) || pgconn.SafeToRetry(err)
}

// explain adds what the server says beside its message, and marks what may pass.
func explain(err error) error {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	if !fromServer {
		if isConnectionLost(err) {
			return warehouse.Transient(err)
		}
		return err
	}
	message := failure.Message
	switch failure.Code {
	case dependedOn:
		message = "nothing of yours is dropped, but it stands in the way: " + failure.Detail +
			". Drop that, apply, and create it again"
	case notUTF8:
		message += "; PostgreSQL's text cannot have NUL, so take it out at the source, " +
			"or leave its column out with exclude_columns"
	case lockTimedOut:
		return errLockTimeout
	case tooLong:
		if strings.Contains(failure.Routine, "index") || strings.HasPrefix(failure.Routine, "_bt_") {
			return fmt.Errorf("%w: %s", ErrUnindexable, message)
		}
		if strings.HasSuffix(failure.File, "hio.c") {
			message += "; a row on PostgreSQL has room for about 300 values of text, which is how a log keeps most. " +
				"Leave some out with columns or exclude_columns; a second staging block can take those"
		}
	case deniedRight:
		return warehouse.Denied(errors.New(message + "; see the rights in docs/warehouse-postgres.md"))
	default:
		if strings.HasPrefix(failure.Code, dataClass) && failure.Detail != "" {
			message += ": " + failure.Detail
		}
	}
	if slices.Contains(transientCodes, failure.Code) || strings.HasPrefix(failure.Code, connectionClass) {
		return warehouse.Transient(errors.New(message))
	}
	return errors.New(message)
}
