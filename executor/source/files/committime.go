package files

import (
	"time"

	"github.com/chronoform/chronoform/executor/internal/instants"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
)

// furthestAhead allows for a wrong clock or zone. A later time would hold up all changes of its key.
const furthestAhead = 24 * time.Hour

// setClock records the column of the commit time. The unit is what it counts since 1970, or empty if it is no count.
func (l *layout) setClock(c *column, unit string) {
	clock := *c
	clock.isClock = true
	l.clock = &clock
	if unit == "" {
		return
	}
	clock.raw = false
	l.time = instants.Column{SQL: c.value, Type: c.stored, Unit: unit}.UTC()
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
	clock := instants.Column{SQL: l.clock.value, Type: l.clock.stored, Zone: zone}
	l.time = clock.UTC()
	if clock.HasLocalTimes() {
		l.checkDaylightSaving(clock)
	}
}

// checkDaylightSaving adds the checks for local times that the clocks of a zone skip or repeat.
func (l *layout) checkDaylightSaving(clock instants.Column) {
	zone := clock.Zone
	l.addCheck(check{
		condition: clock.IsSkipped("_time"),
		column:    l.clock,
		summary:   "Commit time does not exist",
		detail:    "falls in the hour that clocks in " + zone + " skip. Check the source's timezone.",
	})
	l.addCheck(check{
		condition: clock.IsRepeated("_time"),
		column:    l.clock,
		summary:   "Ambiguous commit time",
		detail: "falls in the hour that clocks in " + zone + " repeat, and is read as the second pass. " +
			"Export times in UTC or with an offset to be exact.",
		advisory: true,
	})
}
