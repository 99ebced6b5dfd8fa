package view

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Trace prints one as Table, CSV or JSON. Without an instant it is of the open row.
func (v *View) Trace(trace audit.Trace, at *time.Time, format Format) error {
	switch format {
	case JSON:
		return writeJSON(v, struct {
			Cause  jsonNode `json:"cause"`
			Makeup jsonNode `json:"made_of"`
		}{nodeJSON(trace.Cause, true), nodeJSON(trace.Makeup, false)})
	case CSV:
		return v.report(CSV, heading("part depth# table key of_rows# action values active_from active_to op commit_time position run# origin file file_row# note"),
			append(traceRows(trace.Cause, true, 0, 1), traceRows(trace.Makeup, false, 0, 1)...))
	}
	out, root := v.out, trace.Makeup
	period, when := "from "+datatype.FormatTime(root.Version.From), "now"
	if period += " on"; !root.Version.Open() {
		period = strings.TrimSuffix(period, "on") + "until " + datatype.FormatTime(root.Version.To)
	}
	if at != nil {
		when = "at " + datatype.FormatTime(*at)
	}
	text := out.flow(out.title(root), 2, nil) + out.flow("  ", 2, values(root.Table, root.Version.Row)) + "  active " + period + "\n\n" +
		out.bold.Render("What opened this version:") + "\n" + out.node(trace.Cause, true, 2)
	if root.Inputs != nil {
		text += "\n" + out.bold.Render("What it is made of "+when+":") + "\n" + out.shares(root, false, 2)
	}
	return v.write(text)
}

func (s stream) title(n *audit.Node) string {
	return strings.TrimSpace(s.bold.Render(n.Table.Address.String()) + " " + keyOf(n.Table, n.Difference().Row()))
}

var operations = map[state.Op]string{state.Insert: "insert", state.Update: "update", state.Delete: "delete", state.Before: "change of key"}

// node writes a row, or in a cause its change, above what has led to it.
func (s stream) node(n *audit.Node, isCause bool, indent int) string {
	margin, d := strings.Repeat(" ", indent), n.Difference()
	mark, since := "*", []string(nil)
	if isCause {
		mark = s.sign(d)
	} else {
		since = []string{s.faint.Render("since " + datatype.FormatTime(n.Version.From))}
	}
	text := s.flow(margin+mark+" "+s.title(n), indent+4, append(since, s.changes(n.Table, d)...))
	for _, e := range n.Entries {
		facts := []string{fmt.Sprintf("run %d", e.Run)}
		if e.Position != "" {
			facts = append(facts, "position "+inert(e.Position))
		}
		switch {
		case e.FileRow > 0:
			facts = append(facts, fmt.Sprintf("%s row %d", inert(e.File), e.FileRow))
		case e.File != "":
			facts = append(facts, inert(e.File))
		}
		what := operations[e.Op] + " committed"
		if e.Origin != state.FromFile && e.Origin != state.FromStream {
			what = inert(fmt.Sprintf("%s by a %s at", operations[e.Op], e.Origin))
		}
		text += s.flow(margin+"  > "+what+" "+datatype.FormatTime(e.Committed), indent+4, facts)
	}
	if n.Note != "" {
		text += s.flow(margin+"  ", indent+2, []string{"(" + inert(n.Note) + ")"})
	}
	return text + s.shares(n, isCause, indent+2)
}

func (s stream) shares(n *audit.Node, isCause bool, indent int) (text string) {
	for _, share := range n.Inputs {
		for _, input := range share.Nodes {
			text += s.node(input, isCause, indent)
		}
		var rest string
		switch more := share.Total - int64(len(share.Nodes)); {
		case share.Total == 0:
			rest = fmt.Sprintf("* no row of %s", share.Table)
		case more == 0:
			continue
		case share.Ranked:
			rest = fmt.Sprintf("  which comes first of %s", diag.Count(share.Total, "row"))
		default:
			rest = fmt.Sprintf("  and %s of %s", diag.Count(more, "more row"), share.Table)
		}
		text += strings.Repeat(" ", indent) + rest + "\n"
	}
	return text
}

