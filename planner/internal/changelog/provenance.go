package changelog

import (
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
)

// Tick is a key of a staging table at an instant. Key has nil for NULL.
type Tick struct {
	Key sql.Values
	At  time.Time
}

func (t Tick) matches(key sql.Values) sql.And {
	all := make(sql.And, len(key))
	for i, own := range key {
		if t.Key[i] == nil {
			all[i] = sql.IsNull(own)
		} else {
			all[i] = sql.Eq(own, t.Key[i])
		}
	}
	return all
}

// Provenance finds the last few entries that take effect at each of the ticks, in their order. Each row has the index
// of its tick, and then the entry's operation, commit time, position, run, origin, file and row.
func (f Fold) Provenance(ticks []Tick, positions datatype.Type, few int) sql.Query {
	var (
		ownOp     = sql.Plain("_cf_op")
		ownTime   = sql.Plain("_cf_committed")
		ownRun    = sql.Plain("_cf_run")
		ownOrigin = sql.Plain("_cf_origin")
		ownRow    = sql.Plain("_cf_row")
		tick      = sql.Plain("_cf_tick")
		index     = sql.Plain("_cf_owner")
	)
	logged := sql.Columns{op, committed, run, origin, fileRow}.Of(sql.Row)
	carried := sql.Columns{ownOp, ownTime, ownRun, ownOrigin, ownRow}
	entries := sql.Named("entries", f.entries(f.near(ticks), logged.Values().As(carried)))
	in := f.inOrder(entries, sql.List{f.KeyIdents(), carried})
	timed := sql.Named("effective", sql.Select{
		Columns: sql.List{sql.All, sql.As(f.tick(in.effective), tick), sql.As(in.byKey.RowNumber(), place)},
		From:    in.entries,
	})

	var whose sql.Case
	for i, wanted := range ticks {
		isIt := sql.And{wanted.matches(f.KeyIdents().Of(sql.Row).Values()), sql.Eq(tick, sql.Instant(wanted.At))}
		whose.Branches = append(whose.Branches, sql.Branch{When: isIt, Then: sql.Int(i)})
	}
	lastFirst := sql.Window{PartitionBy: index, OrderBy: sql.Descending(place)}
	ranked := sql.Named("ranked", sql.Select{
		Columns: sql.List{sql.All, sql.As(lastFirst.RowNumber(), rank)},
		From:    sql.Named("owned", sql.Select{Columns: sql.List{sql.All, sql.As(whose, index)}, From: timed}),
		Where:   sql.NotNull(index),
	})
	return sql.Select{
		Columns: sql.List{
			index, ownOp, sql.ToText(ownTime, timestampType), sql.ToText(entryPosition, positions),
			ownRun, ownOrigin, entryFile, ownRow,
		},
		From:    ranked,
		Where:   sql.Le(rank, sql.Int(few)),
		OrderBy: place,
	}
}

// near returns the log's entries that can have a part in one of the ticks.
func (f Fold) near(ticks []Tick) sql.Source {
	var isNear sql.Or
	for _, tick := range ticks {
		matches := tick.matches(f.key())
		if !f.Positioned && tick.At.After(temporal.Start) { // No entry takes effect later than its own time.
			tickStart := sql.Instant(tick.At.Add(-f.Granularity.Tick()))
			matches = append(matches, sql.Between(committed.Of(sql.Row), tickStart, sql.Instant(tick.At)))
		}
		isNear = append(isNear, matches)
	}
	isFolded := sql.Le(run.Of(sql.Row), sql.Int(f.Through))
	var filter sql.Condition = sql.And{isFolded, isNear}
	if f.Unchecked { // An entry that was not folded may not fit the key's type.
		filter = sql.Holds(sql.OnlyIf(isFolded, sql.Truth(isNear)))
	}
	return sql.Named("wanted", sql.Rows(f.log(), filter))
}
