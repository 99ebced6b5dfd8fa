package executor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func TestFailedTableSkipsOnlyItsReadersAndCatchesUp(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`), `
serving "aggregate" "parsed" {
  from     = staging.t
  group_by = { n = cast(code, "bigint") }
}
serving "select" "reader" { from = serving.parsed }
serving "select" "other" { from = staging.t }`)
		p.File("t-1.csv", "_op,_time,id,code", "I,2024-01-01,1,07")
		p.Apply()
		p.File("t-2.csv", "_op,_time,id,code", "U,2024-01-02,1,oops")
		p.TryApply()
		p.Expect("SELECT address, status, error LIKE '%oops%' FROM _chronoform.run_steps WHERE run = 2",
			"source.erp,succeeded,",
			"staging.t,succeeded,",
			"serving.other,succeeded,",
			"serving.parsed,failed,true",
			"serving.reader,skipped,false")
		p.ExpectTimeline("serving.reader", "7,01-01,open")

		p.File("t-3.csv", "_op,_time,id,code", "U,2024-01-02,1,08")
		p.Apply()
		p.ExpectTimeline("serving.reader", "7,01-01,01-02", "8,01-02,open")
		p.Expect(
			"SELECT run, status, finished_at >= started_at, error LIKE 'serving.parsed: %oops%' FROM _chronoform.runs",
			"1,succeeded,true,", "2,failed,true,true", "3,succeeded,true,")
	})
}

func TestBadSourceStopsNoOther(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("bad", `"id"`),
		`source "files" "crm" { path = "data" }`,
		strings.Replace(harness.Staging("good", `"id"`), "erp", "crm", 1))
	p.File("bad-1.csv", "_op,_time,id", "X,2024-01-01,1")
	p.File("good-1.csv", "_op,_time,id", "I,2024-01-01,1")
	if o := p.TryApply(); o.Status != state.Failed {
		t.Errorf("status %s", o.Status)
	}
	p.ExpectTimeline("staging.good", "1,01-01,open")
	harness.ExpectActions(t, p.Apply("source.crm").Plan, "")
}

func TestIndependentTablesRunInParallel(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("a", `"id"`), harness.Staging("b", `"id"`))
	p.File("a-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.File("b-1.csv", "_op,_time,id", "I,2024-01-01,1")
	meeting := make(chan struct{})
	var met atomic.Bool
	p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
		if strings.HasPrefix(statement, "CREATE OR REPLACE TABLE") {
			select { // Each build waits here for the other.
			case meeting <- struct{}{}:
			case <-meeting:
				met.Store(true)
			case <-time.After(time.Minute):
				return "", errors.New("the other build never started")
			}
		}
		return statement, nil
	}}
	p.Apply()
	if !met.Load() {
		t.Error("the builds never met")
	}
}

func TestInterruptRollsBackAndIsRecorded(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewLedger(t, w, "key_and_time")
		p.File("payments-2.csv", "_op,_time,id,invoice,amount", "U,2024-02-01,0,0,3")
		ctx, interrupt := context.WithCancel(context.Background())
		defer interrupt()
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			if strings.HasPrefix(statement, w.Cased(`INSERT INTO "serving"."paid"`)) {
				interrupt()
			}
			return statement, nil
		}}
		p.Must(p.Try(ctx, planner.Request{}).Err)
		p.Expect("SELECT status FROM _chronoform.runs WHERE run = 2", "interrupted")
		p.Expect("SELECT total FROM paid WHERE invoice = 0", "4")
		p.Spy = nil
		harness.ExpectActions(t, p.Apply().Plan, "refresh paid, refresh fct")
		p.Expect("SELECT total FROM fct WHERE id = 0", "5")
	})
}

func TestPlanWritesNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	snapshot := func() (files string) {
		paths, _ := filepath.Glob(filepath.Join(p.Dir, "*"))
		for _, path := range paths {
			content, _ := os.ReadFile(path) // A directory reads as nothing.
			files += path + string(content)
		}
		return files
	}
	for _, name := range []string{"1", "2"} {
		p.File("t-"+name+".csv", "_op,_time,id", "I,2024-01-01,"+name)
		before := snapshot()
		if plan, _ := p.Plan(); !plan.HasWork() || snapshot() != before {
			t.Errorf("plan %s found no work, or wrote something", name)
		}
		p.Apply()
	}
}

func TestPlanOvertakenByAnotherApplyIsRefused(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	p.File("t-1.csv", "_op,_time,id", "I,2024-01-01,1")
	p.Open(warehouse.Write, func(slower *executor.Project) {
		plan, _ := slower.Plan(context.Background(), planner.Request{})
		p.Apply() // There is no warehouse to lock yet.
		if _, err := slower.Apply(context.Background(), plan, executor.ApplyOptions{}); err == nil {
			t.Fatal("the stale plan was applied")
		}
	})
	p.Expect("SELECT id FROM changes.t", "1")
}

func TestBadFileStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("calm", `"id"`), harness.Staging("t", `"id"`))
	for id := range 2 {
		p.File(fmt.Sprintf("calm-%d.csv", id), "_op,_time,id", fmt.Sprint("I,2024-01-01,", id))
		p.File(fmt.Sprintf("t-%d.csv", id), "_op,_time,id", fmt.Sprint("X,2024-01-01,", id))
		p.SetsAside(`"X" is not an operation`)
		p.Expect("SELECT count(*) FROM calm", fmt.Sprint(id+1))
		p.File(fmt.Sprintf("t-%d.csv", id), "_op,_time,id", fmt.Sprint("I,2024-01-01,", id))
		p.Recovers(planner.Request{})
	}
	p.Expect("FROM t", "0", "1")
}
