package postgres

import (
	"bufio"
	"context"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A server sends each change in a packet of its own. Waking a reader for each costs both sides more than
// decoding it, so the reader lets them gather.
const (
	gatherBytes = 1 << 20
	gatherTime  = 2 * time.Millisecond
)

type gathering struct {
	net.Conn
	buffer *bufio.Reader
}

func gather(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return gathering{conn, bufio.NewReaderSize(&pausing{Conn: conn}, gatherBytes)}, nil
	}
}

func (g gathering) Read(p []byte) (int, error) { return g.buffer.Read(p) }

// pausing waits after a read that has found little.
type pausing struct {
	net.Conn
	drained bool
}

func (c *pausing) Read(p []byte) (int, error) {
	if c.drained {
		time.Sleep(gatherTime)
	}
	n, err := c.Conn.Read(p)
	c.drained = n < gatherBytes/16
	return n, err
}
