package changelog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Snapshot is all rows of a table at one moment, from a database or from a dump. Only its differences are logged.
type Snapshot struct {
	Moment
	Origin state.Origin
	// File is empty for a database's table.
	File string
	// Next is the instant of the first later snapshot in the log, if this one comes late.
	Next time.Time
}

// A statement that compares a key's rows calls the one that the log has loggedAlias, and the other sql.Row.
const loggedAlias = "a"

// Snapshots holds the rows of the run's snapshots, as entries with their commit time and file.
func (w Writer) Snapshots() Workspace { return w.workspace("snapshots", Columns(w.Log.Shape)) }

// GuardUnique finds a key that a snapshot has twice. Keys are compared as the table will type them.
func (w Writer) GuardUnique(declared map[string]datatype.Type) sql.Query {
	key, copies := w.keyed().key, sql.Plain("_cf_rows")
	sameKey := sql.Window{PartitionBy: sql.List{w.keyForms(w.keyTypes(declared)), file, committed}}
	return temporal.Failure{
		From: sql.Named("counted", sql.Select{
			Columns: sql.List{key, file, committed, sql.As(sameKey.Whole(sql.CountAll), copies)},
			From:    w.Snapshots().table(),
		}),
		Where:   sql.Gt(copies, sql.Int(1)),
		OrderBy: sql.List{committed, key},
		Message: sql.Values{
			sql.Coalesce(file, sql.Text("the snapshot")),
			sql.Text(" has "), temporal.Shown(copies, bigintType), sql.Text(" rows with the key"), w.shownKey(),
			sql.Text("; remove the duplicates at the source, or stage it with a key that tells them apart"),
		},
	}.Query()
}

// GuardEmptied finds out whether an empty snapshot would delete rows.
func (w Writer) GuardEmptied(snapshot Snapshot) sql.Query {
	log, count := w.keyed(), sql.Plain("_cf_rows")
	alive := log.alive(log.key, sql.Le(committed, sql.Instant(snapshot.Time)))
	return temporal.Failure{
		From:    sql.Select{Columns: sql.As(sql.CountAll, count), From: alive},
		Where:   sql.Gt(count, sql.Int(0)),
		OrderBy: count,
		Message: sql.Values{
			sql.Text(cmp.Or(snapshot.File, "the snapshot") + " is empty, and the table's row count is "),
			temporal.Shown(count, bigintType),
			sql.Text(". If the source is being reloaded, apply again afterwards; " +
				"if it is meant to be empty, set allow_empty = true"),
		},
	}.Query()
}

// Differences logs what a snapshot differs by from the log at its instant, with the arrivals after the log's last.
// Deletes come first, so a key that has only got another text form stays alive.
func (w Writer) Differences(snapshot Snapshot) sql.Statement {
	d := w.newDiffer(snapshot)
	columns, changed := d.stored(), d.changed()
	entries := sql.UnionAll{sql.Select{
		Columns: sql.List{
			columns, op, fileRow,
			sql.As(sql.Instant(snapshot.Time), committed),
			sql.As(sql.Text(snapshot.Origin), origin),
		},
		From: changed,
	}}
	deletesFirst := sql.Window{OrderBy: sql.List{committed, sql.Truth(isNot(op, state.Delete)), fileRow}}
	number := sql.Add(sql.Int(w.Log.Arrivals), deletesFirst.RowNumber())
	if !snapshot.Next.IsZero() {
		entries = append(entries, d.restatements(changed))
		// The deletes among those must come before the next snapshot's own entries too.
		isRestatedDelete := sql.And{is(op, state.Delete), is(origin, state.FromRestatement)}
		number = sql.Multiply(sql.If(isRestatedDelete, sql.Int(-1), sql.Int(1)), number)
	}
	described := sql.List{columns, op, fileRow, committed, origin}
	return sql.Insert{
		Table:   w.table(),
		Columns: sql.List{described, arrival, position, file, run},
		Rows: sql.Select{
			Columns: sql.List{described, number, optional(snapshot.Position), optional(snapshot.File), sql.Int(w.Run)},
			From:    sql.Named("entries", entries),
		},
	}
}

// differ compares one snapshot with the log.
type differ struct {
	comparison
	snapshot Snapshot
	// log matches keys by their identities.
	log keyed
	// carried lists an entry's values and their identities, and keyColumns those of them that belong to its key.
	carried, keyColumns sql.Columns
	// rows holds the snapshot's, and alive the log's at its instant.
	rows, alive sql.Source
}

func (w Writer) newDiffer(snapshot Snapshot) differ {
	c := comparison{w.Log.Shape}
	d := differ{comparison: c, snapshot: snapshot, log: w.keyed(), carried: slices.Concat(c.stored(), c.derived())}
	d.keyColumns = slices.Concat(d.log.key, c.identity(w.Log.Key...), sql.Columns{notationScope})
	d.log.entries = c.extend(w.captured())
	d.log.key = c.identity(w.Log.Key...)

	at := sql.Instant(snapshot.Time)
	d.alive = d.log.alive(d.carried, sql.Le(committed, at))
	d.rows = sql.Named("snapshot", sql.Select{
		Columns: sql.List{d.carried, fileRow},
		From:    c.extend(w.Snapshots().table()),
		Where:   sql.And{sql.Eq(committed, at), sql.NotDistinct(file, optional(snapshot.File))},
	})
	return d
}

