package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// mapping is a run of filters and projections, fused so that one SELECT does them all. Its expressions read the
// columns of the node below the run.
type mapping struct {
	// definitions gives the columns that the run computes. Any other is passed on.
	definitions []rel.Definition
	conditions  []*expr.Node
	// promisesKey means that the run has a rel.Unique.
	promisesKey bool
}

// fuse returns the mapping at the top of a tree, and the node below it.
func fuse(tree *rel.Node) (mapping, *rel.Node) {
	switch operator := tree.Operator.(type) {
	case *rel.Filter:
		m, below := fuse(tree.Inputs[0])
		return m.where(operator.Condition), below
	case *rel.Project:
		m, below := fuse(tree.Inputs[0])
		return m.project(tree.Outputs()), below
	case *rel.Unique:
		m, below := fuse(tree.Inputs[0])
		m.promisesKey = true
		return m, below
	}
	return mapping{}, tree
}

// expand rewrites an expression over the mapping's columns as one over the columns below it.
func (m mapping) expand(n *expr.Node) *expr.Node { return rel.Substitute(n, m.definitions) }

func (m mapping) expandAll(nodes []*expr.Node) []*expr.Node {
	expanded := make([]*expr.Node, len(nodes))
	for i, n := range nodes {
		expanded[i] = m.expand(n)
	}
	return expanded
}

// where adds a filter. A condition that can fail is only evaluated for the rows that the earlier ones let through.
func (m mapping) where(condition *expr.Node) mapping {
	condition = m.expand(condition)
	earlier := slices.Clone(m.conditions)
	if condition.Partial() && len(earlier) > 0 {
		condition = expr.OnlyIf(expr.And(earlier...), condition)
		earlier = slices.DeleteFunc(earlier, (*expr.Node).Partial) // The new one has them.
	}
	m.conditions = slices.Concat(earlier, []*expr.Node{condition})
	return m
}

func (m mapping) project(outputs []rel.Definition) mapping {
	definitions := make([]rel.Definition, len(outputs))
	for i, output := range outputs {
		definitions[i] = rel.Definition{Column: output.Column, Value: m.expand(output.Value)}
	}
	m.definitions = definitions
	return m
}

// output is what a stage stores of its operator's rows.
type output struct {
	Schema
	// values gives each column, and conditions picks the rows. Both read the operator's columns.
	values     []*expr.Node
	conditions []*expr.Node
	// incrementalKey names the columns by which the operator's work is narrowed.
	incrementalKey []string
	// promisesKey means that the key is not the operator's own, so that it must be checked.
	promisesKey bool
}

// after returns the same output in terms of the columns below a mapping.
func (o output) after(m mapping) output {
	o.values = m.expandAll(o.values)
	for _, condition := range o.conditions {
		m = m.where(condition)
	}
	o.conditions = m.conditions
	return o
}

// valuesOf returns the values of the columns with these names.
func (o output) valuesOf(names []string) []*expr.Node { return At(o.values, o.Positions(names)) }

// holding returns the table's column that is one of the operator's and nothing more, if there is one.
func (o output) holding(column rel.Column) (expr.Column, bool) {
	i := slices.IndexFunc(o.values, func(value *expr.Node) bool { return value.ID == column.ID })
	if i < 0 {
		return expr.Column{}, false
	}
	return o.Columns[i], true
}

func (o output) expressions() []*expr.Node { return slices.Concat(o.values, o.conditions) }

// list returns the columns of a SELECT that gives the output.
func (o output) list(leaf sql.Leaf) sql.List { return Outputs(o.Columns, leaf.Values(o.values)) }

// where returns the output's conditions, which are evaluated only for the rows that meet another. Without that, a
// warehouse could try them on rows that the operator never gives, and fail.
func (o output) where(leaf sql.Leaf, isRow sql.Condition) sql.Condition {
	if len(o.conditions) == 0 {
		return isRow
	}
	return sql.Holds(sql.OnlyIf(isRow, sql.Truth(leaf.All(o.conditions...))))
}

// names holds what columns are called between the subqueries of an operator.
type names map[expr.ColumnID]sql.Column

// namesOf gives each column a name of its own. The text of an sql() can depend on them: see rel.Columns.Renamed.
func namesOf(columns rel.Columns) names {
	assigned := names{}
	for _, column := range columns.Renamed() {
		assigned[column.ID] = sql.Ident(column.Name)
	}
	return assigned
}

func (n names) of(columns rel.Columns) sql.Columns {
	list := make(sql.Columns, len(columns))
	for i, column := range columns {
		list[i] = n[column.ID]
	}
	return list
}

// in reads the columns from the table with this alias, or without one from whichever has them.
func (n names) in(alias string) sql.Leaf {
	return func(column *expr.Node) sql.Value { return n[column.ID].Of(alias) }
}
