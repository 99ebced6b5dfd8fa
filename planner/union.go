package planner

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// union lays a union out: the origin, then all columns in the order in which the inputs first have them.
func (b *binder) union() {
	t, written := b.table, b.block.Inputs()
	for _, in := range written {
		t.Branches = append(t.Branches, timeline.Branch{Input: b.addInput(in)})
	}
	t.From, t.open = t.Branches[0].Input, t.open || slices.ContainsFunc(b.scope.Inputs, func(in expr.Input) bool { return in.Open })
	if b.checkColumnName(t, b.block.OriginColumn, b.block.OriginRange, "Choose another origin_column.") {
		b.addUnited(b.block.OriginColumn, func(branch timeline.Branch) *expr.Node { return expr.Text(branch.Address.Name) })
	}
	t.Key = append(t.Names(), t.From.Key...)
	t.IncrementalKey = t.Key
	for i, branch := range t.Branches {
		known := func(i int) bool { return !b.scope.Inputs[i].Open || len(t.Branches[i].Key) > 0 }
		if known(0) && known(i) && !slices.Equal(slices.Sorted(slices.Values(branch.Key)), slices.Sorted(slices.Values(t.From.Key))) {
			b.errorf(written[i].Range, "Keys do not match", `The key of %s is %s, but that of %s is %s. Give them the same names, with rename or a serving "select".`,
				t.From.Address, list(append([]string{}, t.From.Key...)), branch.Address, list(append([]string{}, branch.Key...)))
		}
		for _, name := range branch.Names() {
			if name == b.block.OriginColumn {
				b.errorf(b.block.OriginRange, "Duplicate column", `%s has a column %q. Name the one that the union adds with origin_column = "...".`, branch.Address, name)
			} else if !slices.Contains(t.Names(), name) {
				b.unite(name)
			}
		}
	}
	t.Values = t.Branches[0].Values
}

// unite adds the inputs' columns of one name, in their common type.
func (b *binder) unite(name string) {
	t, common := b.table, datatype.Of(datatype.Null)
	var first timeline.Branch
	var lacking []string
	for i, branch := range t.Branches {
		if !slices.Contains(branch.Names(), name) {
			if lacking = append(lacking, branch.Address.String()); b.scope.Inputs[i].Open {
				common = datatype.Type{}
			}
			continue
		}
		own := branch.Pick([]string{name})[0].Type
		next, ok := datatype.Common(common, own)
		if common.Kind == datatype.Null {
			first = branch
		} else if !ok || slices.Contains(t.Key, name) && next.Kind == datatype.Double && own != common { // Two exact keys can be one double.
			b.errorf(b.block.Inputs()[i].Range, "Types do not match", `Column %q is %s in %s, but %s in %s. Set one type with "types" in a staging block, or cast it in a serving "select".`,
				name, first.Pick([]string{name})[0].Type, first.Address, own, branch.Address)
		}
		common = next
	}
	if t.untyped = t.untyped || common.Kind == datatype.Unknown; lacking != nil {
		t.remarks = append(t.remarks, fmt.Sprintf("Column %q is NULL in the rows of %s, which lack it.", name, diag.Quoted(lacking)))
	}
	for _, branch := range t.Branches {
		if slices.Contains(branch.Names(), name) && common.Kind == datatype.Double && branch.Pick([]string{name})[0].Type.Exact() {
			t.remarks = append(t.remarks, fmt.Sprintf("Column %q of %s becomes a double, which rounds values of more than 15 digits.", name, branch.Address))
		}
	}
	b.addUnited(name, func(branch timeline.Branch) *expr.Node {
		if !slices.Contains(branch.Names(), name) {
			return expr.Null(common)
		}
		return branch.Refs([]string{name})[0].As(common)
	})
}

func (b *binder) addUnited(name string, valueIn func(timeline.Branch) *expr.Node) {
	t, column := b.table, expr.Column{Name: name}
	for i, branch := range t.Branches {
		value := valueIn(branch)
		t.Branches[i].Values, column.Type, column.Nullable = append(t.Branches[i].Values, value), value.Type, column.Nullable || value.Nullable
	}
	t.Columns = append(t.Columns, column)
}
