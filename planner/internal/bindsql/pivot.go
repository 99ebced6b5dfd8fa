package bindsql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

func (b *binder) pivoted(t *sqlast.Table, env environment) relation {
	source := b.table(t.Source, env)
	s := b.newBlock(source.columns, env)
	if len(t.ValueNames) > 0 {
		return s.unpivot(t, source)
	}
	return s.pivot(t, source)
}

// unread returns the columns that none of some expressions names.
func (s *block) unread(expressions []*sqlast.Expr) []column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool {
		isIt := func(e *sqlast.Expr) bool { return e.Class == sqlast.Column && c.isCalled(e.Path[len(e.Path)-1]) }
		return c.merged || c.aliasOnly ||
			slices.ContainsFunc(expressions, func(e *sqlast.Expr) bool { return e.Has(isIt) })
	})
}

// pivot is an aggregate with a FILTER for each listed value.
func (s *block) pivot(t *sqlast.Table, source relation) relation {
	calls := t.Aggregates
	if len(calls) == 0 {
		count := sqlast.Call{Name: sqlast.QualifiedName{Path: []string{"count"}}}
		calls = []*sqlast.Expr{{Span: t.Span, Class: sqlast.Function, Call: count}}
	}
	read := slices.Clone(calls)
	for _, pivot := range t.Pivots {
		read = append(read, pivot.Values...)
	}
	columns := s.unread(read)
	if len(t.GroupNames) > 0 {
		columns = nil
		for _, name := range t.GroupNames {
			columns = append(columns, s.columns[only(s.columns, "", name, t.Span)])
		}
	}
	output := s.clause("PIVOT")
	g := s.emptyGrouping()
	output.grouping = g
	for i, c := range columns {
		position := g.add(c.name, c.value.Node(t.Span))
		columns[i].value = scalar.Of(g.groups[position].Column.Ref())
	}
	for _, cell := range g.rows.cells(t.Pivots, t.Span) {
		g.filter = expr.And(cell.conditions...)
		for _, call := range calls {
			name := cell.names
			if call.Alias != "" || len(calls) > 1 {
				name = append(slices.Clip(name), callName(call))
			}
			columns = append(columns, column{name: strings.Join(name, "_"), at: call.Span, value: output.value(call)})
		}
	}
	return s.project(output.attach(g.apply(source.rows, nil)), columns)
}

// cell is one combination of a PIVOT's listed values.
type cell struct {
	names      []string
	conditions []*expr.Node
}

func (c *clause) cells(pivots []sqlast.Pivot, at sqlast.Span) []cell {
	cells := []cell{{}}
	for _, pivot := range pivots {
		var more []cell
		for _, earlier := range cells {
			for _, entry := range pivot.Entries {
				name, conditions := c.listedValue(pivot.Values, entry.Value)
				more = append(more, cell{
					names:      append(slices.Clip(earlier.names), cmp.Or(entry.Alias, name)),
					conditions: slices.Concat(earlier.conditions, conditions),
				})
			}
		}
		if len(more) == 0 || len(more) > hclspec.MostColumns {
			sqlast.Fail(at, "Invalid PIVOT",
				"List from 1 to %d values, as in FOR year IN (2023, 2024).", hclspec.MostColumns)
		}
		cells = more
	}
	return cells
}

// fields returns the parts of (a, b), or any other expression alone.
func fields(e *sqlast.Expr) []*sqlast.Expr {
	if e.Class == sqlast.Function && e.Function() == "row" {
		return e.Args()
	}
	return []*sqlast.Expr{e}
}

// listedValue returns the name of an entry after IN, and the conditions that pick its rows. As in DuckDB, the values
// are compared as text, and a bare name is a text.
func (c *clause) listedValue(pivoted []*sqlast.Expr, entry *sqlast.Expr) (name string, conditions []*expr.Node) {
	if len(fields(entry)) != len(pivoted) {
		sqlast.Fail(entry.Span, "Wrong number of values", "Each entry of this PIVOT needs %d.", len(pivoted))
	}
	var names []string
	for i, field := range fields(entry) {
		var listed *expr.Node
		if field.Class == sqlast.Column {
			listed = expr.Text(field.Path[len(field.Path)-1])
		} else {
			listed = c.constant(field, "A value of a PIVOT")
		}
		asText := func(v scalar.Value) *expr.Node { return c.scalars().Convert(v, text, field.Span) }
		conditions = append(conditions, expr.Same(asText(c.value(pivoted[i])), asText(scalar.Of(listed))))
		if listed.Nullable {
			names = append(names, "NULL")
		} else {
			names = append(names, listed.Text)
		}
	}
	return strings.Join(names, "_"), conditions
}

