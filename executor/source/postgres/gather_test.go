package postgres

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// The tests run on a simulated clock, which only a pause moves.

// packets is a connection on which each read finds one packet.
type packets struct {
	net.Conn
	rest  [][]byte
	reads int
}

func (c *packets) Read(p []byte) (int, error) {
	if c.reads++; len(c.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.rest[0])
	if c.rest[0] = c.rest[0][n:]; len(c.rest[0]) == 0 {
		c.rest = c.rest[1:]
	}
	return n, nil
}

func TestReaderPausesOnlyWithoutBacklog(t *testing.T) {
	for _, c := range []struct {
		sampleSizes []int
		want        time.Duration
	}{
		{[]int{100, 100, 100}, 3 * gatherTime},
		{[]int{fullPacket, fullPacket}, 0},
		{[]int{fullPacket, fullPacket - 1, fullPacket}, gatherTime},
	} {
		synctest.Test(t, func(t *testing.T) {
			var server packets
			for _, size := range c.sampleSizes {
				for i := range byte(sampledReads) {
					server.rest = append(server.rest, bytes.Repeat([]byte{i}, size))
				}
			}
			sent, start := slices.Concat(server.rest...), time.Now()
			var got bytes.Buffer
			got.Grow(2 * len(sent))
			if _, err := got.ReadFrom(&pausing{Conn: &server}); err != nil || !slices.Equal(got.Bytes(), sent) {
				t.Errorf("packets of %v bytes: got %d of %d bytes, and %v", c.sampleSizes, got.Len(), len(sent), err)
			}
			if paused := time.Since(start); paused != c.want {
				t.Errorf("packets of %v bytes: paused for %v, want %v", c.sampleSizes, paused, c.want)
			}
		})
	}
}

func TestOneReadTakesAWholeWindow(t *testing.T) {
	server := &packets{rest: [][]byte{make([]byte, gatherWindow)}}
	conn := gathered(t, server, nearby)
	for range gatherWindow / 64 {
		_, err := io.ReadFull(conn, make([]byte, 64))
		must(t, err)
	}
	if server.reads != 1 {
		t.Errorf("got %d reads, want 1", server.reads)
	}
}

func gathered(t *testing.T, conn net.Conn, limit time.Duration) net.Conn {
	t.Helper()
	conn, err := gather(func(context.Context, string, string) (net.Conn, error) { return conn, nil }, limit)(t.Context(), "", "")
	must(t, err)
	return conn
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
