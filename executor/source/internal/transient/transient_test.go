package transient

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
)

func TestRetry(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: errors.New("refused")}
	denied := errors.New("denied")
	for name, c := range map[string]struct {
		errs     []error
		attempts int
	}{
		"a wrong address": {[]error{refused, nil}, 1},
		"a restart":       {[]error{io.EOF, refused, refused, nil}, 4},
		"a lasting error": {[]error{io.EOF, denied, nil}, 2},
		"no end of cuts":  {[]error{io.EOF, io.EOF, io.EOF, io.EOF, io.EOF, io.EOF, nil}, 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			attempts := 0
			err := Retry(t.Context(), WasCut, func() error {
				attempts++
				return c.errs[attempts-1]
			})
			if attempts != c.attempts || !errors.Is(err, c.errs[c.attempts-1]) {
				t.Errorf("%s: %v after %d attempts, want %d", name, err, attempts, c.attempts)
			}
		})
	}
}
