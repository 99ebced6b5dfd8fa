package timeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/temporal"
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

// Expressions lists all that the check evaluates.
func (c Check) Expressions() []*expr.Node {
	switch {
	case c.References != nil:
		return []*expr.Node{c.References.On}
	case c.Assert != nil:
		return []*expr.Node{c.Assert}
	}
	return c.Unique
}

// ReadsToday reports whether the check can pass on one day and fail on another.
func (c Check) ReadsToday() bool { return expr.ReadsToday(c.Expressions()...) }

// On returns the check with a date in the place of today().
func (c Check) On(date *expr.Node) Check {
	if !c.ReadsToday() {
		return c
	}
	var dated []*expr.Node
	for _, n := range c.Expressions() {
		dated = append(dated, n.Replace(func(node *expr.Node) *expr.Node {
			if node.Op == expr.OpToday {
				return date
			}
			return nil
		}))
	}
	switch {
	case c.References != nil:
		c.References = new(*c.References)
		c.References.On = dated[0]
	case c.Assert != nil:
		c.Assert = dated[0]
	default:
		c.Unique = dated
	}
	return c
}

// CheckScope narrows a check to what may have gone wrong since it last passed. The zero value covers all.
type CheckScope struct {
	// Draft, if not empty, holds the table's rows in its place.
	Draft string
	// Journaled limits assert and unique to the rows that this run has journaled.
	Journaled bool
	// Through is the last instant at which references are checked. They hold through Passed, unless that is zero.
	Through, Passed time.Time
	// Samples, if not 0, is the most failing rows to return.
	Samples int
}

// Samples is the most rows that a failed check shows, unless its scope asks for more.
const Samples = 5

// Violations is a query for the first rows that fail a check. Each has the number of all that do, then Columns as text.
type Violations struct {
	Query   string
	Columns []expr.Column
}

// Violations writes a query that needs no temporary table, and so can run in the table's transaction.
func (g Generator) Violations(t *Table, c Check, scope CheckScope) Violations {
	q := checkQuery{Generator: g, table: t, check: c, scope: scope, names: slices.Clone(t.Key)}
	for _, column := range c.columns() {
		if !slices.Contains(q.names, column.Text) {
			q.names = append(q.names, column.Text)
		}
	}
	shown := t.Pick(q.names)
	if c.References == nil || c.Over == hclspec.History { // Else all start at the instant of the check.
		shown = append(shown, expr.Column{Name: expr.ActiveFrom, Type: timestampType})
	}
	columns := sql.List{sql.Window{}.Whole(sql.CountAll)}
	for _, column := range shown {
		columns = append(columns, sql.ToText(sql.Ident(column.Name).Of(sql.Row), column.Type))
	}
	query := sql.Select{
		Columns: columns,
		From:    q.failing(),
		OrderBy: sql.List{temporal.ByName.Values(c.Unique), sql.Idents(t.Key).Of(sql.Row), temporal.From.Of(sql.Row)},
		Limit:   cmp.Or(scope.Samples, Samples),
	}
	return Violations{Query: g.render(query), Columns: shown}
}

// columns returns those of the checked table that the check reads.
func (c Check) columns() []*expr.Node {
	if c.References == nil {
		return expr.Columns(append([]*expr.Node{c.Assert}, c.Unique...)...)
	}
	isOthers := func(column *expr.Node) bool { return column.Table != c.Alias }
	return slices.DeleteFunc(expr.Columns(c.References.On), isOthers)
}

// checkQuery finds the rows that fail one check.
type checkQuery struct {
	Generator
	table *Table
	check Check
	scope CheckScope
	// names lists the table's key, and the other columns that the check reads.
	names []string
}

// failing returns those columns of the failing rows, with the instant from which they fail.
func (q checkQuery) failing() sql.Source {
	switch {
	case q.check.References != nil:
		return q.orphans()
	case q.check.Assert == nil:
		return q.duplicates()
	}
	// The assertion is never evaluated for a row outside the extent.
	fails := sql.OnlyIf(q.inExtent(), sql.Truth(sql.Not(temporal.ByName.All(q.check.Assert))))
	return sql.Named("failing", sql.Select{
		Columns: sql.List{sql.Idents(q.names), temporal.From},
		From:    q.changedRows(),
		Where:   sql.And{q.inExtent(), sql.Holds(fails)},
	})
}

func (q checkQuery) allRows() sql.Source {
	if q.scope.Draft != "" {
		return sql.Verbatim(q.scope.Draft)
	}
	return q.timeline(q.table.Address)
}

func (q checkQuery) changedRows() sql.Source {
	if q.scope.Journaled {
		return temporal.Journaled(q.Layout, q.table.Address, sql.Idents(q.names), q.Run)
	}
	return q.allRows()
}

