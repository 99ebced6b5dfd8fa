package postgres

import (
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/chronoform/chronoform/executor/source/internal/roster"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// position is the checkpoint: where the logs stand, and all that it takes to notice what the stream does not tell.
type position struct {
	// Server and Owner identify the database, and the warehouse that reads it.
	Server string `json:"server,omitempty"`
	Owner  string `json:"owner,omitempty"`
	// Slot is empty while no table is streamed. Chosen means that the user named it.
	Slot   string `json:"slot,omitempty"`
	Chosen bool   `json:"chosen,omitempty"`
	// LSN is where the first transaction that is not logged may commit.
	LSN pglogrepl.LSN `json:"lsn,omitempty"`
	// Clock is the last time handed out.
	Clock              time.Time `json:"clock,omitzero"`
	Publication        oid       `json:"publication,omitempty"`
	PublicationVersion string    `json:"publication_version,omitempty"`
	// Strays are slots of this warehouse's making that are of no use to it, and may still exist.
	Strays []stray                     `json:"strays,omitempty"`
	Tables map[hclspec.Address]tracked `json:"tables,omitempty"`
}

// stray identifies a slot by more than its name, which another may take: by where it can stand.
type stray struct {
	Name   string        `json:"name"`
	Server string        `json:"server"`
	Owner  string        `json:"owner"`
	From   pglogrepl.LSN `json:"from"`
	To     pglogrepl.LSN `json:"to"`
}

// tracked is a table as the last apply found it.
type tracked struct {
	roster.Record
	fingerprint
}

// fingerprint changes whenever a table's rows can change without a word in the stream.
type fingerprint struct {
	OID        oid       `json:"oid,omitempty"`
	Membership string    `json:"membership,omitempty"`
	Storage    []storage `json:"storage,omitempty"`
	Labels     []string  `json:"labels,omitempty"`
}

// storage is the file of a table or a partition, and the transaction that attached the latter.
type storage struct {
	OID      oid    `json:"oid"`
	Filenode oid    `json:"filenode,omitempty"`
	Attached string `json:"attached,omitempty"`
}

func (r *relation) fingerprint() fingerprint {
	f := fingerprint{OID: r.OID, Membership: r.Membership}
	for _, p := range r.Parts {
		f.Storage = append(f.Storage, p.storage)
	}
	for _, a := range r.Columns {
		f.Labels = append(f.Labels, a.Labels...)
	}
	f.Labels = slices.Compact(slices.Sorted(slices.Values(f.Labels)))
	return f
}

// silence tells what the stream may have kept quiet about since the fingerprint was taken, or is nil.
// The span is left to the caller.
func (f fingerprint) silence(now *relation) *state.Blind {
	suspect := func(reason string) *state.Blind { return &state.Blind{Reason: reason, Suspected: true} }
	current := now.fingerprint()
	arrived := func(p part) bool { return !p.Unwritten && !slices.Contains(f.Storage, p.storage) }
	switch {
	case f.OID != now.OID:
		return &state.Blind{Reason: "another table has taken its name"}
	case f.Membership != now.Membership:
		return &state.Blind{Reason: "it was out of the publication"}
	case now.Kind == plainTable && !slices.Equal(f.Storage, current.Storage):
		return suspect("it was rewritten or truncated")
	case !roster.ContainsAll(current.Storage, f.Storage) || slices.ContainsFunc(now.Parts, arrived):
		return suspect("its partitions have changed")
	case !slices.Equal(current.Labels, f.Labels):
		return suspect("an enum or a composite type has changed")
	}
	return nil
}

func (p position) checkpoint() state.Checkpoint {
	checkpoint, name := state.NewCheckpoint(p), p.Slot
	if name != "" {
		checkpoint.Summary = "LSN " + p.LSN.String()
	}
	if name == "" && len(p.Strays) > 0 {
		name = p.Strays[0].Name
	}
	if name != "" {
		checkpoint.Retains = "the replication slot " + name
	}
	return checkpoint
}

// lsnScheme is a commit's LSN, padded so that it sorts as text.
const lsnScheme state.PositionScheme = "lsn"

func spellLSN(lsn pglogrepl.LSN) string {
	return fmt.Sprintf("%08X/%08X", uint32(lsn>>32), uint32(lsn))
}
