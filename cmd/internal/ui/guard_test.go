package ui_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/cmd/internal/ui"
	"github.com/chronoform/chronoform/internal/harness"
)

func TestRefusesToStartUnguarded(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB)
	for _, c := range []struct{ token, args, want string }{
		{"", "-listen :0", "Set CHRONOFORM_UI_TOKEN"},
		{"", "-listen 0.0.0.0:0", "Set CHRONOFORM_UI_TOKEN"},
		{"short", "-listen 127.0.0.1:0", "fewer than 16 characters"},
		{"", "-listen 7470", "write a host and a port"},
		{"", "-host https://data.example.com", "is not a host name"},
		{"", "-export site -host a", "-export serves nothing"},
	} {
		cmd := chronoform(p, append([]string{"ui"}, strings.Fields(c.args)...)...)
		cmd.Env = append(cmd.Env, ui.TokenVariable+"="+c.token)
		output, err := cmd.CombinedOutput()
		harness.Contains(t, string(output), c.want)
		if err == nil {
			t.Errorf("ui %s has succeeded", c.args)
		}
	}
}

func TestAnswersOnlyUnderItsNamesAndWithItsToken(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	p := harness.NewCounter(t, harness.DuckDB)
	cmd := chronoform(p, "ui", "-listen", "127.0.0.1:0", "-host", "Data.example.com")
	cmd.Env = append(cmd.Env, ui.TokenVariable+"="+token)
	s := start(p, cmd)
	password := func(text string) func(*http.Request) { return func(r *http.Request) { r.SetBasicAuth("any", text) } }
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	signed := password(token)

	for _, path := range []string{"", "rows.csv?table=t", "static/page.js", "nowhere"} {
		s.get(t, path).expect(t, http.StatusUnauthorized)
		s.get(t, path, password(token+"0")).expect(t, http.StatusUnauthorized)
		s.get(t, path, signed, host("localhost.example.com")).expect(t, http.StatusForbidden, "-host")
	}
	s.get(t, "", signed, host("data.example.com:443")).expect(t, http.StatusOK)
	s.get(t, "", signed, host("localhost:8080")).expect(t, http.StatusOK)
	s.get(t, "", signed, func(r *http.Request) { r.Method = http.MethodPost }).expect(t, http.StatusMethodNotAllowed)

	page := s.get(t, "", func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) })
	page.expect(t, http.StatusOK, "staging.t")
	harness.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
}