// withLogged joins to each row its key's row in the log, if it has one.
func (d differ) withLogged() []sql.Join {
	return []sql.Join{{Left: true, Table: d.alive, Alias: loggedAlias, On: d.log.sameKey(loggedAlias)}}
}

// isUnlogged holds for a row whose key the log does not have.
var isUnlogged = sql.IsNull(op.Of(loggedAlias))

// changed returns an entry for each key whose row in the snapshot is not that in the log.
func (d differ) changed() sql.Source {
	differs := sql.Or{isUnlogged}
	for _, column := range d.identity(d.shape.Names()...) {
		differs = append(differs, sql.IsDistinct(column.Of(sql.Row), column.Of(loggedAlias)))
	}
	deleted := make(sql.Values, len(d.carried))
	for i, column := range d.carried {
		switch {
		case slices.Contains(d.keyColumns, column):
			deleted[i] = column.Of(sql.Row)
		case i < len(d.shape.Columns):
			deleted[i] = sql.NullOf(d.shape.Columns[i].Stored)
		default:
			deleted[i] = sql.NullOf(textType)
		}
	}
	return sql.Named("changed", sql.UnionAll{
		sql.Select{
			Columns: sql.List{
				d.carried.Of(sql.Row),
				sql.As(sql.If(isUnlogged, sql.Text(state.Insert), sql.Text(state.Update)), op),
				fileRow.Of(sql.Row),
			},
			From:  d.rows,
			Joins: d.withLogged(),
			Where: differs,
		},
		sql.Select{
			Columns: sql.List{deleted, sql.Text(state.Delete), sql.Null},
			From:    d.alive,
			Where:   d.log.lacks(d.rows),
		},
	})
}

// restatements returns the entries that undo a late snapshot's changes at the next one. That has logged nothing for
// the keys on which it agreed with the old state, so the old state returns.
func (d differ) restatements(changed sql.Source) sql.Select {
	var restated sql.Values
	for _, column := range d.stored() {
		if slices.Contains(d.keyColumns, column) {
			restated = append(restated, sql.If(isUnlogged, column.Of(sql.Row), column.Of(loggedAlias)))
		} else {
			restated = append(restated, column.Of(loggedAlias))
		}
	}
	undoing := sql.Case{
		Branches: []sql.Branch{
			{When: isUnlogged, Then: sql.Text(state.Delete)},
			{When: is(op.Of(sql.Row), state.Delete), Then: sql.Text(state.Insert)},
		},
		Else: sql.Text(state.Update),
	}
	next := sql.Instant(d.snapshot.Next)
	return sql.Select{
		Columns: sql.List{restated, undoing, sql.Null, next, sql.Text(state.FromRestatement)},
		From:    changed,
		Joins:   d.withLogged(),
		Where:   d.log.lacks(sql.Rows(d.log.entries, sql.Eq(committed, next))),
	}
}

// Disagreements returns the log's key for each row of a snapshot that is not its last one in the log, and the other
// way round, with what is wrong in a column of this name.
func (w Writer) Disagreements(fault sql.Column) sql.Source {
	log, snapshot := w.keyed(), w.Snapshots().table()
	alive := log.alive(allStored(w.Log.Names()), nil)
	var verdict sql.Case
	judge := func(when sql.Condition, text string) {
		verdict.Branches = append(verdict.Branches, sql.Branch{When: when, Then: sql.Text(text)})
	}
	if w.Log.Erased != nil {
		isGone := w.isErased(sql.And{isErasureOf(""), sql.IsNull(returnedIn.Of(erasedAlias))})
		judge(sql.And{isUnlogged, isGone}, "it was erased, but the source still has the row")
	}
	judge(isUnlogged, "only the source has the row")
	for _, name := range w.Log.Names() {
		logged := stored(name).Of(loggedAlias)
		differs := sql.IsDistinct(stored(name).Of(sql.Row), logged)
		if slices.Contains(w.erasedColumns(), name) {
			judge(sql.And{differs, sql.IsNull(logged), w.isErased(isErasureOf(name))},
				fmt.Sprintf("%q was erased, but the source still has a value", name))
		}
		judge(differs, fmt.Sprintf("the source has another value in %q", name))
	}
	judged := sql.Named("judged", sql.UnionAll{
		sql.Select{
			Columns: sql.List{log.key.Of(sql.Row), sql.As(verdict, fault)},
			From:    snapshot,
			Joins:   []sql.Join{{Left: true, Table: alive, Alias: loggedAlias, On: log.sameKey(loggedAlias)}},
		},
		sql.Select{
			Columns: sql.List{log.key.Of(sql.Row), sql.Text("the source lacks the row")},
			From:    alive,
			Where:   log.lacks(snapshot),
		},
	})
	return sql.Rows(judged, sql.NotNull(fault))
}
