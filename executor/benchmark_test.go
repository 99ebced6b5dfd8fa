package executor_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
)

// The benchmarks time whole processes, and report the median of their rounds.

// scriptVariable names a DuckDB script that the test binary is to run, instead of tests.
const scriptVariable = "CHRONOFORM_TEST_SCRIPT"

// databaseVariable names the file in which that script runs. Without one it runs in memory.
const databaseVariable = "CHRONOFORM_TEST_SCRIPT_DATABASE"

// binaryVariable names another build of the command to measure, such as a release.
const binaryVariable = "CHRONOFORM_BENCH_BINARY"

// runScript runs the script at a path in a new database.
func runScript(path, database string) error {
	script, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(database); err != nil {
		return err
	}
	return harness.ExecDuckDB(database, string(script))
}

// bench collects the rounds of one benchmark.
type bench struct {
	*testing.B
	// binary is the path of the command under test.
	binary string
	// samples holds each round's figure, under NAME-s for seconds, NAME-cpu for seconds of CPU, and NAME-MB for peak
	// memory.
	samples map[string][]float64
}

func newBench(b *testing.B) *bench {
	m := &bench{B: b, binary: os.Getenv(binaryVariable), samples: map[string][]float64{}}
	if m.binary != "" {
		return m
	}
	m.binary = filepath.Join(b.TempDir(), "chronoform")
	build := []string{"build", "-tags", "minicore_disabled", "-o", m.binary, "../cmd/chronoform"}
	m.run("", ".", exec.CommandContext(b.Context(), "go", build...))
	return m
}

