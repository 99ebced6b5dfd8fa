package executor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/state"
)

// expectViolations applies, and checks the status and each failed check's count and samples. In the samples, "01-02"
// is 2 January 2024.
func expectViolations(p *harness.Project, status state.Status, want ...string) harness.Outcome {
	p.T.Helper()
	o := p.TryApply()
	p.Must(o.Err)
	shorten := strings.NewReplacer("2024-", "", " 00:00:00", "")
	var got []string
	for _, v := range o.Violations {
		var samples []string
		for _, sample := range v.Samples {
			samples = append(samples, shorten.Replace(harness.RowText(sample)))
		}
		got = append(got, fmt.Sprintf("%d: %s", v.Rows, strings.Join(samples, " ")))
	}
	if o.Status != status || !slices.Equal(got, want) {
		p.T.Fatalf("the apply has %s with %q, want %s with %q: %+v", o.Status, got, status, want, o.Steps)
	}
	return o
}

func TestFailedCheckHoldsTheTableUntilTheDataIsMended(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w,
			harness.Staging("t", `"id"`),
			harness.Counted,
			harness.Check("staging.t", "assert = g > 0"))
		p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,")
		p.Apply()
		p.File("t-2.csv", harness.CounterHeader, "U,2024-01-02,1,-1", "I,2024-01-02,3,1")
		o := expectViolations(p, state.Failed, "1: 1,-1,01-02")
		if o.Step("staging.t").Error != `check "c" fails for 1 row` || o.Step("serving.s").Status != state.Skipped {
			t.Errorf("%+v", o.Steps)
		}
		p.ExpectTimeline("staging.t", "1,1,01-01,open", "2,,01-01,open")
		p.Expect("SELECT count(*) FROM changes.t", "4")

		// The check stops a rebuild too, with the same columns and with others.
		p.Define(
			harness.Staging("t", `"id"`),
			harness.Counted,
			harness.Check("staging.t", "assert = g > 0"),
			`settings { granularity = "day" }`)
		expectViolations(p, state.Failed, "1: 1,-1,01-02")
		p.File("t-3.csv", harness.CounterHeader+",more", "I,2024-01-03,4,1,x")
		expectViolations(p, state.Failed, "1: 1,-1,01-02")
		p.ExpectTimeline("staging.t", "1,1,01-01,open", "2,,01-01,open")
		p.Expect("SELECT table_name FROM information_schema.tables WHERE lower(table_name) LIKE 'draft%'")

		p.File("t-4.csv", harness.CounterHeader+",more", "U,2024-01-04,1,1,x")
		expectViolations(p, state.Succeeded)
		p.ExpectFresh("staging.t", "serving.s")
	})
}

func TestNewCheckSeesAllRowsAndLaterOnlyChangedOnes(t *testing.T) {
	t.Parallel()
	p := harness.NewCounter(t, harness.DuckDB)
	p.Apply()
	define := func(lines ...string) {
		p.Define(harness.Staging("t", `"id"`), harness.Counted, harness.Check("serving.s", lines...))
	}
	define("assert = n < 2", `over = "history"`)
	harness.ExpectActions(t, expectViolations(p, state.Failed, "1: 1,2,01-01").Plan, "alter s")
	define("assert = n < 2", `over = "history"`, `since = "2024-01-02"`)
	expectViolations(p, state.Succeeded)

	define("assert = g > 2", `severity = "warn"`)
	expectViolations(p, state.Succeeded, "2: 1,01-02 2,01-02")
	expectViolations(p, state.Succeeded)
	p.File("t-3.csv", harness.CounterHeader, "I,2024-01-03,3,0", "I,2024-01-03,4,-1", "U,2024-01-04,4,3")
	expectViolations(p, state.Succeeded, "1: 0,01-03")
	define("assert = g > 2")
	expectViolations(p, state.Failed, "3: 0,01-03 1,01-02 2,01-02")
}

