package state

import (
	"maps"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Table is the record of a staging table, a serving table or a hidden stage.
type Table struct {
	// Definition holds the settings that a plan shows an edit against. Code reads Attributes instead.
	Definition []Setting     `json:"definition"`
	Attributes Attributes    `json:"attributes,omitzero"`
	Columns    []expr.Column `json:"columns"`
	Key        []string      `json:"key"`
	Lineage    Lineage       `json:"lineage"`
	// Owner is the serving table that a hidden stage belongs to. It is zero for any other table.
	Owner hclspec.Address `json:"owner,omitzero"`
	// Days holds the first and the last date of a stage that is a calendar.
	Days Span `json:"days,omitzero"`
	// Built is the run of the last full build.
	Built RunID `json:"built"`
	// Changed is the last run that changed a row.
	Changed RunID `json:"changed"`
	// Restated is the last run that may have changed a row in time that was complete.
	Restated RunID `json:"restated,omitempty"`
	// Consumed holds, for each table that it reads, that table's Changed as of the last refresh. A staging table reads
	// its log, under its own address.
	Consumed map[hclspec.Address]RunID `json:"consumed"`
	// Journal sums up the entries that the journal table still holds.
	Journal Batches `json:"journal,omitempty"`
	// Unjournaled tells of the changes that a build has taken in, or has emptied the journal of. A reader that was not
	// rebuilt with the table needs it to catch up.
	Unjournaled Cuts `json:"unjournaled,omitempty"`
	// CompleteThrough is the last instant that only a late file or a new definition can change.
	// It is zero while an input has no change at all.
	CompleteThrough time.Time `json:"complete_through,omitzero"`
	// Checked holds how far each check of references has passed.
	Checked map[string]Checked `json:"checked,omitempty"`
	// Tallies holds how many stored rows fail each check.
	Tallies map[string]Tally `json:"tallies,omitempty"`
	// Unindexed means that indexes which its refresh needs have been dropped.
	Unindexed bool `json:"unindexed,omitempty"`
	// Unordered means that columns were added in place, and so stand last in the warehouse.
	Unordered bool `json:"unordered,omitempty"`
	// Clustering means nothing on a warehouse with indexes.
	Clustering Clustering `json:"clustering,omitzero"`
}

// Setting returns the value of one attribute of the definition, as HCL; it is empty if that is not set.
func (t Table) Setting(name string) string {
	if i := slices.IndexFunc(t.Definition, func(s Setting) bool { return s.Name == name }); i >= 0 {
		return t.Definition[i].Value
	}
	return ""
}

// Granularity returns that of a staging table; it is empty for a serving table.
func (t Table) Granularity() hclspec.Granularity { return t.withAttributes().Attributes.Granularity }

// Setting is one attribute of a definition, in canonical form.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Passive means that changing it leaves the stored rows as they are.
	Passive bool `json:"passive,omitempty"`
}

// Lineage identifies what a table's rows and columns mean, whatever they and their inputs are called.
type Lineage struct {
	// Origin tells the table from every other, and stays with it when it moves.
	Origin string `json:"origin"`
	// Rows is the fingerprint of which rows exist when, and Columns has that of each one's values.
	Rows    Fingerprint            `json:"rows"`
	Columns map[string]Fingerprint `json:"columns"`
}

// Fingerprint is the hash of a formula over the fingerprints that it reads.
type Fingerprint struct {
	Hash string `json:"hash"`
	// Since is the run from which the hash has held without a break. Even if it held once before, the changes in
	// between were not journaled for it.
	Since RunID `json:"since"`
}

// Checked is the instant through which a run has checked references.
type Checked struct {
	Run     RunID     `json:"run"`
	Through time.Time `json:"through"`
}

// Cut says that a run may have changed any row from an instant on.
type Cut struct {
	Run  RunID     `json:"run"`
	From time.Time `json:"from"`
}

// Cuts is in the order of runs.
type Cuts []Cut

// After returns the cuts of later runs.
func (c Cuts) After(run RunID) Cuts {
	return slices.DeleteFunc(slices.Clone(c), func(cut Cut) bool { return cut.Run <= run })
}

// Earliest returns the least instant. There must be a cut.
func (c Cuts) Earliest() time.Time {
	return slices.MinFunc(c, func(a, b Cut) int { return a.From.Compare(b.From) }).From
}

// Unread returns the cuts of all changes that a reader lacks if it has consumed this run.
func (t Table) Unread(consumed RunID) Cuts {
	cuts := t.Unjournaled.After(consumed)
	for _, batch := range t.Journal.After(consumed) {
		cuts = append(cuts, Cut{Run: batch.Run, From: batch.Span.From})
	}
	return cuts
}

// Definition is what was applied for a table or a source, as in hclspec.Definitions.
type Definition struct {
	Text   string                    `json:"text,omitempty"`
	Source *hclspec.SourceDefinition `json:"source,omitempty"`
	// Mart is set only as it is stored. A State has it in Marts.
	Mart *Mart `json:"mart,omitempty"`
}

// VisibleTables lists the staging and serving tables that have a record, in the order of their addresses.
func (s *State) VisibleTables() []hclspec.Address {
	isHidden := func(address hclspec.Address) bool { return address.Layer == hclspec.LayerStage }
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.Tables), hclspec.Address.Compare), isHidden)
}

// Stages lists the hidden stages that are stored for a serving table, in the order of their addresses.
func (s *State) Stages(owner hclspec.Address) []hclspec.Address {
	var stages []hclspec.Address
	for address, record := range s.Tables {
		if record.Owner == owner {
			stages = append(stages, address)
		}
	}
	slices.SortFunc(stages, hclspec.Address.Compare)
	return stages
}

// Meaning is the earlier name of Fingerprint.
//
// Deprecated: Use Fingerprint.
type Meaning = Fingerprint
