package sqlast

import (
	"slices"
	"strings"
)

// Operands lists the expressions right within one, but not those of a subquery.
func (e *Expr) Operands() []*Expr {
	all := []*Expr{e.Left, e.Right, e.Input, e.Lower, e.Upper, e.Child, e.Head, e.Body}
	for _, branch := range e.Branches {
		all = append(all, branch.When, branch.Then)
	}
	for _, replaced := range e.Replaced {
		all = append(all, replaced.Value)
	}
	all = append(all, e.Else, e.Filter, e.WindowFilter, e.StartOffset, e.EndOffset)
	order := orderValues(slices.Concat(e.OrderBy.Order, e.WindowOrder, e.ArgumentOrder))
	return present(slices.Concat(all, e.Children, e.Args(), e.PartitionBy, order))
}

func orderValues(order []Ordering) []*Expr {
	values := make([]*Expr, len(order))
	for i, ordering := range order {
		values[i] = ordering.Value
	}
	return values
}

func present[T any](nodes []*T) []*T {
	return slices.DeleteFunc(nodes, func(n *T) bool { return n == nil })
}

// Has reports whether the expression or one within it matches. It does not look into subqueries.
func (e *Expr) Has(match func(*Expr) bool) bool {
	return match(e) || slices.ContainsFunc(e.Operands(), func(operand *Expr) bool { return operand.Has(match) })
}

// Expressions lists those that a query has outside its FROM.
func (q *Query) Expressions() []*Expr {
	all := slices.Concat(q.Columns, q.Groups, []*Expr{q.Where, q.Having, q.Qualify})
	for _, m := range q.Modifiers {
		all = slices.Concat(all, m.On, orderValues(m.Order), []*Expr{m.Limit, m.Offset})
	}
	return present(all)
}

// Visitor is told of each node of a query, before those within it. Any of its functions may be nil.
type Visitor struct {
	Query func(*Query)
	Expr  func(*Expr)
	// Table gets the CTE that a name stands for, or nil.
	Table func(*Table, *CTE)
}

// Walk visits all of a query.
func (v Visitor) Walk(q *Query) { v.query(q, nil) }

// Lookup returns the CTE that a table names, or nil. Of those that are visible, the innermost comes last.
func (t *Table) Lookup(visible []*CTE) *CTE {
	if t.Type != NamedTable || len(t.Name.Path) != 1 {
		return nil
	}
	for _, cte := range slices.Backward(visible) {
		if strings.EqualFold(cte.Name, t.Name.Path[0]) {
			return cte
		}
	}
	return nil
}

func (v Visitor) query(q *Query, visible []*CTE) {
	if v.Query != nil {
		v.Query(q)
	}
	for i := range q.With.Entries {
		cte := &q.With.Entries[i]
		withItself := append(slices.Clip(visible), cte)
		if cte.Body.Query.Type == Recursion {
			visible = withItself
		}
		v.query(cte.Body.Query, visible)
		visible = withItself
	}
	for _, operand := range present(slices.Concat(q.Operands, []*Query{q.Left, q.Right})) {
		v.query(operand, visible)
	}
	if q.From != nil {
		v.table(q.From, visible)
	}
	v.expressions(q.Expressions(), visible)
}

func (v Visitor) table(t *Table, visible []*CTE) {
	if v.Table != nil {
		v.Table(t, t.Lookup(visible))
	}
	for _, inner := range present([]*Table{t.Left, t.Right, t.Source}) {
		v.table(inner, visible)
	}
	if t.Subquery != nil {
		v.query(t.Subquery.Query, visible)
	}
	all := slices.Concat(slices.Concat(t.Rows...), t.Aggregates, []*Expr{t.On})
	if t.Function != nil {
		all = append(all, t.Function.Args()...)
	}
	if t.At != nil {
		all = append(all, t.At.Value)
	}
	for _, pivot := range t.Pivots {
		all = append(all, pivot.Values...)
		for _, entry := range pivot.Entries {
			all = append(all, entry.Value)
		}
	}
	v.expressions(present(all), visible)
}

func (v Visitor) expressions(all []*Expr, visible []*CTE) {
	for _, e := range all {
		if v.Expr != nil {
			v.Expr(e)
		}
		v.expressions(e.Operands(), visible)
		if e.Subquery != nil {
			v.query(e.Subquery.Query, visible)
		}
	}
}
