// Package bind types serving blocks and checks against the tables that they read, and reports what is wrong with them
// at its place. The result is a timeline.Table, whose Tree gives its operators; the keys come from that tree.
//
// The package may import bindsql, compose, stage, timeline, rel, sqlast, state and hclspec.
package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Typed is a table, typed as far as its inputs are known.
type Typed struct {
	timeline.Table
	// Incomplete means that it may have more columns than it lists.
	Incomplete bool
	// Untyped means that a type may be unknown, so that no SQL can be written for it.
	Untyped bool
	// Notes tell, by column, which value has made it text.
	Notes map[string]string
	// Remarks tell what a reviewer could not guess from a serving block.
	Remarks []string
	// Nested is the whole tree of a serving table that may need several stages, and else nil.
	Nested *rel.Node
	// hasVersions means that it is a versions block, or stands for one.
	hasVersions bool
}

// Catalog is what a block can read.
type Catalog struct {
	// Table returns nil for a table that is unknown, or part of a cycle.
	Table       func(hclspec.Address) *Typed
	Warehouse   hclspec.WarehouseType
	Granularity hclspec.Granularity
	// Zone is that of today().
	Zone string
}

// binder types one block.
type binder struct {
	catalog Catalog
	table   *Typed
	scope   expr.Scope
	diags   hcl.Diagnostics
}

// newBinder takes whether columns are told apart by the aliases of their tables.
func newBinder(catalog Catalog, table *Typed, qualified bool) *binder {
	scope := expr.Scope{Qualified: qualified, Warehouse: string(catalog.Warehouse)}
	return &binder{catalog: catalog, table: table, scope: scope}
}

func (b *binder) errorf(at hcl.Range, summary, detail string, args ...any) {
	b.diags = append(b.diags, diag.Errorf(at, summary, detail, args...))
}

// addInput brings a table into scope.
func (b *binder) addInput(in hclspec.Input) timeline.Input {
	source := b.catalog.Table(in.Address)
	if source == nil {
		source = &Typed{Incomplete: true}
		b.table.Incomplete = true
	}
	if source.Incomplete {
		b.table.Untyped = true
	}
	// Without the input's key, the table's key columns are not known either, unless they are groups.
	hasGroups := b.table.Operator == hclspec.Aggregate || b.table.Operator == hclspec.Top
	if source.Incomplete && len(source.Key) == 0 && !hasGroups {
		b.table.Incomplete = true
	}
	b.scope.Inputs = append(b.scope.Inputs, expr.Input{
		Alias:   in.Alias,
		Columns: slices.Clone(source.Columns),
		Open:    source.Incomplete,
		Notes:   source.Notes,
	})
	if !b.scope.Qualified {
		return timeline.Input{Schema: source.Schema}
	}
	return timeline.Input{Schema: source.Schema, Alias: in.Alias}
}

// keep takes the result of a type check, and returns the expression.
func (b *binder) keep(n *expr.Node, diags hcl.Diagnostics) *expr.Node {
	b.diags = append(b.diags, diags...)
	if n.Type.Kind == datatype.Unknown {
		b.table.Untyped = true
	}
	return n
}

func (b *binder) value(source expr.Source) *expr.Node { return b.keep(expr.Check(source, b.scope)) }

// condition is nil for an attribute that is absent.
func (b *binder) condition(source *expr.Source) *expr.Node {
	if source == nil {
		return nil
	}
	return b.keep(expr.CheckCondition(*source, b.scope))
}

// Admit reports whether the table can take one more column with this name, and else tells why not.
func (t *Typed) Admit(name string, at hcl.Range, remedy string) (bool, hcl.Diagnostics) {
	refuse := func(summary, problem string, args ...any) (bool, hcl.Diagnostics) {
		return false, hcl.Diagnostics{diag.Errorf(at, summary, "%s %s", fmt.Sprintf(problem, args...), remedy)}
	}
	switch {
	case name == "":
		return refuse("Empty column name", "A column of %s has no name.", t.Address)
	case name == expr.ActiveFrom || name == expr.ActiveTo:
		return refuse("Reserved column name",
			"%s cannot have a column %q: every table ends in its own active_from and active_to.", t.Address, name)
	case strings.HasPrefix(name, state.ReservedPrefix):
		return refuse("Reserved column name",
			"%s cannot have a column %q: names that start with %s are Chronoform's.",
			t.Address, name, state.ReservedPrefix)
	case len(t.Columns) >= hclspec.MostColumns && t.Incomplete: // It has been said.
		return false, nil
	case len(t.Columns) >= hclspec.MostColumns:
		t.Incomplete = true
		return false, hcl.Diagnostics{diag.Errorf(at, "Too many columns",
			"%s would have more than %d. Leave some out, or split the table.", t.Address, hclspec.MostColumns)}
	case slices.ContainsFunc(t.Columns, func(c expr.Column) bool { return c.Name == name }):
		return refuse("Duplicate column", "%s would have two columns called %q.", t.Address, name)
	}
	return true, nil
}

func (b *binder) admit(name string, at hcl.Range, remedy string) bool {
	admitted, diags := b.table.Admit(name, at, remedy)
	b.diags = append(b.diags, diags...)
	return admitted
}
