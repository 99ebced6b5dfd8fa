package timeline_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func expectCounts(t *testing.T, o harness.Outcome, want map[string]state.Counts) {
	t.Helper()
	for address, counts := range want {
		if got := o.Step(address).Counts; got != counts {
			t.Errorf("%s: got %+v, want %+v", address, got, counts)
		}
	}
}

func TestIncrementRecomputesAndWritesOnlyItsScope(t *testing.T) {
	t.Parallel()
	// Payment 0 moves from invoice 0 to invoice 1. Every mode writes the same, and recomputes its own share.
	for mode, c := range map[string]struct{ keys, paidReads, fctReads int64 }{
		"key_and_time": {2, 2, 2 + 2 + 2},
		"key":          {2, 9, 6 + 2 + 6},
		"time":         {0, 200, 100 + 10 + 100},
		"none":         {0, 401, 300 + 10 + 202},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := harness.NewLedger(t, harness.DuckDB, mode)
			p.File("payments-2.csv", "_op,_time,id,invoice,amount", "U,2024-02-01,0,1,2")
			o := p.Apply()
			expectCounts(t, o, map[string]state.Counts{
				"staging.payments": {Keys: 1, Read: 1, Inserted: 2, Deleted: 1},
				"staging.invoices": {},
				"serving.paid":     {Keys: c.keys, Read: c.paidReads, Inserted: 4, Deleted: 2},
				"serving.fct":      {Keys: c.keys, Read: c.fctReads, Inserted: 4, Deleted: 2},
			})
			p.Expect("SELECT id, total FROM fct WHERE id < 3", "0,2", "1,6", "2,4")
			p.Expect("SELECT keys_in_scope, rows_read, rows_inserted, rows_deleted FROM _chronoform.run_steps "+
				"WHERE run = 2 AND address = 'serving.paid'",
				fmt.Sprintf("%d,%d,4,2", c.keys, c.paidReads))
		})
	}
}

func TestJoinScopeFollowsTheChangedSide(t *testing.T) {
	t.Parallel()
	p := harness.NewLedger(t, harness.DuckDB, "key_and_time")
	p.File("invoices-2.csv", "_op,_time,id,country,status", "U,2024-02-01,5,5,9")
	expectCounts(t, p.Apply(), map[string]state.Counts{"serving.fct": {Keys: 1, Read: 3, Inserted: 2, Deleted: 1}})
	p.File("countries-2.csv", "_op,_time,code,name", "U,2024-02-02,3,renamed")
	expectCounts(t, p.Apply(), map[string]state.Counts{
		"serving.fct": {Keys: 10, Read: 10 + 1 + 10, Inserted: 20, Deleted: 10},
	})
}

func TestChangeOfAColumnThatIsNotReadAffectsNoKey(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("facts", `"id"`), harness.Staging("dim", `"id"`),
			harness.Serving("join", "wide",
				"from = staging.facts",
				harness.Join("left", "staging.dim", "facts.dim_id == dim.id && dim.rank > 0"),
				"columns = { name = dim.name }"),
			harness.Serving("select", "names", "from = staging.dim", "columns = { name = name }"))
		p.File("facts-1.csv", "_op,_time,id,dim_id", "I,2024-01-01,1,7", "I,2024-01-01,2,7")
		const header = "_op,_time,id,name,rank,seen"
		p.File("dim-1.csv", header, "I,2024-01-01,7,a,1,1")
		p.Apply()

		p.File("dim-2.csv", header, "U,2024-01-02,7,a,1,2", "U,2024-01-05,7,a,1,3")
		expectCounts(t, p.Apply(), map[string]state.Counts{"serving.wide": {}, "serving.names": {}})

		// The cut is that of the first change that matters, here of a column that only the condition reads.
		p.File("dim-3.csv", header, "U,2024-01-03,7,a,1,4", "U,2024-01-04,7,a,0,4")
		if step := p.Apply().Step("serving.wide"); step.Keys != 2 || step.Window.From.Day() != 4 {
			t.Errorf("serving.wide: %+v", step)
		}
		p.ExpectTimeline("serving.wide",
			"1,a,01-01,01-04", "1,,01-04,01-05", "1,a,01-05,open",
			"2,a,01-01,01-04", "2,,01-04,01-05", "2,a,01-05,open")
	})
}

