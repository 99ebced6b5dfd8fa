package importer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/instants"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// The columns that a history table's rows get on their way to being entries.
var (
	// readStart and readEnd are the period's columns in UTC, and NULL where they cannot be read.
	readStart = sql.Plain("_read_start")
	readEnd   = sql.Plain("_read_end")
	// start and end are the period as a timeline has it.
	start = sql.Plain("_start")
	end   = sql.Plain("_end")
	// isDelete marks a row that stands for a delete, and is no version. It is NULL where that cannot be read.
	isDelete = sql.Plain("_is_delete")
	// These tell of the key's versions before and after.
	previousEnd = sql.Plain("_previous_end")
	nextStart   = sql.Plain("_next_start")

	beginning = sql.Instant(timeline.Beginning)
	forever   = sql.Instant(timeline.Forever)
)

const correctTheRows = "Correct those rows, or leave them out, as a query can."

// convertPeriods checks the rows of a history table, and returns its entries: one at each version's start, and a
// delete at each end that no version follows.
func (i *importing) convertPeriods(ctx context.Context, settled sql.Source) (sql.Query, error) {
	dated := i.withPeriods(settled)
	rows, err := i.store(ctx, "rows",
		sql.Select{Columns: sql.List{i.values(nil), file, fileRow, start, end, isDelete}, From: dated})
	if err != nil {
		return nil, err
	}
	// The periods as they are written are read again only for a message, or to look for daylight saving.
	var unsound int64
	isUnsound := sql.Or{sql.IsNull(start), sql.IsNull(end), sql.Lt(end, start), sql.IsNull(isDelete)}
	count := sql.Select{Columns: sql.CountAll, From: rows, Where: isUnsound}
	if err := i.Scan(ctx, sql.Render(duck, count), &unsound); err != nil {
		return nil, err
	}
	if unsound > 0 || i.clock(i.layout.from).HasLocalTimes() {
		if err := i.checkPeriods(ctx, dated); err != nil {
			return nil, err
		}
	}
	if err := i.settleTypes(ctx, rows, sql.Not(sql.Holds(isDelete))); err != nil {
		return nil, err
	}
	versions, err := i.store(ctx, "versions", i.versions(rows))
	if err != nil {
		return nil, err
	}
	if err := i.checkOverlaps(ctx, rows, versions); err != nil {
		return nil, err
	}

	origin := sql.List{file, fileRow}
	if i.spec.Table != "" {
		origin[0] = sql.As(sql.Coalesce(file, sql.Text(i.spec.Table)), file)
	}
	operation := sql.If(i.meet(previousEnd, start), sql.Text(state.Update), sql.Text(state.Insert))
	return sql.UnionAll{
		sql.Select{
			Columns: sql.List{i.values(nil), sql.As(operation, op), sql.As(start, committed), origin},
			From:    versions,
		},
		sql.Select{
			Columns: sql.List{i.values(sql.Or{}), sql.Text(state.Delete), end, origin},
			From:    versions,
			Where:   sql.And{sql.Lt(end, forever), sql.Or{sql.IsNull(nextStart), sql.Not(i.meet(end, nextStart))}},
		},
	}, nil
}

func interval(d time.Duration) sql.Value {
	return sql.Call("to_microseconds", sql.Int(d.Microseconds()))
}

// meet holds where a version starts as another ends. An end that is written early may also be cut to that precision.
func (i *importing) meet(end, start sql.Value) sql.Condition {
	if i.layout.early == 0 {
		return sql.Eq(end, start)
	}
	slack := interval(i.layout.early)
	return sql.And{sql.Ge(start, sql.Subtract(end, slack)), sql.Lt(start, sql.Add(end, slack))}
}

// clock returns how to read one of the period's columns.
func (i *importing) clock(name string) instants.Column {
	c := i.column(name)
	return instants.Column{SQL: c.Name, Type: c.Type, Zone: i.zone, Unit: i.spec.Format.TimeUnit}
}

// text returns a column's value as text, in lower case and without spaces around it. It is empty for NULL.
func (i *importing) text(name string) sql.Value {
	c := i.column(name)
	return sql.Coalesce(sql.Call("lower", sql.Call("trim", sql.ToText(sql.Plain(c.Name), c.Type))), sql.Text(""))
}

