package executor

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/apply"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Failure is something that a watch cannot do for the time being.
type Failure struct {
	// Address is that of a source, a table or a mart. It is zero if no round can be made at all.
	Address hclspec.Address
	// Cause is the latest error, without secrets.
	Cause string
	Since time.Time
}

// Subject names what has failed.
func (f Failure) Subject() string {
	if f.Address == wholeWatch {
		return "warehouse"
	}
	return f.Address.String()
}

var wholeWatch hclspec.Address

// failure is an open one, with what its next try goes by.
type failure struct {
	Failure
	// costsRun means that only a run can tell whether it has ended. A plan can tell that of any other.
	costsRun bool
	// stopsReading means that its source is not to read it until the next try.
	stopsReading bool
	rejections   []state.CheckResult

	pause   time.Duration
	retryAt time.Time
}

// The pauses between tries grow from the interval up to these. Each failed run is kept for good, so those are rarer.
const (
	longestPause    = 30 * time.Second
	longestRunPause = 5 * time.Minute
)

// failures follows a watch's failures from round to round.
type failures struct {
	options WatchOptions
	open    map[hclspec.Address]*failure
	// began and ended hold those of the current round.
	began, ended []Failure
	// hastened is when hasten has last had an effect.
	hastened time.Time
}

func newFailures(options WatchOptions) failures {
	return failures{options: options, open: map[hclspec.Address]*failure{}}
}

// note opens a failure, or puts off the next try of one that is open.
func (f *failures) note(now failure) {
	now.Since = time.Now()
	now.pause = f.options.Interval
	switch last := f.open[now.Address]; {
	case last == nil:
		f.began = append(f.began, now.Failure)
	case now.costsRun:
		now.Since = last.Since
		now.pause = min(4*last.pause, max(longestRunPause, f.options.Heartbeat))
	default:
		now.Since = last.Since
		now.pause = min(2*last.pause, max(longestPause, f.options.Interval))
	}
	now.retryAt = time.Now().Add(now.pause)
	f.open[now.Address] = &now
}

func (f *failures) end(address hclspec.Address) {
	if last := f.open[address]; last != nil {
		f.ended = append(f.ended, last.Failure)
		delete(f.open, address)
	}
}

// hasten makes all tries due after another process's run, which may have been the remedy. Unless that has changed a
// definition, it does so at most once a minute: two watches would else answer each other's failed runs without end.
func (f *failures) hasten(before, after *state.State) {
	isDeploy := !reflect.DeepEqual(before.Definitions, after.Definitions)
	if len(f.open) == 0 || before.LastRun == after.LastRun || !isDeploy && time.Since(f.hastened) < time.Minute {
		return
	}
	f.hastened = time.Now()
	for _, open := range f.open {
		open.retryAt = time.Time{}
	}
}

// report returns the open failures, and those that have begun and ended since its last call.
func (f *failures) report() (open, began, ended []Failure) {
	for _, address := range slices.SortedFunc(maps.Keys(f.open), hclspec.Address.Compare) {
		open = append(open, f.open[address].Failure)
	}
	began, ended = f.began, f.ended
	f.began, f.ended = nil, nil
	return open, began, ended
}

func (f *failures) rejections() (all []state.CheckResult) {
	for _, open := range f.open {
		all = append(all, open.rejections...)
	}
	return all
}

// unread returns the sources and the staging tables that are not to be read now, with their errors.
func (f *failures) unread(now time.Time) map[hclspec.Address]hcl.Diagnostics {
	unread := map[hclspec.Address]hcl.Diagnostics{}
	for address, open := range f.open {
		if !open.stopsReading || !now.Before(open.retryAt) {
			continue
		}
		summary, detail, hasBoth := strings.Cut(open.Cause, ": ") // A plan joins them again.
		if !hasBoth {
			summary, detail = "Cannot capture", open.Cause
		}
		unread[address] = hcl.Diagnostics{diag.Errorf(hcl.Range{}, summary, "%s", detail)}
	}
	return unread
}

// agenda is what a round is to do of its plan.
type agenda struct {
	// errors holds those that the plan has found.
	errors map[hclspec.Address]string
	// due lists the open failures that the round tries again.
	due []hclspec.Address
	// postponed holds the open failures that its apply is to skip, with their causes.
	postponed map[hclspec.Address]string
	// needsRun means that there is something to record. hasStreams means that a stream seems to have changes.
	needsRun, hasStreams bool
}

