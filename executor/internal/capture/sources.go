// Package capture asks a project's sources what is new, appends that to the change logs, and compares the logs with
// their sources.
//
// It may import the sources, importer, conn and audit, but not apply.
package capture

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/internal/importer"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/files"
	"github.com/chronoform/chronoform/executor/source/postgres"
	"github.com/chronoform/chronoform/executor/source/sqlserver"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Request tells what to ask of the sources.
type Request struct {
	planner.Request
	Config *hclspec.Config
	// State is the one that the plan starts from.
	State *state.State
	// MayDiscover, if not nil, picks the tables that a discover block may stage now.
	MayDiscover func(hclspec.Address) bool
	// Audits is empty unless these tables are to be compared with their sources, and nothing is to be logged.
	Audits map[hclspec.Address]source.Audit
	// Postponed holds the sources and the staging tables that are not to be read, with the errors that they are to
	// have.
	Postponed map[hclspec.Address]hcl.Diagnostics
	// Busy lists the databases that are expected to have changes. Those are not counted first, which costs as much as
	// to read them; and if there are none after all, the capture stores nothing.
	Busy []hclspec.Address
	// Pool, if not nil, has the connections of earlier plans of this configuration.
	Pool *Pool
	// WithoutWarehouse means that nothing may be sent to the warehouse; see Sources.NeedsWarehouse.
	WithoutWarehouse bool
}

// Sources are a project's sources as one plan has seen them. They serve that plan's apply, and no other.
type Sources struct {
	// Config is the request's, with the tables that were discovered.
	Config   *hclspec.Config
	Observed planner.Observations
	// NeedsWarehouse means that Observed is of no use, since some source has had a question for the warehouse.
	NeedsWarehouse bool

	withoutWarehouse bool
	lookups          lookups

	conn *conn.Conn
	pool *Pool
	busy []hclspec.Address
	open map[hclspec.Address]source.Source
	// imports holds those that were read, by their staging tables.
	imports map[hclspec.Address]*importer.Import
	// logsOnly is as in planner.Request.
	logsOnly bool
}

// Observe contacts the sources that the request covers; offline, none. It writes nothing.
func Observe(ctx context.Context, c *conn.Conn, request Request) *Sources {
	s := &Sources{
		Config:   request.Config,
		Observed: planner.Observations{},
		conn:     c,
		pool:     request.Pool,
		busy:     request.Busy,
		logsOnly: request.LogsOnly,
		open:     map[hclspec.Address]source.Source{},
		imports:  map[hclspec.Address]*importer.Import{},
		lookups:  lookups{},

		withoutWarehouse: request.WithoutWarehouse,
	}
	if s.pool != nil {
		s.lookups = s.pool.lookups
		s.lookups.keepCurrent(request.State)
	}
	if request.Offline || request.LogsOnly {
		return s
	}
	graph, _ := planner.NewGraph(request.Config) // The plan reports its errors.
	selected := graph.Select(request.Targets)
	hasUnknownTarget := slices.ContainsFunc(request.Targets, func(t hclspec.Address) bool { return !selected[t] })
	for _, block := range request.Config.Sources {
		asked := s.requestTo(block, request, selected)
		isUsed := len(asked.Tables) > 0 || block.Discover != nil || asked.Checkpoint.Retains != ""
		mayHaveTarget := hasUnknownTarget && block.Discover != nil
		if problems := request.Postponed[block.Address()]; problems != nil {
			s.Observed[block.Address()] = planner.Observation{Problems: problems}
		} else if !block.Invalid && isUsed && (selected[block.Address()] || mayHaveTarget) {
			s.Observed[block.Address()] = s.observe(ctx, block, asked)
		}
	}
	s.setAside(request.Postponed)
	s.readImports(ctx, request, selected)
	return s
}

func (s *Sources) observe(ctx context.Context, block *hclspec.Source, asked source.Request) planner.Observation {
	if block.Unset != nil {
		return planner.Observation{Problems: block.Unset}
	}
	var opened source.Source
	if s.pool != nil {
		opened = s.pool.take(s.Config, block)
	} else {
		opened = newSource(s.Config, block, s.conn.Embedded)
	}
	s.open[block.Address()] = opened
	observation := opened.Observe(ctx, asked)
	for _, problem := range observation.Diagnostics() {
		problem.Detail = s.Config.Redact(problem.Detail)
	}
	s.Config = s.Config.With(observation.Discovered...)
	return observation
}

// setAside gives the postponed staging tables their errors.
func (s *Sources) setAside(postponed map[hclspec.Address]hcl.Diagnostics) {
	for address, problems := range postponed {
		if block := s.block(address); block != nil {
			observation := s.Observed[block.Source.Address]
			observation.SetAside = with(observation.SetAside, address, problems)
			s.Observed[block.Source.Address] = observation
		}
	}
}

