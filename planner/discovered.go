package planner

import (
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// WithDiscovered returns the project with the tables that earlier applies discovered, unless a
// block has taken their place.
func WithDiscovered(config *hclspec.Config, st *state.State) *hclspec.Config {
	for _, address := range slices.SortedFunc(maps.Keys(st.Logs), hclspec.Address.Compare) {
		log := st.Logs[address]
		source := config.Source(log.Source)
		stillDiscovers := source != nil && source.Discover != nil && !config.Declines(address)
		if log.Discovered && !log.Released && stillDiscovers && config.Clash(address.Name) == "" {
			config = config.With(source.DiscoveredStaging(address.Name, log.Table))
		}
	}
	return config
}

// presume adds the staging tables that are read and not known, since a source may yet discover them.
func (g *Graph) presume(config *hclspec.Config, references map[hclspec.Address][]hclspec.Reference) {
	var sources []hclspec.Reference
	for _, s := range config.Sources {
		if s.Discover != nil {
			sources = append(sources, hclspec.Reference{Address: s.Address()})
		}
	}
	var read []hclspec.Input
	for _, s := range config.Serving {
		if !s.Invalid {
			read = append(read, s.Inputs()...)
		}
	}
	for _, check := range config.Checks {
		if !check.Invalid {
			read = append(read, check.Tables()...)
		}
	}
	for _, in := range read {
		if sources != nil && in.Address.Layer == hclspec.LayerStaging && g.index[in.Address] == nil {
			block := hclspec.Block{Name: in.Address.Name, DeclRange: in.Range, Invalid: true}
			presumed := &hclspec.Staging{Block: block, Source: sources[0], Discovered: true}
			g.index[in.Address] = &Node{Address: in.Address, Staging: presumed}
			references[in.Address] = sources
		}
	}
}

func (n *Node) presumed() bool { return n.Staging != nil && n.Staging.Discovered && n.Staging.Invalid }

// checkDiscovered reports a presumed table that its sources have not found.
func (p *planning) checkDiscovered(node *Node) {
	if !node.presumed() || !p.selected[node.Address] || p.request.DataOnly {
		return
	}
	isPresumed := func(address hclspec.Address) bool { return p.graph.index[address].presumed() }
	known := slices.DeleteFunc(slices.Collect(maps.Keys(p.tables)), isPresumed)
	p.errorf(node.declRange(), "Unknown table", "No block declares %s, and no source discovers it.%s",
		node.Address, hclspec.SuggestAddress(node.Address, known))
}
