package postgres

import (
	"io"
	"net"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestOnlyNearbyTCPGathers(t *testing.T) {
	for _, c := range []struct {
		name, network, address string
		limit, want            time.Duration
	}{
		{"nearby", "tcp", "127.0.0.1:0", time.Minute, gatherTime},
		{"distant", "tcp", "127.0.0.1:0", -1, 0},
		{"socket", "unix", filepath.Join(t.TempDir(), "s"), time.Minute, 0},
	} {
		client, server := connected(t, c.network, c.address)
		const otherWindow = gatherWindow / 2
		must(t, client.(interface{ SetReadBuffer(int) error }).SetReadBuffer(otherWindow))
		synctest.Test(t, func(t *testing.T) {
			conn, start, got := gathered(t, client, c.limit), time.Now(), make([]byte, 1)
			for sent := range byte(sampledReads + 1) {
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
		wantWindow := otherWindow
		if c.want > 0 {
			wantWindow = gatherWindow
		}
		if got := window(t, client); got != wantWindow {
			t.Errorf("%s: got a window of %d bytes, want %d", c.name, got, wantWindow)
		}
	}
}

func window(t *testing.T, conn net.Conn) (size int) {
	t.Helper()
	socket, err := conn.(syscall.Conn).SyscallConn()
	must(t, err)
	must(t, socket.Control(func(fd uintptr) { size, err = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF) }))
	must(t, err)
	return size / 2 // Linux doubles what was asked for.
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
