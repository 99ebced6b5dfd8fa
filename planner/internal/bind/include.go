package bind

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// includedColumns returns the entries that include_columns stands for.
func (b servingBinder) includedColumns() (entries []entry) {
	t := b.table
	for _, written := range b.block.IncludeColumns {
		i := slices.IndexFunc(b.scope.Inputs, func(in expr.Input) bool { return in.Alias == written.Name })
		if i < 0 {
			var aliases []string
			for _, in := range b.scope.Inputs {
				aliases = append(aliases, in.Alias)
			}
			b.errorf(written.NameRange, "Unknown table", "No table called %q gives columns here.%s",
				written.Name, diag.Suggest(written.Name, aliases))
			continue
		}
		in := b.scope.Inputs[i]
		t.Incomplete = t.Incomplete || in.Open
		t.AllColumns = true
		alias := in.Alias
		if !b.scope.Qualified {
			alias = ""
		}
		for _, column := range expr.Visible(in.Columns) {
			included := entry{
				Named: expr.Named{Name: column.Name, Value: b.keep(column.Ref(alias), nil)},
				at:    written.NameRange,
			}
			if !b.isIncluded(included, entries) {
				entries = append(entries, included)
			}
		}
	}
	return entries
}

// isIncluded reports whether an earlier table has given a column of that name. That is an error, unless a join equates
// the two or an entry of columns replaces them.
func (b servingBinder) isIncluded(later entry, entries []entry) bool {
	i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == later.Name })
	if i < 0 {
		return false
	}
	earlier := entries[i].Value
	equates := func(step timeline.JoinStep) bool {
		isJoined := step.Table.Alias == later.Value.Table
		keepsEarlier := step.Type == hclspec.InnerJoin || step.Type == hclspec.LeftJoin && isJoined
		return keepsEarlier && slices.ContainsFunc(step.On.Conjuncts(), func(condition *expr.Node) bool {
			own, other, ok := condition.Equates(later.Value.Table)
			return ok && own.String() == later.Value.String() && other.String() == earlier.String()
		})
	}
	isReplaced := slices.ContainsFunc(b.block.Columns, func(e hclspec.Entry) bool { return e.Name == later.Name })
	if !isReplaced && !slices.ContainsFunc(b.table.Joins, equates) {
		b.errorf(later.at, "Duplicate column", "Two of the included tables have a column %q. "+
			"Choose one in columns, as in { %s = %s }.", later.Name, later.Name, earlier)
	}
	return true
}
