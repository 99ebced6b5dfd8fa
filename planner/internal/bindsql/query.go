package bindsql

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// query binds a SELECT or a set operation. Each part of each of its values is a column of its own.
func (b *binder) query(q *sqlast.Query, env environment) relation {
	for i := range q.With.Entries {
		entry := &q.With.Entries[i]
		b.ctes[entry] = &cte{env: env}
		env.ctes = append(slices.Clip(env.ctes), entry)
	}
	if q.Type == sqlast.Select {
		return b.selection(q, b.from(q.From, env), env)
	}
	combined := b.setOperation(q, env)
	if len(q.Modifiers) == 0 {
		return combined
	}
	all := &sqlast.Query{Columns: []*sqlast.Expr{{Span: q.Span(), Class: sqlast.Star}}, Modifiers: q.Modifiers}
	return b.selection(all, []relation{combined}, env)
}

// cte is bound at its first use, so one that is never used costs nothing.
type cte struct {
	env   environment
	bound *relation
}

func (b *binder) cte(entry *sqlast.CTE, at sqlast.Span) relation {
	c := b.ctes[entry]
	if c.bound == nil {
		c.bound = new(b.query(entry.Body.Query, c.env).named(entry.Name, entry.Body.Columns, at))
		if b.uses[entry] > 1 {
			b.Share(c.bound.rows)
		}
	}
	return b.project(c.bound.rows, c.bound.columns)
}

func (b *binder) setOperation(q *sqlast.Query, env environment) relation {
	operator, written := q.SetOperator, q.Operands
	keepsCopies := q.KeepsCopies
	if q.Type == sqlast.Recursion { // It stands under WITH RECURSIVE, and does not read itself.
		operator = sqlast.Union
		written = []*sqlast.Query{q.Left, q.Right}
		keepsCopies = q.UnionKeepsCopies
	}
	operands := make([]relation, len(written))
	for i, operand := range written {
		operands[i] = b.query(operand, env)
	}
	if operator == sqlast.UnionByName {
		operands = alignedByName(operands)
	}
	for i, operand := range operands {
		if len(operand.columns) != len(operands[0].columns) {
			sqlast.Fail(written[i].Span(), "Different numbers of columns", "This SELECT has %d, and the first of the "+
				"%s has %d. Give each the same columns, in the same order.",
				len(operand.columns), operator, len(operands[0].columns))
		}
	}
	if operator == sqlast.Union || operator == sqlast.UnionByName {
		united := b.unionAll(operands)
		if keepsCopies {
			return united
		}
		return b.distinct(united)
	}
	result := operands[0]
	for _, operand := range operands[1:] {
		result = b.matching(operator, keepsCopies, result, operand)
	}
	return result
}

// alignedByName gives each operand all columns, in the order in which they first occur, with NULL for those it lacks.
func alignedByName(operands []relation) []relation {
	var all []column
	for _, operand := range operands {
		for position, c := range operand.columns {
			named := func(other column) bool { return other.isCalled(c.name) }
			if c.name == "" || slices.ContainsFunc(operand.columns[:position], named) {
				sqlast.Fail(c.at, "Column needs a name",
					"UNION BY NAME needs a name of its own for each. Add one with AS.")
			}
			if !slices.ContainsFunc(all, named) {
				all = append(all, column{name: c.name, at: c.at, value: scalar.Of(untypedNull())})
			}
		}
	}
	aligned := slices.Clone(operands)
	for i, operand := range operands {
		aligned[i].columns = slices.Clone(all)
		for _, c := range operand.columns {
			aligned[i].columns[slices.IndexFunc(all, func(other column) bool { return other.isCalled(c.name) })] = c
		}
	}
	return aligned
}

// unified returns the operands with the values at each position in one type.
func (b *binder) unified(operands []relation) []compose.Operand {
	unified := make([]compose.Operand, len(operands))
	for position := range operands[0].columns {
		values := make([]scalar.Value, len(operands))
		for i, operand := range operands {
			c := operand.columns[position]
			values[i] = scalar.Of(c.value.Node(c.at))
		}
		at := operands[len(operands)-1].columns[position].at
		if slices.ContainsFunc(values, func(v scalar.Value) bool { return v.Node(at).Type == text }) {
			for i, value := range values { // Unlike in a CASE, any type goes with text here.
				values[i] = scalar.Of(b.scalars().Convert(value, text, at))
			}
		}
		for i, value := range b.scalars().Unify(values, at) {
			unified[i].Rows = operands[i].rows
			unified[i].Values = append(unified[i].Values, value)
		}
	}
	return unified
}

func (b *binder) unionAll(operands []relation) relation {
	unified := b.unified(operands)
	result := relation{columns: slices.Clone(operands[0].columns)}
	var columns rel.Columns
	for i, c := range result.columns {
		united := b.Define(columnName(c), unified[0].Values[i]).Column
		united.Nullable = slices.ContainsFunc(unified, func(o compose.Operand) bool { return o.Values[i].Nullable })
		columns = append(columns, united)
		result.columns[i].value = scalar.Of(united.Ref())
	}
	result.rows = b.UnionAll(columns, unified)
	return result
}

// define returns a definition for each of some values, and the columns with those definitions as their values.
func (b *binder) define(columns []column, values []*expr.Node) ([]rel.Definition, []column) {
	definitions, defined := make([]rel.Definition, len(columns)), slices.Clone(columns)
	for i, c := range columns {
		definitions[i] = b.Define(columnName(c), values[i])
		defined[i].value = scalar.Of(definitions[i].Column.Ref())
	}
	return definitions, defined
}

func (b *binder) distinct(r relation) relation {
	groups, columns := b.define(r.columns, nodes(r.columns))
	return relation{rows: compose.Distinct(r.rows, groups), columns: columns}
}

func (b *binder) matching(operator sqlast.SetOperator, keepsCopies bool, left, right relation) relation {
	kind := hclspec.SemiJoin
	if operator == sqlast.Except {
		kind = hclspec.AntiJoin
	}
	unified := b.unified([]relation{left, right})
	values, columns := b.define(left.columns, unified[0].Values)
	if keepsCopies {
		return relation{rows: b.MatchingCopies(kind, left.rows, values, unified[1]), columns: columns}
	}
	return relation{rows: b.Matching(kind, left.rows, values, unified[1]), columns: columns}
}
