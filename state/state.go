// Package state keeps Chronoform's own records in the warehouse's _chronoform schema. Every write takes the caller's
// transaction, so that a record commits with the data that it describes.
//
// It may import hclspec and planner/dialect. It builds without cgo.
package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
)

// RunID numbers the applies of a warehouse from 1. Progress is measured in it, never by the clock.
type RunID int64

// State is all that earlier applies recorded, and the relations that exist.
type State struct {
	// ID identifies the warehouse's state; empty before the first apply.
	ID string
	// Format is the version of the stored format; 0 before the first apply.
	Format  int
	LastRun RunID
	// Unfinished means that the last run has not recorded its end.
	Unfinished bool
	// NewestPlan is the latest Run.PlanSaved.
	NewestPlan time.Time
	// FirstStarted is when the first run started.
	FirstStarted time.Time
	Dates        Dates
	// Interrupted means that an apply has left an intent or a draft behind.
	Interrupted bool
	Tables      map[hclspec.Address]Table
	Logs        map[hclspec.Address]Log
	// Checkpoints holds where each database source stands, in a form of its own.
	Checkpoints map[hclspec.Address]Checkpoint
	// Files lists each log's captured files in order of arrival; but see Store.LoadWithoutChangeFiles.
	Files         map[hclspec.Address][]File
	FileSummaries map[hclspec.Address]FileSummary
	// Stamps holds, by log and file name, what each file was when last seen.
	Stamps map[hclspec.Address]map[string]Stamp
	// Definitions holds what was applied for each source and each table that has a block or a check.
	Definitions map[hclspec.Address]Definition
	// Marts holds the record of each applied mart.
	Marts map[hclspec.Address]Mart
	// Relations covers the four schemas and those of the marts, with what is not managed.
	Relations Catalog
	dialect   dialect.Dialect
}

// Empty returns the state of a warehouse that was never applied to.
func Empty() *State {
	return &State{
		Tables:      map[hclspec.Address]Table{},
		Logs:        map[hclspec.Address]Log{},
		Checkpoints: map[hclspec.Address]Checkpoint{},
		Files:       map[hclspec.Address][]File{},
		Stamps:      map[hclspec.Address]map[string]Stamp{},
		Definitions: map[hclspec.Address]Definition{},
		Marts:       map[hclspec.Address]Mart{},
		Relations:   Catalog{},
		dialect:     dialect.DuckDB{},

		FileSummaries: map[hclspec.Address]FileSummary{},
	}
}

// Dialect returns that of the warehouse which the state was read from.
func (s *State) Dialect() dialect.Dialect { return s.dialect }

// Clone returns a state whose records can be replaced without a change to this one.
func (s *State) Clone() *State {
	clone := *s
	clone.Tables = maps.Clone(s.Tables)
	clone.Logs = maps.Clone(s.Logs)
	clone.Checkpoints = maps.Clone(s.Checkpoints)
	clone.Files = maps.Clone(s.Files)
	clone.FileSummaries = maps.Clone(s.FileSummaries)
	clone.Stamps = maps.Clone(s.Stamps)
	clone.Definitions = maps.Clone(s.Definitions)
	clone.Marts = maps.Clone(s.Marts)
	clone.Relations = maps.Clone(s.Relations)
	return &clone
}

// Checkpoint is the record of a source.
type Checkpoint struct {
	// Retains names what the source keeps for this warehouse, such as a replication slot.
	Retains string `json:"retains,omitempty"`
	// Summary tells people where it stands.
	Summary string `json:"summary,omitempty"`
	// SetAside tells why each of these tables was not captured when that was last tried.
	SetAside map[hclspec.Address]string `json:"set_aside,omitempty"`
	// AdoptedAt is the location of a warehouse that was restored to take the original's place. It is empty once that
	// warehouse has captured the source.
	AdoptedAt string `json:"adopted_at,omitempty"`
	// Position is a database source's own. What it holds by table address must be in its member "tables", which
	// follows moves.
	Position json.RawMessage `json:"position"`
}

// NewCheckpoint returns the checkpoint with a position, which must be plain data.
func NewCheckpoint[P any](position P) Checkpoint {
	encoded, _ := json.Marshal(position) // Plain data cannot fail.
	return Checkpoint{Position: encoded}
}

// Decode fills in the position, if there is one.
func (c Checkpoint) Decode(position any) error {
	if c.Position == nil {
		return nil
	}
	if err := json.Unmarshal(c.Position, position); err != nil {
		return fmt.Errorf("the source's checkpoint is damaged (%w); restore the warehouse from a backup", err)
	}
	return nil
}

// Span is a closed range of instants. The zero Span is empty.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Empty reports whether the span holds no instant.
func (s Span) Empty() bool { return s.To.IsZero() }

// Union returns the least span that covers both.
func (s Span) Union(other Span) Span {
	if s.Empty() {
		return other
	}
	if !other.Empty() && other.From.Before(s.From) {
		s.From = other.From
	}
	if other.To.After(s.To) {
		s.To = other.To
	}
	return s
}

// Intersect returns the instants that are in both.
func (s Span) Intersect(other Span) Span {
	if other.From.After(s.From) {
		s.From = other.From
	}
	if other.To.Before(s.To) {
		s.To = other.To
	}
	if s.Empty() || s.To.Before(s.From) {
		return Span{}
	}
	return s
}

// Batch sums up what one run added to a log or a journal.
type Batch struct {
	Run     RunID `json:"run"`
	Entries int64 `json:"entries"`
	Span    Span  `json:"span"`
}

// Batches is in the order of runs.
type Batches []Batch

// After returns the batches of later runs.
func (b Batches) After(run RunID) Batches {
	return slices.DeleteFunc(slices.Clone(b), func(batch Batch) bool { return batch.Run <= run })
}

// Total sums the batches up.
func (b Batches) Total() Batch {
	var total Batch
	for _, batch := range b {
		total.Run = batch.Run
		total.Entries += batch.Entries
		total.Span = total.Span.Union(batch.Span)
	}
	return total
}

// Bounded returns the batches summed up as one if they are many. That suits a reader that takes in all or none.
func (b Batches) Bounded() Batches {
	const most = 16
	if len(b) <= most {
		return b
	}
	return Batches{b.Total()}
}