func (q checkQuery) inExtent() sql.Condition {
	if q.check.Over == hclspec.History {
		return sql.Gt(temporal.To, sql.Instant(q.check.Since))
	}
	return sql.Eq(temporal.To, temporal.Forever)
}

// duplicates returns the rows that share their values with another at some instant of the extent. If only changed rows
// are checked, it looks at their values alone.
func (q checkQuery) duplicates() sql.Source {
	columns, values := sql.Idents(q.names), sql.Numbered("_cf_u", len(q.check.Unique))
	valued := func(rows sql.Source) sql.Source {
		return sql.Select{
			Columns: sql.List{columns, temporal.Period, temporal.ByName.Values(q.check.Unique).As(values)},
			From:    rows,
			Where:   q.inExtent(),
		}
	}
	reach, next := sql.Plain("_cf_reach"), sql.Plain("_cf_next")
	byValues := sql.Window{PartitionBy: values.Of(sql.Row), OrderBy: temporal.From}
	neighbours := sql.Select{
		Columns: sql.List{
			columns, temporal.Period,
			sql.As(byValues.Before(sql.Max(temporal.To)), reach),
			sql.As(byValues.Lead(temporal.From), next),
		},
		From: valued(q.allRows()),
	}
	if q.scope.Journaled {
		changed := sql.Select{Distinct: true, Columns: values, From: valued(q.changedRows())}
		neighbours.Joins = []sql.Join{{
			Table: changed,
			Alias: "s",
			On:    sql.AllEqual(values.Of(sql.Row), values.Of("s")),
		}}
	} else {
		neighbours.Where = noneIsNull(values.Values())
	}
	return sql.Named("failing", sql.Select{
		Columns: sql.List{columns, temporal.From},
		From:    sql.Named("neighbours", neighbours),
		Where:   sql.Or{sql.Gt(reach, temporal.From), sql.Lt(next, temporal.To)},
	})
}

func noneIsNull(values sql.Values) sql.And {
	all := make(sql.And, len(values))
	for i, value := range values {
		all[i] = sql.NotNull(value)
	}
	return all
}

// orphans returns the parts of rows that have no match, by an anti join of excerpts of both tables.
func (q checkQuery) orphans() sql.Source {
	t, c := q.table, q.check
	var referenced sql.Source = q.timeline(c.References.Table.Address)
	if c.References.Table.Address == t.Address {
		referenced = q.allRows()
	}
	mayFail := noneIsNull(temporal.ByName.Values(c.columns())) // As with a foreign key, NULL refers to nothing.
	if c.Over == hclspec.Current && !q.scope.Passed.IsZero() {
		// An older row keeps its match unless a referenced row has ended.
		passed, end := sql.Instant(q.scope.Passed), temporal.To.Of("o")
		ended := sql.Scalar(sql.Select{
			Columns: sql.CountAll,
			From:    referenced,
			Alias:   "o",
			Where:   sql.And{sql.Gt(end, passed), sql.Le(end, sql.Instant(q.scope.Through))},
		})
		mayFail = append(mayFail, sql.Or{sql.Gt(temporal.From, passed), sql.Gt(ended, sql.Int(0))})
	}

	checked := Input{Schema: t.Schema, Alias: c.Alias}
	antiJoin := &Table{
		Schema:   Schema{Columns: t.Pick(q.names), Key: t.Key},
		Operator: hclspec.Join,
		From:     checked,
		Joins:    []JoinStep{*c.References},
		Values:   checked.Refs(q.names),
	}
	return antiJoin.stage().Over(temporal.NewScript(q.Layout), func(scan *rel.Scan) sql.Source {
		if scan.Columns[0].Table == c.Alias {
			return q.excerpt(q.allRows(), scan, mayFail)
		}
		return q.excerpt(referenced, scan, nil)
	})
}

// excerpt clips the rows that meet a condition to the time for which references are checked.
func (q checkQuery) excerpt(rows sql.Source, scan *rel.Scan, where sql.Condition) sql.Source {
	first := q.scope.Through
	if q.check.Over == hclspec.History {
		first = slices.MaxFunc([]time.Time{q.check.Since, q.scope.Passed}, time.Time.Compare)
	}
	start, end := sql.Instant(first), sql.Instant(q.scope.Through.Add(time.Microsecond))
	period := sql.Values{temporal.Later(temporal.From, start), temporal.Earlier(temporal.To, end)}
	return sql.Select{
		Columns: sql.List{sql.Idents(scan.Columns.Names()), period.As(temporal.Period)},
		From:    rows,
		Where: sql.And{
			where,
			sql.Gt(temporal.To.Of(sql.Row), start),
			sql.Lt(temporal.From.Of(sql.Row), end),
			sql.Lt(start, end),
		},
	}
}
