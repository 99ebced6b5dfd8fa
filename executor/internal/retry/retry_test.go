package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestDo(t *testing.T) {
	busy := errors.New("busy")
	denied := errors.New("denied")
	pauses := []time.Duration{time.Second, time.Minute}
	for name, c := range map[string]struct {
		results  []error
		deadline time.Duration
		want     error
		elapsed  time.Duration
	}{
		"success at once":     {[]error{nil}, time.Hour, nil, 0},
		"a transient error":   {[]error{busy, nil}, time.Hour, nil, time.Second},
		"a lasting error":     {[]error{busy, denied}, time.Hour, denied, time.Second},
		"no pause left":       {[]error{busy, busy, busy}, time.Hour, busy, time.Second + time.Minute},
		"an end in a pause":   {[]error{busy, busy}, 2 * time.Second, context.DeadlineExceeded, 2 * time.Second},
		"an end before pause": {[]error{busy}, 0, busy, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			started := time.Now()
			attempts := 0
			err := Do(ctx, pauses, func(err error) bool { return errors.Is(err, busy) }, func() error {
				attempts++
				return c.results[attempts-1]
			})
			if !errors.Is(err, c.want) || attempts != len(c.results) || time.Since(started) != c.elapsed {
				t.Errorf("%s: %v after %d attempts in %s", name, err, attempts, time.Since(started))
			}
		})
	}
}
