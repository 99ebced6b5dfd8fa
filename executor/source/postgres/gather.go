package postgres

import (
	"bufio"
	"context"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A server sends each change in a packet of its own, which costs it more than decoding does. While the reader
// pauses behind a small window, the changes gather in the server's kernel, and then travel in full packets.
const (
	gatherWindow = 64 << 10
	gatherTime   = 20 * time.Millisecond
	// nearby is the longest round trip at which that window still carries over 100 MB a second.
	nearby = 500 * time.Microsecond
	// A backlog arrives in full packets, so reads that average less show that the reader has caught up.
	// A login takes fewer reads than a sample, and never pauses.
	sampledReads, fullPacket = 32, 1200
)

// gather buffers every connection, and pauses on TCP whose round trip is known to be within the limit.
// A Unix socket holds so little that a pause would stop the server.
func gather(dial pgconn.DialFunc, limit time.Duration) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if tcp, ok := conn.(*net.TCPConn); ok && roundTripWithin(tcp, limit) && tcp.SetReadBuffer(gatherWindow) == nil {
			conn = &pausing{Conn: conn}
		}
		return buffered{conn, bufio.NewReaderSize(conn, 4*gatherWindow)}, nil
	}
}

type buffered struct {
	net.Conn
	buffer *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.buffer.Read(p) }

// pausing waits after each sample of reads that shows no backlog.
type pausing struct {
	net.Conn
	reads, bytes int
}

func (c *pausing) Read(p []byte) (int, error) {
	if c.reads == sampledReads {
		if c.bytes < sampledReads*fullPacket {
			time.Sleep(gatherTime)
		}
		c.reads, c.bytes = 0, 0
	}
	n, err := c.Conn.Read(p)
	c.reads, c.bytes = c.reads+1, c.bytes+n
	return n, err
}
