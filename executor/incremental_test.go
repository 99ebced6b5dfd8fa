package executor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func ledger(mode string) []string {
	return []string{staging("invoices", `"id"`), staging("payments", `"id"`), staging("countries", `"code"`), fmt.Sprintf(`
serving "aggregate" "paid" {
  incremental = %q
  from        = staging.payments
  group_by    = [invoice]
  columns     = { total = sum(amount) }
}
serving "join" "fct" {
  incremental = %[1]q
  from        = staging.invoices
  join "inner" {
    table = staging.countries
    on    = invoices.country == countries.code
  }
  join "left" {
    table = serving.paid
    on    = invoices.id == paid.invoice
  }
  columns = { status = invoices.status, country = countries.name, total = paid.total }
}`, mode)}
}

// newLedger has 100 invoices in 10 countries. Each has 3 versions, and 2 payments with 2 versions.
func newLedger(t *testing.T, mode string) *project {
	t.Helper()
	p := newProject(t, ledger(mode)...)
	p.parquet("invoices-1.parquet", "SELECT 'U' AS _op, DATE '2024-01-01' + v::INT AS _time, id, id % 10 AS country, v AS status FROM range(100) a(id), range(3) b(v)")
	p.parquet("payments-1.parquet", "SELECT 'U' AS _op, DATE '2024-01-01' + v::INT AS _time, id, id // 2 AS invoice, v + 1 AS amount FROM range(200) a(id), range(2) b(v)")
	p.parquet("countries-1.parquet", "SELECT 'I' AS _op, DATE '2024-01-01' AS _time, code, 'c' || code AS name FROM range(10) a(code)")
	p.apply()
	return p
}

func expectCounts(t *testing.T, o outcome, want map[string]state.Counts) {
	t.Helper()
	for address, counts := range want {
		if got := o.step(address).Counts; got != counts {
			t.Errorf("%s: got %+v, want %+v", address, got, counts)
		}
	}
}

func TestIncrementRecomputesAndWritesOnlyItsScope(t *testing.T) {
	t.Parallel()
	// Payment 0 moves from invoice 0 to invoice 1. Every mode writes the same, and recomputes its own share.
	for mode, c := range map[string]struct{ keys, paidReads, fctReads int64 }{
		"key_and_time": {2, 4, 2 + 2 + 2},
		"key":          {2, 9, 6 + 2 + 6},
		"time":         {0, 200, 100 + 10 + 100},
		"none":         {0, 401, 300 + 10 + 202},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := newLedger(t, mode)
			p.file("payments-2.csv", "_op,_time,id,invoice,amount", "U,2024-02-01,0,1,2")
			o := p.apply()
			expectCounts(t, o, map[string]state.Counts{
				"staging.payments": {Keys: 1, Read: 1, Inserted: 2, Deleted: 1},
				"staging.invoices": {},
				"serving.paid":     {Keys: c.keys, Read: c.paidReads, Inserted: 4, Deleted: 2},
				"serving.fct":      {Keys: c.keys, Read: c.fctReads, Inserted: 4, Deleted: 2},
			})
			p.expect("SELECT id, total FROM fct WHERE id < 3", "0,2", "1,6", "2,4")
			p.expect("SELECT keys_in_scope, rows_read, rows_inserted, rows_deleted FROM _chronoform.run_steps WHERE run = 2 AND address = 'serving.paid'",
				fmt.Sprintf("%d,%d,4,2", c.keys, c.paidReads))
		})
	}
}

// operatorProfile is a node of what DuckDB measured of a statement.
type operatorProfile struct {
	Rows     int                    `json:"intermediate_rows"`
	Info     struct{ Table string } `json:"extra_info"`
	Children []operatorProfile
}

// addScans adds up, by table, the rows that pass the filters of its scans.
func (o operatorProfile) addScans(rows map[string]int) {
	rows[o.Info.Table] += o.Rows
	for _, child := range o.Children {
		child.addScans(rows)
	}
}

