// Package rel is the operator tree that every serving table is compiled to. A tree says what a table holds at one
// instant. It knows nothing of storage or of SQL, and meets time only in Versions and Calendar.
//
// Each operator is a type in a file of its own. It derives its columns and keys from those of its inputs, so operators
// nest to any depth. The package may import state, hclspec and the packages below that.
package rel

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Operator makes rows of the rows of its inputs. Its expressions read the inputs' columns by their ids.
type Operator interface {
	// Name is the operator's in a printed tree, in a plan, and in JSON.
	Name() string
	// Conditions lists the expressions that decide which rows exist, other than those of the key.
	Conditions() []*expr.Node
	// Definitions lists the columns that it computes. All its other columns come unchanged from an input.
	Definitions() []Definition

	derive(inputs []*Node) Properties
	// details returns what a printed tree shows below the operator's name, a line for each entry.
	details() []string
}

// Node is an operator with its inputs. Nodes are never changed, and several may share an input.
type Node struct {
	Operator Operator
	Inputs   []*Node
	Properties
}

// Properties is what follows from an operator and the properties of its inputs.
type Properties struct {
	// Columns have distinct ids, and tell whether they can be NULL.
	Columns Columns
	// Key tells apart the rows of one instant, with NULL equal to NULL. Without any column there is one row at most.
	// The key of "SELECT g, sum(x) FROM t GROUP BY g" is g.
	Key Columns
	// IncrementalKey holds the columns by which a refresh narrows its work: the rows that share their values can be
	// computed without the others. For "orders JOIN lines" it is the key of orders, and for a window its partition.
	// Without any column a refresh covers all keys.
	IncrementalKey Columns
	// Sided means that the rows come from a full join. IncrementalKey is then empty, or has the keys of both sides,
	// each for its share of the rows.
	Sided bool
}

// New returns the node of an operator over these inputs.
func New(operator Operator, inputs ...*Node) *Node {
	return &Node{Operator: operator, Inputs: inputs, Properties: operator.derive(inputs)}
}

// Walk returns each node of the tree once, after its inputs.
func (n *Node) Walk() []*Node {
	var nodes []*Node
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(node *Node) {
		if seen[node] {
			return
		}
		seen[node] = true
		for _, input := range node.Inputs {
			visit(input)
		}
		nodes = append(nodes, node)
	}
	visit(n)
	return nodes
}

// Scans lists the stored tables that the tree reads, from left to right, once for each way that leads to one.
func (n *Node) Scans() []*Scan {
	if scan, ok := n.Operator.(*Scan); ok {
		return []*Scan{scan}
	}
	var scans []*Scan
	for _, input := range n.Inputs {
		scans = append(scans, input.Scans()...)
	}
	return scans
}

// Expressions lists all that the node's operator evaluates.
func (n *Node) Expressions() []*expr.Node {
	return slices.Concat(n.Operator.Conditions(), Values(n.Operator.Definitions()))
}
