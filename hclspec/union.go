package hclspec

import "cmp"

// decodeUnion reads a union. Its first table is From.
func (b body) decodeUnion(s *Serving) {
	s.OriginColumn = ColumnName(cmp.Or(b.requiredText("origin_column"), "origin"))
	s.OriginRange = b.rangeOf("origin_column")
	if !b.has("from") {
		return
	}
	from := b.attrs["from"].Expr
	references, ok := b.referencesIn(from, LayerStaging, LayerServing)
	if !ok || len(references) == 0 {
		b.errorf(b.rangeOf("from"), "Invalid from",
			"A union reads a list of tables, as in from = [staging.a, staging.b]. "+
				"A table with for_each stands for its instances, and the union needs at least one.")
		return
	}
	b.freezeList(from, references)
	var inputs []Input
	for _, ref := range references {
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
