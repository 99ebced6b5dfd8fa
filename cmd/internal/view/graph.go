package view

import (
	"fmt"
	"maps"
	"slices"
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
	// module, if not empty, names the box that it is drawn in.
	module string
}

// Graph prints the dependency graph as Mermaid or DOT.
func (v *View) Graph(graph *planner.Graph, format Format) error {
	var nodes []graphNode
	for _, node := range graph.Nodes {
		nodes = append(nodes, graphNode{address: node.Address, inputs: node.Inputs, module: node.Block().Module})
	}
	if format == DOT {
		return v.write(dot(nodes))
	}
	return v.write(mermaid(nodes))
}

// moduleBox holds the tables of one instance of a module.
type moduleBox struct {
	module string
	tables []hclspec.Address
}

func moduleBoxes(nodes []graphNode) (boxes []moduleBox) {
	tables := map[string][]hclspec.Address{}
	for _, node := range nodes {
		if node.module != "" {
			tables[node.module] = append(tables[node.module], node.address)
		}
	}
	for _, module := range slices.Sorted(maps.Keys(tables)) {
		boxes = append(boxes, moduleBox{module: module, tables: tables[module]})
	}
	return boxes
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
	for i, box := range moduleBoxes(nodes) {
		fmt.Fprintf(&shapes, "  subgraph m%d[\"%s\"]\n", i, strings.ReplaceAll(box.module, `"`, "#quot;"))
		for _, address := range box.tables {
			fmt.Fprintf(&shapes, "    n%d\n", ids[address])
		}
		shapes.WriteString("  end\n")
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
	for i, box := range moduleBoxes(nodes) {
		fmt.Fprintf(&shapes, "  subgraph cluster_%d {\n    label=%q\n", i, box.module)
		for _, address := range box.tables {
			fmt.Fprintf(&shapes, "    \"%s\"\n", address)
		}
		shapes.WriteString("  }\n")
	}
	return "digraph chronoform {\n  rankdir=LR\n" + shapes.String() + edges.String() + "}\n"
}
