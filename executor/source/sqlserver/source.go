// Package sqlserver captures a SQL Server database: from its CDC change tables, and by snapshots.
// It only reads, so the server needs to know nothing of the warehouse.
//
// The package may import the source interface, the internal packages of sources and of the executor, the planner,
// state and hclspec. It knows no warehouse.
package sqlserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
	"github.com/chronoform/chronoform/executor/source/internal/transient"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
)

// Source implements source.Source for a database.
type Source struct {
	block *hclspec.Source
	// db is nil before its first use.
	db    *sql.DB
	spool spool.Dir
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
	server server
	// instances holds each table's capture instances, the older first.
	instances map[objectID][]*instance
	// tables are those to capture.
	tables []*table
	// setAside are the tables that cannot be captured.
	setAside []*table
	job      job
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
	if err := o.connect(ctx); err != nil {
		return result, err
	}
	steps := []func(context.Context) error{o.readServer, o.checkClock, o.findInstances, o.findTables, o.checkJob}
	for _, step := range steps {
		if err := step(ctx); err != nil || o.Stopped() {
			return result, err
		}
	}
	o.checkGaps()
	if o.Stopped() {
		return result, nil
	}
	for _, t := range o.tables {
		if err := o.planTable(ctx, t, &result); err != nil {
			return result, err
		}
	}
	result.Retains = o.job.retains
	return result, o.checkScans(ctx)
}

// planTable decides whether a table needs a snapshot, and adds its pending changes to the result.
func (o *observation) planTable(ctx context.Context, t *table, result *planner.Observation) (err error) {
	if t.continues() {
		if t.retypes, err = o.countRetypes(ctx, t, o.job.head.LSN); err != nil {
			return fmt.Errorf("read cdc.ddl_history: %w", err)
		}
	}
	if err := o.findNullDefaults(ctx, t); err != nil {
		return fmt.Errorf("%s: %w", t.Block.Address(), err)
	}
	t.PlanSnapshot(t.findMissed)
	estimate, err := o.estimate(ctx, t)
	if err != nil {
		return fmt.Errorf("%s: %w", t.Block.Address(), err)
	}
	t.AddPending(result, estimate)
	return nil
}

func (o *observation) checkClock(context.Context) error {
	o.Clock = o.server.clock
	o.last.Clock = o.CheckClock(o.last.Clock)
	return nil
}

// usesCDC reports whether any table reads change tables, now or for the last time.
func (o *observation) usesCDC() bool {
	return slices.ContainsFunc(o.tables, func(t *table) bool {
		return t.Streams() || t.WasStreamed() && t.current != nil
	})
}

// Reset implements source.Reusable.
func (s *Source) Reset() error {
	err := s.spool.Remove()
	s.observed = nil
	s.spool = ""
	return err
}

// Close implements source.Source.
func (s *Source) Close() (err error) {
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, s.Reset())
}
