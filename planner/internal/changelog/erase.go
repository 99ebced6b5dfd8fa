package changelog

import (
	"slices"
	"time"

	"fmt"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Erasure writes the statements that take keys, or some of their columns, out of a log and its staging table. No
// statement holds a value: those are loaded into Wanted, and the keys that are found go into a temporary table too.
type Erasure struct {
	Fold   Fold
	Writer Writer
	// By names the table's columns that are searched, and Columns those that are erased; if nil, the whole keys are.
	By, Columns []string
	// HasTimeline means that the stored table is the one that Fold describes.
	HasTimeline bool
}

const foundKeys = sql.Temporary("cf_erased_keys")

// The columns of foundKeys, which has a row for each key and each row of Wanted that has found it.
var (
	foundText  = sql.Plain("_cf_key")
	foundShown = sql.Plain("_cf_shown")
	foundBy    = sql.Plain("_cf_wanted")
)

// Wanted holds the values to look for, as text. A key is found if it has had all values of one row at once.
func (e Erasure) Wanted() Workspace {
	columns := make([]expr.Column, len(e.By))
	for i := range columns {
		columns[i] = expr.Column{Name: fmt.Sprint("v", i), Type: textType}
	}
	return e.Writer.workspace("wanted", columns)
}

// wantedText is one text for a row of Wanted.
func (e Erasure) wantedText() sql.Value {
	var texts sql.Values
	for i, column := range e.Fold.Pick(e.By) {
		texts = append(texts, textAs(sql.Ident(e.Wanted().Columns[i].Name).Of(sql.Row), textType, column.Type))
	}
	return joined(texts)
}

// Guards find the values that their columns cannot have.
func (e Erasure) Guards() (guards []sql.Statement) {
	for i, column := range e.Fold.Pick(e.By) {
		value := sql.Ident(e.Wanted().Columns[i].Name)
		if column.Type.Kind == datatype.Text || column.Type.Kind == datatype.Null {
			continue
		}
		guards = append(guards, temporal.Failure{
			From:    e.Wanted().table(),
			Where:   sql.Or{sql.Unfit(value, textType, column.Type), sql.Eq(value, sql.Text(""))},
			OrderBy: value,
			Message: sql.Values{
				sql.Text(column.Name + `: "`), value,
				sql.Text(`" is not a ` + column.Type.String() + "; write it as query shows it"),
			},
		}.Query())
	}
	return guards
}

// columnOf returns the table's column for one of the log's.
func (e Erasure) columnOf(logName string) expr.Column {
	return e.Fold.Columns[slices.IndexFunc(e.Fold.Sources, func(s Source) bool { return s.Name == logName })]
}

// logKey lists the table's key in the order of the log's.
func (e Erasure) logKey() []expr.Column {
	var key []expr.Column
	for _, name := range e.Writer.Log.Key {
		key = append(key, e.columnOf(name))
	}
	return key
}

// KeyTypes returns those of the key, as state.Erased has them.
func (e Erasure) KeyTypes() (types []datatype.Type) {
	for _, column := range e.logKey() {
		types = append(types, column.Type)
	}
	return types
}

// inLog returns the text forms that an entry has in these columns of the table.
func (e Erasure) inLog(columns []expr.Column) (texts sql.Values) {
	for _, column := range columns {
		source := e.Fold.Sources[slices.Index(e.Fold.Names(), column.Name)]
		texts = append(texts, textAs(source.Reading.of(source.value()), source.Stored, column.Type))
	}
	return texts
}

// inTimeline is inLog for a stored version.
func inTimeline(columns []expr.Column) (texts sql.Values) {
	for _, column := range columns {
		texts = append(texts, sql.ToText(sql.Ident(column.Name).Of(sql.Row), column.Type))
	}
	return texts
}

func (e Erasure) timeline() sql.Table { return sql.Table(e.Writer.Layout.Timeline(e.Fold.Address)) }

// Find returns the step that stores the keys. It searches the log, which also has the values that held for less than a
// tick, and the table, which also has those that a row took along from another key.
func (e Erasure) Find() temporal.Step {
	wanted := sql.Select{Columns: e.wantedText(), From: e.Wanted().table()}
	key, by := e.logKey(), e.Fold.Pick(e.By)
	search := func(from sql.Source, keyText sql.Value, texts func([]expr.Column) sql.Values) sql.Select {
		var shown sql.Values
		for i, text := range texts(key) {
			shown = append(shown, sql.Text(" "+key[i].Name+"="), sql.Coalesce(text, sql.Text("NULL")))
		}
		values := joined(texts(by))
		return sql.Select{
			Distinct: true,
			Columns:  sql.Values{keyText, sql.Concat(shown...), values}.As(sql.Columns{foundText, foundShown, foundBy}),
			From:     from,
			Where:    sql.In(values, wanted),
		}
	}
	entries := sql.Rows(e.Writer.table(), hasKey)
	if slices.ContainsFunc(e.By, func(name string) bool { return !slices.Contains(e.Fold.Key, name) }) {
		// A delete has NULL where it has no value, and must not be found by that.
		entries.Where = sql.And{hasKey, sql.Or{hasValues, allGiven(e.inLog(by))}}
	}
	found := sql.Union{search(entries, e.Writer.keyText(e.KeyTypes()), e.inLog)}
	if e.HasTimeline {
		found = append(found, search(e.timeline(), joined(inTimeline(key)), inTimeline))
	}
	return temporal.Step{Kind: temporal.Scratch, Query: found, Table: foundKeys}
}

func allGiven(values sql.Values) (all sql.And) {
	for _, value := range values {
		all = append(all, sql.NotNull(value))
	}
	return all
}

func isFound(keyText sql.Value) sql.Condition {
	return sql.In(keyText, sql.Select{Columns: foundText, From: foundKeys, Alias: "k"})
}

func (e Erasure) isFoundEntry() sql.Condition {
	return sql.And{hasKey, isFound(e.Writer.keyText(e.KeyTypes()))}
}

// sources returns the log's columns that lose their values.
func (e Erasure) sources() []Source {
	if e.Columns == nil {
		return e.Fold.Sources
	}
	return temporal.At(e.Fold.Sources, e.Fold.Positions(e.Columns))
}

// LogColumns returns the log's names of Columns.
func (e Erasure) LogColumns() (names []string) {
	for _, source := range temporal.At(e.Fold.Sources, e.Fold.Positions(e.Columns)) {
		names = append(names, source.Name)
	}
	return names
}

// hasValueIn holds for a row that loses something, given the columns that are erased alone.
func hasValueIn(columns sql.Columns) sql.Condition {
	if len(columns) == 0 {
		return nil
	}
	var some sql.Or
	for _, column := range columns {
		some = append(some, sql.NotNull(column.Of(sql.Row)))
	}
	return some
}

func (e Erasure) isErasedEntry() sql.Condition {
	return sql.And{e.isFoundEntry(), hasValueIn(allStored(e.LogColumns()))}
}

// Counts returns one row: the numbers of keys, of rows of Wanted that have found none, of entries, of versions, and of
// the open ones among those.
func (e Erasure) Counts() sql.Query {
	count := func(what sql.Value, from sql.Source, where sql.Condition) sql.Value {
		return sql.Scalar(sql.Select{Columns: what, From: from, Where: where})
	}
	isUnused := sql.Not(sql.In(e.wantedText(), sql.Select{Columns: foundBy, From: foundKeys, Alias: "k"}))
	counts := sql.List{
		count(sql.CallDistinct("COUNT", foundText), foundKeys, nil),
		count(sql.CountAll, e.Wanted().table(), isUnused),
		count(sql.CountAll, e.Writer.table(), e.isErasedEntry()),
	}
	if !e.HasTimeline {
		return sql.Select{Columns: sql.List{counts, sql.Int(0), sql.Int(0)}}
	}
	return sql.Select{
		Columns: sql.List{counts, sql.CountAll, sql.CountIf(sql.Eq(temporal.To, temporal.Forever))},
		From:    e.timeline(),
		Where:   sql.And{isFound(joined(inTimeline(e.logKey()))), hasValueIn(sql.Idents(e.Columns))},
	}
}

// Keys returns the first keys, each as in " id=7".
func (Erasure) Keys(limit int) sql.Query {
	return sql.Select{
		Columns: sql.Min(foundShown),
		From:    foundKeys,
		GroupBy: foundText,
		OrderBy: foundText,
		Limit:   limit,
	}
}

// Values returns what is erased, as the log has it and as the table has it: a text for each column, twice.
func (e Erasure) Values() sql.Query {
	var texts sql.Values
	for _, source := range e.sources() {
		texts = append(texts, sql.ToText(source.value(), source.Stored))
		texts = append(texts, e.inLog([]expr.Column{e.columnOf(source.Name)})...)
	}
	return sql.Select{Distinct: true, Columns: texts, From: e.Writer.table(), Where: e.isErasedEntry()}
}

// Detach returns the statements that give other keys a copy of each value that they have only by way of an erased
// entry. That happens where a row has changed its key.
func (e Erasure) Detach() (statements []sql.Statement) {
	log, isSpared := e.Writer.table(), sql.Not(e.isFoundEntry())
	for _, source := range e.sources() {
		value := stored(source.Name)
		copying := sql.Update{Table: log, Set: sql.Columns{value}, To: value.Of(sql.Other)}
		if slices.Contains(e.Fold.Abridged.Columns, source.Name) {
			reference := sql.Concat(sql.Text(e.Fold.Abridged.Marker), sql.ToText(arrival, bigintType))
			copying.From = sql.Select{
				Columns: sql.List{sql.As(reference, root), value},
				From:    log,
				Where:   sql.And{e.isFoundEntry(), sql.NotNull(value)},
			}
			copying.Where = sql.And{sql.Eq(source.value(), root.Of(sql.Other)), isSpared}
			statements = append(statements, copying)
		}
		if source.Omits && e.Fold.Positioned {
			ends := sql.Select{Columns: position, From: log, Where: sql.And{e.isFoundEntry(), sql.Not(hasValues)}}
			copying.From = sql.Select{
				Columns: sql.List{arrival, value},
				From:    e.Fold.captured().log(),
				Where:   sql.And{hasValues, sql.In(position, ends)},
			}
			isPlaceholder := sql.OneOf(source.value(), sql.Text(state.Unchanged), sql.Text(state.UnchangedUUIDs))
			copying.Where = sql.And{sql.Eq(arrival.Of(sql.Row), arrival.Of(sql.Other)), isPlaceholder, isSpared}
			statements = append(statements, copying)
		}
	}
	return statements
}

// Remember returns the statements that record the keys' digests. The log's record must have its salt.
func (e Erasure) Remember(through time.Time) (statements []sql.Statement) {
	w, names := e.Writer, e.LogColumns()
	if names == nil {
		names = []string{""}
	}
	for _, name := range names {
		statements = append(statements, sql.Insert{
			Table:   sql.Table(w.Layout.ErasedKeys()),
			Columns: sql.List{erasedAddress, erasedRun, erasedDigest, erasedColumn, erasedThrough},
			Rows: sql.Select{
				Distinct: true,
				Columns: sql.List{
					sql.Text(w.Address.String()), sql.Int(w.Run), w.digest(foundText), optional(name),
					sql.Instant(through),
				},
				From: foundKeys,
			},
		})
	}
	return statements
}

// Log returns the statement that changes the log.
func (e Erasure) Log() sql.Statement {
	if e.Columns == nil {
		return sql.Delete{Table: e.Writer.table(), Where: e.isErasedEntry()}
	}
	return sql.Update{Table: e.Writer.table(), Set: allStored(e.LogColumns()), To: sql.Null, Where: e.isErasedEntry()}
}
