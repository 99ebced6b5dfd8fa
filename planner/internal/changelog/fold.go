package changelog

import (
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Fold is the temporal.Method of a staging table. It turns each key's entries into that key's versions.
type Fold struct {
	temporal.Schema
	Log         sql.Source
	Granularity hclspec.Granularity
	// Sources holds the log's column for each of the table's.
	Sources []Source
	// Through, if not 0, is the last run whose entries are read.
	Through state.RunID

	// Positioned means that some file's entry has a position, and Unpositioned that some has none. With neither, commit
	// time and arrival give the order.
	Positioned   bool
	Unpositioned bool
	// LooseBefores, Late and Truncates are as in state.Shape.
	LooseBefores bool
	Late         bool
	Truncates    bool
	Abridged     state.Abridged
	// Seam is nil unless the log has an import.
	Seam *Seam
	// imported holds the imported entries where Log has been narrowed to the captured ones. Else it is nil.
	imported sql.Source
	// excerpted means that the completed entries are read from the excerpt.
	excerpted bool

	// Backdate moves the tick of Start, the log's first instant, to the beginning of time.
	Backdate bool
	Start    time.Time
	// OnlyLoad means that each entry is a version of its own.
	OnlyLoad bool
	// Unchecked means that no plan has checked the entries against the columns' types.
	Unchecked bool
}

// Source is the column of a log that a column of its table comes from.
type Source struct {
	Name   string
	Stored datatype.Type
	// Omits is as in state.LogColumn.
	Omits bool
	// Inferred means that its type in the table was inferred from text.
	Inferred bool
	// Retyped means that it is text in its database, where each text form is a value of its own, and has another type
	// in the table.
	Retyped bool
	// MayNotFit means that a value may not fit the column's type in the table.
	MayNotFit bool
	// Reading is nil unless some of its values are read from a regional notation.
	Reading *Reading
}

// value is the column in the log's entry that a statement calls sql.Row.
func (s Source) value() sql.Column { return stored(s.Name).Of(sql.Row) }

// The columns of a typed entry, besides the table's.
var (
	exists        = sql.Plain("_cf_exists")
	entryTime     = sql.Plain("_cf_time")
	entryPosition = sql.Plain("_cf_position")
	entryFile     = sql.Plain("_cf_file")
	entryArrival  = sql.Plain("_cf_arrival")
	// start is the position from which a key in scope must be folded again.
	start = sql.Plain("_cf_start")
)

// Table returns the staging table.
func (f Fold) Table() temporal.Table {
	return temporal.Table{Schema: f.Schema, Incremental: hclspec.ByKeyAndTime, Method: f}
}

// Build implements temporal.Method.
func (f Fold) Build(s *temporal.Script) sql.Source {
	f.guardUnchanged(s)
	f.guardTypes(s, 0)
	f.guardKeyForms(s, 0)
	return f.Versions()
}

// Versions is Build without its guards, and so without steps.
func (f Fold) Versions() sql.Source {
	entries := sql.Named("entries", f.entries(f.log()))
	if !f.OnlyLoad || f.Seam != nil {
		return f.versions(f.states(entries, nil))
	}
	period := sql.Values{f.tick(entryTime), temporal.Forever}.As(temporal.Period)
	return sql.Named("versions", sql.Select{Columns: sql.List{f.Idents(), period}, From: entries})
}

// Parts implements temporal.Method.
func (f Fold) Parts() []temporal.Part { return []temporal.Part{f} }

// IncrementalKey implements temporal.Part.
func (f Fold) IncrementalKey() []string { return f.Key }

// Owns implements temporal.Part.
func (Fold) Owns() sql.Condition { return nil }

// Affected implements temporal.Part. Where positions give the order, each key also gets its start.
func (f Fold) Affected(s *temporal.Script, behind temporal.Behind) sql.Query {
	consumed := behind[f.Address]
	f.guardKeyForms(s, consumed)
	f = f.captured() // An import is only ever taken in by a build.
	if f.needsCompletion() {
		f.storeExcerpt(s, consumed)
		f.excerpted = true
	}
	f.guardUnchanged(s)
	if f.Unchecked {
		f.guardTypes(s, consumed)
	}
	key := f.KeyIdents()
	fresh := sql.Named("fresh", sql.Select{
		Columns: sql.List{f.key().As(key), committed.Of(sql.Row), position.Of(sql.Row)},
		From:    f.log(),
		Where:   sql.Gt(run.Of(sql.Row), sql.Int(consumed)),
	})
	if f.byPosition() {
		return f.affectedByPosition(s, fresh)
	}
	cut := f.tick(sql.Min(committed))
	if f.Positioned { // Two orders interleave, so only the key's whole log tells.
		cut = temporal.Beginning
	}
	return sql.Select{Columns: sql.List{key, sql.As(cut, temporal.Cut)}, From: fresh, GroupBy: key}
}

// byPosition reports whether each entry has a position, which then gives the order.
func (f Fold) byPosition() bool { return f.Positioned && !f.Unpositioned }

// affectedByPosition minds that a late entry can move the entries after it to a later time, so their times count too.
func (f Fold) affectedByPosition(s *temporal.Script, fresh sql.Source) sql.Query {
	const scope = temporal.ScopeAlias
	key, ownPosition, ownTime := f.KeyIdents(), position.Of(sql.Row), committed.Of(sql.Row)
	sameKey := sql.Same(f.Pick(f.Key), f.key(), key.Of(scope))

	first := s.Store(temporal.Seek, "first", sql.Select{
		Columns: sql.List{key, sql.As(sql.Min(position), start)},
		From:    fresh,
		GroupBy: key,
	})
	leastStart := s.Least(temporal.TextBound, start, first)
	cuts := s.Store(temporal.Seek, "cuts", sql.Select{
		Columns: sql.List{key.Of(scope), sql.As(f.tick(sql.Min(ownTime)), temporal.Cut)},
		From:    f.log(),
		Joins:   []sql.Join{{Table: first, Alias: scope, On: sql.And{sameKey, sql.Ge(ownPosition, start.Of(scope))}}},
		Where:   sql.Ge(ownPosition, leastStart),
		GroupBy: key.Of(scope),
	})
	leastCut := s.Least(temporal.TimeBound, temporal.Cut, cuts)
	cut := temporal.Cut.Of(scope)
	return sql.Select{
		Columns: sql.List{key.Of(scope), cut, sql.As(sql.Min(ownPosition), start)},
		From:    f.log(),
		Joins:   []sql.Join{{Table: cuts, Alias: scope, On: sql.And{sameKey, sql.Ge(f.tick(ownTime), cut)}}},
		Where:   sql.Gt(ownTime, sql.TickBefore(leastCut, f.Granularity)),
		GroupBy: sql.List{key.Of(scope), cut},
	}
}

// Recompute implements temporal.Part.
func (f Fold) Recompute(s *temporal.Script, scope *temporal.Scope, kept sql.Source) sql.Source {
	ownPosition, ownTime := position.Of(sql.Row), committed.Of(sql.Row)
	cut := temporal.Cut.Of(temporal.ScopeAlias)
	matches := scope.Narrow(f.key()).Matches
	if !f.readsImport(scope.Earliest) {
		f = f.captured()
		f.excerpted = f.needsCompletion()
	}
	query := f.entries(f.log(), cut)
	switch {
	case !f.Positioned:
		matches = append(matches, sql.Ge(f.tick(ownTime), cut))
		if scope.Earliest.After(temporal.Start) {
			query.Where = sql.Ge(ownTime, sql.Instant(scope.Earliest.Add(-f.Granularity.Tick())))
		}
	case f.byPosition() && f.Seam == nil: // Imported entries have no position.
		matches = append(matches, sql.Ge(ownPosition, start.Of(temporal.ScopeAlias)))
		query.Where = sql.Ge(ownPosition, s.Least(temporal.TextBound, start, scope.Table))
	}
	query.Joins = []sql.Join{{Table: scope.Table, Alias: temporal.ScopeAlias, On: matches}}

	states := f.states(s.Store(temporal.Read, "entries", query), temporal.Cut)
	states.Where = sql.And{states.Where, sql.Ge(temporal.From, temporal.Cut)}
	return f.versions(sql.UnionAll{
		states,
		sql.Select{Columns: sql.List{f.Idents(), sql.True, temporal.From}, From: kept},
	})
}

// values returns the table's columns, typed, from an entry of the log. A delete gives only its key.
func (f Fold) values() sql.Values {
	values := make(sql.Values, len(f.Columns))
	for i, column := range f.Columns {
		source := f.Sources[i]
		var value sql.Value = source.value()
		if source.Stored != column.Type && !slices.Contains(f.Key, column.Name) {
			value = sql.OnlyIf(hasValues, value) // It stands within the cast, which may else come first.
		}
		values[i] = sql.Retype(value, source.Stored, column.Type)
	}
	return values
}

// key returns the table's key, typed, from an entry of the log.
func (f Fold) key() sql.Values { return temporal.At(f.values(), f.Positions(f.Key)) }

// tick returns the instant from which a change with this commit time holds.
func (f Fold) tick(time sql.Value) sql.Value {
	tick := sql.CeilTime(time, f.Granularity)
	if !f.Backdate {
		return tick
	}
	return sql.If(sql.Le(time, sql.Instant(f.Granularity.Ceil(f.Start))), temporal.Beginning, tick)
}

// entries selects the typed entries of a log, with more columns.
func (f Fold) entries(log sql.Source, more ...sql.Item) sql.Select {
	logged := sql.Columns{committed, position, file, arrival}.Of(sql.Row)
	if f.Seam != nil {
		more = append(more, sql.As(precedenceOf(), precedence))
	}
	return sql.Select{
		Columns: sql.List{
			temporal.Outputs(f.Columns, f.values()),
			sql.As(sql.Truth(hasValues), exists),
			logged.Values().As(sql.Columns{entryTime, entryPosition, entryFile, entryArrival}),
			sql.List(more),
		},
		From: f.withoutLooseBefores(log),
	}
}

// withoutLooseBefores leaves out each before-image without a position whose key has an update at its time. Only the
// order of rows would put it before that update.
func (f Fold) withoutLooseBefores(log sql.Source) sql.Source {
	if !f.LooseBefores {
		return log
	}
	updates := sql.Plain("_cf_updates")
	sameInstant := sql.Window{PartitionBy: sql.List{f.key(), committed.Of(sql.Row)}}
	counted := sql.Select{
		Columns: sql.List{sql.All, sql.As(sameInstant.Whole(sql.CountIf(is(op.Of(sql.Row), state.Update))), updates)},
		From:    log,
	}
	return sql.Rows(counted, sql.Or{isNot(op, state.Before), sql.NotNull(position), sql.Eq(updates, sql.Int(0))})
}

// ordered is typed entries, with what it takes to go through those of a key.
type ordered struct {
	entries sql.Source
	byKey   sql.Window
	// effective is the time at which an entry takes effect.
	effective sql.Value
}

// inOrder returns typed entries with their order. Of their other columns, at least the carried ones stay.
func (f Fold) inOrder(entries sql.Source, carried sql.Item) ordered {
	order := sql.List{entryTime, entryArrival}
	if f.Late && (f.Positioned || f.Unpositioned) { // Else the arrival is enough, and sorting by text takes longer.
		order = sql.List{entryTime, entryFile, entryArrival}
	}
	var first sql.List
	if f.Seam != nil {
		first = sql.List{precedence}
	}
	byKey := sql.Window{PartitionBy: f.KeyIdents(), OrderBy: sql.List{first, order}}
	if !f.Positioned {
		return ordered{entries: entries, byKey: byKey, effective: entryTime}
	}
	// The position decides the order, and time never goes back along it.
	byKey.OrderBy = sql.List{first, entryPosition, order}
	if f.byPosition() {
		return ordered{entries: entries, byKey: byKey, effective: byKey.SoFar(sql.Max(entryTime))}
	}
	// Entries without a position fall in by their times.
	ownTime := sql.Plain("_cf_own_time")
	byKind := sql.Window{
		PartitionBy: sql.List{f.KeyIdents(), sql.Truth(sql.IsNull(entryPosition))},
		OrderBy:     byKey.OrderBy,
	}
	timed := sql.Named("timed", sql.Select{
		Columns: sql.List{
			carried, first, entryPosition, entryFile, entryArrival,
			sql.As(entryTime, ownTime),
			sql.As(byKind.SoFar(sql.Max(entryTime)), entryTime),
		},
		From: entries,
	})
	byKey.OrderBy = sql.List{
		first, entryTime, sql.Sorted{Value: entryPosition, NullsFirst: true}, ownTime, entryFile, entryArrival,
	}
	return ordered{entries: timed, byKey: byKey, effective: entryTime}
}

// states selects each key's last entry of each tick: its columns, whether it exists, and from when. The query's
// condition can read one more column of the entries.
func (f Fold) states(entries sql.Source, more sql.Item) sql.Select {
	carried := sql.List{f.Idents(), exists, more}
	in := f.inOrder(entries, carried)
	next := sql.Plain("_cf_next")
	ticks := sql.Named("ticks", sql.Select{
		Columns: sql.List{carried, sql.As(f.tick(in.effective), temporal.From), sql.As(in.byKey.Lead(entryTime), next)},
		From:    in.entries,
	})
	var nextTick sql.Value = next // A time after one tick is in a later one, so it needs no rounding.
	if f.Backdate {
		nextTick = f.tick(next)
	}
	return sql.Select{
		Columns: sql.List{f.Idents(), exists, temporal.From},
		From:    ticks,
		Where:   sql.Or{sql.IsNull(next), sql.Gt(nextTick, temporal.From)},
	}
}

// versions turns states into a canonical timeline.
func (f Fold) versions(states sql.Query) sql.Source {
	existed, differs := sql.Plain("_cf_existed"), sql.Plain("_cf_differs")
	state := sql.List{f.Idents(), exists, temporal.From}
	byKey := sql.Window{PartitionBy: f.KeyIdents(), OrderBy: temporal.From}
	compared := sql.Named("compared", sql.Select{
		Columns: sql.List{state, sql.As(byKey.Lag(exists), existed), sql.As(sql.Truth(f.Differs(byKey)), differs)},
		From:    sql.Named("last_in_tick", states),
	})
	periods := sql.Named("periods", sql.Select{
		Columns: sql.List{state, sql.As(sql.Coalesce(byKey.Lead(temporal.From), temporal.Forever), temporal.To)},
		From:    compared,
		Where:   sql.Or{sql.IsDistinct(existed, exists), sql.And{sql.Holds(exists), sql.Holds(differs)}},
	})
	return sql.Named("versions", sql.Select{
		Columns: sql.List{f.Idents(), temporal.Period},
		From:    periods,
		Where:   sql.Holds(exists),
	})
}

// Population counts the open rows that a database's staging table will have once it has consumed its log. Of the log
// it reads only what is new.
func (f Fold) Population(timeline sql.Source, consumed state.RunID) sql.Query {
	key := f.KeyIdents()
	newestFirst := sql.Window{
		PartitionBy: f.key(),
		OrderBy:     sql.List{sql.Descending(committed.Of(sql.Row)), sql.Descending(arrival.Of(sql.Row))},
	}
	fresh := sql.Named("fresh", sql.Select{
		Columns: sql.List{f.key().As(key), op.Of(sql.Row), sql.As(newestFirst.RowNumber(), rank)},
		From:    f.Log,
		Where:   sql.Gt(run.Of(sql.Row), sql.Int(consumed)),
	})
	isTouched := sql.Among{
		Key:   f.Pick(f.Key),
		Outer: key.Of(sql.Row).Values(),
		Inner: key.Of("f").Values(),
		Table: fresh,
		Alias: "f",
	}
	count := func(from sql.Source, where ...sql.Condition) sql.Value {
		return sql.Scalar(sql.Select{Columns: sql.CountAll, From: from, Where: sql.And(where)})
	}
	return sql.Select{Columns: sql.Add(
		count(fresh, sql.Eq(rank, sql.Int(1)), hasValues),
		count(timeline, sql.Eq(temporal.To, temporal.Forever), sql.Not(isTouched)))}
}
