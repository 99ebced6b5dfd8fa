package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// union lays a union out: the column of origin_column, then all others in the order in which the inputs first have
// them.
func (b servingBinder) union() {
	t := b.table
	for _, in := range b.block.Inputs() {
		t.Branches = append(t.Branches, timeline.Branch{Input: b.addInput(in)})
	}
	t.From = t.Branches[0].Input
	if slices.ContainsFunc(b.scope.Inputs, func(in expr.Input) bool { return in.Open }) {
		t.Incomplete = true
	}
	tag := b.block.OriginColumn
	if b.admit(tag, b.block.OriginRange, "Choose another origin_column.") {
		b.addUnited(tag, func(branch timeline.Branch) *expr.Node { return expr.Text(branch.Address.Name) })
	}
	for i, branch := range t.Branches {
		b.checkUnionKey(i)
		for _, column := range branch.Columns {
			name := column.Name
			if column.Hidden && !slices.Contains(branch.Key, name) {
				continue
			}
			if name == tag {
				b.errorf(b.block.OriginRange, "Duplicate column",
					`%s has a column %q. Name the one that the union adds with origin_column = "...".`,
					branch.Address, name)
			} else if !slices.Contains(t.Names(), name) {
				b.unite(name)
			}
		}
	}
	for i, column := range t.Columns {
		t.Columns[i].Hidden = column.Name != tag && !slices.ContainsFunc(t.Branches, func(branch timeline.Branch) bool {
			return slices.Contains(branch.VisibleNames(), column.Name)
		})
	}
	t.Values = t.Branches[0].Values
	tree := t.Tree()
	t.Key = tree.Key.Names()
	t.IncrementalKey = tree.IncrementalKey.Names()
}

// checkUnionKey compares the key of the input at a position with that of the first.
func (b servingBinder) checkUnionKey(position int) {
	first, other := b.table.From, b.table.Branches[position]
	isKnown := func(i int) bool { return !b.scope.Inputs[i].Open || len(b.table.Branches[i].Key) > 0 }
	isSame := slices.Equal(slices.Sorted(slices.Values(first.Key)), slices.Sorted(slices.Values(other.Key)))
	if isKnown(0) && isKnown(position) && !isSame {
		b.errorf(b.block.Inputs()[position].Range, "Keys do not match",
			"The key of %s is [%s], but that of %s is [%s]. "+
				`Give them the same names, with rename or a serving "select".`,
			first.Address, strings.Join(first.Key, ", "), other.Address, strings.Join(other.Key, ", "))
	}
}

// typeIn returns the type that an input has for a column, and whether it has the column.
func typeIn(branch timeline.Branch, name string) (datatype.Type, bool) {
	if i := slices.Index(branch.Names(), name); i >= 0 {
		return branch.Columns[i].Type, true
	}
	return datatype.Type{}, false
}

// unite adds the inputs' columns of one name, in their common type.
func (b servingBinder) unite(name string) {
	t := b.table
	common := b.commonType(name)
	if common.Kind == datatype.Unknown {
		t.Untyped = true
	}
	var lacking, rounded []string
	for _, branch := range t.Branches {
		if own, has := typeIn(branch, name); !has {
			lacking = append(lacking, branch.Address.String())
		} else if common.Kind == datatype.Double && own.Exact() {
			rounded = append(rounded, fmt.Sprintf(
				"Column %q of %s becomes a double, which rounds values of more than 15 digits.", name, branch.Address))
		}
	}
	if lacking != nil {
		t.Remarks = append(t.Remarks,
			fmt.Sprintf("Column %q is NULL in the rows of %s, which lack it.", name, diag.Quoted(lacking)))
	}
	t.Remarks = append(t.Remarks, rounded...)
	b.addUnited(name, func(branch timeline.Branch) *expr.Node {
		if _, has := typeIn(branch, name); !has {
			return expr.Null(common)
		}
		return branch.Refs([]string{name})[0].As(common)
	})
}

func (b servingBinder) commonType(name string) datatype.Type {
	common, isKey := datatype.Of(datatype.Null), slices.Contains(b.table.From.Key, name)
	var first timeline.Branch
	for i, branch := range b.table.Branches {
		own, has := typeIn(branch, name)
		if !has {
			if b.scope.Inputs[i].Open { // It may yet have it, in any type.
				common = datatype.Type{}
			}
			continue
		}
		next, ok := datatype.Common(common, own)
		mergesKeys := isKey && next.Kind == datatype.Double && own != common // Two exact keys can be one double.
		if common.Kind == datatype.Null {
			first = branch
		} else if !ok || mergesKeys {
			firstType, _ := typeIn(first, name)
			b.errorf(b.block.Inputs()[i].Range, "Types do not match", "Column %q is %s in %s, but %s in %s. "+
				`Set one type with "types" in a staging block, or cast it in a serving "select".`,
				name, firstType, first.Address, own, branch.Address)
		}
		common = next
	}
	return common
}

func (b servingBinder) addUnited(name string, valueIn func(timeline.Branch) *expr.Node) {
	t, column := b.table, expr.Column{Name: name}
	for i, branch := range t.Branches {
		value := valueIn(branch)
		t.Branches[i].Values = append(t.Branches[i].Values, value)
		column.Type = value.Type
		column.Nullable = column.Nullable || value.Nullable
	}
	t.Columns = append(t.Columns, column)
}
