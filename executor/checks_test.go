package executor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

func check(table string, lines ...string) string {
	return "check \"c\" {\n table = " + table + "\n" + strings.Join(lines, "\n") + "\n}\n"
}

// expectViolations applies, and checks the status and each failed check's count and samples.
func (p *project) expectViolations(status state.Status, want ...string) outcome {
	p.t.Helper()
	o := p.try(context.Background(), planner.Request{})
	p.must(o.err)
	var got []string
	for _, v := range o.Violations {
		var samples table
		for _, sample := range v.Samples {
			p.must(samples.Row(sample))
		}
		got = append(got, strings.NewReplacer("2024-", "", " 00:00:00", "").Replace(fmt.Sprintf("%d: %s", v.Rows, strings.Join(samples.rows, " "))))
	}
	if o.Status != status || fmt.Sprint(got) != fmt.Sprint(want) {
		p.t.Fatalf("the apply has %s with %q, want %s with %q: %+v", o.Status, got, status, want, o.Steps)
	}
	return o
}

const counterHeader = "_op,_time,id,g"

func TestFailedCheckHoldsTheTableUntilTheDataIsMended(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`), counted, check("staging.t", "assert = g > 0"))
	p.file("t-1.csv", counterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,")
	p.apply()
	p.file("t-2.csv", counterHeader, "U,2024-01-02,1,-1", "I,2024-01-02,3,1")
	o := p.expectViolations(state.Failed, "1: 1,-1,01-02")
	if o.step("staging.t").Error != `check "c" fails for 1 row` || o.step("serving.s").Status != state.Skipped {
		t.Errorf("%+v", o.Steps)
	}
	p.expectTimeline("staging.t", "1,1,01-01,open", "2,,01-01,open")
	p.expect("SELECT count(*) FROM changes.t", "4")

	// A rebuild is held too, with the same columns and with others.
	p.define(staging("t", `"id"`), counted, check("staging.t", "assert = g > 0"), `settings { granularity = "day" }`)
	p.expectViolations(state.Failed, "1: 1,-1,01-02")
	p.file("t-3.csv", counterHeader+",more", "I,2024-01-03,4,1,x")
	p.expectViolations(state.Failed, "1: 1,-1,01-02")
	p.expectTimeline("staging.t", "1,1,01-01,open", "2,,01-01,open")
	p.expect("SELECT table_name FROM information_schema.tables WHERE lower(table_name) LIKE 'draft%'")

	p.file("t-4.csv", counterHeader+",more", "U,2024-01-04,1,1,x")
	p.expectViolations(state.Succeeded)
	p.expectFresh("staging.t", "serving.s")
}

func TestNewCheckSeesAllRowsAndLaterOnlyChangedOnes(t *testing.T) {
	t.Parallel()
	p := newCounter(t)
	p.apply()
	define := func(lines ...string) { p.define(staging("t", `"id"`), counted, check("serving.s", lines...)) }
	define("assert = n < 2", `over = "history"`)
	expectActions(t, p.expectViolations(state.Failed, "1: 1,2,01-01").plan, "alter s")
	define("assert = n < 2", `over = "history"`, `since = "2024-01-02"`)
	p.expectViolations(state.Succeeded)

	define("assert = g > 2", `severity = "warn"`)
	p.expectViolations(state.Succeeded, "2: 1,01-02 2,01-02")
	p.expectViolations(state.Succeeded)
	p.file("t-3.csv", counterHeader, "I,2024-01-03,3,0", "I,2024-01-03,4,-1", "U,2024-01-04,4,3")
	p.expectViolations(state.Succeeded, "1: 0,01-03")
	define("assert = g > 2")
	p.expectViolations(state.Failed, "3: 0,01-03 1,01-02 2,01-02")
}

func TestUniqueCheck(t *testing.T) {
	t.Parallel()
	define := func(over string) []string {
		return []string{staging("t", `"id"`), check("staging.t", "unique = [g]", `over = "`+over+`"`, `severity = "warn"`)}
	}
	p := newProject(t, define("current")...)
	p.file("t-1.csv", counterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,", "I,2024-01-01,3,", "I,2024-01-02,4,1", "U,2024-01-03,4,4")
	p.expectViolations(state.Succeeded)
	p.file("t-2.csv", counterHeader, "I,2024-01-04,5,4", "D,2024-01-05,1,", "I,2024-01-05,6,1")
	p.expectViolations(state.Succeeded, "2: 4,4,01-03 5,4,01-04")
	p.define(define("history")...)
	p.expectViolations(state.Succeeded, "4: 1,1,01-01 4,1,01-02 4,4,01-03 5,4,01-04")
	p.file("t-3.csv", counterHeader, "I,2024-01-06,7,7", "D,2024-01-07,7,", "I,2024-01-07,8,7", "I,2024-01-08,9,7", "D,2024-01-09,9,")
	p.expectViolations(state.Succeeded, "2: 8,7,01-07 9,7,01-08")
}

func TestReferencesCheck(t *testing.T) {
	t.Parallel()
	define := func(lines ...string) []string {
		return []string{staging("t", `"id"`), staging("u", `"g"`), counted, check("staging.t", append(lines, "references {\n table = staging.u\n on = t.g == u.g\n}")...)}
	}
	p := newProject(t, define()...)
	tick := func(table, day string) { p.file(table+"-tick-"+day+".csv", counterHeader, "D,2024-01-"+day+",99,99") }
	p.file("t-1.csv", counterHeader, "I,2024-01-01,1,1", "I,2024-01-01,2,", "I,2024-01-03,3,3")
	p.file("u-1.csv", counterHeader, "I,2024-01-01,0,1")
	tick("u", "02")
	tick("t", "20")
	contains(t, fmt.Sprint(p.expectViolations(state.Succeeded).Warnings), "no match for 1 new row, but cannot judge until staging.u is complete past 2024-01-01 23:59:59")

	p.file("u-2.csv", counterHeader, "I,2024-01-04,0,3")
	tick("u", "05")
	p.expectViolations(state.Succeeded)
	p.file("u-3.csv", counterHeader, "D,2024-01-06,0,1")
	tick("u", "07")
	o := p.expectViolations(state.Failed, "1: 1,1")
	contains(t, o.step("staging.t").Error, "at 2024-01-06 23:59:59")
	p.file("u-4.csv", counterHeader, "I,2024-01-08,0,1")
	tick("u", "09")
	p.expectViolations(state.Succeeded)

	p.define(define(`over = "history"`)...)
	p.expectViolations(state.Failed, "2: 1,1,01-06 3,3,01-03")
	p.define(define(`over = "history"`, `since = "2024-01-08"`)...)
	p.expectViolations(state.Succeeded)
	p.file("u-late.csv", counterHeader, "D,2024-01-08 10:00:00,0,3", "I,2024-01-08 11:00:00,0,3")
	p.expectViolations(state.Failed, "1: 3,3,01-08 10:00:00")
}

func TestTableCanReferenceItself(t *testing.T) {
	t.Parallel()
	p := newProject(t, staging("t", `"id"`), check("staging.t", "references {\n table = staging.t\n as = \"boss\"\n on = t.g == boss.id && boss.id != t.id\n}"))
	p.file("t-1.csv", counterHeader, "I,2024-01-01,1,", "I,2024-01-01,2,1", "I,2024-01-01,3,3", "D,2024-01-02,9,")
	p.expectViolations(state.Failed, "1: 3,3")
	p.expect("SELECT table_name FROM information_schema.tables WHERE lower(table_schema) = 'staging'")
}