// DuckDB has no index here. It can skip old row groups only if the scan itself has a filter on time.
// TestIncrementReadsFewRows is the counterpart for PostgreSQL.
func TestIncrementScansPassOnNoOldVersion(t *testing.T) {
	t.Parallel()
	const history, keys = 20_000, 50
	p := newProject(t, shopHistory...)
	p.writeShopHistory(0, history, keys)
	p.apply()
	p.writeShopHistory(history, keys, keys)
	dir := t.TempDir()
	var statements atomic.Int64
	p.spy = &spy{before: func(statement string) (string, error) {
		path := filepath.Join(dir, fmt.Sprint(statements.Add(1), ".json"))
		return "SET enable_profiling = 'json'; SET profiling_output = '" + path + "'; " + statement, nil
	}}
	expectActions(t, p.apply().plan, "refresh lines, refresh orders, refresh sums, refresh fct")

	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	p.must(err)
	rows := map[string]int{}
	for _, path := range paths {
		var profile struct{ Operator []operatorProfile }
		p.must(json.Unmarshal(p.readFixture(path), &profile))
		operatorProfile{Children: profile.Operator}.addScans(rows)
	}
	for _, table := range []string{"changes.lines", "changes.orders", "staging.lines", "staging.orders", "serving.sums",
		"serving.fct"} {
		if passed := rows[engine.Catalog+"."+table]; passed == 0 || passed > 20*keys {
			t.Errorf("%d rows of %s passed its scans", passed, table)
		}
	}
}

func TestJoinScopeFollowsTheChangedSide(t *testing.T) {
	t.Parallel()
	p := newLedger(t, "key_and_time")
	p.file("invoices-2.csv", "_op,_time,id,country,status", "U,2024-02-01,5,5,9")
	expectCounts(t, p.apply(), map[string]state.Counts{"serving.fct": {Keys: 1, Read: 3, Inserted: 2, Deleted: 1}})
	p.file("countries-2.csv", "_op,_time,code,name", "U,2024-02-02,3,renamed")
	expectCounts(t, p.apply(), map[string]state.Counts{"serving.fct": {Keys: 10, Read: 10 + 1 + 10, Inserted: 20, Deleted: 10}})
}

func TestConditionsAreNotEvaluatedOnRowsThatTheJoinNeverSees(t *testing.T) {
	t.Parallel()
	join := func(name, first, on string) string {
		return fmt.Sprintf("serving \"join\" %q {\n from = staging.t\n%s join \"left\" {\n table = staging.u\n on = %s\n }\n columns = { name = u.name }\n}", name, first, on)
	}
	const kinds = "join \"inner\" {\n table = staging.k\n on = t.kind == k.kind\n}\n"
	p := newProject(t, staging("t", `"id"`), staging("k", `"kind"`), staging("u", `"id"`),
		join("stepped", kinds, `cast(t.ref, "bigint") == u.id`), join("raw", kinds, `sql("${t.ref}", "bigint") == u.id`),
		join("guarded", "", `t.kind == "cust" && cast(t.ref, "bigint") == u.id`))
	p.file("t-1.csv", "_op,_time,id,kind,ref", "I,2024-01-01,1,cust,10", "I,2024-01-01,2,misc,n/a")
	p.file("k-1.csv", "_op,_time,kind", "I,2024-01-01,cust")
	p.file("u-1.csv", "_op,_time,id,name", "I,2024-01-01,10,a")
	p.apply()
	p.file("u-2.csv", "_op,_time,id,name", "U,2024-01-02,10,b")
	p.apply()
	p.expect("FROM stepped UNION ALL FROM raw UNION ALL FROM guarded", "1,b", "1,b", "1,b", "2,")
}

