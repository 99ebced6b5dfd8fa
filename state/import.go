package state

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Import is the record of the old history in a log: its entries with the origin FromImport. Those are plain. They have
// no position and no regional notation, and a key has at most one at an instant.
//
// The log's Shape describes only the captured entries, but it lists the columns of both kinds. The first captured
// instant is the seam, where the imported history ends.
type Import struct {
	// Definition holds the settings that it was read by.
	Definition []Setting `json:"definition"`
	// Run is the one that logged it.
	Run RunID `json:"run"`
	// Entries counts those that were read.
	Entries int64 `json:"entries"`
	// Columns holds what the imported values add to each column's profile. A column that it lacks is NULL.
	Columns map[string]datatype.Profile `json:"columns"`
	// Span covers the times of its entries, but for the beginning of time and the future.
	Span Span `json:"span,omitzero"`
	// Backdated means that some of its rows hold from the beginning of time.
	Backdated bool `json:"backdated,omitempty"`

	// AsOf and FirstLoad are as in hclspec.Import. They can be edited after the import was read.
	AsOf      time.Time `json:"as_of,omitzero"`
	FirstLoad *bool     `json:"first_load,omitempty"`
	// Ends means that the captured history starts with the whole table, so an imported row that it lacks ends there.
	Ends bool `json:"ends,omitempty"`
	// Settled is the last run that may have moved the seam, or changed Ends. The table must have been built since.
	Settled RunID `json:"settled,omitempty"`
}

// History covers the times of a log's captured and imported entries, but for the beginning of time.
func (l Log) History() Span {
	if l.Import == nil {
		return l.Span
	}
	return l.Span.Union(l.Import.Span)
}

// Start returns the time of a log's first entry.
func (l Log) Start() time.Time {
	if l.Import != nil && l.Import.Backdated {
		return time.Time{}
	}
	return l.History().From
}

// IsOnlyImported reports whether the log has a column for the sake of its import alone.
func (l Log) IsOnlyImported(c LogColumn) bool {
	if l.Import == nil {
		return false
	}
	_, isImported := l.Import.Columns[c.Name]
	return isImported && c.Rank == ""
}

// WithoutImport returns the record of a log that has never had its import.
func (l Log) WithoutImport() Log {
	l.Columns = slices.DeleteFunc(slices.Clone(l.Columns), l.IsOnlyImported)
	l.Import = nil
	return l
}

// WithImported returns a column with the profile of its captured and its imported values.
func (l Log) WithImported(c LogColumn) LogColumn {
	if l.Import != nil {
		imported, hasColumn := l.Import.Columns[c.Name]
		c.Profile = c.Profile.Merge(imported)
		// Without captured values, the column's own profile does not tell whether it was once purged.
		c.Profile.Nullable = c.Profile.Nullable || !hasColumn || !l.HasValues
	}
	return c
}

// seamReason is the reason of the blind interval between a log's import and its first captured entry.
const seamReason = "its imported history ends before its capture starts"

// SaveSeam replaces the blind interval that ends at a log's seam. A log without an import has none.
func (s Store) SaveSeam(ctx context.Context, address hclspec.Address, log Log) error {
	deletion := s.deletion(blindTable, address) + " AND reason = " + s.text(seamReason)
	if err := s.exec(ctx, "record the seam of "+address.String(), deletion); err != nil {
		return err
	}
	blind := Blind{Span: log.UnseenBeforeSeam(), Reason: seamReason}
	if blind.Span.Empty() {
		return nil
	}
	return s.AddBlind(ctx, address, log.Import.Run, blind, 0)
}

// UnseenBeforeSeam returns the time between a log's imported history and its captured one, which may be empty.
func (l Log) UnseenBeforeSeam() Span {
	if l.Import == nil || l.Span.Empty() {
		return Span{}
	}
	unseen := Span{From: l.Import.AsOf, To: l.Span.From}
	if unseen.From.IsZero() {
		unseen.From = l.Import.Span.To
	}
	if !unseen.From.Before(unseen.To) {
		return Span{}
	}
	return unseen
}

// GivesSameRows reports whether two records are of one reading, and have the same FirstLoad. Either may be nil.
func (i *Import) GivesSameRows(other *Import) bool {
	if i == nil || other == nil {
		return i == other
	}
	return i.Run == other.Run && reflect.DeepEqual(i.FirstLoad, other.FirstLoad)
}

// SameAs is GivesSameRows for two records that must also have the same AsOf.
func (i *Import) SameAs(other *Import) bool {
	return i.GivesSameRows(other) && (i == nil || i.AsOf.Equal(other.AsOf))
}

// MayMoveSeam reports whether new entries within a span can change where or how a log's import ends.
func (l Log) MayMoveSeam(added Span) bool {
	if l.Import == nil || added.Empty() {
		return false
	}
	mayTurnOutLoad := !l.Import.Ends && l.Import.FirstLoad == nil && added.From.Equal(l.Span.From)
	return l.Span.Empty() || added.From.Before(l.Span.From) || mayTurnOutLoad
}
