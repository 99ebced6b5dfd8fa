package planner

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
)

// checkRequest reports the addresses of flags that name nothing that they apply to.
func (p *planning) checkRequest() {
	declared := slices.Concat(p.graph.addresses(), MartAddresses(p.config, p.state))
	known := slices.Concat(declared, managed(p.state))
	for _, target := range p.request.Targets {
		if !slices.Contains(known, target) {
			p.errorf(hcl.Range{}, "Unknown -target",
				"The project has no %s.%s", target, hclspec.SuggestAddress(target, declared))
		}
	}
	for _, address := range p.request.Rebuild {
		if p.tables[address] == nil {
			p.errorf(hcl.Range{}, "Unknown -rebuild", "The project has no table %s.%s",
				address, hclspec.SuggestAddress(address, slices.Collect(maps.Keys(p.tables))))
		} else {
			p.checkTargeted("-rebuild", address)
		}
	}
	isSource := func(address hclspec.Address) bool { return address.Layer == hclspec.LayerSource }
	if p.request.LogsOnly && (len(p.request.Resync) > 0 || slices.ContainsFunc(p.request.Adopt, isSource)) {
		p.errorf(hcl.Range{}, "Flag needs a source",
			"-resync, and -adopt of a source, read that source. Leave out -refresh=false.")
	}
	if p.request.LogsOnly && p.state.LastRun == 0 {
		p.errorf(hcl.Range{}, "Nothing is logged", "-refresh=false builds the tables from the logs, and this "+
			"warehouse has none. Restore a backup first, or apply without that flag.")
	}
	for _, address := range p.request.Resync {
		p.checkNamesDatabase("-resync", address, hclspec.LayerSource, hclspec.LayerStaging)
	}
	for _, address := range p.request.Reimport {
		p.checkReimport(address)
	}
	for _, address := range p.request.Adopt {
		if address.Layer != hclspec.LayerStaging || !p.selected[address] {
			p.checkNamesDatabase("-adopt", address, hclspec.LayerSource)
		}
	}
}

// checkNamesDatabase checks the address of a flag that applies to databases and their tables.
func (p *planning) checkNamesDatabase(flag string, address hclspec.Address, layers ...hclspec.Layer) {
	var choices []hclspec.Address
	for _, node := range p.graph.Nodes {
		source := node.Source
		if node.Staging != nil {
			source = p.config.Source(node.Staging.Source.Address.Name)
		}
		if source != nil && source.IsDatabase() && slices.Contains(layers, node.Address.Layer) {
			choices = append(choices, node.Address)
		}
	}
	if !slices.Contains(choices, address) {
		p.errorf(hcl.Range{}, "Unknown "+flag, "%s is not something that %s applies to: it needs a database source.%s",
			address, flag, hclspec.SuggestAddress(address, choices))
		return
	}
	p.checkTargeted(flag, address)
}

func (p *planning) checkTargeted(flag string, address hclspec.Address) {
	if !p.selected[address] {
		p.errorf(hcl.Range{}, flag+" outside -target", "No -target covers %s. Add -target %s.", address, address)
	}
}
