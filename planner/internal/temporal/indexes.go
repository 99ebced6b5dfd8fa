package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
)

// A warehouse that stores rows needs an index for each way in which a refresh finds them.

var byEnd = dialect.IndexKey{SQL: expr.ActiveTo}

// index lists the values by which rows are found. They read the columns of a stored table.
type index struct {
	values []*expr.Node
	// comparedAs is nil for values that are compared with =. Else it has the column that each is compared with, by
	// sql.Same.
	comparedAs []expr.Column
}

// keys writes the values that an index can have, and then the end of the period.
func (i index) keys(d dialect.Dialect, name func(*expr.Node) sql.Column) dialect.Index {
	leaf := sql.Leaf(func(column *expr.Node) sql.Value { return name(column) })
	var keys dialect.Index
	for position, value := range i.values {
		if !indexable(value) {
			continue
		}
		key := dialect.IndexKey{SQL: sql.RenderItem(d, leaf.Value(value))}
		if i.comparedAs != nil {
			key.Type = i.comparedAs[position].Type
			key.Nullable = i.comparedAs[position].Nullable
		}
		keys = append(keys, key)
	}
	return append(keys, byEnd)
}

// steadyOps depend on no setting, and fail for no value.
var steadyOps = []expr.Op{
	expr.OpColumn, expr.OpLiteral, expr.OpWiden, expr.OpCoalesce, expr.OpDateTrunc,
	expr.OpLower, expr.OpUpper, expr.OpTrim, expr.OpSubstr,
}

// indexable reports whether a value reads a column, depends on no setting, and cannot fail a write of its table.
func indexable(value *expr.Node) bool {
	isUnsteady := func(n *expr.Node) bool {
		if n.Op == expr.OpWiden {
			return n.Type.Kind == datatype.Text || n.Args[0].Type.Kind == datatype.Text
		}
		return !slices.Contains(steadyOps, n.Op)
	}
	return expr.Collect(isUnsteady, value) == nil && expr.Columns(value) != nil
}

// Indexes returns the table's own, which serve the splice and the readers that narrow by time alone.
func (t Table) Indexes(d dialect.Dialect) []dialect.Index {
	indexes := []dialect.Index{{byEnd}}
	for _, part := range t.Method.Parts() {
		byKey := index{comparedAs: t.Pick(part.IncrementalKey())}
		for _, column := range byKey.comparedAs {
			byKey.values = append(byKey.values, column.Ref(""))
		}
		indexes = append(indexes, byKey.keys(d, func(column *expr.Node) sql.Column { return sql.Ident(column.Text) }))
	}
	return indexes
}

// InputIndexes are those that a stage needs on one of its inputs.
type InputIndexes struct {
	Table   hclspec.Address
	Indexes []dialect.Index
}

// InputIndexes returns them for each input that needs some.
func (st *Stage) InputIndexes(d dialect.Dialect) []InputIndexes {
	var all []InputIndexes
	for _, share := range st.shares() {
		if !share.keyed() {
			continue
		}
		for position, in := range share.operator.inputs() {
			needed := InputIndexes{Table: in.scan.Table}
			for _, index := range share.operator.indexes(position) {
				needed.Indexes = append(needed.Indexes, index.keys(d, in.storedName))
			}
			if needed.Indexes != nil {
				all = append(all, needed)
			}
		}
	}
	return all
}
