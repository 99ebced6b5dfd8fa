package temporal

import (
	stdsql "database/sql"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// Row holds the text form of each of some columns.
type Row = []stdsql.NullString

// Lookup picks the rows of one input that decide a key's row at an instant, or that it has none.
type Lookup struct {
	// Input is the position of the table among those that the stage reads.
	Input int
	// Where reads that table as a statement's first. It leaves the instant to the caller.
	Where sql.Condition
	// Opening is nil unless the row is made of a version that may have ended. It then picks that version.
	Opening sql.Condition
	// Order is nil unless only the first row counts.
	Order sql.List
	// FilterMatches means that the lookup is a semi or an anti join's, and finds a row.
	FilterMatches bool
}

// Finder reads the inputs at the instant of a trace, for an operator whose lookups depend on one another.
type Finder interface {
	// Find returns the first rows of an input that meet a condition, with all their stored columns.
	Find(input int, where sql.Condition, limit int) ([]Row, error)
	// Holds evaluates a condition that reads no table.
	Holds(condition sql.Condition) (bool, error)
}

// Lookups tells how to find what decides the row with these values of the table's key.
func (st *Stage) Lookups(key Row, find Finder) ([]Lookup, error) {
	return st.operator.lookups(key, find)
}

// ColumnsRead names the stored columns that the stage uses of the input at a position, its key among them.
func (st *Stage) ColumnsRead(input int) []string {
	scan := st.tree.Scans()[input]
	for node, needed := range st.tree.Needed() {
		if node.Operator == scan {
			return needed.Names()
		}
	}
	return nil
}

// haveForms holds where each value has its text form.
func haveForms(leaf sql.Leaf, values []*expr.Node, forms Row) sql.And {
	all := make(sql.And, len(values))
	for i, value := range values {
		all[i] = sql.HasForm(leaf.Value(value.Lenient()), value.Type, forms[i])
	}
	return all
}

// hasKeyOf holds for the stored rows with the key of this one.
func (in input) hasKeyOf(row Row) sql.Condition {
	key := in.scan.KeyColumns()
	forms := make(Row, len(key))
	for i, column := range key {
		forms[i] = row[in.scan.Columns.Index(column.ID)]
	}
	return haveForms(in.stored(), key.Refs(), forms)
}

// literals gives the stored columns the values that they have in a row.
func (in input) literals(row Row) sql.Leaf {
	return func(column *expr.Node) sql.Value {
		return sql.Parse(row[in.scan.Columns.Index(column.ID)], column.Type)
	}
}
