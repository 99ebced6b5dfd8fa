package executor

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/apply"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/internal/capture"
	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// round is a round under way. It plans from the state as the last round has left it, which needs no warehouse. Only if
// there is something to store does it take the lock, and it then plans again unless that state is still current.
type round struct {
	*Watcher
	report  Round
	hasLock bool
	sources *capture.Sources
	// plan is nil until one is made, and agenda tells what is to be done of it.
	plan   *planner.Plan
	agenda agenda
}

// noPlanError means that the warehouse has no definitions that can be applied.
type noPlanError struct{ error }

func (r *round) perform(ctx context.Context) error {
	isHeartbeat := time.Since(r.stored) >= r.options.Heartbeat
	if isHeartbeat {
		r.busy = nil
	}
	if r.deployed != nil && !isHeartbeat && r.waitingSince.IsZero() {
		err := r.makePlan(ctx) // An error that the lock does not mend comes again.
		if err == nil && !r.agenda.hasWork() && r.busy == nil && !r.project.conn.MayHaveChanged(ctx) {
			r.conclude(apply.Outcome{})
			return ctx.Err()
		}
	}
	if err := r.lock(ctx, isHeartbeat); err != nil {
		return err
	}
	if r.plan == nil {
		if err := r.makePlan(ctx); err != nil {
			return err
		}
	}
	return r.apply(ctx)
}

// lock takes the lock, and drops what the warehouse no longer bears out.
func (r *round) lock(ctx context.Context, isHeartbeat bool) error {
	if r.project == nil {
		return r.open(ctx)
	}
	c := r.project.conn
	before := c.State()
	isCurrent, err := c.Resume(ctx)
	if errors.Is(err, warehouse.ErrTransient) { // The server may have restarted since the last round.
		_ = errors.Join(r.closeSources(), r.Close())
		return r.open(ctx)
	}
	if err != nil {
		return err
	}
	r.hasLock = true
	if isCurrent && !isHeartbeat && r.plan != nil && r.plan.OnlyMovesData() {
		return nil
	}
	if err := errors.Join(r.closeSources(), c.Reload(ctx)); err != nil {
		return err
	}
	if !isCurrent {
		r.failures.hasten(before, c.State())
		return r.prepare(ctx)
	}
	if r.deployed == nil {
		return r.prepare(ctx)
	}
	marts, err := r.project.observeMarts(ctx, r.deployed.config, c.State())
	if !reflect.DeepEqual(before.Relations, c.State().Relations) || !reflect.DeepEqual(marts, r.deployed.marts) {
		r.deployed.marts = marts
		r.deployed.repeater = planner.Repeater{}
	}
	return err
}

func (r *round) open(ctx context.Context) error {
	c, err := conn.OpenInRounds(ctx, r.config)
	if err != nil {
		return err
	}
	options := Options{Access: warehouse.Write, Version: r.options.Version}
	r.project = &Project{config: r.config, options: options, conn: c, seen: r.config}
	r.hasLock = true
	return r.prepare(ctx)
}

// prepare reads the deployed definitions from a state that was just loaded.
func (r *round) prepare(ctx context.Context) error {
	p := r.project
	if err := r.forget(); err != nil {
		return err
	}
	p.warnings = nil
	p.resumeErasures(ctx)
	r.report.Result.Warnings = append(r.report.Result.Warnings, p.warnings...)
	if p.conn.Warehouse == nil {
		return errors.New(strings.Join(p.warnings, " "))
	}
	if err := p.conn.CatchUp(ctx); err != nil {
		return err
	}
	l := &planning{
		config:  r.config,
		request: planner.Request{DataOnly: true},
		start:   planner.Start{State: p.conn.State()},
	}
	if ready, diags := l.prepare(); !ready {
		return noPlanError{brief.Error(diags)}
	}
	marts, err := p.observeMarts(ctx, l.config, p.conn.State())
	if err != nil {
		return err
	}
	pool, err := capture.NewPool(ctx, l.config)
	if err == nil {
		r.deployed = &deployed{config: l.config, marts: marts, pool: pool}
	}
	return err
}

