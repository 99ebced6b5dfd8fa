package compose

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Today returns a tree with joins to calendars in the place of each expr.OpToday. Every node keeps its key.
//
// Where today() is a value, the rows are joined to a calendar with a version for each day, and so get one for each day
// too. A comparison does not need that; see threshold.go. So an expression that would need it moves up the tree for as
// long as it can: what reads it there may only compare it.
func (b *Builder) Today(tree *rel.Node, zone string) *rel.Node {
	nodes := tree.Walk()
	if !slices.ContainsFunc(nodes, readsToday) {
		return tree
	}
	d := dating{Builder: b, zone: zone}
	laidOut := []*rel.Node{tree}
	if _, isDimension := tree.Operator.(*rel.Versions); isDimension {
		laidOut = append(laidOut, tree.Inputs[0])
	}
	needed, done := tree.Needed(), map[*rel.Node]dated{}
	for _, node := range nodes {
		inputs := make([]dated, len(node.Inputs))
		for i, input := range node.Inputs {
			inputs[i] = done[input]
		}
		done[node] = d.rewrite(node.Keeping(needed[node]), inputs, slices.Contains(laidOut, node))
	}
	return d.settle(done[tree])
}

func readsToday(node *rel.Node) bool {
	if constants, ok := node.Operator.(*rel.Constants); ok {
		return expr.ReadsToday(slices.Concat(constants.Rows...)...)
	}
	return expr.ReadsToday(node.Expressions()...)
}

// dating rewrites one tree.
type dating struct {
	*Builder
	zone string
}

// dated is a node that has been rewritten.
type dated struct {
	rows *rel.Node
	// deferred holds those of its columns that the rows do not have yet. They read today(), and the rows' columns.
	deferred []rel.Definition
}

// settle returns the rows with all their columns.
func (d dating) settle(node dated) *rel.Node {
	if node.deferred == nil {
		return node.rows
	}
	return d.unary(&rel.Project{Outputs: slices.Concat(node.rows.Columns.Unchanged(), node.deferred)}, node.rows)
}

// rewrite takes whether the operator gives the table's own columns, none of which can be deferred.
func (d dating) rewrite(operator rel.Operator, inputs []dated, isLaidOut bool) dated {
	switch operator := operator.(type) {
	case *rel.Constants:
		return dated{rows: d.constants(operator)}
	case *rel.Project:
		return d.project(substituteAll(operator.Outputs, inputs[0].deferred), inputs[0].rows, isLaidOut)
	case *rel.Filter:
		condition := rel.Substitute(operator.Condition, inputs[0].deferred)
		return dated{rows: d.filter(condition, inputs[0].rows), deferred: inputs[0].deferred}
	case *rel.Aggregate:
		inlined := rewritten(operator, func(n *expr.Node) *expr.Node { return rel.Substitute(n, inputs[0].deferred) })
		return dated{rows: d.unary(inlined, inputs[0].rows)}
	case *rel.Join:
		return d.join(operator, inputs[0], inputs[1])
	case *rel.Union:
		return dated{rows: d.union(operator, inputs)}
	}
	if len(inputs) == 0 {
		return dated{rows: rel.New(operator)}
	}
	return dated{rows: d.unary(operator, d.settle(inputs[0]))}
}

// unary returns an operator over an input that has the calendars that the operator needs.
func (d dating) unary(operator rel.Operator, input *rel.Node) *rel.Node {
	all := slices.Concat(operator.Conditions(), rel.Values(operator.Definitions()))
	c := &calendars{dating: d, rows: input, isDaily: slices.ContainsFunc(all, needsEachDay)}
	operator = rewritten(operator, c.replace)
	return rel.New(operator, c.rows)
}

func (d dating) project(outputs []rel.Definition, input *rel.Node, isLaidOut bool) dated {
	deferred, outputs := part(outputs, func(output rel.Definition) bool {
		return !isLaidOut && needsEachDay(output.Value) && moved(output.Value, nil) != nil
	})
	read := input.Columns.ReadBy(rel.Values(deferred)...)
	copies := d.Copies(read)
	return dated{
		rows:     d.unary(&rel.Project{Outputs: slices.Concat(outputs, copies)}, input),
		deferred: substituteAll(deferred, standIns(read, rel.Defined(copies))),
	}
}

