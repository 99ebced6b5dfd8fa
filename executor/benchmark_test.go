package executor_test

import (
	"errors"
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

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
)

// The benchmarks time whole processes, and report the median of their rounds.

// scriptVariable has the test binary run a DuckDB script into a database: "script,database".
const scriptVariable = "CHRONOFORM_TEST_SCRIPT"

func runScript(order string) {
	name, database, _ := strings.Cut(order, ",")
	p := &project{t: exiting{}}
	text, err := os.ReadFile(name)
	p.must(errors.Join(err, os.RemoveAll(database)))
	p.runSQL(database, either(database == "", warehouse.Read, warehouse.Write), string(text))
}

// bench collects the rounds of one benchmark.
type bench struct {
	*testing.B
	binary  string
	samples map[string][]float64
}

func newBench(b *testing.B) *bench {
	m := &bench{b, filepath.Join(b.TempDir(), "chronoform"), map[string][]float64{}}
	m.run("", ".", exec.CommandContext(b.Context(), "go", "build", "-tags", "minicore_disabled", "-o", m.binary, "../cmd/chronoform"))
	return m
}

// run times a process, and notes its peak resident memory, unless the name is empty.
func (m *bench) run(name, dir string, cmd *exec.Cmd) string {
	m.Helper()
	cmd.Dir = dir
	start := time.Now()
	output, err := cmd.CombinedOutput()
	if err != nil {
		m.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	} else if name != "" {
		m.samples[name+"-s"] = append(m.samples[name+"-s"], time.Since(start).Seconds())
		m.samples[name+"-MB"] = append(m.samples[name+"-MB"], peakMegabytes(cmd.ProcessState))
	}
	return string(output)
}

func peakMegabytes(process *os.ProcessState) float64 {
	return float64(process.SysUsage().(*syscall.Rusage).Maxrss) / either(runtime.GOOS == "darwin", 1e6, 1e6/1024)
}

// chronoform runs the command, whose output must have some text.
func (m *bench) chronoform(name string, p *project, want string, args ...string) {
	m.Helper()
	contains(m, m.run(name, p.dir, exec.CommandContext(m.Context(), m.binary, args...)), want)
}

func (m *bench) apply(name string, p *project, want string, args ...string) {
	m.Helper()
	m.chronoform(name, p, want, append([]string{"apply", "-auto-approve"}, args...)...)
}

func (m *bench) script(name string, p *project, script, database string) {
	m.Helper()
	self, err := os.Executable()
	p.must(err)
	cmd := exec.CommandContext(m.Context(), self)
	cmd.Env = append(os.Environ(), scriptVariable+"="+script+","+database)
	m.run(name, p.dir, cmd)
}

// report takes the names of samples, and ratios of times as "a/b".
func (m *bench) report(figures ...string) {
	median := func(name string) float64 {
		return slices.Sorted(slices.Values(m.samples[name]))[len(m.samples[name])/2]
	}
	m.ReportMetric(0, "ns/op")
	for _, figure := range figures {
		if a, b, isRatio := strings.Cut(figure, "/"); isRatio {
			m.ReportMetric(median(a+"-s")/median(b+"-s"), figure)
		} else {
			m.ReportMetric(median(figure), figure)
		}
	}
}

func (m *bench) ledger(invoices int) *project {
	p := &project{t: m, dir: m.TempDir()}
	p.must(errors.Join(os.CopyFS(p.dir, os.DirFS("testdata/ledger")), os.Mkdir(filepath.Join(p.dir, "data"), 0o750), os.Mkdir(filepath.Join(p.dir, "increment"), 0o750)))
	generate, err := os.ReadFile(filepath.Join(p.dir, "generate.sql"))
	p.must(err)
	p.write("generate.sql", strings.Replace(string(generate), "invoices = 1000000;", fmt.Sprintf("invoices = %d;", invoices), 1))
	p.write("compare.sql", `ATTACH 'baseline.duckdb' AS b (READ_ONLY); ATTACH 'warehouse.duckdb' AS w (READ_ONLY);
		SELECT error('fct_invoice differs from the baseline')
		FROM ((FROM b.fct_invoice EXCEPT ALL FROM w.serving.fct_invoice) UNION ALL (FROM w.serving.fct_invoice EXCEPT ALL FROM b.fct_invoice))`)
	m.script("", p, "generate.sql", "")
	return p
}

// BenchmarkLedger sets a full build, a 0.1% increment and an idle apply against hand-written SQL, and asks about one key.
func BenchmarkLedger(b *testing.B) {
	m := newBench(b)
	p := m.ledger(1_000_000)
	for b.Loop() {
		p.must(os.RemoveAll(filepath.Join(p.dir, "warehouse.duckdb")))
		m.script("baseline", p, "baseline.sql", "baseline.duckdb")
		m.apply("full", p, "4 created")
		m.apply("idle", p, "nothing changed")
		m.script("", p, "compare.sql", "")
		p.must(os.CopyFS(filepath.Join(p.dir, "data"), os.DirFS(filepath.Join(p.dir, "increment"))))
		m.apply("increment", p, "4 refreshed")
		m.script("", p, "baseline.sql", "baseline.duckdb")
		m.script("", p, "compare.sql", "")
		m.chronoform("history", p, "changed", "history", "fct_invoice", "invoice_id=500007")
		m.chronoform("trace", p, "payments-0.parquet row", "trace", "fct_invoice", "invoice_id=500007")
		p.must(errors.Join(os.Remove(filepath.Join(p.dir, "data/invoices-1.parquet")), os.Remove(filepath.Join(p.dir, "data/payments-1.parquet"))))
	}
	m.report("baseline-s", "full-s", "full/baseline", "increment-s", "increment/baseline", "idle-s", "idle/baseline", "history-s", "trace-s")
}

