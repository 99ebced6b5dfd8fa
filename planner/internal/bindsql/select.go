package bindsql

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// selection binds a SELECT over the tables of its FROM. It binds all expressions first, since they tell which
// aggregates, windows and subqueries there are, and then stacks the operators in SQL's order.
func (b *binder) selection(q *sqlast.Query, tables []relation, env environment) relation {
	if q.From != nil {
		checkTableNames(q.From, map[string]bool{})
	}
	s := b.newBlock(columnsOf(tables), env)
	s.listItems(q.Columns)
	rows := s.clause("WHERE").filter(rowsOf(tables), q.Where)

	output := s.clause("SELECT")
	output.takesWindows = true
	output.grouping = s.newGrouping(q)
	columns := make([]column, len(s.items))
	for i, entry := range s.items {
		columns[i] = column{name: entry.name, at: entry.at, value: output.outputValue(entry)}
	}
	qualify := expr.Bool(true)
	if q.Qualify != nil {
		output.checkQualify(q.Qualify)
		qualify = output.condition(q.Qualify)
	}
	ending := output.ending(q.Modifiers, columns)

	if output.grouping != nil {
		rows = output.grouping.apply(rows, q.Having)
	}
	rows = b.Windows(output.attach(rows), output.windows)
	output.windows = nil
	rows = b.Filter(output.attach(rows), qualify)
	return b.end(relation{rows: rows, columns: columns}, ending)
}

func (s *block) listItems(written []*sqlast.Expr) {
	for _, e := range written {
		if e.Class == sqlast.Star {
			s.items = append(s.items, s.expand(e)...)
			continue
		}
		entry := &item{name: e.Alias, at: e.Span, syntax: e}
		if e.Alias == "" && e.Class == sqlast.Column {
			table, name := nameParts(e)
			entry.name = name
			if found := matching(s.columns, table, name); len(found) > 0 {
				entry.name = s.columns[found[0]].name // An UNPIVOT shows it in the case that it was given.
			}
		}
		s.items = append(s.items, entry)
	}
}

// position returns the entry of the SELECT that a whole number stands for, or nil if the expression is none.
func (s *block) position(e *sqlast.Expr) *item {
	if e.Class != sqlast.Constant || e.Literal.Kind != "INTEGER" {
		return nil
	}
	number, err := strconv.Atoi(e.Literal.Text)
	if err != nil || number < 1 || number > len(s.items) {
		sqlast.Fail(e.Span, "No such position",
			"The SELECT has %d columns. Give a number from 1 to that.", len(s.items))
	}
	return s.items[number-1]
}

// ending is what follows the evaluation of a SELECT's columns.
type ending struct {
	distinct bool
	// distinctOn is nil unless only the first row counts for each of its values.
	distinctOn []*expr.Node
	order      rel.Order
	// orderAt is where the order is written.
	orderAt       sqlast.Span
	count, offset int64
}

func (e ending) limits() bool { return e.count != compose.Unlimited || e.offset > 0 }

func (c *clause) ending(modifiers []sqlast.Modifier, columns []column) ending {
	e := ending{count: compose.Unlimited}
	var order []sqlast.Ordering
	for _, modifier := range modifiers {
		switch modifier.Type {
		case sqlast.Distinct:
			e.distinct = len(modifier.On) == 0
			for _, written := range modifier.On {
				e.distinctOn = append(e.distinctOn, c.sortValue(written, columns))
			}
		case sqlast.OrderBy:
			order = modifier.Order
		case sqlast.Limit:
			e.count = c.rowCount(modifier.Limit, compose.Unlimited)
			e.offset = c.rowCount(modifier.Offset, 0)
		}
	}
	if len(order) > 0 && !e.limits() && e.distinctOn == nil {
		// The order has no effect. It is bound for its errors, in a clause whose subqueries and windows are dropped.
		discarded := c.clause("ORDER BY")
		discarded.takesWindows = true
		discarded.grouping = c.grouping
		for _, entry := range order {
			if c.outputNamed(entry.Value) < 0 && entry.Value.Class != sqlast.Star {
				discarded.value(entry.Value)
			}
		}
		return e
	}
	for _, entry := range order {
		e.orderAt = entry.Value.Span
		if entry.Value.Class != sqlast.Star {
			e.order = append(e.order, ordering(entry, c.sortValue(entry.Value, columns)))
			continue
		}
		if !entry.Value.IsColumns || entry.Value.Body != nil {
			notBuilt(entry.Value.Span, "this order", "Name each column, or write ORDER BY ALL.")
		}
		for _, value := range nodes(columns) {
			e.order = append(e.order, ordering(entry, value))
		}
	}
	return e
}

// outputNamed returns the position of the SELECT's entry that a number or a bare name in ORDER BY means, or -1.
func (c *clause) outputNamed(e *sqlast.Expr) int {
	if entry := c.position(e); entry != nil {
		return slices.Index(c.items, entry)
	}
	if e.Class != sqlast.Column || len(e.Path) > 1 {
		return -1
	}
	if entry := c.alias("", e.Path[0]); entry != nil {
		return slices.Index(c.items, entry)
	}
	return slices.IndexFunc(c.items, func(entry *item) bool { return strings.EqualFold(entry.name, e.Path[0]) })
}

func (c *clause) sortValue(e *sqlast.Expr, columns []column) *expr.Node {
	if i := c.outputNamed(e); i >= 0 {
		return columns[i].value.Node(e.Span)
	}
	return c.node(e)
}

func (c *clause) rowCount(e *sqlast.Expr, absent int64) int64 {
	if e == nil {
		return absent
	}
	literal := c.constant(e, "A LIMIT or an OFFSET")
	if literal.Nullable {
		return absent
	}
	count, err := strconv.ParseInt(literal.Text, 10, 64)
	if literal.Type.Kind != datatype.Bigint || err != nil || count < 0 || count > math.MaxInt64/2 {
		sqlast.Fail(e.Span, "Invalid number of rows", "Give a whole number that is not negative.")
	}
	return count
}

func (b *binder) end(r relation, e ending) relation {
	if e.distinct {
		distinct := b.distinct(r)
		e.order = orderOfDistinct(e, nodes(r.columns), nodes(distinct.columns), r.rows)
		r = distinct
	}
	if e.distinctOn != nil {
		r.rows = b.First(r.rows, e.distinctOn, e.order)
	}
	if e.limits() {
		r.rows = b.Limit(r.rows, e.order, e.count, e.offset)
	}
	return b.project(r.rows, r.columns)
}

// orderOfDistinct returns an order in terms of the columns after a DISTINCT, given their values before it.
func orderOfDistinct(e ending, before, after []*expr.Node, rows *rel.Node) rel.Order {
	order := slices.Clone(e.order)
	for i, entry := range order {
		order[i].Value = entry.Value.Replace(func(n *expr.Node) *expr.Node {
			j := slices.IndexFunc(before, func(value *expr.Node) bool { return expr.Equal(value, n) })
			if j < 0 || n.Op == expr.OpLiteral {
				return nil
			}
			return after[j]
		})
		if rows.Columns.Set().ReadBy(order[i].Value) {
			sqlast.Fail(e.orderAt, "Order of distinct rows is open", "A distinct row can have several values of what "+
				"it is ordered by. Order by the SELECT's own columns, or use GROUP BY.")
		}
	}
	return order
}
