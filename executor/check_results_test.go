package executor_test

import (
	"context"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/state"
)

const (
	warnOnly     = `severity = "warn"`
	checkResults = "SELECT run, address, check_name, severity, outcome, failing_rows, since_run " +
		"FROM _chronoform.check_results"
)

func namedCheck(name, table string, lines ...string) string {
	return strings.Replace(harness.Check(table, lines...), `"c"`, `"`+name+`"`, 1)
}

func TestFailuresStayOpenUntilTheRowsAreMended(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		define := func(table string) []string {
			return []string{
				harness.Staging(table, `"id"`),
				namedCheck("e", "staging."+table, "assert = g < 100"),
				namedCheck("w", "staging."+table, "assert = g > 0", warnOnly),
			}
		}
		p := harness.NewProject(t, w, define("t")...)
		p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,-1", "I,2024-01-01,2,1")
		p.Apply()
		p.File("t-2.csv", harness.CounterHeader, "I,2024-01-02,3,-1")
		expectViolations(p, state.Succeeded, "1: 3,-1,01-02")
		p.File("t-3.csv", harness.CounterHeader, "I,2024-01-03,4,100", "U,2024-01-03,1,1")
		expectViolations(p, state.Failed, "1: 4,100,01-03")
		p.ExpectOpenFailures("staging.t e rejected 1 since 3", "staging.t w failed 2 since 1")
		p.ExpectChecks("e passed 0", "w failed 2")

		moved := define("u")
		moved[0] = strings.Replace(moved[0], "u-*", "t-*", 1)
		p.Define(append(moved, harness.Moved("staging.t", "staging.u"))...)
		expectViolations(p, state.Failed, "1: 4,100,01-03")
		p.ExpectOpenFailures("staging.u e rejected 1 since 3", "staging.u w failed 2 since 1")

		p.File("t-4.csv", harness.CounterHeader, "D,2024-01-04,4,", "D,2024-01-04,3,")
		p.Apply()
		p.ExpectOpenFailures()
		p.Expect(checkResults,
			"1,staging.u,e,error,passed,0,", "1,staging.u,w,warn,failed,1,1",
			"2,staging.u,e,error,passed,0,", "2,staging.u,w,warn,failed,2,1",
			"3,staging.u,e,error,rejected,1,3", "3,staging.u,w,warn,failed,2,1",
			"4,staging.u,e,error,rejected,1,3", "4,staging.u,w,warn,failed,2,1",
			"5,staging.u,e,error,passed,0,", "5,staging.u,w,warn,passed,0,")
	})
}

func TestFailuresEndWithTheirCheckOrTable(t *testing.T) {
	t.Parallel()
	staged := harness.Staging("t", `"id"`)
	warning := namedCheck("w", "staging.t", "unique = [g]", warnOnly)
	p := harness.NewProject(t, harness.DuckDB,
		staged, warning, harness.Counted, harness.Check("serving.s", "assert = n < 2"))
	p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,1")
	p.Fails(`check "c" fails`)
	open := []string{"serving.s c rejected 1 since 1", "staging.t w failed 2 since 1"}
	p.ExpectOpenFailures(open...)
	p.Apply("staging.t")
	p.ExpectOpenFailures(open...)

	// Neither the table that was never built nor the check that was never applied shows in a plan once it is gone.
	p.Define(staged, warning, harness.Check("staging.t", "assert = g > 1"))
	p.Fails(`check "c" fails`)
	p.ExpectOpenFailures("staging.t c rejected 2 since 3", open[1])
	p.Define(staged, warning)
	harness.ExpectActions(t, p.Apply().Plan, "")
	p.ExpectOpenFailures(open[1])

	p.Define(staged)
	p.Apply()
	p.ExpectOpenFailures()
	p.Define(staged, warning)
	p.Apply()
	p.ExpectOpenFailures("staging.t w failed 2 since 6")
	p.Define(harness.Forgotten("staging.t"))
	p.Apply()
	p.ExpectOpenFailures()
	p.ExpectChecks()
	p.Define(harness.Destroyed("staging.t"))
	p.Apply()
	p.Expect(checkResults + " WHERE address = 'staging.t'")
}