func traceRows(n *audit.Node, isCause bool, depth int, total int64) (rows []audit.Row) {
	d, version := n.Difference(), cmp.Or(n.Version, n.Before)
	part, action := "made_of", timeline.Transition("")
	if isCause {
		part, action = "cause", d.Action()
	}
	entries := n.Entries
	if entries == nil {
		entries = []audit.Entry{{}}
	}
	optional := func(n int64) sql.NullString { return sql.NullString{String: fmt.Sprint(n), Valid: n != 0} }
	for _, e := range entries {
		rows = append(rows, audit.Row{textCell(part), numberCell(depth), textCell(n.Table.Address.String()), textCell(keyOf(n.Table, d.Row())), numberCell(total),
			textCell(action), textCell(strings.Join(plain.changes(n.Table, d), "; ")), textCell(datatype.FormatTime(version.From)), timeCell(version.To),
			textCell(e.Op), timeCell(e.Committed), textCell(e.Position), optional(int64(e.Run)), textCell(e.Origin), textCell(e.File), optional(e.FileRow), textCell(n.Note)})
	}
	for _, share := range n.Inputs {
		for _, input := range share.Nodes {
			rows = append(rows, traceRows(input, isCause, depth+1, share.Total)...)
		}
	}
	return rows
}

type jsonNode struct {
	Table   hclspec.Address     `json:"table"`
	Key     json.RawMessage     `json:"key"`
	Action  timeline.Transition `json:"action,omitempty"`
	Before  *jsonVersion        `json:"before,omitempty"`
	Version *jsonVersion        `json:"version,omitempty"`
	Inputs  []jsonShare         `json:"inputs,omitempty"`
	Entries []jsonEntry         `json:"changes,omitempty"`
	Note    string              `json:"note,omitempty"`
}

type jsonVersion struct {
	Values json.RawMessage `json:"values"`
	From   string          `json:"active_from"`
	To     string          `json:"active_to"`
}

type jsonShare struct {
	Table hclspec.Address `json:"table"`
	Total int64           `json:"total"`
	Rows  []jsonNode      `json:"rows"`
}

type jsonEntry struct {
	Op        state.Op     `json:"op"`
	Committed string       `json:"commit_time"`
	Position  string       `json:"position,omitempty"`
	Run       state.RunID  `json:"run"`
	Origin    state.Origin `json:"origin"`
	File      string       `json:"file,omitempty"`
	FileRow   int64        `json:"file_row,omitempty"`
}

func nodeJSON(n *audit.Node, isCause bool) jsonNode {
	t := n.Table
	version := func(v *audit.Version) *jsonVersion {
		if v == nil {
			return nil
		}
		return &jsonVersion{json.RawMessage(jsonObject(t.Columns, v.Row)), datatype.FormatTime(v.From), datatype.FormatTime(v.To)}
	}
	out := jsonNode{Table: t.Address, Key: json.RawMessage(jsonObject(t.Pick(t.Key), orEmpty(t.KeyOf(n.Difference().Row())))), Before: version(n.Before), Version: version(n.Version), Note: n.Note}
	if isCause {
		out.Action = n.Difference().Action()
	}
	for _, e := range n.Entries {
		out.Entries = append(out.Entries, jsonEntry{e.Op, datatype.FormatTime(e.Committed), e.Position, e.Run, e.Origin, e.File, e.FileRow})
	}
	for _, share := range n.Inputs {
		rows := []jsonNode{}
		for _, input := range share.Nodes {
			rows = append(rows, nodeJSON(input, isCause))
		}
		out.Inputs = append(out.Inputs, jsonShare{share.Table, share.Total, rows})
	}
	return out
}
