package expr

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

var binaryOps = map[*hclsyntax.Operation]Op{
	hclsyntax.OpLogicalAnd:         OpAnd,
	hclsyntax.OpLogicalOr:          OpOr,
	hclsyntax.OpEqual:              OpEqual,
	hclsyntax.OpNotEqual:           OpNotEqual,
	hclsyntax.OpLessThan:           OpLess,
	hclsyntax.OpLessThanOrEqual:    OpLessEqual,
	hclsyntax.OpGreaterThan:        OpGreater,
	hclsyntax.OpGreaterThanOrEqual: OpGreaterEqual,
	hclsyntax.OpAdd:                OpAdd,
	hclsyntax.OpSubtract:           OpSubtract,
	hclsyntax.OpMultiply:           OpMultiply,
	hclsyntax.OpDivide:             OpQuotient,
	hclsyntax.OpModulo:             OpRemainder,
}

var (
	boolean = datatype.Of(datatype.Boolean)
	bigint  = datatype.Of(datatype.Bigint)
	double  = datatype.Of(datatype.Double)
	text    = datatype.Of(datatype.Text)
)

func (c *checker) unary(e *hclsyntax.UnaryOpExpr) *Node {
	if e.Op == hclsyntax.OpLogicalNot {
		return apply(OpNot, boolean, c.expect(e.Val, conditions, "!"))
	}
	if _, isLiteral := e.Val.(*hclsyntax.LiteralValueExpr); isLiteral {
		return c.constant(e)
	}
	n := c.expect(e.Val, numbers, "A minus sign")
	return apply(OpNegate, n.Type, n)
}

func (c *checker) binary(e *hclsyntax.BinaryOpExpr) *Node {
	op := binaryOps[e.Op]
	switch op {
	case OpAnd, OpOr:
		left, right := c.operands(e, conditions)
		return apply(op, boolean, left, right)
	case OpEqual, OpNotEqual:
		return c.equality(op, c.check(e.LHS), c.check(e.RHS), e.Range())
	case OpLess, OpLessEqual, OpGreater, OpGreaterEqual:
		left, right := c.operands(e, ordered)
		args, _ := c.unify(e.Range(), left, right)
		return apply(op, boolean, args...)
	}
	left, right := c.operands(e, numbers)
	return c.arithmetic(op, left, right, e.Range())
}

// operands checks both sides of an operator, and requires their types to be in want.
func (c *checker) operands(e *hclsyntax.BinaryOpExpr, want class) (left, right *Node) {
	subject := string(binaryOps[e.Op])
	return c.expect(e.LHS, want, subject), c.expect(e.RHS, want, subject)
}

// equality types == and !=. A comparison with the null literal becomes a test for NULL.
func (c *checker) equality(op Op, left, right *Node, at hcl.Range) *Node {
	if left.IsNull() {
		left, right = right, left
	}
	if !right.IsNull() {
		args, _ := c.unify(at, left, right)
		return apply(op, boolean, args...)
	}
	test := apply(OpIsNull, boolean, left).nullable(false)
	if op == OpNotEqual {
		return apply(OpNot, boolean, test)
	}
	return test
}

func (c *checker) arithmetic(op Op, left, right *Node, at hcl.Range) *Node {
	if op == OpQuotient {
		return apply(op, double, widen(left, double), widen(right, double)).nullable(true)
	}
	args, common := c.unify(at, left, right)
	switch {
	case op == OpRemainder:
		return apply(op, common, args...).nullable(true)
	case common.Kind != datatype.Decimal:
		return apply(op, common, args...)
	case op != OpMultiply:
		result := datatype.DecimalOf(common.WholeDigits()+1, common.Scale)
		return apply(op, result, widen(left, result), widen(right, result))
	}
	a, b := narrowest(left), narrowest(right)
	if a.Scale+b.Scale > datatype.MaxPrecision {
		return c.fail(at, "Too many decimal places",
			"This product has %d decimal places, and a decimal holds %d digits. Use round() on a factor first.",
			a.Scale+b.Scale, datatype.MaxPrecision)
	}
	result := datatype.DecimalOf(a.WholeDigits()+b.WholeDigits(), a.Scale+b.Scale)
	// The left factor takes the product's precision, so that no warehouse multiplies in less.
	return apply(op, result,
		widen(left, datatype.DecimalOf(result.Precision-a.Scale, a.Scale)),
		widen(right, datatype.DecimalOf(b.WholeDigits(), b.Scale)))
}

func (c *checker) conditional(e *hclsyntax.ConditionalExpr) *Node {
	condition := c.expect(e.Condition, conditions, "The part before ?")
	branches, result := c.unify(e.Range(), c.check(e.TrueResult), c.check(e.FalseResult))
	ifTrue, ifFalse := branches[0], branches[1]
	return apply(OpIf, result, condition, ifTrue, ifFalse).nullable(ifTrue.Nullable || ifFalse.Nullable)
}

func (c *checker) template(e *hclsyntax.TemplateExpr) *Node {
	var parts []*Node
	var whole strings.Builder
	constant := true
	for _, part := range e.Parts {
		n := c.check(part)
		constant = constant && n.Op == OpLiteral && !n.Nullable
		whole.WriteString(n.Text)
		parts = append(parts, widen(n, text))
	}
	if constant {
		return literal(datatype.Text, whole.String())
	}
	return apply(OpConcat, text, parts...)
}
