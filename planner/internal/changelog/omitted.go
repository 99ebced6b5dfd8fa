package changelog

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
)

// A database may leave a long value out of an update that has not changed it. This file fills such values in.
//
// A row with a large text and a busy counter would fill its log with copies of that text, though a timeline shows only
// the last entry of each tick. The other entries get a reference in place of the copy; see state.Abridged.

// longestCopied is the most characters that every entry gets a copy of.
const longestCopied = 16 << 10

var (
	omittedArrival = sql.Plain("arrival")
	omittedName    = sql.Plain("name")
	omittedMoved   = sql.Plain("moved")
	// root is the arrival of the entry that has the value.
	root = sql.Plain("_cf_root")
)

// Omissions lists the values that a source has left out of the run's entries. None of them is NULL. An entry that has
// moved to another key takes them from the entry before it, which deletes the old key and is listed too. Any other
// entry takes them from its key's last one.
func (w Writer) Omissions() Workspace {
	return w.workspace("omitted", []expr.Column{
		{Name: "arrival", Type: bigintType},
		{Name: "name", Type: textType},
		{Name: "moved", Type: datatype.Of(datatype.Boolean)},
	})
}

// Fill completes one column's Omissions, by its first three statements in turn.
type Fill struct {
	// Abridge gives a reference to the entries that can do without a copy of a long value.
	Abridge sql.Statement
	// Insert logs the others again with their values, and Delete takes out what that replaces. An UPDATE would hold all
	// those values in memory.
	Insert, Delete sql.Statement
	// Guard finds an entry whose value the log does not have.
	Guard sql.Statement
	// Discard deletes all such entries.
	Discard sql.Statement
}

// Fill returns the statements for one column. The log's record must have the marker of its references.
func (w Writer) Fill(column string) Fill {
	value := stored(column)
	isUnfilled := sql.And{
		w.inRun(), hasValues, sql.IsNull(value.Of(sql.Row)),
		sql.In(arrival.Of(sql.Row), sql.Select{Columns: omittedArrival, From: w.omitted(column), Alias: "o"}),
	}

	names := temporal.Schema{Columns: Columns(w.Log.Shape)}.Idents()
	values := names.Of(sql.Row)
	values[slices.Index(names, value)] = value.Of("o")
	originals := sql.Select{
		Columns: sql.List{arrival, value},
		From:    w.table(),
		Where:   sql.And{hasValues, sql.NotNull(value)},
	}
	filled := sql.Select{
		Columns: values,
		From:    w.table(),
		Joins: []sql.Join{
			{Table: w.roots(column), Alias: "x", On: sql.Eq(arrival.Of("x"), arrival.Of(sql.Row))},
			{Table: originals, Alias: "o", On: sql.Eq(arrival.Of("o"), root.Of("x"))},
		},
		Where: isUnfilled,
	}
	isLoggedTwice := sql.In(arrival.Of(sql.Row), sql.Select{
		Columns: arrival,
		From:    w.table(),
		Alias:   "l",
		Where:   sql.Eq(run.Of("l"), sql.Int(w.Run)),
		GroupBy: arrival,
		Having:  sql.Gt(sql.CountAll, sql.Int(1)),
	})
	// What was erased stays so until the source sends it again.
	isUnseen := sql.And{isUnfilled, sql.Not(w.isErased(nil))}
	unseen := temporal.Failure{From: w.table(), Where: isUnseen, OrderBy: arrival.Of(sql.Row), Message: sql.Values{
		sql.Text("an update of the row with"),
		w.shownKey(),
		sql.Text(fmt.Sprintf(" left out the unchanged value of %q, and the log has never seen it", column)),
		sql.Text("; apply with -resync " + w.Address.String()),
	}}
	return Fill{
		Abridge: w.abridge(column),
		Insert:  sql.Insert{Table: w.table(), Columns: names, Rows: filled},
		Delete:  sql.Delete{Table: w.table(), Where: sql.And{isUnfilled, isLoggedTwice}},
		Guard:   unseen.Query(),
		Discard: sql.Delete{Table: w.table(), Where: isUnfilled},
	}
}

// omitted lists the arrivals of the entries that lack a column's value, and whether they have moved.
func (w Writer) omitted(column string) sql.Source {
	return sql.Select{
		Columns: sql.List{omittedArrival, omittedMoved},
		From:    w.Omissions().table(),
		Where:   is(omittedName, column),
	}
}

