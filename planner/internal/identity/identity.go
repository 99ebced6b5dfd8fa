// Package identity computes the fingerprints that the state stores. A table is rebuilt when the fingerprint of its rows
// or of one of its columns changes, and only then.
//
// A fingerprint is the hash of a formula in which each input column stands as its own fingerprint. So names and aliases
// leave no trace in it, and neither does a column that is not read.
//
// Every byte that this package hashes is stored in users' warehouses. It therefore has printers of its own, which no
// display shares, and a change of what they write needs a new Version. It may import bind, rel, timeline and state.
package identity

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Version is a way of writing formulas. A table keeps the fingerprints of an older one for as long as they hold.
type Version int

// The versions.
const (
	// V1 is that of release 0.1.0.
	V1 Version = 1
	// V2 adds the columns that the text of an sql() names without interpolation. Elsewhere it equals V1.
	V2 Version = 2

	Current = V2
)

// Formulas is what a table's fingerprints are the hashes of.
type Formulas struct {
	// rows lists all that decides which rows exist when.
	rows []string
	// columns has the formula of each of the table's.
	columns []string
}

// Inputs returns the planned lineage of a table that another reads.
type Inputs func(hclspec.Address) state.Lineage

func hash(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// token is how a fingerprint stands in the formulas of its readers.
func token(m state.Fingerprint) string { return fmt.Sprintf("m%s_%d", m.Hash, m.Since) }

// Lineage returns a table's fingerprints for a run. Each that has not changed keeps the run since which it has held.
// With afresh, that of the rows starts anew all the same, so that all readers are rebuilt too.
func (f Formulas) Lineage(table timeline.Schema, recorded state.Lineage, run state.RunID, afresh bool) state.Lineage {
	lineage := state.Lineage{Origin: recorded.Origin, Columns: map[string]state.Fingerprint{}}
	if lineage.Origin == "" {
		lineage.Origin = fmt.Sprintf("%s.%s, run %d", table.Address.Layer, table.Address.Name, run)
	}
	lineage.Rows = state.Fingerprint{Hash: hash(append(slices.Clone(f.rows), lineage.Origin)...), Since: run}
	if lineage.Rows.Hash == recorded.Rows.Hash && !afresh {
		lineage.Rows = recorded.Rows
	}
	since := map[string]state.RunID{}
	for _, fingerprint := range recorded.Columns {
		since[fingerprint.Hash] = fingerprint.Since
	}
	for i, column := range table.Columns {
		fingerprint := state.Fingerprint{Hash: hash(f.columns[i], typeName(column.Type)), Since: run}
		if held, ok := since[fingerprint.Hash]; ok {
			fingerprint.Since = held
		}
		lineage.Columns[column.Name] = fingerprint
	}
	return lineage
}

// Content returns a hash of all that a table stores, names included. It is part of a hidden table's name.
func (f Formulas) Content(table timeline.Schema) string {
	parts := slices.Concat(f.rows, table.Key)
	for i, column := range table.Columns {
		parts = append(parts, column.Name, f.columns[i], typeName(column.Type))
	}
	return hash(parts...)[:16]
}
