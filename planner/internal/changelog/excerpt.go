package changelog

import (
	"slices"

	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// To complete a key's entries takes all of them, but as a rule no other key's. So a refresh picks out those of the keys
// with new entries, and completes them once. That scans the log, and sorts only the excerpt.

const excerptName = "excerpt"

// excerpt holds the completed entries of at least all keys that the new entries can affect.
var excerpt = temporal.Stored(excerptName)

func (f Fold) needsCompletion() bool {
	return f.Truncates || slices.ContainsFunc(f.Sources, func(source Source) bool { return source.Omits })
}

// storeExcerpt adds the steps that fill the excerpt. It takes the whole log if the new entries reach other keys.
func (f Fold) storeExcerpt(s *temporal.Script, consumed state.RunID) {
	log, key := f.asRead(), f.KeyIdents()
	isNew, isTruncate := sql.Gt(run.Of(sql.Row), sql.Int(consumed)), is(op.Of(sql.Row), state.Truncate)
	hasNewEntry := sql.Among{
		Key:   f.Pick(f.Key),
		Outer: f.key(),
		Inner: key.Of("k").Values(),
		Table: sql.Select{Columns: f.key().As(key), From: log, Where: sql.And{isNew, sql.Not(isTruncate)}},
		Alias: "k",
	}
	picked := s.Store(temporal.Scratch, "picked", sql.UnionAll{
		sql.Select{Columns: f.entryColumns(), From: log, Where: sql.And{sql.Not(isTruncate), hasNewEntry}},
		sql.Select{Columns: f.entryColumns(), From: log, Where: isTruncate},
	})

	reachOthers := sql.UnionAll{sql.Select{Columns: op, From: picked, Where: sql.And{isNew, isTruncate}}}
	if f.Positioned && f.omits(sql.Row) != nil {
		others := sql.Rows(log, sql.Not(isTruncate), sql.Not(hasNewEntry))
		truncates := sql.Rows(picked, isTruncate)
		reachOthers = append(reachOthers, f.handOvers(picked, others), f.handOvers(picked, truncates))
	}
	entries := s.Shortcut(sql.Rows(reachOthers), picked, func() sql.Source { return log })
	s.Store(temporal.Scratch, excerptName, sql.Select{Columns: f.entryColumns(), From: f.completed(entries)})
}

// omits holds for an entry with a placeholder. It is nil if no column can have one.
func (f Fold) omits(alias string) sql.Or {
	var some sql.Or
	for _, source := range f.Sources {
		if source.Omits {
			some = append(some, is(stored(source.Name).Of(alias), state.Unchanged))
		}
	}
	return some
}

// handOvers has a row for each pair of entries that may be a change of key, of which the one with a placeholder would
// take its value from the one that ends; see Fold.withInherited.
func (f Fold) handOvers(some, others sql.Source) sql.Select {
	const other = "o"
	moment := sql.Columns{position, committed}
	ends := func(alias string) sql.Condition {
		return sql.Not(sql.OneOf(op.Of(alias), sql.Text(state.Insert), sql.Text(state.Update)))
	}
	return sql.Select{
		Columns: op.Of(sql.Row),
		From:    some,
		Joins:   []sql.Join{{Table: others, Alias: other, On: sql.AllEqual(moment.Of(other), moment.Of(sql.Row))}},
		Where:   sql.Or{sql.And{ends(sql.Row), f.omits(other)}, sql.And{f.omits(sql.Row), ends(other)}},
	}
}