func TestConditionsAreNotEvaluatedOnRowsThatTheJoinNeverSees(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		join := func(name, first, on string) string {
			last := harness.Join("left", "staging.u", on)
			return harness.Serving("join", name, "from = staging.t", first, last, "columns = { name = u.name }")
		}
		kinds := harness.Join("inner", "staging.k", "t.kind == k.kind")
		p := harness.NewProject(t, w,
			harness.Staging("t", `"id"`),
			harness.Staging("k", `"kind"`),
			harness.Staging("u", `"id"`),
			join("stepped", kinds, `cast(t.ref, "bigint") == u.id`),
			join("raw", kinds, `sql("${t.ref}", "bigint") == u.id`),
			join("guarded", "", `t.kind == "cust" && cast(t.ref, "bigint") == u.id`))
		p.File("t-1.csv", "_op,_time,id,kind,ref", "I,2024-01-01,1,cust,10", "I,2024-01-01,2,misc,n/a")
		p.File("k-1.csv", "_op,_time,kind", "I,2024-01-01,cust")
		p.File("u-1.csv", "_op,_time,id,name", "I,2024-01-01,10,a")
		p.Apply()
		p.File("u-2.csv", "_op,_time,id,name", "U,2024-01-02,10,b")
		p.Apply()
		p.Expect("FROM stepped UNION ALL FROM raw UNION ALL FROM guarded", "1,b", "1,b", "1,b", "2,")
	})
}

func TestBusyKeyIsFoldedFromItsCutOnly(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.Parquet("t-1.parquet",
		"SELECT 'U' AS _op, TIMESTAMP '2024-01-01' + to_minutes(n) AS _time, n AS _seq, 1 AS id, n "+
			"FROM range(1000) r(n)")
	p.Apply()
	p.File("t-2.csv", "_op,_time,_seq,id,n", "U,2024-02-01,1000,1,-1")
	expectCounts(t, p.Apply(), map[string]state.Counts{"staging.t": {Keys: 1, Read: 1, Inserted: 2, Deleted: 1}})
}

func TestWindowsAndCompleteness(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		day := func(month time.Month, day int) time.Time { return time.Date(2024, month, day, 0, 0, 0, 0, time.UTC) }
		p := harness.NewLedger(t, w, "key_and_time")
		p.File("payments-2.csv", "_op,_time,id,invoice,amount", "U,2024-02-01,0,0,5", "U,2024-02-02 23:59:59.5,0,0,6")
		plan := p.Apply().Plan
		for _, address := range []string{"staging.payments", "serving.paid", "serving.fct"} {
			c := harness.Change(plan, address)
			if c.Action != planner.Refresh || c.Restates || c.Window != (state.Span{From: day(2, 1), To: day(2, 3)}) {
				t.Errorf("%s: %s %v, restates: %v", address, c.Action, c.Window, c.Restates)
			}
		}
		p.Expect("SELECT address, complete_through FROM _chronoform.tables WHERE address LIKE 'serving%'",
			"serving.fct,2023-12-31 23:59:59", "serving.paid,2024-02-02 23:59:59")

		p.File("payments-0.csv", "_op,_time,id,invoice,amount", "U,2024-01-15,0,0,7")
		plan = p.Apply().Plan
		if !harness.Change(plan, "serving.paid").Restates || harness.Change(plan, "serving.fct").Restates {
			t.Error("the late file restates what was complete in serving.paid, and only there")
		}
		p.Expect("SELECT total FROM serving.fct WHERE id = 0 AND active_from = '2024-01-15'", "9")
	})
}