func TestBusyKeyIsFoldedFromItsCutOnly(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`))
	p.parquet("t-1.parquet", "SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_minutes(n) AS _time, n AS _seq, 1 AS id, n FROM range(1000) r(n)")
	p.apply()
	p.file("t-2.csv", "_op,_time,_seq,id,n", "U,2024-02-01,1000,1,-1")
	expectCounts(t, p.apply(), map[string]state.Counts{"staging.t": {Keys: 1, Read: 1, Inserted: 2, Deleted: 1}})
}

func TestWindowsAndCompleteness(t *testing.T) {
	t.Parallel()
	day := func(month time.Month, day int) time.Time { return time.Date(2024, month, day, 0, 0, 0, 0, time.UTC) }
	p := newLedger(t, "key_and_time")
	p.file("payments-2.csv", "_op,_time,id,invoice,amount", "U,2024-02-01,0,0,5", "U,2024-02-02 23:59:59.5,0,0,6")
	plan := p.apply().plan
	for _, address := range []string{"staging.payments", "serving.paid", "serving.fct"} {
		if c := change(plan, address); c.Action != planner.Refresh || c.Restates || c.Window != (state.Span{From: day(2, 1), To: day(2, 3)}) {
			t.Errorf("%s: %s %v, restates: %v", address, c.Action, c.Window, c.Restates)
		}
	}
	p.expect("SELECT address, complete_through FROM _chronoform.tables WHERE address LIKE 'serving%'",
		"serving.fct,2023-12-31 23:59:59", "serving.paid,2024-02-02 23:59:59")

	p.file("payments-0.csv", "_op,_time,id,invoice,amount", "U,2024-01-15,0,0,7")
	plan = p.apply().plan
	if !change(plan, "serving.paid").Restates || change(plan, "serving.fct").Restates {
		t.Error("the late file restates what was complete in serving.paid, and only there")
	}
	p.expect("SELECT total FROM serving.fct WHERE id = 0 AND active_from = '2024-01-15'", "9")
}

func TestTableLeftOutCatchesUpAndJournalsArePruned(t *testing.T) {
	t.Parallel()
	p := newLedger(t, "key_and_time")
	for day := 1; day <= 2; day++ {
		p.file(fmt.Sprintf("payments-2%d.csv", day), "_op,_time,id,invoice,amount", fmt.Sprintf("U,2024-02-0%d,0,0,%[1]d0", day))
		if o := p.apply("serving.paid"); len(o.plan.Tables) != 2 {
			t.Errorf("-target planned %d tables", len(o.plan.Tables))
		}
	}
	const journals = "SELECT (SELECT count(*) FROM _chronoform.journal_staging_payments), (SELECT count(*) FROM _chronoform.journal_serving_paid)"
	p.expect(journals, "0,4")
	p.expect("SELECT total FROM fct WHERE id = 0", "4")
	if c := change(p.apply().plan, "serving.fct"); c.Window.From.Format(time.DateOnly) != "2024-02-01" {
		t.Errorf("window: %v", c.Window)
	}
	p.expect(journals, "0,0")
	p.expect("SELECT total FROM serving.fct WHERE id = 0 AND active_from >= '2024-02-01'", "12", "22")
}

func TestIdleApplyTouchesNoDataTable(t *testing.T) {
	t.Parallel()
	p := newLedger(t, "key_and_time")
	var statements []string
	p.spy = &spy{before: func(statement string) (string, error) {
		statements = append(statements, strings.ToLower(statement))
		return statement, nil
	}}
	p.apply()
	contains(t, strings.Join(statements, "\n"), `insert into "_chronoform"."runs"`)
	for _, statement := range statements {
		for _, data := range []string{`"staging".`, `"serving".`, `"changes".`, "journal_"} {
			if strings.Contains(statement, data) {
				t.Errorf("an idle apply ran %s", statement)
			}
		}
	}
}

func TestNarrowedKeyMustStayUnique(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("orders", `"id"`), staging("rates", `"id"`), `
serving "join" "priced" {
  from = staging.orders
  join "left" {
    table = staging.rates
    on    = orders.day >= rates.first && orders.day <= rates.last
  }
  key     = [id]
  columns = { rate = rates.rate }
}`)
	p.file("orders-1.csv", "_op,_time,id,day", "I,2024-01-01,1,5")
	p.file("rates-1.csv", "_op,_time,id,first,last,rate", "I,2024-01-02,1,1,9,7", "D,2024-01-03,1,,,", "I,2024-01-03,2,1,9,7")
	p.apply()
	p.expectTimeline("serving.priced", "1,,01-01,01-02", "1,7,01-02,open")
	p.file("rates-2.csv", "_op,_time,id,first,last,rate", "I,2024-01-04,3,5,5,7")
	for _, request := range []planner.Request{{}, {Rebuild: addresses("serving.priced")}} {
		contains(t, p.try(context.Background(), request).step("serving.priced").Error, "the key is not unique: at 2024-01-04 00:00:00 several rows have id=1")
	}
	p.expectTimeline("serving.priced", "1,,01-01,01-02", "1,7,01-02,open")
}
