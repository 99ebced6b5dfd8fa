package compose

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Free lists the columns that a tree reads and does not have: those of outer queries.
func (b *Builder) Free(node *rel.Node) rel.Columns {
	if free, known := b.free[node]; known {
		return free
	}
	free := columnsOf(node.Expressions()...)
	for _, input := range node.Inputs {
		free = free.Without(input.Columns)
	}
	for _, input := range node.Inputs {
		free = append(free, b.Free(input)...)
	}
	b.free[node] = distinctColumns(free)
	return b.free[node]
}

func columnsOf(expressions ...*expr.Node) (columns rel.Columns) {
	for _, ref := range expr.Columns(expressions...) {
		columns = append(columns, rel.Column{ID: ref.ID, Column: expr.Named{Name: ref.Text, Value: ref}.Column()})
	}
	return columns
}

func distinctColumns(columns rel.Columns) (distinct rel.Columns) {
	for _, column := range columns {
		if !distinct.Has(column.ID) {
			distinct = append(distinct, column)
		}
	}
	return distinct
}

// decorrelation rewrites a subquery that reads outer columns as one that gives its rows for all their values at once,
// each row with the values that it is for. It may give rows for values that no outer row has too.
type decorrelation struct {
	*Builder
	outer *rel.Node
	// read holds the outer columns.
	read rel.Columns
	// summary is as in Dependent.
	summary *rel.Node
	// values has their distinct values, once something needs them.
	values *rel.Node
}

// domain returns the distinct outer values, as new columns.
func (d *decorrelation) domain() *rel.Node {
	if d.values == nil {
		d.values = d.Share(Distinct(d.Share(d.outer), d.Copies(d.read)))
	}
	return d.values.Select(d.Copies(d.values.Columns))
}

func (d *decorrelation) isCorrelated(node *rel.Node) bool { return len(d.Free(node).Among(d.read)) > 0 }

// push returns the rewritten node, and its columns for the outer ones.
func (d *decorrelation) push(node *rel.Node) (rows *rel.Node, own rel.Columns) {
	if d.Grow != nil {
		d.Grow()
	}
	if !d.isCorrelated(node) {
		domain := d.domain()
		return d.Join(hclspec.InnerJoin, node, domain, expr.Bool(true)), domain.Columns
	}
	switch operator := node.Operator.(type) {
	case *rel.Filter:
		if rows, own = d.equated(node); rows != nil {
			return rows, own
		}
	case *rel.Join:
		return d.pushJoin(operator, node.Inputs[0], node.Inputs[1])
	case *rel.Union:
		return d.pushUnion(operator, node.Inputs)
	}
	input, own := d.push(node.Inputs[0])
	return d.pushUnary(node, input, own)
}

// equated needs no domain: if a filter equates each outer column with a value of its rows, that value can stand for it.
func (d *decorrelation) equated(filter *rel.Node) (rows *rel.Node, own rel.Columns) {
	rows, conditions := d.pullUp(filter, d.read)
	if rows == nil {
		return nil, nil
	}
	var computed []rel.Definition
	for _, outer := range d.read {
		var value *expr.Node
		i := slices.IndexFunc(conditions, func(condition *expr.Node) bool {
			inner, other, isEquality := rows.Columns.Set().EquatedBy(condition)
			value = inner
			return isEquality && other.ID == outer.ID && !inner.Partial()
		})
		if i < 0 {
			return nil, nil
		}
		conditions[i] = expr.Not(expr.IsNull(value))
		column := rel.Column{ID: value.ID, Column: expr.Column{Name: outer.Name, Type: outer.Type}}
		if !rows.Columns.Has(value.ID) || own.Has(value.ID) {
			column = d.Column("", column.Column)
			computed = append(computed, rel.Definition{Column: column, Value: value})
		}
		own = append(own, column)
	}
	if computed != nil {
		rows = extend(rows, computed...)
	}
	return d.Filter(rows, rel.Substitute(expr.And(conditions...), standIns(d.read, own))), own
}

