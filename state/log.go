package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Op is what a log entry does to its key.
type Op string

// The operations. Insert and Update both mean that the key now has these values.
const (
	Insert Op = "I"
	Update Op = "U"
	Delete Op = "D"
	// Before is the image before an update. It closes its key, which the update then opens
	// again, unless the update changed the key.
	Before Op = "B"
	// Truncate, in a log of files, deletes all keys.
	Truncate Op = "T"
)

// Unchanged stands in a log of files for the value that a key has had before. It is Debezium's.
const Unchanged = "__debezium_unavailable_value"

// UnchangedUUIDs is Debezium's stand-in for an unchanged array of UUIDs. Release 0.1.0 logged it as a value.
const UnchangedUUIDs = `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`

// LogNotation is the column of a Regional log that tells which of an entry's values may be in a regional notation.
// It is NULL in the entries that are older than the log's first such value.
const LogNotation = ReservedPrefix + "notation"

// The values of LogNotation.
const (
	NotationNone = "none"
	// NotationDates is for JSON, whose numbers are always plain.
	NotationDates = "dates"
	NotationAll   = "all"
)

// Origin tells how an entry came into the log.
type Origin string

// The origins.
const (
	FromFile   Origin = "file"
	FromStream Origin = "stream"
	// FromTruncate marks the deletes that stand for a TRUNCATE.
	FromTruncate Origin = "truncate"
	// FromLoad marks a database table's first rows. The others below mark what a later snapshot differed by: a
	// regular one, one after a change of schema, one after a gap.
	FromLoad     Origin = "load"
	FromSnapshot Origin = "snapshot"
	FromReload   Origin = "reload"
	FromResync   Origin = "resync"
	// ForAudit marks a snapshot that is compared, and never logged.
	ForAudit Origin = "audit"
	// FromRestatement marks what puts a dump's rows back after a late one.
	FromRestatement Origin = "restatement"
	// FromImport marks old history; see Import. FromSeam is never logged: it marks the delete of an imported row that
	// the first load lacks.
	FromImport Origin = "import"
	FromSeam   Origin = "seam"
)

// Log is the record of a staging table's change log.
type Log struct {
	Source string `json:"source"`
	// Table is the hclspec.Staging.Origin that it was captured from.
	Table string   `json:"table,omitempty"`
	Key   []string `json:"key"`
	// Discovered means that no block declared it.
	Discovered bool `json:"discovered,omitempty"`
	// Fixtures means that files stand in for its database.
	Fixtures bool `json:"fixtures,omitempty"`
	Shape
	// Entries counts the log's rows.
	Entries int64 `json:"entries,omitempty"`
	// OnlyLoad means that they are a first load, in which no key repeats.
	OnlyLoad bool `json:"only_load,omitempty"`
	// Vetted holds, for some columns of such a load, a type that the capture has seen each value fit. It is not stored,
	// so a later apply checks the log as it finds it.
	Vetted map[string]datatype.Type `json:"-"`
	// Changed is the last run that added entries, and Arrivals the highest _arrival handed out.
	Changed  RunID `json:"changed"`
	Arrivals int64 `json:"arrivals"`
	// Emptied is the _arrival of the last TRUNCATE. Nothing before it is still alive.
	Emptied int64 `json:"emptied,omitempty"`
	// Purged holds the last run that purged each column, whose values are others if it is included again.
	Purged map[string]RunID `json:"purged,omitempty"`
	// Unfolded sums up the runs that the staging table may not have consumed yet.
	Unfolded Batches `json:"unfolded,omitempty"`
	// Released means that a removed block let go of the log and kept it.
	Released bool     `json:"released,omitempty"`
	Abridged Abridged `json:"abridged,omitzero"`
	// Import is nil unless the log has old history.
	Import *Import `json:"import,omitempty"`
	// Erased is nil unless the log has had an erasure.
	Erased *Erased `json:"erased,omitempty"`
}

// Abridged tells of the entries that hold a reference in place of a long value that their update left unchanged. Each
// is followed by another of its key within the same tick.
type Abridged struct {
	// Marker starts each reference, and the _arrival of the entry with the value follows. It is random, so no value
	// has it.
	Marker  string   `json:"marker"`
	Columns []string `json:"columns"`
	// Tick is the longest that the warehouse has had while references were logged.
	Tick time.Duration `json:"tick"`
}

