package expr

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ConstantParts returns, in written order, the parts of a row expression that Check takes by their
// value alone, other than literals. Writing the values in their place does not change the expression's result.
func ConstantParts(e hclsyntax.Expression) (parts []hclsyntax.Expression) {
	var inner []hclsyntax.Expression
	switch e := e.(type) {
	case *hclsyntax.LiteralValueExpr:
		return nil
	case *hclsyntax.ParenthesesExpr:
		inner = append(inner, e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		inner = append(inner, e.Wrapped)
	case *hclsyntax.TemplateExpr:
		inner = e.Parts
	case *hclsyntax.UnaryOpExpr:
		inner = append(inner, e.Val)
	case *hclsyntax.BinaryOpExpr:
		inner = append(inner, e.LHS, e.RHS)
	case *hclsyntax.ConditionalExpr:
		inner = append(inner, e.Condition, e.TrueResult, e.FalseResult)
	case *hclsyntax.TupleConsExpr:
		inner = e.Exprs
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			if hcl.ExprAsKeyword(item.KeyExpr) == "" {
				parts = append(parts, item.KeyExpr)
			}
			parts = append(parts, ConstantParts(item.ValueExpr)...)
		}
		return parts
	case *hclsyntax.FunctionCallExpr:
		if value, _ := Direction(e); value != e {
			return ConstantParts(value)
		}
		if f, isRowFunction := rowFunction(e.Name); !isRowFunction || !f.takes(e) || isListCall(e) {
			return []hclsyntax.Expression{e}
		}
		inner = e.Args
		if Op(e.Name) == OpContains && !isTuple(e.Args[0]) {
			parts = append(parts, e.Args[0]) // The list is one constant.
			inner = e.Args[1:]
		}
	default:
		if isConstant(e) {
			return []hclsyntax.Expression{e}
		}
	}
	for _, part := range inner {
		parts = append(parts, ConstantParts(part)...)
	}
	return parts
}

func isTuple(e hclsyntax.Expression) bool {
	_, ok := e.(*hclsyntax.TupleConsExpr)
	return ok
}

// Direction takes desc() or asc() off an entry of order_by.
func Direction(e hclsyntax.Expression) (value hclsyntax.Expression, descending bool) {
	call, isCall := e.(*hclsyntax.FunctionCallExpr)
	if !isCall || len(call.Args) != 1 || call.ExpandFinal || call.Name != "desc" && call.Name != "asc" {
		return e, false
	}
	return call.Args[0], call.Name == "desc"
}