// pushUnary takes an operator's one input as it has been rewritten. The outer values join its groups.
func (d *decorrelation) pushUnary(node, input *rel.Node, own rel.Columns) (*rel.Node, rel.Columns) {
	outer, copies := standIns(d.read, own), d.Copies(own)
	partition := func(groups []rel.Definition) []rel.Definition {
		return slices.Concat(substituteAll(groups, outer), own.Without(rel.Defined(groups)).Unchanged())
	}
	switch operator := node.Operator.(type) {
	case *rel.Filter:
		return d.Filter(input, rel.Substitute(operator.Condition, outer)), own
	case *rel.Project:
		return input.Select(slices.Concat(copies, substituteAll(node.Outputs(), outer))), rel.Defined(copies)
	case *rel.Top:
		order := operator.Order.Substitute(outer)
		return rel.New(&rel.Top{Groups: partition(operator.Groups), Order: order}, input), own
	case *rel.Limit:
		order := operator.Order.Substitute(outer)
		return rel.New(&rel.Limit{Groups: partition(operator.Groups), Order: order, Count: operator.Count}, input), own
	case *rel.Window:
		calls := slices.Clone(operator.Calls)
		for i, call := range calls {
			calls[i].Value = rel.Substitute(call.Value, outer)
			calls[i].Order = call.Order.Substitute(outer)
		}
		return rel.New(&rel.Window{Groups: partition(operator.Groups), Calls: calls}, input), own
	case *rel.OrderedAggregate:
		groups := slices.Concat(substituteAll(operator.Groups, outer), copies)
		calls := substituteAll(operator.Calls, outer)
		return rel.New(&rel.OrderedAggregate{Groups: groups, Calls: calls}, input), rel.Defined(copies)
	case *rel.Aggregate:
		groups := slices.Concat(substituteAll(operator.Groups, outer), copies)
		calls := substituteAll(operator.Calls, outer)
		if isSummary(node) && node != d.summary {
			return d.forEachValue(input, copies, calls)
		}
		return rel.New(&rel.Aggregate{Groups: groups, Calls: calls}, input), rel.Defined(copies)
	}
	panic("operator " + node.Operator.Name() + " cannot be correlated")
}

// forEachValue is an aggregate without groups of its own, which has a row even for outer values that have no input.
func (d *decorrelation) forEachValue(input *rel.Node, groups, calls []rel.Definition) (*rel.Node, rel.Columns) {
	domain := d.domain()
	aggregate, outputs := &rel.Aggregate{Groups: groups}, domain.Columns.Unchanged()
	for _, call := range calls {
		found := d.Define(call.Column.Name, call.Value)
		aggregate.Calls = append(aggregate.Calls, found)
		outputs = append(outputs,
			rel.Definition{Column: call.Column, Value: orEmpty(found.Column, emptyValue(call.Value))})
	}
	on := allSame(domain.Columns.Refs(), rel.Defined(groups).Refs())
	return d.Join(hclspec.LeftJoin, domain, rel.New(aggregate, input), on).Select(outputs), domain.Columns
}

func (d *decorrelation) pushJoin(join *rel.Join, left, right *rel.Node) (*rel.Node, rel.Columns) {
	rejoin := func(own rel.Columns, links *expr.Node) *rel.Node {
		on := expr.And(Conjuncts(rel.Substitute(join.On, standIns(d.read, own)), links)...)
		return d.rejoin(&rel.Join{Type: join.Type, On: on, Side: join.Side}, left, right)
	}
	var ofLeft, ofRight rel.Columns
	switch {
	case join.Type == hclspec.InnerJoin && !d.isCorrelated(left):
		right, ofRight = d.push(right)
		return rejoin(ofRight, expr.Bool(true)), ofRight
	case join.Type != hclspec.FullJoin && !d.isCorrelated(right):
		left, ofLeft = d.push(left)
		return rejoin(ofLeft, expr.Bool(true)), ofLeft
	}
	left, ofLeft = d.push(left)
	right, ofRight = d.push(right)
	// The right side gets copies, since both sides may have found the same column of a node that they share.
	copies := d.Copies(ofRight)
	right = right.Select(slices.Concat(copies, right.Columns.Unchanged()))
	ofRight = rel.Defined(copies)
	rows := rejoin(ofLeft, allSame(ofLeft.Refs(), ofRight.Refs()))
	if join.Type != hclspec.FullJoin {
		return rows, ofLeft
	}
	either := make([]rel.Definition, len(ofLeft))
	for i, column := range ofLeft {
		either[i] = d.Define(column.Name, expr.Coalesce(column.Ref().OrNull(), ofRight[i].Ref().OrNull()))
	}
	return extend(rows, either...), rel.Defined(either)
}

func (d *decorrelation) pushUnion(operator *rel.Union, inputs []*rel.Node) (*rel.Node, rel.Columns) {
	own := rel.Defined(d.Copies(d.read))
	union, pushed := &rel.Union{Columns: slices.Concat(operator.Columns, own)}, make([]*rel.Node, len(inputs))
	for i, input := range inputs {
		rows, ofBranch := d.push(input)
		values := rel.Values(substituteAll(operator.Branch(i), standIns(d.read, ofBranch)))
		union.Branches = append(union.Branches, slices.Concat(values, ofBranch.Refs()))
		pushed[i] = rows
	}
	d.addKeys(union, pushed)
	return rel.New(union, pushed...), own
}
