package executor_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

// These benchmarks apply the same small change to a small project and to a large one, in turn.

// changesPerIncrement is the size of that change.
const changesPerIncrement = 200

// updates writes a file of changes that are a second apart and numbered from first. Their keys are spread over so many,
// and the other columns are formulas over the number n and the key id.
func updates(p *harness.Project, table string, first, count, keys int, columns string) {
	p.Parquet(fmt.Sprintf("%s-%d.parquet", table, first), fmt.Sprintf(
		`SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_seconds(n) AS _time, n AS _seq, n * 7919 %% %d AS id, %s
FROM range(%d, %d) r(n)`, keys, columns, first, first+count))
}

// grown is an applied project, with the number of the next change.
type grown struct {
	*harness.Project
	keys, next int
}

// increment applies more changes to one table.
func (m *bench) increment(name string, g *grown, table, columns string, count int) {
	updates(g.Project, table, g.next, count, g.keys, columns)
	g.next += count
	m.apply(name, g.Project, "refreshed")
}

// BenchmarkLongHistory has 100,000 keys with 3 versions each, and with 30. Those come from one build, or from a
// thousand increments.
func BenchmarkLongHistory(b *testing.B) {
	b.Run("built", func(b *testing.B) { longHistory(b, 0) })
	b.Run("aged", func(b *testing.B) { longHistory(b, 1000) })
}

func longHistory(b *testing.B, increments int) {
	const keys, versions = 100_000, 300_000
	const columns = "id // 10 AS g, n AS v"
	m := newBench(b)
	project := func(history int) *grown {
		p := harness.NewProject(b, harness.DuckDB, harness.Staging("t", `"id"`),
			harness.Serving("aggregate", "tops", "from = staging.t", "group_by = [g]", "columns = { top = max(v) }"),
			harness.Serving("join", "fct", "from = staging.t", harness.Join("left", "serving.tops", "t.id == tops.g"),
				"columns = { v = t.v, top = tops.top }"))
		updates(p, "t", 0, history, keys, columns)
		m.apply("", p, "3 created")
		return &grown{Project: p, keys: keys, next: history}
	}
	short, long := project(versions), project(harness.Either(increments > 0, versions, 10*versions))
	for range increments {
		m.increment("", long, "t", columns, 9*versions/increments)
	}
	for b.Loop() {
		for range 5 {
			m.increment("short", short, "t", columns, changesPerIncrement)
			m.increment("long", long, "t", columns, changesPerIncrement)
		}
	}
	m.report("short-s", "long/short", "long/short-cpu")
}

// BenchmarkUnreadColumn changes a column of 200 customers that their join to the facts does not read.
func BenchmarkUnreadColumn(b *testing.B) {
	const customers, columns = 1000, "'name ' || id AS name, n AS last_seen"
	m := newBench(b)
	project := func(facts int) *grown {
		p := harness.NewProject(b, harness.DuckDB, harness.Staging("facts", `"id"`), harness.Staging("dim", `"id"`),
			harness.Serving("join", "wide", "from = staging.facts",
				harness.Join("left", "staging.dim", "facts.customer == dim.id"),
				"columns = { amount = facts.amount, name = dim.name }"))
		updates(p, "dim", 0, customers, customers, columns)
		updates(p, "facts", 0, facts, facts, fmt.Sprintf("id %% %d AS customer, n AS amount", customers))
		m.apply("", p, "3 created")
		return &grown{Project: p, keys: customers, next: facts}
	}
	few, many := project(30_000), project(3_000_000)
	for b.Loop() {
		for range 5 {
			m.increment("few", few, "dim", columns, changesPerIncrement)
			m.increment("many", many, "dim", columns, changesPerIncrement)
		}
	}
	m.report("few-s", "many/few", "many/few-cpu")
}

// BenchmarkGrandTotal times the step of a sum without group_by, as the run records it. For its CPU time, the staging
// table is refreshed by a process of its own.
func BenchmarkGrandTotal(b *testing.B) {
	const columns = "(n / 100)::DECIMAL(12,2) AS amount"
	m := newBench(b)
	project := func(rows int) *grown {
		p := harness.NewProject(b, harness.DuckDB, harness.Staging("t", `"id"`),
			harness.Serving("aggregate", "total", "from = staging.t", "columns = { total = sum(amount) }"))
		updates(p, "t", 0, rows, rows, columns)
		m.apply("", p, "2 created")
		return &grown{Project: p, keys: rows, next: rows}
	}
	step := func(name string, g *grown) {
		updates(g.Project, "t", g.next, changesPerIncrement, g.keys, columns)
		g.next += changesPerIncrement
		m.apply("", g.Project, "1 refreshed", "-target", "staging.t")
		m.apply(name, g.Project, "serving.total: refreshed")
		const last = "SELECT arg_max(duration_ms, run) / 1000 FROM _chronoform.run_steps " +
			"WHERE address = 'serving.total'"
		seconds, err := strconv.ParseFloat(g.Rows(last)[0], 64)
		g.Must(err)
		m.samples[name+"-step-s"] = append(m.samples[name+"-step-s"], seconds)
	}
	few, many := project(50_000), project(5_000_000)
	for b.Loop() {
		for range 5 {
			step("few", few)
			step("many", many)
		}
	}
	m.report("few-step-s", "many-step/few-step", "many/few", "many/few-cpu")
}
