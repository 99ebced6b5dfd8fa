package bindsql

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// opFirstValue becomes rel.OpNthValue.
const opFirstValue expr.Op = "first_value"

// windowOnly has each name of the functions that need an OVER, or that mean something else with one.
var windowOnly = map[string]expr.Op{
	"row_number": rel.OpRowNumber,
	"rank":       rel.OpRank,
	"dense_rank": rel.OpDenseRank, "rank_dense": rel.OpDenseRank,
	"percent_rank": rel.OpPercentRank,
	"cume_dist":    rel.OpCumeDist,
	"ntile":        rel.OpNtile,
	"lag":          rel.OpLag, "lead": rel.OpLead,
	"first_value": opFirstValue, "first": opFirstValue,
	"last_value": rel.OpLastValue, "last": rel.OpLastValue,
	"nth_value": rel.OpNthValue,
}

// window returns the column of a call with OVER.
func (c *clause) window(e *sqlast.Expr) *expr.Node {
	if !c.takesWindows {
		sqlast.Fail(e.Span, "Window not allowed here", "A window function cannot stand in %s or within another. "+
			"Filter by it with QUALIFY, or compute it in a subquery.", c.name)
	}
	c.takesWindows = false
	defer func() { c.takesWindows = true }()

	w := compose.Window{Call: rel.WindowCall{Order: c.order(e.WindowOrder), IgnoresNulls: e.IgnoresNulls}}
	for _, written := range e.PartitionBy {
		w.Partition = append(w.Partition, c.node(written))
	}
	if op := windowOnly[e.Function()]; op != "" {
		w.Call.Value = call{clause: c, syntax: e, args: e.Args()}.windowOnly(op, &w.Call)
	} else {
		c.frame(e, &w.Call)
		c.windowAggregate(e, &w.Call)
	}
	if len(c.windowColumns().ReadBy(slices.Concat(w.Partition, w.Call.Order.Values(), w.Call.Value.Args)...)) > 0 {
		sqlast.Fail(e.Span, "Window within a window", "Compute the inner one in a subquery.")
	}
	c.checkWarehouse(e, w.Call)

	if i := slices.IndexFunc(c.windows, func(known compose.Window) bool { return sameWindow(known, w) }); i >= 0 {
		return c.windows[i].Call.Column.Ref()
	}
	w.Call.Definition = c.Define(e.Function(), w.Call.Value)
	c.windows = append(c.windows, w)
	return w.Call.Column.Ref()
}

func (c *clause) windowColumns() (columns rel.Columns) {
	for _, window := range c.windows {
		columns = append(columns, window.Call.Column)
	}
	return columns
}

func sameWindow(a, b compose.Window) bool {
	parts := func(w compose.Window) []*expr.Node {
		return slices.Concat([]*expr.Node{w.Call.Value}, w.Partition, w.Call.Order.SortKeys())
	}
	return slices.EqualFunc(parts(a), parts(b), expr.Equal) && a.Call.Frame == b.Call.Frame &&
		a.Call.IgnoresNulls == b.Call.IgnoresNulls
}

func (c call) windowOnly(op expr.Op, w *rel.WindowCall) *expr.Node {
	if len(c.syntax.ArgumentOrder) > 0 || c.syntax.WindowFilter != nil || c.syntax.IsDistinct {
		notBuilt(c.syntax.Span, c.syntax.Function()+"() with its own ORDER BY, FILTER or DISTINCT",
			"Put the order into OVER, and choose rows with CASE and IGNORE NULLS.")
	}
	switch op {
	case rel.OpLag, rel.OpLead:
		return c.shift(op)
	case opFirstValue, rel.OpLastValue, rel.OpNthValue:
		c.frame(c.syntax, w)
		return c.valueInFrame(op, w.Frame)
	case rel.OpNtile:
		c.takes(1, 1, "buckets")
		buckets := c.rowCount(c.args[0], 0)
		if buckets < 1 || buckets > math.MaxInt32 {
			sqlast.Fail(c.args[0].Span, "Invalid number of buckets", "Give a whole number from 1 on.")
		}
		return expr.Apply(op, bigint, expr.Int(buckets))
	case rel.OpPercentRank, rel.OpCumeDist:
		c.takes(0, 0, "")
		return expr.Apply(op, double)
	}
	c.takes(0, 0, "")
	return expr.Apply(op, bigint)
}

