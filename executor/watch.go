package executor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/capture"
	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// The defaults of WatchOptions.
const (
	DefaultInterval  = 5 * time.Second
	DefaultHeartbeat = 10 * time.Second
	// DefaultSnowflakeHeartbeat lets a virtual warehouse sleep.
	DefaultSnowflakeHeartbeat = time.Hour
	DefaultKeepRuns           = 10_000
)

// WatchOptions tell how to watch. The zero value works.
type WatchOptions struct {
	ApplyOptions
	// Interval is the time from the start of a round to that of the next. A longer round is followed at once.
	Interval time.Duration
	// Heartbeat is how long idle rounds store nothing.
	Heartbeat time.Duration
	// LockTimeout, unless it is zero, is how long another process may have the lock before that counts as a failure.
	LockTimeout time.Duration
	// KeepRuns is how many of the latest runs keep their records in any case; see state.Store.PruneRuns.
	KeepRuns int
}

// Watcher applies the deployed definitions in rounds, and holds no lock between them. It is not safe for concurrent
// use.
type Watcher struct {
	config  *hclspec.Config
	options WatchOptions
	// project is nil before the first round, and after an error of the warehouse.
	project *Project
	// deployed is nil until the project's state has been read.
	deployed *deployed

	failures failures
	warned   warned
	// stored is when a round has last stored how far the sources are read.
	stored time.Time
	// waitingSince is zero unless the last round has found the warehouse locked.
	waitingSince time.Time
	// busy lists the databases from which the last round has logged changes.
	busy       []hclspec.Address
	hasPlanned bool
}

// deployed is what rounds reuse until another process writes the warehouse, or a round changes a definition.
type deployed struct {
	config   *hclspec.Config
	marts    *state.MartCatalog
	repeater planner.Repeater
	pool     *capture.Pool
	// triedErasures means that a round has tried to finish those that are stalled.
	triedErasures bool
}

// RoundOutcome is what a round has done.
type RoundOutcome string

// The outcomes.
const (
	// RoundIdle has found nothing new, and has stored nothing.
	RoundIdle RoundOutcome = "idle"
	// RoundHeartbeat has found nothing new, and has stored how far the sources are read.
	RoundHeartbeat RoundOutcome = "heartbeat"
	// RoundRun has recorded a run, some of whose steps may have failed.
	RoundRun RoundOutcome = "run"
	// RoundWaiting has left the turn to another process.
	RoundWaiting RoundOutcome = "waiting"
	// RoundError could not use the warehouse, or was interrupted.
	RoundError RoundOutcome = "error"
)

// Round is how a round went.
type Round struct {
	Outcome  RoundOutcome
	Started  time.Time
	Duration time.Duration
	// Result is zero but for RoundRun. It has no warning and no violation that a recent round has had.
	Result Result
	// Err is the cause of RoundWaiting or RoundError. It may hold secrets.
	Err error
	// Warnings holds those of the plan and of the notifications that no recent round has had.
	Warnings hcl.Diagnostics
	// Failures holds all that are open. Began and Ended hold those that have begun or ended in this round.
	Failures, Began, Ended []Failure
	// Standing is nil if the round has not got as far as the tables.
	Standing *Standing
	// Config has the files that Warnings point to.
	Config *hclspec.Config
}

// Standing is how the tables and the sources stand after a round.
type Standing struct {
	Tables []TableStanding
	// Checks holds those that stored rows fail, or that hold a table back.
	Checks []state.CheckResult
	// RetainedBytes holds the WAL that each source's slot held at the start of the round. It lacks a source that could
	// not be asked.
	RetainedBytes map[hclspec.Address]int64
}

// TableStanding is that of a staging or serving table.
type TableStanding struct {
	Address hclspec.Address
	// CompleteThrough is as it is stored.
	CompleteThrough time.Time
	// IsCurrent means that it has all that its sources had when the round started.
	IsCurrent bool
}

