package executor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/plainsql"
)

const ledgerAsSQL = `serving "sql" "fct_invoice" {
  query = <<-SQL
    select invoice_id, customer_id, net, status, total, payments
    from invoices
    left join (select invoice_id, sum(amount) as total, count(*) as payments from payments group by 1)
      using (invoice_id)
  SQL
}
`

// BenchmarkSQLLedger sets the ledger as one SELECT against its two blocks.
func BenchmarkSQLLedger(b *testing.B) {
	m := newBench(b)
	p := m.ledger(1_000_000)
	blocks := string(p.ReadFile(p.Dir, "main.hcl"))
	staging, _, _ := strings.Cut(blocks, "serving ")
	for b.Loop() {
		for form, definition := range map[string]string{"hcl": blocks, "sql": staging + ledgerAsSQL} {
			p.Write("main.hcl", definition)
			p.Must(os.RemoveAll(filepath.Join(p.Dir, "warehouse.duckdb")))
			m.apply(form+"-full", p, "serving.fct_invoice: created")
			p.Must(os.CopyFS(filepath.Join(p.Dir, "data"), os.DirFS(filepath.Join(p.Dir, "increment"))))
			m.apply(form+"-increment", p, "serving.fct_invoice: refreshed")
			if _, err := os.Stat(filepath.Join(p.Dir, "baseline.duckdb")); err != nil {
				m.script("", p, "baseline.sql", "baseline.duckdb")
			}
			m.script("", p, "compare.sql", "")
			p.Must(os.Remove(filepath.Join(p.Dir, "data/invoices-1.parquet")))
			p.Must(os.Remove(filepath.Join(p.Dir, "data/payments-1.parquet")))
		}
	}
	m.report("hcl-full-s", "sql-full/hcl-full", "hcl-increment-s", "sql-increment/hcl-increment")
}

// BenchmarkTPCH builds and refreshes each query at two sizes a factor of ten apart, within one memory limit. Beside
// that it times DuckDB's answer for a single instant. The staging tables are ready before each query is timed.
func BenchmarkTPCH(b *testing.B) {
	m := newBench(b)
	const oneChangeIn = 3000 // So an increment has three changes in 3,000 rows, which is 0.1%.
	var figures []string
	for b.Loop() {
		figures = []string{"small-s", "large-s", "large/small", "large-MB"}
		for size, scale := range map[string]float64{"small": 0.03, "large": 0.3} {
			h, queries := plainsql.TPCH.History(b, scale, oneChangeIn, func(plainsql.Query) bool { return true })
			p := harness.NewEmptyProject(b, harness.DuckDB)
			p.Write("warehouse.hcl", `warehouse "duckdb" "w" { memory_limit = "2GB" }`)
			h.Define(p, queries)
			h.Deliver(p, 0)
			m.apply(size, p, "30 created")
			if size == "large" {
				figures = append(figures, m.eachQuery(p, h, queries)...)
			}
		}
	}
	m.report(figures...)
}

// eachQuery times the queries of an applied project one by one, and returns the names of the samples.
func (m *bench) eachQuery(p *harness.Project, h *plainsql.History, queries []plainsql.Query) (figures []string) {
	for _, q := range queries {
		table := "serving." + q.Name
		m.apply(q.Name+"-build", p, table+": rebuilt", "-target", table, "-rebuild", table)
	}
	h.Deliver(p, 1)
	var staging []string
	for _, block := range h.Staging() {
		staging = append(staging, "-target", "staging."+strings.Split(block, `"`)[1])
	}
	m.apply("", p, "refreshed", staging...)
	h.Show(1, plainsql.BenchmarkTicks)
	for _, q := range queries {
		table := "serving." + q.Name
		m.apply(q.Name+"-increment", p, table+": refreshed", "-target", table)
		start := time.Now()
		_, err := h.Answer(q.Text)
		p.Must(err)
		m.samples[q.Name+"-instant-s"] = append(m.samples[q.Name+"-instant-s"], time.Since(start).Seconds())
		for _, work := range []string{"build", "increment", "instant"} {
			figures = append(figures, fmt.Sprintf("%s-%s-s", q.Name, work))
		}
	}
	return figures
}
