package planner

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
)

// Diagnostics returns the source's own problems, and then those of the tables that are set aside.
func (o Observation) Diagnostics() hcl.Diagnostics {
	all := slices.Clone(o.Problems)
	for _, address := range slices.SortedFunc(maps.Keys(o.SetAside), hclspec.Address.Compare) {
		all = append(all, o.SetAside[address]...)
	}
	return all
}

// reasons returns the errors of the tables that are set aside, as text.
func (o Observation) reasons() map[hclspec.Address]string {
	if len(o.SetAside) == 0 {
		return nil
	}
	reasons := map[hclspec.Address]string{}
	for address, problems := range o.SetAside {
		reasons[address] = errorText(problems)
	}
	return reasons
}

func errorText(problems hcl.Diagnostics) string {
	var lines []string
	for _, problem := range problems {
		if problem.Severity == hcl.DiagError {
			lines = append(lines, problem.Summary+": "+problem.Detail)
		}
	}
	return strings.Join(lines, "\n")
}

// setAside tells why a staging table is left out of its source's capture. It is empty for any other table.
func (p *planning) setAside(node *Node) string {
	if node.Staging == nil {
		return ""
	}
	return errorText(p.observed[node.Staging.Source.Address].SetAside[node.Address])
}

// blameData finds out whether new data breaks definitions that hold without it, as a stray value in a summed column
// does. It then returns the planning in which the tables with that data are set aside, and all others go on.
func (p *planning) blameData() *planning {
	if !p.diags.HasErrors() {
		return p
	}
	suspects := p.feedingErrors()
	best := p.without(suspects)
	if best == nil {
		return p
	}
	for _, node := range slices.Clone(suspects) {
		others := slices.DeleteFunc(slices.Clone(suspects), func(n *Node) bool { return n == node })
		if retry := p.without(others); retry != nil {
			best, suspects = retry, others
		}
	}
	return best
}

// feedingErrors lists the staging tables that have an error, or are read at any depth by a table that has.
func (p *planning) feedingErrors() (tables []*Node) {
	feeds := map[hclspec.Address]bool{}
	for _, node := range slices.Backward(p.graph.Nodes) {
		if node.Source != nil || !feeds[node.Address] && !p.tables[node.Address].errors.HasErrors() {
			continue
		}
		for _, input := range node.Needs() {
			feeds[input] = true
		}
		if node.Staging != nil {
			tables = append(tables, node)
		}
	}
	return tables
}

// without plans again with the new data of some staging tables set aside. It returns nil if an error remains, or may
// only be hidden because a table that had one cannot be typed without that data.
func (p *planning) without(tables []*Node) *planning {
	observed := maps.Clone(p.observed)
	for _, node := range tables {
		source := node.Staging.Source.Address
		if _, pending := p.pendingChanges(node.Staging); !pending {
			continue
		}
		observation := observed[source]
		observation.SetAside = map[hclspec.Address]hcl.Diagnostics{node.Address: p.diags}
		maps.Copy(observation.SetAside, observed[source].SetAside)
		observed[source] = observation
	}
	retry := newPlanning(p.config, Start{State: p.state, Moves: p.moves}, observed, p.request)
	if retry.diags.HasErrors() {
		return nil
	}
	for address, t := range p.tables {
		if t.errors.HasErrors() && retry.tables[address].Untyped {
			return nil
		}
	}
	return retry
}
