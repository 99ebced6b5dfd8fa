package planner

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// binder types one serving block.
type binder struct {
	*planning
	block *hclspec.Serving
	table *table
	scope expr.Scope
}

// keyPart is a part of a serving table's key, before it has its place among the columns.
type keyPart struct {
	expr.Named
	// joined is the alias of the joined table that it comes from, which it can take as a prefix; or empty.
	joined string
}

func (p *planning) compileServing(s *hclspec.Serving) *table {
	t := &table{open: s.Invalid, untyped: s.Invalid}
	t.Address, t.Description, t.Operator, t.Incremental = s.Address(), s.Description, s.Operator, s.Incremental
	if s.Operator == "" {
		return t
	}
	b := &binder{planning: p, block: s, table: t}
	b.scope = expr.Scope{Qualified: s.Operator == hclspec.Join || s.Operator == hclspec.Union, Warehouse: string(p.config.Warehouse.Type)}
	if s.Operator == hclspec.Union {
		b.union()
		return t
	}
	t.From = b.addInput(s.From)

	var key []keyPart
	for _, column := range t.From.Refs(t.From.Key) {
		key = append(key, keyPart{Named: expr.Named{Name: column.Text, Value: column}})
	}
	if s.Operator == hclspec.Join {
		key = b.narrowKey(b.joinSteps(key))
	}
	t.Where = b.condition(s.Where)
	if s.Operator == hclspec.Aggregate || s.Operator == hclspec.Top {
		key = b.groups()
	}
	for _, o := range s.OrderBy {
		t.OrderBy = append(t.OrderBy, timeline.Ordering{Value: b.note(expr.CheckOrdered(o.Value, b.scope)), Descending: o.Descending})
	}
	if b.placeColumns(key, b.columns()); b.hasFullJoin() && !t.open {
		b.keyFullJoin()
	}
	if s.Having != nil {
		for i, column := range t.Columns {
			b.scope.Outputs = append(b.scope.Outputs, expr.Named{Name: column.Name, Value: t.Values[i]})
		}
		t.Having = b.condition(s.Having)
	}
	if len(t.Columns) == 0 && !t.open {
		p.errorf(s.DeclRange, "Table without columns", "%s has no key, so it needs an entry in columns.", t.Address)
	}
	return t
}

// addInput brings a table into scope. One that is unknown, or part of a cycle, has unknown columns.
func (b *binder) addInput(in hclspec.Input) timeline.Input {
	source := b.tables[in.Address]
	if source == nil {
		source, b.table.open = &table{open: true, untyped: true}, true
	}
	b.table.untyped = b.table.untyped || source.open
	// Without the input's key, this table's key columns are not known either.
	b.table.open = b.table.open || source.open && len(source.Key) == 0 && b.block.Operator != hclspec.Aggregate && b.block.Operator != hclspec.Top
	b.scope.Inputs = append(b.scope.Inputs, expr.Input{Alias: in.Alias, Columns: slices.Clone(source.Columns), Open: source.open, Notes: source.notes})
	if !b.scope.Qualified {
		in.Alias = ""
	}
	return timeline.Input{Schema: source.Schema, Alias: in.Alias}
}

func (b *binder) note(n *expr.Node, diags hcl.Diagnostics) *expr.Node {
	b.diags = append(b.diags, diags...)
	b.table.untyped = b.table.untyped || n.Type.Kind == datatype.Unknown
	return n
}

func (b *binder) condition(source *expr.Source) *expr.Node {
	if source == nil {
		return nil
	}
	return b.note(expr.CheckCondition(*source, b.scope))
}

func (b *binder) groups() (key []keyPart) {
	t := b.table
	for _, entry := range b.block.GroupBy {
		group := expr.Named{Name: entry.Name, Value: b.note(expr.Check(entry.Value, b.scope))}
		t.GroupBy = append(t.GroupBy, group)
		if t.Operator == hclspec.Aggregate {
			group.Value = group.GroupRef()
		}
		key = append(key, keyPart{Named: group})
	}
	if t.Operator == hclspec.Aggregate {
		b.scope.Grouped, b.scope.Groups = true, t.GroupBy
	}
	return key
}

// entry is a typed entry of columns.
type entry struct {
	expr.Named
	at hcl.Range
}

func (b *binder) columns() (entries []entry) {
	if b.block.Columns == nil && (b.block.Operator == hclspec.Select || b.block.Operator == hclspec.Top) {
		b.table.open = b.table.open || b.scope.Inputs[0].Open
		b.table.notes, b.table.AllColumns = b.scope.Inputs[0].Notes, true
		for _, column := range b.table.From.Columns {
			entries = append(entries, entry{expr.Named{Name: column.Name, Value: b.note(column.Ref(""), nil)}, b.block.DeclRange})
		}
	}
	for _, written := range b.block.Columns {
		column := expr.Named{Name: written.Name, Value: b.note(expr.Check(written.Value, b.scope))}
		b.scope.Self = append(b.scope.Self, column)
		entries = append(entries, entry{column, written.NameRange})
	}
	return entries
}

// placeColumns lays the table out: the key parts that no entry lists, then the entries.
func (b *binder) placeColumns(key []keyPart, entries []entry) {
	t := b.table
	names := make([]string, len(key))
	for i, part := range key {
		if name := listedAs(part, entries); !slices.Contains(names, name) { // Two groups may have one expression.
			names[i] = name
		}
	}
	add := func(column expr.Named, at hcl.Range, remedy string) {
		if b.checkColumnName(t, column.Name, at, remedy) {
			t.Columns, t.Values = append(t.Columns, column.Column()), append(t.Values, column.Value)
		}
	}
	taken := func(name string) bool {
		return slices.Contains(t.Names(), name) || slices.ContainsFunc(entries, func(e entry) bool { return e.Name == name })
	}
	for i, part := range key {
		if names[i] != "" {
			continue
		}
		if part.joined != "" && taken(part.Name) {
			part.Name = part.joined + "_" + part.Name
		}
		names[i] = part.Name
		add(part.Named, b.block.DeclRange, "Give the key column another name, as in columns = { other = "+part.Value.String()+" }.")
	}
	for _, e := range entries {
		if !slices.Contains(t.Names(), e.Name) {
			add(e.Named, e.at, "Choose another name.")
		} else if e.Value.Op != expr.OpLiteral || e.Value.Type.Kind != datatype.Unknown { // Else its error is reported.
			b.errorf(e.at, "Column shadows a key", "%q is a key column of %s, and this entry would give it other values. "+
				"Choose another name, or list the key column under another name too.", e.Name, t.Address)
		}
	}
	for i, name := range names {
		if slices.Contains(t.Names(), name) {
			if t.Key = append(t.Key, name); key[i].joined == "" {
				t.IncrementalKey = append(t.IncrementalKey, name)
			}
		}
	}
}

// listedAs returns the name of the entry that is a bare reference to a key part, if there is one.
func listedAs(part keyPart, entries []entry) (name string) {
	for _, e := range entries {
		if e.Value.Op == part.Value.Op && e.Value.String() == part.Value.String() && (name == "" || e.Name == part.Name) {
			name = e.Name
		}
	}
	return name
}
