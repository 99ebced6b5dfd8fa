package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/bindsql"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/stage"
	"github.com/chronoform/chronoform/planner/timeline"
)

// mostStages bounds the stored tables of one query.
const mostStages = 500

// sql types a serving "sql" block. Without all of its inputs' columns it reports only what needs none of them.
func (b servingBinder) sql() {
	t, written := b.table, b.block.Query
	t.Incomplete = true
	t.Untyped = true
	if written == nil || written.Syntax == nil {
		return
	}
	t.Query = &timeline.Query{Text: written.Text, Canonical: written.Canonical, Parameters: map[string]string{}}
	sqlast.Visitor{Expr: func(e *sqlast.Expr) {
		name := strings.ToLower(e.Parameter)
		if value := written.Parameters[name]; e.Class == sqlast.Parameter && value != nil {
			t.Query.Parameters[name] = value.LiteralSQL()
		}
	}}.Walk(written.Syntax)
	query := bindsql.Query{
		Syntax:      written.Syntax,
		Table:       b.namedTable,
		Parameters:  written.Parameters,
		Warehouse:   b.catalog.Warehouse,
		Granularity: b.catalog.Granularity,
	}
	failure := bindsql.Screen(query)
	if failure != nil && written.Unknown && failure.Summary == bindsql.UnknownParameter {
		return
	}
	var result bindsql.Result
	if failure == nil && b.inputsAreTyped() && !written.Unknown && !b.block.Invalid {
		result, failure = bindsql.Bind(query)
	}
	if failure != nil {
		b.diags = append(b.diags, written.Diagnostic(failure))
	} else if result.Rows != nil {
		b.store(result)
	}
}

func (b servingBinder) inputsAreTyped() bool {
	for _, in := range b.block.Query.Tables {
		input := b.catalog.Table(in.Address)
		if input == nil || input.Incomplete || input.Untyped {
			return false
		}
		b.table.Query.Tables = append(b.table.Query.Tables, timeline.Input{Schema: input.Schema, Alias: in.Alias})
	}
	return true
}

func (b servingBinder) namedTable(named *sqlast.Table) bindsql.Table {
	t := b.catalog.Table(b.block.Query.Table(named))
	return bindsql.Table{
		Address:     t.Address,
		Columns:     t.Columns,
		Key:         t.Key,
		IsDimension: b.catalog.isDimension(t.Address),
	}
}

// store lays the table out: the query's columns, and then the hidden ones that its keys need.
func (b servingBinder) store(result bindsql.Result) {
	t := b.table
	t.Incomplete = false
	builder := compose.New(result.IDs)
	outputs := make([]rel.Definition, len(result.Columns))
	for i, column := range result.Columns {
		outputs[i] = builder.Define(column.Name, column.Value)
		if b.admit(column.Name, b.block.Query.Range(column.At), "Give it another name with AS.") {
			t.Columns = append(t.Columns, outputs[i].Column.Column)
		}
	}
	rows := builder.Today(result.Rows.Select(outputs), b.catalog.Zone)
	if b.block.Key != nil {
		rows = b.promisedKey(rows, rel.Defined(outputs))
	}
	if b.diags.HasErrors() {
		t.Incomplete = true
		return
	}
	stored := rel.Defined(outputs).Unchanged()
	for _, column := range rows.Select(stored).Columns[len(stored):] {
		hidden := builder.Define(b.freeName(column.Name), column.Ref())
		hidden.Column.Hidden = true
		stored = append(stored, hidden)
		t.Columns = append(t.Columns, hidden.Column.Column)
	}
	tree := rows.Select(stored)
	if stages := stage.Count(tree); stages > mostStages {
		b.errorf(b.block.DeclRange, "Query too large", "It needs %d stages, and can have %d. "+
			"Make tables of some of its parts.", stages, mostStages)
		t.Incomplete = true
		return
	}
	t.Nested = tree
	t.Key = t.Nested.Key.Names()
	t.IncrementalKey = t.Nested.IncrementalKey.Names()
	t.Untyped = false
}

func (b servingBinder) promisedKey(rows *rel.Node, columns rel.Columns) *rel.Node {
	var key rel.Columns
	for _, entry := range b.block.Key {
		i := slices.Index(columns.Names(), entry.Name)
		if i < 0 {
			b.errorf(entry.NameRange, "Unknown column", "key names %q, which the query does not give.%s",
				entry.Name, diag.Suggest(entry.Name, columns.Names()))
			continue
		}
		key = append(key, columns[i])
	}
	return rel.New(&rel.Unique{Key: key}, rows)
}

// freeName returns a name for a hidden column that no other has, and that is not reserved.
func (b servingBinder) freeName(wanted string) string {
	base := rel.Columns{{Column: expr.Column{Name: wanted}}}.Renamed()[0].Name
	name := base
	for number := 2; slices.Contains(b.table.Names(), name); number++ {
		name = fmt.Sprintf("%s_%d", base, number)
	}
	return name
}
