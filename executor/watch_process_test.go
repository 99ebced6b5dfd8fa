package executor_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
)

// This file has what the soak test and the benchmarks of apply -watch share.

// watchProcess is apply -watch in a process of its own.
type watchProcess struct {
	*harness.Project
	cmd *exec.Cmd
	// log is the path of its output.
	log string
}

func startWatch(p *harness.Project, binary string, args ...string) *watchProcess {
	p.T.Helper()
	log, err := os.CreateTemp(p.Dir, "*.log")
	p.Must(err)
	args = append([]string{"apply", "-watch", "-listen", "127.0.0.1:0"}, args...)
	w := &watchProcess{Project: p, cmd: exec.CommandContext(p.T.Context(), binary, args...), log: log.Name()}
	w.cmd.Dir = p.Dir
	w.cmd.Stdout = log
	w.cmd.Stderr = log
	p.Must(w.cmd.Start())
	p.Must(log.Close())
	return w
}

func (w *watchProcess) output() string { return string(w.ReadFile(w.log)) }

// await waits until a condition holds, for at most five minutes.
func (w *watchProcess) await(what string, holds func() bool) {
	w.T.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.T.Fatalf("waited in vain for %s:\n%s", what, w.output())
		}
	}
}

var listening = regexp.MustCompile(`/metrics at (\S+)\.`)

// address waits until it listens.
func (w *watchProcess) address() string {
	w.T.Helper()
	w.await("its address", func() bool { return listening.MatchString(w.output()) })
	return listening.FindStringSubmatch(w.output())[1]
}

// metric returns the sum of the series that start with a text.
func (w *watchProcess) metric(start string) (sum float64) {
	w.T.Helper()
	request, err := http.NewRequestWithContext(w.T.Context(), http.MethodGet, "http://"+w.address()+"/metrics", nil)
	w.Must(err)
	response, err := http.DefaultClient.Do(request)
	w.Must(err)
	body, err := io.ReadAll(response.Body)
	w.Must(err)
	w.Must(response.Body.Close())
	for line := range strings.Lines(string(body)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, start) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			w.Must(err)
			sum += value
		}
	}
	return sum
}

func (w *watchProcess) runs() float64 {
	return w.metric(`chronoform_round_duration_seconds_count{outcome="run"}`)
}

// awaitHealth waits for another run, after which nothing fails.
func (w *watchProcess) awaitHealth() {
	w.T.Helper()
	before := w.runs()
	w.await("a good run", func() bool { return w.runs() > before && w.metric("chronoform_failing") == 0 })
}

// stop sends SIGTERM, and requires the exit code 0.
func (w *watchProcess) stop() {
	w.T.Helper()
	w.address() // A process that has only just started has no handler yet.
	w.Must(w.cmd.Process.Signal(syscall.SIGTERM))
	if err := w.cmd.Wait(); err != nil {
		w.T.Fatalf("%v\n%s", err, w.output())
	}
}

func (w *watchProcess) kill() {
	w.T.Helper()
	w.Must(w.cmd.Process.Kill())
	if _ = w.cmd.Wait(); w.cmd.ProcessState.Exited() {
		w.T.Fatalf("it had ended by itself:\n%s", w.output())
	}
}

// commandBinary builds the command, unless binaryVariable names one.
func commandBinary(t testing.TB) string {
	t.Helper()
	if binary := os.Getenv(binaryVariable); binary != "" {
		return binary
	}
	binary := filepath.Join(t.TempDir(), "chronoform")
	build := exec.CommandContext(t.Context(), "go", "build", "-tags", "minicore_disabled", "-o", binary,
		"../cmd/chronoform")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// asInProduction undoes the settings by which the tests' clusters save time.
var asInProduction = []string{"fsync=on", "autovacuum=on"}

// newServedSource returns a project whose source has a cluster of its own, as a PostgreSQL warehouse has too.
func newServedSource(t testing.TB, w harness.Warehouse, settings []string, script string) *harness.PostgresSource {
	t.Helper()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t, settings...), script)
	if w == harness.Postgres {
		s.Warehouse = w
		s.Postgres = pgtest.Start(t, settings...).NewDatabase(t)
		s.UsePostgresAt(s.Postgres.URL())
	}
	return s
}

// bankBlocks stages pgbench's accounts, tellers and branches, and sums the balances of each by branch.
func bankBlocks() (blocks []string) {
	for _, name := range []string{"accounts", "tellers", "branches"} {
		blocks = append(blocks, harness.Staged("pgbench_"+name), harness.Serving("aggregate", name,
			"from = staging.pgbench_"+name,
			"group_by = [bid]",
			fmt.Sprintf("columns = { total = sum(%cbalance) }", name[0])))
	}
	return blocks
}

// newBank is newServedSource with pgbench's tables and bankBlocks.
func newBank(t testing.TB, w harness.Warehouse, settings ...string) *harness.PostgresSource {
	t.Helper()
	s := newServedSource(t, w, settings, "SELECT 1")
	if output, err := s.DB.Command("pgbench", "--initialize", "--quiet", s.DB.URL()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	s.Define(bankBlocks()...)
	return s
}

// startPgbench runs pgbench's own script at a rate, until stop is called or the server ends.
func startPgbench(s *harness.PostgresSource, rate int) (stop func()) {
	s.T.Helper()
	cmd := s.DB.Command("pgbench", "--no-vacuum", "--client=4", fmt.Sprint("--rate=", rate), "--time=3600", s.DB.URL())
	s.Must(cmd.Start())
	return func() {
		_ = cmd.Process.Kill() // It may have ended with its server.
		_ = cmd.Wait()
		s.DB.Await("SELECT 1 WHERE NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'pgbench')")
	}
}
