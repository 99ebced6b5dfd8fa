package timeline

import (
	"time"

	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// The queries of this file need no temporary table. All but Population return the first keys that are at fault, as
// text: the number of all such keys, what is wrong, from when on, and the key's columns.

var (
	fault   = sql.Plain("_cf_fault")
	faultAt = sql.Plain("_cf_at")
)

// faults writes such a query, given rows with the key's columns, fault and faultAt.
func (g Generator) faults(rows sql.Source, key []expr.Column, limit int) string {
	names, rank := temporal.Schema{Columns: key}.Idents(), sql.Plain("_cf_rank")
	byKey := sql.Window{PartitionBy: names, OrderBy: sql.List{faultAt, fault}}
	columns := sql.List{sql.Window{}.Whole(sql.CountAll), fault, sql.ToText(faultAt, timestampType)}
	for i, column := range key {
		columns = append(columns, sql.ToText(names[i].Of(sql.Row), column.Type))
	}
	return g.render(sql.Select{
		Columns: columns,
		From: sql.Named("faults",
			sql.Select{Columns: sql.List{sql.All, sql.As(byKey.RowNumber(), rank)}, From: rows}),
		Where:   sql.Eq(rank, sql.Int(1)),
		OrderBy: sql.List{sql.NullsLast(names.Of(sql.Row)), faultAt.Of(sql.Row)},
		Limit:   limit,
	})
}

// NonCanonical finds the keys whose periods are empty, overlap, or touch with equal values. It uses no operator.
func (g Generator) NonCanonical(s Schema, limit int) string {
	schema, from, to := temporal.Schema(s), temporal.From, temporal.To
	byKey := sql.Window{PartitionBy: schema.KeyIdents(), OrderBy: temporal.Period}
	isEmpty := sql.Or{sql.IsNull(from), sql.IsNull(to), sql.Ge(from, to)}
	overlaps := sql.Gt(byKey.Before(sql.Max(to)), from)
	repeats := sql.And{sql.Eq(byKey.Lag(to), from), sql.Not(schema.Differs(byKey))}
	verdict := sql.Case{Branches: []sql.Branch{
		{When: isEmpty, Then: sql.Text("a period is empty")},
		{When: overlaps, Then: sql.Text("two versions overlap")},
		{When: repeats, Then: sql.Text("two equal versions touch")},
	}}
	judged := sql.Named("judged", sql.Select{
		Columns: sql.List{schema.KeyIdents(), sql.As(from, faultAt), sql.As(verdict, fault)},
		From:    g.timeline(s.Address),
	})
	return g.faults(sql.Rows(judged, sql.NotNull(fault)), s.Pick(s.Key), limit)
}

// Deviations computes a table again, and finds the keys whose stored versions are others. It shares nothing with the
// scope, the splice and the journal. It takes a staging table's log through the run that it has consumed, and a
// serving table's inputs before an instant.
func (g Generator) Deviations(t *Table, consumed state.RunID, before time.Time, limit int) string {
	var recomputed sql.Source
	if t.Fold != nil {
		fold := g.fold(t)
		fold.Through = consumed
		recomputed = fold.Versions()
	} else {
		recomputed = t.stage().CanonicalOver(temporal.NewScript(g.Layout), func(scan *rel.Scan) sql.Source {
			return clipped(g.timeline(scan.Table), scan.Columns.Names(), before)
		})
	}

	stored, wanted := sql.Plain("_cf_stored"), sql.Plain("_cf_wanted")
	zero, one := sql.Int(0), sql.Int(1)
	version, key := sql.List{sql.Idents(t.Names()), temporal.Period}, sql.Idents(t.Key)
	both := sql.Named("both", sql.UnionAll{
		sql.Select{
			Columns: sql.List{version, sql.As(one, stored), sql.As(zero, wanted)},
			From:    clipped(g.timeline(t.Address), t.Names(), before),
		},
		sql.Select{Columns: sql.List{version, zero, one}, From: clipped(recomputed, t.Names(), before)},
	})
	excess, copies := sql.Plain("_cf_excess"), sql.Plain("_cf_copies")
	unequal := sql.Named("unequal", sql.Select{
		Columns: sql.List{
			key, temporal.From,
			sql.As(sql.Subtract(sql.Sum(stored), sql.Sum(wanted)), excess),
			sql.As(sql.Sum(stored), copies),
		},
		From:    both,
		GroupBy: version,
		Having:  sql.Ne(sql.Sum(stored), sql.Sum(wanted)),
	})
	verdict := sql.Case{
		Branches: []sql.Branch{
			{When: sql.Gt(sql.Max(copies), one), Then: sql.Text("a version is duplicated")},
			{When: sql.Lt(sql.Max(excess), zero), Then: sql.Text("a version is missing")},
			{When: sql.Gt(sql.Min(excess), zero), Then: sql.Text("a version is extra")},
		},
		Else: sql.Text("a version has other values or another period"),
	}
	deviating := sql.Named("deviating", sql.Select{
		Columns: sql.List{key, sql.As(sql.Min(temporal.From), faultAt), sql.As(verdict, fault)},
		From:    unequal,
		GroupBy: key,
		Having:  sql.Gt(sql.CountAll, zero),
	})
	return g.faults(deviating, t.Pick(t.Key), limit)
}

// clipped returns the part of a timeline before an instant.
func clipped(rows sql.Source, names []string, before time.Time) sql.Source {
	if !before.Before(Forever) {
		return rows
	}
	end := sql.Instant(before)
	return sql.Select{
		Columns: sql.List{sql.Idents(names), temporal.From, sql.As(temporal.Earlier(temporal.To, end), temporal.To)},
		From:    rows,
		Where:   sql.Lt(temporal.From, end),
	}
}

// Disagreements finds the keys whose rows in a snapshot are not their last ones in the log. Its keys are the log's.
func (w LogWriter) Disagreements(at time.Time, limit int) string {
	var key []expr.Column
	for _, name := range w.writer.Log.Key {
		column, _ := w.writer.Log.Column(name)
		key = append(key, expr.Column{Name: state.LogColumnName(name), Type: column.Stored})
	}
	rows := sql.Select{
		Columns: sql.List{sql.All, sql.As(sql.Instant(at), faultAt)},
		From:    w.writer.Disagreements(fault),
	}
	return w.g.faults(rows, key, limit)
}

// Population counts the open rows that a database's staging table will have once it has consumed its log. Of the log
// it reads only what is new.
func (g Generator) Population(t *Table, consumed state.RunID) string {
	return g.render(g.fold(t).Population(g.timeline(t.Address), consumed))
}
