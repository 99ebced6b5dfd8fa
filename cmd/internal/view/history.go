package view

import (
	"fmt"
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
	// rows prints CSV or JSON. It is nil if the versions are drawn.
	rows Rows
	// events holds the versions of the current key until they are drawn.
	events []audit.Event
	// started is set once anything has been printed.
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
	if h.rows != nil {
		return h.addRow(e)
	}
	startsKey := len(h.events) > 0 && !slices.Equal(h.table.KeyOf(h.events[0].Row), h.table.KeyOf(e.Row))
	if startsKey {
		if err := h.draw(); err != nil {
			return err
		}
	}
	h.events = append(h.events, e)
	return nil
}

func (h *History) addRow(e audit.Event) error {
	t := h.table
	if !h.started {
		action := distinctName("_action", t.Names())
		changed := distinctName("_changed", t.Names())
		own := heading("active_from active_to " + action + " " + changed)
		if err := h.rows.Header(slices.Concat(t.Columns, own)); err != nil {
			return err
		}
		h.started = true
	}
	changed := strings.Join(changedNames(t, difference(e)), ",")
	own := audit.Row{textCell(datatype.FormatTime(e.From)), timeCell(e.To), textCell(e.Action), textCell(changed)}
	return h.rows.Row(append(e.Row, own...))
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
		s := stretch{from: e.From, to: e.To, action: e.Action, details: h.view.out.changes(h.table, difference(e))}
		if i == 0 && e.Before != nil { // The earlier versions are left out, so show all its values.
			s.details = values(h.table, e.Row)
		} else if s.details == nil && e.Action == timeline.Undeleted {
			s.details = []string{"with the same values"}
		}
		list = append(list, s)
		if e.To.Before(e.Next) {
			list = append(list, stretch{from: e.To, to: e.Next, action: timeline.Deleted})
		}
	}
	return list
}

// draw prints the versions of the current key as bars on a time axis, and forgets them.
func (h *History) draw() error {
	out := h.view.out
	text := h.title()
	if h.started {
		text = "\n" + text
	}
	list := h.stretches()
	timeWidth := 0
	for _, s := range list {
		timeWidth = max(timeWidth, len(datatype.FormatTime(s.from)))
	}
	lead := timeWidth + len("  undeleted ") // That is the longest action.
	axis := newAxis(list, max(out.pageWidth()-lead-len("||"), 20))
	text += strings.TrimRight(strings.Repeat(" ", lead)+out.faint.Render(axis.labels()), " ") + "\n"
	for _, s := range list {
		style := out.good
		if s.action == timeline.Deleted {
			style = out.bad
		}
		bar := style.Render(axis.bar(s))
		text += fmt.Sprintf("%-*s  %-9s %s\n", timeWidth, datatype.FormatTime(s.from), s.action, bar)
		if s.details != nil {
			text += out.flow("    ", 4, s.details)
		}
	}
	if last := list[len(list)-1]; !last.to.Equal(timeline.Forever) {
		text += datatype.FormatTime(last.to) + "  and later versions\n"
	}
	h.started = true
	h.events = nil
	return h.view.write(text)
}

// title names the table and the current key, and counts the key's versions.
func (h *History) title() string {
	var items []string
	if key := keyOf(h.table, h.events[0].Row); key != "" {
		items = append(items, key)
	}
	items = append(items, "("+diag.Count(len(h.events), "version")+")")
	out := h.view.out
	return out.flow(out.bold.Render(h.table.Address.String()), 2, items)
}
