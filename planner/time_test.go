package planner_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

// on makes the next plans and applies take place on a date.
func on(p *harness.Project, date string) *harness.Project {
	var err error
	p.Options.Today, err = time.Parse(time.DateOnly, date)
	p.Must(err)
	return p
}

var (
	dueDates = harness.Staging("t", `"id"`)
	overdue  = harness.Serving("select", "x", "from = staging.t", "columns = { late = due < today() }")
)

func newDueProject(t *testing.T, w harness.Warehouse, blocks ...string) *harness.Project {
	p := harness.NewProject(t, w, append(blocks, dueDates)...)
	p.File("t-1.csv", "_op,_time,id,due",
		"I,2024-03-28,1,2024-03-01", "I,2024-03-28,2,2024-03-29",
		"I,2024-03-28,3,2024-03-31", "I,2024-03-28,4,2024-05-01")
	return p
}

func TestNewDayChangesOnlyTheRowsThatTurn(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := newDueProject(t, w, overdue, `settings { calendar_timezone = "Europe/Berlin" }`)
		on(p, "2024-03-28").Apply()
		harness.ExpectActions(t, p.Apply().Plan, "")

		t.Log("Skipped days are filled in at their own midnights, across a change of the clocks.")
		o := on(p, "2024-04-02").ApplyWith(planner.Request{DataOnly: true})
		change, step := harness.Change(o.Plan, "serving.x"), o.Step("serving.x")
		if change.Reason != "a new day has begun" || change.Restates || step.Keys != 2 || step.Inserted != 4 {
			t.Errorf("the plan says %q, restates is %t, and the counts are %+v",
				change.Reason, change.Restates, step.Counts)
		}
		rows := []string{
			"1,true,03-28,open",
			"2,false,03-28,03-29 23:00:00", "2,true,03-29 23:00:00,open",
			"3,false,03-28,03-31 22:00:00", "3,true,03-31 22:00:00,open",
			"4,false,03-28,open",
		}
		p.ExpectTimeline("serving.x", rows...)

		t.Log("A clock that steps back takes nothing away, not even in a rebuild.")
		harness.ExpectActions(t, on(p, "2024-03-29").Apply().Plan, "")
		p.ApplyWith(planner.Request{Rebuild: harness.Addresses("serving.x")})
		p.ExpectTimeline("serving.x", rows...)
		p.ExpectFindings("")

		t.Log("A date that was recorded by mistake can be taken back by hand.")
		p.ByHand("UPDATE _chronoform.dates SET today = first_run")
		p.Apply()
		p.Expect("SELECT id FROM serving.x WHERE late", "1")
	})
}

func TestEditOnANewDayReachesTheReadersThatItSpares(t *testing.T) {
	t.Parallel()
	reader := harness.Serving("aggregate", "y", "from = serving.x", "where = late", "columns = { n = count() }")
	p := newDueProject(t, harness.DuckDB, overdue, reader)
	on(p, "2024-03-28").Apply()
	p.Define(dueDates, reader, strings.Replace(overdue, "late =", "due = due, late =", 1))
	harness.ExpectActions(t, on(p, "2024-04-02").Apply().Plan, "rebuild x, refresh y")
	p.ExpectTimeline("serving.y", "0,0001-01-01,03-28", "1,03-28,03-30", "2,03-30,04-01", "3,04-01,open")
}

func TestNewTimeZoneRebuildsWhatReadsToday(t *testing.T) {
	t.Parallel()
	p := newDueProject(t, harness.DuckDB, overdue)
	on(p, "2024-03-30").Apply()
	p.Define(dueDates, overdue, `settings { calendar_timezone = "Asia/Kolkata" }`)
	harness.ExpectActions(t, p.ApplyWith(planner.Request{DataOnly: true}).Plan, "")
	harness.Contains(t, harness.Change(p.Apply().Plan, "serving.x").Reason, "calendar_timezone changed")
	p.Expect("SELECT active_from::varchar FROM serving.x WHERE id = 2 AND late", "2024-03-29 18:30:00")
}

func TestPlanTellsWhatADailyValueCosts(t *testing.T) {
	t.Parallel()
	aged := "with aged as (select id, current_date - due as age from t) "
	p := newDueProject(t, harness.DuckDB,
		sqlBlock("daily", aged+"from aged"), sqlBlock("banded", aged+"select id, age > 30 as old from aged"))
	made, _ := on(p, "2024-04-06").Plan()
	notes := func(name string) string { return fmt.Sprint(harness.Change(made, "serving."+name).Notes) }
	harness.Contains(t, notes("daily"), "a version for each day (10 days so far)")
	if strings.Contains(notes("banded"), "each day") {
		t.Error("a comparison is computed for each day:", notes("banded"))
	}
}

