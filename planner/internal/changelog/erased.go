package changelog

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// This file keeps erased history out of a log. An erasure covers all that its keys' source has committed until then,
// whenever that arrives. What is committed later is new data.

// The columns of the state's table of erased keys. The erased column is NULL where the whole key is erased.
var (
	erasedAddress = sql.Plain("address")
	erasedRun     = sql.Plain("run")
	erasedDigest  = sql.Plain("digest")
	erasedColumn  = sql.Plain("column_name")
	erasedThrough = sql.Plain("erased_through")
	returnedIn    = sql.Plain("returned_in")
)

// erasedAlias is what a subquery calls that table.
const erasedAlias = "e"

// hasKey leaves out the truncates of a log of files.
var hasKey = isNot(op.Of(sql.Row), state.Truncate)

// joined makes one text of several, which is another for any other texts, and is never NULL.
func joined(texts sql.Values) sql.Value {
	parts := make(sql.Values, len(texts))
	for i, text := range texts {
		length := sql.Cast(sql.Call("LENGTH", text), textType)
		parts[i] = sql.Coalesce(sql.Concat(length, sql.Text(":"), text), sql.Text("-"))
	}
	return sql.Concat(parts...)
}

// keyText returns an entry's key as one text, given the key's types in the table.
func (w Writer) keyText(types []datatype.Type) sql.Value {
	var texts sql.Values
	for i, name := range w.Log.Key {
		column, _ := w.Log.Column(name)
		texts = append(texts, textAs(comparedReading(column).of(stored(name).Of(sql.Row)), column.Stored, types[i]))
	}
	return joined(texts)
}

// digest hashes a keyText with the log's salt, alike on every warehouse.
func (w Writer) digest(keyText sql.Value) sql.Value {
	salted := sql.Concat(sql.Text(w.Log.Erased.Salt), keyText)
	argument := expr.Column{Type: textType}.Ref("")
	return sql.Leaf(func(*expr.Node) sql.Value { return salted }).Value(expr.Apply(expr.OpHash, textType, argument))
}

// digests returns all that an entry's key may be known by, if the log has had an erasure.
func (w Writer) digests() (all sql.Values) {
	if w.Log.Erased == nil {
		return nil
	}
	for _, types := range w.Log.Erased.KeyTypes {
		all = append(all, w.digest(w.keyText(types)))
	}
	return all
}

// erasures selects columns of this log's rows in the table of erased keys.
func (w Writer) erasures(columns sql.Item, where sql.Condition) sql.Select {
	return sql.Select{
		Columns: columns,
		From:    sql.Table(w.Layout.ErasedKeys()),
		Alias:   erasedAlias,
		Where:   sql.And{is(erasedAddress.Of(erasedAlias), w.Address.String()), where},
	}
}

// isErasureOf picks the erasures of one column, or with an empty name those of whole keys.
func isErasureOf(column string) sql.Condition {
	if column == "" {
		return sql.IsNull(erasedColumn.Of(erasedAlias))
	}
	return is(erasedColumn.Of(erasedAlias), column)
}

// isErased holds for an entry whose key has an erasure that meets a condition.
func (w Writer) isErased(erasure sql.Condition) sql.Condition {
	var some sql.Or
	for _, digest := range w.digests() {
		some = append(some, sql.In(digest, w.erasures(erasedDigest.Of(erasedAlias), erasure)))
	}
	return some
}

// erasedColumns lists those of the log that were erased alone for some key.
func (w Writer) erasedColumns() []string {
	if w.Log.Erased == nil {
		return nil
	}
	isWhole := func(name string) bool { return !slices.Contains(w.Log.Erased.Columns, name) }
	return slices.DeleteFunc(w.Log.Names(), isWhole)
}

// Unscreened holds some of a run's new entries until they are screened. A row that is written to the log and deleted
// again would stay in the warehouse's files and statistics.
func (w Writer) Unscreened(kind string) Workspace { return w.workspace(kind, Columns(w.Log.Shape)) }

// Admit logs the entries of such a table, with a number added to their arrivals.
func (w Writer) Admit(entries state.Relation, offset int64) sql.Statement {
	names := temporal.Schema{Columns: Columns(w.Log.Shape)}.Idents()
	values := names.Values()
	values[slices.Index(names, sql.Ident(state.LogArrival))] = sql.Add(arrival, sql.Int(offset))
	return sql.Insert{Table: w.table(), Columns: names, Rows: sql.Select{Columns: values, From: sql.Table(entries)}}
}

