package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Aggregates. Each skips the rows in which its first argument is NULL, unless it says otherwise.
const (
	OpCount         Op = "count"
	OpCountDistinct Op = "count_distinct"
	OpSum           Op = "sum"
	OpAvg           Op = "avg"
	OpMin           Op = "min"
	OpMax           Op = "max"
	OpBoolAnd       Op = "bool_and"
	OpBoolOr        Op = "bool_or"
	OpStddev        Op = "stddev"
	OpStddevPop     Op = "stddev_pop"
	OpVariance      Op = "variance"
	OpVariancePop   Op = "var_pop"
	OpMedian        Op = "median"
	OpQuantile      Op = "quantile_cont" // The value, a fraction, and the value as a sort key.
	OpQuantileDisc  Op = "quantile_disc" // As OpQuantile.
	OpStringAgg     Op = "string_agg"    // The text, a separator, and any sort keys.
	OpFirst         Op = "first"         // The value, also NULL; whether a row counts; and any sort keys.
	OpNth           Op = "nth"           // The value, its position from 1 in terms of its count, and a sort key.
)

// OpSquareRoot takes a double that is not negative. A standard deviation needs it.
const OpSquareRoot Op = "sqrt"

// These stand only right within an aggregate.
const (
	OpDistinct Op = "distinct" // Around the first argument: each value counts once.
	OpSortKey  Op = "sort_key" // See SortKey.
)

var aggregates = []Op{
	OpCount, OpCountDistinct, OpSum, OpAvg, OpMin, OpMax, OpBoolAnd, OpBoolOr,
	OpStddev, OpStddevPop, OpVariance, OpVariancePop,
	OpMedian, OpQuantile, OpQuantileDisc, OpStringAgg, OpFirst, OpNth,
}

// IsAggregate reports whether the node itself is an aggregate call.
func (n *Node) IsAggregate() bool { return slices.Contains(aggregates, n.Op) }

// Aggregate returns a call of an aggregate, with the type that follows from its first argument.
func Aggregate(op Op, args ...*Node) *Node {
	if op == OpCount || op == OpCountDistinct {
		return apply(op, bigint, args...).nullable(false)
	}
	return apply(op, aggregateType(op, args[0].Type), args...).nullable(true)
}

func aggregateType(op Op, of datatype.Type) datatype.Type {
	interpolates := op == OpMedian || op == OpQuantile
	switch {
	case op == OpSum && of.Kind == datatype.Decimal:
		return datatype.DecimalOf(datatype.MaxPrecision, of.Scale)
	case slices.Contains([]Op{OpAvg, OpStddev, OpStddevPop, OpVariance, OpVariancePop}, op):
		return double
	case interpolates && of.Kind == datatype.Bigint:
		return double
	case interpolates && of.Kind == datatype.Date:
		return timestamp
	}
	return of
}

// SortKey returns an entry of an aggregate's order.
func SortKey(value *Node, descending, nullsFirst bool) *Node {
	key := apply(OpSortKey, value.Type, value)
	if descending {
		key.Text = "desc"
	}
	if nullsFirst {
		key.Text += " nulls first"
	}
	return key
}

// Direction takes a SortKey apart.
func (n *Node) Direction() (descending, nullsFirst bool) {
	return strings.HasPrefix(n.Text, "desc"), strings.HasSuffix(n.Text, "nulls first")
}

func (n *Node) sortKey() string {
	if n.Text == "" {
		return n.Args[0].String()
	}
	return strings.TrimSpace(n.Text) + "(" + n.Args[0].String() + ")"
}

// aggregate types a call in HCL.
func (c call) aggregate() *Node {
	if !c.scope.Grouped {
		advice := ""
		if alternative, ok := map[Op]Op{OpMin: OpLeast, OpMax: OpGreatest}[c.op()]; ok {
			advice = fmt.Sprintf(" To compare values within a row, use %s().", alternative)
		}
		return c.fail(c.Range(), "Aggregate not allowed here",
			`%s() belongs in the columns or having of a serving "aggregate" block, and not inside another aggregate.%s`,
			c.Name, advice)
	}
	outer := c.scope
	c.scope = outer.rows()
	defer func() { c.scope = outer }()

	var args []*Node
	switch c.op() {
	case OpCount, OpCountDistinct:
		return Aggregate(c.op(), c.args(anything)...)
	case OpMin, OpMax, OpMedian:
		args = c.args(ordered)
	case OpBoolAnd, OpBoolOr:
		args = c.args(conditions)
	case OpStringAgg:
		args = c.stringAggArgs()
	default:
		args = c.args(numbers)
	}
	// Only the single group of an aggregate without group_by can be empty. One value has no standard deviation.
	return Aggregate(c.op(), args...).nullable(args[0].Nullable || len(outer.Groups) == 0 || c.op() == OpStddev)
}

// stringAggArgs takes the order as one entry of order_by, or as a list of such.
func (c call) stringAggArgs() []*Node {
	separator, _ := c.fixed(1, texts)
	args := []*Node{widen(c.check(c.Args[0]), text), separator}
	order := c.Args[2:]
	if len(order) > 0 && isTuple(order[0]) {
		order = order[0].(*hclsyntax.TupleConsExpr).Exprs
	}
	for _, entry := range order {
		value, descending := Direction(entry)
		args = append(args, SortKey(c.expect(value, ordered, "The order"), descending, false))
	}
	return args
}
