// Package compose builds what SQL can say out of the few operators that have a history. It places filters, orders
// joins, takes correlation out of subqueries, and breaks aggregates and windows down.
//
// A column keeps its id through all of that, so a caller can go on reading the columns that it knows. A tree under
// construction may read columns that it does not have: those of an outer query, which Attach then supplies.
//
// Fingerprints depend on the trees, so a change of what is built here rebuilds users' tables. The package may import
// rel and what that imports.
package compose

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

var (
	bigint = datatype.Of(datatype.Bigint)
	double = datatype.Of(datatype.Double)
)

// Builder builds one tree.
type Builder struct {
	rel.IDs
	// Grow, unless it is nil, is called for each operator that is copied. It may panic to end a tree that is too large.
	Grow func()

	shared map[*rel.Node]bool
	free   map[*rel.Node]rel.Columns
}

// New returns a builder whose columns take their ids from here on.
func New(ids rel.IDs) *Builder {
	return &Builder{IDs: ids, shared: map[*rel.Node]bool{}, free: map[*rel.Node]rel.Columns{}}
}

// Share notes that a node will have several readers. No filter is then moved into it, which would make a copy.
func (b *Builder) Share(node *rel.Node) *rel.Node {
	b.shared[node] = true
	return node
}

// Copies returns a new column for each of some, with its definition.
func (b *Builder) Copies(columns rel.Columns) []rel.Definition {
	copies := make([]rel.Definition, len(columns))
	for i, column := range columns {
		copies[i] = b.Define(column.Name, column.Ref())
	}
	return copies
}

// Series returns the numbers from 0 up to a count, in its only column.
func (b *Builder) Series(count int64) *rel.Node {
	return rel.New(&rel.Series{Number: b.rowNumber(), Count: count})
}

// Constants returns rows that are written out.
func (b *Builder) Constants(columns rel.Columns, rows [][]*expr.Node) *rel.Node {
	return rel.New(&rel.Constants{Number: b.rowNumber(), Columns: columns, Rows: rows})
}

func (b *Builder) rowNumber() rel.Column { return b.Column("", expr.Column{Name: "row", Type: bigint}) }

// extend returns a node's rows with more columns.
func extend(node *rel.Node, more ...rel.Definition) *rel.Node {
	return node.Select(slices.Concat(node.Columns.Unchanged(), more))
}

// groupsBy defines a group for each distinct value. One that is a column of the input keeps its id.
func (b *Builder) groupsBy(input *rel.Node, values []*expr.Node) (groups []rel.Definition) {
	for _, value := range values {
		if slices.ContainsFunc(groups, func(group rel.Definition) bool { return expr.Equal(group.Value, value) }) {
			continue
		}
		if i := input.Columns.Index(value.ID); i >= 0 {
			groups = append(groups, rel.Definition{Column: input.Columns[i], Value: value})
		} else {
			groups = append(groups, b.Define("partition", value))
		}
	}
	return groups
}

// standIns returns the definitions by which each of some columns is read from the one at its position in another list.
func standIns(columns, by rel.Columns) []rel.Definition {
	definitions := make([]rel.Definition, len(columns))
	for i, column := range columns {
		definitions[i] = rel.Definition{Column: column, Value: by[i].Ref()}
	}
	return definitions
}

func substituteAll(definitions, by []rel.Definition) []rel.Definition {
	substituted := slices.Clone(definitions)
	for i, definition := range definitions {
		substituted[i].Value = rel.Substitute(definition.Value, by)
	}
	return substituted
}

// allSame holds where two lists of values agree, with NULL equal to NULL.
func allSame(left, right []*expr.Node) *expr.Node {
	conditions := make([]*expr.Node, len(left))
	for i := range left {
		conditions[i] = expr.Same(left[i], right[i])
	}
	return expr.And(conditions...)
}

// part divides items into those that match and the others.
func part[T any](items []T, match func(T) bool) (matching, others []T) {
	for _, item := range items {
		if match(item) {
			matching = append(matching, item)
		} else {
			others = append(others, item)
		}
	}
	return matching, others
}
