// Package bindsql turns a user's SELECT into an operator tree. It resolves names as DuckDB does, and leaves row
// expressions to scalar and the choice of operators to compose. The first error ends the work, by sqlast.Fail.
//
// It may import those two, rel, sqlast and hclspec.
package bindsql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// mostOperators bounds a query's tree, and with that the number of its hidden tables.
const mostOperators = 20_000

// Table is a table that a query can read.
type Table struct {
	Address hclspec.Address
	Columns []expr.Column
	Key     []string
	// IsDimension means that it is a versions table.
	IsDimension bool
}

// Query is a SELECT with what it refers to.
type Query struct {
	Syntax *sqlast.Query
	// Table returns the one that a name stands for, which is no CTE.
	Table func(*sqlast.Table) Table
	// Parameters holds the value of each, by its name in lower case.
	Parameters  map[string]*sqlast.Expr
	Warehouse   hclspec.WarehouseType
	Granularity hclspec.Granularity
}

// Result is a bound query.
type Result struct {
	// Rows may have more columns than the query gives.
	Rows *rel.Node
	// Columns are the query's, with distinct names in lower case.
	Columns []Output
	// IDs goes on from those in the tree.
	IDs rel.IDs
}

// Output is a column of a query's result.
type Output struct {
	expr.Named
	At sqlast.Span
}

// Bind returns a query's rows, or its first error.
func Bind(query Query) (result Result, failure *sqlast.Error) {
	b := &binder{
		Query:   query,
		Builder: compose.New(rel.IDs{}),
		ctes:    map[*sqlast.CTE]*cte{},
		uses:    map[*sqlast.CTE]int{},
	}
	b.Grow = b.grow
	sqlast.Visitor{Table: func(_ *sqlast.Table, named *sqlast.CTE) { b.uses[named]++ }}.Walk(query.Syntax)
	failure = sqlast.Catch(func() {
		bound := b.query(query.Syntax, environment{})
		result = Result{Rows: bound.rows, Columns: outputs(bound.columns), IDs: b.IDs}
	})
	return result, failure
}

// outputs names a column without a name by its position, and puts a number after a name that is repeated.
func outputs(columns []column) []Output {
	written := map[string]bool{}
	for _, c := range columns {
		written[hclspec.ColumnName(c.name)] = true
	}
	taken := map[string]bool{}
	all := make([]Output, len(columns))
	for i, c := range columns {
		own := hclspec.ColumnName(c.name)
		base := cmp.Or(own, fmt.Sprint("column_", i+1))
		name := base
		for number := 2; taken[name] || name != own && written[name]; number++ {
			name = fmt.Sprintf("%s_%d", base, number)
		}
		taken[name] = true
		all[i] = Output{Named: expr.Named{Name: name, Value: c.value.Node(c.at)}, At: c.at}
	}
	return all
}

// binder binds one query.
type binder struct {
	Query
	*compose.Builder
	ctes map[*sqlast.CTE]*cte
	// uses counts the tables that name each CTE.
	uses      map[*sqlast.CTE]int
	operators int
}

func (b *binder) grow() {
	b.operators++
	if b.operators > mostOperators {
		sqlast.Fail(b.Syntax.Span(), "Query too large", "It needs more than %d operators. "+
			"Make tables of some of its subqueries, above all of correlated ones that lie within one another.",
			mostOperators)
	}
}

// scalars returns a binder of expressions that read nothing.
func (b *binder) scalars() scalar.Binder { return scalar.Binder{Warehouse: b.Warehouse} }

// environment is what a query can name besides its own tables.
type environment struct {
	// ctes has the innermost last.
	ctes []*sqlast.CTE
	// outer is the clause that the query stands in, or nil.
	outer *clause
}

// relation is rows, with the columns that SQL can name. The rows may have more, which carry their key.
type relation struct {
	rows    *rel.Node
	columns []column
}

// column is a value with the names by which a query can read it.
type column struct {
	// table and name keep the case in which they are written. Either may be empty.
	table, name string
	value       scalar.Value
	at          sqlast.Span
	// merged means that a USING has put another column in its place, unless it is named with its table.
	merged bool
	// aliasOnly means that it is another name for a column, which no star has.
	aliasOnly bool
}

func (c column) isCalled(name string) bool { return strings.EqualFold(c.name, name) }

func (c column) isOf(table string) bool { return strings.EqualFold(c.table, table) }

// project gives each value columns of its own. A subquery needs that, so that an outer join can make them NULL, and
// so that two uses of a CTE can be told apart.
func (b *binder) project(rows *rel.Node, columns []column) relation {
	b.grow()
	projected := slices.Clone(columns)
	var outputs []rel.Definition
	for i, c := range columns {
		var refs []*expr.Node
		for _, part := range c.value.Parts() {
			output := b.Define(columnName(c), part)
			outputs = append(outputs, output)
			refs = append(refs, output.Column.Ref())
		}
		projected[i].value = c.value.WithParts(refs)
	}
	return relation{rows: rows.Select(outputs), columns: projected}
}

// named gives a relation's columns the name of their table, and the first ones other names.
func (r relation) named(table string, names []string, at sqlast.Span) relation {
	if len(names) > len(r.columns) {
		sqlast.Fail(at, "Too many column names", "%q has %d names for %d columns. Leave some out.",
			table, len(names), len(r.columns))
	}
	r.columns = slices.Clone(r.columns)
	for i := range r.columns {
		r.columns[i].table = table
		if i < len(names) {
			r.columns[i].name = names[i]
		}
	}
	return r
}

// nodes returns the values of columns that must each be one that a table can store.
func nodes(columns []column) []*expr.Node {
	all := make([]*expr.Node, len(columns))
	for i, c := range columns {
		all[i] = c.value.Node(c.at)
	}
	return all
}

// replaced returns a value with some of its nodes replaced, as by expr.Node.Replace.
func replaced(value scalar.Value, with func(*expr.Node) *expr.Node) scalar.Value {
	parts := slices.Clone(value.Parts())
	for i, part := range parts {
		parts[i] = part.Replace(with)
	}
	return value.WithParts(parts)
}

// notBuilt refuses what could have a history, but has no operator yet.
func notBuilt(at sqlast.Span, what, remedy string) {
	sqlast.Fail(at, "Not supported", "Chronoform cannot compute the history of %s. %s", what, remedy)
}

// lacks refuses what another warehouse has.
func (b *binder) lacks(at sqlast.Span, what, remedy string) {
	sqlast.Fail(at, "Not supported on this warehouse", "A %s warehouse has no %s. %s", b.Warehouse, what, remedy)
}
