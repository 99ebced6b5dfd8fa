package main

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/rogpeppe/go-internal/testscript"
)

// inbox holds what a script's servers have received.
type inbox struct {
	mu   sync.Mutex
	text strings.Builder
}

type inboxKey struct{}

func (i *inbox) add(format string, args ...any) {
	i.mu.Lock()
	defer i.mu.Unlock()
	fmt.Fprintf(&i.text, format+"\n", args...)
}

// received prints what the servers have received since its last call.
func received(ts *testscript.TestScript, _ bool, _ []string) {
	i := ts.Value(inboxKey{}).(*inbox)
	i.mu.Lock()
	defer i.mu.Unlock()
	_, err := io.WriteString(ts.Stdout(), i.text.String())
	ts.Check(err)
	i.text.Reset()
}

// receivers starts an HTTP server, and SMTP servers with STARTTLS and with TLS, which take the login ops:swordfish.
// Their addresses are in the variables http, starttls and smtps. The server at closed hangs up, and the one at refusing
// is a PostgreSQL that lets nobody in.
func receivers(ts *testscript.TestScript, _ bool, _ []string) {
	box := ts.Value(inboxKey{}).(*inbox)
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		box.add("%s %s %s %s", r.Method, r.URL.Path, r.Header.Get("Content-Type"), body)
	}))
	ts.Defer(web.Close)
	ts.Setenv("CHRONOFORM_VAR_http", web.URL)

	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) {
		return &mailSession{box: box, conn: c}, nil
	}))
	server.TLSConfig = trustedTLS(ts)
	server.ErrorLog = log.New(io.Discard, "", 0)
	startTLS := listen(ts, "starttls")
	implicitTLS := tls.NewListener(listen(ts, "smtps"), server.TLSConfig)
	for _, listener := range []net.Listener{startTLS, implicitTLS} {
		go server.Serve(listener) //nolint:errcheck // It ends with its listener.
	}
	go hangUp(listen(ts, "closed"))
	go refuseLogins(listen(ts, "refusing"))
}

// trustedTLS returns a server's configuration for 127.0.0.1, and makes the script's commands trust its certificate.
func trustedTLS(ts *testscript.TestScript) *tls.Config {
	server := httptest.NewTLSServer(nil) // Only its certificate is needed.
	server.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), certificate, 0o600))
	ts.Setenv("SSL_CERT_FILE", ts.MkAbs("ca.pem"))
	return &tls.Config{Certificates: server.TLS.Certificates}
}

// listen opens a loopback port until the script ends, and puts its address into the project's variable.
func listen(ts *testscript.TestScript, variable string) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	ts.Setenv("CHRONOFORM_VAR_"+variable, listener.Addr().String())
	return listener
}

// hangUp closes each connection at once, until the listener is closed.
func hangUp(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_ = conn.Close()
	}
}

// refuseLogins answers each client as PostgreSQL answers a wrong password, until the listener is closed.
func refuseLogins(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		server := pgproto3.NewBackend(conn, conn)
		if _, err := server.ReceiveStartupMessage(); err == nil {
			const refusal = "password authentication failed"
			server.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: refusal})
			_ = server.Flush() // The client may have gone.
		}
		_ = conn.Close()
	}
}

// mailSession is one SMTP connection. It puts a message into the inbox only if it came over TLS.
type mailSession struct {
	box        *inbox
	conn       *smtp.Conn
	user, from string
	to         []string
}

func (*mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*mailSession) Reset()                   {}
func (*mailSession) Logout() error            { return nil }

func (s *mailSession) Auth(mechanism string) (sasl.Server, error) {
	if mechanism != sasl.Plain {
		return nil, smtp.ErrAuthUnknownMechanism
	}
	return sasl.NewPlainServer(func(_, user, password string) error {
		if password != "swordfish" {
			return fmt.Errorf("%s is not the password", password)
		}
		s.user = user
		return nil
	}), nil
}

func (s *mailSession) Mail(from string, _ *smtp.MailOptions) error {
	s.from = from
	if s.user == "" {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	message, err := io.ReadAll(r)
	if _, secured := s.conn.TLSConnectionState(); secured {
		s.box.add("mail by %s over TLS from <%s> to %v\n%s", s.user, s.from, s.to, message)
	}
	return err
}