// withPeriods adds to each row its period, and whether it stands for a delete.
func (i *importing) withPeriods(rows sql.Source) sql.Query {
	read := sql.Select{
		Columns: sql.List{
			sql.All,
			sql.As(sql.Verbatim(i.clock(i.layout.from).UTC()), readStart),
			sql.As(sql.Verbatim(i.clock(i.layout.to).UTC()), readEnd),
		},
		From: rows,
	}
	// A day's margin covers the first and the last date in any time zone.
	firstDay := sql.Instant(timeline.Beginning.AddDate(0, 0, 1))
	lastYear := sql.Instant(timeline.Forever.AddDate(-1, 0, 0))
	isEndless := sql.Call("regexp_matches", i.text(i.layout.to), sql.Text(`^(infinity$|\d{5,}-|$)`))
	starts := sql.Case{Branches: []sql.Branch{
		{When: sql.Lt(readStart, firstDay), Then: beginning},
		{When: sql.NotNull(readStart), Then: readStart},
		{When: sql.Eq(i.text(i.layout.from), sql.Text("-infinity")), Then: beginning},
	}}
	ends := sql.Case{Branches: []sql.Branch{
		{When: sql.Ge(readEnd, lastYear), Then: forever},
		{When: sql.NotNull(readEnd), Then: sql.Add(readEnd, interval(i.layout.early))},
		{When: sql.Holds(isEndless), Then: forever},
	}}
	var isUnclear sql.Or
	for _, name := range i.flags() {
		isUnclear = append(isUnclear, i.isUnclear(name))
	}
	deletes := sql.OnlyIf(sql.Not(isUnclear), sql.Truth(i.deletes()))
	return sql.Select{
		Columns: sql.List{sql.All, sql.As(starts, start), sql.As(ends, end), sql.As(deletes, isDelete)},
		From:    read,
	}
}

// flags lists those of the layout that the import has.
func (i *importing) flags() []string {
	return slices.DeleteFunc(i.shape.Names(), func(name string) bool { return !slices.Contains(i.layout.flags, name) })
}

// says holds where a column has one of some words, which are in lower case.
func (i *importing) says(name string, words []string) sql.Condition {
	var texts sql.Values
	for _, word := range words {
		texts = append(texts, sql.Text(word))
	}
	return sql.OneOf(i.text(name), texts...)
}

// deletes holds for the rows that stand for a delete.
func (i *importing) deletes() (some sql.Or) {
	for _, name := range i.flags() {
		words := trueWords
		if name == mergeAction {
			words = deleteActions
		}
		some = append(some, i.says(name, words))
	}
	return some
}

// isUnclear holds where a flag is neither true nor false. An action can have any other code.
func (i *importing) isUnclear(flag string) sql.Condition {
	if flag == mergeAction {
		return sql.Or{}
	}
	return sql.Not(i.says(flag, slices.Concat(trueWords, falseWords)))
}

// checkPeriods refuses the rows whose period or flag is none, and warns of times that could be either of two.
func (i *importing) checkPeriods(ctx context.Context, rows sql.Source) error {
	written := func(name string) sql.Value {
		c := i.column(name)
		return sql.Concat(sql.Text(name+" is "), shown(sql.Plain(c.Name), c.Type))
	}
	isVersion := sql.Not(sql.Holds(isDelete))
	faults := []fault{{
		summary: "End before its start",
		rows:    rows,
		where:   sql.And{isVersion, sql.Lt(end, start)},
		what:    sql.Concat(written(i.layout.from), sql.Text(", and "), written(i.layout.to)),
		remedy:  correctTheRows,
	}}
	for _, name := range i.flags() {
		faults = append(faults, fault{
			summary: "Unreadable delete flag",
			rows:    rows,
			where:   i.isUnclear(name),
			what:    written(name),
			remedy:  "Write true for a row that stands for a delete, and false or nothing for a version.",
		})
	}
	edges := []struct {
		name           string
		read, adjusted sql.Column
	}{{i.layout.from, readStart, start}, {i.layout.to, readEnd, end}}
	for _, edge := range edges {
		faults = append(faults, fault{
			summary: "Unreadable period",
			rows:    rows,
			where:   sql.IsNull(edge.adjusted),
			what:    written(edge.name),
			remedy: "Write 2024-01-31 10:00:00, with a fraction and an offset such as +01:00 if need be; or name " +
				`its form with format { date_format = "DD/MM/YYYY" }, or a number's unit with time_unit. ` +
				"Only an end may be NULL.",
		})
		clock, utc := i.clock(edge.name), sql.RenderItem(duck, edge.read)
		if !clock.HasLocalTimes() {
			continue
		}
		among := func(condition string) sql.Condition {
			isReal := sql.And{sql.Gt(edge.adjusted, beginning), sql.Lt(edge.adjusted, forever)}
			return sql.Holds(sql.OnlyIf(isReal, sql.Verbatim(condition)))
		}
		faults = append(faults, fault{
			summary: "Time does not exist",
			rows:    rows,
			where:   among(clock.IsSkipped(utc)),
			what:    written(edge.name),
			remedy:  fmt.Sprintf("That falls in the hour that clocks in %s skip. Check the import's timezone.", i.zone),
		})
		ambiguous, err := i.find(ctx, fault{
			summary: "Ambiguous time",
			rows:    rows,
			where:   among(clock.IsRepeated(utc)),
			what:    written(edge.name),
			remedy: fmt.Sprintf("That falls in the hour that clocks in %s repeat, and is read as the second pass. "+
				"Export times in UTC or with an offset to be exact.", i.zone),
		})
		if err != nil {
			return err
		}
		if ambiguous != nil {
			ambiguous.Severity = hcl.DiagWarning
			i.warnings = append(i.warnings, ambiguous)
		}
	}
	return i.refuse(ctx, faults...)
}

