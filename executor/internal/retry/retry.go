// Package retry repeats work that has failed for a passing reason, and pauses in a way that a context can end.
//
// It imports nothing of the project.
package retry

import (
	"context"
	"log/slog"
	"time"
)

// Do runs attempt, and runs it again after each of the pauses for as long as it fails with a transient error.
// It returns the error of the last attempt, or that of the context if the context ends during a pause.
// It calls isTransient at most once for each failed attempt, and never with nil.
func Do(ctx context.Context, pauses []time.Duration, isTransient func(error) bool, attempt func() error) error {
	longest, isLimited := ctx.Value(longestKey{}).(time.Duration)
	for _, pause := range pauses {
		if isLimited && pause > longest {
			break
		}
		err := attempt()
		if err == nil || ctx.Err() != nil || !isTransient(err) {
			return err
		}
		slog.DebugContext(ctx, "retry", "after", pause)
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return attempt()
}

type longestKey struct{}

// WithLongestPause makes Do give up before any longer pause. It is for a caller that tries again by itself, and has
// other work meanwhile.
func WithLongestPause(ctx context.Context, longest time.Duration) context.Context {
	return context.WithValue(ctx, longestKey{}, longest)
}

// Sleep waits for the duration. If the context ends first, it returns the context's error at once.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
