package timeline

import (
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Calendar describes a hidden stage whose rows are dates. Its owner reads today() from it.
type Calendar struct {
	Zone string `json:"zone"`
	// Logs lists the staging tables that the owner is computed from, directly or not.
	Logs []hclspec.Address `json:"logs,omitempty"`
}

func (c *Calendar) zone() *time.Location {
	zone, _ := datatype.ParseZone(c.Zone) // It was checked with the settings.
	return zone
}

// Days returns the first and the last date that the calendar must have. They run from the first change in its logs,
// or without any from the first run, to the recorded date.
func (c *Calendar) Days(st *state.State, granularity hclspec.Granularity) state.Span {
	var changes state.Span
	for _, address := range c.Logs {
		changes = changes.Union(st.Logs[address].History())
	}
	days := state.Span{From: st.Dates.FirstRun, To: st.Dates.Today}
	if !changes.Empty() {
		days.From = temporal.DateOf(granularity.Ceil(changes.From), c.zone())
	}
	days.From = earlier(days.From, days.To)
	return days
}

// DateAt returns what today() gives at an instant.
func (c *Calendar) DateAt(at time.Time, days state.Span) time.Time {
	date := temporal.DateOf(at, c.zone())
	if date.Before(days.From) {
		return days.From
	}
	return earlier(date, days.To)
}

// Midnight returns the first instant of a date.
func (c *Calendar) Midnight(date time.Time) time.Time { return temporal.Midnight(date, c.zone()) }

// WithDays returns a calendar's table with the days that it is to be computed for.
func (t *Table) WithDays(days state.Span) *Table {
	operator := *t.Root.Inputs[0].Operator.(*rel.Calendar)
	operator.Days = days
	dated := *t
	dated.Root = rel.New(t.Root.Operator, rel.New(&operator))
	return &dated
}

// backlog compares the days that a calendar has with those that it must have. No journal tells of the difference.
func (c *Calendar) backlog(b Backlog, address hclspec.Address, st *state.State, tick hclspec.Granularity) Backlog {
	stored, wanted := st.Tables[address].Days, c.Days(st, tick)
	b.CompleteThrough = tick.Floor(c.Midnight(wanted.To.AddDate(0, 0, 1)).Add(-time.Microsecond))
	switch {
	case !stored.From.Equal(wanted.From):
		b.Unread[address] = state.Cuts{{From: Beginning}}
	case !stored.To.Equal(wanted.To):
		b.Unread[address] = state.Cuts{{From: c.Midnight(earlier(stored.To, wanted.To).AddDate(0, 0, 1))}}
	}
	b.Unjournaled = len(b.Unread) > 0
	return b
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
