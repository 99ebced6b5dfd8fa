package compose

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Window is a call of a window function, or of any aggregate, over a partition.
type Window struct {
	Partition []*expr.Node
	Call      rel.WindowCall
}

// RowNumber returns a call that numbers rows in an order.
func (b *Builder) RowNumber(order rel.Order) rel.WindowCall {
	return rel.WindowCall{Definition: b.Define("row_number", expr.Apply(rel.OpRowNumber, bigint)), Order: order}
}

// Windows adds the columns of some calls to the rows. An aggregate of a whole partition is an aggregate and a join,
// which is not quadratic. The other calls of one partition share an operator.
func (b *Builder) Windows(input *rel.Node, windows []Window) *rel.Node {
	whole, framed := part(windows, func(w Window) bool { return w.Call.Value.IsAggregate() && w.Call.SeesAll() })
	rows := input
	for _, same := range byPartition(whole) {
		rows = b.joinAggregates(rows, b.Share(input), same)
	}
	for _, same := range byPartition(framed) {
		rows = b.window(rows, same)
	}
	return rows
}

func byPartition(windows []Window) (groups [][]Window) {
	for len(windows) > 0 {
		partition := windows[0].Partition
		same, others := part(windows,
			func(w Window) bool { return slices.EqualFunc(w.Partition, partition, expr.Equal) })
		groups = append(groups, same)
		windows = others
	}
	return groups
}

func (b *Builder) joinAggregates(rows, input *rel.Node, windows []Window) *rel.Node {
	var groups, calls []rel.Definition
	for _, value := range windows[0].Partition {
		groups = append(groups, b.Define("partition", value))
	}
	for _, w := range windows {
		calls = append(calls, w.Call.Definition)
	}
	on := allSame(windows[0].Partition, rel.Defined(groups).Refs())
	return b.rejoin(&rel.Join{Type: hclspec.InnerJoin, On: on}, rows, b.Aggregate(input, groups, calls))
}

// window writes the aggregates that rel.Window lacks in terms of those that it has.
func (b *Builder) window(input *rel.Node, windows []Window) *rel.Node {
	operator := &rel.Window{Groups: b.groupsBy(input, windows[0].Partition)}
	var derived []rel.Definition
	for _, w := range windows {
		var simpler []rel.Definition
		value := overFrame(w.Call.Value, func(call *expr.Node) *expr.Node { return b.once(&simpler, call) })
		if value == nil {
			operator.Calls = append(operator.Calls, w.Call)
			continue
		}
		derived = append(derived, rel.Definition{Column: w.Call.Column, Value: value})
		for _, definition := range simpler {
			call := w.Call
			call.Definition = definition
			operator.Calls = append(operator.Calls, call)
		}
	}
	rows := rel.New(operator, input)
	if derived == nil {
		return rows
	}
	return extend(rows, derived...)
}

// overFrame returns a call in terms of simpler ones over the same frame, or nil if it is simple enough.
func overFrame(call *expr.Node, simple evaluator) *expr.Node {
	switch call.Op {
	case expr.OpBoolAnd, expr.OpBoolOr, expr.OpStddev, expr.OpStddevPop, expr.OpVariance, expr.OpVariancePop:
		return fromTotals(call, simple)
	case expr.OpAvg:
		return average(call.Args[0], simple)
	case expr.OpMin, expr.OpMax: // PostgreSQL has them for these types only by way of text, which sorts alike.
		if kind := call.Type.Kind; kind == datatype.Boolean || kind == datatype.UUID || kind == datatype.Binary {
			text := simple(expr.Aggregate(call.Op, call.Args[0].As(datatype.Of(datatype.Text))))
			return expr.Apply(expr.OpCast, call.Type, text)
		}
	}
	return nil
}

func average(x *expr.Node, simple evaluator) *expr.Node {
	isDistinct := x.Op == expr.OpDistinct
	if isDistinct {
		x = x.Args[0]
	}
	added, count := x, expr.Aggregate(expr.OpCount, x)
	if x.Type.Kind == datatype.Bigint { // Their sum may be too large where their average is not.
		added = x.As(widest(0))
	}
	if isDistinct {
		added = expr.Apply(expr.OpDistinct, added.Type, added)
		count = expr.Aggregate(expr.OpCountDistinct, x)
	}
	sum := simple(expr.Aggregate(expr.OpSum, added))
	return expr.Apply(expr.OpQuotient, double, sum.As(double), simple(count).As(double)).OrNull()
}

// First returns the first row of each partition.
func (b *Builder) First(input *rel.Node, partition []*expr.Node, order rel.Order) *rel.Node {
	return rel.New(&rel.Top{Groups: b.groupsBy(input, partition), Order: order}, input)
}

// Unlimited is the count of a Limit that only has an offset.
const Unlimited = -1

// Limit returns so many rows in an order, after it has skipped some.
func (b *Builder) Limit(input *rel.Node, order rel.Order, count, offset int64) *rel.Node {
	rows := input
	switch {
	case count == 0:
		return input.Where(expr.Bool(false))
	case count == 1 && offset == 0:
		return b.First(input, nil, order)
	case count != Unlimited:
		rows = rel.New(&rel.Limit{Order: order, Count: count + offset}, input)
	}
	if offset == 0 {
		return rows
	}
	number := b.RowNumber(order)
	isKept := expr.Compare(expr.OpGreater, number.Column.Ref(), expr.Int(offset))
	return b.Windows(rows, []Window{{Call: number}}).Where(isKept)
}