// Screen takes erased history out of a run's new entries, or out of its snapshots.
type Screen struct {
	// Count counts the rows of keys that have had an erasure. Without any, the other statements would do nothing.
	Count sql.Statement
	// Deletes take out the entries of erased keys, and Blanks set erased columns to NULL.
	Deletes, Blanks []sql.Statement
	// Ends take the values out of later deletes and before-images, which only repeat the erased ones, and drop those
	// that have no row to end.
	Ends []sql.Statement
}

// Screen returns the statements for the run's entries in a table with the log's columns.
func (w Writer) Screen(entries state.Relation) Screen {
	table, isNew := sql.Table(entries), sql.And{w.inRun(), hasKey}
	s := Screen{Count: sql.Select{Columns: sql.CountAll, From: table, Where: sql.And{isNew, w.isErased(nil)}}}
	covered := func(column string) sql.Source {
		keys := w.erasures(sql.List{erasedDigest, sql.As(sql.Max(erasedThrough), erasedThrough)}, isErasureOf(column))
		keys.GroupBy = erasedDigest
		return keys
	}
	// An import is old history whatever its dates, which may lie in the future.
	isOld := sql.Or{sql.Le(committed.Of(sql.Row), erasedThrough.Of(sql.Other)), isImported}
	lacksValues := sql.Not(hasValues)
	isKey := func(name string) bool { return slices.Contains(w.Log.Key, name) }
	values := allStored(slices.DeleteFunc(w.Log.Names(), isKey))

	for _, digest := range w.digests() {
		matches := sql.And{isNew, sql.Eq(digest, erasedDigest.Of(sql.Other))}
		s.Deletes = append(s.Deletes, sql.Delete{Table: table, Using: covered(""), Where: sql.And{matches, isOld}})
		for _, name := range w.erasedColumns() {
			s.Blanks = append(s.Blanks, sql.Update{
				Table: table,
				Set:   sql.Columns{stored(name)},
				To:    sql.Null,
				From:  covered(name),
				Where: sql.And{matches, sql.NotNull(stored(name).Of(sql.Row)), sql.Or{isOld, lacksValues}},
			})
		}
		if len(values) > 0 {
			isEnd := sql.And{matches, lacksValues}
			s.Ends = append(s.Ends,
				sql.Update{Table: table, Set: values, To: sql.Null, From: covered(""), Where: isEnd})
		}
		if w.Log.Positions != "" && w.Log.Timed { // In a log of files, what such a delete ends may yet arrive.
			log := w.keyed()
			endsNothing := sql.And{log.lacks(sql.Rows(w.table(), hasValues)), log.lacks(sql.Rows(table, hasValues))}
			s.Ends = append(s.Ends,
				sql.Delete{Table: table, Using: covered(""), Where: sql.And{matches, lacksValues, endsNothing}})
		}
	}
	return s
}

// Returns returns the statements that mark the erased keys for which the run has logged values again. Each key is
// marked once for each erasure.
func (w Writer) Returns() (statements []sql.Statement) {
	for _, digest := range w.digests() {
		for _, column := range append([]string{""}, w.erasedColumns()...) {
			logged := sql.And{w.inRun(), hasValues}
			isErasure := sql.IsNull(erasedColumn)
			if column != "" {
				logged = append(logged, sql.NotNull(stored(column).Of(sql.Row)))
				isErasure = is(erasedColumn, column)
			}
			back := sql.Select{Distinct: true, Columns: sql.As(digest, backDigest), From: w.table(), Where: logged}
			statements = append(statements, sql.Update{
				Table: sql.Table(w.Layout.ErasedKeys()),
				Set:   sql.Columns{returnedIn},
				To:    sql.Int(w.Run),
				From:  back,
				Where: sql.And{
					is(erasedAddress, w.Address.String()), isErasure, sql.IsNull(returnedIn),
					sql.Eq(erasedDigest, backDigest.Of(sql.Other)),
				},
			})
		}
	}
	return statements
}

var backDigest = sql.Plain("_cf_digest")

// CountReturns counts the keys that the run has marked.
func (w Writer) CountReturns() sql.Query {
	return w.erasures(sql.CallDistinct("COUNT", erasedDigest), sql.Eq(returnedIn, sql.Int(w.Run)))
}
