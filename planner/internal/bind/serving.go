package bind

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/compose"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/timeline"
)

// servingBinder types one serving block.
type servingBinder struct {
	*binder
	block *hclspec.Serving
}

// Serving types a serving block. It returns a table even after an error, so that its readers can be checked too.
func Serving(block *hclspec.Serving, catalog Catalog) (*Typed, hcl.Diagnostics) {
	t := &Typed{Incomplete: block.Invalid, Untyped: block.Invalid}
	t.Address = block.Address()
	t.Description = block.Description
	t.Operator = block.Operator
	t.Incremental = block.Incremental
	t.hasVersions = block.Operator == hclspec.Versions || block.StandsFor == hclspec.Versions

	qualified := block.Operator == hclspec.Join || block.Operator == hclspec.Union
	b := servingBinder{binder: newBinder(catalog, t, qualified), block: block}
	switch block.Operator {
	case "": // The label was reported when the block was decoded.
		return t, nil
	case hclspec.Union:
		b.union()
	case hclspec.SQL:
		b.sql()
	default:
		b.rowsAndColumns()
		b.nest()
	}
	return t, b.diags
}

// nest gives a block a tree of its own if it may need several stages, or an operator that the first release lacks.
func (b servingBinder) nest() {
	t := b.table
	cause := nestingCause(&t.Table)
	if cause == "" || t.Untyped || t.Incomplete || b.diags.HasErrors() {
		return
	}
	if reads := BareReads(&t.Table, t.Expressions()...); reads != nil {
		b.errorf(b.block.DeclRange, "Column without interpolation", "Beside %s, the text of an sql() cannot name "+
			"a column bare. Write ${%s}.", cause, reads[0].Name)
		return
	}
	tree := t.Tree()
	builder := compose.New(rel.After(tree))
	t.Nested = builder.Today(builder.Aggregates(tree), b.catalog.Zone)
}

// nestingCause names what a block has that needs a tree of its own. It is empty if there is nothing.
func nestingCause(t *timeline.Table) string {
	for _, call := range expr.Collect((*expr.Node).IsAggregate, t.Expressions()...) {
		if !compose.IsRunning(call) {
			return string(call.Op) + "()"
		}
	}
	switch {
	case t.Operator == hclspec.Versions:
		return "versions"
	case slices.ContainsFunc(t.Joins, func(step timeline.JoinStep) bool { return step.AsOf != nil }):
		return "at"
	case expr.ReadsToday(t.Expressions()...):
		return "today()"
	}
	return ""
}

// keyPart is a part of a serving table's key, before it has its place among the columns.
type keyPart struct {
	expr.Named
	// joined is the alias of the joined table that it comes from, which it can take as a prefix; or empty.
	joined string
	// incremental means that it is part of the incremental key too.
	incremental bool
	// hidden means that it is a hidden column of an input, and stays so unless an entry lists it.
	hidden bool
}

// rowsAndColumns types any block but a union.
func (b servingBinder) rowsAndColumns() {
	t := b.table
	t.From = b.addInput(b.block.From)
	b.joinSteps()
	key := b.narrowKey(b.derivedKey())
	t.Where = b.condition(b.block.Where)
	if b.block.Limit > 1 {
		t.Limit = b.block.Limit
		key = withinGroups(b.groups(), key)
	} else if t.Operator == hclspec.Aggregate || t.Operator == hclspec.Top {
		key = b.groups()
	}
	for _, written := range b.block.OrderBy {
		value := b.keep(expr.CheckOrdered(written.Value, b.scope))
		t.OrderBy = append(t.OrderBy, timeline.Ordering{Value: value, Descending: written.Descending})
	}
	b.placeColumns(key, b.columns())
	if t.Operator == hclspec.Versions {
		b.addVersionColumns()
	}
	if b.block.Having != nil {
		for i, column := range t.Columns {
			b.scope.Outputs = append(b.scope.Outputs, expr.Named{Name: column.Name, Value: t.Values[i]})
		}
		t.Having = b.condition(b.block.Having)
	}
	if len(t.Columns) == 0 && !t.Incomplete {
		b.errorf(b.block.DeclRange, "Table without columns",
			"%s has no key, so it needs an entry in columns.", t.Address)
	}
}

