// Package source is what the executor needs of a source of changes. The packages below it implement that.
//
// It may import the warehouse interface, the planner, state and hclspec, but no implementation of a source.
package source

import (
	"context"
	"time"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Source is one source block, for the length of one plan and its apply.
type Source interface {
	// Observe tells which changes the tables' logs lack. It writes nothing.
	Observe(ctx context.Context, request Request) planner.Observation
	// Capture yields the changes that Observe has found, and those that a database has committed since.
	Capture(ctx context.Context, run Run) (Delivery, error)
	// Close ends the source's connections and removes its spooled files.
	Close() error
}

// Reusable is a Source that can serve one plan after another on the same connections.
type Reusable interface {
	Source
	// Reset is Close but for the connections. It leaves no lock, snapshot or slot held.
	Reset() error
}

// Request asks for an observation. It has what the warehouse knows of a source, and wants from it.
type Request struct {
	// Tables holds all of a database's staging tables, but maybe only some of a directory's.
	Tables []Table
	// Checkpoint is the one that the source's last capture has delivered.
	Checkpoint state.Checkpoint
	// Latest is nil unless nothing will be captured, and an apply may be moving the checkpoint meanwhile. It reads the
	// one that is stored now.
	Latest func(context.Context) (state.Checkpoint, error)
	Owner  Owner
	// Adopt means that the checkpoint counts as this warehouse's own, wherever it was written.
	Adopt bool
	// Resync means that all tables are to be resynced.
	Resync bool
	// Discovered returns the table that a discover block would stage, with its log if it once had one.
	// If the name cannot be used, it returns the reason. If it returns neither, a removed block declines the table.
	Discovered func(schema, table string) (found *Table, reason string)
	// FindFiles may be nil if each table has all its Files.
	FindFiles FileFinder
}

// FileFinder looks up the records of a log's files, as state.Store.FindFiles does.
type FileFinder func(context.Context, state.FileSummary, state.FileFilter) ([]state.File, error)

// Owner tells a warehouse's state from every other, its copies included.
type Owner struct {
	// StateID is empty before the first apply.
	StateID string
	// Location is where the warehouse is. A copy has the same StateID, but another location.
	Location string
}

// Table is a staging table with all that was recorded of its log, which is zero for a new one.
type Table struct {
	Block *hclspec.Staging
	Log   state.Log
	// Files lists the files that the log has captured. If FileSummary counts more, Request.FindFiles has the rest.
	Files       []state.File
	FileSummary state.FileSummary
	// Stamps tells by name which files need not be read again.
	Stamps map[string]state.Stamp
	// Resync means that the user has asked to compare the log with a fresh snapshot.
	Resync bool
	Audit  Audit
	// Uncounted means that the plan has no use for an estimate of the changes in its stream.
	Uncounted bool
	// HasPlainRows is nil unless the table is only read, as an import is. It then reports whether a file with these
	// columns holds rows rather than changes. Each row is delivered as an insert, at a time that means nothing.
	HasPlainRows func(columns []string, hasOperation bool) bool
}

// Logged reports whether the table has a log.
func (t Table) Logged() bool { return t.Log.Source != "" }

// Audit is what to compare of a database's table. If any table has one, all have. The capture is then a dry run:
// it gives a snapshot of each table to compare, has no checkpoint, and moves nothing at the source.
type Audit string

// The audits.
const (
	// AuditNothing is for a table that is not compared.
	AuditNothing Audit = "nothing"
	// AuditCounts needs only a snapshot's keys; or no Rows at all, if the snapshot has a Count.
	AuditCounts Audit = "counts"
	// AuditValues needs all stored columns.
	AuditValues Audit = "values"
)

// Run is what a capture needs of its apply.
type Run struct {
	ID    state.RunID
	Owner Owner
	// Logs holds the source's logs, with their planned shapes.
	Logs map[hclspec.Address]state.Log
	// SetAside holds the tables that the plan leaves out, with the reasons. The checkpoint must keep their positions.
	SetAside map[hclspec.Address]string
	// Spool is a directory for the source to create, fill and remove, on the warehouse's disk.
	Spool string
	// Claim commits a checkpoint at once. A source calls it before it creates something that would outlast a kill,
	// such as a replication slot, so that the next apply knows of that.
	Claim func(state.Checkpoint) error
}

// Delivery is what a source adds to its logs in one transaction.
type Delivery struct {
	Entries map[hclspec.Address]Entries
	// Stamps holds the new file stamps of the logs whose stamps have changed.
	Stamps map[hclspec.Address]map[string]state.Stamp
	// Checkpoint is nil for a source that has none.
	Checkpoint *state.Checkpoint
	// SetAside holds the tables that could not be read. They have no Entries, and keep their positions in Checkpoint.
	SetAside map[hclspec.Address]error
	// Withdraw sets one more table aside, whose entries the warehouse has refused, and returns the new checkpoint.
	// It is nil if Checkpoint is.
	Withdraw func(hclspec.Address) state.Checkpoint
	// Warnings tell what only the capture could find out.
	Warnings []string

	// Verify, if not nil, runs after the load, even a failed one. An error means that what was read cannot be trusted.
	Verify func() error
	// Seal, if not nil, runs last before the commit.
	Seal func(context.Context) error
	// Acknowledge, if not nil, runs after the commit.
	Acknowledge func(context.Context) error
}

// Entries are the new entries of one log.
type Entries struct {
	// Batches have the columns of timeline.LogColumns.
	Batches []warehouse.LocalRows
	// Rows is the number of rows in the batches.
	Rows int64
	// Befores counts the before-images among those rows.
	Befores int64
	// Span covers all commit times, those of truncates and snapshots too.
	Span state.Span
	// CompleteThrough is the last instant for which the source has reported everything.
	CompleteThrough time.Time
	// Arrivals is the highest _arrival handed out.
	Arrivals int64

	// Blind lists the intervals in which the entries are incomplete or misdated, and that no snapshot ends.
	Blind []state.Blind
	// Misdated, unless it is zero, is the present. The log's entries after it are moved to it before anything else.
	Misdated time.Time

	// IsLoad means that the batches are a table's first rows, each with a key of its own.
	IsLoad bool
	// Text and Vetted are those of the snapshot that such a load is; see Vetting.
	Text   *warehouse.TextRows
	Vetted map[string]datatype.Type

	// Files lists the files that the entries come from.
	Files []state.File
	// Overlap covers the commit times at which entries may repeat others.
	Overlap state.Span
	// Late means that a new file's name sorts before that of a captured one.
	Late bool

	// The remaining fields are applied after the batches, in this order.

	// Omissions lists the values that the batches lack, as timeline.LogWriter.Omissions takes them.
	Omissions warehouse.LocalRows
	// Omitted names the columns that Omissions speaks of.
	Omitted   []string
	Truncates []Truncate
	// Net keeps only each key's last entry, at CompleteThrough.
	Net bool
	// Images are snapshots of the whole table. Their differences from the log become entries.
	Images []Image
}

// IsEmpty reports whether the entries tell nothing but how far the log is complete.
func (e Entries) IsEmpty() bool {
	return len(e.Batches)+len(e.Blind)+len(e.Files)+len(e.Truncates)+len(e.Images) == 0 &&
		e.Span.Empty() && e.Misdated.IsZero()
}

// Truncate is the deletion of all rows, between two entries.
type Truncate struct {
	timeline.Moment
	Arrival int64
}

// Uncounted is the Count of a snapshot whose rows only a query can count.
const Uncounted = -1

// Image is a snapshot of a whole table.
type Image struct {
	timeline.Image
	// Rows have the columns of timeline.LogColumns.
	Rows warehouse.LocalRows
	// Text, if not nil, has the same rows.
	Text *warehouse.TextRows
	// Vetting is nil if nothing is known of the values.
	Vetting *Vetting
	// Count is the number of rows, or Uncounted.
	Count int64
	// Blind is the interval that the snapshot ends, or nil.
	Blind *state.Blind
}

// Inquiry is the earlier name of Request.
//
// Deprecated: Use Request.
type Inquiry = Request

// Vetting is what a source has seen of a snapshot's values.
type Vetting struct {
	// Types holds, for some columns of the log, a type that each of their values is known to fit.
	Types map[string]datatype.Type
}
