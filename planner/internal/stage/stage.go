// Package stage cuts an operator tree into stages, each of which is stored as a table and refreshed on its own.
//
// A stage has one operator that works across rows, or a chain of joins, with any filters and projections before and
// after it. Its inputs are stored tables, since a refresh needs their journals to find its scope, and looks their rows
// up by its own incremental key. So a tree is cut where one such operator reads another, and where two share an input.
//
// The package may import rel, and what that imports.
package stage

import (
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Store makes a hidden table of a stage, and returns its address. The stage's columns have the names to store them by.
type Store func(stage *rel.Node) hclspec.Address

// Cut returns the last stage of a tree, which gives the tree's own rows. It stores the others, each after those that
// it reads, and with only the columns that are needed.
func Cut(tree *rel.Node, store Store) *rel.Node {
	c := cutter{
		store:    store,
		needed:   tree.Needed(),
		readers:  map[*rel.Node]int{},
		done:     map[*rel.Node]*rel.Node{},
		measured: map[*rel.Node]map[expr.ColumnID]expr.Size{},
	}
	for _, node := range tree.Walk() {
		for _, input := range node.Inputs {
			c.readers[input]++
		}
	}
	return c.cut(tree)
}

// Count returns how many stages Cut makes of a tree.
func Count(tree *rel.Node) int {
	count := 1
	Cut(tree, func(*rel.Node) hclspec.Address {
		count++
		return hclspec.Address{}
	})
	return count
}

type cutter struct {
	store   Store
	needed  map[*rel.Node]rel.Columns
	readers map[*rel.Node]int
	// done holds the result of cut for each node that it has seen.
	done map[*rel.Node]*rel.Node
	// measured holds the results of sizes.
	measured map[*rel.Node]map[expr.ColumnID]expr.Size
}

// cut returns a tree for the node's rows that fits into one stage.
func (c *cutter) cut(node *rel.Node) *rel.Node {
	if result, ok := c.done[node]; ok {
		return result
	}
	operator := node.Keeping(c.needed[node])
	inputs := make([]*rel.Node, len(node.Inputs))
	for i, input := range node.Inputs {
		inputs[i] = c.cut(input)
		if !fuses(operator, i, inputs[i]) || c.outgrows(operator, inputs[i]) {
			inputs[i] = c.stored(inputs[i], c.needed[input])
		}
	}
	result := rel.New(operator, inputs...)
	if c.readers[node] > 1 && !readsStoredRows(result) {
		result = c.stored(result, c.needed[node])
	}
	c.done[node] = result
	return result
}

// largestFused bounds an expression into which those of the projections below it are written. Each use of a column
// repeats its expression, so a chain of CTEs could double the size at each step.
var largestFused = expr.Size{Weight: 2000, Depth: 100}

// outgrows reports whether an operator's expressions would be too large with those of an input written into them.
func (c *cutter) outgrows(operator rel.Operator, input *rel.Node) bool {
	alone, fused := expr.Sizes{}, expr.Sizes{Columns: c.sizes(input)}
	all := slices.Concat(operator.Conditions(), rel.Values(operator.Definitions()))
	return slices.ContainsFunc(all, func(n *expr.Node) bool {
		return fused.Of(n).Exceeds(largestFused) && fused.Of(n) != alone.Of(n)
	})
}

// sizes measures the expressions that give a node's columns within its stage.
func (c *cutter) sizes(node *rel.Node) map[expr.ColumnID]expr.Size {
	if known, ok := c.measured[node]; ok {
		return known
	}
	var sizes map[expr.ColumnID]expr.Size
	switch operator := node.Operator.(type) {
	case *rel.Filter, *rel.Unique:
		sizes = c.sizes(node.Inputs[0])
	case *rel.Project, *rel.Union:
		sizes = map[expr.ColumnID]expr.Size{}
		below := expr.Sizes{Columns: map[expr.ColumnID]expr.Size{}}
		for _, input := range node.Inputs {
			maps.Copy(below.Columns, c.sizes(input))
		}
		for _, output := range operator.Definitions() {
			if size := below.Of(output.Value); size.Exceeds(sizes[output.Column.ID]) {
				sizes[output.Column.ID] = size
			}
		}
	}
	c.measured[node] = sizes
	return sizes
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
	case *rel.Filter: // A trace needs each version's id, which the filter would take out of the key.
		_, isVersions := input.Operator.(*rel.Versions)
		return !isVersions
	case *rel.Project:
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
