package hclspec

import (
	"math/big"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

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

// limit is 1 unless the block gives another.
func (b body) limit() int64 {
	value, ok := b.value("limit", cty.Number)
	if !ok {
		return 1
	}
	limit, accuracy := value.AsBigFloat().Int64()
	if limit < 1 || accuracy != big.Exact {
		b.errorf(b.rangeOf("limit"), "Invalid limit", "Give a whole number from 1 on.")
		return 1
	}
	return limit
}
