package bindsql

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// mostGroupingSets bounds a CUBE, each of whose sets is a hidden table.
const mostGroupingSets = 64

// grouping is a block's GROUP BY, with the aggregates that its expressions have.
type grouping struct {
	// rows binds the groups, and the arguments of aggregates.
	rows *clause
	// trial binds expressions only to compare them with the groups.
	trial *clause

	groups []rel.Definition
	byAll  bool
	// sets holds positions in groups.
	sets [][]int
	// byItem and byText hold the groups that are entries of the SELECT, and those with a subquery, by their text.
	byItem map[*item]scalar.Value
	byText map[string]scalar.Value

	calls []rel.Definition
	// masks holds the calls of GROUPING(), each with the positions of its groups.
	masks []mask
	// filter is nil, or a FILTER that a PIVOT adds to each aggregate.
	filter *expr.Node
}

type mask struct {
	column rel.Column
	groups []int
}

func aggregatesRows(e *sqlast.Expr) bool { return isAggregate(e) || e.Kind == sqlast.Grouping }

func hasSubquery(e *sqlast.Expr) bool { return e.Class == sqlast.Subquery }

// newGrouping returns nil for a SELECT that does not aggregate.
func (s *block) newGrouping(q *sqlast.Query) *grouping {
	g := s.emptyGrouping()
	switch {
	case q.GroupsByAll():
		g.groupByAll()
	case len(q.GroupingSets) > mostGroupingSets:
		sqlast.Fail(q.Groups[0].Span, "Too many grouping sets", "This has %d, and each is stored as a table. "+
			"The most is %d: list those that you need, with GROUPING SETS.", len(q.GroupingSets), mostGroupingSets)
	case len(q.GroupingSets) > 0:
		g.groupBy(q)
	}
	hasAggregate := slices.ContainsFunc(q.Expressions(), func(e *sqlast.Expr) bool { return e.Has(aggregatesRows) })
	if len(g.groups) == 0 && len(q.GroupingSets) == 0 && q.Having == nil && !hasAggregate {
		return nil
	}
	return g
}

func (s *block) emptyGrouping() *grouping {
	return &grouping{
		rows:   s.clause("GROUP BY or an aggregate"),
		trial:  s.clause("GROUP BY"),
		sets:   [][]int{nil},
		byItem: map[*item]scalar.Value{},
		byText: map[string]scalar.Value{},
	}
}

// add returns the position of the group with this value, which it adds if that is new.
func (g *grouping) add(name string, value *expr.Node) int {
	i := g.find(value)
	if i < 0 {
		i = len(g.groups)
		g.groups = append(g.groups, g.rows.Define(columnName(column{name: name}), value))
	}
	return i
}

// groupByAll groups by each entry of the SELECT that reads a column, and has no aggregate and no window.
func (g *grouping) groupByAll() {
	g.byAll = true
	for _, entry := range g.rows.items {
		var value scalar.Value
		failure := sqlast.Catch(func() { value = g.trial.item(entry) })
		if failure != nil || expr.Columns(value.Parts()...) == nil { // The SELECT reports a failure of another kind.
			continue
		}
		position := g.add(entry.name, g.rows.item(entry).Node(entry.at))
		g.sets[0] = append(g.sets[0], position)
		g.byItem[entry] = scalar.Of(g.groups[position].Column.Ref())
	}
}

func (g *grouping) groupBy(q *sqlast.Query) {
	positions, entries := make([]int, len(q.Groups)), make([]*item, len(q.Groups))
	for i, e := range q.Groups {
		entries[i] = g.itemNamed(e)
		if entries[i] != nil {
			positions[i] = g.add(entries[i].name, g.rows.item(entries[i]).Node(e.Span))
		} else {
			value := g.rows.node(e)
			positions[i] = g.add(lastName(e), value)
		}
	}
	g.sets = make([][]int, len(q.GroupingSets))
	for i, set := range q.GroupingSets {
		for _, written := range set {
			g.sets[i] = append(g.sets[i], positions[written])
		}
	}
	for i, e := range q.Groups {
		group := &g.groups[positions[i]]
		if slices.ContainsFunc(g.sets, func(set []int) bool { return !slices.Contains(set, positions[i]) }) {
			group.Column.Nullable = true
		}
		if entries[i] != nil {
			g.byItem[entries[i]] = scalar.Of(group.Column.Ref())
			e = entries[i].syntax
		}
		if e != nil && (e.Has(hasSubquery) || group.Value.Op == expr.OpLiteral && len(g.sets) > 1) {
			g.byText[e.Text()] = scalar.Of(group.Column.Ref())
		}
	}
}

