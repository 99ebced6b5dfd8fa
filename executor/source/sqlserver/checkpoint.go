package sqlserver

import (
	"cmp"
	"maps"
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// checkpoint is where the logs stand, and all that it takes to notice what the change tables do not tell.
type checkpoint struct {
	// Read is the last window's upper bound. With Fork, it shows whether the database still has the same past.
	Read commit `json:"read,omitzero"`
	Fork string `json:"fork,omitempty"`
	// Clock is the least time that a later commit can get.
	Clock time.Time `json:"clock,omitzero"`
	// Zone is the one that commit times were read in.
	Zone   string                          `json:"zone,omitempty"`
	Tables map[hclspec.Address]tableRecord `json:"tables,omitempty"`
}

// tableRecord is a table as the last apply found it.
type tableRecord struct {
	catalog.Record
	Object objectID `json:"object,omitempty"`
	// Through is the last LSN whose changes the log has.
	Through lsn `json:"through,omitzero"`
	// Instance and Created identify the capture instance.
	Instance   string    `json:"instance,omitempty"`
	Created    time.Time `json:"created,omitzero"`
	Partitions []int64   `json:"partitions,omitempty"`
	// Types has the types of the captured columns, by their ids.
	Types map[int]capturedType `json:"forms,omitempty"`
	// Uncaptured names the columns that the user was told are not captured.
	Uncaptured []string `json:"uncaptured,omitempty"`
	// Nullable lists the ids of the columns that could be NULL.
	Nullable []int `json:"nullable,omitempty"`
	// KeyPartitions is as table.keyPartitions returns it. Release 0.1.0 did not record it.
	KeyPartitions []int64 `json:"guards,omitempty"`
	// Waiting, if not nil, means that the table was set aside. It goes on from Through while the server keeps its
	// changes.
	Waiting *bookmark `json:"waiting,omitempty"`
}

// WithoutStream returns the record as an apply leaves it that has not captured the table.
func (r tableRecord) WithoutStream() tableRecord {
	r.Pause()
	r.Waiting = nil
	return r
}

// bookmark is where an apply ended. Its fields are as in checkpoint.
type bookmark struct {
	Read  lsn       `json:"read"`
	Clock time.Time `json:"clock"`
}

// newCheckpoint returns the checkpoint after this capture.
func (c *capture) newCheckpoint() state.Checkpoint {
	next := checkpoint{Read: c.head, Fork: c.job.past.fork, Clock: c.clock.reached}
	if c.job.zone != nil {
		next.Zone = c.job.zone.String()
	}
	tables := catalog.CarryOver(c.last.Tables, c.run.Logs)
	for _, t := range c.setAside {
		if !t.WasStreamed() || c.job.past.hasDiverged() {
			continue
		}
		record := tables[t.Block.Address()]
		record.Waiting = cmp.Or(t.was.Waiting, &bookmark{Read: c.last.Read.LSN, Clock: c.last.Clock})
		tables[t.Block.Address()] = record
		if c.head.LSN.isZero() { // No change table was read, and the next apply that does must still know the past.
			next = c.last
		}
	}
	maps.Copy(tables, c.captured)
	next.Tables = tables
	encoded := state.NewCheckpoint(next)
	if !next.Read.LSN.isZero() {
		encoded.Summary = "LSN 0x" + next.Read.LSN.String()
	}
	return encoded
}

// newRecord returns a table's record. Its partitions are the plan's, so the next apply notices any switch since.
func (c *capture) newRecord(t *tableRead, completeThrough time.Time) tableRecord {
	record := tableRecord{
		Record: catalog.Record{Streamed: t.Streams(), Columns: t.Columns, ReliableThrough: completeThrough},
		Object: t.Listing.ID,
	}
	if !t.Streams() {
		return record
	}
	// A new instance can start beyond the head, and the wait for the job has shown that nothing lies between.
	record.Through = later(c.head.LSN, t.current.start.previous())
	record.Instance = t.current.name
	record.Created = t.current.created
	record.Partitions = t.now.partitions
	record.Types = t.capturedTypes()
	record.Uncaptured = t.uncaptured
	record.Nullable = t.nullableIDs()
	record.KeyPartitions = t.keyPartitions()
	if t.loads() {
		return record
	}
	record.Through = later(record.Through, t.was.Through)
	if t.switched {
		record.ReliableThrough = t.was.ReliableThrough
	}
	return record
}
