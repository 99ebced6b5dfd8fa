package compose

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Dependent is rows that may read the columns of those that they are to be joined to.
type Dependent struct {
	Kind hclspec.JoinType
	Rows *rel.Node
	On   *expr.Node
	// summary is nil, or the aggregate without groups at the top of Rows. Its reader takes a missing row for the
	// aggregate of no rows.
	summary *rel.Node
}

// Reads lists the columns that a dependent needs from outside.
func (b *Builder) Reads(d Dependent) rel.Columns {
	return distinctColumns(slices.Concat(b.Free(d.Rows), columnsOf(d.On).Without(d.Rows.Columns)))
}

// Attach joins a dependent to rows, as if it were evaluated for each of them.
func (b *Builder) Attach(outer *rel.Node, d Dependent) *rel.Node {
	read := outer.Columns.Among(b.Free(d.Rows))
	if len(read) == 0 {
		return b.Join(d.Kind, outer, d.Rows, d.On)
	}
	if rows, conditions := b.pullUp(d.Rows, read); rows != nil {
		return b.Join(d.Kind, outer, rows, expr.And(append(conditions, d.On)...))
	}
	decorrelation := &decorrelation{Builder: b, outer: outer, read: read, summary: d.summary}
	rows, own := decorrelation.push(d.Rows)
	return b.Join(d.Kind, outer, rows, expr.And(allSame(own.Refs(), read.Refs()), d.On))
}

// pullUp takes the conditions that read outer columns out of a tree, so that they can be those of a join. It returns
// nil if the tree reads these columns elsewhere too.
func (b *Builder) pullUp(node *rel.Node, outer rel.Columns) (rows *rel.Node, conditions []*expr.Node) {
	if len(b.Free(node).Among(outer)) == 0 {
		return node, nil
	}
	switch operator := node.Operator.(type) {
	case *rel.Filter:
		if rows, conditions = b.pullUp(node.Inputs[0], outer); rows == nil {
			return nil, nil
		}
		correlated, own := part(operator.Condition.Conjuncts(), outer.Set().ReadBy)
		if len(conditions) > 0 && operator.Condition.Partial() { // The earlier conditions may keep it from failing.
			return nil, nil
		}
		return b.Filter(rows, own...), append(conditions, correlated...)
	case *rel.Project:
		rows, conditions = b.pullUp(node.Inputs[0], outer)
		if rows == nil || slices.ContainsFunc(node.Expressions(), outer.Set().ReadBy) {
			return nil, nil
		}
		// The conditions read copies, since the node may be a CTE that is attached twice.
		read := rows.Columns.ReadBy(conditions...)
		copies := b.Copies(read)
		for i, condition := range conditions {
			conditions[i] = rel.Substitute(condition, standIns(read, rel.Defined(copies)))
		}
		return rows.Select(slices.Concat(copies, node.Outputs())), conditions
	}
	return nil, nil
}

// summarize returns the dependent that gives some results of calls over a subquery's rows, and the expressions that
// read them. A result is never NULL unless it is NULL for no rows. Only the results are stored, so that a count which
// changes but stays above 0 changes nothing for the outer rows.
func (b *Builder) summarize(rows *rel.Node, calls []rel.Definition, results ...*expr.Node) (Dependent, []*expr.Node) {
	empties := slices.Clone(calls)
	for i, call := range calls {
		empties[i].Value = emptyValue(call.Value)
	}
	outputs, values := make([]rel.Definition, len(results)), make([]*expr.Node, len(results))
	for i, result := range results {
		outputs[i] = b.Define("subquery", result)
		values[i] = orEmpty(outputs[i].Column, rel.Substitute(result, empties))
	}
	summary := rel.New(&rel.Aggregate{Calls: calls}, rows)
	return Dependent{
		Kind:    hclspec.LeftJoin,
		Rows:    summary.Select(outputs),
		On:      expr.Bool(true),
		summary: summary,
	}, values
}

func (b *Builder) countRows() rel.Definition { return b.Define("count", expr.Aggregate(expr.OpCount)) }

func exceeds(count rel.Definition, n int) *expr.Node {
	return expr.Compare(expr.OpGreater, count.Column.Ref(), expr.Int(n))
}

// Exists returns whether a subquery has a row, and what must be attached for that.
func (b *Builder) Exists(rows *rel.Node) (*expr.Node, []Dependent) {
	count := b.countRows()
	dependent, values := b.summarize(rows, []rel.Definition{count}, exceeds(count, 0))
	return values[0], []Dependent{dependent}
}