func TestVersionsOfADailyValue(t *testing.T) {
	t.Parallel()
	p := newDueProject(t, harness.DuckDB, harness.Serving("versions", "x", "from = staging.t", "where = id == 2",
		`columns = { age = date_diff("day", due, today()) }`))
	on(p, "2024-03-28").Apply()
	on(p, "2024-03-30").Apply()
	p.Expect("SELECT age, day(valid_from), day(valid_to) FROM x", "-1,28,29", "0,29,30", "1,30,31")
}

func TestCheckWithTodayRunsAgainOnANewDay(t *testing.T) {
	t.Parallel()
	p := newDueProject(t, harness.DuckDB,
		"check \"recent\" {\n table = staging.t\n assert = date_diff(\"day\", due, today()) <= 30\n}")
	on(p, "2024-03-30").Apply()
	harness.ExpectActions(t, p.Apply().Plan, "")
	harness.ExpectActions(t, on(p, "2024-03-31").Apply().Plan, "refresh t")
	on(p, "2024-04-01").Fails(`check "recent" fails for 1 row`)
	p.Fails(`check "recent" fails for 1 row`)
}

func TestDateOutsideTheCalendarIsRefused(t *testing.T) {
	t.Parallel()
	on(newDueProject(t, harness.DuckDB, overdue), "2204-03-30").Refused("CHRONOFORM_TODAY", "2099")
}

func TestLateChangeOfADimensionCorrectsTheFactsOfItsTime(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		p := harness.NewProject(t, w, harness.Staging("c", `"k"`), harness.Staging("f", `"id"`),
			harness.Serving("versions", "dim", "from = staging.c", "columns = [land]"),
			sqlBlock("x", "select id, land from f left join c at (timestamp => f.day) using (k)"))
		p.File("c-1.csv", "_op,_time,k,land,phone",
			"I,2024-01-01,1,DE,1", "U,2024-01-02,1,DE,2", "D,2024-01-06,1,,", "I,2024-01-08,1,DE,2")
		p.File("f-1.csv", "_op,_time,id,k,day",
			"I,2024-01-09,1,1,2024-01-02", "I,2024-01-09,2,1,2024-01-05", "I,2024-01-09,3,1,2024-01-07",
			"I,2024-01-09,4,1,2024-01-20")
		p.Apply()
		const versions = "SELECT land, valid_from::date::varchar, valid_to::date::varchar FROM dim"
		p.Expect(versions, "DE,2024-01-01,2024-01-06", "DE,2024-01-08,9999-12-31")
		p.Expect("SELECT version_id = sha256('1:110:2024-01-01') FROM dim ORDER BY valid_from", "true", "false")

		p.File("c-2.csv", "_op,_time,k,land,phone", "U,2024-01-04,1,AT,2", "U,2024-01-15,1,CH,2", "U,2024-01-25,1,FR,2")
		p.Apply()
		p.ExpectTimeline("serving.x",
			"1,DE,01-09,open", "2,AT,01-09,open", "3,,01-09,open", "4,DE,01-09,01-15", "4,CH,01-15,open")

		t.Log("A new column cuts the dimension's versions elsewhere, which the join must not notice.")
		p.File("c-3.csv", "_op,_time,k,land,phone,fax", "U,2024-01-16,1,CH,2,7")
		p.Apply()
		p.ExpectNoAlarm()
		p.Expect("SELECT land FROM x WHERE id = 4", "CH")
	})
}

func TestTableAtADateKeepsItsKey(t *testing.T) {
	t.Parallel()
	p := newDueProject(t, harness.DuckDB, sqlBlock("x", "select id from t at (timestamp => current_date - 1)"))
	p.File("t-2.csv", "_op,_time,id,due", "U,2024-03-30,1,2024-03-02", "D,2024-03-30,2,")
	on(p, "2024-04-02").Apply()
	p.ExpectTimeline("serving.x", "1,03-29,open", "2,03-29,03-31", "3,03-29,open", "4,03-29,open")
}

func TestErrorsOfTimeAsData(t *testing.T) {
	t.Parallel()
	joined := func(kind, at string) string {
		return harness.Serving("join", "x", "from = staging.orders",
			fmt.Sprintf("join %q {\ntable = staging.lines\non = orders.id == lines.order_id\nat = %s\n}", kind, at))
	}
	versions := func(columns string) string {
		return harness.Serving("versions", "x", "from = staging.orders", "columns = "+columns)
	}
	const overHistory = "«check \"c\"» {\ntable = staging.orders\nassert = day <= today()\nover = \"history\"\n}"
	for marked, want := range map[string]string{
		joined("left", "«orders.net»"):                   "at needs a date or timestamp",
		joined("full", "«orders.day»"):                   "Full join with at",
		versions("{ «valid_from» = day }"):               "adds its own valid_from",
		versions("{ d = «today(1)» }"):                   "Call it as today()",
		overHistory:                                      "today() in a check over history",
		`settings { calendar_timezone = «"Mars/Base"» }`: "is not a time zone",
	} {
		expectError(t, marked, want)
	}
}
