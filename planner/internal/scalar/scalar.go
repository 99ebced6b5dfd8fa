// Package scalar types the row expressions of a user's SQL, with the meaning that DuckDB gives them. It knows no
// table: its caller resolves names, aggregates, windows and subqueries. Each error ends the work by sqlast.Fail.
//
// It may import sqlast, rowfunc and hclspec with the packages below that.
package scalar

import (
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/rowfunc"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// Binder types expressions.
type Binder struct {
	// Warehouse is the one that must have the functions.
	Warehouse hclspec.WarehouseType
	// Resolve is asked first about each expression, and must take those of the classes Column, Parameter, Star,
	// Subquery and Window, calls of aggregates and GROUPING().
	Resolve func(*sqlast.Expr) (Value, bool)
}

// site is a Binder at the place in the query that its errors point to.
type site struct {
	Binder
	at sqlast.Span
}

// Bind types an expression.
func (b Binder) Bind(e *sqlast.Expr) Value { return site{b, sqlast.Nowhere}.bind(e) }

// Condition converts a value as WHERE does, to a boolean.
func (b Binder) Condition(v Value, at sqlast.Span) *expr.Node { return site{b, at}.convert(v, boolean) }

// Comparable converts two values to the one type in which they are compared.
func (b Binder) Comparable(left, right Value, at sqlast.Span) (l, r *expr.Node) {
	nodes := site{b, at}.comparable(forEquality, left, right)
	return nodes[0], nodes[1]
}

// Unify converts values to one type, as the branches of a CASE or of a UNION are. A conversion that keeps distinct
// values distinct is an expr.OpWiden, and one that is not needed is left out.
func (b Binder) Unify(values []Value, at sqlast.Span) []*expr.Node {
	return site{b, at}.unify(forChoice, values...)
}

// Convert is CAST.
func (b Binder) Convert(v Value, to datatype.Type, at sqlast.Span) *expr.Node {
	return site{b, at}.convert(v, to)
}

func (s site) fail(summary, detail string, args ...any) { sqlast.Fail(s.at, summary, detail, args...) }

func (s site) warehouse() rowfunc.Warehouse { return rowfunc.Warehouse(s.Warehouse) }

func (s site) isDuckDB() bool {
	return s.Warehouse != hclspec.PostgresWarehouse && s.Warehouse != hclspec.Snowflake
}

// refuse fails for something that the warehouse cannot do as DuckDB does.
func (s site) refuse(what string, reason any) {
	s.fail("Function cannot run", "%s cannot run on %s: %s.", what, s.warehouse().Title(), reason)
}

// moveTo returns the site of an expression. One that the parser has made up keeps the place of what is around it.
func (s site) moveTo(e *sqlast.Expr) site {
	if _, _, hasPlace := e.Bytes(); hasPlace {
		s.at = e.Span
	}
	return s
}

func (s site) bind(e *sqlast.Expr) Value {
	if v, isResolved := s.Resolve(e); isResolved {
		return v
	}
	s = s.moveTo(e)
	switch e.Class {
	case sqlast.Constant:
		return Of(s.literal(e.Literal))
	case sqlast.Cast:
		return s.cast(e)
	case sqlast.Comparison:
		return computed(s.compare(e.Kind, s.bind(e.Left), s.bind(e.Right)))
	case sqlast.Between:
		return computed(s.between(s.bind(e.Input), s.bind(e.Lower), s.bind(e.Upper)))
	case sqlast.Conjunction:
		return s.conjunction(e)
	case sqlast.Case:
		return s.caseOf(e)
	case sqlast.Operator:
		return s.operator(e)
	case sqlast.Function:
		return s.call(e)
	case sqlast.Lambda:
		return s.arrow(e)
	case "COLLATE":
		s.fail("Not supported", "COLLATE is not built: text compares by its bytes. To ignore case, compare lower(x).")
	}
	s.failAsNotBuilt(string(e.Class))
	return Value{}
}

func (s site) failAsNotBuilt(kind string) {
	name := strings.ReplaceAll(strings.TrimPrefix(kind, "OPERATOR_"), "_", " ")
	s.fail("Not supported", "This kind of expression (%s) is not built. Write it with functions and CASE.", name)
}

func (s site) bindAll(all []*sqlast.Expr) []Value {
	values := make([]Value, len(all))
	for i, e := range all {
		values[i] = s.bind(e)
	}
	return values
}

func (s site) condition(e *sqlast.Expr) *expr.Node { return s.moveTo(e).convert(s.bind(e), boolean) }

func (s site) conjunction(e *sqlast.Expr) Value {
	conditions := make([]*expr.Node, len(e.Children))
	for i, child := range e.Children {
		conditions[i] = s.condition(child)
	}
	if e.Kind == sqlast.And {
		return computed(expr.And(conditions...))
	}
	return computed(expr.Or(conditions...))
}

func (s site) operator(e *sqlast.Expr) Value {
	if e.Kind == sqlast.Not {
		return computed(expr.Not(s.condition(e.Children[0])))
	}
	operands := s.bindAll(e.Children)
	switch e.Kind {
	case sqlast.IsNull:
		return computed(operands[0].isNull())
	case sqlast.IsNotNull:
		return computed(expr.Not(operands[0].isNull()))
	case sqlast.Coalesce:
		return s.coalesce(operands)
	case sqlast.In:
		return computed(s.in(operands[0], operands[1:]))
	case sqlast.NotIn:
		return computed(expr.Not(s.in(operands[0], operands[1:])))
	case sqlast.Element:
		return invocation{s, "[]", operands}.element()
	case sqlast.Slice:
		return invocation{s, "[:]", operands}.slice()
	case "ARRAY_CONSTRUCTOR":
		return Value{shape: list, members: operands}
	}
	s.failAsNotBuilt(string(e.Kind))
	return Value{}
}

func (s site) caseOf(e *sqlast.Expr) Value {
	var conditions []*expr.Node
	var results []Value
	for _, branch := range e.Branches {
		conditions = append(conditions, s.condition(branch.When))
		results = append(results, s.bind(branch.Then))
	}
	return s.choose(conditions, append(results, s.bind(e.Else)))
}

// choose gives the result of the first condition that is true, or else the last result.
func (s site) choose(conditions []*expr.Node, results []Value) Value {
	among := func(nodes []*expr.Node) *expr.Node {
		var args []*expr.Node
		for i, condition := range conditions {
			args = append(args, condition, nodes[i])
		}
		return expr.Case(append(args, nodes[len(conditions)])...)
	}
	if !hasInterval(results) {
		return computed(among(s.unify(forChoice, results...)))
	}
	var months, days, microseconds []*expr.Node
	for _, result := range results {
		length := s.duration(result)
		months = append(months, length.months)
		days = append(days, length.days)
		microseconds = append(microseconds, length.microseconds)
	}
	return duration{among(months), among(days), among(microseconds)}.value()
}

func (s site) coalesce(values []Value) Value {
	switch {
	case len(values) == 1:
		return values[0].typed()
	case !hasInterval(values):
		return computed(expr.Coalesce(s.unify(forChoice, values...)...))
	}
	var conditions []*expr.Node
	for _, v := range values[:len(values)-1] {
		conditions = append(conditions, expr.Not(v.isNull()))
	}
	return s.choose(conditions, values)
}