func (a agenda) hasWork() bool { return a.needsRun || a.hasStreams }

// agenda leaves out of a plan what is known to fail. Streamed lists the tables whose streams seem to have changes.
func (f *failures) agenda(plan *planner.Plan, streamed []hclspec.Address, now time.Time) agenda {
	a := agenda{errors: errorsOf(plan), postponed: map[hclspec.Address]string{}}
	for address, open := range f.open {
		if address == wholeWatch {
			continue
		}
		isDue := !now.Before(open.retryAt)
		if isDue {
			a.due = append(a.due, address)
		}
		if !isDue || a.errors[address] != "" {
			a.postponed[address] = open.Cause
		}
	}
	stopped := withReaders(plan, slices.Collect(maps.Keys(a.postponed)))
	goesOn := func(address hclspec.Address) bool { return !stopped[address] }
	work := slices.AppendSeq(slices.Clone(a.due), maps.Keys(a.errors))
	for _, c := range plan.Sources {
		if c.HasWork() {
			work = append(work, c.Address)
		}
	}
	for _, c := range plan.Tables {
		if c.Action != planner.None {
			work = append(work, c.Address)
		}
	}
	for _, c := range plan.Marts {
		if c.HasWork() {
			work = append(work, c.Address)
		}
	}
	a.needsRun = slices.ContainsFunc(work, goesOn)
	a.hasStreams = slices.ContainsFunc(streamed, func(address hclspec.Address) bool { return a.errors[address] == "" })
	return a
}

func errorsOf(plan *planner.Plan) map[hclspec.Address]string {
	errors := map[hclspec.Address]string{}
	for _, c := range plan.Sources {
		if c.Error != "" {
			errors[c.Address] = c.Error
		}
	}
	for _, c := range plan.Tables {
		if c.Error != "" {
			errors[c.Address] = c.Error
		}
	}
	return errors
}

// withReaders returns some sources and tables with all that waits for them.
func withReaders(plan *planner.Plan, addresses []hclspec.Address) map[hclspec.Address]bool {
	all := map[hclspec.Address]bool{}
	for _, address := range addresses {
		all[address] = true
	}
	isAmong := func(address hclspec.Address) bool { return all[address] }
	for _, c := range plan.Tables {
		if slices.ContainsFunc(c.DependsOn, isAmong) || slices.ContainsFunc(c.After, isAmong) {
			all[c.Address] = true
		}
	}
	return all
}

// settle takes in the outcome of a round, given the state after it. It returns all that is not up to date.
func (f *failures) settle(
	plan *planner.Plan, a agenda, outcome apply.Outcome, st *state.State,
) (stopped map[hclspec.Address]bool) {
	failed := map[hclspec.Address]string{}
	for _, address := range a.due {
		if cause := a.errors[address]; cause != "" {
			failed[address] = cause
		}
	}
	for _, step := range outcome.Steps {
		if step.Status == state.Failed {
			failed[step.Address] = step.Error
		}
	}
	for _, address := range slices.SortedFunc(maps.Keys(failed), hclspec.Address.Compare) {
		source := hclspec.Address{Layer: hclspec.LayerSource, Name: st.Logs[address].Source}
		isSetAside := st.Checkpoints[source].SetAside[address] != "" ||
			slices.ContainsFunc(plan.Sources, func(c planner.Capture) bool { return c.SetAside[address] != "" })
		f.note(failure{
			Failure:      Failure{Address: address, Cause: failed[address]},
			costsRun:     a.errors[address] == "",
			stopsReading: address.Layer == hclspec.LayerSource || isSetAside,
			rejections:   rejectionsOf(address, outcome.Violations),
		})
	}
	stopped = withReaders(plan, slices.AppendSeq(slices.Collect(maps.Keys(a.postponed)), maps.Keys(failed)))
	for _, address := range slices.SortedFunc(slices.Values(a.due), hclspec.Address.Compare) {
		if !stopped[address] {
			f.end(address)
		}
	}
	return stopped
}

func rejectionsOf(table hclspec.Address, violations []apply.Violation) (rejections []state.CheckResult) {
	for _, v := range violations {
		if v.Table == table && v.Severity == hclspec.Error {
			rejections = append(rejections, state.CheckResult{
				Table:    table,
				Check:    v.Check,
				Severity: v.Severity,
				Outcome:  state.CheckRejected,
				Rows:     v.Rows,
			})
		}
	}
	return rejections
}