// Reader returns one for the project's sources.
func Reader(config *hclspec.Config) importer.Reader {
	open := func(block *hclspec.Source, engine warehouse.Warehouse) source.Source {
		return newSource(config, block, engine)
	}
	return importer.Reader{Config: config, Open: open}
}

func newSource(config *hclspec.Config, block *hclspec.Source, engine warehouse.Warehouse) source.Source {
	switch {
	case block.Fixtures != "":
		return files.NewFixtures(block, config.Path(block.Fixtures), time.Now(), engine)
	case block.Type == hclspec.Postgres:
		return postgres.New(block)
	case block.Type == hclspec.SQLServer:
		return sqlserver.New(block)
	}
	return files.New(block, config.Path(block.Path), time.Now(), engine)
}

// requestTo returns the part of a request that concerns one source.
func (s *Sources) requestTo(block *hclspec.Source, request Request, selected planner.Selection) source.Request {
	checkpoint := request.State.Checkpoints[block.Address()]
	asked := source.Request{
		Checkpoint: checkpoint,
		Owner:      s.owner(),
		Adopt:      slices.Contains(request.Adopt, block.Address()) || checkpoint.AdoptedAt == s.conn.Location(),
		Resync:     slices.Contains(request.Resync, block.Address()),
		FindFiles:  s.findFiles,
	}
	if s.conn.IsShared() {
		asked.Latest = func(ctx context.Context) (state.Checkpoint, error) {
			return s.conn.PeekCheckpoint(ctx, block.Address())
		}
	}
	for _, staging := range s.Config.Staging {
		isWanted := selected[staging.Address()] && request.Postponed[staging.Address()] == nil
		isWanted = isWanted || block.IsDatabase() // A database has one position for all its tables.
		if staging.Source.Address == block.Address() && isWanted && !staging.Invalid {
			asked.Tables = append(asked.Tables, request.table(staging))
		}
	}
	known := s.Config
	asked.Discovered = func(schema, name string) (*source.Table, string) {
		t := request.table(block.DiscoveredStaging(block.Discover.Name(schema, name), schema+"."+name))
		if request.declines(known, block, t.Block) {
			return nil, ""
		}
		if clash := known.Clash(t.Block.Name); clash != "" {
			return nil, clash
		}
		if t.Logged() && (t.Log.Source != block.Name || !t.Block.SameOrigin(t.Log.Table)) {
			return nil, "the log of another table has its name"
		}
		known = known.With(t.Block)
		return &t, ""
	}
	return asked
}

func (r Request) table(staging *hclspec.Staging) source.Table {
	address := staging.Address()
	t := source.Table{
		Block:  staging,
		Log:    r.State.Logs[address].WithoutImport(),
		Files:  r.State.Files[address],
		Stamps: r.State.Stamps[address],
		Resync: r.Resyncs(staging),
	}
	t.Uncounted = r.Postponed[address] != nil || slices.Contains(r.Busy, staging.Source.Address)
	t.FileSummary = r.State.FileSummaries[address]
	if len(r.Audits) > 0 {
		t.Audit = cmp.Or(r.Audits[address], source.AuditNothing)
	}
	return t
}

// declines reports whether a discovered table is left alone, for now or because a removed block names it.
func (r Request) declines(config *hclspec.Config, block *hclspec.Source, found *hclspec.Staging) bool {
	if len(r.Audits) > 0 || r.MayDiscover != nil && !r.MayDiscover(found.Address()) {
		return true
	}
	for address, log := range r.State.Logs {
		if config.Declines(address) && log.Source == block.Name && found.SameOrigin(log.Table) {
			return true
		}
	}
	return config.Declines(found.Address())
}

// owner names this warehouse's state by where it is, since a copy has the same id.
func (s *Sources) owner() source.Owner {
	return source.Owner{StateID: s.conn.State().ID, Location: s.conn.Location()}
}

// runOf returns what a source needs to know of the run that captures it.
func (s *Sources) runOf(run *conn.Run, plan planner.Capture, logs map[hclspec.Address]state.Log) source.Run {
	return source.Run{
		ID:       run.ID,
		Owner:    s.owner(),
		Logs:     logs,
		SetAside: plan.SetAside,
		Spool:    s.conn.Spool(plan.Address.Name),
	}
}

// block returns that of a staging table, or nil.
func (s *Sources) block(address hclspec.Address) *hclspec.Staging {
	for _, staging := range s.Config.Staging {
		if staging.Address() == address {
			return staging
		}
	}
	return nil
}

// Close releases the sources' connections and their spooled rows.
func (s *Sources) Close() error {
	var errs []error
	for address, opened := range s.open {
		if reusable, ok := opened.(source.Reusable); ok && s.pool != nil {
			errs = append(errs, s.pool.put(address, reusable))
		} else {
			errs = append(errs, opened.Close())
		}
	}
	for _, read := range s.imports {
		errs = append(errs, read.Close())
	}
	clear(s.open)
	clear(s.imports)
	return errors.Join(errs...)
}
