package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// input is a stored table as an operator reads it: through filters and projections.
type input struct {
	scan *rel.Scan
	mapping
	// columns and key are what the operator sees.
	columns rel.Columns
	key     rel.Columns
}

// newInput takes a tree that only filters and projects a stored table, as stage.Cut leaves each input.
func newInput(tree *rel.Node) input {
	m, below := fuse(tree)
	return input{scan: below.Operator.(*rel.Scan), mapping: m, columns: tree.Columns, key: tree.Key}
}

// storedName returns that of one of the stored table's columns.
func (in input) storedName(column *expr.Node) sql.Column {
	return sql.Ident(in.scan.Columns[in.scan.Columns.Index(column.ID)].Name)
}

// stored reads the stored table's columns from a statement's first table.
func (in input) stored() sql.Leaf {
	return func(column *expr.Node) sql.Value { return in.storedName(column).Of(sql.Row) }
}

// leaf reads the columns that the operator sees from a statement's first table, which has the stored ones.
func (in input) leaf() sql.Leaf {
	return func(column *expr.Node) sql.Value { return in.stored().Value(in.expand(column)) }
}

// lenient is leaf for rows that the operator itself may never meet, so that no text fails a cast.
func (in input) lenient() sql.Leaf {
	return func(column *expr.Node) sql.Value { return in.stored().Value(in.expand(column).Lenient()) }
}

// filter holds for the stored rows that the operator sees.
func (in input) filter() sql.And { return in.stored().All(in.conditions...) }

// lenientFilter is filter as lenient would write it.
func (in input) lenientFilter() sql.And { return in.stored().All(lenient(in.conditions)...) }

func lenient(nodes []*expr.Node) []*expr.Node {
	all := make([]*expr.Node, len(nodes))
	for i, n := range nodes {
		all[i] = n.Lenient()
	}
	return all
}

// shows reports whether one of the values, which read the operator's columns, is a stored column and nothing more.
func (in input) shows(values []*expr.Node, stored rel.Column) bool {
	return slices.ContainsFunc(values, func(value *expr.Node) bool {
		value = value.Unwidened()
		if value.Op != expr.OpColumn || !in.columns.Has(value.ID) {
			return false
		}
		value = in.expand(value).Unwidened()
		return value.Op == expr.OpColumn && value.ID == stored.ID
	})
}

// showsVersions reports whether each change of a stored row changes one of the values.
func (in input) showsVersions(values []*expr.Node) bool {
	key := in.scan.KeyColumns()
	return !slices.ContainsFunc(in.scan.Columns, func(stored rel.Column) bool {
		return !key.Has(stored.ID) && !in.shows(values, stored)
	})
}

// Excerpt returns the rows that stand for a stored table.
type Excerpt func(*rel.Scan) sql.Source

// pass is one computation of an operator's history.
type pass struct {
	*Script
	// scope is nil unless the pass is for a refresh.
	scope *Scope
	// excerpt is nil unless a pass without scope reads something else than the whole tables.
	excerpt Excerpt
	// probes means that the pass may add the steps that look for a shortcut.
	probes bool
	// onePeriod means that all rows of all inputs have the same period.
	onePeriod bool
}

// read returns columns of an input's rows that meet a condition, with their periods. In a refresh it returns only the
// narrowed rows, clipped to their cuts.
func (p pass) read(in input, columns sql.Item, where sql.Condition, narrowing Narrowing) sql.Source {
	var table sql.Source = p.Timeline(in.scan.Table)
	where = sql.And{in.filter(), where}
	if p.scope == nil {
		if p.excerpt != nil {
			table = p.excerpt(in.scan)
		}
		return sql.Select{Columns: sql.List{columns, Period.Of(sql.Row)}, From: table, Where: where}
	}
	query, cut := p.scope.rows(table, narrowing, sql.Gt, where)
	query.Columns = sql.List{columns, sql.As(Later(From.Of(sql.Row), cut), From), To.Of(sql.Row)}
	return p.Store(Read, "input", query)
}
