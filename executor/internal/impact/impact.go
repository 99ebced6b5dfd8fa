// Package impact works out what a plan's edits do to the rows, without applying them.
//
// It builds the edited tables from the logs as they are, into temporary tables, and compares each with what the applied
// definitions give on the same logs. It takes no lock and writes nothing else. It may import conn and apply.
package impact

import (
	"encoding/json"
	"time"

	"github.com/chronoform/chronoform/hclspec"
)

// Report holds the impact on each table that a plan redefines, and on all that read those.
type Report map[hclspec.Address]*Table

// Table is the impact on one table. Rows are compared in the columns that it has both before and after.
type Table struct {
	// Unknown, if not empty, tells why there are no figures.
	Unknown string `json:"unknown,omitempty"`
	// Added, Changed and Deleted count open rows.
	Added   int64 `json:"added"`
	Changed int64 `json:"changed"`
	Deleted int64 `json:"deleted"`
	// From is the first instant that differs. It is nil if none does.
	From *time.Time `json:"from"`
	// Rekeyed means that the key changes, so that a changed row counts as deleted and added.
	Rekeyed bool `json:"rekeyed,omitempty"`
	// Columns is empty for a table whose rows are not computed again.
	Columns []Column `json:"columns"`
	// Uncaptured names the new columns that no log has values for yet.
	Uncaptured []string `json:"uncaptured,omitempty"`
	Samples    []Sample `json:"samples,omitempty"`
}

// Column is the impact on one column of the open rows.
type Column struct {
	Name string `json:"name"`
	// Changed counts the rows that stay, and get another value in it.
	Changed int64 `json:"changed"`
	// New and Dropped mean that only one of the definitions has it.
	New     bool `json:"new,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
	// OldSum and NewSum are empty unless it is a number in that definition.
	OldSum json.Number `json:"old_sum,omitempty"`
	NewSum json.Number `json:"new_sum,omitempty"`
}

// Sample is an open row that differs. One that is added has no Old, and one that is deleted no New.
type Sample struct {
	Old Row `json:"old,omitempty"`
	New Row `json:"new,omitempty"`
}

// Row holds the text forms of values, by the names of their columns. Nil is NULL.
type Row map[string]*string
