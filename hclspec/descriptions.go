package hclspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// ColumnDescriptions is the column_descriptions of a table's block.
type ColumnDescriptions struct {
	// Texts holds the descriptions that are not empty, by the column's name in the table.
	Texts map[string]string
	Range hcl.Range
}

func (b body) columnDescriptions() ColumnDescriptions {
	const name = "column_descriptions"
	texts := b.byColumn(name)
	maps.DeleteFunc(texts, func(_, text string) bool { return text == "" })
	for _, column := range slices.Sorted(maps.Keys(texts)) {
		if strings.Contains(texts[column], "\x00") {
			b.errorf(b.rangeOf(name), "Invalid description", "That of %q has a NUL character. Take it out.", column)
		}
	}
	if len(texts) == 0 || b.options.ForTests { // A test may give a table only some of its columns.
		return ColumnDescriptions{}
	}
	return ColumnDescriptions{Texts: texts, Range: b.rangeOf(name)}
}