func (c call) whole(e *sqlast.Expr) *expr.Node {
	return c.typed(e, "a whole number", func(t datatype.Type) bool { return t == bigint }, bigint)
}

func (c call) shift(op expr.Op) *expr.Node {
	c.takes(1, 3, "x, offset, default")
	value := c.node(c.args[0])
	offset, otherwise := expr.Int(1), expr.Null(value.Type)
	if len(c.args) > 1 {
		offset = c.whole(c.args[1])
	}
	if len(c.args) > 2 {
		if value.Type.Kind == datatype.Null {
			value = value.As(c.node(c.args[2]).Type)
		}
		otherwise = c.scalars().Convert(c.value(c.args[2]), value.Type, c.args[2].Span)
	}
	count, err := strconv.Atoi(offset.Text)
	if c.syntax.IgnoresNulls && (offset.Op != expr.OpLiteral || err != nil || count < 1) {
		sqlast.Fail(c.args[1].Span, "Invalid offset", "With IGNORE NULLS, give a whole number from 1 on.")
	}
	if offset.Nullable { // An offset of NULL gives NULL, and not the default.
		otherwise = expr.OnlyIf(expr.Not(expr.IsNull(offset)), otherwise)
	}
	return expr.Apply(op, value.Type, value, offset, otherwise).OrNull()
}

func (c call) valueInFrame(op expr.Op, frame rel.Frame) *expr.Node {
	if op == rel.OpNthValue {
		c.takes(2, 2, "x, n")
		if frame.Exclusion != "" {
			notBuilt(c.syntax.Span, "nth_value() in a frame with EXCLUDE", "Leave the rows out by the frame's bounds.")
		}
		value := c.node(c.args[0])
		return expr.Apply(op, value.Type, value, c.whole(c.args[1])).OrNull()
	}
	c.takes(1, 1, "x")
	value := c.node(c.args[0])
	if op == opFirstValue {
		return expr.Apply(rel.OpNthValue, value.Type, value, expr.Int(1)).OrNull()
	}
	return expr.Apply(op, value.Type, value).OrNull()
}

// windowAggregate fills in the call of an aggregate, whose frame is known.
func (c *clause) windowAggregate(e *sqlast.Expr, w *rel.WindowCall) {
	if w.SeesAll() {
		order := e.ArgumentOrder
		op := aggregates[e.Function()]
		if len(order) == 0 && !e.IsDistinct && (op == expr.OpStringAgg || op == opAnyValue) {
			order = e.WindowOrder
		}
		w.Value = c.aggregateCall(e, e.WindowFilter, order, nil)
		return
	}
	w.Value = c.aggregateCall(e, e.WindowFilter, nil, nil)
	op := w.Value.Op
	isDistinct := len(w.Value.Args) > 0 && w.Value.Args[0].Op == expr.OpDistinct
	switch {
	case op == expr.OpFirst:
		notBuilt(e.Span, e.Function()+"() over a moving frame", "Use first_value() or last_value(), with IGNORE NULLS.")
	case op == expr.OpStringAgg && (w.Frame.Unit != rel.Rows || len(e.ArgumentOrder) > 0):
		notBuilt(e.Span, "this string_agg() over a moving frame",
			"Give the order in OVER, with a frame such as ROWS UNBOUNDED PRECEDING.")
	case isDistinct && op != expr.OpSum && op != expr.OpAvg:
		notBuilt(e.Span, e.Function()+"(DISTINCT …) over a moving frame", "Use a correlated subquery.")
	case op == expr.OpMedian:
		x, quantile := w.Value.Args[0], expr.OpQuantileDisc
		if x.Type.Numeric() || x.Type.Dated() {
			quantile = expr.OpQuantile
		}
		w.Value = expr.Aggregate(quantile, x, expr.Literal(datatype.DecimalOf(1, 1), "0.5"))
	}
}

var exclusions = map[string]string{"CURRENT_ROW": "CURRENT ROW", "GROUP": "GROUP", "TIES": "TIES"}

