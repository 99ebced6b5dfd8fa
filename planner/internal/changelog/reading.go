package changelog

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/internal/notation"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// Reading tells how the regional numbers or dates of a log's column are read.
type Reading struct {
	// Formats is as in notation.Read.
	Formats []string `json:"formats"`
	// OnlyKnown is as in state.LogColumn.
	OnlyKnown bool `json:"only_known,omitempty"`
}

// ReadingOf returns nil for a column whose values all stand as they are logged.
func ReadingOf(c state.LogColumn) *Reading {
	formats := notation.Chosen(c)
	if len(formats) == 0 {
		return nil
	}
	return &Reading{Formats: formats, OnlyKnown: c.OnlyKnown}
}

// of returns the plain form of an entry's value. Entries from typed files, and normalized ones, are plain already,
// though 1.234 may look as if it had thousands. A nil Reading leaves the value as it is.
func (r *Reading) of(value sql.Value) sql.Value {
	if r == nil {
		return value
	}
	read := func(write func(dialect.Dialect, string) string) sql.Value {
		return sql.Native(func(d dialect.Dialect, args []string) string { return write(d, args[0]) }, value)
	}
	switch r.Formats[0] {
	case notation.Money:
		return read(notation.ReadMoney)
	case notation.Microseconds:
		return read(notation.ReadMicroseconds)
	}
	isRegional := isNot(notationScope.Of(sql.Row), state.NotationNone)
	if notation.IsNumber(r.Formats[0]) {
		isRegional = is(notationScope.Of(sql.Row), state.NotationAll)
	}
	plain := read(func(d dialect.Dialect, text string) string { return notation.Read(d, text, r.Formats) })
	return sql.If(isRegional, plain, value)
}

// withReadings returns a log with the plain form of each value.
func (f Fold) withReadings(log sql.Source) sql.Source {
	if !slices.ContainsFunc(f.Sources, func(source Source) bool { return source.Reading != nil || source.Omits }) {
		return log
	}
	var columns, marks sql.List
	for i, source := range f.Sources {
		written := source.value()
		value := source.Reading.of(written)
		if source.Reading != nil && source.Reading.OnlyKnown {
			normalized := sql.Plain(fmt.Sprint("_cf_normalized", i))
			marks = append(marks, sql.As(sql.Truth(mayBeNormalized(written)), normalized))
			value = f.readIfKnown(source, value, sql.Holds(normalized))
		}
		if source.Omits { // Release 0.1.0 logged this placeholder as a value.
			value = sql.If(is(written, state.UnchangedUUIDs), sql.Text(state.Unchanged), value)
		}
		columns = append(columns, sql.As(value, stored(source.Name)))
	}
	if marks != nil {
		log = sql.Select{Columns: sql.List{sql.All, marks}, From: log}
	}
	return sql.Select{Columns: sql.List{columns, facts, op, run}, From: log}
}

// isOld holds for the entries that are older than the log's first value in a regional notation.
var isOld = sql.IsNull(notationScope.Of(sql.Row))

// mayBeNormalized holds for the entries whose value release 0.1.0 may have normalized. It did so only where all of a
// file's column became numbers or dates.
func mayBeNormalized(written sql.Value) sql.Condition {
	const plain = `^(-?[0-9.]+([eE][-+]?[0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}.*)$`
	isNotPlain := sql.Ne(sql.Call("REGEXP_REPLACE", written, sql.Text(plain), sql.Text("")), sql.Text(""))
	sameFile := sql.Window{PartitionBy: sql.List{file, run}}
	return sql.And{isOld, sql.Eq(sameFile.Whole(sql.CountIf(isNotPlain)), sql.Int(0))}
}

// readIfKnown reads a value of a text column only if that gives a normalized entry's, and no old entry has it as it is
// written. Outside the key, only the entries of its own key count.
func (f Fold) readIfKnown(source Source, read sql.Value, isNormalized sql.Condition) sql.Value {
	var peers sql.Values
	if key := f.storedKey(); !slices.Contains(key, stored(source.Name)) {
		for _, other := range f.Sources {
			if slices.Contains(key, stored(other.Name)) {
				peers = append(peers, other.Reading.of(other.value()))
			}
		}
	}
	shares := func(value sql.Value, kind sql.Condition) sql.Condition {
		return sql.Gt(sql.Window{PartitionBy: sql.List{peers, value}}.Whole(sql.CountIf(kind)), sql.Int(0))
	}
	written := source.value()
	return sql.Case{
		Branches: []sql.Branch{
			{When: shares(written, isOld), Then: written},
			{When: shares(read, isNormalized), Then: read},
		},
		Else: written,
	}
}

// comparison names what a capture compares the entries of a log by.
//
// A column's reading may change with the next file, so two values are the same only if they are also written alike.
// Those that are not both stay in the log, and the fold makes one version of them. Normalized entries have lost how
// they were written, so their columns are compared as read.
type comparison struct{ shape state.Shape }

// stored lists the log's columns that hold an entry's values.
func (c comparison) stored() sql.Columns {
	if c.shape.Regional {
		return append(allStored(c.shape.Names()), notationScope)
	}
	return allStored(c.shape.Names())
}

// read lists the columns of extend that hold these columns' values as they are read.
func (c comparison) read(names ...string) sql.Columns { return c.pick("_cf_read", names) }

// identity lists the columns of extend that hold these columns' values as they are compared.
func (c comparison) identity(names ...string) sql.Columns { return c.pick("_cf_identity", names) }

func (c comparison) pick(prefix string, names []string) sql.Columns {
	columns, all := allStored(names), c.shape.Names()
	for i, name := range names {
		if at := slices.Index(all, name); comparedReading(c.shape.Columns[at]) != nil {
			columns[i] = sql.Plain(fmt.Sprint(prefix, at))
		}
	}
	return columns
}

// comparedReading is nil for a column whose values are compared as they are written.
func comparedReading(column state.LogColumn) *Reading {
	if reading := ReadingOf(column); reading != nil && !reading.OnlyKnown {
		return reading
	}
	return nil
}

// derived lists the identities that are not stored.
func (c comparison) derived() sql.Columns {
	stored := c.stored()
	isStored := func(column sql.Column) bool { return slices.Contains(stored, column) }
	return slices.DeleteFunc(c.identity(c.shape.Names()...), isStored)
}

// extend adds the columns of read and of identity to entries.
func (c comparison) extend(entries sql.Source) sql.Source {
	var added sql.List
	for _, column := range c.shape.Columns {
		reading := comparedReading(column)
		if reading == nil {
			continue
		}
		written := stored(column.Name).Of(sql.Row)
		read := reading.of(written)
		identity := read
		if len(column.Normalized) == 0 {
			identity = sql.Concat(written, sql.Text("="), read)
		}
		added = append(added, sql.As(read, c.read(column.Name)[0]), sql.As(identity, c.identity(column.Name)[0]))
	}
	if len(added) == 0 {
		return entries
	}
	return sql.Select{Columns: sql.List{sql.All, added}, From: entries}
}
