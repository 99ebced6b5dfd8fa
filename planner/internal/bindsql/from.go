package bindsql

import (
	"cmp"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// from binds the tables of a FROM that commas or CROSS JOIN separate. They are joined once the WHERE is known.
func (b *binder) from(t *sqlast.Table, env environment) []relation {
	if t.Type != sqlast.JoinedTable || t.Pairing != "CROSS" || t.Alias != "" {
		return []relation{b.table(t, env)}
	}
	tables := b.from(t.Left, env)
	for _, right := range b.from(t.Right, b.beside(tables, env)) {
		if !b.readsAny(right, tables) {
			tables = append(tables, right)
			continue
		}
		left := b.product(tables)
		lateral := compose.Dependent{Kind: hclspec.InnerJoin, Rows: right.rows, On: expr.Bool(true)}
		tables = []relation{{rows: b.Attach(left.rows, lateral), columns: slices.Concat(left.columns, right.columns)}}
	}
	return tables
}

// beside returns the environment of a table that can read the columns of those before it, as LATERAL allows.
func (b *binder) beside(earlier []relation, env environment) environment {
	env.outer = b.newBlock(columnsOf(earlier), env).clause("FROM")
	return env
}

func (b *binder) readsAny(table relation, others []relation) bool {
	return slices.ContainsFunc(others, func(other relation) bool {
		return len(b.Free(table.rows).Among(other.rows.Columns)) > 0
	})
}

func columnsOf(tables []relation) (columns []column) {
	for _, table := range tables {
		columns = append(columns, table.columns...)
	}
	return columns
}

func rowsOf(tables []relation) (rows []*rel.Node) {
	for _, table := range tables {
		rows = append(rows, table.rows)
	}
	return rows
}

func (b *binder) product(tables []relation) relation {
	return relation{rows: b.JoinAll(rowsOf(tables), nil), columns: columnsOf(tables)}
}

func (b *binder) table(t *sqlast.Table, env environment) relation {
	b.grow()
	var bound relation
	name := "unnamed_subquery"
	switch t.Type {
	case sqlast.NamedTable:
		name = t.Name.Path[len(t.Name.Path)-1]
		if entry := t.Lookup(env.ctes); entry != nil {
			bound = b.cte(entry, t.Span)
		} else {
			bound = b.scan(b.Table(t), t.Span)
		}
		if t.At != nil {
			bound = b.asOf(bound, t, env)
		}
	case sqlast.DerivedTable:
		bound = b.query(t.Subquery.Query, env)
	case sqlast.ValuesTable:
		bound = b.values(t, env)
	case sqlast.FunctionTable:
		name = t.Function.Function()
		bound = b.series(t, env)
	case sqlast.PivotedTable:
		name = "unnamed_pivot"
		bound = b.pivoted(t, env)
	case sqlast.JoinedTable:
		bound = b.join(t, env)
		if t.Alias == "" {
			return bound
		}
		bound.columns = slices.DeleteFunc(bound.columns, func(c column) bool { return c.merged })
	default:
		return relation{rows: b.Series(1)}
	}
	return bound.named(cmp.Or(t.Alias, name), t.ColumnNames, t.Span)
}

func (b *binder) scan(table Table, at sqlast.Span) relation {
	scan := &rel.Scan{Table: table.Address, Key: table.Key}
	var columns []column
	for _, stored := range table.Columns {
		own := b.Column("", stored)
		own.Hidden = false
		scan.Columns = append(scan.Columns, own)
		if !stored.Hidden {
			columns = append(columns, column{name: stored.Name, value: scalar.Of(own.Ref()), at: at})
		}
	}
	return relation{rows: rel.New(scan), columns: columns}
}

var joinTypes = map[string]hclspec.JoinType{
	"INNER": hclspec.InnerJoin,
	"LEFT":  hclspec.LeftJoin,
	"RIGHT": hclspec.LeftJoin, // With its sides swapped.
	"FULL":  hclspec.FullJoin,
	"SEMI":  hclspec.SemiJoin,
	"ANTI":  hclspec.AntiJoin,
}

func (b *binder) join(t *sqlast.Table, env environment) relation {
	kind, isKnown := joinTypes[t.JoinType]
	if !isKnown {
		notBuilt(t.Span, "a "+t.JoinType+" join", "Use an inner, left, right, full, semi or anti join.")
	}
	left := b.table(t.Left, env)
	right := b.table(t.Right, b.beside([]relation{left}, env))
	if b.readsAny(right, []relation{left}) && (t.JoinType == "RIGHT" || kind == hclspec.FullJoin) {
		sqlast.Fail(t.Right.Span, "Invalid lateral join",
			"A table that reads the columns of those before it, in a subquery or in AT, "+
				"needs an inner or a left join.")
	}
	pairs := b.usingPairs(t, left, right)
	var equalities []*expr.Node
	for _, pair := range pairs {
		l, r := b.scalars().Comparable(left.columns[pair.left].value, right.columns[pair.right].value, t.Span)
		equalities = append(equalities, expr.Compare(expr.OpEqual, l, r))
	}

	on := b.newBlock(slices.Concat(left.columns, right.columns), env).clause("ON")
	kept, other := left.rows, right.rows
	if t.JoinType == "RIGHT" {
		kept, other = other, kept
	}
	var rows *rel.Node
	if kind == hclspec.InnerJoin {
		paired := b.Attach(kept, compose.Dependent{Kind: kind, Rows: other, On: expr.And(equalities...)})
		rows = on.filter([]*rel.Node{paired}, t.On)
	} else {
		if t.On != nil {
			equalities = append(equalities, on.condition(t.On))
		}
		kept, other = b.attachToSides(on.subqueries, kept, other, t)
		rows = b.Attach(kept, compose.Dependent{Kind: kind, Rows: other, On: expr.And(equalities...)})
	}
	if kind.Filters() {
		return relation{rows: rows, columns: left.columns}
	}
	return relation{rows: rows, columns: b.joinedColumns(t, left.columns, right.columns, pairs)}
}

// attachToSides attaches each subquery in the condition of an outer join to the side that it reads.
func (b *binder) attachToSides(
	subqueries []compose.Dependent, kept, other *rel.Node, t *sqlast.Table,
) (_, _ *rel.Node) {
	for _, subquery := range subqueries {
		read := b.Reads(subquery)
		switch {
		case len(read.Among(other.Columns)) == 0:
			kept = b.Attach(kept, subquery)
		case len(read.Among(kept.Columns)) == 0:
			other = b.Attach(other, subquery)
		default:
			notBuilt(t.On.Span, "a subquery that reads both sides of an outer join, in its ON",
				"Find the pairs with an inner join in a CTE, and join that by the keys.")
		}
	}
	return kept, other
}

// pair holds the positions of a column of USING on both sides.
type pair struct{ left, right int }

func (b *binder) usingPairs(t *sqlast.Table, left, right relation) (pairs []pair) {
	names := t.Using
	if t.Pairing == "NATURAL" {
		for _, c := range left.columns {
			if !c.merged && c.name != "" && len(matching(right.columns, "", c.name)) > 0 {
				names = append(names, c.name)
			}
		}
		if names == nil {
			sqlast.Fail(t.Span, "No column to join on",
				"The two tables have no name in common. Write the join with ON.")
		}
	}
	for _, name := range names {
		pairs = append(pairs, pair{
			left:  only(left.columns, "", name, t.Span),
			right: only(right.columns, "", name, t.Span),
		})
	}
	return pairs
}

// joinedColumns returns those of both sides. Each pair of USING becomes one column, in the place of the left one.
func (b *binder) joinedColumns(t *sqlast.Table, left, right []column, pairs []pair) []column {
	left, right = slices.Clone(left), slices.Clone(right)
	if t.JoinType == "RIGHT" || t.JoinType == "FULL" {
		allowNull(left)
	}
	if t.JoinType == "LEFT" || t.JoinType == "FULL" {
		allowNull(right)
	}
	var columns []column
	for i, c := range left {
		if p := slices.IndexFunc(pairs, func(p pair) bool { return p.left == i }); p >= 0 {
			other := &right[pairs[p].right]
			columns = append(columns, column{name: c.name, at: c.at, value: b.mergedValue(t, c.value, other.value)})
			c.merged = true
			other.merged = true
		}
		columns = append(columns, c)
	}
	return append(columns, right...)
}

func (b *binder) mergedValue(t *sqlast.Table, left, right scalar.Value) scalar.Value {
	switch t.JoinType {
	case "RIGHT":
		return right
	case "FULL":
		return scalar.Of(expr.Coalesce(b.scalars().Unify([]scalar.Value{left, right}, t.Span)...))
	}
	return left
}

func allowNull(columns []column) {
	for i, c := range columns {
		columns[i].value = replaced(c.value, func(n *expr.Node) *expr.Node {
			if n.Op == expr.OpColumn {
				return n.OrNull()
			}
			return nil
		})
	}
}
