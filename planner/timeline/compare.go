package timeline

import (
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Trial returns the steps of a full build that ends in a temporary table, and writes nothing else.
func (g Generator) Trial(t *Table, into state.Relation) []Step {
	table, script := g.compile(t), temporal.NewScript(g.Layout)
	rows := sql.Select{Columns: sql.List{table.Idents(), temporal.Period}, From: table.Method.Build(script)}
	return append(g.steps(script), Step{Kind: Scratch, Table: g.Quote(into), Query: g.render(rows), tree: rows})
}

// Variant is a timeline as one definition gives it.
type Variant struct {
	Schema
	Rows state.Relation
}

// Totals returns one row: the numbers of versions and of open ones, the first and the last start of a version, and as
// text the open rows' sum of each column in summed.
func (g Generator) Totals(v Variant) (query string, summed []expr.Column) {
	columns := sql.List{sql.CountAll, sql.CountIf(isOpen), sql.Min(temporal.From), sql.Max(temporal.From)}
	for _, column := range expr.Visible(v.Columns) {
		if !column.Type.Numeric() {
			continue
		}
		total := column.Type
		if total.Exact() {
			total = datatype.DecimalOf(datatype.MaxPrecision-total.Scale, total.Scale)
		}
		sum := sql.Coalesce(sql.Sum(sql.OnlyIf(isOpen, sql.Ident(column.Name))), sql.Int(0))
		columns = append(columns, sql.ToText(sql.Cast(sum, total), total))
		summed = append(summed, column)
	}
	return g.render(sql.Select{Columns: columns, From: sql.Table(v.Rows)}), summed
}

// Sample returns the first open rows by key, with the visible columns as text.
func (g Generator) Sample(v Variant, limit int) string {
	return g.sample(v.Schema, sql.Rows(sql.Table(v.Rows), isOpen), limit)
}

func (g Generator) sample(s Schema, rows sql.Source, limit int) string {
	query := sql.Select{Columns: texts(expr.Visible(s.Columns), sql.Row), From: rows, Limit: limit}
	if len(s.Key) > 0 {
		query.OrderBy = sql.NullsLast(sql.Idents(s.Key).Of(sql.Row))
	}
	return g.render(query)
}

var isOpen = sql.Eq(temporal.To, temporal.Forever)

func texts(columns []expr.Column, alias string) (values sql.Values) {
	for _, column := range columns {
		values = append(values, sql.ToText(sql.Ident(column.Name).Of(alias), column.Type))
	}
	return values
}

// Comparison writes the queries that tell how two variants of a table differ. Only the visible columns that both have
// count, each in a type that holds the values of both, or else as text.
type Comparison struct {
	g        Generator
	old, new Variant
	// Shared lists those columns, with that type.
	Shared []expr.Column
	// Paired means that both have the same key, so that a row can be told to have changed. Otherwise rows are only
	// added and deleted.
	Paired bool
	// identity holds the columns by which an old row is a new one: the key, or else all that are shared.
	identity []expr.Column
}

// Compare returns the comparison of two variants.
func (g Generator) Compare(before, after Variant) Comparison {
	c := Comparison{g: g, old: before, new: after}
	common := func(name string) expr.Column {
		a, b := before.Pick([]string{name})[0], after.Pick([]string{name})[0]
		both, isCompatible := datatype.Common(a.Type, b.Type)
		if !isCompatible {
			both = datatype.Of(datatype.Text)
		}
		return expr.Column{Name: name, Type: both, Nullable: a.Nullable || b.Nullable}
	}
	wasVisible := before.VisibleNames()
	for _, column := range expr.Visible(after.Columns) {
		if slices.Contains(wasVisible, column.Name) {
			c.Shared = append(c.Shared, common(column.Name))
		}
	}
	c.Paired = slices.Equal(slices.Sorted(slices.Values(before.Key)), slices.Sorted(slices.Values(after.Key)))
	if !c.Paired {
		c.identity = c.Shared
		return c
	}
	for _, name := range after.Key {
		c.identity = append(c.identity, common(name))
	}
	return c
}

// alike returns a variant's columns in the types in which they are compared.
func alike(v Variant, columns []expr.Column, alias string) (values sql.Values) {
	for _, column := range columns {
		var value sql.Value = sql.Ident(column.Name).Of(alias)
		switch own := v.Pick([]string{column.Name})[0].Type; {
		case own == column.Type:
		case own.Kind == datatype.Null:
			value = sql.NullOf(column.Type)
		case column.Type.Kind == datatype.Text:
			value = sql.ToText(value, own)
		default:
			value = sql.Cast(value, column.Type)
		}
		values = append(values, value)
	}
	return values
}

// occurrence tells equal rows apart where no key does.
var occurrence = sql.Plain("_cf_occurrence")

func (c Comparison) open(v Variant) sql.Source {
	rows := sql.Select{Columns: sql.All, From: sql.Table(v.Rows), Where: isOpen}
	if !c.Paired {
		among := sql.Window{OrderBy: temporal.From}
		if len(c.identity) > 0 {
			among.PartitionBy = alike(v, c.identity, sql.Row)
		}
		rows.Columns = sql.List{sql.All, sql.As(among.RowNumber(), occurrence)}
	}
	return rows
}

// joined pairs the open rows of one variant, as Row, with those of the other, as Other.
func (c Comparison) joined(v, other Variant) sql.Select {
	on := sql.Same(c.identity, alike(v, c.identity, sql.Row), alike(other, c.identity, sql.Other))
	if !c.Paired {
		on = append(on, sql.Eq(occurrence.Of(sql.Row), occurrence.Of(sql.Other)))
	}
	if len(on) == 0 {
		on = sql.And{sql.Eq(temporal.To.Of(sql.Row), temporal.To.Of(sql.Other))}
	}
	return sql.Select{From: c.open(v), Joins: []sql.Join{{Table: c.open(other), Alias: sql.Other, On: on}}}
}

// differences holds, for each shared column, where a new row, as Row, has another value than the old one.
func (c Comparison) differences() (each sql.Or) {
	old := alike(c.old, c.Shared, sql.Other)
	for i, value := range alike(c.new, c.Shared, sql.Row) {
		each = append(each, sql.IsDistinct(value, old[i]))
	}
	return each
}

func (c Comparison) isChanged() sql.Condition {
	if len(c.Shared) == 0 {
		return sql.Holds(sql.False)
	}
	return c.differences()
}

// Pairs returns one row about the open rows that both variants have: their number, how many of them have changed, an
// instant at which the variants are known to differ or else NULL, and how many values of each shared column have
// changed.
func (c Comparison) Pairs() string {
	known := sql.NullOf(timestampType)
	// Rows that a hidden key pairs may only have changed places.
	if !slices.ContainsFunc(slices.Concat(c.old.Columns, c.new.Columns), func(c expr.Column) bool { return c.Hidden }) {
		bothOpen := temporal.Later(temporal.From.Of(sql.Row), temporal.From.Of(sql.Other))
		known = sql.Min(sql.OnlyIf(c.isChanged(), bothOpen))
	}
	columns := sql.List{sql.CountAll, sql.CountIf(c.isChanged()), known}
	for _, differs := range c.differences() {
		columns = append(columns, sql.CountIf(differs))
	}
	query := c.joined(c.new, c.old)
	query.Columns = columns
	return c.g.render(query)
}

// Identical counts the versions that both have, with the same key, period and values. They must be Paired.
func (c Comparison) Identical() string {
	on := sql.Same(c.identity, alike(c.new, c.identity, sql.Row), alike(c.old, c.identity, sql.Other))
	on = append(on, sql.AllEqual(temporal.Period.Of(sql.Row), temporal.Period.Of(sql.Other))...)
	return c.g.render(sql.Select{
		Columns: sql.CountIf(sql.Not(c.isChanged())),
		From:    sql.Table(c.new.Rows),
		Joins:   []sql.Join{{Table: sql.Table(c.old.Rows), Alias: sql.Other, On: on}},
	})
}

// FirstDifference returns the first instant before a given one at which the variants have other rows, or NULL.
func (c Comparison) FirstDifference(before time.Time) string {
	values := sql.Numbered("_cf_value", len(c.Shared))
	weight, instant := sql.Plain("_cf_weight"), sql.Plain("_cf_at")
	end := sql.Instant(before)
	weighed := func(v Variant, sign int) sql.Select {
		columns := sql.List{alike(v, c.Shared, sql.Row).As(values), temporal.Period, sql.As(sql.Int(sign), weight)}
		return sql.Select{Columns: columns, From: sql.Table(v.Rows), Where: sql.Lt(temporal.From, end)}
	}
	isUnbalanced := sql.Ne(sql.Sum(weight), sql.Int(0))
	unmatched := sql.Named("unmatched", sql.Select{
		Columns: sql.List{values, temporal.Period, sql.As(sql.Sum(weight), weight)},
		From:    sql.Named("both", sql.UnionAll{weighed(c.old, -1), weighed(c.new, 1)}),
		GroupBy: sql.List{values, temporal.Period},
		Having:  isUnbalanced,
	})
	// Equal rows may be cut into other periods, by columns that are not compared. Where one such period ends and the
	// next starts, the two cancel.
	edges := sql.Named("edges", sql.UnionAll{
		sql.Select{Columns: sql.List{values, sql.As(temporal.From, instant), weight}, From: unmatched},
		sql.Select{
			Columns: sql.List{values, temporal.To, sql.Negate(weight)},
			From:    unmatched,
			Where:   sql.Lt(temporal.To, end),
		},
	})
	differing := sql.Named("differing",
		sql.Select{Columns: instant, From: edges, GroupBy: sql.List{values, instant}, Having: isUnbalanced})
	return c.g.render(sql.Select{Columns: sql.Min(instant), From: differing})
}

// Added is like Generator.Sample, for the open rows that only the new variant has.
func (c Comparison) Added(limit int) string { return c.alone(c.new, c.old, limit) }

// Deleted is like Generator.Sample, for the open rows that only the old variant has.
func (c Comparison) Deleted(limit int) string { return c.alone(c.old, c.new, limit) }

func (c Comparison) alone(v, other Variant, limit int) string {
	rows := c.joined(v, other)
	rows.Columns = sql.All
	rows.Joins[0].Left = true
	rows.Where = sql.IsNull(temporal.To.Of(sql.Other))
	return c.g.sample(v.Schema, rows, limit)
}

// Changed returns the first changed rows by key: as text the old variant's visible columns, and then the new one's.
func (c Comparison) Changed(limit int) string {
	rows := c.joined(c.new, c.old)
	rows.Columns = append(texts(expr.Visible(c.old.Columns), sql.Other), texts(expr.Visible(c.new.Columns), sql.Row)...)
	rows.Where = c.isChanged()
	rows.Limit = limit
	if len(c.new.Key) > 0 {
		rows.OrderBy = sql.NullsLast(sql.Idents(c.new.Key).Of(sql.Row))
	}
	return c.g.render(rows)
}
