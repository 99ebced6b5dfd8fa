package postgres

import (
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// checkpoint tells where the logs stand, and has all that it takes to notice what the stream does not tell.
// The warehouse stores it as JSON, so the names in its tags must stay.
type checkpoint struct {
	// Server identifies the database.
	Server string `json:"server,omitempty"`
	// Owner identifies the warehouse that reads it; see ownerID.
	Owner string `json:"owner,omitempty"`
	// Slot is empty while no table is streamed.
	Slot string `json:"slot,omitempty"`
	// SlotNamedByUser means that the slot's name is from the block, and so could be that of another's slot.
	SlotNamedByUser bool `json:"chosen,omitempty"`
	// LSN is where the first transaction that is not logged may commit.
	LSN pglogrepl.LSN `json:"lsn,omitempty"`
	// Clock is the last time that was given to a change or a snapshot.
	Clock              time.Time `json:"clock,omitzero"`
	Publication        oid       `json:"publication,omitempty"`
	PublicationVersion string    `json:"publication_version,omitempty"`
	// Timeline is the server's WAL timeline. It is 0 in a checkpoint of release 0.1.0.
	Timeline int32 `json:"timeline,omitempty"`
	// LastCommit is the last transaction that was read. With Timeline, it shows whether the server has the same past.
	LastCommit commitStamp `json:"witness,omitzero"`
	// Earlier holds where the applies before this one ended, while the changes of a table wait.
	Earlier []bookmark `json:"earlier,omitempty"`
	// Orphaned lists slots that this warehouse has made and has no use for, and that may still exist.
	Orphaned []orphanedSlot                  `json:"strays,omitempty"`
	Tables   map[hclspec.Address]tableRecord `json:"tables,omitempty"`
}

// orphanedSlot is a slot to drop. Another client may have taken its name since, so a slot counts as this one only if
// it stands between From and To.
type orphanedSlot struct {
	Name   string        `json:"name"`
	Server string        `json:"server"`
	Owner  string        `json:"owner"`
	From   pglogrepl.LSN `json:"from"`
	To     pglogrepl.LSN `json:"to"`
}

// tableRecord is a table as the last apply found it.
type tableRecord struct {
	catalog.Record
	catalogState
	// Waiting, if not nil, means that the table was set aside, and that the slot keeps its changes from there on.
	Waiting *bookmark `json:"waiting,omitempty"`
}

// WithoutStream returns the record as it is after an apply that has neither captured the table nor kept its changes.
func (r tableRecord) WithoutStream() tableRecord {
	r.Pause()
	r.Waiting = nil
	return r
}

// bookmark is where an apply ended. It has the fields of a checkpoint that change from one apply to the next.
type bookmark struct {
	LSN                pglogrepl.LSN `json:"lsn"`
	Clock              time.Time     `json:"clock"`
	PublicationVersion string        `json:"publication_version,omitempty"`
}

func (c checkpoint) bookmark() bookmark {
	return bookmark{LSN: c.LSN, Clock: c.Clock, PublicationVersion: c.PublicationVersion}
}

// startOf returns where the log of a table that was streamed stands.
func (o *observation) startOf(t *table) bookmark {
	if t.was.Waiting != nil {
		return *t.was.Waiting
	}
	return o.last.bookmark()
}

// oldestNeeded returns the LSN before which no log needs a change. The slot must not pass it.
func (c checkpoint) oldestNeeded() pglogrepl.LSN {
	oldest := c.LSN
	for _, t := range c.Tables {
		if t.Waiting != nil {
			oldest = min(oldest, t.Waiting.LSN)
		}
	}
	return oldest
}

func (c checkpoint) encode() state.Checkpoint {
	encoded := state.NewCheckpoint(c)
	switch {
	case c.Slot != "":
		encoded.Summary = "LSN " + c.LSN.String()
		encoded.Retains = "the replication slot " + c.Slot
	case len(c.Orphaned) > 0:
		encoded.Retains = "the replication slot " + c.Orphaned[0].Name
	}
	return encoded
}

// lsnScheme is the scheme of the positions that formatLSN writes.
const lsnScheme state.PositionScheme = "lsn"

// formatLSN pads an LSN, so that it sorts as text.
func formatLSN(lsn pglogrepl.LSN) string {
	return fmt.Sprintf("%08X/%08X", uint32(lsn>>32), uint32(lsn))
}
