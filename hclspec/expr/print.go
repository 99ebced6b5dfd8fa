package expr

import (
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// String writes the expression as canonical HCL, with constants filled in. Over the same inputs,
// equal text means equal values. The state stores this text, so that a plan can show an edit.
func (n *Node) String() string {
	switch n.Op {
	case OpColumn, OpGroup:
		if n.ID != 0 {
			return n.reference() + "#" + strconv.Itoa(int(n.ID))
		}
		return n.reference()
	case OpLiteral:
		return n.literal()
	case OpWiden:
		return n.Args[0].String()
	case OpConcat:
		return template(n.Args)
	case OpIf:
		return n.operand(0, 1) + " ? " + n.operand(1, 1) + " : " + n.operand(2, 1)
	case OpNegate:
		return "-" + n.operand(0, 1)
	case OpIsNull:
		return n.operand(0, 1) + " == null"
	case OpNot:
		if inner := n.Args[0]; inner.Op == OpIsNull {
			return inner.operand(0, 1) + " != null"
		}
		return "!" + n.operand(0, 1)
	case OpSortKey:
		return n.sortKey()
	case OpContains:
		return "contains([" + list(n.Args[1:]) + "], " + n.Args[0].String() + ")"
	case OpCast, OpConvert, OpTryConvert, OpConvertOrNull:
		return string(n.Op) + "(" + n.Args[0].String() + ", " + Quote(n.Type.String()) + ")"
	case OpSQL:
		return "sql(" + template(n.Args) + ", " + Quote(n.Type.String()) + ")"
	}
	if n.precedence() < atomic {
		return n.operand(0, 0) + " " + string(n.Op) + " " + n.operand(1, 1)
	}
	return string(n.Op) + "(" + list(n.Args) + ")"
}

// atomic is the precedence of what never needs parentheses, such as a column or a call.
const atomic = 9

func (n *Node) precedence() int {
	switch n.Op {
	case OpIf:
		return 1
	case OpOr:
		return 2
	case OpAnd:
		return 3
	case OpEqual, OpNotEqual, OpIsNull:
		return 4
	case OpLess, OpLessEqual, OpGreater, OpGreaterEqual:
		return 5
	case OpAdd, OpSubtract:
		return 6
	case OpMultiply, OpQuotient, OpRemainder:
		return 7
	case OpNot:
		if n.Args[0].Op == OpIsNull {
			return n.Args[0].precedence()
		}
		return 8
	case OpNegate:
		return 8
	case OpWiden:
		return n.Args[0].precedence()
	}
	return atomic
}

// operand writes argument i, in parentheses unless it binds at least margin tighter than n.
func (n *Node) operand(i, margin int) string {
	arg := n.Args[i]
	if arg.precedence() < n.precedence()+margin {
		return "(" + arg.String() + ")"
	}
	return arg.String()
}

func (n *Node) reference() string {
	keyword := n.Text == "true" || n.Text == "false" || n.Text == "null"
	switch {
	case keyword || !hclsyntax.ValidIdentifier(n.Text):
		return n.Table + "[" + Quote(n.Text) + "]"
	case n.Table == "":
		return n.Text
	}
	return n.Table + "." + n.Text
}

func (n *Node) literal() string {
	switch {
	case n.Nullable:
		return "null"
	case n.Type.Numeric() || n.Type.Kind == datatype.Boolean:
		return n.Text
	case n.Type.Kind == datatype.Date || n.Type.Kind == datatype.Timestamp:
		return string(n.Type.Kind) + "(" + Quote(n.Text) + ")"
	}
	return verbatim.Quote(n.Text)
}

func list(nodes []*Node) string {
	texts := make([]string, len(nodes))
	for i, n := range nodes {
		texts[i] = n.String()
	}
	return strings.Join(texts, ", ")
}

func template(parts []*Node) string {
	var b strings.Builder
	for _, part := range parts {
		if part.Op == OpFragment {
			quoted := verbatim.Quote(part.Text)
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString("${" + part.String() + "}")
		}
	}
	return `"` + b.String() + `"`
}

// Quote writes a name as an HCL string, in Unicode's normal form C.
func Quote(text string) string {
	return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes())
}
