// Package stage cuts an operator tree into stages, each of which is stored as a table and refreshed on its own.
//
// A stage has one operator that works across rows, or a chain of joins, with any filters and projections before and
// after it. Its inputs are stored tables, since a refresh needs their journals to find its scope, and looks their rows
// up by its own incremental key. So a tree is cut where one such operator reads another, and where two share an input.
//
// The package may import rel, and what that imports.
package stage

import (
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Store makes a hidden table of a stage, and returns its address. The stage's columns have the names to store them by.
type Store func(stage *rel.Node) hclspec.Address

// Cut returns the last stage of a tree, which gives the tree's own rows. It stores the others, each after those that
// it reads, and with only the columns that are needed.
func Cut(tree *rel.Node, store Store) *rel.Node {
	c := cutter{
		store:   store,
		needed:  tree.Needed(),
		readers: map[*rel.Node]int{},
		done:    map[*rel.Node]*rel.Node{},
	}
	for _, node := range tree.Walk() {
		for _, input := range node.Inputs {
			c.readers[input]++
		}
	}
	return c.cut(tree)
}

type cutter struct {
	store   Store
	needed  map[*rel.Node]rel.Columns
	readers map[*rel.Node]int
	// done holds the result of cut for each node that it has seen.
	done map[*rel.Node]*rel.Node
}

// cut returns a tree for the node's rows that fits into one stage.
func (c *cutter) cut(node *rel.Node) *rel.Node {
	if result, ok := c.done[node]; ok {
		return result
	}
	inputs := make([]*rel.Node, len(node.Inputs))
	for i, input := range node.Inputs {
		inputs[i] = c.cut(input)
		if !fuses(node.Operator, i, inputs[i]) {
			inputs[i] = c.stored(inputs[i], c.needed[input])
		}
	}
	result := rel.New(node.Keeping(c.needed[node]), inputs...)
	if c.readers[node] > 1 && !readsStoredRows(result) {
		result = c.stored(result, c.needed[node])
	}
	c.done[node] = result
	return result
}

// stored makes a stage of a tree, and returns the scan of its table, whose columns keep their ids.
func (c *cutter) stored(tree *rel.Node, needed rel.Columns) *rel.Node {
	columns := tree.Columns.Among(needed)
	renamed := columns.Renamed()
	outputs := make([]rel.Definition, len(columns))
	for i, column := range columns {
		outputs[i] = rel.Definition{Column: renamed[i], Value: column.Ref()}
	}
	stage := tree.Select(outputs)
	return rel.New(&rel.Scan{Table: c.store(stage), Columns: stage.Columns, Key: stage.Key.Names()})
}

// fuses reports whether an operator can compute the input at a position within its own stage.
func fuses(operator rel.Operator, position int, input *rel.Node) bool {
	if readsStoredRows(input) {
		return true
	}
	switch operator := operator.(type) {
	case *rel.Filter, *rel.Project:
		return true
	case *rel.Join:
		_, chained := input.Operator.(*rel.Join)
		return position == 0 && chained
	case *rel.Unique:
		return operator.FollowsInput(input)
	}
	return false
}

// readsStoredRows reports whether the tree only filters and projects a stored table.
func readsStoredRows(tree *rel.Node) bool {
	switch tree.Operator.(type) {
	case *rel.Scan:
		return true
	case *rel.Filter, *rel.Project:
		return readsStoredRows(tree.Inputs[0])
	}
	return false
}
