package timeline

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/temporal"
)

// Tree returns a serving table's operators, with the table's columns as those of the root. That of a block fits into
// one stage, unless the binder has made a nested tree of it.
func (t *Table) Tree() *rel.Node {
	if t.Root != nil {
		return t.Root
	}
	b := newBlockTree(t)
	switch t.Operator {
	case hclspec.Union:
		return b.union()
	case hclspec.Aggregate:
		return b.aggregate()
	case hclspec.Top:
		return b.top()
	case hclspec.Versions:
		return b.versions()
	}
	values := b.bindAll(t.Values)
	rows := b.filtered()
	if t.Narrowed {
		rows = rel.New(&rel.Unique{Key: rows.Columns.ReadBy(b.keyValues(values)...)}, rows)
	}
	return b.project(rows, values)
}

// JoinedRows returns the part of a block's tree that the other attributes read: its from table and its joins.
func (t *Table) JoinedRows() *rel.Node { return newBlockTree(t).rows }

// blockTree binds the expressions of a block, which name columns by alias, to the columns of a tree.
type blockTree struct {
	table *Table
	ids   rel.IDs
	// named holds the id of each input's columns, and of the sides of full joins.
	named map[columnName]expr.ColumnID
	// rows is as JoinedRows returns it, and nil for a union.
	rows *rel.Node
}

type columnName struct{ alias, name string }

func newBlockTree(t *Table) *blockTree {
	b := &blockTree{table: t, named: map[columnName]expr.ColumnID{}}
	if t.Operator == hclspec.Union {
		return b
	}
	b.rows = b.scan(t.From)
	for _, step := range t.Joins {
		right := b.scan(step.Table)
		join := &rel.Join{Type: step.Type, On: b.bind(step.On)}
		if step.AsOf != nil {
			asOf := *step.AsOf
			asOf.Time = b.bind(asOf.Time)
			var isValid *expr.Node
			right, isValid = asOf.Read(right, &b.ids)
			join.On = expr.And(join.On, isValid)
		}
		if step.Side != nil {
			join.Side = b.declare(step.Side.Table, expr.Column{Name: step.Side.Text, Type: step.Side.Type})
		}
		b.rows = rel.New(join, b.rows, right)
	}
	return b
}

func (b *blockTree) declare(alias string, column expr.Column) rel.Column {
	declared := b.ids.Column(alias, column)
	b.named[columnName{alias, column.Name}] = declared.ID
	return declared
}

func (b *blockTree) scan(in Input) *rel.Node {
	scan := &rel.Scan{Table: in.Address, Key: in.Key}
	for _, column := range in.Columns {
		scan.Columns = append(scan.Columns, b.declare(in.Alias, column))
	}
	// Of a table whose source has not been seen, a condition can read columns that are not known yet.
	for _, step := range b.table.Joins {
		for _, ref := range expr.Columns(step.On) {
			if _, known := b.named[columnName{ref.Table, ref.Text}]; !known && ref.Table == in.Alias {
				scan.Columns = append(scan.Columns, b.declare(in.Alias, expr.Column{Name: ref.Text, Nullable: true}))
			}
		}
	}
	return rel.New(scan)
}

// bind gives each column of an expression its id. Nil stays nil.
func (b *blockTree) bind(n *expr.Node) *expr.Node {
	if n == nil {
		return nil
	}
	return n.Replace(func(node *expr.Node) *expr.Node {
		if node.Op != expr.OpColumn {
			return nil
		}
		bound := *node
		bound.ID = b.named[columnName{node.Table, node.Text}]
		return &bound
	})
}

func (b *blockTree) bindAll(nodes []*expr.Node) []*expr.Node {
	bound := make([]*expr.Node, len(nodes))
	for i, n := range nodes {
		bound[i] = b.bind(n)
	}
	return bound
}

func (b *blockTree) filtered() *rel.Node { return b.rows.Where(b.bind(b.table.Where)) }

