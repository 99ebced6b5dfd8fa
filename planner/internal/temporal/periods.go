package temporal

import (
	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// This file has the operations on periods that several operators need. Each sorts its rows once or twice.

var (
	previousEnd = sql.Plain("_cf_previous_to")
	lastEnd     = sql.Plain("_cf_last_to")
	// reach is the latest end among the earlier periods of a partition.
	reach = sql.Plain("_cf_reach")
)

// coalesce merges the touching periods of a key that have equal values.
func (s Schema) coalesce(rows sql.Source) sql.Source {
	differs := sql.Plain("_cf_differs")
	byKey := sql.Window{PartitionBy: s.KeyIdents(), OrderBy: From}
	marked := sql.Named("marked", sql.Select{
		Columns: sql.List{
			s.Idents(), From,
			sql.As(byKey.Lag(To), previousEnd),
			sql.As(byKey.Last(To), lastEnd),
			sql.As(sql.Truth(s.Differs(byKey)), differs),
		},
		From: rows,
	})
	// Of each run of equal rows the first stays. It ends where the row before the next run did.
	return sql.Named("coalesced", sql.Select{
		Columns: sql.List{s.Idents(), From, sql.As(sql.Coalesce(byKey.Lead(previousEnd), lastEnd), To)},
		From:    marked,
		Where:   sql.Or{sql.IsNull(previousEnd), sql.Lt(previousEnd, From), sql.Holds(differs)},
	})
}

// mergePeriods makes one row of each partition's periods that overlap or touch.
func mergePeriods(rows sql.Source, partition, carried sql.Item) sql.Source {
	byStart := sql.Window{PartitionBy: partition, OrderBy: From}
	reached := sql.Named("reach", sql.Select{
		Columns: sql.List{
			carried, From,
			sql.As(byStart.Before(sql.Max(To)), reach),
			sql.As(byStart.Whole(sql.Max(To)), lastEnd),
		},
		From: rows,
	})
	return sql.Named("merged", sql.Select{
		Columns: sql.List{carried, From, sql.As(sql.Coalesce(byStart.Lead(reach), lastEnd), To)},
		From:    reached,
		Where:   sql.Or{sql.IsNull(reach), sql.Lt(reach, From)},
	})
}

// gaps returns the time from start on that no period of a partition covers. Each partition must hold an empty period
// at the instant where it ends.
func gaps(rows sql.Source, partition, carried sql.Item, start sql.Value) sql.Source {
	until := sql.Plain("_cf_until")
	byStart := sql.Window{PartitionBy: partition, OrderBy: From}
	reached := sql.Named("reach", sql.Select{
		Columns: sql.List{
			carried,
			sql.As(From, until),
			sql.As(sql.Coalesce(byStart.Before(sql.Max(To)), start), reach),
		},
		From: rows,
	})
	return sql.Named("gaps", sql.Select{
		Columns: sql.List{carried, sql.As(reach, From), sql.As(until, To)},
		From:    reached,
		Where:   sql.Lt(reach, until),
	})
}

// guardUniqueKey adds a step that fails if two of the rows share their key at an instant. It returns the rows, stored.
func (s Schema) guardUniqueKey(script *Script, rows sql.Source) sql.Source {
	rows = script.Store(Scratch, "unchecked", sql.Rows(rows))
	key := s.KeyIdents()
	byKey := sql.Window{PartitionBy: key, OrderBy: From}
	message := sql.Values{
		sql.Text("the key is not unique: at "),
		Shown(From, datatype.Of(datatype.Timestamp)),
		sql.Text(" several rows have"),
	}
	for i, column := range s.Pick(s.Key) {
		message = append(message, sql.Text(" "+column.Name+"="), Shown(key[i], column.Type))
	}
	script.Guard(Failure{
		From:    sql.Select{Columns: sql.List{key, From, sql.As(byKey.Lag(To), previousEnd)}, From: rows},
		Where:   sql.Gt(previousEnd, From),
		OrderBy: sql.List{key, From},
		Message: append(message,
			sql.Text("; add to key the columns that tell them apart, or tighten the conditions of its joins")),
	})
	return rows
}
