package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
)

// This file checks a SQL table against the user's own text. DuckDB runs that on the inputs' rows at an instant, so the
// check shares nothing with the compiler.

const (
	// sandbox is an empty database, in which the names of the query mean the rows at the instant.
	sandbox = "cf_verify"
	// answer holds what the query gives.
	answer sql.Temporary = "cf_answer"
)

// textCheck is the check of one table.
type textCheck struct {
	*Auditor
	generator timeline.Generator
	// stages ends with the table itself.
	stages []*timeline.Table
}

func (c textCheck) table() *timeline.Table { return c.stages[len(c.stages)-1] }

func (c textCheck) run(ctx context.Context) Finding {
	f := Finding{Table: c.table().Address, Check: QueryText, Verdict: Agrees}
	if dialect.WarehouseOf(c.Layout.Dialect) != hclspec.DuckDB {
		f.Verdict = Skipped
		f.Detail = "the query is written in DuckDB's SQL, which this warehouse does not run"
		return f
	}
	instants, err := c.instants(ctx)
	for _, at := range instants {
		if err != nil || f.Verdict == Differs {
			break
		}
		err = c.compare(ctx, at, &f)
	}
	if err != nil {
		f.Verdict = Failed
		f.Detail = err.Error()
	}
	return f
}

// instants returns the last one that the table has taken in, and the starts of its first and its middle version.
func (c textCheck) instants(ctx context.Context) ([]time.Time, error) {
	before := timeline.Forever
	for _, stage := range c.stages {
		if earliest := stage.Backlog(c.State, c.generator.Granularity).Earliest(); earliest.Before(before) {
			before = earliest
		}
	}
	if !before.After(timeline.Beginning) {
		return nil, nil
	}
	instants := []time.Time{before.Add(-time.Microsecond)}
	timestamp := datatype.Of(datatype.Timestamp)
	starts := sql.Select{
		Columns: sql.List{
			sql.ToText(sql.Min(activeFrom), timestamp),
			sql.ToText(sql.Call("QUANTILE_DISC", activeFrom, sql.Divide(sql.Int(1), sql.Int(2))), timestamp),
		},
		From:  c.timeline(Table{c.table().Schema}),
		Where: sql.And{sql.Gt(activeFrom, sql.Instant(timeline.Beginning)), sql.Lt(activeFrom, sql.Instant(before))},
	}
	err := c.Rows(ctx, c.render(starts), func(row Row) error {
		if row[0].Valid {
			instants = append(instants, instantOf(row[0]), instantOf(row[1]))
		}
		return nil
	})
	return slices.CompactFunc(instants, time.Time.Equal), err
}

// compare adds the outcome at one instant to a finding.
func (c textCheck) compare(ctx context.Context, at time.Time, f *Finding) (err error) {
	when := "at " + datatype.FormatTime(at)
	if at.Year() == timeline.Forever.Year() {
		when = "now"
	}
	skip := func(reason string) {
		f.Verdict = Skipped
		f.Detail = when + " " + reason
	}
	defer func() { err = errors.Join(err, c.exec(ctx, "DROP TABLE IF EXISTS "+string(answer))) }()
	refusal, err := c.evaluate(ctx, at)
	if refusal != nil {
		reason, _, _ := strings.Cut(refusal.Error(), "\n")
		skip("DuckDB does not run the query by itself: " + reason)
	}
	if err != nil || refusal != nil {
		return err
	}
	differing, err := c.count(ctx, c.render(c.differences(at)))
	if err != nil || differing == 0 {
		return err
	}
	excuse, err := c.excuse(ctx, at)
	if excuse != "" {
		skip("DuckDB gives other rows, but " + excuse)
		return err
	}
	f.Verdict = Differs
	f.Detail = fmt.Sprintf("%s the table and the query's own result differ in %s", when, diag.Count(differing, "row"))
	return c.addExample(ctx, at, f)
}

func (c textCheck) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.Conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// count returns the number that a query gives, or 0 if it has no row.
func (c textCheck) count(ctx context.Context, query string) (count int64, err error) {
	err = c.Rows(ctx, query, func(row Row) error {
		count = number(row[0])
		return nil
	})
	return count, err
}

