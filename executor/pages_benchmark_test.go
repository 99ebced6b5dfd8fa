package executor_test

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
)

// BenchmarkPages times each page of chronoform ui on the ledger, and the command that tells the same.
func BenchmarkPages(b *testing.B) {
	m := newBench(b)
	p := m.ledger(1_000_000)
	p.Write("check.hcl", harness.Check("serving.fct_invoice", "assert = net > 0", `severity = "warn"`))
	m.apply("", p, "4 created")
	site := m.serve(p)

	const at, next = "2020-03-01", "2020-03-02"
	query := func(text string, flags ...string) []string { return append([]string{"query", text}, flags...) }
	pages := []struct {
		name, path string
		command    []string
	}{
		{"overview", "", []string{"status"}},
		{"graph", "graph", []string{"status"}},
		{"run", "run?id=1", []string{"runs", "1"}},
		{"about", "about?table=fct_invoice", []string{"status", "fct_invoice"}},
		{"rows", "rows?table=fct_invoice&at=" + at, query("FROM fct_invoice ORDER BY invoice_id LIMIT 50", "-at", at)},
		{
			"sorted", "rows?table=fct_invoice&sort=net&page=100&column=status&comparison=is&value=PAID",
			query("FROM fct_invoice WHERE status = 'PAID' ORDER BY net, invoice_id LIMIT 50 OFFSET 4950"),
		},
		{
			"chart", "turnover.json?table=fct_invoice",
			query("SELECT active_from::DATE, count(*) FROM serving.fct_invoice GROUP BY 1 " +
				"UNION ALL SELECT active_to::DATE, count(*) FROM serving.fct_invoice GROUP BY 1"),
		},
		{
			"download", "rows.csv?table=fct_invoice&column=invoice_id&comparison=is+at+most&value=99999",
			query("FROM fct_invoice WHERE invoice_id <= 99999 ORDER BY invoice_id", "-format", "csv"),
		},
		{
			"compare", "compare?table=fct_invoice&from=" + at + "&to=" + next,
			[]string{"diff", "fct_invoice", "-from", at, "-to", next},
		},
		{"row", "row?table=fct_invoice&key=500007", []string{"trace", "fct_invoice", "invoice_id=500007"}},
		{"quality", "quality", query("FROM _chronoform.staging_changes")},
		{"check", "check?name=c", []string{"check", "c"}},
	}
	var figures []string
	for _, page := range pages {
		figures = append(figures, page.name+"-s", page.name+"/"+page.name+"-command")
	}
	for b.Loop() {
		for _, page := range pages {
			m.fetch(page.name, site+page.path)
			m.chronoform(page.name+"-command", p, "", page.command...)
		}
	}
	m.report(figures...)
}

// serve starts chronoform ui for the time of the benchmark, and returns its URL.
func (m *bench) serve(p *harness.Project) string {
	cmd := exec.Command(m.binary, "ui", "-listen", "127.0.0.1:0")
	cmd.Dir = p.Dir
	stdout, err := cmd.StdoutPipe()
	p.Must(err)
	p.Must(cmd.Start())
	m.Cleanup(func() { p.Must(errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())) })
	url, err := bufio.NewReader(stdout).ReadString('\n')
	p.Must(err)
	return strings.TrimSpace(url)
}

// fetch notes the time until a page has arrived whole.
func (m *bench) fetch(name, url string) {
	start := time.Now()
	response, err := http.Get(url)
	if err != nil {
		m.Fatal(err)
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
		m.Fatalf("%s: %s, %v\n%s", url, response.Status, err, body)
	}
	m.samples[name+"-s"] = append(m.samples[name+"-s"], time.Since(start).Seconds())
}
