package temporal

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// aggregate gives each group's values between the instants at which its rows start or end. Counts and sums are running
// totals: a row adds its share at its start, and takes it away at its end. A min or a max goes through blocks.
type aggregate struct {
	grouping
	groups rel.Columns
	// groupValues reads the columns of the input, and names tells what the groups are called in SQL.
	groupValues []*expr.Node
	names       names
	// calls holds those that the output reads, and totals what they are computed from.
	calls  []rel.Definition
	totals *totals
}

func newAggregate(operator *rel.Aggregate, in input, out output) aggregate {
	a := aggregate{
		grouping:    newGrouping(in, operator.Groups, out),
		groups:      rel.Defined(operator.Groups),
		groupValues: rel.Values(operator.Groups),
		totals:      newTotals(),
	}
	a.names = namesOf(a.groups)
	read := rel.Defined(operator.Calls).ReadBy(out.expressions()...)
	for _, call := range operator.Calls {
		if read.Has(call.Column.ID) {
			a.calls = append(a.calls, call)
			a.totals.add(call.Value)
		}
	}
	return a
}

func (a aggregate) history(p pass) sql.Source {
	key := a.names.of(a.groups)
	rows := a.read(p, a.arguments())
	steps := a.steps(p, a.edges(rows))
	if len(a.totals.extremes()) == 0 {
		return a.rowsOf(a.spans(steps))
	}
	steps = numbered(steps, key)
	return a.rowsOf(a.spans(steps, instantNumber), sql.Join{
		Left:  true,
		Table: a.extremesAt(ranges(rows, steps, a.groups.Plain(), key), steps),
		Alias: "x",
		On:    sql.Eq(instantNumber.Of("x"), instantNumber.Of(sql.Row)),
	})
}

// arguments lists the groups and the totals' arguments of an input row.
func (a aggregate) arguments() sql.List {
	leaf := a.in.leaf()
	return sql.List{
		leaf.Values(a.groupValues).As(a.names.of(a.groups)),
		leaf.Values(a.totals.arguments).As(a.totals.argumentNames()),
	}
}

// spans returns each group's running totals from one step to the next, with more columns of the steps.
func (a aggregate) spans(steps sql.Source, more ...sql.Item) sql.Source {
	key := a.names.of(a.groups)
	byGroup := sql.Window{PartitionBy: key, OrderBy: instant}
	columns := sql.List{key, sql.As(instant, From), sql.As(sql.Coalesce(byGroup.Lead(instant), Forever), To)}
	for _, total := range a.totals.running() {
		columns = append(columns, sql.As(byGroup.SoFar(sql.Sum(total.name)), total.name))
	}
	return sql.Named("spans", sql.Select{Columns: append(columns, more...), From: steps})
}

// rowsOf returns the output for the spans in which a group exists.
func (a aggregate) rowsOf(spans sql.Source, joins ...sql.Join) sql.Source {
	exists := sql.Lt(From, Forever)
	if len(a.groups) > 0 {
		exists = sql.Gt(a.totals.rows().name, sql.Int(0))
	}
	return sql.Named("groups", sql.Select{
		Columns: sql.List{a.out.list(a.column), Period},
		From:    spans,
		Joins:   joins,
		Where:   a.out.where(a.column, exists),
	})
}

// column is the leaf for the operator's own columns.
func (a aggregate) column(column *expr.Node) sql.Value {
	if i := rel.Defined(a.calls).Index(column.ID); i >= 0 {
		return a.totals.value(a.calls[i].Value)
	}
	return a.names[column.ID].Of(sql.Row)
}

// edges returns what each row adds to the running totals at its start, and takes away at its end.
func (a aggregate) edges(rows sql.Source) sql.UnionAll {
	key, running := a.names.of(a.groups), a.totals.running()
	starts, ends := sql.List{key, sql.As(From, instant)}, sql.List{key, To}
	for _, total := range running {
		starts = append(starts, sql.As(total.share(), total.name))
		ends = append(ends, sql.Negate(total.share()))
	}
	ending := sql.Select{Columns: ends, From: rows}
	if len(a.totals.extremes()) == 0 { // Else the open end needs a number too.
		ending.Where = sql.Lt(To, Forever)
	}
	edges := sql.UnionAll{sql.Select{Columns: starts, From: rows}, ending}
	for i, total := range running {
		if total.op == expr.OpCountDistinct {
			changes := zeros(len(running))
			changes[i] = valueStep
			edges = append(edges, sql.Select{
				Columns: sql.List{key, instant, changes},
				From:    distinctSteps(rows, key, total.argument),
			})
		}
	}
	return edges
}

