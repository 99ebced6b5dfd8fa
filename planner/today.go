package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// today() is read from hidden stages that hold dates. Those are computed from the date that the state records, and
// never from a clock. So a table stays a function of its logs and that date.

// newDay is the reason for the work that a later date brings.
const newDay = "a new day has begun"

// dated returns the state with the dates that the run will record. The date never steps back.
func (s Start) dated(settings hclspec.Settings) *state.State {
	if s.Today.IsZero() {
		return s.State
	}
	st := *s.State
	st.Dates.Zone = settings.Calendar()
	st.Dates.Today = slices.MaxFunc([]time.Time{st.Dates.Today, s.Today}, time.Time.Compare)
	if st.Dates.FirstRun.IsZero() {
		st.Dates.FirstRun = s.Today
		if zone, err := datatype.ParseZone(st.Dates.Zone); err == nil && st.LastRun > 0 { // A release recorded none.
			st.Dates.FirstRun = temporal.DateOf(st.FirstStarted, zone)
		}
	}
	return &st
}

// zoneOf returns the time zone of a table's today(). A run that only moves data goes by the applied one.
func (p *planning) zoneOf(address hclspec.Address) string {
	if p.request.DataOnly {
		return cmp.Or(p.state.Tables[address].Attributes.CalendarTimezone, p.config.Settings.Calendar())
	}
	return p.config.Settings.Calendar()
}

// planCalendar completes a hidden stage that is a calendar, and returns its work.
func (p *planning) planCalendar(t, owner *table, operator *rel.Calendar) (work pendingWork) {
	granularity := p.config.Settings.Granularity
	t.Calendar = &timeline.Calendar{Zone: operator.Zone, Logs: p.logsBehind(owner.Address)}
	days := t.Calendar.Days(p.state, granularity)
	t.Table = *t.WithDays(days)
	t.history = state.Span{From: timeline.Beginning, To: t.Calendar.Midnight(days.To)}
	if backlog := t.Backlog(p.state, granularity); backlog.Unjournaled {
		work.span = state.Span{From: backlog.Earliest(), To: t.history.To}
		work.reason = newDay
	}
	return work
}

// logsBehind lists the staging tables that a table is computed from, directly or not.
func (p *planning) logsBehind(address hclspec.Address) (logs []hclspec.Address) {
	reached := map[hclspec.Address]bool{address: true}
	for _, node := range slices.Backward(p.graph.Nodes) {
		if !reached[node.Address] {
			continue
		}
		if node.Staging != nil {
			logs = append(logs, node.Address)
		}
		for _, input := range node.Inputs {
			reached[input] = true
		}
	}
	return logs
}

func calendarsOf(tree *rel.Node) (calendars []*rel.Calendar) {
	for _, node := range tree.Walk() {
		if calendar, ok := node.Operator.(*rel.Calendar); ok {
			calendars = append(calendars, calendar)
		}
	}
	return calendars
}

// noteCalendar adds to the definition of a table that reads today() what that depends on.
func (p *planning) noteCalendar(t *table, c *Change) {
	isInRows := t.Nested != nil && calendarsOf(t.Nested) != nil
	isInChecks := slices.ContainsFunc(t.Checks, timeline.Check.ReadsToday)
	if !isInRows && !isInChecks {
		return
	}
	c.Attributes.CalendarTimezone = p.zoneOf(t.Address)
	c.Definition = append(c.Definition,
		state.Setting{Name: "calendar_timezone", Value: quoted(c.Attributes.CalendarTimezone), Passive: !isInRows})
	if isInChecks {
		c.Attributes.CheckedOn = p.state.Dates.Today
	}
}

// dateChecks puts the recorded date into the checks that read today(), which are all over the open rows. It reports
// whether they have last run on another day, and so must see the whole table again.
func (p *planning) dateChecks(t *table, c *Change) (areDue bool) {
	today := expr.Literal(datatype.Of(datatype.Date), p.state.Dates.Today.Format(time.DateOnly))
	areDue = !c.Attributes.CheckedOn.Equal(p.state.Tables[t.Address].Attributes.CheckedOn)
	for i, check := range t.Checks {
		if areDue && check.ReadsToday() {
			c.EditedChecks = append(c.EditedChecks, check.Name)
		}
		t.Checks[i] = check.On(today)
	}
	return areDue
}

// dailyNotes tells the cost of an expression that has another value each day.
func (p *planning) dailyNotes(t *table) []string {
	isDaily := func(c *rel.Calendar) bool { return c.Kind == rel.Today }
	if t.Nested == nil || !slices.ContainsFunc(calendarsOf(t.Nested), isDaily) {
		return nil
	}
	planned := &state.State{Dates: p.state.Dates, Logs: map[hclspec.Address]state.Log{}}
	calendar := timeline.Calendar{Zone: p.zoneOf(t.Address), Logs: p.logsBehind(t.Address)}
	for _, address := range calendar.Logs {
		planned.Logs[address] = p.tables[address].log
	}
	planned.Dates.FirstRun = planned.Dates.Today
	span := calendar.Days(planned, p.config.Settings.Granularity)
	days := 1 + (span.To.Unix()-span.From.Unix())/(24*60*60)
	return []string{fmt.Sprintf("today() is a value here, and not only compared with a date. Each row that reads it "+
		"can get a version for each day (%s so far), and each new day recomputes all open rows.",
		diag.Count(days, "day"))}
}
