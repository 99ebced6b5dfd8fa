package planner

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// addRemovals plans the tables that the state has and the configuration lacks. Each goes only once nothing
// reads it, and a source is released only once its last table has gone, so that a failure loses nothing.
func (p *planning) addRemovals(plan *Plan) {
	tables := managed(p.state)
	for _, address := range tables {
		if p.tables[address] != nil {
			continue
		}
		change := p.removal(address)
		if change == nil || len(p.request.Targets) > 0 && !slices.Contains(p.request.Targets, address) {
			continue
		}
		for _, reader := range tables {
			if _, reads := p.state.Tables[reader].Consumed[address]; reads && reader != address {
				change.After = append(change.After, reader)
			}
		}
		plan.Tables = append(plan.Tables, change)
		for i, capture := range plan.Sources {
			inUse := func(node *Node) bool { return slices.Contains(node.Inputs, capture.Address) }
			if capture.Address.Name == p.state.Logs[address].Source && !slices.ContainsFunc(p.graph.Nodes, inUse) {
				plan.Sources[i].After = append(plan.Sources[i].After, address)
			}
		}
	}
}

func (p *planning) removal(address hclspec.Address) *Change {
	c := &Change{Address: address, Action: Destroy, Reason: "its block is gone", Key: p.state.Tables[address].Key}
	log, hasLog := p.state.Logs[address]
	i := slices.IndexFunc(p.config.Removed, func(r *hclspec.Removed) bool { return r.From.Address == address })
	switch {
	case i < 0 && !hasLog:
	case i >= 0 && p.config.Removed[i].Destroy:
		if c.Reason = "a removed block destroys it"; p.request.Destroy {
			c.Reason = "the whole project is destroyed"
		}
		if hasLog {
			c.Loss = "its log is dropped"
		}
		if !log.Span.Empty() {
			c.Loss += fmt.Sprintf(", with %s from %s to %s", diag.Count(log.Entries, "change"), datatype.FormatTime(log.Span.From), datatype.FormatTime(log.Span.To))
		}
	case !hasLog:
		p.errorf(p.config.Removed[i].From.Range, "Serving table cannot be kept",
			"%s is computed from the logs, so it goes with its block. Copy it with SQL if you need its rows, then set destroy = true.", address)
	case log.Released:
		return nil
	case i >= 0:
		c.Action, c.Reason = Alter, "a removed block lets go of it; the table and its log stay, and are no longer updated"
	default:
		p.errorf(hcl.Range{}, "Staging table has no block",
			"The warehouse holds the history of %s, but the project no longer declares it, and a log is never dropped by default. "+
				"Restore the block, or write a moved block if it was renamed, or let go of the table:\n\n  removed {\n    from    = %[1]s\n    destroy = false # true drops the table and its log for good\n  }", address)
	}
	return c
}
