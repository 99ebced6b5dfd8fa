package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const (
	// commentBytes is below GitHub's 65,536 characters by room for a line of the caller's, and for the notes on what is left out.
	commentBytes = 64_000
	// mostEdges is where Mermaid stops drawing.
	mostEdges = 500
	nameWidth = 140
	textWidth = 300
)

// planMarkdown gives the room to what a reviewer must see first.
func planMarkdown(p Plan) string {
	var affected []*planner.Change
	for _, c := range p.Tables {
		if c.Action != planner.None || c.Held() {
			affected = append(affected, c)
		}
	}
	text := "### Chronoform plan\n\n"
	if summary, idle := p.summary(); idle {
		text += fmt.Sprintf("**No changes** in %s: %s\n\n", code(p.Warehouse, nameWidth), summary)
	} else {
		text += fmt.Sprintf("**Plan:** %s In %s.\n\n", summary, code(p.Warehouse, nameWidth))
	}
	if p.Request.Offline {
		text += offlineNote + "\n\n"
	}
	byUrgency := slices.Clone(affected)
	slices.SortStableFunc(byUrgency, func(a, b *planner.Change) int { return cmp.Compare(rank(a), rank(b)) })
	text += losses(byUrgency).within(commentBytes / 2)
	text += problems(p.Problems).within(commentBytes / 16)
	text += restatements(byUrgency).within(commentBytes / 16)
	text += sourceChanges(p).within(commentBytes / 32)
	text += overview(byUrgency).within(commentBytes - len(text))
	if graph := mermaidOf(affected); len(text)+len(graph) < commentBytes-commentBytes/16 {
		text += graph
	} else {
		text += "*The graph is left out for lack of room.*\n\n"
	}
	return text + details(p, byUrgency).within(commentBytes-len(text))
}

// NoPlanMarkdown prints a comment with the errors that stand in a plan's way.
func (v *View) NoPlanMarkdown(diags hcl.Diagnostics) {
	v.out.printf("### Chronoform plan\n\n**There is no plan.**\n\n%s", problems(diags).within(commentBytes))
}

// rank is least for what a reviewer must see first.
func rank(c *planner.Change) int {
	return slices.Index([]bool{c.Loss != "", c.Action == planner.Destroy, c.Restates && len(c.Edits) > 0, c.Restates, c.Redefines(), true}, true)
}

func losses(changes []*planner.Change) section {
	s := section{head: "> [!CAUTION]\n> **Destroys**\n", noun: "more destructive actions"}
	for _, c := range changes {
		if c.Loss != "" {
			s.items = append(s.items, fmt.Sprintf("> - %s, **captured history, for good**: %s\n", code(c.Address.String(), nameWidth), code(c.Loss, textWidth)))
		} else if c.Action == planner.Destroy {
			s.items = append(s.items, fmt.Sprintf("> - %s\n", code(c.Address.String(), nameWidth)))
		}
	}
	return s
}

func restatements(changes []*planner.Change) section {
	s := section{head: "> [!WARNING]\n> **Rewrites history**\n", noun: "more tables whose history is rewritten"}
	for _, c := range changes {
		if reason := c.Reason; c.Restates {
			if !c.Action.Builds() {
				reason = "late changes from " + datatype.FormatTime(c.Window.From)
			}
			s.items = append(s.items, fmt.Sprintf("> - %s: %s\n", code(c.Address.String(), nameWidth), code(reason, textWidth)))
		}
	}
	return s
}

func problems(diags hcl.Diagnostics) section {
	const longest = 2000
	var items []string
	for _, d := range slices.SortedStableFunc(slices.Values(diags), func(a, b *hcl.Diagnostic) int { return cmp.Compare(a.Severity, b.Severity) }) {
		title := severity(d) + ": " + d.Summary
		if d.Subject != nil {
			title += " (" + hclspec.Place(*d.Subject) + ")"
		}
		items = append(items, clip(inert(title)+"\n"+paragraph(d.Detail, "  "), longest))
	}
	return codeBlock("", "text", items, "", "errors and warnings")
}

// clip cuts lines to so many bytes, and ends them.
func clip(text string, longest int) string {
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return strings.TrimRight(text, "\n") + "\n"
}

func sourceChanges(p Plan) section {
	const longest = 900
	var items []string
	for _, capture := range p.Sources {
		if text := plain.capture(capture); text != "" {
			items = append(items, clip(text, longest))
		}
	}
	return codeBlock("", "text", items, "", "changes of sources")
}

func overview(changes []*planner.Change) section {
	s := section{head: "| Action | Table | Key | Window (UTC) |\n|---|---|---|---|\n", noun: "more tables"}
	for _, c := range changes {
		action, key, span := string(c.Action), cell(strings.Join(c.Key, ", "), nameWidth), shortWindow(c.Window)
		if c.Held() {
			action = "held up"
		}
		if c.Unknown {
			key, span = cmp.Or(key, "known after apply"), "known after apply"
		}
		s.items = append(s.items, fmt.Sprintf("|%s|%s|%s|%s|\n", action, cell(c.Address.String(), nameWidth), key, span))
	}
	return s
}

// shortWindow leaves out a midnight, and a date that is said already.
func shortWindow(span state.Span) string {
	if span.Empty() {
		return ""
	}
	from, to := datatype.FormatTime(span.From), datatype.FormatTime(span.To)
	if date := len(time.DateOnly); from[:date] == to[:date] && from != to {
		return from + " to" + to[date:]
	}
	return strings.TrimSuffix(from, " 00:00:00") + " to " + strings.TrimSuffix(to, " 00:00:00")
}

// mermaidOf draws the tables and what they read. If that is too much to draw, it leaves out those that only get new data,
// and then those that are only rebuilt for another's sake.
func mermaidOf(changes []*planner.Change) string {
	if len(changes) == 0 {
		return ""
	}
	for _, level := range []struct {
		title string
		draws func(*planner.Change) bool
	}{
		{"Graph of what is affected", func(*planner.Change) bool { return true }},
		{"Graph of what is redefined", (*planner.Change).Redefines},
		{"Graph of what is edited", func(c *planner.Change) bool { return len(c.Edits) > 0 }},
	} {
		var nodes []graphNode
		edges := 0
		for _, c := range changes {
			if level.draws(c) {
				nodes, edges = append(nodes, graphNode{c.Address, c.DependsOn, string(c.Action)}), edges+len(c.DependsOn)
			}
		}
		if len(nodes) > 0 && len(nodes)+edges <= mostEdges {
			return "<details open><summary>" + level.title + "</summary>\n\n```mermaid\n" + mermaid(nodes) + "```\n\n</details>\n\n"
		}
	}
	return "*Too many tables are affected for a graph.*\n\n"
}

func details(p Plan, changes []*planner.Change) section {
	const longest = 8000
	var items []string
	for _, c := range changes {
		items = append(items, clip(plain.change(p, c), longest)+"\n")
	}
	return codeBlock("<details><summary>Details</summary>\n\n", "text", items, "\n</details>\n", "details of tables")
}
