package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const (
	// mostUnfolded is the most tables that a plan shows one by one, whatever they share.
	mostUnfolded = 20
	// leastFolded is the fewest tables that fold into one line.
	leastFolded = 4
	// mostNamed is how many of those, and how many of their edits and notes, are written out.
	mostNamed = 3
)

// fold is one change, or several with the same action and reason.
type fold struct {
	changes []*planner.Change
	reason  string
}

// affected lists the changes that a plan tells of.
func (p Plan) affected() []*planner.Change {
	isIdle := func(c *planner.Change) bool { return c.Action == planner.None && !c.Held() }
	return slices.DeleteFunc(slices.Clone(p.Tables), isIdle)
}

// folds groups the changes of a large plan, each group at the place of its first.
func (p Plan) folds(changes []*planner.Change) (folds []fold) {
	type kind struct {
		action   planner.Action
		reason   string
		restates bool
	}
	kindOf := func(c *planner.Change) kind { return kind{c.Action, sharedReason(c), c.Restates} }
	alike := map[kind][]*planner.Change{}
	for _, c := range changes {
		if len(changes) > mostUnfolded && p.mayFold(c) {
			alike[kindOf(c)] = append(alike[kindOf(c)], c)
		}
	}
	for _, c := range changes {
		switch group := alike[kindOf(c)]; {
		case len(group) < leastFolded || !p.mayFold(c):
			folds = append(folds, fold{changes: []*planner.Change{c}, reason: c.Reason})
		case group[0] == c:
			folds = append(folds, fold{changes: group, reason: commonReason(group)})
		}
	}
	return folds
}

// mayFold is false for a change with something that a reviewer must see, or has asked for.
func (p Plan) mayFold(c *planner.Change) bool {
	hasSamples := p.Impact[c.Address] != nil && p.Impact[c.Address].Samples != nil
	return !p.Expanded && c.Loss == "" && c.MovedFrom.Name == "" && p.SQL[c.Address] == nil && !hasSamples
}

// sharedReason returns a change's reason without the names of its own inputs.
func sharedReason(c *planner.Change) string {
	words := strings.Split(c.Reason, " ")
	for i, word := range words {
		for _, input := range c.DependsOn {
			if name, hasComma := strings.CutSuffix(word, ","); name == input.String() {
				words[i] = "an input"
				if hasComma {
					words[i] += ","
				}
			}
		}
	}
	return strings.Join(words, " ")
}

func commonReason(group []*planner.Change) string {
	if slices.ContainsFunc(group, func(c *planner.Change) bool { return c.Reason != group[0].Reason }) {
		return sharedReason(group[0])
	}
	return group[0].Reason
}

// names lists the tables: all that are destroyed, and else the first few.
func (f fold) names() (names []string) {
	for i, c := range f.changes {
		if i == mostNamed && c.Action != planner.Destroy {
			names[i-1] += fmt.Sprintf(" and %s more", diag.Number(int64(len(f.changes)-i)))
			break
		}
		names = append(names, c.Address.String())
	}
	return names
}

// window covers those of all its tables.
func (f fold) window() (span state.Span) {
	for _, c := range f.changes {
		span = span.Union(c.Window)
	}
	return span
}

// foldedChanges tells what becomes of a fold's tables.
func (s stream) foldedChanges(p Plan, f fold) string {
	first := f.changes[0]
	if len(f.changes) == 1 {
		return s.change(p, first)
	}
	tables := s.bold.Render(diag.Count(len(f.changes), "table"))
	text := fmt.Sprintf("%s %s will be %s", s.mark(first.Action), tables, participle(first.Action))
	if first.Held() {
		text = fmt.Sprintf("%s %s are left as they are", s.bad.Render("  !"), tables)
	}
	if first.Action != planner.Create {
		text += ": " + escape(f.reason)
	}
	text += "\n" + field(s.faint, "tables", f.names()...)
	return text + s.foldedDetails(f) + s.restatement(first) + s.foldedImpact(p, f) + "\n"
}

// foldedDetails writes the first few sets of edits and notes, each with its tables unless all have it.
func (s stream) foldedDetails(f fold) (text string) {
	var details []string
	having := map[string][]*planner.Change{}
	for _, c := range f.changes {
		own := s.edits(c.Edits)
		for _, note := range c.Notes {
			own += field(s.faint, "note", note)
		}
		if own != "" && having[own] == nil {
			details = append(details, own)
		}
		having[own] = append(having[own], c)
	}
	leftOut := 0
	for i, detail := range details {
		switch tables := having[detail]; {
		case i >= mostNamed:
			leftOut += len(tables)
		case len(tables) == len(f.changes):
			text += detail
		default:
			text += field(s.faint, "in", fold{changes: tables}.names()...) + detail
		}
	}
	if leftOut > 0 {
		text += field(s.changed, "not shown", "the edits and notes of "+diag.Count(leftOut, "other table"))
	}
	return text
}

// foldedImpact takes a line for each table whose rows change, for the first few of which that is unknown, and for the
// rest of each kind.
func (s stream) foldedImpact(p Plan, f fold) (text string) {
	name := "impact"
	add := func(line string) {
		text += field(s.changed, name, line)
		name = ""
	}
	var same, unknown int
	for _, c := range f.changes {
		switch t := p.Impact[c.Address]; {
		case t == nil:
		case t.Unknown != "":
			if unknown++; unknown <= mostNamed {
				add(c.Address.String() + ": " + impactSummary(t))
			}
		case t.From == nil:
			same++
		default:
			add(c.Address.String() + ": " + strings.Join(slices.Insert(columnImpacts(c, t), 0, impactSummary(t)), "; "))
		}
	}
	if unknown > mostNamed {
		add("unknown for " + diag.Count(unknown-mostNamed, "other table"))
	}
	if same > 0 {
		add("no row changes in " + diag.Count(same, "table") + ", in the columns that stay")
	}
	return text
}

const foldedNote = "Tables with the same action and reason are folded. Add -expand to plan or show to see each."

func isFolded(folds []fold) bool {
	return slices.ContainsFunc(folds, func(f fold) bool { return len(f.changes) > 1 })
}