// roots pairs the arrival of each such entry with its root. It recurses only where a row changes its key.
func (w Writer) roots(column string) sql.Source {
	log, own := w.keyed(), arrival.Of(sql.Row)
	omitted := sql.Join{Table: w.omitted(column), Alias: "o", On: sql.Eq(omittedArrival.Of("o"), own)}
	keys := sql.Named("keys", sql.Select{
		Distinct: true,
		Columns:  log.key.Of(sql.Row),
		From:     w.table(),
		Joins:    []sql.Join{omitted},
		Where:    w.inRun(),
	})

	omitted.Left = true
	isAnchor := sql.Or{sql.IsNull(omittedArrival.Of("o")), sql.Holds(omittedMoved.Of("o"))}
	byKey := sql.Window{PartitionBy: log.key.Of(sql.Row), OrderBy: own}
	entries := sql.Named("entries", sql.Select{
		Columns: sql.List{own, omittedMoved.Of("o"), sql.As(byKey.SoFar(sql.Max(sql.OnlyIf(isAnchor, own))), anchor)},
		From:    w.captured(),
		Joins:   []sql.Join{{Table: keys, Alias: "k", On: log.sameKey("k")}, omitted},
	})
	links := sql.Named("links", sql.Select{
		Columns: sql.List{
			arrival,
			sql.As(sql.If(sql.Holds(omittedMoved), sql.Subtract(arrival, sql.Int(1)), anchor), parent),
		},
		From:  entries,
		Where: sql.NotNull(omittedMoved),
	})

	isParent := sql.Eq(arrival.Of("p"), parent.Of(sql.Row))
	roots := &sql.With{Name: "roots", Columns: sql.Columns{arrival, root}}
	roots.Query = sql.UnionAll{
		sql.Select{Columns: sql.List{arrival, parent}, From: links, Where: sql.Not(sql.Exists(links, "p", isParent))},
		sql.Select{
			Columns: sql.List{own, root.Of("p")},
			From:    links,
			Joins:   []sql.Join{{Table: roots, Alias: "p", On: isParent}},
		},
	}
	return roots
}

// abridge gives a reference to each entry that lacks a long value, and is followed by another within its tick.
func (w Writer) abridge(column string) sql.Statement {
	value, next := stored(column), sql.Plain("_cf_next")
	byKey := sql.Window{PartitionBy: w.keyed().key, OrderBy: arrival}
	withNext := sql.Named("next", sql.Select{
		Columns: sql.List{arrival, committed, sql.As(byKey.Lead(committed), next)},
		From:    w.table(),
		Where:   w.inRun(),
	})
	isLong := sql.Gt(sql.Call("LENGTH", value), sql.Int(longestCopied))
	longValues := sql.Select{Columns: arrival, From: w.table(), Where: sql.And{hasValues, isLong}}
	found := sql.Select{
		Columns: sql.Columns{arrival, root}.Of(sql.Row),
		From:    w.roots(column),
		Joins: []sql.Join{
			{Table: withNext, Alias: "n", On: sql.Eq(arrival.Of("n"), arrival.Of(sql.Row))},
			{Table: longValues, Alias: "v", On: sql.Eq(arrival.Of("v"), root.Of(sql.Row))},
		},
		Where: sql.Eq(sql.CeilTime(committed.Of("n"), w.Granularity), sql.CeilTime(next.Of("n"), w.Granularity)),
	}
	return sql.Update{
		Table: w.table(),
		Set:   sql.Columns{value},
		To:    sql.Concat(sql.Text(w.Log.Abridged.Marker), sql.ToText(root.Of(sql.Other), bigintType)),
		From:  found,
		Where: sql.And{w.inRun(), hasValues, sql.Eq(arrival.Of(sql.Row), arrival.Of(sql.Other))},
	}
}

// withoutReferences returns a log that has none. They are followed only if a finer tick has brought them to light.
func (f Fold) withoutReferences(log sql.Source) sql.Source {
	if len(f.Abridged.Columns) == 0 {
		return log
	}
	marker := f.Abridged.Marker
	var columns sql.List
	var joins []sql.Join
	for i, source := range f.Sources {
		value := source.value()
		if !slices.Contains(f.Abridged.Columns, source.Name) {
			columns = append(columns, value)
			continue
		}
		isReference := sql.Eq(sql.Call("SUBSTR", value, sql.Int(1), sql.Int(len(marker))), sql.Text(marker))
		original := sql.Null
		if f.Granularity.Tick() < f.Abridged.Tick {
			alias := fmt.Sprint("o", i)
			referred := sql.Cast(sql.Call("SUBSTR", value, sql.Int(len(marker)+1)), bigintType)
			joins = append(joins, sql.Join{
				Left:  true,
				Table: log,
				Alias: alias,
				On:    sql.Eq(arrival.Of(alias), sql.OnlyIf(isReference, referred)),
			})
			original = value.Of(alias)
		}
		columns = append(columns, sql.As(sql.If(isReference, original, value), stored(source.Name)))
	}
	return sql.Select{
		Columns: sql.List{columns, facts.Of(sql.Row), op.Of(sql.Row), run.Of(sql.Row)},
		From:    log,
		Joins:   joins,
	}
}