// NewWatcher returns one for a project, which needs no blocks of tables. It opens nothing.
func NewWatcher(config *hclspec.Config, options WatchOptions) *Watcher {
	if config.Warehouse.Type == hclspec.Snowflake {
		options.Heartbeat = cmp.Or(options.Heartbeat, DefaultSnowflakeHeartbeat)
	}
	options.Heartbeat = cmp.Or(options.Heartbeat, DefaultHeartbeat)
	options.Interval = cmp.Or(options.Interval, DefaultInterval)
	options.KeepRuns = cmp.Or(options.KeepRuns, DefaultKeepRuns)
	return &Watcher{config: config, options: options, failures: newFailures(options), warned: warned{}}
}

// shutdownGrace is how long a round may go on after the watch was told to end.
const shutdownGrace = 5 * time.Second

// Run reports round after round until the context ends. It returns an error only if the warehouse that it finds at
// first has nothing that can be applied.
func (w *Watcher) Run(ctx context.Context, report func(Round)) error {
	lingering, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	stop := context.AfterFunc(ctx, func() {
		_ = retry.Sleep(lingering, shutdownGrace) // It ends early once Run has returned.
		interrupt()
	})
	defer stop()
	for ctx.Err() == nil {
		round := w.Round(lingering)
		if _, hasNoPlan := errors.AsType[noPlanError](round.Err); hasNoPlan && !w.hasPlanned {
			return round.Err
		}
		report(round)
		_ = retry.Sleep(ctx, time.Until(w.nextStart(round))) // The loop tells why it has ended.
	}
	return nil
}

func (w *Watcher) nextStart(last Round) time.Time {
	if last.Outcome == RoundWaiting {
		return time.Now().Add(max(w.options.Interval, 100*time.Millisecond))
	}
	if failure := w.failures.open[wholeWatch]; failure != nil {
		return failure.retryAt
	}
	return last.Started.Add(w.options.Interval)
}

// Round applies what is new, lets go of all that it has held, and then sends the notifications.
func (w *Watcher) Round(ctx context.Context) Round {
	r := &round{Watcher: w, report: Round{Outcome: RoundIdle, Started: time.Now(), Config: w.config}}
	// The next round is the next try, and a longer pause would keep up the other sources.
	err := r.perform(retry.WithLongestPause(ctx, time.Second))
	err = errors.Join(err, r.release())
	isLocked := errors.Is(err, warehouse.ErrLocked)
	if !isLocked {
		w.waitingSince = time.Time{}
	} else if w.waitingSince.IsZero() {
		w.waitingSince = r.report.Started
	}

	r.report.Err = err
	switch timeout := w.options.LockTimeout; {
	case err == nil:
		w.failures.end(wholeWatch)
	case isLocked && (timeout == 0 || time.Since(w.waitingSince) < timeout):
		r.report.Outcome = RoundWaiting
	default:
		r.report.Outcome = RoundError
		if ctx.Err() == nil {
			w.failures.note(failure{Failure: Failure{Cause: w.config.Redact(err.Error())}})
		}
		_ = w.Close() // The error of the round is the cause.
	}
	w.noteBusy(r.report.Result.Steps)
	r.report.Duration = time.Since(r.report.Started)
	r.report.Failures, r.report.Began, r.report.Ended = w.failures.report()
	w.warned.leaveNew(&r.report)
	if _, hasNoPlan := errors.AsType[noPlanError](err); w.hasPlanned || !hasNoPlan {
		r.report.Warnings = append(r.report.Warnings, w.warned.newOf(notifyOfRound(ctx, w.config, r.report))...)
	}
	return r.report
}

// noteBusy takes in the steps of a round. On Snowflake no source counts as busy, since a wrong guess wakes the
// warehouse.
func (w *Watcher) noteBusy(steps []state.Step) {
	w.busy = nil
	if w.config.Warehouse.Type == hclspec.Snowflake {
		return
	}
	for _, step := range steps {
		block := w.config.Source(step.Address.Name)
		if step.Action == CaptureAction && step.Inserted > 0 && block != nil && block.IsDatabase() {
			w.busy = append(w.busy, step.Address)
		}
	}
}

// forget makes the next plan start from the definitions in the state.
func (w *Watcher) forget() (err error) {
	if w.deployed != nil {
		err = w.deployed.pool.Close()
	}
	w.deployed = nil
	return err
}

// Close ends all connections. A later round makes new ones.
func (w *Watcher) Close() error {
	err := w.forget()
	if w.project != nil {
		err = errors.Join(err, w.project.Close())
	}
	w.project = nil
	return err
}
