package harness

import (
	"context"
	"io"
	"math"
	"net"
	"sync/atomic"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner"
)

// Wire passes loopback connections on to a test's server, and cuts them once the server has sent a budget of bytes.
type Wire struct {
	listener net.Listener
	server   string
	// budget is how many more bytes the server may send. The wire is cut while that is negative.
	budget atomic.Int64
	// onReconnect is called when a client connects while the wire is cut.
	onReconnect atomic.Pointer[func()]
}

// NewWire returns a wire to a server's host and port. It carries nothing until it is given a budget.
func NewWire(t testing.TB, server string) *Wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	w := &Wire{listener: listener, server: server}
	go w.serve()
	return w
}

// Address is the host and port that clients use in place of the server's.
func (w *Wire) Address() string { return w.listener.Addr().String() }

// Budget returns how many more bytes the server may send.
func (w *Wire) Budget() int64 { return w.budget.Load() }

func (w *Wire) isCut() bool { return w.Budget() < 0 }

func (w *Wire) serve() {
	for {
		client, err := w.listener.Accept()
		if err != nil {
			return // The test has ended.
		}
		if w.isCut() {
			(*w.onReconnect.Load())()
		}
		go w.carry(client)
	}
}

// carry ends on any error, which both ends then see as a cut.
func (w *Wire) carry(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", w.server)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	buffer := make([]byte, 4096)
	for {
		n, err := server.Read(buffer)
		overdrawn := int(max(-w.budget.Add(int64(-n)), 0))
		_, _ = client.Write(buffer[:max(n-overdrawn, 0)])
		if err != nil || overdrawn > 0 {
			return
		}
	}
}

func (w *Wire) cutAfter(budget int64, onReconnect func()) {
	w.onReconnect.Store(&onReconnect)
	w.budget.Store(budget)
}

// CutOnce has the wire cut after a budget, and whole again for the next connection. The result tells whether that
// connection has come.
func (w *Wire) CutOnce(budget int64) *atomic.Bool {
	var reconnected atomic.Bool
	w.cutAfter(budget, func() {
		w.budget.Store(math.MaxInt64)
		reconnected.Store(true)
	})
	return &reconnected
}

// ApplyOver applies over a wire with a budget, and reports whether that was spent. The wire then stays cut, and the
// apply is cancelled when it tries to reconnect.
func (p *Project) ApplyOver(w *Wire, budget int64) (cut bool) {
	p.T.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w.cutAfter(budget, cancel)
	p.Open(warehouse.Write, func(opened *executor.Project) {
		plan, _ := opened.Plan(ctx, planner.Request{})
		if plan == nil {
			return
		}
		_, err := opened.Apply(ctx, plan, executor.ApplyOptions{})
		if ctx.Err() == nil {
			p.Must(err)
		}
	})
	return w.isCut()
}
