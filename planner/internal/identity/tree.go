package identity

import (
	"maps"
	"slices"
	"strconv"

	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/state"
)

// Tree returns the formulas of a table that holds the columns of an operator tree. They do not depend on how the tree
// is cut into stages.
func Tree(tree *rel.Node, inputs Inputs) Formulas {
	prints := map[*rel.Node]nodePrints{}
	for _, node := range tree.Walk() {
		var below []nodePrints
		for _, input := range node.Inputs {
			below = append(below, prints[input])
		}
		prints[node] = printsOf(node, below, inputs)
	}
	root := prints[tree]
	return Formulas{rows: []string{root.rows}, columns: root.of(tree.Columns)}
}

// nodePrints holds the fingerprints of a node's rows and of its columns.
type nodePrints struct {
	rows    string
	columns map[expr.ColumnID]string
}

func printsOf(node *rel.Node, below []nodePrints, inputs Inputs) nodePrints {
	switch operator := node.Operator.(type) {
	case *rel.Scan:
		return scanned(operator, inputs(operator.Table))
	case *rel.Filter:
		return below[0].narrowed("filter", below[0].formula(operator.Condition))
	case *rel.Project:
		return below[0].defining(operator.Outputs)
	case *rel.Join:
		return joined(operator, below[0], below[1])
	case *rel.Aggregate:
		groups := below[0].formulas(rel.Values(operator.Groups))
		return below[0].defining(operator.Definitions()).narrowed("aggregate", groups...)
	case *rel.Top:
		groups := below[0].formulas(rel.Values(operator.Groups))
		order := below[0].order(operator.Order.Total(node.Inputs[0].Key))
		return below[0].defining(operator.Groups).narrowed("top", hash(groups...), order)
	case *rel.Union:
		return united(operator, below)
	case *rel.Unique:
		return below[0].narrowed("unique", below[0].of(operator.Key)...)
	}
	panic("operator " + node.Operator.Name() + " has no fingerprint")
}

func scanned(scan *rel.Scan, lineage state.Lineage) nodePrints {
	prints := nodePrints{rows: token(lineage.Rows), columns: map[expr.ColumnID]string{}}
	for _, column := range scan.Columns {
		prints.columns[column.ID] = token(lineage.Columns[column.Name])
	}
	return prints
}

func joined(join *rel.Join, left, right nodePrints) nodePrints {
	both := nodePrints{rows: hash(left.rows, right.rows), columns: map[expr.ColumnID]string{join.Side.ID: "side"}}
	// A table that is joined to itself has the same fingerprints on both sides.
	for id, print := range left.columns {
		both.columns[id] = hash("left", print)
	}
	for id, print := range right.columns {
		both.columns[id] = hash("right", print)
	}
	return both.narrowed("join", string(join.Type), both.formula(join.On))
}

func united(union *rel.Union, branches []nodePrints) nodePrints {
	rows := []string{"union"}
	for _, branch := range branches {
		rows = append(rows, branch.rows)
	}
	prints := nodePrints{rows: hash(rows...), columns: map[expr.ColumnID]string{}}
	for i, column := range union.Columns {
		var values []string
		for j, branch := range branches {
			values = append(values, branch.formula(union.Branches[j][i]))
		}
		prints.columns[column.ID] = hash(values...)
	}
	return prints
}

// narrowed returns the fingerprints after an operator that decides which rows exist.
func (p nodePrints) narrowed(operator string, parts ...string) nodePrints {
	p.rows = hash(slices.Concat([]string{operator, p.rows}, parts)...)
	return p
}

// defining returns the fingerprints with those of more columns.
func (p nodePrints) defining(definitions []rel.Definition) nodePrints {
	columns := maps.Clone(p.columns)
	for _, definition := range definitions {
		columns[definition.Column.ID] = p.formula(definition.Value)
	}
	p.columns = columns
	return p
}

func (p nodePrints) of(columns rel.Columns) []string { return p.formulas(columns.Refs()) }

// formula is the printer of trees. Unlike that of blocks, it has every type.
func (p nodePrints) formula(n *expr.Node) string {
	if n.Op == expr.OpColumn {
		return p.columns[n.ID]
	}
	isNull := n.Op == expr.OpLiteral && n.Nullable
	own := []string{string(n.Op), typeName(n.Type), n.Text, strconv.FormatBool(isNull)}
	return hash(append(own, p.formulas(n.Args)...)...)
}

func (p nodePrints) formulas(nodes []*expr.Node) []string {
	formulas := make([]string, len(nodes))
	for i, n := range nodes {
		formulas[i] = p.formula(n)
	}
	return formulas
}

func (p nodePrints) order(order rel.Order) string {
	var parts []string
	for _, ordering := range order {
		parts = append(parts, p.formula(ordering.Value), strconv.FormatBool(ordering.Descending))
	}
	return hash(parts...)
}