// BenchmarkTenfoldLedger builds the ledger at two sizes within one memory limit.
func BenchmarkTenfoldLedger(b *testing.B) {
	m := newBench(b)
	projects := map[string]*project{"small": m.ledger(1_000_000), "large": m.ledger(10_000_000)}
	for b.Loop() {
		for name, p := range projects {
			p.write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "4GB" }`)
			m.apply(name, p, "4 created")
			p.must(os.RemoveAll(filepath.Join(p.dir, "warehouse.duckdb")))
		}
	}
	m.report("small-s", "large-s", "large/small", "large-MB")
}

// BenchmarkGrowth shows that no operator is quadratic: it builds each over one group, or one busy
// key, at two sizes a factor of ten apart.
func BenchmarkGrowth(b *testing.B) {
	binary := newBench(b).binary
	aggregate := func(call string) string {
		return "serving \"aggregate\" \"x\" {\n from = staging.overlapping\n group_by = [g]\n columns = { v = " + call + " }\n}"
	}
	join := func(kind, on string) string {
		return fmt.Sprintf("serving \"join\" \"x\" {\n from = staging.a\n join %q {\n table = staging.b\n on = %s\n}\n columns = { a = a.v, b = b.v }\n}", kind, on)
	}
	for _, c := range [][2]string{
		{"sum", aggregate("sum(v)")}, {"float_sum", aggregate("sum(v / 7)")}, {"max", aggregate("max(v)")}, {"count_distinct", aggregate("count_distinct(v)")},
		{"top", "serving \"top\" \"x\" {\n from = staging.overlapping\n group_by = [g]\n order_by = [desc(v)]\n}"},
		{"full_join", join("full", "a.id == b.id")}, {"semi_join", strings.Replace(join("semi", "a.id == b.id && a.v < b.v"), ", b = b.v", "", 1)},
		{"inner_join", join("inner", "a.id == b.id")}, {"left_join", join("left", "a.id == b.id")},
		{"left_join_inequality", join("left", "a.id == b.id && a.v < b.v")}, {"join_without_equality", join("inner", "a.v < b.v")},
	} {
		for kind, versions := range map[hclspec.WarehouseType]int{hclspec.DuckDB: 100_000, hclspec.PostgresWarehouse: 10_000} {
			b.Run(string(kind)+"/"+c[0], func(b *testing.B) {
				m := &bench{b, binary, map[string][]float64{}}
				small, large := m.busy(kind, c[1], versions), m.busy(kind, c[1], 10*versions)
				for b.Loop() {
					m.apply("small", small, "serving.x: rebuilt", "-rebuild", "serving.x")
					m.apply("large", large, "serving.x: rebuilt", "-rebuild", "serving.x")
				}
				m.report("small-s", "large-s", "large/small")
			})
		}
	}
}

func (m *bench) busy(kind hclspec.WarehouseType, block string, versions int) *project {
	p := &project{t: m, dir: m.TempDir()}
	if kind != hclspec.DuckDB {
		p.attach(m, kind)
	}
	for offset, table := range [][2]string{{"a", "1"}, {"b", "1"}, {"overlapping", fmt.Sprintf("hash(n) %% %d", versions/4)}} {
		if strings.Contains(block, "staging."+table[0]+"\n") {
			block += "\n" + staging(table[0], `"id"`)
			p.define(block)
			p.parquet(table[0]+"-1.parquet", fmt.Sprintf("SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_seconds(2 * n + %d) AS _time, (%s)::BIGINT AS id, 1 AS g, "+
				"(hash(n, %[1]d) %% 50000)::BIGINT AS v FROM range(%[3]d) r(n)", offset, table[1], versions))
		}
	}
	m.apply("", p, "serving.x: created")
	return p
}

// BenchmarkPlan loads and plans a project of 1,000 tables with nothing pending.
func BenchmarkPlan(b *testing.B) {
	m := newBench(b)
	p := &project{t: b, dir: b.TempDir()}
	var blocks []string
	for i := range 250 {
		blocks = append(blocks, strings.ReplaceAll(staging("t#", `"id"`)+`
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
		p.file(fmt.Sprintf("t%d-1.csv", i), "_op,_time,id,g,amount,status,day,note", "I,2024-01-01,1,1,12.50,OPEN,2024-01-01,x")
	}
	p.define(blocks...)
	m.apply("", p, "1000 created")
	for b.Loop() {
		m.chronoform("plan", p, "1,000 tables up to date", "plan")
	}
	m.report("plan-s")
}
