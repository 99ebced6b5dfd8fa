package hclspec

import (
	"cmp"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// decodeUnion reads a union. Its first table is From.
func (b body) decodeUnion(s *Serving) {
	s.OriginColumn = ColumnName(cmp.Or(b.requiredText("origin_column"), "origin"))
	s.OriginRange = b.rangeOf("origin_column")
	if !b.has("from") {
		return
	}
	list, isList := b.attrs["from"].Expr.(*hclsyntax.TupleConsExpr)
	if !isList || len(list.Exprs) == 0 {
		b.errorf(b.rangeOf("from"), "Invalid from",
			"A union reads a list of tables, as in from = [staging.a, staging.b].")
		return
	}
	var inputs []Input
	for _, e := range list.Exprs {
		ref := b.referenceIn(e, "each table", LayerStaging, LayerServing)
		if hasAlias(inputs, ref.Address.Name) {
			b.errorf(ref.Range, "Table name used twice",
				"The union already reads %s, and its rows could not be told apart. Remove one.", ref.Address.Name)
			continue
		}
		inputs = append(inputs, Input{Reference: ref, Alias: ref.Address.Name})
	}
	s.From = inputs[0]
	s.Others = inputs[1:]
}
