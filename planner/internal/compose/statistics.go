package compose

import (
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// This file writes statistics in terms of simpler aggregates.

// evaluator returns the column that holds an aggregate call.
type evaluator func(call *expr.Node) *expr.Node

// fromTotals writes a bool_and, a bool_or, a variance or a standard deviation in terms of counts and sums.
func fromTotals(call *expr.Node, total evaluator) *expr.Node {
	x, zero := call.Args[0], expr.Int(0)
	count := func(value *expr.Node) *expr.Node { return total(expr.Aggregate(expr.OpCount, value)) }
	where := func(condition *expr.Node) *expr.Node { return count(expr.OnlyIf(condition, zero)) }
	n := count(x)
	switch call.Op {
	case expr.OpBoolAnd:
		return expr.OnlyIf(expr.Compare(expr.OpGreater, n, zero), expr.Compare(expr.OpEqual, where(x), n))
	case expr.OpBoolOr:
		return expr.OnlyIf(expr.Compare(expr.OpGreater, n, zero), expr.Compare(expr.OpGreater, where(x), zero))
	}
	freedom := n
	if call.Op == expr.OpStddev || call.Op == expr.OpVariance {
		freedom = expr.Apply(expr.OpSubtract, bigint, n, expr.Int(1))
	}
	divisor := expr.Apply(expr.OpMultiply, double, n.As(double), freedom.As(double))
	variance := expr.Apply(expr.OpQuotient, double, spread(x, n, total), divisor).OrNull()
	if call.Op == expr.OpVariance || call.Op == expr.OpVariancePop {
		return variance
	}
	return expr.Apply(expr.OpSquareRoot, double, variance)
}

const (
	// fractionScale is the number of places at which doubles are added.
	fractionScale = 12
	// plainScale is the most places of a number whose square leaves enough digits before the point.
	plainScale = 4
)

func widest(scale int) datatype.Type { return datatype.DecimalOf(datatype.MaxPrecision, scale) }

// exact is arithmetic on decimals of all 38 digits.
type exact struct{ *expr.Node }

func exactly(n *expr.Node) exact { return exact{n.As(widest(n.Type.Scale))} }

func (a exact) times(b exact) exact {
	return exact{expr.Apply(expr.OpMultiply, widest(a.Type.Scale+b.Type.Scale), a.Node, b.Node)}
}

func (a exact) combine(op expr.Op, b exact) exact {
	t := widest(max(a.Type.Scale, b.Type.Scale))
	return exact{expr.Apply(op, t, a.As(t), b.As(t))}
}

func (a exact) plus(b exact) exact  { return a.combine(expr.OpAdd, b) }
func (a exact) minus(b exact) exact { return a.combine(expr.OpSubtract, b) }

func (a exact) rounded(scale int) exact { return exact{expr.Apply(expr.OpCast, widest(scale), a.Node)} }

// spread returns n·Σx² − (Σx)² as a double. In doubles that difference would lose all its digits where the values lie
// close together, so it is taken in decimals. A number with many places is split at the point, as x = w + f, because
// its square would have no room.
func spread(x, count *expr.Node, total evaluator) *expr.Node {
	n := exactly(count)
	sum := func(value exact) exact { return exact{total(expr.Aggregate(expr.OpSum, value.Node))} }
	covariance := func(a, b exact) exact { return n.times(sum(a.times(b))).minus(sum(a).times(sum(b))) }
	if x.Type.Exact() && x.Type.Scale <= plainScale {
		return covariance(exactly(x), exactly(x)).As(double)
	}
	fixed := exact{x}.rounded(fractionScale)
	whole := fixed.rounded(0)
	fraction := fixed.minus(whole)
	mixed, fine := covariance(whole, fraction), covariance(fraction, fraction)
	coarse := covariance(whole, whole).plus(mixed).plus(mixed).plus(fine.rounded(fractionScale))
	rest := fine.minus(fine.rounded(fractionScale))
	return expr.Apply(expr.OpAdd, double, coarse.As(double), rest.As(double))
}

// quantile writes a median or another quantile in terms of the values at one or two positions, as DuckDB defines it.
func quantile(call *expr.Node, inOrder evaluator) *expr.Node {
	x := call.Args[0]
	fraction, order := expr.Literal(datatype.DecimalOf(1, 1), "0.5"), expr.SortKey(x, false, false)
	if call.Op != expr.OpMedian {
		fraction = call.Args[1]
		order = call.Args[2]
	}
	count, one := expr.Aggregate(expr.OpCount, x), expr.Int(1)
	at := func(position *expr.Node) *expr.Node { return inOrder(expr.Aggregate(expr.OpNth, x, position, order)) }
	whole := func(op expr.Op, n *expr.Node) *expr.Node {
		t := n.Type
		if t.Exact() {
			t = widest(0)
		}
		return expr.Apply(expr.OpCast, bigint, expr.Apply(op, t, n))
	}

	if call.Op == expr.OpQuantileDisc || !x.Type.Numeric() && !x.Type.Dated() {
		position := whole(expr.OpCeil, exactly(count).times(exactly(fraction)).Node)
		return at(expr.Apply(expr.OpGreatest, bigint, position, one))
	}
	offset := func(count *expr.Node) *expr.Node {
		return expr.Apply(expr.OpMultiply, double,
			expr.Apply(expr.OpSubtract, bigint, count, one).As(double), expr.Literal(double, fraction.Text))
	}
	low := at(expr.Apply(expr.OpAdd, bigint, whole(expr.OpFloor, offset(count)), one))
	high := at(expr.Apply(expr.OpAdd, bigint, whole(expr.OpCeil, offset(count)), one))
	between := offset(inOrder(count))
	weight := expr.Apply(expr.OpSubtract, double, between, expr.Apply(expr.OpFloor, double, between))
	low, high = low.As(call.Type), high.As(call.Type)
	return expr.If(expr.Compare(expr.OpEqual, low, high), low, interpolated(low, high, weight))
}

// interpolated returns the value that lies a part of the way from low to high. A decimal is cut after its last place.
func interpolated(low, high, weight *expr.Node) *expr.Node {
	t := low.Type
	along := func(distance *expr.Node) *expr.Node {
		return expr.Apply(expr.OpMultiply, double, distance.As(double), weight)
	}
	switch {
	case t.Dated():
		unit := expr.Text("microsecond")
		step := expr.Apply(expr.OpCast, bigint, along(expr.Apply(expr.OpDateDiff, bigint, unit, low, high)))
		return expr.Apply(expr.OpDateAdd, t, unit, step, low)
	case t.Kind == datatype.Double:
		return expr.Apply(expr.OpAdd, t, low, along(expr.Apply(expr.OpSubtract, t, high, low)))
	}
	power := exact{expr.Literal(widest(0), "1"+strings.Repeat("0", t.Scale))}
	steps := along(exactly(high).minus(exactly(low)).times(power).rounded(0).Node)
	down, up := expr.Apply(expr.OpFloor, double, steps), expr.Apply(expr.OpCeil, double, steps)
	lastPlace := exact{expr.Literal(widest(t.Scale), "1")}
	if t.Scale > 0 {
		lastPlace.Text = "0." + strings.Repeat("0", t.Scale-1) + "1"
	}
	after := func(steps *expr.Node) *expr.Node {
		back := exact{expr.Apply(expr.OpNegate, double, steps)}.rounded(0).times(lastPlace)
		return expr.Apply(expr.OpCast, t, exactly(low).minus(back).Node)
	}
	// DuckDB cuts towards zero, but towards low in the decimals that it holds in 128 bits.
	goesUp := expr.Compare(expr.OpLess, after(down), expr.Literal(t, "0"))
	if t.Precision > 18 {
		goesUp = expr.Compare(expr.OpLess, high, low)
	}
	return expr.If(goesUp, after(up), after(down))
}