// lastName returns that of a column, and nothing for another expression.
func lastName(e *sqlast.Expr) (name string) {
	if e.Class == sqlast.Column {
		_, name = nameParts(e)
	}
	return name
}

// itemNamed returns the entry of the SELECT that a number or an alias in GROUP BY means, or nil.
func (g *grouping) itemNamed(e *sqlast.Expr) *item {
	if e.Class != sqlast.Column {
		return g.rows.position(e)
	}
	table, name := nameParts(e)
	if len(matching(g.rows.columns, table, name)) > 0 {
		return nil
	}
	return g.rows.alias(table, name)
}

// outputValue binds an entry of the SELECT for the result.
func (c *clause) outputValue(entry *item) scalar.Value {
	if c.grouping != nil {
		if group, isGroup := c.grouping.byItem[entry]; isGroup {
			c.bound[entry] = group
		}
	}
	return c.item(entry)
}

// match returns the group that an expression repeats. A bare column is left to the resolution of names.
func (g *grouping) match(e *sqlast.Expr) (group scalar.Value, ok bool) {
	if g == nil || e.Class == sqlast.Column {
		return group, false
	}
	if len(g.byText) > 0 {
		if group, ok = g.byText[e.Text()]; ok {
			return group, true
		}
	}
	isComputed := func(group rel.Definition) bool { return group.Value.Op != expr.OpColumn }
	readsMore := func(e *sqlast.Expr) bool { return aggregatesRows(e) || hasSubquery(e) || e.Class == sqlast.Window }
	if !slices.ContainsFunc(g.groups, isComputed) || e.Has(readsMore) {
		return group, false
	}
	var value *expr.Node
	if failure := sqlast.Catch(func() { value = g.trial.node(e) }); failure != nil || value.Op == expr.OpLiteral {
		return group, false
	}
	if i := g.find(value); i >= 0 {
		return scalar.Of(g.groups[i].Column.Ref()), true
	}
	return group, false
}

func (g *grouping) find(value *expr.Node) int {
	return slices.IndexFunc(g.groups, func(group rel.Definition) bool { return expr.Equal(group.Value, value) })
}

// asGroups returns a value over the columns of FROM in terms of the groups, if it can be written so. Where there is
// no grouping, that is the value itself.
func (c *clause) asGroups(value scalar.Value) (grouped scalar.Value, ok bool) {
	g := c.grouping
	if g == nil {
		return value, true
	}
	ok = true
	grouped = replaced(value, func(n *expr.Node) *expr.Node {
		if i := g.find(n); i >= 0 && n.Op != expr.OpLiteral {
			return g.groups[i].Column.Ref()
		}
		ok = ok && n.Op != expr.OpColumn
		return nil
	})
	return grouped, ok
}

// aggregate returns the column of an aggregate's call, or of GROUPING().
func (c *clause) aggregate(e *sqlast.Expr) *expr.Node {
	g := c.grouping
	if g == nil {
		sqlast.Fail(e.Span, "Aggregate not allowed here",
			"An aggregate cannot stand in %s. Filter groups with HAVING, or compute it in a subquery.", c.name)
	}
	if e.Kind == sqlast.Grouping {
		return g.mask(e)
	}
	call := g.rows.aggregateCall(e, e.Filter, e.OrderBy.Order, g.filter)
	g.refuseOuter(call, e.Span)
	i := slices.IndexFunc(g.calls, func(known rel.Definition) bool { return expr.Equal(known.Value, call) })
	if i < 0 {
		i = len(g.calls)
		g.calls = append(g.calls, c.Define(string(call.Op), call))
	}
	return g.calls[i].Column.Ref()
}

