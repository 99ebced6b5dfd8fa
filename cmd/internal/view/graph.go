package view

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
)

// graphNode is a source or a table to draw. Addresses are identifiers, so quotes suffice for them.
type graphNode struct {
	address hclspec.Address
	inputs  []hclspec.Address
	// note, if not empty, follows its address.
	note string
}

// Graph prints the dependency graph as Mermaid or DOT.
func (v *View) Graph(graph *planner.Graph, format Format) error {
	var nodes []graphNode
	for _, node := range graph.Nodes {
		nodes = append(nodes, graphNode{address: node.Address, inputs: node.Inputs})
	}
	if format == DOT {
		return v.write(dot(nodes))
	}
	return v.write(mermaid(nodes))
}

// mermaid writes a flowchart. It also draws the inputs that are not among the nodes.
func mermaid(nodes []graphNode) string {
	var shapes, edges strings.Builder
	ids := map[hclspec.Address]int{}
	declare := func(address hclspec.Address, note string) {
		if _, declared := ids[address]; declared {
			return
		}
		label := `"` + strings.TrimSuffix(address.String()+": "+note, ": ") + `"`
		if address.Layer == hclspec.LayerSource {
			label = "(" + label + ")"
		}
		ids[address] = len(ids)
		fmt.Fprintf(&shapes, "  n%d[%s]\n", ids[address], label)
	}
	for _, node := range nodes {
		declare(node.address, node.note)
	}
	for _, node := range nodes {
		for _, input := range node.inputs {
			declare(input, "")
			fmt.Fprintf(&edges, "  n%d --> n%d\n", ids[input], ids[node.address])
		}
	}
	return "flowchart LR\n" + shapes.String() + edges.String()
}

func dot(nodes []graphNode) string {
	var shapes, edges strings.Builder
	for _, node := range nodes {
		shape := "box"
		if node.address.Layer == hclspec.LayerSource {
			shape = "cylinder"
		}
		fmt.Fprintf(&shapes, "  \"%s\" [shape=%s]\n", node.address, shape)
		for _, input := range node.inputs {
			fmt.Fprintf(&edges, "  \"%s\" -> \"%s\"\n", input, node.address)
		}
	}
	return "digraph chronoform {\n  rankdir=LR\n" + shapes.String() + edges.String() + "}\n"
}
