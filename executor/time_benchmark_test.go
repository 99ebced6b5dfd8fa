package executor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

// tenYears writes a million orders over ten years, each paid later, and 100,000 customers with five versions each. A
// part is the history, or an increment of about 0.1%.
func tenYears(p *harness.Project, part int) {
	const start = "TIMESTAMP '2014-01-01' + to_seconds"
	orders := fmt.Sprintf(`SELECT 'U' AS _op, placed + to_days(paid * (i %% 60 + 1)) AS _time, i AS id,
  (hash(i) %% 100000)::BIGINT AS customer, placed, placed::DATE + 30 AS due, i %% 1000 AS net, paid
FROM (SELECT i, %s(i * 310) AS placed FROM range(1001000) t(i)), range(2) p(paid)
WHERE (i >= 1000000)::INTEGER = %d`, start, part)
	customers := fmt.Sprintf(`SELECT 'U' AS _op, %s(v * 62000000 + sign(v) * i * 30) AS _time, i AS customer,
  (hash(i, v) %% 50)::BIGINT AS region
FROM range(100000) t(i), range(6) s(v) WHERE (v = 5)::INTEGER = %d AND (v < 5 OR i < 500)`, start, part)
	p.Parquet(fmt.Sprintf("orders-%d.parquet", part), orders)
	p.Parquet(fmt.Sprintf("customers-%d.parquet", part), customers)
}

// BenchmarkTimeAsData sets a join with at against the plain join, and a comparison with today() against one with a
// constant. The staging tables are ready before each table is timed.
func BenchmarkTimeAsData(b *testing.B) {
	m := newBench(b)
	joined := func(name, at string) string {
		return harness.Serving("join", name, "from = staging.orders",
			"join \"left\" {\ntable = staging.customers\non = orders.customer == customers.customer\n"+at+"\n}",
			"columns = { net = orders.net, paid = orders.paid, region = customers.region }")
	}
	compared := func(name, date string) string {
		return harness.Serving("select", name, "from = staging.orders",
			"columns = { net = net, overdue = paid == 0 && due < "+date+" }")
	}
	names := []string{"plain", "at", "constant", "today"}
	for b.Loop() {
		b.Setenv("CHRONOFORM_TODAY", "2023-11-03")
		p := harness.NewProject(b, harness.DuckDB,
			harness.Staging("orders", `"id"`), harness.Staging("customers", `"customer"`),
			joined("plain", ""), joined("at", "at = orders.placed"),
			compared("constant", `date("2020-01-01")`), compared("today", "today()"))
		for part, work := range []string{"build", "increment"} {
			tenYears(p, part)
			m.apply("", p, "staging.orders", "-target", "staging.orders", "-target", "staging.customers")
			for _, name := range names {
				m.apply(name+"-"+work, p, "serving."+name+":", "-target", "serving."+name)
			}
		}
		b.Setenv("CHRONOFORM_TODAY", "2023-11-04")
		m.apply("new-day", p, "serving.today: refreshed", "-target", "serving.today")
		p.Must(os.Remove(filepath.Join(p.Dir, "warehouse.duckdb")))
	}
	m.report("plain-build-s", "at-build/plain-build", "plain-increment-s", "at-increment/plain-increment",
		"constant-build-s", "today-build/constant-build", "constant-increment-s", "today-increment/constant-increment",
		"new-day-s")
}
