package ui

import (
	"fmt"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// axis lays a key's versions out on a line of time. Its first and last margins stand for all time before and after.
type axis struct {
	// Span runs from the first change that is shown to the last.
	state.Span
	Versions []versionStretch
	Blind    []stretch
	// Provisional is the time after complete_through.
	Provisional stretch
}

// stretch is a part of the axis, in percent.
type stretch struct{ X, Width string }

type versionStretch struct {
	stretch
	versionLine
}

const axisMargin = 8.0

func newAxis(versions []versionLine, coverage audit.Coverage) axis {
	var a axis
	for _, v := range versions {
		for _, at := range []time.Time{v.From, v.To} {
			if at.After(timeline.Beginning) && at.Before(timeline.Forever) {
				a.Span = a.Union(state.Span{From: at, To: at})
			}
		}
	}
	for _, v := range versions {
		a.Versions = append(a.Versions, versionStretch{a.stretch(v.From, v.To), v})
	}
	for _, b := range coverage.Blind {
		if b.From.Before(a.To) && b.To.After(a.From) {
			a.Blind = append(a.Blind, a.stretch(b.From, b.To))
		}
	}
	a.Provisional = a.stretch(coverage.CompleteThrough, timeline.Forever)
	return a
}

func (a axis) stretch(from, to time.Time) stretch {
	percent := func(value float64) string { return fmt.Sprintf("%.3f%%", value) }
	return stretch{X: percent(a.place(from)), Width: percent(a.place(to) - a.place(from))}
}

// place returns that of an instant, in percent.
func (a axis) place(at time.Time) float64 {
	switch {
	case at.Equal(timeline.Forever):
		return 100
	case at.Before(a.From) || at.Equal(timeline.Beginning):
		return 0
	case at.After(a.To):
		return 100 - axisMargin/2
	case a.From.Equal(a.To):
		return axisMargin
	}
	return axisMargin + (100-2*axisMargin)*at.Sub(a.From).Seconds()/a.To.Sub(a.From).Seconds()
}
