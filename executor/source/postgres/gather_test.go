package postgres

import (
	"bytes"
	"context"
	"io"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// The tests run on a simulated clock, which only a pause or a slow dial moves.

const samples = 3

// packets is a connection on which each read finds one packet.
type packets struct {
	net.Conn
	rest []byte
	size int
}

func (c *packets) Read(p []byte) (int, error) {
	if len(c.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), c.size)], c.rest)
	c.rest = c.rest[n:]
	return n, nil
}

func TestReaderPausesOnlyWithoutBacklog(t *testing.T) {
	for size, want := range map[int]time.Duration{100: samples * gatherTime, fullPacket: 0} {
		synctest.Test(t, func(t *testing.T) {
			sent := bytes.Repeat([]byte("0123456789"), samples*sampledReads*size/10)
			conn, start := &pausing{Conn: &packets{rest: sent, size: size}}, time.Now()
			var got bytes.Buffer
			got.Grow(2 * len(sent))
			if _, err := got.ReadFrom(conn); err != nil || !slices.Equal(got.Bytes(), sent) {
				t.Errorf("packets of %d bytes: got %d of %d bytes, and %v", size, got.Len(), len(sent), err)
			}
			if paused := time.Since(start); paused != want {
				t.Errorf("packets of %d bytes: paused for %v, want %v", size, paused, want)
			}
		})
	}
}

func TestOnlyNearbyTCPIsPaused(t *testing.T) {
	for _, c := range []struct {
		name, network, address string
		roundTrip, want        time.Duration
	}{
		{"nearby", "tcp", "127.0.0.1:0", nearby, samples * gatherTime},
		{"distant", "tcp", "127.0.0.1:0", 2 * nearby, 0},
		{"socket", "unix", filepath.Join(t.TempDir(), "s"), 0, 0},
	} {
		client, server := connected(t, c.network, c.address)
		synctest.Test(t, func(t *testing.T) {
			conn, err := gather(func(context.Context, string, string) (net.Conn, error) {
				time.Sleep(c.roundTrip)
				return client, nil
			})(t.Context(), c.network, c.address)
			must(t, err)
			start, got := time.Now(), make([]byte, 1)
			for sent := range byte(samples*sampledReads + 1) {
				_, err := server.Write([]byte{sent})
				must(t, err)
				if _, err := io.ReadFull(conn, got); err != nil || got[0] != sent {
					t.Fatalf("%s: got %d and %v, want %d", c.name, got[0], err, sent)
				}
			}
			if paused := time.Since(start); paused != c.want {
				t.Errorf("%s: paused for %v, want %v", c.name, paused, c.want)
			}
		})
	}
}

func connected(t *testing.T, network, address string) (client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen(network, address)
	must(t, err)
	client, err = net.Dial(network, listener.Addr().String())
	must(t, err)
	server, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() {
		for _, c := range []io.Closer{client, server, listener} {
			must(t, c.Close())
		}
	})
	return client, server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
