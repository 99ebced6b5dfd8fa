package executor_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
)

func timed(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

func (p *project) script(name, database string, access warehouse.Access) {
	text, err := os.ReadFile(name)
	p.must(err)
	p.must(os.RemoveAll(database))
	p.runSQL(database, access, string(text))
}

func newLedgerProject(b *testing.B) *project {
	p := &project{t: b, dir: b.TempDir()}
	p.must(os.CopyFS(p.dir, os.DirFS("testdata/ledger")))
	b.Chdir(p.dir)
	p.must(os.Mkdir("data", 0o750))
	p.must(os.Mkdir("increment", 0o750))
	p.script("generate.sql", "", warehouse.Read)
	return p
}

// BenchmarkLedger sets a full build, a 0.1% increment and an idle apply against hand-written SQL.
func BenchmarkLedger(b *testing.B) {
	p := newLedgerProject(b)
	script := p.script
	expectBaseline := func() {
		p.runSQL("warehouse.duckdb", warehouse.Read, `ATTACH 'baseline.duckdb' AS b (READ_ONLY);
			SELECT error('fct_invoice differs from the baseline')
			FROM ((FROM b.fct_invoice EXCEPT ALL FROM serving.fct_invoice) UNION ALL (FROM serving.fct_invoice EXCEPT ALL FROM b.fct_invoice))`)
	}
	increment, _ := filepath.Glob("increment/*")

	var baseline, full, idle, refresh float64
	for b.Loop() {
		p.must(os.RemoveAll("warehouse.duckdb"))
		baseline += timed(func() { script("baseline.sql", "baseline.duckdb", warehouse.Write) })
		full += timed(func() { p.apply() })
		idle += timed(func() { p.apply() })
		expectBaseline()
		p.must(os.CopyFS("data", os.DirFS("increment")))
		refresh += timed(func() { p.apply() })
		script("baseline.sql", "baseline.duckdb", warehouse.Write)
		expectBaseline()
		for _, path := range increment {
			p.must(os.Remove(filepath.Join("data", filepath.Base(path))))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(baseline/float64(b.N), "baseline-s")
	for name, seconds := range map[string]float64{"full": full, "increment": refresh, "idle": idle} {
		b.ReportMetric(seconds/float64(b.N), name+"-s")
		b.ReportMetric(seconds/baseline, name+"/baseline")
	}
}

// BenchmarkGrowth shows that no operator is quadratic: it builds each over one group, or one busy
// key, at two sizes a factor of ten apart.
func BenchmarkGrowth(b *testing.B) {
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
				var small, large float64
				for b.Loop() {
					small, large = small+buildSeconds(b, kind, c[1], versions), large+buildSeconds(b, kind, c[1], 10*versions)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(small/float64(b.N), "small-s")
				b.ReportMetric(large/float64(b.N), "large-s")
				b.ReportMetric(large/small, "ratio")
			})
		}
	}
}

func buildSeconds(b *testing.B, kind hclspec.WarehouseType, block string, versions int) (seconds float64) {
	p := &project{t: b, dir: b.TempDir()}
	if kind != hclspec.DuckDB {
		p.attach(b, kind)
	}
	p.define(staging("overlapping", `"id"`), staging("a", `"id"`), staging("b", `"id"`), block)
	changes := func(id string, offset int) string {
		return fmt.Sprintf("SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_seconds(2 * n + %d) AS _time, (%s)::BIGINT AS id, 1 AS g, "+
			"(hash(n, %[1]d) %% 50000)::BIGINT AS v FROM range(%[3]d) r(n)", offset, id, versions)
	}
	p.parquet("overlapping-1.parquet", changes(fmt.Sprintf("hash(n) %% %d", versions/4), 0))
	p.parquet("a-1.parquet", changes("1", 0))
	p.parquet("b-1.parquet", changes("1", 1))
	p.open(warehouse.Write, func(opened *executor.Project) {
		plan, _ := opened.Plan(context.Background(), planner.Request{Targets: addresses("serving.x")})
		result, err := opened.Apply(context.Background(), plan, executor.ApplyOptions{})
		step := outcome{Result: result}.step("serving.x")
		if p.must(err); step.Inserted == 0 {
			b.Fatalf("nothing was built: %+v", result.Steps)
		}
		seconds = step.Duration.Seconds()
	})
	return seconds
}

// BenchmarkPlan loads and plans a project of 1,000 tables with nothing pending.
func BenchmarkPlan(b *testing.B) {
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
	p.apply()
	for b.Loop() {
		if plan, _ := p.plan(); len(plan.Tables) != 1000 || plan.HasWork() {
			b.Fatal("the plan is not idle")
		}
	}
}

// BenchmarkAudit asks about one key of the ledger's warehouse.
func BenchmarkAudit(b *testing.B) {
	p := newLedgerProject(b)
	p.apply()
	ask := func(name string, use func(context.Context, *audit.Auditor, audit.Table, audit.Filter) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p.ask("fct_invoice", []string{"invoice_id=500007"}, use)
			}
		})
	}
	ask("history", func(ctx context.Context, a *audit.Auditor, t audit.Table, f audit.Filter) error {
		return a.History(ctx, t, f, audit.HistoryOptions{}, func(audit.Event) error { return nil })
	})
	ask("trace", func(ctx context.Context, a *audit.Auditor, t audit.Table, f audit.Filter) error {
		trace, err := a.Trace(ctx, t, f, nil, 5)
		if err == nil && !explained(trace.Cause) {
			b.Fatal(outline(trace.Cause, true))
		}
		return err
	})
}