// frame fills in that of a call. It may give the order another type, in which the distances of a RANGE are taken.
func (c *clause) frame(e *sqlast.Expr, w *rel.WindowCall) {
	w.Frame = rel.Frame{Unit: rel.Range, Exclusion: exclusions[e.Exclusion]}
	for _, unit := range []rel.FrameUnit{rel.Rows, rel.Groups} {
		if strings.HasSuffix(e.Start, string(unit)) || strings.HasSuffix(e.End, string(unit)) {
			w.Frame.Unit = unit
		}
	}
	w.Frame.Start = c.frameBound(e.Start, e.StartOffset, w)
	w.Frame.End = c.frameBound(e.End, e.EndOffset, w)
}

func (c *clause) frameBound(written string, distance *sqlast.Expr, w *rel.WindowCall) (bound rel.Bound) {
	for _, side := range []rel.Side{rel.Preceding, rel.Following} {
		if strings.Contains(written, string(side)) {
			bound.Side = side
		}
	}
	switch {
	case distance == nil:
		return bound
	case w.Frame.Unit != rel.Range:
		bound.Distance = strconv.FormatInt(c.rowCount(distance, 0), 10)
		return bound
	case len(w.Order) != 1:
		sqlast.Fail(distance.Span, "Invalid frame", "A RANGE with a distance needs an ORDER BY of one value.")
	}
	key := w.Order[0].Value
	if interval, ok := c.value(distance).ConstantInterval(); ok && key.Type.Dated() {
		w.Order[0].Value = c.scalars().Convert(scalar.Of(key), datatype.Of(datatype.Timestamp), distance.Span)
		bound.Distance, bound.Per = inOneUnit(interval, distance.Span)
		return bound
	}
	literal := c.constant(distance, "The distance of a frame")
	isNumber := literal.Type.Numeric() && !literal.Nullable && !strings.HasPrefix(literal.Text, "-")
	switch {
	case isNumber && key.Type.Kind == datatype.Date && literal.Type == bigint:
		w.Order[0].Value = key.As(datatype.Of(datatype.Timestamp))
		bound.Per = "day"
	case isNumber && (key.Type.Numeric() || key.Type.Kind == datatype.Null):
		w.Order[0].Value, _ = c.scalars().Comparable(scalar.Of(key), scalar.Of(literal), distance.Span)
	default:
		sqlast.Fail(distance.Span, "Invalid frame", "The order is by %s. The distance must be a number for numbers, "+
			"or an interval for times, and not negative.", key.Type)
	}
	bound.Distance = literal.Text
	return bound
}

func inOneUnit(interval scalar.Interval, at sqlast.Span) (count, unit string) {
	const microsecondsPerDay = 24 * 60 * 60 * 1_000_000
	fixed := interval.Days*microsecondsPerDay + interval.Microseconds
	switch {
	case interval.Months < 0 || fixed < 0 || interval.Months > 0 && fixed > 0:
		sqlast.Fail(at, "Invalid frame", "Give the distance in months or in days, not in both, and not negative.")
	case interval.Months > 0:
		return strconv.FormatInt(interval.Months, 10), "month"
	case fixed%microsecondsPerDay == 0:
		return strconv.FormatInt(fixed/microsecondsPerDay, 10), "day"
	}
	return strconv.FormatInt(fixed, 10), "microsecond"
}

// checkWarehouse refuses what the warehouse cannot evaluate over a moving frame.
func (c *clause) checkWarehouse(e *sqlast.Expr, w rel.WindowCall) {
	const remedy = "Use a correlated subquery, or a join of the table to itself."
	if c.Warehouse == hclspec.DuckDB || w.Value.IsAggregate() && w.SeesAll() {
		return
	}
	op := w.Value.Op
	switch {
	case e.IsDistinct && op != expr.OpMin && op != expr.OpMax:
		c.lacks(e.Span, "DISTINCT over a moving frame", remedy)
	case op == expr.OpQuantile || op == expr.OpQuantileDisc, op == expr.OpStringAgg && c.Warehouse == hclspec.Snowflake:
		c.lacks(e.Span, e.Function()+"() over a moving frame", remedy)
	case c.Warehouse == hclspec.Snowflake && (w.Frame.Unit == rel.Groups || w.Frame.Exclusion != ""):
		c.lacks(e.Span, "frame with GROUPS or EXCLUDE", remedy)
	}
}
