package scalar

import (
	"math"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

const opTruncDouble expr.Op = "trunc_double"

// arithmetic types +, -, *, /, // and %.
func (c invocation) arithmetic() Value {
	if slices.ContainsFunc(c.args, Value.isUntyped) {
		return null()
	}
	if len(c.args) == 1 {
		return c.signed()
	}
	if result, isTemporal := c.temporalArithmetic(); isTemporal {
		return result
	}
	a, b := c.operand(c.args[0], c.args[1]), c.operand(c.args[1], c.args[0])
	op := expr.Op(c.name)
	switch {
	case op == "//" && a.is(datatype.Bigint) && b.is(datatype.Bigint):
		return computed(expr.Call("whole_quotient", a.node, b.node))
	case op == "//" || op == expr.OpQuotient:
		return computed(expr.Apply(expr.OpQuotient, double, a.node.As(double), b.node.As(double)).OrNull())
	case op == expr.OpRemainder:
		return computed(remainder(a, b))
	case a.is(datatype.Double) || b.is(datatype.Double):
		return computed(expr.Apply(op, double, a.node.As(double), b.node.As(double)))
	case a.is(datatype.Bigint) && b.is(datatype.Bigint):
		return computed(expr.Apply(op, bigint, a.node, b.node))
	case op == expr.OpMultiply:
		return computed(c.decimalProduct(a, b))
	}
	common, _ := datatype.Common(a.asDecimal(), b.asDecimal())
	result := datatype.DecimalOf(common.WholeDigits()+1, common.Scale)
	return computed(expr.Apply(op, result, a.node.As(common), b.node.As(common)))
}

func (c invocation) mod() Value {
	c.name = "%"
	return c.arithmetic()
}

// operand returns one side of an operator as a number.
func (c invocation) operand(v, other Value) Value {
	switch {
	case v.typ().Numeric():
		return v
	case v.isTextLiteral() && other.is(datatype.Bigint) && c.name != "/":
		return computed(c.convert(v, bigint))
	case v.isTextLiteral() && other.typ().Numeric():
		return computed(c.convert(v, double))
	}
	c.failAsMismatch()
	return Value{}
}

func (c invocation) failAsMismatch() {
	c.fail("Wrong type", "The operator %s does not take %s and %s. Convert one with CAST(x AS type).",
		c.name, c.args[0].typeName(), c.args[1].typeName())
}

func (c invocation) signed() Value {
	switch v := c.args[0]; {
	case v.shape == interval && c.name == "-":
		return c.duration(v).times(expr.Int(-1)).value()
	case c.name == "+":
		return computed(c.numeric())
	}
	n := c.numeric()
	return computed(expr.Apply(expr.OpNegate, n.Type, n))
}

// remainder is of doubles where 38 digits cannot hold both operands.
func remainder(a, b Value) *expr.Node {
	common, _ := datatype.Common(a.typ(), b.typ())
	if common.Kind == datatype.Decimal {
		whole := max(a.asDecimal().WholeDigits(), b.asDecimal().WholeDigits())
		common = datatype.DecimalOf(whole, common.Scale)
		if whole+common.Scale > datatype.MaxPrecision {
			common = double
		}
	}
	return expr.Apply(expr.OpRemainder, common, a.node.As(common), b.node.As(common)).OrNull()
}

// decimalProduct stays within 64 bits if its factors do, as in DuckDB.
func (c invocation) decimalProduct(a, b Value) *expr.Node {
	const digitsIn64Bits = 18
	left, right := a.asDecimal(), b.asDecimal()
	scale := left.Scale + right.Scale
	if scale > datatype.MaxPrecision {
		c.fail("Too many decimal places", "This product has %d decimal places, and a decimal holds %d digits. "+
			"Use round() on a factor, or cast it to DOUBLE.", scale, datatype.MaxPrecision)
	}
	precision := left.Precision + right.Precision
	if max(left.Precision, right.Precision) <= digitsIn64Bits && scale < digitsIn64Bits {
		precision = min(precision, digitsIn64Bits)
	}
	return expr.Apply(expr.OpMultiply, datatype.DecimalOf(precision-scale, scale), a.node.As(left), b.node.As(right))
}

// numeric returns the first argument, which must be a number, or have no type yet.
func (c invocation) numeric() *expr.Node {
	if v := c.args[0]; v.typ().Numeric() || v.isUntyped() {
		return v.node
	}
	return c.arg(0, datatype.Double)
}

func (c invocation) abs() Value {
	n := c.numeric()
	if n.Type == untyped {
		return null()
	}
	return computed(expr.Apply(expr.OpAbs, n.Type, n))
}

// withPlaces returns the type of a number that is rounded to at most so many places.
func withPlaces(t datatype.Type, places int) datatype.Type {
	t.Scale = min(t.Scale, max(places, 0))
	return t
}

// toWhole is floor and ceil.
func (c invocation) toWhole() Value {
	n := c.numeric()
	if n.Type == untyped {
		return null()
	}
	if n.Type == bigint {
		return computed(n.As(double))
	}
	return computed(expr.Apply(expr.Op(strings.TrimSuffix(c.name, "ing")), withPlaces(n.Type, 0), n))
}

// places returns the optional second argument of round and trunc. It is not known if that is NULL.
func (c invocation) places() (places int, isKnown bool) {
	if len(c.args) == 1 {
		return 0, true
	}
	n := folded(c.arg(1, datatype.Bigint))
	if c.args[1].isUntyped() || n.Op == expr.OpLiteral && n.Nullable {
		return 0, false
	}
	value, isConstant := integerOf(n)
	if !isConstant || value < -datatype.MaxPrecision || value > datatype.MaxPrecision {
		c.fail("Invalid number of places", "%s() takes a constant from -%d to %d as its places. "+
			"Choose among constants with CASE.", c.name, datatype.MaxPrecision, datatype.MaxPrecision)
	}
	return int(value), true
}

func (c invocation) round() Value {
	n := c.numeric()
	places, isKnown := c.places()
	if n.Type == untyped || !isKnown {
		return null()
	}
	return computed(expr.Apply(expr.OpRound, withPlaces(n.Type, places), n, expr.Int(places)))
}

func (c invocation) trunc() Value {
	n := c.numeric()
	places, isKnown := c.places()
	result := withPlaces(n.Type, places)
	switch {
	case n.Type == untyped || !isKnown:
		return null()
	case n.Type == double:
		return computed(truncDouble(n, places))
	case places >= n.Type.Scale:
		return computed(n)
	}
	lastPlace := "1" + strings.Repeat("0", max(-places, 0))
	if places > 0 {
		lastPlace = "0." + strings.Repeat("0", places-1) + "1"
	}
	rest := n
	if unit := readLiteral(lastPlace, n.Type); unit != nil {
		rest = expr.Apply(expr.OpRemainder, n.Type, n, unit)
	}
	whole := expr.Apply(expr.OpSubtract, n.Type, n, rest)
	return computed(c.convert(computed(whole), result))
}

func truncDouble(n *expr.Node, places int) *expr.Node {
	if places == 0 {
		return expr.Call(opTruncDouble, n)
	}
	shift, shiftBack := expr.OpMultiply, expr.OpQuotient
	if places < 0 {
		shift, shiftBack = shiftBack, shift
	}
	factor := doubleLiteral(math.Pow10(max(places, -places)))
	cut := expr.Apply(shiftBack, double, expr.Call(opTruncDouble, expr.Apply(shift, double, n, factor)), factor)
	// DuckDB leaves a number alone that the shift makes infinite.
	canShift := expr.Compare(expr.OpLess, expr.Apply(expr.OpAbs, double, n),
		doubleLiteral(math.MaxFloat64/math.Pow10(max(places, 0))))
	return expr.If(canShift, cut, n)
}

// log is to the base 10, or to the base that comes first.
func (c invocation) log() Value {
	if len(c.args) == 1 {
		return c.fromCatalog("log10")
	}
	return c.fromCatalog("log_to_base")
}

// The functions below compute with bigints, and fold constants so that an interval keeps its parts that are zero.

func isZero(n *expr.Node) bool { return isKnown(n) && n.Text == "0" }

func add(a, b *expr.Node) *expr.Node {
	switch {
	case isZero(a):
		return b
	case isZero(b):
		return a
	}
	return folded(expr.Apply(expr.OpAdd, bigint, a, b))
}

func subtract(a, b *expr.Node) *expr.Node { return folded(expr.Apply(expr.OpSubtract, bigint, a, b)) }

func multiply(n *expr.Node, factor int64) *expr.Node {
	if factor == 1 {
		return n
	}
	return folded(expr.Apply(expr.OpMultiply, bigint, n, expr.Int(factor)))
}

// divide rounds towards zero. The divisor is not zero, so the result is NULL only if the dividend is.
func divide(n *expr.Node, divisor int64) *expr.Node {
	if value, isConstant := integerOf(n); isConstant {
		return expr.Int(value / divisor)
	}
	if divisor == 1 {
		return n
	}
	return expr.Apply("whole_quotient", bigint, n, expr.Int(divisor))
}

// modulo is what divide leaves.
func modulo(n *expr.Node, divisor int64) *expr.Node {
	if value, isConstant := integerOf(n); isConstant {
		return expr.Int(value % divisor)
	}
	return expr.Apply(expr.OpRemainder, bigint, n, expr.Int(divisor))
}

func isNegative(n *expr.Node) *expr.Node { return expr.Compare(expr.OpLess, n, zero(n.Type)) }

func absolute(n *expr.Node) *expr.Node { return expr.Apply(expr.OpAbs, n.Type, n) }
