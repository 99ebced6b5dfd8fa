package sqlserver

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/chronoform/chronoform/executor/source/internal/transient"
)

// The error numbers that are acted on.
const (
	unknownFunction    = 195
	unknownColumn      = 207
	denied             = 229
	lockTimedOut       = 1222
	isolationIsOff     = 3952
	inMemoryNoSnapshot = 41332
)

// transientNumbers are those of a deadlock, of DDL amid a snapshot, and of a database that is waking, moving or busy.
var transientNumbers = []int32{1205, 3961, 4221, 10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920}

// refusal returns the server's own error; ok is false for any other, or for none.
func refusal(err error) (refused mssql.Error, ok bool) { return errors.AsType[mssql.Error](err) }

func isRefusal(err error) bool {
	_, ok := refusal(err)
	return ok
}

// hasNumber reports whether any of the server's errors for a statement has one of the numbers.
func hasNumber(err error, numbers ...int32) bool {
	refused, ok := refusal(err)
	matches := func(e mssql.Error) bool { return slices.Contains(numbers, e.Number) }
	return ok && (matches(refused) || slices.ContainsFunc(refused.All, matches))
}

func isTransient(err error) bool {
	_, streamBroke := errors.AsType[mssql.StreamError](err)
	connectionIsLost := streamBroke || transient.WasCut(err) || errors.Is(err, driver.ErrBadConn)
	return connectionIsLost || hasNumber(err, transientNumbers...)
}

// withRetries repeats an attempt after a transient error. The attempt must start its work anew each time.
func withRetries(ctx context.Context, attempt func() error) error {
	return transient.Retry(ctx, isTransient, attempt)
}