// run runs a process, and returns its output. Unless the name is empty, it notes the times and the peak memory.
func (m *bench) run(name, dir string, cmd *exec.Cmd) string {
	m.Helper()
	cmd.Dir = dir
	start := time.Now()
	output, err := cmd.CombinedOutput()
	if err != nil {
		m.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
	if name != "" {
		m.samples[name+"-s"] = append(m.samples[name+"-s"], time.Since(start).Seconds())
		cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		m.samples[name+"-cpu"] = append(m.samples[name+"-cpu"], cpu.Seconds())
		m.samples[name+"-MB"] = append(m.samples[name+"-MB"], peakMegabytes(cmd.ProcessState))
	}
	return string(output)
}

func peakMegabytes(process *os.ProcessState) float64 {
	peak := float64(process.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" { // Only macOS counts in bytes.
		peak *= 1024
	}
	return peak / 1e6
}

// chronoform runs the command, whose output must have some text.
func (m *bench) chronoform(name string, p *harness.Project, want string, args ...string) {
	m.Helper()
	harness.Contains(m, m.run(name, p.Dir, exec.CommandContext(m.Context(), m.binary, args...)), want)
}

func (m *bench) apply(name string, p *harness.Project, want string, args ...string) {
	m.Helper()
	m.chronoform(name, p, want, append([]string{"apply", "-auto-approve"}, args...)...)
}

func (m *bench) script(name string, p *harness.Project, script, database string) {
	m.Helper()
	self, err := os.Executable()
	p.Must(err)
	cmd := exec.CommandContext(m.Context(), self)
	cmd.Env = append(os.Environ(), scriptVariable+"="+script, databaseVariable+"="+database)
	m.run(name, p.Dir, cmd)
}

// report takes the names of samples, ratios of times as "a/b", and ratios of CPU times as "a/b-cpu".
func (m *bench) report(figures ...string) {
	median := func(name string) float64 {
		return slices.Sorted(slices.Values(m.samples[name]))[len(m.samples[name])/2]
	}
	m.ReportMetric(0, "ns/op")
	for _, figure := range figures {
		a, b, isRatio := strings.Cut(figure, "/")
		switch {
		case !isRatio:
			m.ReportMetric(median(figure), figure)
		case strings.HasSuffix(b, "-cpu"):
			m.ReportMetric(median(a+"-cpu")/median(b), figure)
		default:
			m.ReportMetric(median(a+"-s")/median(b+"-s"), figure)
		}
	}
}

func (m *bench) ledger(invoices int) *harness.Project {
	p := harness.NewEmptyProject(m, harness.DuckDB)
	p.Must(os.CopyFS(p.Dir, os.DirFS("testdata/ledger")))
	p.Must(os.Mkdir(filepath.Join(p.Dir, "data"), 0o750))
	p.Must(os.Mkdir(filepath.Join(p.Dir, "increment"), 0o750))
	generate := string(p.ReadFile(p.Dir, "generate.sql"))
	p.Write("generate.sql",
		strings.Replace(generate, "invoices = 1000000;", fmt.Sprintf("invoices = %d;", invoices), 1))
	p.Write("compare.sql", `ATTACH 'baseline.duckdb' AS b (READ_ONLY); ATTACH 'warehouse.duckdb' AS w (READ_ONLY);
SELECT error('fct_invoice differs from the baseline')
FROM ((FROM b.fct_invoice EXCEPT ALL FROM w.serving.fct_invoice)
  UNION ALL (FROM w.serving.fct_invoice EXCEPT ALL FROM b.fct_invoice))`)
	m.script("", p, "generate.sql", "")
	return p
}

// BenchmarkLedger sets a full build, a 0.1% increment and an idle apply against hand-written SQL, and asks about one
// key.
func BenchmarkLedger(b *testing.B) {
	m := newBench(b)
	p := m.ledger(1_000_000)
	for b.Loop() {
		p.Must(os.RemoveAll(filepath.Join(p.Dir, "warehouse.duckdb")))
		m.script("baseline", p, "baseline.sql", "baseline.duckdb")
		m.apply("full", p, "4 created")
		m.apply("idle", p, "nothing changed")
		m.script("", p, "compare.sql", "")
		p.Must(os.CopyFS(filepath.Join(p.Dir, "data"), os.DirFS(filepath.Join(p.Dir, "increment"))))
		m.apply("increment", p, "4 refreshed")
		m.script("", p, "baseline.sql", "baseline.duckdb")
		m.script("", p, "compare.sql", "")
		m.chronoform("history", p, "changed", "history", "fct_invoice", "invoice_id=500007")
		m.chronoform("trace", p, "payments-0.parquet row", "trace", "fct_invoice", "invoice_id=500007")
		p.Must(os.Remove(filepath.Join(p.Dir, "data/invoices-1.parquet")))
		p.Must(os.Remove(filepath.Join(p.Dir, "data/payments-1.parquet")))
	}
	m.report(
		"baseline-s",
		"full-s",
		"full/baseline",
		"increment-s",
		"increment/baseline",
		"idle-s",
		"idle/baseline",
		"history-s",
		"trace-s")
}

// BenchmarkTenfoldLedger builds the ledger at two sizes within one memory limit.
func BenchmarkTenfoldLedger(b *testing.B) {
	m := newBench(b)
	projects := map[string]*harness.Project{"small": m.ledger(1_000_000), "large": m.ledger(10_000_000)}
	for b.Loop() {
		for name, p := range projects {
			p.Write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "4GB" }`)
			m.apply(name, p, "4 created")
			p.Must(os.RemoveAll(filepath.Join(p.Dir, "warehouse.duckdb")))
		}
	}
	m.report("small-s", "large-s", "large/small", "large-MB")
}

// BenchmarkGrowth shows that no operator is quadratic: it builds each over one group, or one busy key, at two sizes a
// factor of ten apart.
func BenchmarkGrowth(b *testing.B) {
	binary := newBench(b).binary
	group := func(operator, line string) string {
		return harness.Serving(operator, "x", "from = staging.overlapping", "group_by = [g]", line)
	}
	aggregate := func(call string) string { return group("aggregate", "columns = { v = "+call+" }") }
	join := func(kind, on string) string {
		columns := harness.Either(kind == "semi", "columns = { a = a.v }", "columns = { a = a.v, b = b.v }")
		return harness.Serving("join", "x", "from = staging.a", harness.Join(kind, "staging.b", on), columns)
	}
	smallVersions := map[harness.Warehouse]int{harness.DuckDB: 100_000, harness.Postgres: 10_000}
	for _, c := range []struct{ name, block string }{
		{"sum", aggregate("sum(v)")},
		{"float_sum", aggregate("sum(v / 7)")},
		{"max", aggregate("max(v)")},
		{"count_distinct", aggregate("count_distinct(v)")},
		{"top", group("top", "order_by = [desc(v)]")},
		{"full_join", join("full", "a.id == b.id")},
		{"semi_join", join("semi", "a.id == b.id && a.v < b.v")},
		{"inner_join", join("inner", "a.id == b.id")},
		{"left_join", join("left", "a.id == b.id")},
		{"left_join_inequality", join("left", "a.id == b.id && a.v < b.v")},
		{"join_without_equality", join("inner", "a.v < b.v")},
	} {
		for w, versions := range smallVersions {
			b.Run(string(w)+"/"+c.name, func(b *testing.B) {
				m := &bench{B: b, binary: binary, samples: map[string][]float64{}}
				small := m.busy(w, c.block, versions)
				large := m.busy(w, c.block, 10*versions)
				for b.Loop() {
					m.apply("small", small, "serving.x: rebuilt", "-rebuild", "serving.x")
					m.apply("large", large, "serving.x: rebuilt", "-rebuild", "serving.x")
				}
				m.report("small-s", "large-s", "large/small")
			})
		}
	}
}

// busy returns an applied project with a serving block, and so many versions in each staging table that it reads. The
// tables a and b have one key, and the table overlapping has many keys in one group.
func (m *bench) busy(w harness.Warehouse, block string, versions int) *harness.Project {
	p := harness.NewProject(m, w)
	blocks := []string{block}
	for offset, table := range []struct{ name, id string }{
		{"a", "1"},
		{"b", "1"},
		{"overlapping", fmt.Sprintf("hash(n) %% %d", versions/4)},
	} {
		if !strings.Contains(block, "staging."+table.name+"\n") {
			continue
		}
		blocks = append(blocks, harness.Staging(table.name, `"id"`))
		const changes = `SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_seconds(2 * n + %d) AS _time,
  (%s)::BIGINT AS id, 1 AS g, (hash(n, %d) %% 50000)::BIGINT AS v
FROM range(%d) r(n)`
		p.Parquet(table.name+"-1.parquet", fmt.Sprintf(changes, offset, table.id, offset, versions))
	}
	p.Define(blocks...)
	m.apply("", p, "serving.x: created")
	return p
}

// BenchmarkPlan loads and plans a project of 1,000 tables with nothing pending.
func BenchmarkPlan(b *testing.B) {
	m := newBench(b)
	p := harness.NewEmptyProject(b, harness.DuckDB)
	var blocks []string
	for i := range 250 {
		blocks = append(blocks, strings.ReplaceAll(harness.Staging("t#", `"id"`)+`
serving "select" "s#" {
  from  = staging.t#
  where = status != "VOID"
}
serving "aggregate" "a#" {
  from     = serving.s#
  group_by = [g]
  columns  = { total = sum(amount), n = count() }
}
serving "join" "j#" {
  from = staging.t#
  join "left" {
    table = serving.a#
    on    = t#.g == a#.g
  }
  columns = { share = t#.amount / a#.total, status = t#.status }
}`, "#", fmt.Sprint(i)))
		p.File(fmt.Sprintf("t%d-1.csv", i),
			"_op,_time,id,g,amount,status,day,note",
			"I,2024-01-01,1,1,12.50,OPEN,2024-01-01,x")
	}
	p.Define(blocks...)
	m.apply("", p, "1000 created")
	for b.Loop() {
		m.chronoform("plan", p, "1,000 tables up to date", "plan")
	}
	m.report("plan-s")
}