// Shape describes a set of log entries: a file, a run's worth of files, or a whole log.
type Shape struct {
	Columns []LogColumn `json:"columns"`
	// Excluded names the source's columns that are not stored.
	Excluded []string `json:"excluded,omitempty"`
	// Positions is what the entries' positions are made of; empty if none has one.
	Positions PositionScheme `json:"positions,omitempty"`
	// Unpositioned means that some entry has no position.
	Unpositioned bool `json:"unpositioned,omitempty"`
	// LooseBefores means that some of those is a before-image.
	LooseBefores bool `json:"loose_befores,omitempty"`
	// Regional means that some value is written in a regional notation. The log then has the column LogNotation.
	Regional bool `json:"regional,omitempty"`
	// TimeFormats lists the date formats that the files' commit times have shown.
	TimeFormats []string `json:"time_formats,omitempty"`
	// Late means that some file arrived after one whose name sorts later.
	Late bool `json:"late,omitempty"`
	// Truncates means that some entry is a Truncate.
	Truncates bool `json:"truncates,omitempty"`
	// Topic names the table that the first Debezium envelope came from.
	Topic string `json:"topic,omitempty"`
	// Timed means that commit time and arrival give the order: the capture has seen to that.
	Timed bool `json:"timed,omitempty"`
	// HasValues means that some entry is an insert or an update.
	HasValues bool `json:"has_values,omitempty"`
	// Span covers the commit times.
	Span Span `json:"span,omitzero"`
	// CompleteThrough is the instant through which the source has reported every change.
	CompleteThrough time.Time `json:"complete_through,omitzero"`
}

// PositionScheme names what positions are made of. Only positions of one scheme can be compared.
type PositionScheme string

// Sequence is a whole number, stored as a bigint. Every other scheme is text that sorts by its bytes.
const Sequence PositionScheme = "_seq"

// Type returns the type of the log's _position column.
func (p PositionScheme) Type() datatype.Type {
	switch p {
	case "":
		return datatype.Of(datatype.Null)
	case Sequence:
		return datatype.Of(datatype.Bigint)
	}
	return datatype.Of(datatype.Text)
}

// LogColumn is a source column in a log.
type LogColumn struct {
	Name string `json:"name"`
	// Rank orders the columns, whatever the order in which they arrived. An empty one sorts last.
	Rank string `json:"rank,omitempty"`
	// Stored is the column's type in the log: text for text files, and where files disagree.
	Stored datatype.Type `json:"stored"`
	// Profile describes its values in inserts and updates; of a key column, in all entries.
	Profile datatype.Profile `json:"profile"`
	// Omits means that some value is Unchanged.
	Omits bool `json:"omits,omitempty"`
	// Money means that values may have a currency's sign.
	Money bool `json:"money,omitempty"`
	// Finer, unless it is unknown, is the kind of time that its values are of, but for a seventh digit after the
	// second.
	Finer datatype.Kind `json:"finer,omitempty"`

	// Notations describes its values that are regional numbers or dates. If there are any, Rest describes the others,
	// and Profile all of them as they are read.
	Notations []datatype.Notation `json:"notations,omitempty"`
	Rest      datatype.Profile    `json:"rest,omitzero"`
	// Points means that some value of a text file is a plain decimal whose point cannot part thousands, as 0.5 is.
	Points bool `json:"points,omitempty"`
	// Rereads counts the times that logged values have got another reading.
	Rereads int `json:"rereads,omitempty"`
	// Verbatim means that files' values are logged as they were written. Version 0.1.0 logged regional numbers and
	// dates in their plain form instead, and Normalized holds the kinds of the entries that are that old.
	Verbatim   bool            `json:"verbatim,omitempty"`
	Normalized []datatype.Kind `json:"normalized,omitempty"`
	// OnlyKnown means that it is text and has such entries. A value is then read only if that makes it equal one.
	OnlyKnown bool `json:"only_known,omitempty"`
}

// NormalizedKinds returns what Normalized is once the column has a Verbatim entry.
func (c LogColumn) NormalizedKinds() []datatype.Kind {
	if c.Verbatim || c.Stored.Kind != datatype.Text {
		return c.Normalized
	}
	return c.Profile.Kinds
}

// Plain returns the profile of the values that are in no regional notation.
func (c LogColumn) Plain() datatype.Profile {
	if len(c.Notations) > 0 {
		return c.Rest
	}
	return c.Profile
}

// WhollyNormalized reports whether the column has normalized entries, and all of them are of one type other than text.
// With text among them, some may be as they were written.
func (c LogColumn) WhollyNormalized() bool {
	return len(c.Normalized) > 0 && datatype.Profile{Kinds: c.Normalized}.Type().Kind != datatype.Text
}

