package view

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/timeline"
)

// History prints versions as they come, key by key. Close ends it.
type History struct {
	view  *View
	table audit.Table
	// rows is nil where versions are drawn. events then holds those of the key under way.
	rows    Rows
	events  []audit.Event
	started bool
}

// History returns a printer of a table's versions as Table, CSV or JSON.
func (v *View) History(t audit.Table, format Format) *History {
	h := &History{view: v, table: t}
	if format != Table {
		h.rows = v.Rows(format)
	}
	return h
}

// Add takes the next version.
func (h *History) Add(e audit.Event) error {
	t := h.table
	if h.rows == nil {
		if len(h.events) > 0 && !slices.Equal(t.KeyOf(h.events[0].Row), t.KeyOf(e.Row)) {
			if err := h.draw(); err != nil {
				return err
			}
		}
		h.events = append(h.events, e)
		return nil
	}
	if !h.started {
		own := heading("active_from active_to " + distinctName("_action", t.Names()) + " " + distinctName("_changed", t.Names()))
		if err := h.rows.Header(slices.Concat(t.Columns, own)); err != nil {
			return err
		}
		h.started = true
	}
	return h.rows.Row(append(e.Row, textCell(datatype.FormatTime(e.From)), timeCell(e.To), textCell(e.Action), textCell(strings.Join(changedNames(t, difference(e)), ","))))
}

func difference(e audit.Event) audit.Difference {
	if e.Before == nil {
		return audit.Difference{New: e.Row}
	}
	return audit.Difference{Old: e.Before.Row, New: e.Row}
}

// Close prints what is left.
func (h *History) Close() error {
	if h.rows != nil {
		return h.rows.Close()
	}
	return h.draw()
}

// stretch is a line of the drawing: a version, or the gap after one.
type stretch struct {
	from, to time.Time
	action   timeline.Transition
	details  []string
}

func (h *History) stretches() (list []stretch) {
	for i, e := range h.events {
		s := stretch{e.From, e.To, e.Action, h.view.out.changes(h.table, difference(e))}
		if i == 0 && e.Before != nil { // The earlier ones are left out, so all its values are news.
			s.details = values(h.table, e.Row)
		} else if s.details == nil && e.Action == timeline.Undeleted {
			s.details = []string{"with the same values"}
		}
		if list = append(list, s); e.To.Before(e.Next) {
			list = append(list, stretch{from: e.To, to: e.Next, action: timeline.Deleted})
		}
	}
	return list
}

// axis maps instants to cells, in proportion. The ends of time get a margin of their own.
type axis struct {
	first, last        time.Time
	left, cells, right int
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
	instants = slices.DeleteFunc(instants, func(t time.Time) bool { return !t.After(timeline.Beginning) || !t.Before(timeline.Forever) })
	if len(instants) > 0 {
		a.first, a.last = instants[0], instants[len(instants)-1]
	}
	if a.cells = width - a.left - a.right; a.first.Equal(a.last) {
		a.cells, a.left = 0, a.left*width/max(a.left+a.right, 1)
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
	first, last := a.first.Format(time.DateOnly), a.last.Format(time.DateOnly)
	if first == last {
		first, last = a.first.Format(time.DateTime), a.last.Format(time.TimeOnly)
	}
	text := strings.Repeat(" ", a.left+1) + first
	if room := a.cells - len(first) - len(last); room > 0 {
		text += strings.Repeat(" ", room) + last
	}
	return text
}

func (h *History) draw() error {
	out, list, text := h.view.out, h.stretches(), ""
	if h.started {
		text = "\n"
	}
	text += out.flow(out.bold.Render(h.table.Address.String()), 2, slices.DeleteFunc([]string{keyOf(h.table, h.events[0].Row), "(" + diag.Count(len(h.events), "version") + ")"},
		func(item string) bool { return item == "" }))
	timeWidth := 0
	for _, s := range list {
		timeWidth = max(timeWidth, len(datatype.FormatTime(s.from)))
	}
	lead := timeWidth + len("  undeleted ")
	axis := newAxis(list, max(out.pageWidth()-lead-2, 20))
	text += strings.TrimRight(strings.Repeat(" ", lead)+out.faint.Render(axis.labels()), " ") + "\n"
	for _, s := range list {
		style := out.good
		if s.action == timeline.Deleted {
			style = out.bad
		}
		if text += fmt.Sprintf("%-*s  %-9s %s\n", timeWidth, datatype.FormatTime(s.from), s.action, style.Render(axis.bar(s))); s.details != nil {
			text += out.flow("    ", 4, s.details)
		}
	}
	if last := list[len(list)-1]; !last.to.Equal(timeline.Forever) {
		text += datatype.FormatTime(last.to) + "  and later versions\n"
	}
	h.started, h.events = true, nil
	return h.view.write(text)
}
