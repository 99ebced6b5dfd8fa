package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
)

// queryName is that of the setting and the Edit of a SQL table's query.
const queryName = "query"

// querySettings returns those of a serving "sql" block. The query stands without its comments and its layout.
func querySettings(t *timeline.Table, block *hclspec.Serving) settings {
	var s settings
	s.set("operator", quoted(t.Operator))
	if t.Query != nil {
		s.set(queryName, t.Query.Canonical)
		for _, name := range slices.Sorted(maps.Keys(t.Query.Parameters)) {
			s.set("parameters."+name, t.Query.Parameters[name])
		}
	}
	if block.Key != nil {
		s.set("key", list(t.Key))
	}
	s.setPassive("incremental", quoted(t.Incremental))
	s.setPassive("description", quoted(t.Description))
	s.setChecks(t.Checks)
	return s
}

// withWrittenQueries gives the edit of a query the two texts as they are written, which is what a reviewer knows.
func (p *planning) withWrittenQueries(t *table, edits []Edit) []Edit {
	for i, edit := range edits {
		if edit.Name != queryName {
			continue
		}
		if applied := hclspec.ServingQueryIn(p.state.Definitions[t.Address].Text); applied != "" {
			edits[i].Old = applied
		}
		if t.Query != nil {
			edits[i].New = t.Query.Text
		}
	}
	return edits
}

// Stage sums up one of the stored tables in which a serving table is computed.
type Stage struct {
	Address  hclspec.Address
	Operator string
	Action   Action
	Key      []string
	// IncrementalKey is empty if a refresh covers all keys.
	IncrementalKey []string
	// Constant means that it reads no table, and so is never refreshed.
	Constant bool
	// Calendar is empty unless its rows are dates, and then tells which.
	Calendar string
}

// AllStages lists the hidden stages that a table needs, and then the table itself. It is empty for a block that is
// always one stage.
func (c *Change) AllStages() (stages []Stage) {
	if c.Table == nil || c.Table.Root == nil {
		return nil
	}
	for _, part := range c.InOrder() {
		if t := part.Table; t != nil {
			stages = append(stages, Stage{
				Address:        part.Address,
				Operator:       t.MainOperator(),
				Action:         part.Action,
				Key:            t.Key,
				IncrementalKey: t.IncrementalKey,
				Constant:       len(t.Inputs()) == 0 && t.Calendar == nil,
			})
			for _, calendar := range calendarsOf(t.Root) {
				stages[len(stages)-1].Calendar = string(calendar.Kind)
			}
		}
	}
	return stages
}

// stageNotes tells of the stages whose work does not follow the size of a change.
func stageNotes(c *Change) (notes []string) {
	var whole []string
	for i, part := range c.InOrder() {
		t := part.Table
		switch {
		case t == nil || t.Root == nil || len(t.IncrementalKey) > 0 || len(t.Inputs()) == 0:
		case t.Slices():
			notes = append(notes, fmt.Sprintf("Stage %d (%s) has no partition. It evaluates all rows for each "+
				"instant at which one changes, so its work grows with the square of their number.",
				i+1, t.MainOperator()))
		default:
			whole = append(whole, fmt.Sprintf("%d (%s)", i+1, t.MainOperator()))
		}
	}
	if whole != nil {
		notes = append(notes,
			"A change recomputes everything, from its instant on, in stage "+strings.Join(whole, ", ")+".")
	}
	return notes
}
