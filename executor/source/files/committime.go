package files

import (
	"fmt"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
)

const (
	// furthestAhead allows for a wrong clock or zone. A later time would hold up all changes of its key.
	furthestAhead = 24 * time.Hour

	// A commit time may have more digits than a timestamp holds.
	commitClock = `[ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?`
	localTime   = dialect.DatePattern + `(` + commitClock + `)?`
	zonedTime   = dialect.DatePattern + commitClock + `(` + dialect.ZonePattern + `| UTC)`
)

var microsecondsIn = map[string]int{"second": 1e6, "millisecond": 1e3, "microsecond": 1}

// setClock records the column of the commit time. The unit is what it counts since 1970, or empty if it is no count.
func (l *layout) setClock(c *column, unit string) {
	clock := *c
	clock.isClock = true
	l.clock = &clock
	if unit == "" {
		return
	}
	clock.raw = false
	count := onlyIf(fullMatch("trim("+c.text()+")", `\d+(\.\d+)?`), c.text())
	microseconds := fmt.Sprintf("ceil(TRY_CAST(%s AS DECIMAL(28, 9)) * %d)", count, microsecondsIn[unit])
	l.time = "make_timestamp(TRY_CAST(" + microseconds + " AS BIGINT))"
	l.addCheck(check{
		condition: "year(_time) = 1970",
		column:    c,
		summary:   "Commit time in 1970",
		detail:    "is in 1970 if it counts " + unit + "s. Correct time_unit, or the file.",
	})
}

// readCommitTime sets the SQL of the commit time in UTC, and adds its checks. Zone is for times that name none.
func (l *layout) readCommitTime(zone string, now time.Time) {
	if l.clock == nil {
		return
	}
	l.addCheck(check{
		condition: "_time IS NULL OR _time < " + dialect.Timestamp(timeline.Beginning),
		column:    l.clock,
		summary:   "Unreadable commit time",
		detail: "is not a time. Write 2024-01-31 10:00:00, with a fraction and an offset such as +01:00 if need be; " +
			`or name its form with format { date_format = "DD/MM/YYYY" }, or a number's unit with time_unit.`,
	})
	l.addCheck(check{
		condition: "_time > " + dialect.Timestamp(now.Add(furthestAhead)),
		column:    l.clock,
		summary:   "Commit time in the future",
		detail:    "is more than a day ahead of this machine's clock. Correct the file, time_unit, or the clock.",
	})
	if l.time != "" { // The column counts units since 1970, so it has no zone.
		return
	}
	local, zoned := l.clock.timestamps()
	if zone == "UTC" {
		l.time = fmt.Sprintf("COALESCE(%s, %s)", local, zoned)
		return
	}
	l.time = fmt.Sprintf("COALESCE(timezone('UTC', timezone(%s, %s)), %s)", duck.Text(zone), local, zoned)
	l.checkDaylightSaving(zone, local)
}

// timestamps returns the SQL of a column's times. Local has those without a zone, as they are written, and zoned has
// the others, in UTC. Each is NULL where the other applies.
func (c *column) timestamps() (local, zoned string) {
	switch c.stored.Kind {
	case datatype.Timestamp, datatype.Date:
		return "CAST(" + c.value + " AS TIMESTAMP)", "NULL"
	case datatype.TimestampTZ:
		return "CAST(NULL AS TIMESTAMP)", "timezone('UTC', " + c.value + ")"
	}
	text := "trim(" + c.text() + ")"
	// Digits past the microsecond round up, as the time itself will be.
	carry := fmt.Sprintf(`to_microseconds(CAST(regexp_matches(%s, '\.\d{6}\d*[1-9]') AS BIGINT))`, text)
	inUTC := "timezone('UTC', TRY_" + duck.FromText(text, datatype.Of(datatype.TimestampTZ)) + ")"
	local = onlyIf(fullMatch(text, localTime), "TRY_CAST("+text+" AS TIMESTAMP) + "+carry)
	zoned = onlyIf(fullMatch(text, zonedTime), inUTC+" + "+carry)
	return local, zoned
}

// checkDaylightSaving adds the checks for local times that the clocks of a zone skip or repeat.
func (l *layout) checkDaylightSaving(zone, local string) {
	wallClock := func(utc string) string {
		return fmt.Sprintf("timezone(%s, timezone('UTC', %s))", duck.Text(zone), utc)
	}
	l.addCheck(check{
		condition: wallClock("_time") + " <> " + local,
		column:    l.clock,
		summary:   "Commit time does not exist",
		detail:    "falls in the hour that clocks in " + zone + " skip. Check the source's timezone.",
	})
	l.addCheck(check{
		condition: wallClock("_time - INTERVAL 1 HOUR") + " = " + local,
		column:    l.clock,
		summary:   "Ambiguous commit time",
		detail: "falls in the hour that clocks in " + zone + " repeat, and is read as the second pass. " +
			"Export times in UTC or with an offset to be exact.",
		advisory: true,
	})
}