// evaluate fills the table answer. The refusal is an error of the user's text.
func (c textCheck) evaluate(ctx context.Context, at time.Time) (refusal, err error) {
	d, query := c.Layout.Dialect, c.table().Query
	var home string
	err = c.Rows(ctx, "SELECT current_database()", func(row Row) error {
		home = d.Ident(row[0].String)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var names, definitions, arguments []string
	for _, column := range expr.Visible(c.table().Columns) {
		names = append(names, d.Ident(column.Name))
		definitions = append(definitions, d.Ident(column.Name)+" "+d.TypeName(column.Type))
	}
	for _, name := range slices.Sorted(maps.Keys(query.Parameters)) {
		arguments = append(arguments, d.Ident(name)+" := "+query.Parameters[name])
	}
	execute := "EXECUTE cf_query"
	if arguments != nil {
		execute += "(" + strings.Join(arguments, ", ") + ")"
	}

	defer func() {
		err = errors.Join(err, c.exec(context.WithoutCancel(ctx), "USE "+home, "DETACH DATABASE IF EXISTS "+sandbox,
			"RESET error_on_division_by_zero", "RESET ieee_floating_point_ops"))
	}()
	err = c.exec(ctx, slices.Concat(
		[]string{
			"CREATE TEMPORARY TABLE " + string(answer) + " (" + strings.Join(definitions, ", ") + ")",
			"ATTACH ':memory:' AS " + sandbox,
			"USE " + sandbox,
			"CREATE SCHEMA staging",
			"CREATE SCHEMA serving",
			"SET error_on_division_by_zero = false",
			"SET ieee_floating_point_ops = false",
		},
		c.views(home, at), c.clock(at))...)
	if err != nil {
		return nil, err
	}
	columns := strings.Join(names, ", ")
	insert := "PREPARE cf_query AS INSERT INTO " + string(answer) + " (" + columns + ")\n" + query.Text
	return c.exec(ctx, insert, execute), ctx.Err()
}

// views gives each name of the query its table's rows at an instant, bare and in both layers.
func (c textCheck) views(home string, at time.Time) (statements []string) {
	d := c.Layout.Dialect
	for _, in := range c.table().Query.Tables {
		var columns sql.List
		for _, column := range expr.Visible(in.Columns) {
			var value sql.Value = sql.Ident(column.Name)
			if column.Type.Kind == datatype.Null { // It is stored as text, but can meet any type.
				value = sql.Null
			}
			columns = append(columns, sql.As(value, sql.Ident(column.Name)))
		}
		stored := sql.Verbatim(home + "." + c.Layout.Quote(c.Layout.Timeline(in.Address)))
		rows := c.render(sql.Select{Columns: columns, From: stored, Where: timeline.ActiveAt(at)})
		for _, schema := range []string{"main", "staging", "serving"} {
			statements = append(statements, "CREATE VIEW "+schema+"."+d.Ident(in.Alias)+" AS "+rows)
		}
	}
	return statements
}

// clock makes current_date and today() give the date of an instant.
func (c textCheck) clock(at time.Time) (statements []string) {
	i := slices.IndexFunc(c.stages, func(t *timeline.Table) bool { return t.Calendar != nil })
	if i < 0 {
		return nil
	}
	calendar := c.stages[i].Calendar
	date := calendar.DateAt(at, calendar.Days(c.State, c.generator.Granularity)).Format(time.DateOnly)
	for _, name := range []string{`"current_date"`, "today"} {
		statements = append(statements, "CREATE MACRO "+name+"() AS DATE '"+date+"'")
	}
	return statements
}

// side is 1 for a row of the table, and -1 for one of the answer.
var side = sql.Plain("_cf_side")

func idents(columns []expr.Column) sql.Columns {
	return sql.Idents(timeline.Schema{Columns: columns}.Names())
}

// columns divides the visible ones.
func (c textCheck) columns() (exact, doubles []expr.Column) {
	for _, column := range expr.Visible(c.table().Columns) {
		if column.Type.Kind == datatype.Double {
			doubles = append(doubles, column)
		} else {
			exact = append(exact, column)
		}
	}
	return exact, doubles
}

func (c textCheck) bothSides(at time.Time) sql.Source {
	columns := idents(expr.Visible(c.table().Columns))
	return sql.Named("both", sql.UnionAll{
		sql.Select{
			Columns: sql.List{columns, sql.As(sql.Int(1), side)},
			From:    c.timeline(Table{c.table().Schema}),
			Where:   timeline.ActiveAt(at),
		},
		sql.Select{Columns: sql.List{columns, sql.Int(-1)}, From: answer},
	})
}

// addExample names the first row that one side has more often, if they differ in more than doubles.
func (c textCheck) addExample(ctx context.Context, at time.Time, f *Finding) error {
	exact, _ := c.columns()
	first := sql.Select{
		Columns: sql.List{sql.ToText(sql.Sum(side), datatype.Of(datatype.Bigint)), texts(exact)},
		From:    c.bothSides(at),
		GroupBy: idents(exact).Of(sql.Row),
		Having:  sql.Ne(sql.Sum(side), sql.Int(0)),
		OrderBy: idents(exact).Of(sql.Row),
		Limit:   1,
	}
	return c.Rows(ctx, c.render(first), func(row Row) error {
		verb := "lacks"
		if number(row[0]) > 0 {
			verb = "should not have"
		}
		values := Pairs(timeline.Schema{Columns: exact}.Names(), row[1:])
		f.Detail += fmt.Sprintf("; the table %s a row with %s", verb, strings.Join(values, " "))
		return nil
	})
}

// differences counts the rows of the table and of the answer that the other lacks. Doubles need to agree only in nine
// digits, so they are compared apart from the other columns.
func (c textCheck) differences(at time.Time) sql.Query {
	exact, doubles := c.columns()
	both := c.bothSides(at)
	excess := sql.Plain("_cf_excess")
	counts := sql.UnionAll{
		sql.Select{Columns: sql.As(sql.Call("ABS", sql.Sum(side)), excess), From: both, GroupBy: idents(exact)},
	}
	// Among the rows that agree in the other columns, the nth value of a column on one side must be near the nth on the
	// other. Each column is sorted by itself, since a last digit could swap two rows in a common order.
	for _, value := range idents(doubles) {
		place := sql.Plain("_cf_place")
		sorted := sql.Window{PartitionBy: sql.List{idents(exact), side}, OrderBy: value}
		low, high := sql.Min(value), sql.Max(value)
		size := sql.Call("GREATEST", sql.Call("ABS", low), sql.Call("ABS", high), sql.Int(1))
		isFar := sql.Gt(sql.Multiply(sql.Subtract(high, low), sql.Int(1_000_000_000)), size)
		isInfinite := sql.Not(sql.Holds(sql.Call("ISFINITE", size)))
		counts = append(counts, sql.Select{
			Columns: sql.Int(1),
			From:    sql.Select{Columns: sql.List{sql.All, sql.As(sorted.RowNumber(), place)}, From: both},
			GroupBy: sql.List{idents(exact), place},
			Having: sql.And{
				sql.Eq(sql.CountAll, sql.Int(2)),
				sql.Or{sql.Eq(sql.Count(value), sql.Int(1)), sql.And{sql.Ne(low, high), sql.Or{isFar, isInfinite}}},
			},
		})
	}
	total := sql.Cast(sql.Coalesce(sql.Sum(excess), sql.Int(0)), datatype.Of(datatype.Bigint))
	return sql.Select{Columns: total, From: counts}
}

// excuse tells why SQL allows more than one result at an instant. It is empty if it does not.
func (c textCheck) excuse(ctx context.Context, at time.Time) (string, error) {
	var adds, decides bool
	for _, stage := range c.stages {
		rounding := stage.Rounding()
		adds = adds || rounding.Adds
		decides = decides || adds && rounding.Decides
		for _, query := range c.generator.Ties(stage, at) {
			if tied, err := c.count(ctx, query); err != nil {
				return "", err
			} else if tied > 0 {
				return "rows tie in an order of the query, so that more than one result is right", nil
			}
		}
	}
	if decides {
		return "the query rounds or compares a computed double, whose last digits depend on the method", nil
	}
	return "", nil
}
