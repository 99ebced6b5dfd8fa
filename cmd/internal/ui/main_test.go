package ui_test

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chronoform/chronoform/cmd/internal/command"
	"github.com/chronoform/chronoform/internal/harness"
)

// commandVariable makes the test binary run its arguments as chronoform does.
const commandVariable = "CHRONOFORM_TEST_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(commandVariable) != "" {
		os.Exit(command.Main())
	}
	harness.Main(m)
}

// chronoform returns a command that runs in a project, in a process of its own.
func chronoform(p *harness.Project, args ...string) *exec.Cmd {
	self, err := os.Executable()
	p.Must(err)
	cmd := exec.Command(self, args...)
	cmd.Dir = p.Dir
	cmd.Env = append(os.Environ(), commandVariable+"=1")
	return cmd
}

// printed returns some columns of a command's CSV, joined as tab.rows joins cells. The command may fail, as check does.
func printed(p *harness.Project, columns string, args ...string) (rows []string) {
	p.T.Helper()
	cmd := chronoform(p, append(args, "-format", "csv")...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, _ := cmd.Output()
	records, err := csv.NewReader(strings.NewReader(string(output))).ReadAll()
	if err != nil || len(records) < 2 {
		p.T.Fatalf("%v printed no rows: %v\n%s", args, err, &stderr)
	}
	for _, record := range records[1:] {
		var fields []string
		for name := range strings.FieldsSeq(columns) {
			fields = append(fields, record[slices.Index(records[0], name)])
		}
		rows = append(rows, strings.Join(fields, "|"))
	}
	return rows
}

// site is the URL of a running chronoform ui.
type site string

// serve starts one, which must end cleanly at SIGTERM once the test is over.
func serve(p *harness.Project) site {
	p.T.Helper()
	return start(p, chronoform(p, "ui", "-listen", "127.0.0.1:0"))
}

func start(p *harness.Project, cmd *exec.Cmd) site {
	p.T.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	p.Must(err)
	p.Must(cmd.Start())
	p.T.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended.
		if err := cmd.Wait(); err != nil || stderr.Len() > 0 {
			p.T.Errorf("ui has ended with %v:\n%s", err, &stderr)
		}
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	p.Must(err)
	return site(strings.TrimSpace(url))
}

// response is an answer with its whole body.
type response struct {
	status int
	header http.Header
	body   string
}

// get asks for a path without a browser, after any changes to the request.
func (s site) get(t testing.TB, path string, changes ...func(*http.Request)) response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, string(s)+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		change(request)
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close() //nolint:errcheck // It was only read.
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response{answer.StatusCode, answer.Header, string(body)}
}

func (r response) expect(t testing.TB, status int, wanted ...string) {
	t.Helper()
	if r.status != status {
		t.Fatalf("the status is %d, want %d:\n%s", r.status, status, r.body)
	}
	harness.Contains(t, r.body, wanted...)
}

// newShop returns an applied project of 120 orders, their sums by customer, and a check that nine orders fail.
//
// The orders come on January 1. Each third changes on the 3rd, and each tenth is deleted on the 5th, in a second run.
func newShop(t testing.TB, w harness.Warehouse) *harness.Project {
	t.Helper()
	p := harness.NewProject(t, w,
		harness.Staging("orders", `"id"`, `description = "What was ordered."`),
		harness.Staging("notes", `"id"`),
		harness.Serving("aggregate", "totals",
			"from = staging.orders", "group_by = [customer]", "columns = { total = sum(amount) }"),
		harness.Check("staging.orders", "assert = amount < 1090", `severity = "warn"`))
	const orders = " AS _time, id, 'c' || id %% 7 AS customer, nullif(id, 4) + %d AS amount FROM range(120) r(id)"
	p.Parquet("orders-1.parquet", fmt.Sprintf("SELECT 'I' AS _op, DATE '2024-01-01'"+orders, 0))
	p.File("notes-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.Apply()
	p.Parquet("orders-2.parquet", fmt.Sprintf("SELECT 'U' AS _op, DATE '2024-01-03'"+orders+" WHERE id %% 3 = 0", 1000))
	p.Parquet("orders-3.parquet", fmt.Sprintf("SELECT 'D' AS _op, DATE '2024-01-05'"+orders+" WHERE id %% 10 = 2", 0))
	p.Apply()
	return p
}
