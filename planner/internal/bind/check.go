package bind

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// Check types a check block that is valid.
func Check(block *hclspec.Check, catalog Catalog) (timeline.Check, hcl.Diagnostics) {
	b := newBinder(catalog, &Typed{}, block.References != nil)
	check := timeline.Check{
		Name:     block.Name,
		Alias:    b.addInput(block.Table).Alias,
		Over:     block.Over,
		Since:    block.Since,
		Severity: block.Severity,
	}
	check.Assert = b.condition(block.Assert)
	if check.Assert != nil && len(b.diags) == 0 && !b.table.Untyped && isConstant(check.Assert) {
		b.diags = append(b.diags, diag.Warningf(block.Assert.Range(), "Check reads no column",
			"This is the same for all rows, so the check tells nothing about them. "+
				"Write a column's name without quotes."))
	}
	for _, entry := range block.Unique {
		check.Unique = append(check.Unique, b.value(entry.Value))
	}
	if written := block.References; written != nil {
		check.References = &timeline.JoinStep{Type: written.Type, Table: b.addInput(written.Table)}
		check.References.On = b.condition(written.On)
		own, other := check.Alias, written.Table.Alias
		if on := check.References.On; !b.table.Untyped && (!on.Reads(own) || !on.Reads(other)) {
			b.errorf(written.On.Range(), "Condition reads one table",
				"on must compare %s with %s, as in %s.x == %s.y.", own, other, own, other)
		}
	}
	if check.ReadsToday() && check.Over == hclspec.History {
		b.errorf(block.DeclRange, "today() in a check over history", "A version can last for many days. Compute the "+
			`condition as a column of a serving "select", and check that; or check the open rows only.`)
	}
	return check, b.diags
}

func isConstant(n *expr.Node) bool { return expr.Columns(n) == nil && SQLCalls(n) == nil }
