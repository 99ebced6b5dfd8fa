// Package transient lets the database sources outlast errors that pass, such as a cut connection or a restart.
//
// Of the project it imports only the package retry.
package transient

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/chronoform/chronoform/executor/internal/retry"
)

// pauses add up to more than the minute that a serverless database can take to wake.
var pauses = []time.Duration{200 * time.Millisecond, time.Second, 5 * time.Second, 15 * time.Second, 45 * time.Second}

// Retry repeats an attempt, with growing pauses, while it fails with a transient error. After one such failure the
// address is known to be right, so a connection that cannot be made counts too: the server may be restarting.
func Retry(ctx context.Context, isTransient func(error) bool, attempt func() error) error {
	addressIsRight := false
	mayPass := func(err error) bool {
		if isTransient(err) {
			addressIsRight = true
			return true
		}
		_, unreachable := errors.AsType[*net.OpError](err)
		return unreachable && addressIsRight
	}
	return retry.Do(ctx, pauses, mayPass, attempt)
}

// Read is Retry for an attempt that has a result.
func Read[T any](ctx context.Context, isTransient func(error) bool, read func(context.Context) (T, error)) (T, error) {
	var result T
	err := Retry(ctx, isTransient, func() (err error) {
		result, err = read(ctx)
		return err
	})
	return result, err
}

// WasCut reports whether a connection has ended unasked. One that cannot be made at all does not count, since that is
// mostly a wrong address.
func WasCut(err error) bool {
	if failure, ofNetwork := errors.AsType[*net.OpError](err); ofNetwork {
		return failure.Op == "read" || failure.Op == "write"
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
