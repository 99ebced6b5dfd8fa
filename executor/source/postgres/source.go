// Package postgres captures a PostgreSQL database: by logical replication with pgoutput, and by snapshots.
// Each apply reads the slot up to a marker of its own, and exits.
//
// The package may import the source interface, the internal packages of sources and of the executor, the planner,
// state and hclspec. It knows no warehouse.
package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/servertime"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
	"github.com/chronoform/chronoform/executor/source/internal/transient"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Source implements source.Source for a database.
type Source struct {
	block *hclspec.Source
	// conn is the ordinary connection. It is nil before its first use.
	conn *pgx.Conn
	// spare, if not nil, is a replication connection that has not streamed yet.
	spare *pgconn.PgConn
	spool spool.Dir
	// decoded is nil until relations have been read.
	decoded *decodedRelations
	// observed is what Observe has found, and Capture goes by.
	observed *observation
}

// New returns the source of a block. It connects on first use.
func New(block *hclspec.Source) *Source { return &Source{block: block} }

// observation is what a plan finds out about the database. It then serves as the plan of the capture.
type observation struct {
	*Source
	catalog.Observation
	// last is the checkpoint of the last apply.
	last   checkpoint
	server *server
	// tables are those to capture.
	tables []*table
	// setAside are the tables that cannot be captured.
	setAside []*table
	slot     slotPlan
	// publishing holds the statements that add the missing tables to the publication.
	publishing []string
}

// Observe implements source.Source.
func (s *Source) Observe(ctx context.Context, request source.Request) planner.Observation {
	result, err := transient.Read(ctx, isTransient, func(ctx context.Context) (planner.Observation, error) {
		s.observed = &observation{Source: s, Observation: catalog.Observation{Block: s.block, Request: request}}
		return s.observed.observe(ctx)
	})
	return s.observed.Report(result, err)
}

func (o *observation) observe(ctx context.Context) (result planner.Observation, err error) {
	if err := o.Request.Checkpoint.Decode(&o.last); err != nil {
		return result, err
	}
	if err := o.findServer(ctx); err != nil {
		return result, err
	}
	if err := o.followCheckpoint(ctx); err != nil {
		return result, err
	}
	o.checkClock()
	if err := o.findTables(ctx); err != nil {
		return result, o.explainWait(ctx, err)
	}
	if own := o.server.slot(o.last.Slot); own != nil && own.Retained != "" {
		result.Retains = fmt.Sprintf("%s of WAL for the slot %s", own.Retained, own.Name)
		result.RetainedBytes = own.RetainedBytes
	}
	o.checkPublishing()
	if err := o.planSlot(ctx); err != nil || o.Stopped() {
		return result, err
	}
	o.planPublication()
	if o.Stopped() {
		return result, nil
	}
	result.Statements = slices.Concat(o.publishing, o.slot.statements())
	backlog, err := o.peek(ctx)
	for _, t := range o.tables {
		t.PlanSnapshot(func() *state.Blind { return o.findMissed(t, t.now, backlog.partitions) })
		t.AddPending(&result, t.estimate(backlog, o.server))
	}
	return result, err
}

// findServer connects, reads the catalog, and refuses a server that is too old.
func (o *observation) findServer(ctx context.Context) (err error) {
	if o.conn == nil || o.conn.IsClosed() {
		if err := o.reconnect(ctx); err != nil {
			return fmt.Errorf("%w\n\nCheck url, and that the server is up and lets this role in", err)
		}
	}
	if o.server, err = o.readServer(ctx); err != nil {
		return o.explainWait(ctx, err)
	}
	if o.server.Version < oldestVersion {
		return fmt.Errorf("the server runs PostgreSQL %d, and Chronoform needs 15 or later; "+
			"upgrade it, or stage exported files", o.server.Version/majorVersionUnit)
	}
	return nil
}

func (o *observation) checkClock() {
	o.Clock = o.server.Clock
	if now := time.Now(); o.Clock.Before(now.Add(-servertime.LargestSkew)) {
		o.RefuseClock("this machine's", now)
		return
	}
	o.last.Clock = o.CheckClock(o.last.Clock)
}

// followCheckpoint goes on from the latest checkpoint if the slot has passed the request's. An apply stores its
// checkpoint before it moves the slot, so one that is read after the slot is behind that only if there is a gap.
func (o *observation) followCheckpoint(ctx context.Context) error {
	own := o.server.slot(o.last.Slot)
	if o.Request.Latest == nil || own == nil || own.Confirmed <= o.last.oldestNeeded() {
		return nil
	}
	stored, err := o.Request.Latest(ctx)
	if err != nil {
		return err
	}
	var latest checkpoint
	if err := stored.Decode(&latest); err != nil || latest.Slot != o.last.Slot {
		return err
	}
	o.last = latest
	return nil
}

// Reset implements source.Reusable.
func (s *Source) Reset() error {
	if s.observed != nil {
		s.observed.releaseSnapshot()
	}
	err := s.spool.Remove()
	s.observed = nil
	s.spool = ""
	return err
}

// Close implements source.Source.
func (s *Source) Close() error {
	if s.conn != nil {
		hangUp(s.conn)
	}
	if s.spare != nil {
		hangUp(s.spare)
	}
	return s.Reset()
}
