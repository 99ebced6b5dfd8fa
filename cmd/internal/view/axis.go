package view

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/planner/timeline"
)

// axis maps instants to the character cells of a line, in proportion.
type axis struct {
	// first and last are the earliest and the latest finite instants, and cells is the width between them.
	first, last time.Time
	cells       int
	// left and right are the margins that stand for the beginning of time and for forever.
	left, right int
}

func newAxis(list []stretch, width int) axis {
	const margin = 4
	var instants []time.Time
	for _, s := range list {
		instants = append(instants, s.from, s.to)
	}
	slices.SortFunc(instants, time.Time.Compare)
	var a axis
	if instants[0].Equal(timeline.Beginning) {
		a.left = margin
	}
	if instants[len(instants)-1].Equal(timeline.Forever) {
		a.right = margin
	}
	isInfinite := func(t time.Time) bool { return !t.After(timeline.Beginning) || !t.Before(timeline.Forever) }
	instants = slices.DeleteFunc(instants, isInfinite)
	if len(instants) > 0 {
		a.first = instants[0]
		a.last = instants[len(instants)-1]
	}
	a.cells = width - a.left - a.right
	if a.first.Equal(a.last) { // There is nothing to scale, so the margins share the line.
		a.cells = 0
		a.left = a.left * width / max(a.left+a.right, 1)
		a.right = width - a.left
	}
	return a
}

func (a axis) cell(t time.Time) int {
	switch {
	case !t.After(timeline.Beginning):
		return 0
	case !t.Before(timeline.Forever):
		return a.left + a.cells + a.right
	case a.cells == 0:
		return a.left
	}
	share := float64(t.UnixMicro()-a.first.UnixMicro()) / float64(a.last.UnixMicro()-a.first.UnixMicro())
	return a.left + int(math.Round(share*float64(a.cells)))
}

// bar draws a stretch. However short it is, it gets a cell.
func (a axis) bar(s stretch) string {
	width := a.cell(timeline.Forever)
	start := min(a.cell(s.from), width-1)
	fill := '█'
	if s.action == timeline.Deleted {
		fill = '·'
	}
	cells := slices.Repeat([]rune{fill}, max(a.cell(s.to)-start, 1))
	if s.from.Equal(timeline.Beginning) {
		cells[0] = '<'
	}
	if s.to.Equal(timeline.Forever) {
		cells[len(cells)-1] = '>'
	}
	return "|" + strings.Repeat(" ", start) + string(cells) + strings.Repeat(" ", width-start-len(cells)) + "|"
}

// labels names the first and the last instant above their cells.
func (a axis) labels() string {
	if a.first.IsZero() {
		return ""
	}
	first := a.first.Format(time.DateOnly)
	last := a.last.Format(time.DateOnly)
	if first == last {
		first = a.first.Format(time.DateTime)
		last = a.last.Format(time.TimeOnly)
	}
	text := strings.Repeat(" ", a.left+1) + first
	if room := a.cells - len(first) - len(last); room > 0 {
		text += strings.Repeat(" ", room) + last
	}
	return text
}