// filter tests the conditions without today() before it joins a calendar, unless that would cut a chain of joins.
func (d dating) filter(condition *expr.Node, input *rel.Node) *rel.Node {
	later, first := part(condition.Conjuncts(), func(n *expr.Node) bool { return expr.ReadsToday(n) })
	if _, isChain := input.Operator.(*rel.Join); !isChain && first != nil && later != nil {
		input = input.Where(expr.And(first...))
		condition = expr.And(later...)
	}
	return d.unary(&rel.Filter{Condition: condition}, input)
}

func (d dating) join(join *rel.Join, left, right dated) dated {
	// A deferred column would not be NULL for a side that has no row.
	if join.Type == hclspec.FullJoin {
		left = dated{rows: d.settle(left)}
	}
	if join.Type == hclspec.FullJoin || join.Type == hclspec.LeftJoin {
		right = dated{rows: d.settle(right)}
	}
	ofLeft := &calendars{dating: d, rows: left.rows}
	ofRight := &calendars{dating: d, rows: right.rows}
	on := rel.Substitute(join.On, slices.Concat(left.deferred, right.deferred))
	on = on.Replace(func(n *expr.Node) *expr.Node {
		switch {
		case !expr.ReadsToday(n):
			return n
		case left.rows.Columns.Set().Covers(n):
			return ofLeft.replace(n)
		case right.rows.Columns.Set().Covers(n) && n.Op != expr.OpEqual: // An equality may fix a part of the key.
			return ofRight.compare(n)
		}
		return nil
	})
	joined := dated{
		rows:     rel.New(&rel.Join{Type: join.Type, On: on, Side: join.Side}, ofLeft.rows, ofRight.rows),
		deferred: left.deferred,
	}
	if join.Type == hclspec.InnerJoin {
		joined.deferred = slices.Concat(left.deferred, right.deferred)
	}
	return joined
}

func (d dating) union(operator *rel.Union, inputs []dated) *rel.Node {
	union, branches := &rel.Union{Columns: operator.Columns}, make([]*rel.Node, len(inputs))
	for i, input := range inputs {
		c := &calendars{dating: d, rows: input.rows}
		var values []*expr.Node
		for _, value := range operator.Branches[i] {
			values = append(values, c.replace(rel.Substitute(value, input.deferred)))
		}
		union.Branches = append(union.Branches, values)
		branches[i] = c.rows
	}
	return rel.New(union, branches...)
}

// constants turns rows that read today() into a series, from whose number each column chooses its value.
func (d dating) constants(operator *rel.Constants) *rel.Node {
	if node := rel.New(operator); !readsToday(node) {
		return node
	}
	outputs := rel.Columns{operator.Number}.Unchanged()
	for i, column := range operator.Columns {
		var branches []*expr.Node
		for number, row := range operator.Rows {
			branches = append(branches, expr.Compare(expr.OpEqual, operator.Number.Ref(), expr.Int(number)), row[i])
		}
		value := expr.Case(append(branches, operator.Rows[0][i])...)
		outputs = append(outputs, rel.Definition{Column: column, Value: value})
	}
	series := rel.New(&rel.Series{Number: operator.Number, Count: int64(len(operator.Rows))})
	return d.unary(&rel.Project{Outputs: outputs}, series)
}

