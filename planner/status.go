package planner

import (
	"fmt"

	"github.com/chronoform/chronoform/state"
)

// status is what a table's readers need to know of its plan.
type status struct {
	action Action
	// advances means that this run brings it changes, or completes more of its time.
	advances bool
	// stopReason, if not empty, tells why neither the table nor its readers can be brought up to date.
	stopReason string
	// blocked means that the reason is an error, and not just a wait.
	blocked bool
	// correction, if not empty, tells why rows that an earlier version built may be wrong.
	correction string
	// history covers all changes of its sources.
	history state.Span
	// incoming covers the changes that this run brings to it.
	incoming state.Span
}

func (s *status) block(reason string) {
	s.stopReason = reason
	s.blocked = true
}

// findStopReason sets the status of a table that cannot be brought up to date. It returns the table's own error, if
// that is the cause.
func (p *planning) findStopReason(node *Node, t *table) (own string) {
	for _, input := range node.Needs() {
		upstream := p.tables[input]
		if p.observed[input].Problems.HasErrors() && p.selected[node.Address] {
			t.status.block(fmt.Sprintf("%s has errors", input))
		} else if upstream != nil && upstream.stopReason != "" && !t.blocked {
			t.stopReason = upstream.stopReason
			t.blocked = upstream.blocked
		}
	}
	if t.stopReason != "" {
		return ""
	}
	if reason := p.setAside(node); reason != "" {
		t.status.block(fmt.Sprintf("%s has errors", t.Address))
		return reason
	}
	if reason := p.halfApplied(node, t); reason != "" {
		t.status.block(fmt.Sprintf("an edit of %s is half applied", t.Address))
		return reason
	}
	typedAfterApply := p.request.Offline && !p.diags.HasErrors()
	if !t.Untyped || typedAfterApply {
		return ""
	}
	switch {
	case p.request.LogsOnly:
		t.stopReason = fmt.Sprintf("waits for an apply that captures %s", t.Address)
	case node.Staging != nil && node.Staging.Files == "":
		t.stopReason = fmt.Sprintf("waits for %s", t.Address)
		p.checkDiscovered(node)
	default:
		t.stopReason = fmt.Sprintf("waits for the first file of %s", t.Address)
	}
	return ""
}

// halfApplied tells why a table cannot be refreshed until an apply has finished an edit, which it has made in some
// tables only. It is empty if nothing stands in the way.
func (p *planning) halfApplied(node *Node, t *table) string {
	if !p.request.DataOnly {
		return ""
	}
	var cause string
	switch own := p.state.Tables[node.Address].Granularity(); {
	case len(t.errors) > 0:
		cause = t.errors[0].Detail
	case t.hasInvalidCheck || node.Serving != nil && node.Serving.Invalid:
		cause = "A table that it reads has gone."
	case own != "" && own != p.config.Settings.Granularity:
		cause = "Other tables have a new granularity."
	default:
		return ""
	}
	return "its applied definition no longer fits. " + cause +
		" Apply without -data-only, which finishes an edit that is half applied"
}
