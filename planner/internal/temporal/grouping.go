package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// grouping is the scope, the indexes and the lookups of an operator with one input, each row of which belongs to one
// value of the incremental key. Such an operator embeds it, and adds its history.
type grouping struct {
	in  input
	out output
	// key holds the incremental key's values, over the columns of the stored table.
	key []*expr.Node
}

// newGrouping takes the definitions of the operator's key columns. Those that it passes on need none.
func newGrouping(in input, groups []rel.Definition, out output) grouping {
	key := mapping{definitions: groups}.expandAll(out.valuesOf(out.incrementalKey))
	return grouping{in: in, out: out, key: in.expandAll(key)}
}

func (g grouping) inputs() []input { return []input{g.in} }

// read returns columns of the input's rows in scope.
func (g grouping) read(p pass, columns ...sql.Item) sql.Source {
	return p.read(g.in, sql.List(columns), nil, p.scope.Narrow(g.in.stored().Values(g.key)))
}

func (g grouping) scope(_ *Script, _ int, changed changes) sql.Select {
	return sql.Select{
		Columns: sql.List{g.in.stored().Values(g.key).As(sql.Idents(g.out.incrementalKey)), Cut},
		From:    changed.edges(),
		Where:   g.in.filter(),
	}
}

func (g grouping) indexes(int) []index {
	return []index{{values: g.key, comparedAs: g.out.Pick(g.out.incrementalKey)}}
}

//nolint:unparam // The operators that embed it implement an interface by it.
func (g grouping) lookups(key Row, _ Finder) ([]Lookup, error) {
	return []Lookup{{Where: g.belongsTo(key)}}, nil
}

// belongsTo holds for the input's rows that belong to a row of the table, given that row's key.
func (g grouping) belongsTo(key Row) sql.Condition {
	forms := make(Row, len(g.key))
	for i, name := range g.out.incrementalKey {
		forms[i] = key[slices.Index(g.out.Key, name)]
	}
	return g.in.having(g.key, forms)
}

// having holds for the rows that the operator sees, and in which values over the stored columns have these text forms.
func (in input) having(values []*expr.Node, forms Row) sql.Condition {
	filter := in.lenientFilter()
	matches := haveForms(in.stored(), values, forms)
	if len(filter) > 0 && slices.ContainsFunc(values, (*expr.Node).Partial) {
		return sql.And{sql.Holds(sql.OnlyIf(filter, sql.Truth(matches))), filter}
	}
	return sql.And{matches, filter}
}