func TestUniqueCheck(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		define := func(over string) []string {
			return []string{
				harness.Staging("t", `"id"`),
				harness.Check("staging.t", "unique = [g]", `over = "`+over+`"`, `severity = "warn"`),
			}
		}
		p := harness.NewProject(t, w, define("current")...)
		p.File("t-1.csv",
			harness.CounterHeader,
			"I,2024-01-01,1,1",
			"I,2024-01-01,2,",
			"I,2024-01-01,3,",
			"I,2024-01-02,4,1",
			"U,2024-01-03,4,4")
		expectViolations(p, state.Succeeded)
		p.File("t-2.csv", harness.CounterHeader, "I,2024-01-04,5,4", "D,2024-01-05,1,", "I,2024-01-05,6,1")
		expectViolations(p, state.Succeeded, "2: 4,4,01-03 5,4,01-04")
		p.Define(define("history")...)
		expectViolations(p, state.Succeeded, "4: 1,1,01-01 4,1,01-02 4,4,01-03 5,4,01-04")
		p.File("t-3.csv",
			harness.CounterHeader,
			"I,2024-01-06,7,7",
			"D,2024-01-07,7,",
			"I,2024-01-07,8,7",
			"I,2024-01-08,9,7",
			"D,2024-01-09,9,")
		expectViolations(p, state.Succeeded, "2: 8,7,01-07 9,7,01-08")
	})
}

func TestReferencesCheck(t *testing.T) {
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		define := func(lines ...string) []string {
			return []string{
				harness.Staging("t", `"id"`),
				harness.Staging("u", `"g"`),
				harness.Counted,
				harness.Check("staging.t", append(lines, "references {\n table = staging.u\n on = t.g == u.g\n}")...),
			}
		}
		p := harness.NewProject(t, w, define()...)
		tick := func(table, day string) {
			p.File(table+"-tick-"+day+".csv", harness.CounterHeader, "D,2024-01-"+day+",99,99")
		}
		p.File("t-1.csv", harness.CounterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,", "I,2024-01-03,3,3")
		p.File("u-1.csv", harness.CounterHeader, "I,2024-01-01,0,1")
		tick("u", "02")
		tick("t", "20")
		warnings := expectViolations(p, state.Succeeded).Warnings
		harness.Contains(t, fmt.Sprint(warnings),
			"no match for 1 new row, but cannot judge until staging.u is complete past 2024-01-01 23:59:59")

		p.File("u-2.csv", harness.CounterHeader, "I,2024-01-04,0,3")
		tick("u", "05")
		expectViolations(p, state.Succeeded)
		p.File("u-3.csv", harness.CounterHeader, "D,2024-01-06,0,1")
		tick("u", "07")
		o := expectViolations(p, state.Failed, "1: 1,1")
		harness.Contains(t, o.Step("staging.t").Error, "at 2024-01-06 23:59:59")
		p.File("u-4.csv", harness.CounterHeader, "I,2024-01-08,0,1")
		tick("u", "09")
		expectViolations(p, state.Succeeded)

		p.Define(define(`over = "history"`)...)
		expectViolations(p, state.Failed, "2: 1,1,01-06 3,3,01-03")
		p.Define(define(`over = "history"`, `since = "2024-01-08"`)...)
		expectViolations(p, state.Succeeded)
		p.File("u-late.csv", harness.CounterHeader, "D,2024-01-08 10:00:00,0,3", "I,2024-01-08 11:00:00,0,3")
		expectViolations(p, state.Failed, "1: 3,3,01-08 10:00:00")
	})
}

func TestTableCanReferenceItself(t *testing.T) {
	const references = `references {
  table = staging.t
  as    = "boss"
  on    = t.g == boss.id && boss.id != t.id
}`
	harness.OnEachWarehouseInSoak(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("t", `"id"`), harness.Check("staging.t", references))
		p.File("t-1.csv",
			harness.CounterHeader,
			"I,2024-01-01,1,",
			"I,2024-01-01,2,1",
			"I,2024-01-01,3,3",
			"D,2024-01-02,9,")
		expectViolations(p, state.Failed, "1: 3,3")
		p.Expect("SELECT table_name FROM information_schema.tables WHERE lower(table_schema) = 'staging'")
	})
}
