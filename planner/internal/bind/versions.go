package bind

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

var versionColumns = []expr.Column{rel.VersionID, rel.ValidFrom, rel.ValidTo}

// addVersionColumns completes a versions block, whose input's columns have been placed.
func (b servingBinder) addVersionColumns() {
	t := b.table
	t.Backdate = b.block.Backdate
	for _, column := range t.Pick(t.Key) {
		if column.Type.Kind == datatype.Double || column.Type.Kind == datatype.JSON {
			b.errorf(b.block.From.Range, "Key without a version_id", "The key column %q is %s, which has no text form "+
				"that all warehouses share. Make the input's key a decimal or a text.", column.Name, column.Type)
		}
	}
	for _, column := range versionColumns {
		if slices.Contains(t.Names(), column.Name) {
			b.refuseVersionColumn(column.Name)
		} else {
			b.addColumn(expr.Named{Name: column.Name, Value: column.Ref("")}, b.block.DeclRange, "")
		}
	}
	if !t.Incomplete || len(t.Key) > 0 {
		t.Key = append(t.Key, rel.VersionID.Name)
	}
}

func (b servingBinder) refuseVersionColumn(name string) {
	at := b.block.From.Range
	if i := slices.IndexFunc(b.block.Columns, func(e hclspec.Entry) bool { return e.Name == name }); i >= 0 {
		at = b.block.Columns[i].NameRange
	}
	b.errorf(at, "Reserved column name", "%s adds its own %s. List the other columns without it, or give it another "+
		"name, as in columns = { source_%s = %s }.", b.table.Address, name, name, name)
	b.table.Incomplete = true
	b.table.Untyped = true
}

// isDimension reports whether a table is a versions block with all of its added columns.
func (c Catalog) isDimension(address hclspec.Address) bool {
	t := c.Table(address)
	if t == nil || !t.hasVersions {
		return false
	}
	return !slices.ContainsFunc(versionColumns, func(added expr.Column) bool {
		return !slices.Contains(t.Names(), added.Name)
	})
}

// asOf types the at of a join step, before the step's table is in scope. It is nil if there is none.
func (b servingBinder) asOf(written hclspec.JoinStep) *rel.AsOf {
	if written.At == nil {
		return nil
	}
	return &rel.AsOf{
		Time:        b.keep(expr.CheckTime(*written.At, b.scope)),
		Granularity: b.catalog.Granularity,
		OfDimension: b.catalog.isDimension(written.Table.Address),
	}
}
