package catalog

import (
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// Record is a table as an apply found it. Each source keeps it in its checkpoint, with more of its own.
type Record struct {
	// Streamed means that the source has the table's changes from the checkpoint on.
	Streamed bool `json:"streamed,omitempty"`
	// Paused means that the table was streamed until an apply did not capture it.
	Paused  bool            `json:"left,omitempty"`
	Columns []schema.Column `json:"columns"`
	// ReliableThrough is the last instant through which the log is known to lack nothing.
	ReliableThrough time.Time `json:"sure"`
}

// Pause makes it the record of a table that an apply has not captured. A source that keeps the table's changes notes
// that outside this struct. Release 0.1.0 overlooks such a note, and so reloads the table and skips no change.
func (r *Record) Pause() {
	r.Paused = r.Paused || r.Streamed
	r.Streamed = false
}

// Resume undoes Pause, for a table whose changes the source has kept.
func (r *Record) Resume() {
	r.Streamed = true
	r.Paused = false
}

// CarryOver starts the records of a new checkpoint as if no table were captured. Each log keeps its last record, which
// tells what its columns are called at the source. The caller then replaces the records of the captured tables.
func CarryOver[R interface{ WithoutStream() R }](
	last map[hclspec.Address]R, logs map[hclspec.Address]state.Log,
) map[hclspec.Address]R {
	records := map[hclspec.Address]R{}
	for address, record := range last {
		if _, hasLog := logs[address]; hasLog {
			records[address] = record.WithoutStream()
		}
	}
	return records
}
