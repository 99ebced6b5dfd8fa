package identity

import (
	"maps"
	"slices"
	"strconv"

	"github.com/chronoform/chronoform/hclspec"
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
		prints[node] = printsOf(node, below, inputs).only(node.Columns)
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
		return joined(operator, node.Inputs[1], below[0], below[1])
	case *rel.Aggregate:
		groups := below[0].formulas(rel.Values(operator.Groups))
		return below[0].defining(operator.Definitions()).narrowed("aggregate", groups...)
	case *rel.Top:
		groups := below[0].formulas(rel.Values(operator.Groups))
		order := below[0].order(operator.Order.Total(node.Inputs[0].Key))
		return below[0].defining(operator.Groups).narrowed("top", hash(groups...), order)
	case *rel.OrderedAggregate:
		groups := below[0].formulas(rel.Values(operator.Groups))
		tieBreak := below[0].order(rel.Order{}.Total(node.Inputs[0].Key))
		return below[0].defining(operator.Definitions()).narrowed("ordered aggregate", hash(groups...), tieBreak)
	case *rel.Limit:
		groups := below[0].formulas(rel.Values(operator.Groups))
		order := below[0].order(operator.Order.Total(node.Inputs[0].Key))
		count := strconv.FormatInt(operator.Count, 10)
		return below[0].defining(operator.Groups).narrowed("limit", hash(groups...), order, count)
	case *rel.Window:
		return windowed(operator, node.Inputs[0].Key, below[0])
	case *rel.Constants:
		return constant(operator)
	case *rel.Series:
		count := strconv.FormatInt(operator.Count, 10)
		return nodePrints{rows: hash("series", count), columns: map[expr.ColumnID]string{operator.Number.ID: "number"}}
	case *rel.Versions:
		return versioned(operator, node.Inputs[0], below[0])
	case *rel.Calendar:
		rows := hash("calendar", string(operator.Kind), operator.Zone)
		return nodePrints{rows: rows, columns: map[expr.ColumnID]string{operator.Date.ID: rows}}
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

func joined(join *rel.Join, rightRows *rel.Node, left, right nodePrints) nodePrints {
	both := nodePrints{rows: hash(left.rows, right.rows), columns: maps.Clone(left.columns)}
	both.columns[join.Side.ID] = hash("side", both.rows)
	for id, print := range right.columns { // A table that is joined to itself has the same on both sides.
		both.columns[id] = hash("right", both.rows, print)
	}
	on := both.formula(join.On)
	if join.Type != hclspec.LeftJoin || len(join.AddedKey(rightRows)) > 0 {
		return both.narrowed("join", string(join.Type), on)
	}
	// Such a join only adds columns, as a scalar subquery does. An edit of it leaves the rows and the other columns
	// alone.
	lookup := nodePrints{rows: left.rows, columns: both.columns}
	for id, print := range right.columns {
		lookup.columns[id] = hash("lookup", right.rows, on, print)
	}
	return lookup
}

func versioned(versions *rel.Versions, inputRows *rel.Node, input nodePrints) nodePrints {
	// Any column can open a version.
	all := hash(slices.Sorted(slices.Values(input.of(inputRows.Columns)))...)
	prints := input.defining(nil).narrowed("past")
	if versions.Dimension {
		prints = prints.narrowed("dimension", all)
	}
	// No reader of a past can tell where its versions are cut, except by their ids.
	prints.columns[versions.ID.ID] = hash("version", all, hash(input.of(inputRows.Key)...))
	prints.columns[versions.From.ID] = hash("valid from", prints.rows, strconv.FormatBool(versions.Backdate))
	prints.columns[versions.To.ID] = hash("valid to", prints.rows)
	return prints
}

func windowed(window *rel.Window, key rel.Columns, input nodePrints) nodePrints {
	prints := input.defining(window.Groups)
	groups := hash(input.formulas(rel.Values(window.Groups))...)
	for _, call := range window.Calls {
		frame := call.Frame
		prints.columns[call.Column.ID] = hash("window", input.rows, groups, input.formula(call.Value),
			input.order(call.Order), input.order(rel.Order{}.Total(key)), strconv.FormatBool(call.IgnoresNulls),
			string(frame.Unit), bound(frame.Start), bound(frame.End), frame.Exclusion)
	}
	return prints
}

func bound(b rel.Bound) string { return hash(string(b.Side), b.Distance, b.Per) }

func constant(table *rel.Constants) nodePrints {
	prints := nodePrints{
		rows:    hash("constants", strconv.Itoa(len(table.Rows))),
		columns: map[expr.ColumnID]string{table.Number.ID: "number"},
	}
	for i, column := range table.Columns {
		var values []string
		for _, row := range table.Rows {
			values = append(values, prints.formula(row[i]))
		}
		prints.columns[column.ID] = hash(values...)
	}
	return prints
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

// only leaves out the columns that a node does not give, whose ids may stand for something else beside it.
func (p nodePrints) only(columns rel.Columns) nodePrints {
	kept := nodePrints{rows: p.rows, columns: map[expr.ColumnID]string{}}
	for _, column := range columns {
		kept.columns[column.ID] = p.columns[column.ID]
	}
	return kept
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
	args := n.Args
	if n.Op == expr.OpValidAt { // Its value does not depend on the id.
		args = args[:3]
	}
	isNull := n.Op == expr.OpLiteral && n.Nullable
	own := []string{string(n.Op), typeName(n.Type), n.Text, strconv.FormatBool(isNull)}
	return hash(append(own, p.formulas(args)...)...)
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
		parts = append(parts, p.formula(ordering.Value), strconv.FormatBool(ordering.Descending),
			strconv.FormatBool(ordering.NullsFirst))
	}
	return hash(parts...)
}