// makePlan observes the sources and plans. Without the lock it sends nothing to the warehouse, and fails if it
// would have to.
func (r *round) makePlan(ctx context.Context) error {
	d, c := r.deployed, r.project.conn
	today, problem := r.project.today(d.config.Settings)
	if problem != nil {
		return noPlanError{brief.Error(hcl.Diagnostics{problem})}
	}
	now := time.Now()
	r.sources = capture.Observe(ctx, c, capture.Request{
		Request:   planner.Request{DataOnly: true},
		Config:    d.config,
		State:     c.State(),
		Postponed: r.failures.unread(now),
		Busy:      r.busy,
		Pool:      d.pool,

		WithoutWarehouse: !r.hasLock,
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.sources.NeedsWarehouse {
		return errors.New("only the warehouse can tell which files are new")
	}
	config := d.config
	if len(r.sources.Config.Staging) > len(config.Staging) { // A source has discovered a table.
		config = r.sources.Config
	}
	observed, streamed := withoutStreams(r.sources.Observed)
	plan, diags := d.repeater.Make(config, planner.Start{State: c.State(), Today: today, Catalog: d.marts}, observed)
	if plan == nil {
		return noPlanError{brief.Error(diags)}
	}
	r.hasPlanned = true
	r.plan = plan
	r.agenda = r.failures.agenda(plan, streamed, now)
	r.report.Config = config
	r.report.Warnings = slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool { return d.Severity != hcl.DiagWarning })
	return nil
}

// withoutStreams takes the estimates of streamed changes out of the observations, and lists the tables that had any.
// The apply then works on just the tables for which the stream brings something.
func withoutStreams(observed planner.Observations) (rest planner.Observations, streamed []hclspec.Address) {
	rest = planner.Observations{}
	for source, observation := range observed {
		observation.Tables = maps.Clone(observation.Tables)
		for address, pending := range observation.Tables {
			if pending.Method != state.FromStream {
				continue
			}
			streamed = append(streamed, address)
			pending.Intake = planner.Intake{}
			pending.Changes = 0
			pending.Expected = state.Span{}
			observation.Tables[address] = pending
		}
		rest[source] = observation
	}
	return rest, streamed
}

// apply carries out the plan. It records a run only if that has more to store than how far the sources are read.
func (r *round) apply(ctx context.Context) error {
	c := r.project.conn
	before := c.State()
	record := state.Run{Started: r.report.Started, Version: r.options.Version, Command: state.WatchCommand}
	run, err := c.StartUnrecorded(ctx, r.plan, record)
	if err == nil && (r.agenda.needsRun || before.Unfinished) {
		err = run.Record(ctx)
	}
	if err != nil {
		return err
	}
	options := r.options.internal()
	options.Postponed = r.agenda.postponed
	outcome, err := apply.Apply(ctx, run, r.sources, r.plan, options)
	if err != nil {
		return err
	}
	if r.busy == nil || run.IsRecorded() {
		r.stored = time.Now()
		r.report.Outcome = RoundHeartbeat
	}
	warnings := slices.Concat(r.report.Result.Warnings, run.Warnings())
	r.report.Result.Warnings = warnings
	if run.IsRecorded() {
		r.report.Outcome = RoundRun
		r.report.Result = resultOf(run.ID, outcome, warnings, record.Started)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.tidy(ctx, run); err != nil {
		return err
	}

	if outcome.Status == state.Succeeded && !changesCatalog(r.plan, before) {
		err = c.ReloadRecords(ctx)
	} else {
		err = c.Reload(ctx)
	}
	if err != nil {
		return err
	}
	r.conclude(outcome)
	if !reflect.DeepEqual(before.Relations, c.State().Relations) || !r.plan.OnlyMovesData() {
		return errors.Join(r.closeSources(), r.prepare(ctx))
	}
	return nil
}

// So many runs lie between two vacuums, and at most between two removals of old records.
const (
	vacuumEvery = 20
	pruneEvery  = 100
)

// tidy clears up after earlier rounds now and then, and finishes an erasure that has waited for a good run.
func (r *round) tidy(ctx context.Context, run *conn.Run) error {
	if !run.IsRecorded() {
		return nil
	}
	keep := state.RunID(r.options.KeepRuns)
	if run.ID > keep && run.ID%min(keep, pruneEvery) == 0 {
		prune := func(ctx context.Context, store state.Store) error { return store.PruneRuns(ctx, run.ID-keep+1) }
		if err := run.WriteState(ctx, prune); err != nil {
			return err
		}
	}
	if run.ID%vacuumEvery == 0 {
		if err := run.Vacuum(ctx, run.ID-vacuumEvery); err != nil {
			return err
		}
	}
	erased := run.State().UnfinishedErasures()
	isWhole := r.report.Result.Status == state.Succeeded && len(r.agenda.postponed) == 0
	if len(erased) == 0 || !isWhole || r.deployed.triedErasures {
		return nil
	}
	r.deployed.triedErasures = true
	warnings, _ := r.project.finishErasures(ctx, erased, r.options.ApplyOptions)
	r.report.Result.Warnings = append(r.report.Result.Warnings, warnings...)
	if run.Warehouse == nil {
		return errors.New(strings.Join(warnings, " "))
	}
	return nil
}

// changesCatalog reports whether the apply of a plan may create or alter a table or a view.
func changesCatalog(plan *planner.Plan, st *state.State) bool {
	altersLog := func(c planner.LogChange) bool {
		return !slices.Equal(timeline.LogColumns(c.Shape), timeline.LogColumns(st.Logs[c.Address].Shape))
	}
	altersLogs := func(c planner.Capture) bool { return slices.ContainsFunc(c.Logs, altersLog) }
	return !plan.OnlyMovesData() || slices.ContainsFunc(plan.Sources, altersLogs)
}

// conclude takes in what has failed and what has not, and reports how the tables stand.
func (r *round) conclude(outcome apply.Outcome) {
	st := r.project.conn.State()
	stopped := r.failures.settle(r.plan, r.agenda, outcome, st)
	standing := &Standing{Checks: r.failures.rejections(), RetainedBytes: map[hclspec.Address]int64{}}
	for _, c := range r.plan.Tables {
		record := st.Tables[c.Address]
		standing.Tables = append(standing.Tables, TableStanding{
			Address:         c.Address,
			CompleteThrough: record.CompleteThrough,
			IsCurrent:       !stopped[c.Address],
		})
		failing, _ := storedFailures(c.Address, record)
		for _, check := range failing {
			standing.Checks = append(standing.Checks, check.CheckResult)
		}
	}
	for address, observation := range r.sources.Observed {
		if observation.RetainedBytes != nil {
			standing.RetainedBytes[address] = *observation.RetainedBytes
		}
	}
	r.report.Standing = standing
}

// closeSources ends the plan. A source that has failed gets new connections for the next one.
func (r *round) closeSources() error {
	if r.sources == nil {
		return nil
	}
	err := r.sources.Close()
	for address := range r.failures.open {
		err = errors.Join(err, r.deployed.pool.Drop(address))
	}
	r.sources = nil
	r.plan = nil
	return err
}

// release lets go of the sources before the lock, since the next holder of that spools to the same directories.
func (r *round) release() error {
	err := r.closeSources()
	if r.hasLock {
		err = errors.Join(err, r.project.conn.Yield())
	}
	return err
}