// Scalar returns the one value of a subquery, and what must be attached for that. A second row fails with a message.
func (b *Builder) Scalar(rows *rel.Node, value *expr.Node, message string) (*expr.Node, []Dependent) {
	if aggregate, result := belowProjections(rows, value); isSummary(aggregate) {
		calls := aggregate.Operator.Definitions()
		dependent, values := b.summarize(aggregate.Inputs[0], calls, rel.Defined(calls).Refs()...)
		found := slices.Clone(calls)
		for i := range found {
			found[i].Value = values[i]
		}
		return rel.Substitute(result, found), []Dependent{dependent}
	}
	if b.hasOneRowAtMost(rows) {
		output := b.Define("subquery", value)
		lookup := Dependent{Kind: hclspec.LeftJoin, Rows: rows.Select([]rel.Definition{output}), On: expr.Bool(true)}
		return output.Column.Ref().OrNull(), []Dependent{lookup}
	}
	count, only := b.countRows(), b.Define("subquery", expr.Aggregate(expr.OpMin, value))
	dependent, values := b.summarize(rows, []rel.Definition{count, only}, exceeds(count, 1), only.Column.Ref())
	return expr.Unless(values[0], message, values[1]), []Dependent{dependent}
}

// belowProjections returns the first node of a tree that is no projection, and a value in terms of its columns.
func belowProjections(node *rel.Node, value *expr.Node) (*rel.Node, *expr.Node) {
	project, isProject := node.Operator.(*rel.Project)
	if !isProject || new(expr.Sizes).Of(value).Exceeds(largestMoved) {
		return node, value
	}
	return belowProjections(node.Inputs[0], rel.Substitute(value, project.Outputs))
}

func isSummary(node *rel.Node) bool {
	aggregate, ok := node.Operator.(*rel.Aggregate)
	return ok && len(aggregate.Groups) == 0
}

// hasOneRowAtMost reports whether a subquery has no key, or fixes all of it by its outer row.
func (b *Builder) hasOneRowAtMost(node *rel.Node) bool {
	if len(node.Key) == 0 {
		return true
	}
	rows, conditions := b.pullUp(node, b.Free(node))
	lookup := rel.Join{Type: hclspec.LeftJoin, On: expr.And(conditions...)}
	return rows != nil && len(lookup.AddedKey(rows)) == 0
}

// Any returns whether x compares as asked with some value of a subquery, and what must be attached for that. Where it
// does with none, a NULL on either side makes the answer NULL, unless the subquery has no row.
func (b *Builder) Any(op expr.Op, x *expr.Node, rows *rel.Node, value *expr.Node) (*expr.Node, []Dependent) {
	b.Share(rows)
	count, known := b.countRows(), b.Define("count", expr.Aggregate(expr.OpCount, value))
	least := b.Define("min", expr.Aggregate(expr.OpMin, value))
	greatest := b.Define("max", expr.Aggregate(expr.OpMax, value))
	facts, values := b.summarize(rows, []rel.Definition{count, known, least, greatest},
		exceeds(count, 0), expr.Compare(expr.OpLess, known.Column.Ref(), count.Column.Ref()),
		least.Column.Ref(), greatest.Column.Ref())
	hasRows, hasNull := values[0], values[1]

	var matches *expr.Node
	dependents := []Dependent{facts}
	switch op {
	case expr.OpEqual:
		found := b.Define("subquery", value)
		on := expr.Compare(op, found.Column.Ref(), x)
		lookup := Dependent{Kind: hclspec.LeftJoin, Rows: Distinct(rows, []rel.Definition{found}), On: on}
		matches = expr.Not(expr.IsNull(found.Column.Ref().OrNull()))
		if !x.Nullable && !value.Nullable {
			return matches, []Dependent{lookup}
		}
		dependents = append(dependents, lookup)
	case expr.OpNotEqual:
		matches = expr.Or(expr.Compare(op, x, values[2]), expr.Compare(op, x, values[3]))
	case expr.OpGreater, expr.OpGreaterEqual:
		matches = expr.Compare(op, x, values[2])
	default:
		matches = expr.Compare(op, x, values[3])
	}
	isUnknown := expr.And(hasRows, expr.Or(hasNull, expr.IsNull(x)))
	return expr.Case(matches, expr.Bool(true), isUnknown, expr.Null(matches.Type), expr.Bool(false)), dependents
}