func (b servingBinder) groups() (key []keyPart) {
	t := b.table
	for _, entry := range b.block.GroupBy {
		group := expr.Named{Name: entry.Name, Value: b.value(entry.Value)}
		t.GroupBy = append(t.GroupBy, group)
		if t.Operator == hclspec.Aggregate {
			group.Value = group.GroupRef()
		}
		key = append(key, keyPart{Named: group, incremental: true})
	}
	if t.Operator == hclspec.Aggregate {
		b.scope.Grouped = true
		b.scope.Groups = t.GroupBy
	}
	return key
}

// withinGroups returns the key of several rows of each group: the groups, and the rest of the rows' own key.
func withinGroups(groups, own []keyPart) []keyPart {
	key := groups
	for _, part := range own {
		part.incremental = false
		if !slices.ContainsFunc(groups, func(group keyPart) bool { return expr.Equal(group.Value, part.Value) }) {
			key = append(key, part)
		}
	}
	return key
}

// entry is a typed entry of columns.
type entry struct {
	expr.Named
	at hcl.Range
}

func (b servingBinder) columns() (entries []entry) {
	t := b.table
	entries = b.includedColumns()
	listsNone := b.block.Columns == nil && b.block.IncludeColumns == nil
	if listsNone && t.Operator != hclspec.Aggregate && t.Operator != hclspec.Join {
		from := b.scope.Inputs[0]
		t.Incomplete = t.Incomplete || from.Open
		t.Notes = from.Notes
		t.AllColumns = true
		for _, column := range expr.Visible(t.From.Columns) {
			named := expr.Named{Name: column.Name, Value: b.keep(column.Ref(""), nil)}
			entries = append(entries, entry{Named: named, at: b.block.DeclRange})
		}
	}
	for _, written := range b.block.Columns {
		named := expr.Named{Name: written.Name, Value: b.value(written.Value)}
		b.scope.Self = append(b.scope.Self, named)
		own := entry{Named: named, at: written.NameRange}
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == own.Name }); i >= 0 {
			entries[i] = own // It replaces an included column.
		} else {
			entries = append(entries, own)
		}
	}
	return entries
}

// placeColumns lays the table out: the key parts that no entry lists, then the entries.
func (b servingBinder) placeColumns(key []keyPart, entries []entry) {
	t := b.table
	names := make([]string, len(key))
	for i, part := range key {
		if name := listedAs(part, entries); !slices.Contains(names, name) { // Two groups may have one expression.
			names[i] = name
		}
	}
	isTaken := func(name string) bool {
		isListed := slices.ContainsFunc(entries, func(e entry) bool { return e.Name == name })
		return isListed || slices.Contains(t.Names(), name)
	}
	for i, part := range key {
		if names[i] != "" {
			continue
		}
		if part.joined != "" && isTaken(part.Name) {
			part.Name = part.joined + "_" + part.Name
		}
		names[i] = part.Name
		b.addColumn(part.Named, b.block.DeclRange,
			"Give the key column another name, as in columns = { other = "+part.Value.String()+" }.")
		if last := slices.Index(t.Names(), part.Name); last >= 0 && len(entries) > 0 { // A view needs some column.
			t.Columns[last].Hidden = part.hidden
		}
	}
	for _, e := range entries {
		hasError := e.Value.Op == expr.OpLiteral && e.Value.Type.Kind == datatype.Unknown
		if !slices.Contains(t.Names(), e.Name) {
			b.addColumn(e.Named, e.at, "Choose another name.")
		} else if !hasError {
			b.errorf(e.at, "Column shadows a key", "%q is a key column of %s, and this entry would give it other "+
				"values. Choose another name, or list the key column under another name too.", e.Name, t.Address)
		}
	}
	for i, name := range names {
		if !slices.Contains(t.Names(), name) { // It was refused.
			continue
		}
		t.Key = append(t.Key, name)
		if key[i].incremental {
			t.IncrementalKey = append(t.IncrementalKey, name)
		}
	}
}

func (b servingBinder) addColumn(column expr.Named, at hcl.Range, remedy string) {
	if b.admit(column.Name, at, remedy) {
		b.table.Columns = append(b.table.Columns, column.Column())
		b.table.Values = append(b.table.Values, column.Value)
	}
}

// listedAs returns the name of the entry that is a bare reference to a key part, if there is one.
func listedAs(part keyPart, entries []entry) (name string) {
	for _, e := range entries {
		isPart := e.Value.Op == part.Value.Op && e.Value.String() == part.Value.String()
		if isPart && (name == "" || e.Name == part.Name) {
			name = e.Name
		}
	}
	return name
}
