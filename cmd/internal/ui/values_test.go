package ui_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
)

func TestRowsAreFoundAndShownAsTheyAre(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`, `format { null = "" }`),
		harness.Serving("sql", "bare", `query = "select v from t"`))
	long := strings.Repeat("é", 5000)
	p.File("t-1.csv", "_op,_time,id,v",
		"I,2024-01-01,1,a", `I,2024-01-01,2,"""a"""`, "I,2024-01-01,3,NULL", "I,2024-01-01,4,",
		"I,2024-01-01,5,"+long+"old", "U,2024-01-02,5,"+long+"new", "D,2024-01-03,1,a")
	p.Apply()
	s := serve(p)

	for value, want := range map[string]string{"a": "1,a", `"a"`: `2,"""a"""`, `"NULL"`: "3,NULL", "NULL": "4,"} {
		const path = "rows.csv?table=t&at=2024-01-02+00:00:00+UTC&column=v&comparison=is&value="
		expectInOrder(t, strings.Fields(s.get(t, path+url.QueryEscape(value)).body)[1:], want)
	}
	for filter, want := range map[string]string{
		"column=id&comparison=is&value=":              "is not a bigint",
		"column=id&comparison=is+at+least&value=NULL": "no value is at least NULL",
		"column=&comparison=is&value=a":               "has no column",
	} {
		s.get(t, "rows?table=t&"+filter).expect(t, http.StatusBadRequest, want)
	}

	for _, path := range []string{"compare?table=t&from=2024-01-01", "row?table=t&key=5"} {
		harness.Contains(t, s.read(t, path), long[:40]+"old "+long[:40]+"new")
	}
	harness.Contains(t, s.read(t, "about?table=bare"), "Key id hidden")
	harness.Contains(t, s.read(t, "row?table=bare&key=1"),
		"In the graph id 1 This row was deleted at 2024-01-03 00:00:00 UTC.",
		"delete committed 2024-01-03 00:00:00 UTC, in run 1: t-1.csv row 7")
	harness.Contains(t, s.read(t, "row?table=t&key=1&at=2024-02-01"),
		"There was no such row at 2024-02-01 00:00:00 UTC.", "its later rows may still change")
}

func TestChangesByDayReachPastTheSourcesLastChange(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, `settings { granularity = "day" }`, harness.Staging("t", `"id"`),
		harness.Serving("sql", "due", `query = "select id from t where day <= current_date"`))
	p.File("t-1.csv", "_op,_time,id,day", "I,2024-01-01 10:00:00,1,2024-01-09")
	p.Options.Today = *harness.Day(9)
	p.Apply()
	s := serve(p)
	lastInsert := "inserts" + strings.Repeat(" |", 14) + " 1 |"
	harness.Contains(t, s.read(t, "quality?table=t"), "Jan 2 | staging.t | "+lastInsert)
	harness.Contains(t, s.read(t, "quality?table=due"), "Jan 9 | serving.due | "+lastInsert)
}

func TestCompareShowsTheChangesOfAWideTableFirst(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.DuckDB, harness.Staging("t", `"id"`))
	same := strings.Repeat("x,", 10)
	p.File("t-1.csv", "_op,_time,id,a,b,c,d,e,f,g,h,i,j,k", "I,2024-01-01,1,"+same+"old", "U,2024-01-02,1,"+same+"new")
	p.Apply()
	page := serve(p).read(t, "compare?table=t&from=2024-01-01")
	harness.Contains(t, page, "Change | id | k | a | b", "changed | 1 | old new | x")
}
