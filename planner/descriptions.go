package planner

import (
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
)

func (n *Node) columnDescriptions() hclspec.ColumnDescriptions {
	if n.Staging != nil {
		return n.Staging.ColumnDescriptions
	}
	return n.Serving.ColumnDescriptions
}

// checkDescriptions reports the descriptions of columns that the table lacks, once all its columns are known.
func (p *planning) checkDescriptions(node *Node, t *table) {
	if t.Untyped || t.Incomplete || node.Block().Invalid {
		return
	}
	descriptions := node.columnDescriptions()
	for _, column := range slices.Sorted(maps.Keys(descriptions.Texts)) {
		if !slices.Contains(t.Names(), column) {
			p.errorf(descriptions.Range, "Unknown column", "column_descriptions names %q, which %s does not have.%s",
				column, node.Address, diag.Suggest(column, t.Names()))
		}
	}
}

// descriptionSettings returns a setting for each description of a column.
func descriptionSettings(node *Node) settings {
	var s settings
	texts := node.columnDescriptions().Texts
	for _, column := range slices.Sorted(maps.Keys(texts)) {
		s.setPassive(descriptionPrefix+column, quoted(texts[column]))
	}
	return s
}

const descriptionPrefix = "column_descriptions."
