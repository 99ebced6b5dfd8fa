package ui

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// TokenVariable names the environment variable with the password of the pages.
const TokenVariable = "CHRONOFORM_UI_TOKEN"

const shortestToken = 16

const (
	// servedPolicy lets a page load nothing but this server's own files, and run no script that stands in it.
	servedPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// exportPolicy does the same for files, which have no origin unless they are published.
	exportPolicy = "default-src 'none'; script-src 'self' file:; style-src 'self' file:; img-src 'self' file:; " +
		"form-action 'none'; base-uri 'none'"
)

// isLoopback reports whether a host name or an IP address means this machine alone.
func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.Unmap().IsLoopback()
}

// hostOf takes the port and any brackets off a Host header.
func hostOf(header string) string { return strings.ToLower((&url.URL{Host: header}).Hostname()) }

// check refuses options under which others could read the pages without a password.
func (o Options) check() error {
	host, _, err := net.SplitHostPort(o.Listen)
	switch {
	case err != nil:
		return fmt.Errorf("-listen: %w; write a host and a port, such as %s", err, DefaultAddress)
	case o.Token == "" && !isLoopback(host):
		return fmt.Errorf("at %s, other machines could read every row. Set %s to a password for the pages, "+
			"or listen at %s", o.Listen, TokenVariable, DefaultAddress)
	case o.Token != "" && len(o.Token) < shortestToken:
		return fmt.Errorf(`%s has fewer than %d characters; "openssl rand -hex 24" makes a good one`,
			TokenVariable, shortestToken)
	}
	for _, name := range o.Hosts {
		if strings.Contains(name, "/") || hostOf(name) == "" {
			return fmt.Errorf("-host: %q is not a host name; write one such as data.example.com", name)
		}
	}
	return nil
}

// guard sets the headers of every answer, and turns away the requests that may not have one.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", servedPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer") // An address can hold a key.
		header.Set("Cache-Control", "no-store")
		switch {
		case !s.isOwnHost(r):
			const refusal = "These pages are not served under this host name. To allow it, start them with -host."
			http.Error(w, refusal, http.StatusForbidden)
		case !s.hasToken(r):
			header.Set("WWW-Authenticate", `Basic realm="Chronoform", charset="UTF-8"`)
			http.Error(w, "Sign in with any user name, and with the token as the password.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnHost keeps out another site that has pointed its own name at this machine.
func (s *Server) isOwnHost(r *http.Request) bool {
	host := hostOf(r.Host)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return isLoopback(host) || host == hostOf(local.String()) ||
		slices.ContainsFunc(s.options.Hosts, func(allowed string) bool { return hostOf(allowed) == host })
}

// hasToken takes it as a browser's password, or as a bearer token from a proxy.
func (s *Server) hasToken(r *http.Request) bool {
	_, given, isBasic := r.BasicAuth()
	if !isBasic {
		given = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.options.Token))
	return s.options.Token == "" || subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
