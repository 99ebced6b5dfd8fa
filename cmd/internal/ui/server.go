package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
)

// DefaultAddress is where the pages are served unless another is named.
const DefaultAddress = "127.0.0.1:7470"

// Options tell how to serve the pages.
type Options struct {
	// Listen is a host and a port. Unless the host is loopback, there must be a Token.
	Listen string
	Token  string
	// Hosts lists the names that a request may have in its Host header, besides loopback and the server's own address.
	Hosts []string
	// TimeLimit is that of one request. By default it is 30 seconds.
	TimeLimit time.Duration
}

// Server serves the pages of one warehouse.
type Server struct {
	config   *hclspec.Config
	options  Options
	listener net.Listener
	// visits has an entry for each request that has the warehouse open.
	visits chan struct{}
}

// Listen takes the address. It does not open the warehouse: each request does that for itself.
func Listen(config *hclspec.Config, options Options) (*Server, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; give -listen a free address, such as 127.0.0.1:0 for any port", err)
	}
	options.TimeLimit = cmp.Or(options.TimeLimit, 30*time.Second)
	atOnce := 4
	if config.Warehouse.Type == hclspec.DuckDB {
		atOnce = 1 // A file's lock belongs to the whole process, so the first request to end would free it for all.
	}
	return &Server{config: config, options: options, listener: listener, visits: make(chan struct{}, atOnce)}, nil
}

// URL returns that of the overview, with the port that was chosen for port 0.
func (s *Server) URL() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String() + "/"
}

// Serve answers requests until the context ends, which also cancels those under way.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.guard(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      s.options.TimeLimit + 5*time.Minute,
		IdleTimeout:       5 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve reports what matters.
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	for range cap(s.visits) { // The requests have closed the warehouse once all places are free.
		s.visits <- struct{}{}
	}
	return nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(staticFiles))
	for path, build := range map[string]func(*visit, context.Context) (page, error){
		"{$}":     (*visit).overview,
		"graph":   (*visit).graph,
		"quality": (*visit).quality,
		"check":   (*visit).check,
		"run":     (*visit).run,
		"about":   (*visit).about,
		"rows":    (*visit).rows,
		"compare": (*visit).compare,
		"row":     (*visit).row,
	} {
		mux.Handle("GET /"+path, s.handle(func(v *visit, ctx context.Context) (answer, error) {
			p, err := build(v, ctx)
			if err != nil {
				return answer{}, err
			}
			html, err := v.render(p)
			return answer{contentType: htmlType, body: html}, err
		}))
	}
	mux.Handle("GET /rows.csv", s.handle((*visit).download))
	mux.Handle("GET /turnover.json", s.handle((*visit).turnover))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		s.fail(r.Context(), w, r, notFound(fmt.Errorf("there is no page %s", r.URL.Path)))
	})
	return mux
}

const htmlType = "text/html; charset=utf-8"

// answer is a whole response. It is sent once the warehouse is closed, so that a slow reader holds nothing.
type answer struct {
	contentType string
	// filename is empty unless it is a download.
	filename string
	body     []byte
}

func (a answer) send(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", a.contentType)
	if a.filename != "" {
		disposition := mime.FormatMediaType("attachment", map[string]string{"filename": a.filename})
		w.Header().Set("Content-Disposition", disposition)
	}
	w.WriteHeader(status)
	_, _ = w.Write(a.body) // The client has gone.
}

func (s *Server) handle(respond func(*visit, context.Context) (answer, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), s.options.TimeLimit)
		defer cancel()
		var a answer
		params, err := parseParams(r.URL.RawQuery)
		if err == nil {
			err = s.visit(ctx, func(v *visit) (err error) {
				v.params = params
				a, err = respond(v, ctx)
				return err
			})
		}
		if err != nil {
			s.fail(ctx, w, r, err)
			return
		}
		a.send(w, http.StatusOK)
	})
}

// visit waits for a free place, and opens the warehouse for the time of a call.
func (s *Server) visit(ctx context.Context, use func(*visit) error) error {
	select {
	case s.visits <- struct{}{}:
		defer func() { <-s.visits }()
		return visitWarehouse(ctx, s.config, executor.Options{Brief: true}, use)
	case <-ctx.Done():
		return errCrowded
	}
}

func (s *Server) fail(ctx context.Context, w http.ResponseWriter, r *http.Request, err error) {
	p := s.problem(ctx, err)
	p.Root = strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)
	html, err := render(p, links{})
	if err != nil {
		http.Error(w, p.Title, p.status)
		return
	}
	if p.Retries {
		w.Header().Set("Retry-After", "2")
		w.Header().Set("Refresh", "2")
	}
	answer{contentType: htmlType, body: html}.send(w, p.status)
}
