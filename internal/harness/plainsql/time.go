package plainsql

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chronoform/chronoform/planner/dialect"
)

// This file has what it takes to judge versions, at and today(). A query's reference says the same in plain SQL, over
// the rows that each table had at each tick so far.

// DatedTicks is how many ticks of a dated history are worth comparing. Its changes end long before.
const DatedTicks = 18

// RandomDatedHistory returns facts and a dimension whose ticks are half a day long, and whose runs are on random days.
// Each change ties with another in its tick. A fact's time may be NULL, lie on a tick or beside one, or be far off.
//
//	facts: id, k bigint, happened timestamp, due date, n bigint
//	dims:  k bigint, name text, grade bigint
func RandomDatedHistory(t testing.TB, seed int) *History {
	g := generator{History: NewHistory(t), random: rand.New(rand.NewPCG(uint64(seed), 2))}
	g.tick = 12 * time.Hour
	g.hasTies = true
	for range Runs {
		g.days = append(g.days, Start.AddDate(0, 0, g.random.IntN(9)))
	}
	quoted := func(at time.Time) string { return "'" + at.Format("2006-01-02 15:04:05.999") + "'" }
	times := []string{"NULL", "NULL", "'1990-01-01'", "'2030-01-01'", "'9999-12-31 23:59:59.5'"}
	dates := []string{"NULL", "'2023-10-31'", "'2023-11-30'", "'2023-12-03'", "'2024-02-02'", "'9999-12-01'"}
	for tick := -1; tick < Ticks; tick++ {
		at := g.instant(tick)
		times = append(times, quoted(at), quoted(at.Add(-500*time.Millisecond)), quoted(at.Add(-time.Second)))
		dates = append(dates, "'"+Start.AddDate(0, 0, tick).Format(time.DateOnly)+"'")
	}
	g.add("facts", 1, "id BIGINT, k BIGINT, happened TIMESTAMP, due DATE, n BIGINT",
		g.or("1", "2", "3", "4", "5", "6", "7", "8"), g.or("NULL", "1", "1", "2", "2", "3"),
		g.or(times...), g.or(dates...), g.or("NULL", "0", "2", "4000000000"))
	g.add("dims", 1, "k BIGINT, name VARCHAR, grade BIGINT",
		g.or("1", "2", "3"), g.or("NULL", "'x'", "'y'"), g.or("1", "2"))
	return g.History
}

func (h *History) instant(tick int) time.Time { return Start.Add(time.Duration(tick) * h.tick) }

// showPast fills past.<name> with each table's rows at each tick up to the one that is shown. They have the tick's
// instant in _at. The macro shown_at(x) gives the _at that holds for a time, which it rounds up to a second.
func (h *History) showPast() {
	h.t.Helper()
	start, length := dialect.Timestamp(Start), int(h.tick.Seconds())
	script := fmt.Sprintf(`CREATE SCHEMA IF NOT EXISTS past;
CREATE OR REPLACE MACRO shown_at(x) AS CASE WHEN x IS NOT NULL THEN
  %[1]s + to_seconds(least(floor(ceil(epoch(x::TIMESTAMP - %[1]s)) / %[2]d), %[3]d) * %[2]d) END;`,
		start, length, h.shown.tick)
	for _, t := range h.tables {
		script += fmt.Sprintf(`CREATE OR REPLACE TABLE past.%[1]s AS
SELECT * EXCLUDE (_op, _tick, _run, _now), %[2]s + to_seconds(_now * %[3]d) AS _at
FROM (FROM log.%[1]s JOIN range(%[4]d + 1) t(_now) ON _tick <= _now WHERE _run <= %[5]d
  QUALIFY row_number() OVER (PARTITION BY _now, %[6]s ORDER BY _tick DESC) = 1)
WHERE _op <> 'D';`, t.name, start, length, h.shown.tick, h.shown.run, strings.Join(t.key, ", "))
	}
	h.Exec(script)
}

// withDate puts the date of the shown tick in the place of current_date. That stands still before the first change of
// the tables that the query names, and after the latest day of a run.
func (h *History) withDate(query string) string {
	if !strings.Contains(query, "current_date") {
		return query
	}
	last := h.days[0]
	for _, day := range h.days[:h.shown.run+1] {
		if day.After(last) {
			last = day
		}
	}
	var changes []string
	for _, t := range h.tables {
		if regexp.MustCompile(`\b` + t.name + `\b`).MatchString(query) {
			first := fmt.Sprintf("(SELECT %s + to_seconds(min(_tick) * %d) FROM log.%s WHERE _run <= %d)",
				dialect.Timestamp(Start), int(h.tick.Seconds()), t.name, h.shown.run)
			changes = append(changes, first)
		}
	}
	if changes == nil {
		changes = []string{dialect.Timestamp(h.days[0])}
	}
	date, err := h.Answer(fmt.Sprintf("SELECT least(greatest(%s, least(%s)), %s)::DATE",
		dialect.Timestamp(h.instant(h.shown.tick)), strings.Join(changes, ", "), dialect.Timestamp(last)))
	h.must(err)
	return strings.ReplaceAll(query, "current_date", "DATE '"+date[0][0].String+"'")
}
