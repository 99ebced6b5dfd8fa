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

// Block returns what the node's block has in common with all others.
func (n *Node) Block() *hclspec.Block {
	switch {
	case n.Source != nil:
		return &n.Source.Block
	case n.Staging != nil:
		return &n.Staging.Block
	}
	return &n.Serving.Block
}

func (n *Node) declRange() hcl.Range { return n.Block().DeclRange }

// NewGraph orders a project. It reports each cycle, and leaves out the edge that closes it.
func NewGraph(config *hclspec.Config) (*Graph, hcl.Diagnostics) {
	g := &Graph{index: map[hclspec.Address]*Node{}}
	s := &sorter{graph: g, references: map[hclspec.Address][]hclspec.Reference{}, done: map[hclspec.Address]bool{}}
	for _, block := range config.Staging {
		g.index[block.Address()] = &Node{Address: block.Address(), Staging: block}
		s.references[block.Address()] = []hclspec.Reference{block.Source}
	}
	for _, block := range config.Serving {
		g.index[block.Address()] = &Node{Address: block.Address(), Serving: block}
		for _, in := range block.Inputs() {
			s.references[block.Address()] = append(s.references[block.Address()], in.Reference)
		}
	}
	g.presume(config, s.references)
	for _, check := range config.Checks {
		if node := g.index[check.Table.Address]; node != nil {
			node.Checks = append(node.Checks, check)
		}
	}
	tables := distinct(g.addresses())
	for _, block := range config.Sources {
		node := &Node{Address: block.Address(), Source: block}
		g.index[node.Address] = node
		g.Nodes = append(g.Nodes, node)
		s.done[node.Address] = true
	}
	slices.SortFunc(g.Nodes, func(a, b *Node) int { return a.Address.Compare(b.Address) })
	for _, address := range tables {
		s.visit(address)
	}
	return g, s.diags
}

// sorter adds the tables to a graph, each after all that it needs.
type sorter struct {
	graph      *Graph
	references map[hclspec.Address][]hclspec.Reference
	done       map[hclspec.Address]bool
	// path holds the tables that are being visited, each needed by the one before.
	path  []hclspec.Address
	diags hcl.Diagnostics
}

func (s *sorter) visit(address hclspec.Address) {
	if s.done[address] {
		return
	}
	node := s.graph.index[address]
	s.path = append(s.path, address)
	for _, ref := range s.references[address] {
		if s.follow(node, ref) {
			node.Inputs = append(node.Inputs, ref.Address)
		}
	}
	for _, check := range node.Checks {
		if other, ok := otherTable(check); ok && s.follow(node, other) {
			node.After = append(node.After, other.Address)
		}
	}
	s.path = s.path[:len(s.path)-1]
	s.done[address] = true
	s.graph.Nodes = append(s.graph.Nodes, node)
}

// follow visits what a node refers to, and reports whether that makes a new edge.
func (s *sorter) follow(node *Node, ref hclspec.Reference) bool {
	if start := slices.Index(s.path, ref.Address); start >= 0 {
		cycle := s.path[start:]
		s.diags = append(s.diags, diag.Errorf(ref.Range, "Cycle between tables",
			"A table cannot read itself: %s -> %s. Let one of them read an earlier table instead.%s",
			strings.Join(texts(cycle), " -> "), ref.Address, s.graph.checkAmong(cycle)))
		diag.Blame(s.diags, node.Block().Instance)
		return false
	}
	if s.graph.index[ref.Address] == nil || slices.Contains(node.Needs(), ref.Address) {
		return false
	}
	s.visit(ref.Address)
	return true
}

// otherTable returns the table that a check reads besides its own, if there is one.
func otherTable(check *hclspec.Check) (hclspec.Reference, bool) {
	if check.References == nil || check.References.Table.Address == check.Table.Address {
		return hclspec.Reference{}, false
	}
	return check.References.Table.Reference, true
}

// checkAmong explains the part that a check has in a cycle, if any does.
func (g *Graph) checkAmong(cycle []hclspec.Address) string {
	for _, address := range cycle {
		for _, check := range g.index[address].Checks {
			if other, ok := otherTable(check); ok && slices.Contains(cycle, other.Address) {
				return fmt.Sprintf(` The check %q makes %s wait for %s; put it on a serving "select" of %s.`,
					check.Name, address, other.Address, address)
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
	selected := Selection{}
	for _, node := range slices.Backward(g.Nodes) {
		if len(targets) == 0 || selected[node.Address] || slices.Contains(targets, node.Address) {
			selected[node.Address] = true
			for _, input := range node.Needs() {
				selected[input] = true
			}
		}
	}
	downstream := map[hclspec.Address]bool{}
	for _, node := range g.Nodes {
		isTargetedSource := node.Source != nil && slices.Contains(targets, node.Address)
		downstream[node.Address] = isTargetedSource ||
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