func (c LogColumn) merge(later LogColumn) LogColumn {
	merged := LogColumn{
		Name:      c.Name,
		Rank:      min(cmp.Or(c.Rank, later.Rank), cmp.Or(later.Rank, c.Rank)),
		Stored:    commonStorage(c.Stored, later.Stored),
		Profile:   c.Profile.Merge(later.Profile),
		Omits:     c.Omits || later.Omits,
		Money:     c.Money || later.Money,
		Notations: datatype.MergeNotations(c.Notations, later.Notations),
		Points:    c.Points || later.Points,
		Rereads:   max(c.Rereads, later.Rereads),
		Verbatim:  c.Verbatim || later.Verbatim,
		OnlyKnown: c.OnlyKnown || later.OnlyKnown,
		Finer:     later.Finer,
	}
	if later.Rank == "" { // The later entries lack the column.
		merged.Finer = c.Finer
	}
	if len(merged.Notations) > 0 {
		merged.Rest = c.Plain().Merge(later.Plain())
	}
	if merged.Verbatim {
		merged.Normalized = c.NormalizedKinds()
	}
	return merged
}

// Type returns the type that holds the column's values; without any, the one that it is stored as.
func (c LogColumn) Type() datatype.Type {
	if t := c.Profile.Type(); t.Kind != datatype.Null || c.Stored.Kind == datatype.Text {
		return t
	}
	return c.Stored
}

// Column finds a column by name.
func (s Shape) Column(name string) (LogColumn, bool) {
	if i := slices.IndexFunc(s.Columns, func(c LogColumn) bool { return c.Name == name }); i >= 0 {
		return s.Columns[i], true
	}
	return LogColumn{}, false
}

// Names lists the columns' names.
func (s Shape) Names() []string {
	names := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		names[i] = c.Name
	}
	return names
}

// Merge describes both sets of entries, whose positions must be comparable.
func (s Shape) Merge(later Shape) Shape {
	merged := Shape{
		Excluded:        sortedUnion(s.Excluded, later.Excluded),
		Positions:       max(s.Positions, later.Positions),
		Unpositioned:    s.Unpositioned || later.Unpositioned,
		LooseBefores:    s.LooseBefores || later.LooseBefores,
		Regional:        s.Regional || later.Regional,
		TimeFormats:     sortedUnion(s.TimeFormats, later.TimeFormats),
		Late:            s.Late || later.Late,
		Truncates:       s.Truncates || later.Truncates,
		Topic:           cmp.Or(s.Topic, later.Topic),
		Timed:           s.Timed || later.Timed,
		HasValues:       s.HasValues || later.HasValues,
		Span:            s.Span.Union(later.Span),
		CompleteThrough: slices.MaxFunc([]time.Time{s.CompleteThrough, later.CompleteThrough}, time.Time.Compare),
	}
	for _, name := range slices.Concat(s.Names(), later.Names()) {
		if _, done := merged.Column(name); !done {
			merged.Columns = append(merged.Columns, s.columnOrNulls(name).merge(later.columnOrNulls(name)))
		}
	}
	const last = "\xff"
	slices.SortStableFunc(merged.Columns, func(a, b LogColumn) int {
		return cmp.Compare(cmp.Or(a.Rank, last), cmp.Or(b.Rank, last))
	})
	return merged
}

func sortedUnion(a, b []string) []string {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

// Keep returns the shape with the columns for which include is true. A column that was excluded
// so far is NULL in all entries.
func (s Shape) Keep(include func(column string) bool) Shape {
	kept := s
	kept.Columns = nil
	kept.Excluded = nil
	for _, name := range slices.Concat(s.Names(), s.Excluded) {
		if include(name) {
			kept.Columns = append(kept.Columns, s.columnOrNulls(name))
		} else {
			kept.Excluded = append(kept.Excluded, name)
		}
	}
	slices.Sort(kept.Excluded)
	return kept
}

func (s Shape) columnOrNulls(name string) LogColumn {
	if column, ok := s.Column(name); ok {
		return column
	}
	return LogColumn{Name: name, Stored: datatype.Of(datatype.Null), Profile: datatype.Profile{Nullable: s.HasValues}}
}

// commonStorage keeps each value's text form, so the result is the same in whatever order types meet.
func commonStorage(a, b datatype.Type) datatype.Type {
	common, _ := datatype.Common(a, b)
	sameScale := a.Exact() && b.Exact() && a.Scale == b.Scale
	if a == b || a.Kind == datatype.Null || b.Kind == datatype.Null || sameScale {
		return common
	}
	return datatype.Of(datatype.Text)
}

// Blind is a time in which a table's changes were not all seen. A snapshot ends it.
type Blind struct {
	Span   Span
	Reason string
	// Suspected means that it counts only if that snapshot differs from the log.
	Suspected bool
}
