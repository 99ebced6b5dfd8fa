package harness

import (
	"fmt"
	"testing"
	"time"
)

// This file has the sample projects that the tests of several packages start from.

// Day returns the start of a day in January 2024.
func Day(n int) *time.Time { return new(time.Date(2024, 1, n, 0, 0, 0, 0, time.UTC)) }

// CounterHeader is the first line of the counter's files.
const CounterHeader = "_op,_time,id,g"

// Counted is the block of serving.s, which counts the rows of staging.t by their column g.
const Counted = `serving "aggregate" "s" {
  from = staging.t
  group_by = [g]
  columns = { n = count() }
}`

// NewCounter returns a project with staging.t and Counted. It has been applied once, and has one change pending.
func NewCounter(t testing.TB, w Warehouse) *Project {
	t.Helper()
	p := NewProject(t, w, Staging("t", `"id"`), Counted)
	p.File("t-1.csv", CounterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,1")
	p.Apply()
	p.File("t-2.csv", CounterHeader, "U,2024-01-02,2,2")
	return p
}

// ExpectCounted checks that the counter has taken in its pending change, and only once.
func (p *Project) ExpectCounted() {
	p.T.Helper()
	p.ExpectTimeline("serving.s", "1,2,01-01,01-02", "1,1,01-02,open", "2,1,01-02,open")
	p.Expect("SELECT count(*) FROM changes.t", "3")
}

// Ledger returns the blocks of invoices, joined to their countries and to the sums of their payments. The serving
// tables have this incremental mode.
func Ledger(mode string) []string {
	incremental := fmt.Sprintf("incremental = %q", mode)
	return []string{
		Staging("invoices", `"id"`),
		Staging("payments", `"id"`),
		Staging("countries", `"code"`),
		Serving("aggregate", "paid",
			incremental,
			"from = staging.payments",
			"group_by = [invoice]",
			"columns = { total = sum(amount) }"),
		Serving("join", "fct",
			incremental,
			"from = staging.invoices",
			Join("inner", "staging.countries", "invoices.country == countries.code"),
			Join("left", "serving.paid", "invoices.id == paid.invoice"),
			"columns = { status = invoices.status, country = countries.name, total = paid.total }"),
	}
}

// NewLedger returns the applied Ledger of 100 invoices in 10 countries. Each invoice has 3 versions, and 2 payments
// with 2 versions each.
func NewLedger(t testing.TB, w Warehouse, mode string) *Project {
	t.Helper()
	p := NewProject(t, w, Ledger(mode)...)
	const update = "SELECT 'U' AS _op, DATE '2024-01-01' + v::INT AS _time, "
	p.Parquet("invoices-1.parquet", update+"id, id % 10 AS country, v AS status FROM range(100) a(id), range(3) b(v)")
	p.Parquet("payments-1.parquet",
		update+"id, id // 2 AS invoice, v + 1 AS amount FROM range(200) a(id), range(2) b(v)")
	p.Parquet("countries-1.parquet",
		"SELECT 'I' AS _op, DATE '2024-01-01' AS _time, code, 'c' || code AS name FROM range(10) a(code)")
	p.Apply()
	return p
}

// Orders holds the blocks of orders and their lines. They have a join on a key, a join on another column, and sums by
// a key that can be NULL.
var Orders = []string{
	Staging("orders", `"id"`),
	Staging("lines", `"id", "part"`),
	Serving("aggregate", "sums",
		"from = staging.lines",
		"group_by = [order_id]",
		"columns = { total = sum(amount), top = max(amount) }"),
	Serving("join", "fct",
		"from = staging.orders",
		Join("left", "serving.sums", "orders.id == sums.order_id"),
		Join("inner", "staging.lines", "lines.order_id == orders.id && lines.amount >= 0"),
		"columns = { due = orders.net - coalesce(sums.total, 0), amount = lines.amount }"),
}

// WriteOrders writes a file for each staging table of Orders. It has count changes, a second apart and numbered from
// first, that are spread over so many keys.
func (p *Project) WriteOrders(first, count, keys int) {
	p.T.Helper()
	const update = "SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_seconds(n) AS _time, "
	numbers := fmt.Sprintf(" FROM (SELECT n, n * 7919 %% %d AS k FROM range(%d, %d) r(n))", keys, first, first+count)
	p.Parquet(fmt.Sprintf("orders-%d.parquet", first), update+"n AS _seq, k AS id, n AS net"+numbers)
	p.Parquet(fmt.Sprintf("lines-%d.parquet", first),
		update+"k AS id, nullif(k % 2, 0) AS part, nullif(k, 0) AS order_id, n AS amount"+numbers)
}