func TestTableLeftOutCatchesUpAndJournalsArePruned(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewLedger(t, w, "key_and_time")
		for day := 1; day <= 2; day++ {
			p.File(fmt.Sprintf("payments-2%d.csv", day),
				"_op,_time,id,invoice,amount",
				fmt.Sprintf("U,2024-02-0%d,0,0,%d0", day, day))
			if o := p.Apply("serving.paid"); len(o.Plan.Tables) != 2 {
				t.Errorf("-target planned %d tables", len(o.Plan.Tables))
			}
		}
		const journals = "SELECT (SELECT count(*) FROM _chronoform.journal_staging_payments), (SELECT count(*) " +
			"FROM _chronoform.journal_serving_paid)"
		p.Expect(journals, "0,4")
		p.Expect("SELECT total FROM fct WHERE id = 0", "4")
		c := harness.Change(p.Apply().Plan, "serving.fct")
		if c.Window.From.Format(time.DateOnly) != "2024-02-01" {
			t.Errorf("window: %v", c.Window)
		}
		p.Expect(journals, "0,0")
		p.Expect("SELECT total FROM serving.fct WHERE id = 0 AND active_from >= '2024-02-01'", "12", "22")
	})
}

func TestIdleApplyTouchesNoDataTable(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewLedger(t, w, "key_and_time")
		var statements []string
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			statements = append(statements, strings.ToLower(statement))
			return statement, nil
		}}
		p.Apply()
		harness.Contains(t, strings.Join(statements, "\n"), `insert into "_chronoform"."runs"`)
		for _, statement := range statements {
			for _, data := range []string{`"staging".`, `"serving".`, `"changes".`, "journal_"} {
				if strings.Contains(statement, data) {
					t.Errorf("an idle apply ran %s", statement)
				}
			}
		}
	})
}

func TestNarrowedKeyMustStayUnique(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("orders", `"id"`), harness.Staging("rates", `"id"`), `
serving "join" "priced" {
  from = staging.orders
  join "left" {
    table = staging.rates
    on    = orders.day >= rates.first && orders.day <= rates.last
  }
  key     = [id]
  columns = { rate = rates.rate }
}`)
		p.File("orders-1.csv", "_op,_time,id,day", "I,2024-01-01,1,5")
		p.File("rates-1.csv",
			"_op,_time,id,first,last,rate",
			"I,2024-01-02,1,1,9,7",
			"D,2024-01-03,1,,,",
			"I,2024-01-03,2,1,9,7")
		p.Apply()
		p.ExpectTimeline("serving.priced", "1,,01-01,01-02", "1,7,01-02,open")
		p.File("rates-2.csv", "_op,_time,id,first,last,rate", "I,2024-01-04,3,5,5,7")
		for _, request := range []planner.Request{{}, {Rebuild: harness.Addresses("serving.priced")}} {
			harness.Contains(t, p.Try(context.Background(), request).Step("serving.priced").Error,
				"the key is not unique: at 2024-01-04 00:00:00 several rows have id=1")
		}
		p.ExpectTimeline("serving.priced", "1,,01-01,01-02", "1,7,01-02,open")
	})
}

func TestKeyWithNullAppliedTwiceWritesNothing(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id", "n"`), `serving "select" "s" { from = staging.t }`)
		p.File("t-1.csv", "_op,_time,id,n,v", "I,2024-01-01,1,,a")
		p.Apply()
		p.File("t-2.csv", "_op,_time,id,n,v", "U,2024-01-02,1,,a")
		o := p.Apply()
		if step := o.Step("staging.t"); step.Keys != 1 || step.Inserted+step.Deleted != 0 {
			t.Errorf("staging.t: %+v", step)
		}
		if step := o.Step("serving.s"); step.Counts != (state.Counts{}) {
			t.Errorf("an empty journal did not stop propagation: %+v", step)
		}
		p.ExpectTimeline("serving.s", "1,,a,01-01,open")
		p.Expect("SELECT complete_through FROM _chronoform.tables", "2024-01-01 23:59:59", "2024-01-01 23:59:59")
	})
}
