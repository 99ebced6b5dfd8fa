package bindsql

import (
	"math/big"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// These stand for the aggregates that become another in the tree.
const (
	opCountIf  expr.Op = "count_if"
	opAnyValue expr.Op = "any_value"
	opLast     expr.Op = "last"
	opArgMin   expr.Op = "arg_min"
	opArgMax   expr.Op = "arg_max"
)

// aggregates has each name of each.
var aggregates = map[string]expr.Op{
	"count": expr.OpCount, "count_star": expr.OpCount,
	"count_if": opCountIf, "countif": opCountIf,
	"sum": expr.OpSum,
	"avg": expr.OpAvg, "mean": expr.OpAvg,
	"min": expr.OpMin, "max": expr.OpMax,
	"bool_and": expr.OpBoolAnd, "bool_or": expr.OpBoolOr,
	"stddev": expr.OpStddev, "stddev_samp": expr.OpStddev, "stddev_pop": expr.OpStddevPop,
	"variance": expr.OpVariance, "var_samp": expr.OpVariance, "var_pop": expr.OpVariancePop,
	"median":        expr.OpMedian,
	"quantile_cont": expr.OpQuantile,
	"quantile_disc": expr.OpQuantileDisc, "quantile": expr.OpQuantileDisc,
	"string_agg": expr.OpStringAgg, "group_concat": expr.OpStringAgg, "listagg": expr.OpStringAgg,
	"first": expr.OpFirst, "arbitrary": expr.OpFirst, "last": opLast, "any_value": opAnyValue,
	"arg_min": opArgMin, "argmin": opArgMin, "min_by": opArgMin,
	"arg_max": opArgMax, "argmax": opArgMax, "max_by": opArgMax,
}

// unbuiltAggregates lists the others that people are likely to try.
var unbuiltAggregates = []string{
	"list", "array_agg", "histogram", "mode", "product", "corr", "covar_pop", "covar_samp", "regr_slope",
	"regr_intercept", "approx_count_distinct", "approx_quantile", "bit_and", "bit_or", "bit_xor", "entropy", "kurtosis",
	"skewness", "mad", "json_group_array", "json_group_object",
}

func isAggregate(e *sqlast.Expr) bool {
	return e.Class == sqlast.Function && aggregates[e.Function()] != ""
}

var (
	bigint  = datatype.Of(datatype.Bigint)
	boolean = datatype.Of(datatype.Boolean)
	double  = datatype.Of(datatype.Double)
	text    = datatype.Of(datatype.Text)
)

// call is an aggregate or a window function that is being bound.
type call struct {
	*clause
	syntax *sqlast.Expr
	args   []*sqlast.Expr
	order  rel.Order
	// filter holds for the rows that count.
	filter *expr.Node
}

func (c call) takes(fewest, most int, usage string) {
	if len(c.args) < fewest || len(c.args) > most {
		sqlast.Fail(c.syntax.Span, "Wrong number of arguments", "Call it as %s(%s).", c.syntax.Function(), usage)
	}
}

// typed returns an argument whose type must be of some kind. One that is always NULL gets the type otherwise.
func (c call) typed(e *sqlast.Expr, kind string, fits func(datatype.Type) bool, otherwise datatype.Type) *expr.Node {
	value := c.node(e)
	if value.Type.Kind == datatype.Null {
		return value.As(otherwise)
	}
	if !fits(value.Type) {
		sqlast.Fail(e.Span, "Wrong type", "%s() needs %s, but this is %s. Convert it with CAST, "+
			`or set the column's type with "types" in its staging block.`, c.syntax.Function(), kind, value.Type)
	}
	return value
}

func (c call) number(e *sqlast.Expr) *expr.Node {
	return c.typed(e, "a number", datatype.Type.Numeric, bigint)
}

// counted makes a value NULL in the rows that do not count, which aggregates skip.
func (c call) counted(value *expr.Node) *expr.Node {
	if expr.Equal(c.filter, expr.Bool(true)) {
		return value
	}
	return expr.OnlyIf(c.filter, value)
}

// of returns a call with a first argument, to which it applies FILTER and DISTINCT.
func (c call) of(op expr.Op, value *expr.Node, more ...*expr.Node) *expr.Node {
	value = c.counted(value)
	ignoresCopies := slices.Contains([]expr.Op{expr.OpMin, expr.OpMax, expr.OpBoolAnd, expr.OpBoolOr}, op)
	switch {
	case c.syntax.IsDistinct && op == expr.OpCount:
		op = expr.OpCountDistinct
	case c.syntax.IsDistinct && !ignoresCopies:
		value = expr.Apply(expr.OpDistinct, value.Type, value)
	}
	return expr.Aggregate(op, append([]*expr.Node{value}, more...)...)
}

// aggregateCall types one. Both filters may be nil.
func (c *clause) aggregateCall(e, filter *sqlast.Expr, order []sqlast.Ordering, added *expr.Node) *expr.Node {
	var filters []*expr.Node
	if added != nil {
		filters = append(filters, added)
	}
	if filter != nil {
		filters = append(filters, c.condition(filter))
	}
	return call{clause: c, syntax: e, args: e.Args(), order: c.order(order), filter: expr.And(filters...)}.aggregate()
}

func (c call) aggregate() *expr.Node {
	switch op := aggregates[c.syntax.Function()]; op {
	case expr.OpCount:
		return c.count()
	case expr.OpStringAgg:
		return c.stringAgg()
	case expr.OpQuantile, expr.OpQuantileDisc:
		return c.quantile(op)
	case opArgMin, opArgMax:
		c.takes(2, 2, "value, by")
		value, by := c.node(c.args[0]), c.node(c.args[1])
		c.order = slices.Insert(c.order, 0, rel.Ordering{Value: by, Descending: op == opArgMax})
		return c.first(value, value, by)
	default:
		c.takes(1, 1, "x")
		return c.unary(op, c.args[0])
	}
}

func (c call) unary(op expr.Op, arg *sqlast.Expr) *expr.Node {
	switch op {
	case expr.OpMin, expr.OpMax, expr.OpMedian:
		return c.of(op, c.node(arg))
	case expr.OpBoolAnd, expr.OpBoolOr:
		return c.of(op, c.condition(arg))
	case opCountIf:
		return c.of(expr.OpSum, c.scalars().Convert(scalar.Of(c.condition(arg)), bigint, arg.Span))
	case expr.OpSum:
		isAddable := func(t datatype.Type) bool { return t.Numeric() || t == boolean }
		value := c.typed(arg, "a number", isAddable, bigint)
		if value.Type == boolean {
			value = c.scalars().Convert(scalar.Of(value), bigint, arg.Span)
		}
		return c.of(op, value)
	case expr.OpFirst:
		return c.first(c.node(arg))
	case opLast:
		c.order = slices.Clone(c.order)
		for i, entry := range c.order {
			c.order[i].Descending = !entry.Descending
			c.order[i].NullsFirst = !entry.NullsFirst
		}
		return c.first(c.node(arg))
	case opAnyValue:
		value := c.node(arg)
		return c.first(value, value)
	}
	return c.of(op, c.number(arg))
}

func (c call) count() *expr.Node {
	c.takes(0, 1, "x")
	switch {
	case len(c.args) == 1:
		return c.of(expr.OpCount, c.node(c.args[0]))
	case expr.Equal(c.filter, expr.Bool(true)):
		return expr.Aggregate(expr.OpCount)
	}
	return c.of(expr.OpCount, expr.Int(1))
}

// first takes a value from the first row in which some values are not NULL.
func (c call) first(value *expr.Node, required ...*expr.Node) *expr.Node {
	var conditions []*expr.Node
	if !expr.Equal(c.filter, expr.Bool(true)) {
		conditions = append(conditions, c.filter)
	}
	for _, n := range required {
		conditions = append(conditions, expr.Not(expr.IsNull(n)))
	}
	return expr.Aggregate(expr.OpFirst, append([]*expr.Node{value, expr.And(conditions...)}, c.order.SortKeys()...)...)
}

func (c call) stringAgg() *expr.Node {
	c.takes(1, 2, "x, separator ORDER BY …")
	written := c.node(c.args[0])
	separator := expr.Text(",")
	if len(c.args) == 2 {
		separator = c.constant(c.args[1], "The separator")
	}
	if separator.Type != text || separator.Nullable {
		sqlast.Fail(c.args[1].Span, "Wrong type", "The separator must be text, as in ', '.")
	}
	if !c.syntax.IsDistinct {
		value := c.scalars().Convert(scalar.Of(written), text, c.args[0].Span)
		return c.of(expr.OpStringAgg, value, append([]*expr.Node{separator}, c.order.SortKeys()...)...)
	}
	isOther := func(n *expr.Node) bool { return !expr.Equal(n, written) }
	if written.Type != text || slices.ContainsFunc(c.order.Values(), isOther) {
		notBuilt(c.syntax.Span, "a string_agg with DISTINCT of what is not text, or in the order of something else",
			"Write string_agg(DISTINCT x::text, ', ' ORDER BY x::text), or take the distinct rows in a subquery.")
	}
	for i := range c.order {
		c.order[i].Value = c.counted(written)
	}
	return c.of(expr.OpStringAgg, written, append([]*expr.Node{separator}, c.order.SortKeys()...)...)
}

// quantile takes both quantile_cont(x, 0.9) and percentile_cont(0.9) WITHIN GROUP (ORDER BY x).
func (c call) quantile(op expr.Op) *expr.Node {
	var value *expr.Node
	descending := false
	if len(c.args) == 1 && len(c.order) == 1 {
		value = c.order[0].Value
		descending = c.order[0].Descending
	} else {
		c.takes(2, 2, "x, fraction")
		value = c.node(c.args[0])
	}
	if value.Type.Kind == datatype.Null {
		value = value.As(bigint)
	}
	if op == expr.OpQuantile && !value.Type.Numeric() && !value.Type.Dated() {
		sqlast.Fail(c.syntax.Span, "Wrong type",
			"There is no value between two of the type %s. Use quantile_disc().", value.Type)
	}
	written := c.args[len(c.args)-1]
	fraction, isNumber := new(big.Rat).SetString(c.constant(written, "The fraction").Text)
	const mostPlaces = 12
	if !isNumber || fraction.Sign() < 0 || fraction.Cmp(big.NewRat(1, 1)) > 0 {
		sqlast.Fail(written.Span, "Invalid fraction", "Give a number from 0 to 1, such as 0.9.")
	}
	if places, isExact := fraction.FloatPrec(); !isExact || places > mostPlaces {
		sqlast.Fail(written.Span, "Invalid fraction", "Give at most %d places.", mostPlaces)
	}
	digits := strings.TrimRight(fraction.FloatString(mostPlaces), "0") + "0"
	literal := expr.Literal(datatype.DecimalOf(1, len(digits)-len("0.")), digits)
	return c.of(op, value, literal, expr.SortKey(c.counted(value), descending, false))
}
