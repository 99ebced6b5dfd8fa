package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
)

// Check is a typed check block. It has one of Assert, Unique and References.
type Check struct {
	Name   string       `json:"name"`
	Assert *expr.Node   `json:"assert,omitempty"`
	Unique []*expr.Node `json:"unique,omitempty"`
	// References calls the checked table Alias.
	References *JoinStep        `json:"references,omitempty"`
	Alias      string           `json:"alias,omitempty"`
	Over       hclspec.Extent   `json:"over"`
	Since      time.Time        `json:"since,omitzero"`
	Severity   hclspec.Severity `json:"severity"`
}

// CheckScope narrows a check to what may have gone wrong since it last passed. The zero value covers all.
type CheckScope struct {
	// Draft, if not empty, holds the table's rows in its place.
	Draft string
	// Journaled limits assert and unique to the rows that this run has journaled.
	Journaled bool
	// Through is the last instant at which references are checked. They hold through Passed, unless that is zero.
	Through, Passed time.Time
}

// Samples is the most rows that a failed check shows.
const Samples = 5

// Violations is a query for the first rows that fail a check. Each has the number of all that do, then Columns as text.
type Violations struct {
	Query   string
	Columns []expr.Column
}

// Violations writes a query that needs no temporary table, and so can run in the table's transaction.
func (g Generator) Violations(t *Table, c Check, scope CheckScope) Violations {
	b := g.builder(t)
	table, read := cmp.Or(scope.Draft, g.Quote(g.Timeline(t.Address))), append([]*expr.Node{c.Assert}, c.Unique...)
	if c.References != nil {
		read = c.referring()
	}
	names := slices.Clone(t.Key)
	for _, column := range expr.Columns(read...) {
		if !slices.Contains(names, column.Text) {
			names = append(names, column.Text)
		}
	}
	columns := b.idents(names)
	extent := to + " = " + forever
	if c.Over == hclspec.History {
		extent = to + " > " + dialect.Timestamp(c.Since)
	}
	changed := table
	if scope.Journaled {
		changed = fmt.Sprintf("(SELECT %s, _cf_new_to AS %s FROM %s r WHERE _cf_run = %d)", columns.plus(from), to, g.Quote(g.Journal(t.Address)), g.Run)
	}
	var rows string
	switch {
	case c.References != nil:
		rows = b.orphans(c, table, names, scope)
	case c.Assert != nil: // In a CASE, so that it is never evaluated for a row outside the extent.
		rows = b.with("failing", "SELECT %s FROM %s r WHERE %s AND CASE WHEN %[3]s THEN NOT %s END", columns.plus(from), changed, extent, b.compile(c.Assert)[0])
	default:
		rows = b.duplicates(c, table, changed, columns, extent)
	}
	shown := t.Pick(names)
	if c.References == nil || c.Over == hclspec.History { // Else all start at the instant of the check.
		shown = append(shown, expr.Column{Name: from, Type: datatype.Of(datatype.Timestamp)})
	}
	texts := each(shown, func(_ int, column expr.Column) string {
		return g.Dialect.ToText("r."+g.Dialect.Ident(column.Name), column.Type)
	})
	order := b.compile(c.Unique...).plus(b.idents(t.Key).plus(from).of("r")...)
	return Violations{b.finish("SELECT COUNT(*) OVER (), %s\nFROM %s r ORDER BY %s LIMIT %d", texts, rows, order, Samples), shown}
}

// referring returns the checked table's columns that the condition reads.
func (c Check) referring() []*expr.Node {
	return slices.DeleteFunc(expr.Columns(c.References.On), func(column *expr.Node) bool { return column.Table != c.Alias })
}

// duplicates returns the rows that share values with another at some instant of the extent, where a changed row has those.
func (b *builder) duplicates(c Check, table, changed string, columns fields, extent string) string {
	values := numberedNames("_cf_u", len(c.Unique))
	valued := func(rows string) string {
		return fmt.Sprintf("(SELECT %s FROM %s r WHERE %s)", columns.plus(period).plus(b.compile(c.Unique...).as(values)...), rows, extent)
	}
	rows := valued(table) + " r" + where(each(values, func(_ int, value string) string { return value + " IS NOT NULL" })...)
	if changed != table {
		rows = fmt.Sprintf("%s r JOIN (SELECT DISTINCT %s FROM %s r) s ON %s", valued(table), values, valued(changed), all(equalities(values.of("r"), values.of("s"))...))
	}
	byValues := window(values.of("r"), from)
	neighbours := b.with("neighbours", `SELECT %s, MAX(%s) OVER (%s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS _cf_reach,
  LEAD(%s) OVER (%[3]s) AS _cf_next
FROM %[5]s`, columns.plus(period), to, byValues, from, rows)
	return b.with("failing", "SELECT %s FROM %s r WHERE _cf_reach > %s OR _cf_next < %s", columns.plus(from), neighbours, from, to)
}

// orphans returns the parts of rows that have no match, by an anti join of excerpts of both tables.
func (b *builder) orphans(c Check, table string, names []string, scope CheckScope) string {
	t, other := b.table, c.References.Table
	referenced := b.Quote(b.Timeline(other.Address))
	if other.Address == t.Address {
		referenced = table
	}
	first, last, passed := scope.Through, dialect.Timestamp(scope.Through), dialect.Timestamp(scope.Passed)
	if c.Over == hclspec.History {
		first = slices.MaxFunc([]time.Time{c.Since, scope.Passed}, time.Time.Compare)
	}
	var own fields
	for _, column := range c.referring() { // As with a foreign key, NULL refers to nothing.
		own = own.plus(b.compile(column)[0] + " IS NOT NULL")
	}
	if c.Over == hclspec.Current && !scope.Passed.IsZero() { // An older row keeps its match unless a referenced row has ended.
		own = own.plus(fmt.Sprintf("(%s > %s OR (SELECT COUNT(*) FROM %s o WHERE o.%s > %[2]s AND o.%[4]s <= %[5]s) > 0)", from, passed, referenced, to, last))
	}
	excerpt := func(rows string, s Schema, filter ...string) string {
		start, end := dialect.Timestamp(first), dialect.Timestamp(scope.Through.Add(time.Microsecond))
		return fmt.Sprintf("(SELECT %s FROM %s r%s)", b.idents(s.Names()).plus(later(from, start)+" AS "+from, earlier(to, end)+" AS "+to), rows,
			where(append(filter, "r."+to+" > "+start, "r."+from+" <= "+last, start+" < "+end)...))
	}
	b.excerpts = map[string]string{c.Alias: excerpt(table, t.Schema, own...), other.Alias: excerpt(referenced, other.Schema)}
	checked := Input{t.Schema, c.Alias}
	b.table = &Table{Schema: Schema{Columns: t.Pick(names)}, Operator: hclspec.Join, From: checked, Joins: []JoinStep{*c.References}, Values: checked.Refs(names)}
	defer func() { b.table = t }()
	return b.join()
}