// refuseOuter refuses a call that reads only columns of an outer query. SQL makes it an aggregate of that query.
func (g *grouping) refuseOuter(call *expr.Node, at sqlast.Span) {
	own := map[expr.ColumnID]bool{}
	for _, c := range g.rows.columns {
		for _, ref := range expr.Columns(c.value.Parts()...) {
			own[ref.ID] = true
		}
	}
	for _, subquery := range g.rows.subqueries {
		for _, c := range subquery.Rows.Columns {
			own[c.ID] = true
		}
	}
	read := expr.Columns(call)
	if read != nil && !slices.ContainsFunc(read, func(ref *expr.Node) bool { return own[ref.ID] }) {
		notBuilt(at, "an aggregate of an outer query within a subquery", "Compute it in a CTE, and read its column.")
	}
}

func (g *grouping) mask(e *sqlast.Expr) *expr.Node {
	var positions []int
	for _, child := range e.Children {
		i := g.find(g.trial.node(child))
		if i < 0 {
			sqlast.Fail(child.Span, "Not a group", "GROUPING() takes only what stands in GROUP BY.")
		}
		positions = append(positions, i)
	}
	i := slices.IndexFunc(g.masks, func(known mask) bool { return slices.Equal(known.groups, positions) })
	if i < 0 {
		i = len(g.masks)
		result := expr.Column{Name: "grouping", Type: datatype.Of(datatype.Bigint)}
		g.masks = append(g.masks, mask{column: g.rows.Column("", result), groups: positions})
	}
	return g.masks[i].column.Ref()
}

// in returns the value of GROUPING() in a set: a bit for each of its groups that the set lacks.
func (m mask) in(set []int) *expr.Node {
	bits := 0
	for _, group := range m.groups {
		bits *= 2
		if !slices.Contains(set, group) {
			bits++
		}
	}
	return expr.Int(bits)
}

// apply returns the groups of some rows that meet a condition, which may be nil.
func (g *grouping) apply(rows *rel.Node, having *sqlast.Expr) *rel.Node {
	filter := g.rows.clause("HAVING")
	filter.grouping = g
	for entry, group := range g.byItem {
		filter.bound[entry] = group
	}
	condition := expr.Bool(true)
	if having != nil {
		condition = filter.condition(having)
	}
	return filter.Filter(filter.attach(g.aggregate(g.rows.attach(rows))), condition)
}

// aggregate makes an aggregate of each grouping set, and a union of those.
func (g *grouping) aggregate(rows *rel.Node) *rel.Node {
	b := g.rows.binder
	if len(g.sets) == 1 && len(g.masks) == 0 {
		return b.Aggregate(rows, g.groups, g.calls)
	}
	b.Share(rows)
	columns := rel.Defined(slices.Concat(g.groups, g.calls))
	for _, m := range g.masks {
		columns = append(columns, m.column)
	}
	var operands []compose.Operand
	for _, set := range g.sets {
		var groups, calls []rel.Definition
		var values []*expr.Node
		own := func(definitions *[]rel.Definition, like rel.Definition) {
			definition := b.Define(like.Column.Name, like.Value)
			*definitions = append(*definitions, definition)
			values = append(values, definition.Column.Ref())
		}
		for i, group := range g.groups {
			if slices.Contains(set, i) {
				own(&groups, group)
			} else {
				values = append(values, expr.Null(group.Column.Type))
			}
		}
		for _, call := range g.calls {
			own(&calls, call)
		}
		for _, m := range g.masks {
			values = append(values, m.in(set))
		}
		operands = append(operands, compose.Operand{Rows: b.Aggregate(rows, groups, calls), Values: values})
	}
	return b.UnionAll(columns, operands)
}
