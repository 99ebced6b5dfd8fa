// Package monitor serves the health and the metrics of apply -watch. It shows no error's text and no row's value.
//
// Of the project it may import the executor, state and hclspec.
package monitor

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
)

// Monitor is a server that is told of each round. It is safe for concurrent use.
type Monitor struct {
	server  *http.Server
	address net.Addr
	served  chan error
	totals  totals

	// mu guards the fields below.
	mu       sync.Mutex
	failures []executor.Failure
	standing executor.Standing
	// current holds the start of the last round that has left each table up to date.
	current map[hclspec.Address]time.Time
}

// Listen starts serving at an address such as ":9090".
func Listen(address string) (*Monitor, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give -listen a free address, such as 127.0.0.1:9464", err)
	}
	registry := prometheus.NewRegistry()
	m := &Monitor{address: listener.Addr(), served: make(chan error, 1), totals: newTotals(registry)}
	registry.MustRegister(
		m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", m.serveHealth)
	m.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { m.served <- m.server.Serve(listener) }()
	return m, nil
}

// Address returns the one that it listens at, with the port that was chosen for port 0.
func (m *Monitor) Address() string { return m.address.String() }

// Close stops serving.
func (m *Monitor) Close() error {
	closeErr := m.server.Close()
	if err := <-m.served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return closeErr
}

// Observe takes in a round.
func (m *Monitor) Observe(round executor.Round) {
	m.totals.add(round)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failures = round.Failures
	if round.Standing == nil {
		return
	}
	m.standing = *round.Standing
	current := map[hclspec.Address]time.Time{}
	for _, t := range m.standing.Tables {
		current[t.Address] = m.current[t.Address]
		if t.IsCurrent {
			current[t.Address] = round.Started
		}
	}
	m.current = current
}

func (m *Monitor) serveHealth(w http.ResponseWriter, _ *http.Request) {
	m.mu.Lock()
	failures := m.failures
	m.mu.Unlock()
	if len(failures) == 0 {
		_, _ = fmt.Fprintln(w, "ok") // The client has gone.
		return
	}
	lines := make([]string, len(failures))
	for i, f := range failures {
		lines[i] = f.Subject() + " has been failing since " + f.Since.UTC().Format(time.RFC3339)
	}
	http.Error(w, strings.Join(lines, "\n"), http.StatusServiceUnavailable)
}
