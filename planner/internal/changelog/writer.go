package changelog

import (
	"cmp"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Writer writes the statements that complete a run's entries in a log. In a log whose order is state.Shape.Timed,
// every entry then has its key and, unless it deletes, all its values; so the fold needs to know of no source. The
// statements run in the capture's transaction.
type Writer struct {
	Layout      state.Layout
	Granularity hclspec.Granularity
	Address     hclspec.Address
	// Log is the log's record, which the capture may change between two calls.
	Log *state.Log
	Run state.RunID
}

// rank is 1 for the entry that counts among several.
var rank = sql.Plain("_cf_rank")

func (w Writer) table() sql.Table { return sql.Table(w.Layout.Log(w.Address)) }

// captured returns the log without its imported entries.
func (w Writer) captured() sql.Source {
	if w.Log.Import == nil {
		return w.table()
	}
	return sql.Rows(w.table(), isCaptured)
}

func (w Writer) inRun() sql.Condition { return sql.Eq(run.Of(sql.Row), sql.Int(w.Run)) }

// keyed is the entries of a log, with the columns by which their keys are matched.
type keyed struct {
	entries sql.Source
	key     sql.Columns
	// types tells how the key's columns are compared.
	types []expr.Column
	// emptied is as in state.Log.
	emptied int64
}

func (w Writer) keyed() keyed {
	k := keyed{entries: w.captured(), key: allStored(w.Log.Key), emptied: w.Log.Emptied}
	for _, name := range w.Log.Key {
		column, _ := w.Log.Column(name)
		k.types = append(k.types, expr.Column{Type: column.Stored, Nullable: column.Profile.Nullable})
	}
	return k
}

// sameKey holds where a statement's first table has the same key as the table with this alias.
func (k keyed) sameKey(alias string) sql.Condition {
	return sql.Same(k.types, k.key.Of(sql.Row), k.key.Of(alias))
}

// lacks holds where some entries have none with the key of a statement's first table.
func (k keyed) lacks(entries sql.Source) sql.Condition {
	return sql.Not(sql.Among{
		Key:   k.types,
		Outer: k.key.Of(sql.Row).Values(),
		Inner: k.key.Of("x").Values(),
		Table: entries,
		Alias: "x",
	})
}

// alive returns columns of each key's last entry among those that meet a condition, unless that deletes.
func (k keyed) alive(columns sql.Columns, where sql.Condition) sql.Source {
	if k.emptied > 0 {
		where = sql.And{where, sql.Gt(arrival, sql.Int(k.emptied))}
	}
	newestFirst := sql.Window{PartitionBy: k.key, OrderBy: sql.List{sql.Descending(committed), sql.Descending(arrival)}}
	ranked := sql.Named("ranked", sql.Select{
		Columns: sql.List{columns, op, sql.As(newestFirst.RowNumber(), rank)},
		From:    k.entries,
		Where:   where,
	})
	return sql.Named("alive", sql.Select{
		Columns: sql.List{columns, op},
		From:    ranked,
		Where:   sql.And{sql.Eq(rank, sql.Int(1)), hasValues},
	})
}

// optional is NULL for an empty text.
func optional(text string) sql.Value {
	if text == "" {
		return sql.NullOf(textType)
	}
	return sql.Text(text)
}

// keyTypes returns those that the table gives to the log's key.
func (w Writer) keyTypes(declared map[string]datatype.Type) []datatype.Type {
	var types []datatype.Type
	for _, name := range w.Log.Key {
		column, _ := w.Log.Column(name)
		types = append(types, cmp.Or(declared[name], w.Log.WithImported(column).Type()))
	}
	return types
}

// keyForms returns an entry's key in a form that is equal wherever the key is equal in these types.
func (w Writer) keyForms(types []datatype.Type) sql.Values {
	var forms sql.Values
	for i, name := range w.Log.Key {
		column, _ := w.Log.Column(name)
		value := comparedReading(column).of(stored(name).Of(sql.Row))
		if types[i] != column.Stored {
			value = textAs(value, column.Stored, types[i])
		}
		forms = append(forms, value)
	}
	return forms
}

// textAs returns the text form that a stored value has in another type. Unlike a cast it cannot fail: a value that does
// not fit keeps its own form.
func textAs(value sql.Value, stored, as datatype.Type) sql.Value {
	own := sql.ToText(value, stored)
	if as == stored || as.Kind == datatype.Null {
		return own
	}
	return sql.If(sql.Unfit(value, stored, as), own, sql.ToText(sql.Retype(value, stored, as), as))
}

// shownKey is an entry's key for a message.
func (w Writer) shownKey() sql.Value {
	var texts sql.Values
	for _, name := range w.Log.Key {
		column, _ := w.Log.Column(name)
		texts = append(texts, sql.Text(" "+name+"="), temporal.Shown(stored(name).Of(sql.Row), column.Stored))
	}
	return sql.Concat(texts...)
}

// Moment is a place in a source's history.
type Moment struct {
	Time time.Time
	// Position is empty for a source without any.
	Position string
}

// Truncate logs a delete for each key that is alive before an arrival.
func (w Writer) Truncate(before int64, at Moment) sql.Statement {
	log := w.keyed()
	return sql.Insert{
		Table:   w.table(),
		Columns: sql.List{log.key, op, committed, position, arrival, run, origin},
		Rows: sql.Select{
			Columns: sql.List{
				log.key, sql.Text(state.Delete), sql.Instant(at.Time), optional(at.Position),
				sql.Int(before), sql.Int(w.Run), sql.Text(state.FromTruncate),
			},
			From: log.alive(log.key, sql.Lt(arrival, sql.Int(before))),
		},
	}
}

// Net returns the statements that keep each key's last entry of the run, and move it to the run's instant.
func (w Writer) Net(at time.Time) (drop, move sql.Statement) {
	log, last := w.keyed(), sql.Plain("_cf_last")
	drop = sql.Delete{
		Table: w.table(),
		Using: sql.Select{
			Columns: sql.List{log.key, sql.As(sql.Max(arrival), last)},
			From:    w.table(),
			Where:   w.inRun(),
			GroupBy: log.key,
		},
		Where: sql.And{w.inRun(), sql.Lt(arrival.Of(sql.Row), last.Of(sql.Other)), log.sameKey(sql.Other)},
	}
	move = sql.Update{Table: w.table(), Set: sql.Columns{committed}, To: sql.Instant(at), Where: w.inRun()}
	return drop, move
}

// Redate returns a query for the last commit time up to an instant, and the statement that moves all later entries to
// that instant.
func (w Writer) Redate(at time.Time) (lastBefore, update sql.Statement) {
	instant := sql.Instant(at)
	lastBefore = sql.Select{Columns: sql.Max(committed), From: w.captured(), Where: sql.Le(committed, instant)}
	isLater := sql.And{sql.Gt(committed, instant), isCaptured}
	update = sql.Update{Table: w.table(), Set: sql.Columns{committed}, To: instant, Where: isLater}
	return lastBefore, update
}

// Workspace is a temporary table that a capture loads before its transaction.
type Workspace struct {
	Relation state.Relation
	Columns  []expr.Column
}

func (w Writer) workspace(kind string, columns []expr.Column) Workspace {
	return Workspace{Relation: state.Relation{Name: "cf_" + kind + "_" + w.Address.Name}, Columns: columns}
}

func (w Workspace) table() sql.Table { return sql.Table(w.Relation) }