// rewritten returns an operator that has one input with others in the place of its expressions.
func rewritten(operator rel.Operator, with func(*expr.Node) *expr.Node) rel.Operator {
	defined := func(definitions []rel.Definition) []rel.Definition {
		definitions = slices.Clone(definitions)
		for i := range definitions {
			definitions[i].Value = with(definitions[i].Value)
		}
		return definitions
	}
	ordered := func(order rel.Order) rel.Order {
		order = slices.Clone(order)
		for i := range order {
			order[i].Value = with(order[i].Value)
		}
		return order
	}
	switch operator := operator.(type) {
	case *rel.Filter:
		return &rel.Filter{Condition: with(operator.Condition)}
	case *rel.Project:
		return &rel.Project{Outputs: defined(operator.Outputs)}
	case *rel.Aggregate:
		return &rel.Aggregate{Groups: defined(operator.Groups), Calls: defined(operator.Calls)}
	case *rel.OrderedAggregate:
		return &rel.OrderedAggregate{Groups: defined(operator.Groups), Calls: defined(operator.Calls)}
	case *rel.Top:
		return &rel.Top{Groups: defined(operator.Groups), Order: ordered(operator.Order)}
	case *rel.Limit:
		return &rel.Limit{Groups: defined(operator.Groups), Order: ordered(operator.Order), Count: operator.Count}
	case *rel.Window:
		calls := slices.Clone(operator.Calls)
		for i, call := range calls {
			calls[i].Value = with(call.Value)
			calls[i].Order = ordered(call.Order)
		}
		return &rel.Window{Groups: defined(operator.Groups), Calls: calls}
	}
	return operator // The others read columns only.
}

// calendars joins calendars to some rows, as expressions ask for them.
type calendars struct {
	dating
	rows *rel.Node
	// isDaily means that the rows get a version for each day anyway, so that a threshold would spare nothing.
	isDaily bool
	// today and firstDay are nil until they are joined.
	today, firstDay *expr.Node
	// begun holds the joined calendars of the days that have begun, each with the date that it is asked for.
	begun []rel.Definition
}

// replace returns an expression over the rows' columns without today().
func (c *calendars) replace(n *expr.Node) *expr.Node {
	return n.Replace(func(node *expr.Node) *expr.Node {
		switch {
		case !expr.ReadsToday(node):
			return node
		case node.Op == expr.OpToday:
			if c.today == nil {
				c.today = c.joinSingle(rel.Today)
			}
			return c.today
		}
		return c.compare(node)
	})
}

// compare returns a comparison in terms of the days that have begun, or nil if it has no such form.
func (c *calendars) compare(n *expr.Node) *expr.Node {
	if c.isDaily || !hasThreshold(n) {
		return nil
	}
	return byThreshold(n, c.hasBegun)
}

// hasBegun holds from a date's midnight on. A new day changes it for the rows with just that date, which a refresh
// finds by an equality.
func (c *calendars) hasBegun(date *expr.Node) *expr.Node {
	if c.firstDay == nil {
		c.firstDay = c.joinSingle(rel.FirstDay)
	}
	i := slices.IndexFunc(c.begun, func(joined rel.Definition) bool { return expr.Equal(joined.Value, date) })
	if i < 0 {
		days := c.calendar(rel.DaysBegun)
		on := expr.Compare(expr.OpEqual, harmless(date), days.Columns[0].Ref())
		c.rows = rel.New(&rel.Join{Type: hclspec.LeftJoin, On: on}, c.rows, days)
		i = len(c.begun)
		c.begun = append(c.begun, rel.Definition{Column: days.Columns[0], Value: date})
	}
	isFound := expr.Not(expr.IsNull(c.begun[i].Column.Ref().OrNull()))
	return expr.Or(expr.Compare(expr.OpLessEqual, date, c.firstDay), isFound)
}

// joinSingle joins a calendar of one row, and returns its date.
func (c *calendars) joinSingle(kind rel.CalendarKind) *expr.Node {
	row := c.calendar(kind)
	c.rows = rel.New(&rel.Join{Type: hclspec.InnerJoin, On: expr.Bool(true)}, c.rows, row)
	return row.Columns[0].Ref()
}

func (c *calendars) calendar(kind rel.CalendarKind) *rel.Node {
	name := map[rel.CalendarKind]string{rel.Today: "today", rel.FirstDay: "first_day", rel.DaysBegun: "day"}[kind]
	return rel.New(&rel.Calendar{Kind: kind, Zone: c.zone, Date: c.Column("", expr.Column{Name: name, Type: date})})
}
