package changelog

import (
	"slices"

	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Files may arrive in any order, so a log of files keeps a truncate, and a value that is only said to be unchanged, as
// they came. What they stand for is worked out whenever the log is read. A refresh does that for the keys with new
// entries; see excerpt.go.

// log returns the entries, each with its key and, unless it deletes, with all values that are known.
func (f Fold) log() sql.Source {
	if f.Seam != nil {
		return f.withImported()
	}
	if f.excerpted {
		return excerpt
	}
	return f.completed(f.asRead())
}

// asRead returns the captured entries with the values that they have by themselves.
func (f Fold) asRead() sql.Source { return f.withReadings(f.withoutReferences(f.folded())) }

// completed works out the truncates and the placeholders of entries.
func (f Fold) completed(log sql.Source) sql.Source {
	if f.Truncates {
		log = f.withTruncates(log)
	}
	for _, source := range f.Sources {
		if !source.Omits {
			continue
		}
		log = f.withUnchanged(log, source)
		if f.Positioned {
			log = f.withInherited(log, source)
		}
	}
	return log
}

// folded returns the entries as they are logged, through the last run that is read.
func (f Fold) folded() sql.Source {
	if f.Through == 0 {
		return f.Log
	}
	return sql.Rows(f.Log, sql.Le(run, sql.Int(f.Through)))
}

// storedKey returns the log's columns for the table's key.
func (f Fold) storedKey() sql.Columns {
	var key sql.Columns
	for _, source := range temporal.At(f.Sources, f.Positions(f.Key)) {
		key = append(key, stored(source.Name))
	}
	return key
}

// replacing lists the source's columns of an entry, with another value for one of them.
func (f Fold) replacing(replaced Source, value sql.Value) sql.List {
	columns := make(sql.List, len(f.Sources))
	for i, source := range f.Sources {
		columns[i] = source.value()
		if source.Name == replaced.Name {
			columns[i] = sql.As(value, stored(source.Name))
		}
	}
	return columns
}

// logOrder lists what orders a key's entries.
func (f Fold) logOrder() sql.List {
	if f.byPosition() {
		return sql.List{position, committed, file, arrival}
	}
	return sql.List{committed, sql.Sorted{Value: position, NullsFirst: true}, file, arrival}
}

// withTruncates turns each truncate into a delete of every key that has an entry before it. Such a delete counts as
// logged in the later of the two runs.
func (f Fold) withTruncates(log sql.Source) sql.Source {
	const truncate = "t"
	key := f.storedKey()
	var columns, deleted sql.List
	for _, source := range f.Sources {
		columns = append(columns, stored(source.Name))
		if slices.Contains(key, stored(source.Name)) {
			deleted = append(deleted, source.value())
		} else {
			deleted = append(deleted, sql.NullOf(source.Stored))
		}
	}
	comesBefore := sql.Holds(sql.Coalesce(
		sql.Truth(sql.Le(position.Of(sql.Row), position.Of(truncate))),
		sql.Truth(sql.Le(committed.Of(sql.Row), committed.Of(truncate)))))
	entries := sql.UnionAll{
		sql.Select{Columns: sql.List{columns, facts, op, run}, From: log, Where: isNot(op, state.Truncate)},
		sql.Select{
			Columns: sql.List{
				deleted, facts.Of(truncate), sql.Text(state.Delete),
				temporal.Later(run.Of(truncate), sql.Min(run.Of(sql.Row))),
			},
			From: log,
			Joins: []sql.Join{{
				Table: log,
				Alias: truncate,
				On:    sql.And{is(op.Of(truncate), state.Truncate), isNot(op.Of(sql.Row), state.Truncate), comesBefore},
			}},
			GroupBy: sql.List{key.Of(sql.Row), facts.Of(truncate), run.Of(truncate)},
		},
	}
	if f.imported == nil {
		return entries
	}
	// Each imported entry comes before each truncate. Only a build takes an import in, so its run does not matter.
	return append(entries, sql.Select{
		Columns: sql.List{deleted, facts.Of(truncate), sql.Text(state.Delete), run.Of(truncate)},
		From:    sql.Select{Distinct: true, Columns: key, From: f.imported},
		Joins:   []sql.Join{{Table: log, Alias: truncate, On: is(op.Of(truncate), state.Truncate)}},
	})
}

// anchor identifies the last entry of a key, up to this one, that gives a value.
var anchor = sql.Plain("_cf_anchor")

// withUnchanged gives a column its key's last value in place of the placeholder, if the key has had one since its last
// delete.
func (f Fold) withUnchanged(log sql.Source, source Source) sql.Source {
	value := source.value()
	isGiven := sql.IsDistinct(value, sql.Text(state.Unchanged))
	byKey := sql.Window{PartitionBy: f.storedKey(), OrderBy: f.logOrder()}
	anchored := sql.Select{Columns: sql.List{sql.All, sql.As(byKey.SoFar(sql.CountIf(isGiven)), anchor)}, From: log}

	byAnchor := sql.Window{PartitionBy: sql.List{f.storedKey(), anchor}, OrderBy: f.logOrder()}
	anchorHasNoValue := sql.IsNull(byAnchor.SoFar(sql.Max(sql.OnlyIf(sql.And{isGiven, hasValues}, sql.Int(1)))))
	filled := sql.If(sql.Or{isGiven, anchorHasNoValue}, value, byAnchor.SoFar(sql.Max(sql.OnlyIf(isGiven, value))))
	return sql.Select{Columns: sql.List{f.replacing(source, filled), facts, op, run}, From: anchored}
}

// A stretch is a key's entries from one delete to the next. It is known by the arrival of its first one with values.
var (
	stretch = sql.Plain("_cf_stretch")
	// place counts the entries with values within a stretch.
	place = sql.Plain("_cf_place")
	// parent is what an entry or a stretch has its value from.
	parent = sql.Plain("_cf_parent")
	// inherited is that value, and inheritedRun the last run that it depends on.
	inherited    = sql.Plain("_cf_value")
	inheritedRun = sql.Plain("_cf_run")
)

// withInherited fills the placeholders that are left where a row has changed its key. The row then has the value of
// the key that is deleted at the same position, which may in turn have it from another key. Each filled entry counts
// as logged in the last run that it depends on.
func (f Fold) withInherited(log sql.Source, source Source) sql.Source {
	stretches := f.stretches(log)
	links := f.links(stretches, source)
	found := &sql.With{Name: "found", Columns: sql.Columns{stretch, inherited, inheritedRun}}
	found.Query = sql.UnionAll{
		sql.Select{Columns: found.Columns, From: links, Where: sql.IsDistinct(inherited, sql.Text(state.Unchanged))},
		sql.Select{
			Columns: sql.List{
				stretch.Of(sql.Row), inherited.Of("p"),
				temporal.Later(inheritedRun.Of(sql.Row), inheritedRun.Of("p")),
			},
			From:  links,
			Joins: []sql.Join{{Table: found, Alias: "p", On: sql.Eq(stretch.Of("p"), parent.Of(sql.Row))}},
			Where: is(inherited.Of(sql.Row), state.Unchanged),
		},
	}
	unambiguous := sql.Select{
		Columns: sql.List{stretch, sql.As(sql.Max(inherited), inherited), sql.As(sql.Max(inheritedRun), inheritedRun)},
		From:    found,
		GroupBy: stretch,
		Having:  sql.Eq(sql.CountAll, sql.Int(1)),
	}
	inherits := sql.And{is(source.value(), state.Unchanged), sql.NotNull(stretch.Of("f"))}
	return sql.Select{
		Columns: sql.List{
			f.replacing(source, sql.If(inherits, inherited.Of("f"), source.value())),
			facts.Of(sql.Row), op.Of(sql.Row),
			sql.As(temporal.Later(run.Of(sql.Row), inheritedRun.Of("f")), run),
		},
		From: stretches,
		Joins: []sql.Join{{
			Left:  true,
			Table: unambiguous,
			Alias: "f",
			On:    sql.Eq(stretch.Of("f"), stretch.Of(sql.Row)),
		}},
	}
}

// stretches adds stretch and place to each entry.
func (f Fold) stretches(log sql.Source) sql.Source {
	deletes := sql.Plain("_cf_ends")
	byKey := sql.Window{PartitionBy: f.storedKey(), OrderBy: f.logOrder()}
	counted := sql.Select{
		Columns: sql.List{sql.All, sql.As(byKey.SoFar(sql.CountIf(sql.Not(hasValues))), deletes)},
		From:    log,
	}

	whole := sql.Window{PartitionBy: sql.List{f.storedKey(), deletes}}
	inOrder := sql.Window{PartitionBy: whole.PartitionBy, OrderBy: f.logOrder()}
	return sql.Named("stretches", sql.Select{
		Columns: sql.List{
			sql.All,
			sql.As(whole.Whole(sql.Min(sql.OnlyIf(hasValues, arrival))), stretch),
			sql.As(inOrder.SoFar(sql.CountIf(hasValues)), place),
		},
		From: counted,
	})
}

// links pairs each stretch that starts with a placeholder with the one that a delete ends at the same position.
func (f Fold) links(stretches sql.Source, source Source) sql.Source {
	const next = "n"
	value := stored(source.Name)
	byKey := sql.Window{PartitionBy: f.storedKey(), OrderBy: f.logOrder()}
	withPrevious := sql.Select{
		Columns: sql.List{
			op, position, committed,
			sql.As(byKey.Lag(value), inherited),
			sql.As(byKey.Lag(sql.OnlyIf(hasValues, stretch)), parent),
			sql.As(byKey.SoFar(sql.Max(run)), inheritedRun),
		},
		From: stretches,
	}
	moment := sql.Columns{position, committed}
	return sql.Named("links", sql.Select{
		Distinct: true,
		Columns:  sql.List{stretch.Of(next), sql.Columns{parent, inherited, inheritedRun}.Of(sql.Row)},
		From:     withPrevious,
		Joins: []sql.Join{{
			Table: stretches,
			Alias: next,
			On:    sql.And{sql.AllEqual(moment.Of(next), moment.Of(sql.Row)), is(value.Of(next), state.Unchanged)},
		}},
		Where: sql.And{
			sql.Not(hasValues),
			sql.Ne(parent.Of(sql.Row), stretch.Of(next)),
			sql.Eq(place.Of(next), sql.Int(1)),
		},
	})
}
