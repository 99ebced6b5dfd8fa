package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// Graph holds a project's sources and tables, and what each reads.
type Graph struct {
	// Nodes lists each node after its inputs, and otherwise by address.
	Nodes []*Node
	index map[hclspec.Address]*Node
}

// Node is a source or a table. Exactly one of Source, Staging and Serving is set.
type Node struct {
	Address hclspec.Address
	Inputs  []hclspec.Address
	Source  *hclspec.Source
	Staging *hclspec.Staging
	Serving *hclspec.Serving
	// Checks holds a table's, and After the other tables that they read.
	Checks []*hclspec.Check
	After  []hclspec.Address
}

// Needs lists all that comes before the node.
func (n *Node) Needs() []hclspec.Address { return slices.Concat(n.Inputs, n.After) }

func (n *Node) declRange() hcl.Range {
	if n.Staging != nil {
		return n.Staging.DeclRange
	}
	return n.Serving.DeclRange
}

// NewGraph orders a project. It reports each cycle, and leaves out the edge that closes it.
func NewGraph(config *hclspec.Config) (*Graph, hcl.Diagnostics) {
	g := &Graph{index: map[hclspec.Address]*Node{}}
	references := map[hclspec.Address][]hclspec.Reference{}
	for _, s := range config.Staging {
		g.index[s.Address()] = &Node{Address: s.Address(), Staging: s}
		references[s.Address()] = []hclspec.Reference{s.Source}
	}
	for _, s := range config.Serving {
		g.index[s.Address()] = &Node{Address: s.Address(), Serving: s}
		for _, in := range s.Inputs() {
			references[s.Address()] = append(references[s.Address()], in.Reference)
		}
	}
	g.presume(config, references)
	for _, check := range config.Checks {
		if node := g.index[check.Table.Address]; node != nil {
			node.Checks = append(node.Checks, check)
		}
	}
	tables := slices.SortedFunc(maps.Keys(g.index), hclspec.Address.Compare)
	done := map[hclspec.Address]bool{}
	for _, s := range config.Sources {
		g.index[s.Address()], done[s.Address()] = &Node{Address: s.Address(), Source: s}, true
		g.Nodes = append(g.Nodes, g.index[s.Address()])
	}
	slices.SortFunc(g.Nodes, func(a, b *Node) int { return a.Address.Compare(b.Address) })

	var diags hcl.Diagnostics
	var path []string
	var visit func(hclspec.Address)
	visit = func(address hclspec.Address) {
		if done[address] {
			return
		}
		node := g.index[address]
		path = append(path, address.String())
		follow := func(ref hclspec.Reference, edges *[]hclspec.Address) {
			if start := slices.Index(path, ref.Address.String()); start >= 0 {
				diags = append(diags, diag.Errorf(ref.Range, "Cycle between tables",
					"A table cannot read itself: %s -> %s. Let one of them read an earlier table instead.%s", strings.Join(path[start:], " -> "), ref.Address, g.checkAmong(path[start:])))
			} else if g.index[ref.Address] != nil && !slices.Contains(node.Needs(), ref.Address) {
				visit(ref.Address)
				*edges = append(*edges, ref.Address)
			}
		}
		for _, ref := range references[address] {
			follow(ref, &node.Inputs)
		}
		for _, check := range node.Checks {
			if check.References != nil && check.References.Table.Address != address {
				follow(check.References.Table.Reference, &node.After)
			}
		}
		path, done[address] = path[:len(path)-1], true
		g.Nodes = append(g.Nodes, node)
	}
	for _, address := range tables {
		visit(address)
	}
	return g, diags
}

// checkAmong explains the part that a check has in a cycle, if any does.
func (g *Graph) checkAmong(cycle []string) string {
	for _, member := range cycle {
		address, _ := hclspec.ParseAddress(member) // It was one.
		for _, check := range g.index[address].Checks {
			if other := check.References; other != nil && other.Table.Address != address && slices.Contains(cycle, other.Table.Address.String()) {
				return fmt.Sprintf(` The check %q makes %s wait for %s; put it on a serving "select" of %[2]s.`, check.Name, address, other.Table.Address)
			}
		}
	}
	return ""
}

// Selection is the set of tables that a plan covers.
type Selection map[hclspec.Address]bool

// Select returns the tables that the targets stand for; without targets, all. A database has one
// position for all its staging tables, so they come together.
func (g *Graph) Select(targets []hclspec.Address) Selection {
	selected, downstream := Selection{}, map[hclspec.Address]bool{}
	for _, node := range slices.Backward(g.Nodes) {
		if len(targets) == 0 || selected[node.Address] || slices.Contains(targets, node.Address) {
			selected[node.Address] = true
			for _, input := range node.Needs() {
				selected[input] = true
			}
		}
	}
	for _, node := range g.Nodes {
		downstream[node.Address] = node.Address.Layer == hclspec.LayerSource && slices.Contains(targets, node.Address) ||
			slices.ContainsFunc(node.Inputs, func(input hclspec.Address) bool { return downstream[input] })
		withItsDatabase := node.Staging != nil && slices.ContainsFunc(node.Inputs, func(input hclspec.Address) bool {
			return selected[input] && g.index[input].Source.IsDatabase()
		})
		if downstream[node.Address] || withItsDatabase {
			selected[node.Address] = true
		}
	}
	return selected
}

func (g *Graph) addresses() []hclspec.Address { return slices.Collect(maps.Keys(g.index)) }
