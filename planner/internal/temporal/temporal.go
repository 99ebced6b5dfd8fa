// Package temporal writes the statements that carry history through the operators, once for all warehouses.
//
// Every stored table is refreshed by one mechanism: find the scope (scope.go), recompute what is in it, and splice
// that into the table while journaling the difference (splice.go). A Method supplies the parts that differ. A Stage is
// the Method of an operator tree, and each operator has a file with its history, scope, indexes and trace lookups.
//
// The package runs nothing. It may import rel, sqltree, dialect, state and hclspec.
package temporal

import (
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// The ends of time. An open period lasts until End.
var (
	Start = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	End   = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

	Beginning = sql.Instant(Start)
	Forever   = sql.Instant(End)
)

// The columns that all statements share.
var (
	From   = sql.Plain(expr.ActiveFrom)
	To     = sql.Plain(expr.ActiveTo)
	Period = sql.Columns{From, To}
	// Cut is the earliest instant from which a key's timeline may differ.
	Cut = sql.Plain("_cf_cut")
)

// Schema describes a stored timeline. Columns leaves out the period.
type Schema struct {
	Address hclspec.Address
	Columns []expr.Column
	Key     []string
}

// Names lists the columns' names.
func (s Schema) Names() []string {
	names := make([]string, len(s.Columns))
	for i, column := range s.Columns {
		names[i] = column.Name
	}
	return names
}

// Positions returns those of the columns with these names, which must exist.
func (s Schema) Positions(names []string) []int {
	all := s.Names()
	positions := make([]int, len(names))
	for i, name := range names {
		positions[i] = slices.Index(all, name)
	}
	return positions
}

// Pick returns the columns with these names, which must exist.
func (s Schema) Pick(names []string) []expr.Column { return At(s.Columns, s.Positions(names)) }

// Idents returns all columns as they stand in SQL.
func (s Schema) Idents() sql.Columns { return sql.Idents(s.Names()) }

// KeyIdents returns the key's columns as they stand in SQL.
func (s Schema) KeyIdents() sql.Columns { return sql.Idents(s.Key) }

// Differs holds where a row's columns outside the key are not those of the row before it in the window.
func (s Schema) Differs(window sql.Window) sql.Condition {
	var differences sql.Or
	for _, name := range s.Names() {
		if !slices.Contains(s.Key, name) {
			differences = append(differences, sql.IsDistinct(sql.Ident(name), window.Lag(sql.Ident(name))))
		}
	}
	return differences
}

// At returns the items at these positions.
func At[S ~[]T, T any](items S, positions []int) S {
	picked := make(S, len(positions))
	for i, position := range positions {
		picked[i] = items[position]
	}
	return picked
}

// Outputs gives values the exact types and the names of a table's columns.
func Outputs(columns []expr.Column, values sql.Values) sql.List {
	list := make(sql.List, len(columns))
	for i, column := range columns {
		value := values[i]
		if column.Type.Kind == datatype.Double {
			value = sql.Add(value, sql.Int(0)) // -0 equals 0, so only one of them may be stored.
		}
		list[i] = sql.As(sql.Cast(value, column.Type), sql.Ident(column.Name))
	}
	return list
}

// Later is the greater of two values, and a if b is NULL, which GREATEST does not give everywhere.
func Later(a, b sql.Value) sql.Value { return sql.If(sql.Gt(b, a), b, a) }

// Earlier is the lesser of two values, and a if b is NULL.
func Earlier(a, b sql.Value) sql.Value { return sql.If(sql.Lt(b, a), b, a) }

// Shown is a value's text form for a message.
func Shown(v sql.Value, t datatype.Type) sql.Value {
	return sql.Coalesce(sql.ToText(v, t), sql.Text("NULL"))
}

// ByName reads the columns of an expression by their names, from a statement's first table.
var ByName sql.Leaf = func(column *expr.Node) sql.Value { return sql.Ident(column.Text).Of(sql.Row) }
