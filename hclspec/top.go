package hclspec

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Ordering is an entry of order_by.
type Ordering struct {
	Value      expr.Source
	Descending bool
}

func (b body) orderBy() (order []Ordering) {
	if !b.has("order_by") {
		return nil
	}
	list, isList := b.attrs["order_by"].Expr.(*hclsyntax.TupleConsExpr)
	if !isList || len(list.Exprs) == 0 {
		b.errorf(b.rangeOf("order_by"), "Invalid order_by",
			"Write a list of expressions, as in order_by = [desc(paid_at), amount].")
		return nil
	}
	for _, e := range list.Exprs {
		value, descending := expr.Direction(e)
		order = append(order, Ordering{Value: b.withConstants(value), Descending: descending})
	}
	return order
}
