package planner

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// addRemovals plans the tables that the state has and the configuration lacks. Each goes only once nothing reads it,
// and a source is released only once its last table has gone, so that a failure loses nothing.
func (p *planning) addRemovals(plan *Plan) {
	tables := managed(p.state)
	for _, record := range p.state.Tables {
		if record.Owner != (hclspec.Address{}) { // Stages can outlast their owner's record, and precede it.
			tables = append(tables, record.Owner)
		}
	}
	tables = distinct(tables)
	for _, address := range tables {
		if p.tables[address] != nil {
			continue
		}
		change := p.removal(address)
		isTargeted := len(p.request.Targets) == 0 || slices.Contains(p.request.Targets, address)
		if change == nil || !isTargeted {
			continue
		}
		change.Stages = p.obsoleteStages(address)
		for _, reader := range tables {
			if _, reads := p.state.Tables[reader].Consumed[address]; reads && reader != address {
				change.After = append(change.After, reader)
			}
		}
		plan.Tables = append(plan.Tables, change)
		for i, capture := range plan.Sources {
			readsIt := func(node *Node) bool { return slices.Contains(node.Inputs, capture.Address) }
			if capture.Address.Name == p.state.Logs[address].Source && !slices.ContainsFunc(p.graph.Nodes, readsIt) {
				plan.Sources[i].After = append(plan.Sources[i].After, address)
			}
		}
	}
}

// removal plans a table without a block. It returns nil for one that was let go of before.
func (p *planning) removal(address hclspec.Address) *Change {
	c := &Change{Address: address, Action: Destroy, Reason: "its block is gone", Key: p.state.Tables[address].Key}
	log, hasLog := p.state.Logs[address]
	var removed *hclspec.Removed
	removesIt := func(r *hclspec.Removed) bool { return r.From.Address == address }
	if i := slices.IndexFunc(p.config.Removed, removesIt); i >= 0 {
		removed = p.config.Removed[i]
	}
	if removed == nil && !hasLog {
		return c
	}
	switch {
	case removed != nil && removed.Destroy:
		c.Reason = "a removed block destroys it"
		if p.request.Destroy {
			c.Reason = "the whole project is destroyed"
		}
		if hasLog {
			c.Loss = lossOf(log)
		}
	case !hasLog:
		p.errorf(removed.From.Range, "Serving table cannot be kept", "%s is computed from the logs, so it goes with "+
			"its block. Copy it with SQL if you need its rows, then set destroy = true.", address)
	case log.Released:
		return nil
	case removed != nil:
		c.Action = Alter
		c.Reason = "a removed block lets go of it; the table and its log stay, and are no longer updated"
	default:
		p.errorf(hcl.Range{}, "Staging table has no block", blockIsMissing, address, address)
	}
	return c
}

const blockIsMissing = "The warehouse holds the history of %s, but the project no longer declares it, and a log is " +
	"never dropped by default. Restore the block, or write a moved block if it was renamed, or let go of the table:" + `

  removed {
    from    = %s
    destroy = false # true drops the table and its log for good
  }`

func lossOf(log state.Log) string {
	if log.Span.Empty() {
		return "its log is dropped"
	}
	return fmt.Sprintf("its log is dropped, with %s from %s to %s",
		diag.Count(log.Entries, "change"), datatype.FormatTime(log.Span.From), datatype.FormatTime(log.Span.To))
}