// versions returns the rows that hold at some instant, with what each needs to know of its neighbours.
func (i *importing) versions(rows sql.Source) sql.Query {
	byKey := sql.Window{PartitionBy: i.key(), OrderBy: start}
	return sql.Select{
		Columns: sql.List{
			i.values(nil), file, fileRow, start, end,
			sql.As(byKey.Lag(end), previousEnd),
			sql.As(byKey.Lead(start), nextStart),
		},
		From:  rows,
		Where: sql.And{sql.Not(sql.Holds(isDelete)), sql.Lt(start, end)},
	}
}

// checkOverlaps refuses a key that has two rows at one instant, or a row while it is deleted.
func (i *importing) checkOverlaps(ctx context.Context, rows, versions sql.Source) error {
	period := sql.Concat(sql.Text("its version from "), shownTime(start), sql.If(sql.Eq(end, forever),
		sql.Text(" has no end"), sql.Concat(sql.Text(" lasts until "), shownTime(end))))
	faults := []fault{{
		summary: "Duplicate key",
		rows:    i.withTwins(versions),
		what:    period,
		remedy: fmt.Sprintf("A key can have one row at an instant, and these start together. %s "+
			"If they are different rows, the key of %s lacks a column.", correctTheRows, i.Block.Address()),
	}, {
		summary: "Overlapping periods",
		rows:    versions,
		where:   sql.And{sql.Gt(nextStart, start), sql.Lt(nextStart, end), sql.Not(i.meet(end, nextStart))},
		what:    sql.Concat(period, sql.Text(", but the next starts at "), shownTime(nextStart)),
		remedy:  "A key can have one row at an instant. " + correctTheRows,
	}}
	if i.deletes() != nil {
		faults = append(faults, fault{
			summary: "Overlapping periods",
			rows:    i.withDeletes(rows, versions),
			where:   sql.Not(i.meet(end, deletedAt)),
			what:    sql.Concat(period, sql.Text(", but another row deletes it at "), shownTime(deletedAt)),
			remedy:  "A version must end where its row is deleted. " + correctTheRows,
		})
	}
	return i.refuse(ctx, faults...)
}

// deletedAt is the start of a row that stands for a delete.
var deletedAt = sql.Plain("_deleted_at")

// withDeletes returns the versions within which a delete of their key lies, with its time.
func (i *importing) withDeletes(rows, versions sql.Source) sql.Source {
	key := sql.Numbered("_key", len(i.key()))
	deletes := sql.Select{
		Columns: sql.List{i.key().As(key), sql.As(start, deletedAt)},
		From:    rows,
		Where:   sql.Holds(isDelete),
	}
	within := sql.And{i.hasKey(key), sql.Lt(start, deletedAt), sql.Lt(deletedAt, end)}
	return sql.Select{
		Columns: sql.List{sql.All, deletedAt},
		From:    versions,
		Joins:   []sql.Join{{Table: deletes, Alias: "d", On: within}},
	}
}

// withTwins returns the versions that start together with another of their key.
func (i *importing) withTwins(versions sql.Source) sql.Source {
	key := sql.Numbered("_key", len(i.key()))
	shared := sql.Select{
		Columns: sql.List{i.key().As(key), sql.As(start, sharedStart)},
		From:    versions,
		Where:   sql.Eq(nextStart, start),
	}
	return sql.Rows(versions, sql.Exists(shared, "t", sql.And{i.hasKey(key), sql.Eq(start, sharedStart)}))
}

var sharedStart = sql.Plain("_shared_start")

// hasKey holds where a row's key is in these columns.
func (i *importing) hasKey(columns sql.Columns) (all sql.And) {
	for n, value := range i.key() {
		all = append(all, sql.NotDistinct(value, columns[n]))
	}
	return all
}
