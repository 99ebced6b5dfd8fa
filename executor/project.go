// Package executor connects a project to its sources and its warehouse: it observes them for the planner, and carries
// out the plan.
//
// It is a thin front over the packages in executor/internal. It may import all of the project but cmd.
package executor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/state"
)

// Options tell how to open a project.
type Options struct {
	// Access must be warehouse.Write for Apply. The lock is then held from Open to Close.
	Access warehouse.Access
	// LockTimeout is how long to wait for another process's lock. Whatever it is, Open waits for the end of a round of
	// apply -watch, and a few seconds for a DuckDB file. If it is negative, Open waits for nothing, and fails with a
	// *warehouse.LockedError.
	LockTimeout time.Duration
	// Brief is for a reader that opens the warehouse again and again, each time for a moment. It lets a waiting command
	// go first, and any command waits for it. Beside an apply it fails soon, with a *warehouse.LockedError.
	Brief bool
	// Today, unless it is zero, has the date that stands in for the clock and for CHRONOFORM_TODAY.
	Today time.Time
	// Version is recorded with a run that Open itself makes.
	Version string
}

// Project is a configuration with its warehouse open. It can plan and apply any number of times, one at a time.
type Project struct {
	config  *hclspec.Config
	options Options
	conn    *conn.Conn
	// last is the latest planning, or nil.
	last *planning
	// seen is what Config returns.
	seen *hclspec.Config
	// applied caches the plan of the definitions that appliedIn has.
	applied   *planner.Plan
	appliedIn *state.State
	// warnings and finishedErasure tell what Open has done about unfinished erasures.
	warnings        []string
	finishedErasure bool
}

// Open opens the warehouse and reads its state. With Write, it first undoes what a dead apply has left half done,
// and finishes an erasure that was cut off; it writes nothing else.
func Open(ctx context.Context, config *hclspec.Config, options Options) (*Project, error) {
	c, err := options.connect(ctx, config)
	if err != nil {
		return nil, err
	}
	p := &Project{config: config, options: options, conn: c, seen: config}
	p.resumeErasures(ctx)
	if c.Warehouse == nil {
		return nil, fmt.Errorf("open the warehouse again: %s", strings.Join(p.warnings, " "))
	}
	return p, nil
}

func (o Options) connect(ctx context.Context, config *hclspec.Config) (*conn.Conn, error) {
	if o.Brief && o.Access == warehouse.Read {
		return conn.Visit(ctx, config)
	}
	return conn.Open(ctx, config, o.Access, o.LockTimeout)
}

// Close releases the sources, the warehouse and its lock.
func (p *Project) Close() error { return errors.Join(p.last.close(), p.conn.Close()) }

// Name tells users which warehouse this is.
func (p *Project) Name() string { return p.config.Redact(p.name()) }

func (p *Project) name() string {
	if block := p.config.Warehouse; block.Type == hclspec.DuckDB {
		return block.Path
	}
	return p.conn.Location()
}

// Config returns the project as the last plan saw it: with the definitions that it went by, and the discovered tables.
func (p *Project) Config() *hclspec.Config { return p.seen }

// Layout tells where the project's tables are.
func (p *Project) Layout() state.Layout { return p.conn.Layout() }

// ForceUnlock frees the lock with this id.
func (p *Project) ForceUnlock(ctx context.Context, id string) error {
	if p.conn.Type() != hclspec.DuckDB && !p.conn.State().Has(p.Layout().LockTable()) {
		return errors.New("the warehouse is not locked")
	}
	return p.conn.ForceUnlock(ctx, id)
}

// ErrNothingApplied is the error of a reader whose warehouse has had no apply.
var ErrNothingApplied = errors.New("nothing has been applied")

// appliedState returns the state of a warehouse that has been applied to.
func (p *Project) appliedState(ctx context.Context) (*state.State, error) {
	if err := p.conn.CatchUp(ctx); err != nil {
		return nil, err
	}
	if p.conn.State().ID == "" {
		return nil, fmt.Errorf(`%w to %s yet; run "chronoform apply" first`, ErrNothingApplied, p.Name())
	}
	return p.conn.State(), nil
}

// Audit calls use with a reader of the warehouse's history.
func (p *Project) Audit(ctx context.Context, use func(*audit.Auditor) error) error {
	st, err := p.appliedState(ctx)
	if err != nil {
		return err
	}
	return p.conn.WithSession(ctx, func(_ context.Context, s conn.Session) error {
		return use(&audit.Auditor{Store: s.Store, State: st, Applied: p.appliedPlan})
	})
}

// appliedPlan types the applied definitions.
func (p *Project) appliedPlan() (*planner.Plan, error) {
	if st := p.conn.State(); p.appliedIn != st {
		plan, diags := planner.Stored(p.config, st)
		if plan == nil {
			return nil, brief.Error(diags)
		}
		p.applied = plan
		p.appliedIn = st
	}
	return p.applied, nil
}

// NewQuery resolves a user's SQL against the applied tables.
func (p *Project) NewQuery(ctx context.Context, text string, moment inspect.Moment) (inspect.Query, error) {
	st, err := p.appliedState(ctx)
	if err != nil {
		return inspect.Query{}, err
	}
	query, err := inspect.NewQuery(p.Layout(), st, text, moment)
	if err != nil || query.At == nil {
		return query, err
	}
	err = p.Audit(ctx, func(a *audit.Auditor) error {
		if err := a.Caveats(ctx, query.Named, *query.At); err != nil { // A reader may lack the right.
			a.Warnings = append(a.Warnings, "Cannot tell whether that instant is in a blind interval: "+err.Error())
		}
		query.Warnings = append(query.Warnings, a.Warnings...)
		return nil
	})
	return query, err
}

// Browse runs a query.
func (p *Project) Browse(ctx context.Context, query inspect.Query, result warehouse.Result) error {
	return p.conn.WithSession(ctx, func(ctx context.Context, s conn.Session) error {
		return s.Browse(ctx, query, result)
	})
}

// SQLParser is the embedded DuckDB's, for hclspec.Options.
var SQLParser hclspec.SQLParser = engine.Parser{}
