package executor_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/state"
)

// webhookWithASecret takes the server's URL and one more line.
const webhookWithASecret = `notify "webhook" "w" {
  url = "%s/token"
  %s
}
variable "s" {
  sensitive = true
  default   = "hunter2"
}`

func TestWebhookGetsTheEventsItAsksFor(t *testing.T) {
	t.Parallel()
	table := harness.Addresses("staging.t")[0]
	ran := func(status state.Status, steps ...state.Step) executor.Report {
		return executor.Report{Result: executor.Result{Run: 7, Status: status, Steps: steps}}
	}
	warned := ran(state.Succeeded)
	warned.Violations = []executor.Violation{
		{
			Table:    table,
			Check:    "c",
			Severity: hclspec.Warn,
			Rows:     2,
			Samples:  [][]sql.NullString{{{String: "personal", Valid: true}}},
		},
	}
	for name, c := range map[string]struct {
		on      string
		report  executor.Report
		answers []int
		sent    int
		want    []string
		warning string
	}{
		"quiet by default": {
			report: warned,
		},
		"success": {
			on:     `on = ["success"]`,
			report: ran(state.Succeeded),
			sent:   1,
			want:   []string{`"text":"Chronoform apply succeeded in default\n\nRun 7 by `},
		},
		"warning": {
			on:     `on = ["warning"]`,
			report: warned,
			sent:   1,
			want:   []string{`check \"c\" fails for 2 rows`, `"events":["success","warning"]`},
		},
		"new table": {
			report: ran(state.Succeeded, state.Step{Address: table, Action: "create", Status: state.Succeeded}),
			sent:   1,
			want:   []string{`"created":["staging.t"]`},
		},
		"interrupt": {
			report: ran(state.Interrupted),
			sent:   1,
			want:   []string{`"status":"interrupted"`},
		},
		"no run": {
			report: executor.Report{Err: errors.New("no way to hunter2")},
			sent:   1,
			want:   []string{"No run was started", "no way to (sensitive)"},
		},
		"markup": {
			report: ran(state.Failed, state.Step{Address: table, Status: state.Failed, Error: "<!channel>\n\x1b"}),
			sent:   1,
			want:   []string{`\u0026lt;!channel\u0026gt; ` + "\uFFFD", `"mrkdwn":false`},
		},
		"busy": {
			report:  ran(state.Failed),
			answers: []int{503, 200},
			sent:    2,
		},
		"refusal": {
			report:  ran(state.Failed),
			answers: []int{404},
			sent:    1,
			warning: "notify.webhook.w was not sent: The server answers 404 Not Found.",
		},
		"redirect": {
			report:  ran(state.Failed),
			answers: []int{302},
			sent:    1,
			warning: "302",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var bodies []string
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				bodies = append(bodies, string(body))
				if c.answers != nil {
					w.Header().Set("Location", "/elsewhere")
					w.WriteHeader(c.answers[len(bodies)-1])
				}
			}))
			p := harness.NewProject(t, harness.DuckDB, fmt.Sprintf(webhookWithASecret, server.URL, c.on))
			config, _ := hclspec.Load(p.Dir, hclspec.Options{})
			interrupted, interrupt := context.WithCancel(context.Background())
			interrupt()
			warnings := harness.Messages(executor.Notify(interrupted, config, c.report))
			server.Close()
			all := strings.Join(bodies, "\n")
			harness.Contains(t, all, c.want...)
			harness.Contains(t, warnings, c.warning)
			leaks := strings.Contains(all, "personal") || strings.Contains(warnings, "token")
			warnsWithoutCause := c.warning == "" && warnings != ""
			if len(bodies) != c.sent || leaks || warnsWithoutCause {
				t.Errorf("it sent %q, and warned %q", bodies, warnings)
			}
		})
	}
}
