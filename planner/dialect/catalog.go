package dialect

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/rowfunc"
)

// compileCall writes a call of a function of the catalog.
func compileCall(d Dialect, f *rowfunc.Function, n *expr.Node, args []string) string {
	call := rowfunc.Call{Function: f, Arguments: len(n.Args), Literals: n.Literals()}
	spelling, err := call.Spell(rowfunc.Warehouse(WarehouseOf(d)))
	if err != nil {
		// The call was accepted with a column, for which the planner has since put in a constant.
		return unless(d, "TRUE", d.Text(fmt.Sprintf("%s: %s", f.Name, err)), d.Cast("NULL", n.Type))
	}
	value := parens(call.Expand(spelling.SQL, args, d.Text))
	if n.Type.Kind != datatype.Boolean {
		value = d.Cast(value, n.Type)
	}
	if spelling.FailsIf == "" {
		return value
	}
	return unless(d, call.Expand(spelling.FailsIf, args, d.Text), d.Text(spelling.Failure), value)
}
