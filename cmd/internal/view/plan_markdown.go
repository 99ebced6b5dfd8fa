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
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const (
	// commentBytes is below GitHub's limit of 65,536 characters. The rest is room for a line that the caller adds, and
	// for the notes on what is left out.
	commentBytes = 64_000
	// mostEdges is where Mermaid stops drawing.
	mostEdges = 500
	// nameWidth and textWidth are the columns at which names and other text are cut.
	nameWidth = 140
	textWidth = 300
)

// planMarkdown writes a plan as a pull request's comment. Its size is limited, so what a reviewer must see comes first.
func planMarkdown(p Plan) string {
	affected := p.affected()
	text := "### Chronoform plan\n\n"
	if summary, idle := p.summary(); idle {
		text += fmt.Sprintf("**No changes** in %s: %s\n\n", code(p.Warehouse, nameWidth), summary)
	} else {
		text += fmt.Sprintf("**Plan:** %s In %s.\n\n", summary, code(p.Warehouse, nameWidth))
	}
	if total := p.impactTotal(); total != "" {
		text += "**Impact:** " + total + "\n\n"
	}
	if p.Request.Offline {
		text += offlineNote + "\n\n"
	}
	byUrgency := slices.Clone(affected)
	slices.SortStableFunc(byUrgency, func(a, b *planner.Change) int { return cmp.Compare(rank(a), rank(b)) })
	folds := p.folds(byUrgency)
	if isFolded(folds) {
		text += foldedNote + "\n\n"
	}
	text += losses(byUrgency).within(commentBytes / 2)
	text += problems(p.Problems).within(commentBytes / 16)
	text += restatements(folds).within(commentBytes / 16)
	text += sourceChanges(p).within(commentBytes / 32)
	text += impactOverview(p).within(commentBytes / 4)
	text += martChanges(p).within((commentBytes - len(text)) / 2)
	text += overview(folds).within(commentBytes - len(text))
	if graph := mermaidOf(affected); len(text)+len(graph) < commentBytes-commentBytes/16 {
		text += graph
	} else {
		text += "*The graph is left out for lack of room.*\n\n"
	}
	return text + details(p, folds).within(commentBytes-len(text))
}

// NoPlanMarkdown prints a comment with the errors that have prevented a plan.
func (v *View) NoPlanMarkdown(diags hcl.Diagnostics) {
	v.out.printf("### Chronoform plan\n\n**There is no plan.**\n\n%s", problems(diags).within(commentBytes))
}

// rank is lowest for what a reviewer must see first.
func rank(c *planner.Change) int {
	switch {
	case c.Loss != "":
		return 0
	case c.Action == planner.Destroy:
		return 1
	case c.Restates && len(c.Edits) > 0:
		return 2
	case c.Restates:
		return 3
	case c.Redefines():
		return 4
	}
	return 5
}

func losses(changes []*planner.Change) section {
	s := section{head: "> [!CAUTION]\n> **Destroys**\n", noun: "more destructive actions"}
	for _, c := range changes {
		item := "> - " + code(c.Address.String(), nameWidth)
		if c.Loss != "" {
			s.items = append(s.items, item+", **captured history, for good**: "+code(c.Loss, textWidth)+"\n")
		} else if c.Action == planner.Destroy {
			s.items = append(s.items, item+"\n")
		}
	}
	return s
}

func restatements(folds []fold) section {
	s := section{head: "> [!WARNING]\n> **Rewrites history**\n", noun: "more tables whose history is rewritten"}
	for _, f := range folds {
		c := f.changes[0]
		if !c.Restates {
			continue
		}
		reason := f.reason
		if !c.Action.Builds() {
			reason = "late changes from " + datatype.FormatTime(f.window().From)
		}
		tables := code(strings.Join(f.names(), ", "), textWidth)
		s.items = append(s.items, "> - "+tables+": "+code(reason, textWidth)+"\n")
	}
	return s
}

func problems(diags hcl.Diagnostics) section {
	const longest = 2000
	var items []string
	errorsFirst := func(a, b *hcl.Diagnostic) int { return cmp.Compare(a.Severity, b.Severity) }
	for _, d := range slices.SortedStableFunc(slices.Values(diags), errorsFirst) {
		title := severity(d) + ": " + d.Summary
		if d.Subject != nil {
			title += " (" + hclspec.Place(*d.Subject) + ")"
		}
		items = append(items, clip(escape(title)+"\n"+paragraph(d.Detail, "  "), longest))
	}
	return codeBlock(items, "errors and warnings")
}

// clip cuts text after longest bytes, and ends it with one line break.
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
	return codeBlock(items, "changes of sources")
}

func overview(folds []fold) section {
	s := section{head: "| Action | Table | Key | Window (UTC) |\n|---|---|---|---|\n", noun: "more tables"}
	for _, f := range folds {
		c := f.changes[0]
		action := string(c.Action)
		if c.Held() {
			action = "held up"
		}
		key := cell(strings.Join(c.Key, ", "), nameWidth)
		span := shortWindow(f.window())
		if c.Unknown {
			key = cmp.Or(key, "known after apply")
			span = "known after apply"
		}
		table := cell(c.Address.String(), nameWidth)
		if len(f.changes) > 1 {
			table = diag.Count(len(f.changes), "table") + ": " + cell(strings.Join(f.names(), ", "), textWidth)
			key = ""
		}
		s.items = append(s.items, fmt.Sprintf("|%s|%s|%s|%s|\n", action, table, key, span))
	}
	return s
}

// shortWindow is like window, but leaves out the time at midnight, and the second date if it is the same.
func shortWindow(span state.Span) string {
	if span.Empty() {
		return ""
	}
	from := datatype.FormatTime(span.From)
	to := datatype.FormatTime(span.To)
	if date := len(time.DateOnly); from[:date] == to[:date] && from != to {
		return from + " to" + to[date:]
	}
	return strings.TrimSuffix(from, " 00:00:00") + " to " + strings.TrimSuffix(to, " 00:00:00")
}

// graphLevels lists the graphs that a comment can have, from the largest to the smallest. The second leaves out the
// tables that only get new data, and the third also those that are rebuilt only because an input is.
var graphLevels = []struct {
	title string
	draws func(*planner.Change) bool
}{
	{"Graph of what is affected", func(*planner.Change) bool { return true }},
	{"Graph of what is redefined", (*planner.Change).Redefines},
	{"Graph of what is edited", func(c *planner.Change) bool { return len(c.Edits) > 0 }},
}

// mermaidOf draws the tables and what they read, at the first level that is small enough for Mermaid.
func mermaidOf(changes []*planner.Change) string {
	if len(changes) == 0 {
		return ""
	}
	for _, level := range graphLevels {
		var nodes []graphNode
		edges := 0
		for _, c := range changes {
			if level.draws(c) {
				nodes = append(nodes, graphNode{address: c.Address, inputs: c.DependsOn, note: string(c.Action)})
				edges += len(c.DependsOn)
			}
		}
		if len(nodes) > 0 && len(nodes)+edges <= mostEdges {
			return fmt.Sprintf("<details open><summary>%s</summary>\n\n```mermaid\n%s```\n\n</details>\n\n",
				level.title, mermaid(nodes))
		}
	}
	return "*Too many tables are affected for a graph.*\n\n"
}

func details(p Plan, folds []fold) section {
	const longest = 8000
	var items []string
	for _, f := range folds {
		items = append(items, clip(plain.foldedChanges(p, f), longest)+"\n")
	}
	s := codeBlock(items, "details of tables")
	s.head = "<details><summary>Details</summary>\n\n" + s.head
	s.tail += "\n</details>\n"
	return s
}
