package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// tracePart is one of the two trees of a trace. Its value is the tree's name in CSV.
type tracePart string

const (
	// causePart holds the changes that opened a version.
	causePart tracePart = "cause"
	// madeOfPart holds the rows that a version is computed from.
	madeOfPart tracePart = "made_of"
)

// Trace prints a row's trace as Table, CSV or JSON. If at is nil, the trace is that of the open row.
func (v *View) Trace(trace audit.Trace, at *time.Time, format Format) error {
	switch format {
	case JSON:
		return writeJSON(v, jsonTrace{
			Cause:  nodeJSON(trace.Cause, causePart),
			MadeOf: nodeJSON(trace.Makeup, madeOfPart),
		})
	case CSV:
		columns := heading("part depth# table key of_rows# action values active_from active_to " +
			"op commit_time position run# origin file file_row# note")
		rows := append(traceRows(trace.Cause, causePart, 0, 1), traceRows(trace.Makeup, madeOfPart, 0, 1)...)
		return v.report(CSV, columns, rows)
	}
	return v.write(v.out.trace(trace, at))
}

func (s stream) trace(trace audit.Trace, at *time.Time) string {
	root := trace.Makeup
	end := "on"
	if !root.Version.Open() {
		end = "until " + datatype.FormatTime(root.Version.To)
	}
	text := s.flow(s.title(root), 2, nil)
	text += s.flow("  ", 2, values(root.Table, root.Version.Row))
	text += "  active from " + datatype.FormatTime(root.Version.From) + " " + end + "\n\n"
	text += s.bold.Render("What opened this version:") + "\n"
	text += s.node(trace.Cause, causePart, 2)
	if root.Inputs == nil {
		return text
	}
	when := "now"
	if at != nil {
		when = "at " + datatype.FormatTime(*at)
	}
	text += "\n" + s.bold.Render("What it is made of "+when+":") + "\n"
	return text + s.inputs(root, madeOfPart, 2)
}

func (s stream) title(n *audit.Node) string {
	return strings.TrimSpace(s.bold.Render(n.Table.Address.String()) + " " + keyOf(n.Table, n.Difference().Row()))
}

var operations = map[state.Op]string{
	state.Insert: "insert",
	state.Update: "update",
	state.Delete: "delete",
	state.Before: "change of key",
}

// node writes a row, and below it the log entries and the rows that led to it. In a cause it writes the row's change.
func (s stream) node(n *audit.Node, part tracePart, indent int) string {
	margin := strings.Repeat(" ", indent)
	mark := "*"
	var items []string
	if part == causePart {
		mark = s.sign(n.Difference())
	} else {
		items = append(items, s.faint.Render("since "+datatype.FormatTime(n.Version.From)))
	}
	items = append(items, s.changes(n.Table, n.Difference())...)
	text := s.flow(margin+mark+" "+s.title(n), indent+4, items)
	for _, e := range n.Entries {
		text += s.logEntry(e, indent)
	}
	if n.Note != "" {
		text += s.flow(margin+"  ", indent+2, []string{"(" + escape(n.Note) + ")"})
	}
	return text + s.inputs(n, part, indent+2)
}

func (s stream) logEntry(e audit.Entry, indent int) string {
	facts := append([]string{fmt.Sprintf("run %d", e.Run)}, EntryPlaces(e)...)
	lead := strings.Repeat(" ", indent) + "  > " + EntryEvent(e) + " " + datatype.FormatTime(e.Committed)
	return s.flow(lead, indent+4, facts)
}

// EntryPlaces tells where the source has a logged change.
func EntryPlaces(e audit.Entry) (facts []string) {
	if e.Position != "" {
		facts = append(facts, "position "+escape(e.Position))
	}
	switch {
	case e.FileRow > 0:
		facts = append(facts, fmt.Sprintf("%s row %d", escape(e.File), e.FileRow))
	case e.File != "":
		facts = append(facts, escape(e.File))
	}
	return facts
}

// EntryEvent tells what a logged change is, in words that its time follows.
func EntryEvent(e audit.Entry) string {
	switch e.Origin {
	case state.FromFile, state.FromStream:
		return operations[e.Op] + " committed"
	case state.FromImport:
		return operations[e.Op] + " by an import at"
	case state.FromSeam:
		return "end of an imported row, which is not in the first load at"
	}
	return escape(fmt.Sprintf("%s by a %s at", operations[e.Op], e.Origin))
}

// inputs writes the rows that each input gives to a node, and counts those that are left out.
func (s stream) inputs(n *audit.Node, part tracePart, indent int) (text string) {
	for _, share := range n.Inputs {
		for _, input := range share.Nodes {
			text += s.node(input, part, indent)
		}
		mark := "  "
		if share.Total == 0 {
			mark = "* "
		}
		if rest := RestOf(share); rest != "" {
			text += strings.Repeat(" ", indent) + mark + rest + "\n"
		}
	}
	return text
}

// RestOf tells of the rows of a share that a trace leaves out, or that it has none. It is empty if all are shown.
func RestOf(share audit.Share) string {
	switch more := share.Total - int64(len(share.Nodes)); {
	case share.Total == 0:
		return fmt.Sprintf("no row of %s", share.Table)
	case more == 0:
		return ""
	case share.Ranked:
		return fmt.Sprintf("which comes first of %s", diag.Count(share.Total, "row"))
	default:
		return fmt.Sprintf("and %s of %s", diag.Count(more, "more row"), share.Table)
	}
}

// traceRows flattens a tree for CSV. A node gets a row for each of its log entries, or one row if it has none. The
// node is one of total rows that its table gives to its parent.
func traceRows(n *audit.Node, part tracePart, depth int, total int64) (rows []audit.Row) {
	d := n.Difference()
	version := cmp.Or(n.Version, n.Before)
	var action timeline.Transition
	if part == causePart {
		action = d.Action()
	}
	entries := n.Entries
	if entries == nil {
		entries = []audit.Entry{{}}
	}
	for _, e := range entries {
		rows = append(rows, audit.Row{
			textCell(part), numberCell(depth), textCell(n.Table.Address.String()), textCell(keyOf(n.Table, d.Row())),
			numberCell(total), textCell(action), textCell(strings.Join(plain.changes(n.Table, d), "; ")),
			textCell(datatype.FormatTime(version.From)), timeCell(version.To),
			textCell(e.Op), timeCell(e.Committed), textCell(e.Position), nonZeroCell(e.Run),
			textCell(e.Origin), textCell(e.File), nonZeroCell(e.FileRow), textCell(n.Note),
		})
	}
	for _, share := range n.Inputs {
		for _, input := range share.Nodes {
			rows = append(rows, traceRows(input, part, depth+1, share.Total)...)
		}
	}
	return rows
}