// keyValues picks those of the table's key from the values of its columns.
func (b *blockTree) keyValues(values []*expr.Node) []*expr.Node {
	return temporal.At(values, temporal.Schema(b.table.Schema).Positions(b.table.Key))
}

// project lays out the table's first columns. Those of its key keep their ids, so that they are the tree's key even
// where another column has the same value.
func (b *blockTree) project(rows *rel.Node, values []*expr.Node) *rel.Node {
	outputs := make([]rel.Definition, len(values))
	for i, column := range b.table.Columns[:len(values)] {
		outputs[i] = rel.Definition{Column: rel.Column{ID: values[i].ID, Column: column}, Value: values[i]}
		if values[i].ID == 0 || !slices.Contains(b.table.Key, column.Name) {
			outputs[i].Column = b.ids.Column("", column)
		}
	}
	return rows.Select(outputs)
}

func (b *blockTree) groups() []rel.Definition {
	groups := make([]rel.Definition, len(b.table.GroupBy))
	for i, group := range b.table.GroupBy {
		groups[i] = b.ids.Define(group.Name, b.bind(group.Value))
	}
	return groups
}

func (b *blockTree) aggregate() *rel.Node {
	aggregate := &rel.Aggregate{Groups: b.groups()}
	groups := rel.Defined(aggregate.Groups)
	overGroups := func(n *expr.Node) *expr.Node {
		if n.Op == expr.OpGroup {
			return groups[slices.Index(groups.Names(), n.Text)].Ref()
		}
		if !n.IsAggregate() {
			return nil
		}
		call := b.bind(n)
		i := slices.IndexFunc(aggregate.Calls, func(known rel.Definition) bool { return expr.Equal(known.Value, call) })
		if i < 0 {
			i = len(aggregate.Calls)
			aggregate.Calls = append(aggregate.Calls, b.ids.Define(string(n.Op), call))
		}
		return aggregate.Calls[i].Column.Ref()
	}
	values := make([]*expr.Node, len(b.table.Values))
	for i, value := range b.table.Values {
		values[i] = value.Replace(overGroups)
	}
	var having *expr.Node
	if b.table.Having != nil {
		having = b.table.Having.Replace(overGroups)
	}
	return b.project(rel.New(aggregate, b.filtered()).Where(having), values)
}

func (b *blockTree) top() *rel.Node {
	top := &rel.Top{Groups: b.groups()}
	for _, ordering := range b.table.OrderBy {
		top.Order = append(top.Order, rel.Ordering{Value: b.bind(ordering.Value), Descending: ordering.Descending})
	}
	values := b.bindAll(b.table.Values)
	for i, position := range temporal.Schema(b.table.Schema).Positions(b.table.Key[:len(top.Groups)]) {
		values[position] = top.Groups[i].Column.Ref()
	}
	if b.table.Limit > 1 {
		limit := &rel.Limit{Groups: top.Groups, Order: top.Order, Count: b.table.Limit}
		return b.project(rel.New(limit, b.filtered()), values)
	}
	return b.project(rel.New(top, b.filtered()), values)
}

// versions adds the table's last three columns.
func (b *blockTree) versions() *rel.Node {
	rows := b.project(b.filtered(), b.bindAll(b.table.Values[:len(b.table.Values)-3]))
	return rel.New(&rel.Versions{
		Dimension: true,
		Tracked:   rows.Columns,
		Backdate:  b.table.Backdate,
		ID:        b.ids.Column("", rel.VersionID),
		From:      b.ids.Column("", rel.ValidFrom),
		To:        b.ids.Column("", rel.ValidTo),
	}, rows)
}

func (b *blockTree) union() *rel.Node {
	union := &rel.Union{}
	var inputs []*rel.Node
	for _, branch := range b.table.Branches {
		inputs = append(inputs, b.scan(branch.Input))
		union.Branches = append(union.Branches, b.bindAll(branch.Values))
	}
	for _, column := range b.table.Columns {
		union.Columns = append(union.Columns, b.ids.Column("", column))
	}
	return rel.New(union, inputs...)
}
