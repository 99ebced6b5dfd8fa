package bindsql

import (
	"maps"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// UnknownParameter is the summary of the error for a parameter without a value.
const UnknownParameter = "Unknown parameter"

// Screen returns the first error that can be found without knowing any table's columns. Bind relies on it.
func Screen(query Query) *sqlast.Error {
	return sqlast.Catch(func() {
		sqlast.Visitor{Query: screenQuery, Table: screenTable, Expr: query.screenExpr}.Walk(query.Syntax)
	})
}

func refuseSample(at sqlast.Span) {
	sqlast.Fail(at, "Sampling has no history", "A sample is another at each run, so history could not be recomputed. "+
		"Choose rows by a condition, as in WHERE id %% 10 = 0.")
}

func screenQuery(q *sqlast.Query) {
	if q.Sample != nil {
		refuseSample(q.Span())
	}
	for _, modifier := range q.Modifiers {
		if modifier.LimitType == "PERCENTAGE" {
			notBuilt(modifier.Limit.Span, "a LIMIT in percent", "Give a number of rows, or filter by percent_rank().")
		}
	}
	if q.Type != sqlast.Recursion {
		return
	}
	sqlast.Visitor{Table: func(t *sqlast.Table, inner *sqlast.CTE) {
		if inner == nil && t.Lookup([]*sqlast.CTE{{Name: q.Name}}) != nil {
			notBuilt(t.Span, "a recursive CTE", "For a hierarchy of known depth, join the table to itself once for "+
				"each level. For a range of numbers or dates, use generate_series().")
		}
	}}.Walk(q)
}

func screenTable(t *sqlast.Table, named *sqlast.CTE) {
	switch {
	case t.Sample != nil:
		refuseSample(t.Span)
	case t.At != nil:
		screenAt(t, named)
	}
	switch t.Type {
	case sqlast.NoTable, sqlast.NamedTable, sqlast.DerivedTable, sqlast.ValuesTable, sqlast.PivotedTable:
	case sqlast.FunctionTable:
		screenTableFunction(t)
	case sqlast.JoinedTable:
		screenJoin(t)
	default:
		sqlast.Fail(t.Span, "Not a SELECT", "A table is defined by one SELECT, and its history is computed from that.")
	}
}

func screenJoin(t *sqlast.Table) {
	switch t.Pairing {
	case "REGULAR", "CROSS", "NATURAL":
	case "POSITIONAL":
		sqlast.Fail(t.Span, "Position has no history", "A table's rows have no order. Join on a column instead.")
	default:
		notBuilt(t.Span, "an "+t.Pairing+" join", "Join on the inequality, and keep the nearest row with QUALIFY.")
	}
}

func screenTableFunction(t *sqlast.Table) {
	name := t.Function.Function()
	switch {
	case name == "range" || name == "generate_series":
		if t.Ordinality == "WITH_ORDINALITY" {
			notBuilt(t.Span, "WITH ORDINALITY", "Use row_number().")
		}
	case name == "unnest":
		notBuilt(t.Span, "UNNEST", "Stage the elements as rows of their own, or join to generate_series() and pick "+
			"each with split_part().")
	case strings.HasPrefix(name, "read_") || strings.HasSuffix(name, "_scan") || name == "glob":
		sqlast.Fail(t.Span, "A file has no history", "%s() reads what is there now, so history could not be "+
			`recomputed. Capture the file with a source "files" and a staging block, and read that table.`, name)
	default:
		notBuilt(t.Span, name+"() in FROM", "The functions there are generate_series() and range().")
	}
}

func (q Query) screenExpr(e *sqlast.Expr) {
	switch {
	case e.Class == sqlast.Parameter && q.Parameters[strings.ToLower(e.Parameter)] == nil:
		sqlast.Fail(e.Span, UnknownParameter, "The block's parameters have no %q. "+
			"Give it a value, as in parameters = { vat = 0.2 }, and write $vat.%s",
			e.Parameter, diag.Suggest(e.Parameter, slices.Collect(maps.Keys(q.Parameters))))
	case e.Class == sqlast.Function && windowOnly[e.Function()] != "" && !isAggregate(e):
		sqlast.Fail(e.Span, "Window function without OVER", "Write %s(…) OVER (ORDER BY …).", e.Function())
	case e.Class == sqlast.Function && slices.Contains(unbuiltAggregates, e.Function()),
		e.Class == sqlast.Window && windowOnly[e.Function()] == "" && aggregates[e.Function()] == "":
		suggestion := strings.TrimSpace(diag.Suggest(e.Function(), manyRowNames()))
		notBuilt(e.Span, e.Function()+"() over many rows", suggestion)
	case e.Class == sqlast.Function && !isAggregate(e):
		scalar.Binder{Warehouse: q.Warehouse}.Screen(e, manyRowNames())
	}
}

func manyRowNames() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(aggregates)), maps.Keys(windowOnly))
}
