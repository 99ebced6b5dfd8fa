package scenario

import (
	"fmt"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/planner"
)

// Edited is a scenario whose definitions are edited between its runs. It has one more run, at the end.
type Edited struct {
	Scenario
	// Requests holds what each run asks for. The first and the last ask for everything.
	Requests []planner.Request
	// edits holds those that are in force at each run.
	edits [][]edit
}

// edit is a change of the definitions that can be made and taken back in any order with the others.
type edit struct {
	// table is the one whose block is edited, or nil for an edit of the whole project.
	table *Table
	// old is the text to replace. If it is the table's address, the edit moves the table.
	old string
	// new is the replacement.
	new string
	// added is a block to add to the project.
	added string
}

const movedPrefix = "moved_"

func (e edit) isMove() bool { return e.table != nil && e.old == e.table.Address }

// RandomEdited draws a scenario with edits, moves, targets and scheduled runs.
var RandomEdited = rapid.Custom(func(t *rapid.T) Edited {
	s := Edited{Scenario: Random.Draw(t, "scenario")}
	d := &dice{t: t, names: 1000} // The scenario's own names are below that.
	lastRun := s.LastRun() + 1
	var inForce []edit
	for run := range lastRun + 1 {
		if count := d.below(4); run > 0 {
			for range count {
				inForce = d.editOnce(s.Scenario, inForce)
			}
		}
		var request planner.Request
		if run > 0 && run < lastRun {
			request = d.request(s.Scenario, inForce)
		}
		s.edits = append(s.edits, inForce)
		s.Requests = append(s.Requests, request)
	}
	return s
})

func (d *dice) request(s Scenario, inForce []edit) planner.Request {
	if d.oneIn(3) {
		target := afterMoves(inForce, pick(d, s.Tables...).Address)
		return planner.Request{Targets: harness.Addresses(target)}
	}
	return planner.Request{DataOnly: d.oneIn(4)}
}

// editOnce returns the edits with one more, or with one taken back. A move is never taken back.
func (d *dice) editOnce(s Scenario, inForce []edit) []edit {
	inForce = slices.Clone(inForce)
	e := d.edit(s)
	i := d.below(len(inForce) + 1)
	if takesBack := i < len(inForce) && d.oneIn(3) && !inForce[i].isMove(); takesBack {
		return slices.Delete(inForce, i, i+1)
	}
	if slices.ContainsFunc(inForce, func(other edit) bool { return other.table == e.table && other.old == e.old }) {
		return inForce
	}
	return append(inForce, e)
}

func (d *dice) edit(s Scenario) edit {
	t := pick(d, s.Tables...)
	replace := func(old, replacement string) edit { return edit{table: t, old: old, new: replacement} }
	switch kind := d.below(10); {
	case kind == 0:
		return edit{added: fmt.Sprintf("serving \"select\" %q { from = %s }\n", d.name(), t.Address)}
	case kind == 1:
		layer, _, _ := strings.Cut(t.Address, ".")
		return replace(t.Address, layer+"."+movedPrefix+t.Name)
	case kind == 2 && d.oneIn(2):
		return edit{
			old: fmt.Sprintf("granularity = %q", s.Granularity),
			new: fmt.Sprintf("granularity = %q", pick(d, hclspec.Minute, hclspec.Microsecond)),
		}
	case t.IsStaging():
		return pick(d,
			replace("source =", `rename = { a = "b", b = "a" }`+"\nsource ="),
			replace(`b = "bigint"`, `b = "decimal(9,0)"`),
			replace(`a = "bigint"`, `a = "decimal(9,0)"`))
	case t.Operator == "union":
		return replace("incremental =", "description = \"x\"\n  incremental =")
	case kind < 6: // It adds a column that no other table reads.
		call := d.aggregateCall(t.readable, "sum", "max")
		scalar := d.scalar(t.readable)
		added := harness.Either(t.Operator == "aggregate", call, scalar)
		return replace("columns = { ", fmt.Sprintf("columns = { %s = %s + 1, ", d.name(), added.HCL))
	case kind < 9: // It changes a column beside the key.
		entry := pick(d, t.Columns[len(t.Key):]...) + " = "
		return replace(entry, entry+"1 + ")
	case strings.Contains(t.Block, "where = "):
		return replace("where = ", "where = !")
	default:
		return replace("  columns =", "  where = "+d.condition(t.readable).HCL+"\n  columns =")
	}
}

// afterMoves returns a text with the new address of each table that the edits move.
func afterMoves(edits []edit, text string) string {
	for _, e := range edits {
		if e.isMove() {
			text = strings.ReplaceAll(text, e.old, e.new)
		}
	}
	return text
}

// DefinitionAt returns the Definition with the edits that are in force at a run.
func (s Edited) DefinitionAt(run int) string {
	edits := s.edits[run]
	text := s.settings()
	var moves string
	for _, t := range s.Tables {
		block := t.Block
		for _, e := range edits {
			if e.table != t {
				continue
			}
			if e.isMove() {
				block = strings.Replace(block, `"`+t.Name+`" {`, `"`+movedPrefix+t.Name+`" {`, 1)
				moves += harness.Moved(e.old, e.new)
			} else {
				block = strings.Replace(block, e.old, e.new, 1)
			}
		}
		text += block
	}
	for _, e := range edits {
		if e.table == nil {
			text = strings.Replace(text, e.old, e.new, 1) + e.added
		}
	}
	return afterMoves(edits, text) + moves
}

// GoString returns all that is needed to repeat the scenario by hand.
func (s Edited) GoString() string {
	text := s.Scenario.GoString()
	for run, edits := range s.edits {
		text += fmt.Sprintf("-- run %d: %+v --\n", run, s.Requests[run])
		for _, e := range edits {
			if e.table != nil {
				text += e.table.Name
			}
			text += fmt.Sprintf(": %q -> %q %s\n", e.old, e.new, e.added)
		}
	}
	return text
}