func TestFailuresFollowTheReferencedTable(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		const references = "references {\n table = staging.u\n on = t.g == u.g\n}"
		p := harness.NewProject(t, w,
			harness.Staging("t", `"id"`),
			harness.Staging("u", `"g"`),
			namedCheck("now", "staging.t", warnOnly, references),
			namedCheck("ever", "staging.t", warnOnly, `over = "history"`, references))
		p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,2", "D,2024-01-20,9,9")
		p.File("u-1.csv", harness.CounterHeader, "I,2024-01-01,0,1", "D,2024-01-02,0,9")
		p.Apply()
		p.File("u-2.csv", harness.CounterHeader, "I,2024-01-03,0,2", "D,2024-01-04,0,9")
		p.Apply()
		p.ExpectOpenFailures("staging.t ever failed 1 since 1")
		p.File("u-3.csv", harness.CounterHeader, "D,2024-01-05,0,1", "D,2024-01-06,0,9")
		p.Apply()
		p.ExpectOpenFailures("staging.t ever failed 2 since 1", "staging.t now failed 1 since 3")
		p.ExpectChecks("ever failed 2", "now failed 1")
	})
}

func TestFailuresFollowTheDate(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`),
		harness.Check("staging.t", "assert = due != today()", warnOnly))
	p.File("t-1.csv", "_op,_time,id,due", "I,2024-01-01,1,2024-01-03")
	applyOn := func(day int) {
		p.Options.Today = *harness.Day(day)
		p.Apply()
	}
	applyOn(2)
	p.ExpectOpenFailures()
	applyOn(3)
	p.ExpectOpenFailures("staging.t c failed 1 since 2")
	p.ExpectChecks("c failed 1")
	applyOn(4)
	p.ExpectOpenFailures()
}

func TestOnlyAnOpenFailureCostsAScan(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB,
		harness.Staging("t", `"id"`),
		harness.Check("staging.t", "assert = g != 4711", warnOnly))
	expectScans := func(file, change string, want int32) {
		t.Helper()
		var scans atomic.Int32
		p.Spy = &harness.Spy{Before: func(statement string) (string, error) {
			if strings.Contains(statement, "4711") && strings.Contains(statement, `"staging"."t"`) {
				scans.Add(1)
			}
			return statement, nil
		}}
		p.File(file, harness.CounterHeader, change)
		p.Apply()
		if got := scans.Load(); got != want {
			t.Errorf("after %s the check read the table %d times, want %d", change, got, want)
		}
	}
	p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1")
	p.Apply()
	expectScans("t-2.csv", "I,2024-01-02,2,2", 0)
	expectScans("t-3.csv", "I,2024-01-03,3,4711", 0)
	expectScans("t-4.csv", "U,2024-01-04,3,3", 1)
	expectScans("t-5.csv", "I,2024-01-05,4,4", 0)
}

func TestFailuresAreRestored(t *testing.T) {
	t.Parallel()
	blocks := []string{
		harness.Staging("t", `"id"`),
		harness.Check("staging.t", "assert = g > 1", warnOnly),
		harness.Counted,
		namedCheck("e", "serving.s", "assert = n > 1"),
	}
	p := harness.NewProject(t, harness.DuckDB, blocks...)
	p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1")
	p.Fails(`check "e" fails`)
	dir, restored := t.TempDir(), harness.NewProject(t, harness.DuckDB, blocks...)
	p.Open(warehouse.Write, func(opened *executor.Project) {
		_, err := opened.Backup(context.Background(), dir)
		p.Must(err)
	})
	restored.Open(warehouse.Write, func(opened *executor.Project) {
		_, err := opened.Restore(context.Background(), dir, executor.RestoreOptions{})
		p.Must(err)
	})
	restored.ExpectOpenFailures("serving.s e rejected 1 since 1", "staging.t c failed 1 since 1")
	restored.Expect(checkResults, "1,staging.t,c,warn,failed,1,1", "1,serving.s,e,error,rejected,1,1")
}

func TestStatusAndCheckNeedNoRightOnTheResults(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Postgres,
		harness.Staging("t", `"id"`),
		harness.Check("staging.t", "assert = g > 1", warnOnly))
	p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1")
	p.Apply()
	db := p.Postgres
	role := db.Name + "_monitor"
	db.AsSuperuser(strings.ReplaceAll(`CREATE ROLE $role LOGIN PASSWORD 'monitor-password';
ALTER ROLE $role SET default_transaction_read_only = on;
GRANT USAGE ON SCHEMA _chronoform, staging TO $role;
GRANT SELECT ON ALL TABLES IN SCHEMA _chronoform, staging TO $role;
REVOKE SELECT ON _chronoform.check_results, _chronoform.check_rejections FROM $role`, "$role", role))
	address, err := url.Parse(db.URL())
	p.Must(err)
	address.User = url.UserPassword(role, "monitor-password")
	p.UsePostgresAt(address.String())
	harness.Contains(t, p.ExpectOpenFailures("staging.t c failed 1 since 1"), "check_rejections", "needs SELECT")
	p.ExpectChecks("c failed 1")
}
