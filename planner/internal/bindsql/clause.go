package bindsql

import (
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// block is one SELECT, or whatever else has expressions over the columns of some tables.
type block struct {
	*binder
	env     environment
	columns []column
	items   []*item
}

// item is an entry of a SELECT, or one column of a star.
type item struct {
	name string
	at   sqlast.Span
	// syntax is nil for a column that a star passes on.
	syntax *sqlast.Expr
	column column
	// binding means that it is being bound, so that its name cannot mean itself.
	binding bool
}

func (b *binder) newBlock(columns []column, env environment) *block {
	return &block{binder: b, env: env, columns: columns}
}

// clause is a place for expressions in a block. It collects what they need besides the block's rows.
type clause struct {
	*block
	// name is the clause's keyword, for messages.
	name string
	// grouping is nil unless the expressions are evaluated for groups.
	grouping *grouping
	// takesWindows means that the expressions can have those.
	takesWindows bool

	subqueries []compose.Dependent
	windows    []compose.Window
	bound      map[*item]scalar.Value
	sizes      expr.Sizes
}

func (s *block) clause(name string) *clause {
	return &clause{block: s, name: name, bound: map[*item]scalar.Value{}}
}

func (c *clause) scalars() scalar.Binder {
	return scalar.Binder{Warehouse: c.Warehouse, Resolve: c.resolve}
}

func (c *clause) value(e *sqlast.Expr) scalar.Value {
	value := c.scalars().Bind(e)
	for _, part := range value.Parts() {
		if c.sizes.Of(part).Exceeds(expr.Largest) {
			sqlast.Fail(e.Span, "Expression too large", "With each alias written out, it has more than %d parts, or "+
				"more than %d within one another. Compute some of it in a CTE.",
				expr.Largest.Weight, expr.Largest.Depth)
		}
	}
	return value
}

func (c *clause) node(e *sqlast.Expr) *expr.Node { return c.value(e).Node(e.Span) }

func (c *clause) condition(e *sqlast.Expr) *expr.Node {
	return c.scalars().Condition(c.value(e), e.Span)
}

// constant returns the literal that an expression comes to. The subject starts the sentence of the error.
func (c *clause) constant(e *sqlast.Expr, subject string) *expr.Node {
	literal, ok := c.value(e).Constant()
	if !ok {
		sqlast.Fail(e.Span, "Constant required", "%s must be a literal or a parameter.", subject)
	}
	return literal
}

// item binds an entry of the SELECT, once for each clause that names it.
func (c *clause) item(entry *item) scalar.Value {
	if value, known := c.bound[entry]; known {
		return value
	}
	if entry.syntax == nil {
		return c.read(entry.column, entry.at)
	}
	entry.binding = true
	defer func() { entry.binding = false }()
	c.bound[entry] = c.value(entry.syntax)
	return c.bound[entry]
}

// resolve is the part of an expression that scalar leaves to its caller.
func (c *clause) resolve(e *sqlast.Expr) (scalar.Value, bool) {
	if group, isGroup := c.grouping.match(e); isGroup {
		return group, true
	}
	switch {
	case e.Class == sqlast.Column:
		return c.column(e), true
	case e.Class == sqlast.Parameter:
		return c.scalars().Bind(c.Parameters[strings.ToLower(e.Parameter)].At(e.Span)), true
	case e.Class == sqlast.Subquery:
		return scalar.Of(c.subquery(e)), true
	case e.Class == sqlast.Window:
		return scalar.Of(c.window(e)), true
	case e.Class == sqlast.Star:
		notBuilt(e.Span, "* or COLUMNS() within an expression", "Name each column. templatefile() can write a loop.")
	case isAggregate(e), e.Kind == sqlast.Grouping:
		return scalar.Of(c.aggregate(e)), true
	}
	return scalar.Value{}, false
}

func (c *clause) order(written []sqlast.Ordering) (order rel.Order) {
	for _, entry := range written {
		order = append(order, ordering(entry, c.node(entry.Value)))
	}
	return order
}

func ordering(written sqlast.Ordering, value *expr.Node) rel.Ordering {
	return rel.Ordering{Value: value, Descending: written.Descending(), NullsFirst: written.NullsFirst()}
}

// attach joins the subqueries that the clause has collected to some rows. It keeps those that read a window's column
// which the rows do not have yet.
func (c *clause) attach(rows *rel.Node) *rel.Node {
	missing := c.windowColumns()
	var waiting []compose.Dependent
	for _, subquery := range c.subqueries {
		if len(c.Reads(subquery).Among(missing)) > 0 {
			waiting = append(waiting, subquery)
			missing = append(missing, subquery.Rows.Columns...)
		} else {
			rows = c.Attach(rows, subquery)
		}
	}
	c.subqueries = waiting
	return rows
}

// filter joins some tables, and keeps the rows that meet a condition, which may be nil. A part of the condition that
// only asks whether a subquery has a row becomes a semi or an anti join.
func (c *clause) filter(tables []*rel.Node, condition *sqlast.Expr) *rel.Node {
	var conditions []*expr.Node
	var filters []compose.Dependent
	for _, conjunct := range conjuncts(condition) {
		if filter, ok := c.filteringJoin(conjunct); ok {
			filters = append(filters, filter)
		} else {
			conditions = append(conditions, c.condition(conjunct))
		}
	}
	var attached rel.Columns
	for _, subquery := range c.subqueries {
		attached = append(attached, subquery.Rows.Columns...)
	}
	conditions = compose.Conjuncts(conditions...)
	late := slices.DeleteFunc(slices.Clone(conditions), func(n *expr.Node) bool { return !attached.Set().ReadBy(n) })
	rows := c.attach(c.JoinAll(tables, slices.DeleteFunc(conditions, attached.Set().ReadBy)))
	for _, filter := range filters {
		rows = c.Attach(rows, filter)
	}
	return c.Filter(rows, late...)
}

func conjuncts(condition *sqlast.Expr) (all []*sqlast.Expr) {
	switch {
	case condition == nil:
		return nil
	case condition.Kind != sqlast.And:
		return []*sqlast.Expr{condition}
	}
	for _, child := range condition.Children {
		all = append(all, conjuncts(child)...)
	}
	return all
}

func untypedNull() *expr.Node { return expr.Null(datatype.Of(datatype.Null)) }