// steps returns how each running total changes at each instant of each group.
func (a aggregate) steps(p pass, edges sql.UnionAll) sql.Source {
	key, running := a.names.of(a.groups), a.totals.running()
	if len(key) == 0 { // The one group exists even without rows.
		start := Beginning
		if p.scope != nil {
			start = sql.Instant(p.scope.Earliest)
		}
		edges = append(edges, sql.Select{Columns: sql.List{start, zeros(len(running))}})
	}

	sums := sql.List{key, instant}
	var moves sql.Or
	for _, total := range running {
		change := sql.Sum(total.name.Of(sql.Row))
		sums = append(sums, sql.As(change, total.name))
		moves = append(moves, sql.Ne(change, sql.Int(0)))
	}
	steps := sql.Select{Columns: sums, From: sql.Named("edges", edges), GroupBy: sql.List{key, instant}}
	if len(key) > 0 && len(a.totals.extremes()) == 0 {
		steps.Having = moves
	}
	return sql.Named("steps", steps)
}

func zeros(count int) sql.Values { return slices.Repeat(sql.Values{sql.Int(0)}, count) }

var valueStep = sql.Plain("_cf_step")

// distinctSteps returns a valueStep of 1 where a value enters a group, and of -1 where its last row leaves.
func distinctSteps(rows sql.Source, key sql.Columns, value sql.Column) sql.Source {
	entering, change, count := sql.Plain("_cf_rows"), sql.Plain("_cf_change"), sql.Plain("_cf_count")
	edges := sql.Named("value_edges", sql.UnionAll{
		sql.Select{
			Columns: sql.List{key, value, sql.As(From, instant), sql.As(sql.Int(1), entering)},
			From:    rows,
			Where:   sql.NotNull(value),
		},
		sql.Select{
			Columns: sql.List{key, value, To, sql.Int(-1)},
			From:    rows,
			Where:   sql.And{sql.NotNull(value), sql.Lt(To, Forever)},
		},
	})
	byValue := sql.Window{PartitionBy: sql.List{key, value}, OrderBy: instant}
	counts := sql.Named("value_counts", sql.Select{
		Columns: sql.List{
			key, value, instant,
			sql.As(sql.Sum(entering), change),
			sql.As(byValue.SoFar(sql.Sum(sql.Sum(entering))), count),
		},
		From:    edges,
		GroupBy: sql.List{key, value, instant},
	})
	isAbsent, wasAbsent := sql.Eq(count, sql.Int(0)), sql.Eq(count, change)
	return sql.Named("value_steps", sql.Select{
		Columns: sql.List{key, instant, sql.As(sql.If(isAbsent, sql.Int(-1), sql.Int(1)), valueStep)},
		From:    counts,
		Where:   sql.Ne(sql.Truth(isAbsent), sql.Truth(wasAbsent)),
	})
}

// extremesAt returns each min and max by the number of the instant: first per block, then over an instant's blocks.
func (a aggregate) extremesAt(periods, instants sql.Source) sql.Source {
	var perBlock sql.List
	perInstant := sql.List{instantNumber.Of(sql.Row)}
	for _, total := range a.totals.extremes() {
		perBlock = append(perBlock, sql.As(sql.Extreme(total.op, total.argument, total.of), total.name))
		perInstant = append(perInstant, sql.As(sql.Extreme(total.op, total.name.Of("x"), total.of), total.name))
	}
	extremes := coveringBlocks(periods, instants, perBlock)
	extremes.Columns = perInstant
	return sql.Named("extremes", extremes)
}

// canonical holds if every total is a column of its own, so that no step of one goes unseen.
func (a aggregate) canonical() bool {
	return len(a.groups) > 0 && len(a.storedTotals()) == len(a.totals.list)
}

// storedTotals returns the column of the table for each running total that one holds exactly.
func (a aggregate) storedTotals() map[total]expr.Column {
	columns := map[total]expr.Column{}
	for _, call := range a.calls {
		column, isStored := a.out.holding(call.Column)
		if !isStored || !call.Value.Type.Exact() {
			continue
		}
		if total := a.totals.need(call.Value.Op, call.Value); !total.isExtreme() {
			columns[total] = column
		}
	}
	return columns
}
