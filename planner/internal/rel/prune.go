package rel

import "slices"

// pruner is an operator that can do without the columns that nothing reads.
type pruner interface {
	// keeping returns the node's operator with only those of its definitions that are needed.
	keeping(n *Node, needed Columns) Operator
}

func neededOf(definitions []Definition, needed Columns) []Definition {
	return slices.DeleteFunc(slices.Clone(definitions), func(d Definition) bool { return !needed.Has(d.Column.ID) })
}

// Needed returns, for each node of the tree, its keys and the columns that the result depends on.
func (n *Node) Needed() map[*Node]Columns {
	needed := map[*Node]Columns{n: n.Columns}
	for _, node := range slices.Backward(n.Walk()) {
		definitions := node.Operator.Definitions()
		read := slices.Concat(node.Operator.Conditions(), Values(neededOf(definitions, needed[node])))
		passed := slices.DeleteFunc(slices.Clone(needed[node]), func(c Column) bool {
			return Defined(definitions).Has(c.ID)
		})
		for _, input := range node.Inputs {
			keys := slices.Concat(input.Key, input.IncrementalKey)
			wanted := slices.Concat(needed[input], keys, passed, input.Columns.ReadBy(read...))
			needed[input] = input.Columns.Among(wanted)
		}
	}
	return needed
}

// Keeping returns the node's operator without the definitions of the columns that are not needed.
func (n *Node) Keeping(needed Columns) Operator {
	if operator, ok := n.Operator.(pruner); ok {
		return operator.keeping(n, needed)
	}
	return n.Operator
}
