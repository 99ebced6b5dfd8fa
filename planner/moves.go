package planner

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// Start is what a plan starts from: the state as it is once the tables have moved.
type Start struct {
	*state.State
	Moves []state.Move
	// Today is the date on which the sources are read, as its midnight in UTC. If it is zero, the recorded one stays.
	Today time.Time
	// Catalog is what the warehouse has for the marts. If it is nil, no mart is planned.
	Catalog *state.MartCatalog
}

// AfterMoves finds the moved blocks that have not been applied.
func AfterMoves(config *hclspec.Config, st *state.State) (Start, hcl.Diagnostics) {
	start := Start{State: st}
	layout := state.Layout{Prefix: config.Settings.SchemaPrefix}
	var diags hcl.Diagnostics
	for _, block := range config.Moved {
		m := state.Move{From: block.From.Address, To: config.Destination(block.From.Address)}
		if !manages(start.State, m.From) {
			continue
		}
		relations := layout.Relations(m.To)
		switch taken := slices.IndexFunc(relations, start.Has); {
		case manages(start.State, m.To):
			diags = append(diags, diag.Errorf(block.To.Range, "Both tables exist",
				"The warehouse has %s and %s, and a move would lose one. Destroy the one that is not needed in an "+
					"apply of its own, or delete this block.", m.From, m.To))
		case taken >= 0:
			diags = append(diags, diag.Errorf(block.To.Range, "Name taken in the warehouse",
				nameTaken+"%s", relations[taken], m.To, ifInterrupted(st)))
		default:
			start = Start{State: start.Moved(layout, m), Moves: append(start.Moves, m)}
		}
	}
	return start, diags
}

func manages(st *state.State, address hclspec.Address) bool {
	_, built := st.Tables[address]
	_, logged := st.Logs[address]
	return built || logged
}

// ifInterrupted qualifies an error about the warehouse's relations.
func ifInterrupted(st *state.State) string {
	if !st.Interrupted {
		return ""
	}
	return " But first: an apply was cut short, or is still running, and may be the cause. " +
		"The next one undoes what is half done."
}

// addMoves gives each move its place in the plan, whatever the targets.
func (p *planning) addMoves(plan *Plan) {
	for _, m := range p.moves {
		i := slices.IndexFunc(plan.Tables, func(c *Change) bool { return c.Address == m.To })
		if i < 0 {
			i = 0
			moved := &Change{Address: m.To, Action: None, Key: p.state.Tables[m.To].Key}
			plan.Tables = slices.Insert(plan.Tables, i, moved)
		}
		c := plan.Tables[i]
		c.MovedFrom = m.From
		if keepsRows := c.Table != nil && !c.Action.Builds(); keepsRows || c.Action == None {
			c.Action = Move
			c.Reason = "it was " + m.From.String()
		}
	}
}