// callName returns what DuckDB calls an aggregate of a PIVOT, as far as that is plain.
func callName(call *sqlast.Expr) string {
	args := call.Args()
	isPlain := isAggregate(call) && !call.IsDistinct && call.Filter == nil
	switch {
	case call.Alias != "":
		return call.Alias
	case isPlain && len(args) == 0:
		return call.Function() + "()"
	case !isPlain || len(args) > 1 || args[0].Class != sqlast.Column:
		sqlast.Fail(call.Span, "Aggregate needs a name", "Its columns are named after it. Add a name with AS.")
	}
	return call.Function() + "(" + strings.Join(args[0].Path, ".") + ")"
}

// unpivot is a union with a branch for each entry.
func (s *block) unpivot(t *sqlast.Table, source relation) relation {
	if len(t.Pivots) != 1 || len(t.Pivots[0].Names) != 1 {
		notBuilt(t.Span, "an UNPIVOT with several columns of names", "Write a UNION ALL.")
	}
	c := s.clause("UNPIVOT")
	var entries [][]column
	var read []*sqlast.Expr
	for _, entry := range t.Pivots[0].Entries {
		for _, written := range s.unpivoted(entry.Value) {
			entries = append(entries, c.unpivotEntry(t, written, entry.Alias))
			read = append(read, written)
		}
	}
	rows := s.Share(c.attach(source.rows))
	var branches []relation
	for _, entry := range entries {
		var present []*expr.Node
		for _, value := range nodes(entry[1:]) {
			if !t.IncludeNulls {
				present = append(present, expr.Not(expr.IsNull(value)))
			}
		}
		branches = append(branches,
			relation{rows: s.Filter(rows, present...), columns: slices.Concat(s.unread(read), entry)})
	}
	return s.unionAll(branches)
}

// unpivoted returns an entry of an UNPIVOT, or one for each column of a star.
func (s *block) unpivoted(entry *sqlast.Expr) (entries []*sqlast.Expr) {
	if entry.Class != sqlast.Star {
		return []*sqlast.Expr{entry}
	}
	for _, item := range s.expand(entry) {
		entries = append(entries,
			&sqlast.Expr{Span: entry.Span, Class: sqlast.Column, Path: []string{item.column.name}})
	}
	return entries
}

// unpivotEntry returns the column with an entry's name, and then those with its values.
func (c *clause) unpivotEntry(t *sqlast.Table, entry *sqlast.Expr, alias string) []column {
	if len(fields(entry)) != len(t.ValueNames) {
		sqlast.Fail(entry.Span, "Wrong number of values", "Each entry of this UNPIVOT needs %d.", len(t.ValueNames))
	}
	var names []string
	var values []column
	for i, field := range fields(entry) {
		if field.Class == sqlast.Constant && field.Literal.Kind == "STRING" {
			field = &sqlast.Expr{Span: field.Span, Class: sqlast.Column, Path: []string{field.Literal.Text}}
		}
		field.Has(func(e *sqlast.Expr) bool {
			if e.Class == sqlast.Column {
				table, name := nameParts(e)
				names = append(names, c.columns[only(c.columns, table, name, e.Span)].name)
			}
			return false
		})
		if len(names) != i+1 {
			sqlast.Fail(field.Span, "Invalid UNPIVOT", "Each value must read exactly one column.")
		}
		values = append(values, column{name: t.ValueNames[i], at: field.Span, value: c.value(field)})
	}
	label := expr.Text(cmp.Or(alias, strings.Join(names, "_")))
	return append([]column{{name: t.Pivots[0].Names[0], at: entry.Span, value: scalar.Of(label)}}, values...)
}
