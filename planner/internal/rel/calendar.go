package rel

import (
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// CalendarKind tells which dates a Calendar has at an instant.
type CalendarKind string

// The kinds of calendar.
const (
	// Today has one row, with the instant's date.
	Today CalendarKind = "today"
	// FirstDay has one row, with the first date that the calendar has.
	FirstDay CalendarKind = "first day"
	// DaysBegun has a row for each date from the first to the instant's. A new day thus adds one row, and changes none.
	DaysBegun CalendarKind = "days begun"
)

// Calendar gives dates. It has no input, and is always a stage of its own.
type Calendar struct {
	Kind CalendarKind `json:"kind"`
	// Zone is the IANA time zone in which the days begin.
	Zone string `json:"zone"`
	Date Column `json:"date"`
	// Days is data and no part of the definition: it follows from the logs and the recorded date. The date stands
	// still before the first day, and after the last.
	Days state.Span `json:"days,omitzero"`
}

// Name implements Operator.
func (*Calendar) Name() string { return "calendar" }

// Conditions implements Operator.
func (*Calendar) Conditions() []*expr.Node { return nil }

// Definitions implements Operator.
func (*Calendar) Definitions() []Definition { return nil }

func (c *Calendar) derive([]*Node) Properties {
	derived := Properties{Columns: Columns{c.Date}}
	if c.Kind == DaysBegun {
		derived.Key = derived.Columns
		derived.IncrementalKey = derived.Columns
	}
	return derived
}

func (c *Calendar) details() []string { return []string{string(c.Kind) + " in " + c.Zone} }
