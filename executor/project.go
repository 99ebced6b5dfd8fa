// Package executor connects a project to its sources and its warehouse: it observes them for the
// planner, and carries out the plan.
package executor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/testhooks"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/state"
)

// Options tell how to open a project.
type Options struct {
	// Access must be warehouse.Write for Apply. The lock is then held from Open to Close.
	Access warehouse.Access
	// LockTimeout is how long to wait for another process's lock.
	LockTimeout time.Duration
}

// Project is a configuration with its warehouse open. It serves one plan and its apply.
type Project struct {
	config    *hclspec.Config
	options   Options
	hooks     testhooks.Hooks
	warehouse warehouse.Warehouse
	// embedded is the warehouse if that is DuckDB, which can then read the files too, within its memory_limit.
	embedded warehouse.Warehouse
	// access is how the warehouse is open. One that does not exist is created only by Apply.
	access  warehouse.Access
	state   *state.State
	sources map[hclspec.Address]source.Source
	// start is what the last plan has started from. approved is the saved plan that it repeats, or nil.
	start    planner.Start
	approved *SavedPlan
	// audited holds the tables that a plan is to compare with their sources. typed caches what applied returns.
	audited map[hclspec.Address]source.Audit
	typed   *planner.Plan
}

// Open opens the warehouse and reads its state. With Write, it first undoes what a dead apply has left
// half done; it writes nothing else.
func Open(ctx context.Context, config *hclspec.Config, options Options) (*Project, error) {
	p := &Project{config: config, options: options, sources: map[hclspec.Address]source.Source{}, audited: map[hclspec.Address]source.Audit{}}
	p.hooks = testhooks.From(ctx)
	err := p.connect(ctx, options.Access, false)
	if errors.Is(err, warehouse.ErrAbsent) {
		err = p.connect(ctx, warehouse.Read, false)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Name tells users which warehouse this is.
func (p *Project) Name() string { return p.config.Redact(p.name()) }

// Config returns the project as the last plan saw it: with the definitions that it went by, and the discovered tables.
func (p *Project) Config() *hclspec.Config { return p.config }

func (p *Project) name() string {
	if block := p.config.Warehouse; block.Type == hclspec.DuckDB {
		return block.Path
	}
	return p.warehouse.Location()
}

// ForceUnlock frees the lock with this id.
func (p *Project) ForceUnlock(ctx context.Context, id string) error {
	if p.config.Warehouse.Type != hclspec.DuckDB && !p.state.Has(p.Layout().LockTable()) {
		return errors.New("the warehouse is not locked")
	}
	return p.warehouse.ForceUnlock(ctx, id)
}

// Statements returns the SQL of a table's change.
func (p *Project) Statements(plan *planner.Plan, change *planner.Change) []string {
	return plan.Statements(change, p.Layout(), p.start.State)
}

func (p *Project) loadState(ctx context.Context, s session) error {
	relations, err := s.Relations(ctx, p.Layout().Schemas())
	if err != nil {
		return fmt.Errorf("list the warehouse's tables: %w", err)
	}
	loaded, err := s.store.Load(ctx, relations)
	if err == nil {
		p.state, p.typed = loaded, nil
	}
	return err
}

// Layout tells where the project's tables are.
func (p *Project) Layout() state.Layout {
	return state.Layout{Dialect: p.warehouse.Dialect(), Prefix: p.config.Settings.SchemaPrefix}
}

// session is a connection with the state's store on it.
type session struct {
	warehouse.Session
	store state.Store
}

// guard runs a query that must return no row. If it does, its one value is the error.
func (s session) guard(ctx context.Context, query string) error {
	return s.Query(ctx, query, func(r *sql.Rows) error {
		var message string
		if err := r.Scan(&message); err != nil {
			return err
		}
		return errors.New(message)
	})
}

func (p *Project) withSession(ctx context.Context, use func(context.Context, session) error) error {
	opened, err := p.warehouse.Session(ctx)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // What use has committed stands, and the rest is rolled back.
	return use(ctx, session{opened, state.Store{Conn: opened, Layout: p.Layout()}})
}

// NewQuery resolves a user's SQL against the applied tables.
func (p *Project) NewQuery(ctx context.Context, text string, moment inspect.Moment) (query inspect.Query, err error) {
	if err := p.checkApplied(); err != nil {
		return query, err
	}
	if query, err = inspect.NewQuery(p.Layout(), p.state, text, moment); err != nil || query.At == nil {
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
	return p.withSession(ctx, func(ctx context.Context, s session) error { return s.Browse(ctx, query, result) })
}

// Close releases the sources, the warehouse and its lock.
func (p *Project) Close() error {
	var errs []error
	for _, s := range p.sources {
		errs = append(errs, s.Close())
	}
	if p.warehouse != nil {
		errs = append(errs, p.warehouse.Close())
	}
	return errors.Join(errs...)
}
