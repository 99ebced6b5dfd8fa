package harness

import (
	"cmp"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor"
)

// Watch is apply -watch on a project, whose rounds the test starts one by one.
type Watch struct {
	p       *Project
	watcher *executor.Watcher
}

// Watch starts one that lasts until the test ends. Unless the options say otherwise, no heartbeat and no retry comes
// due.
func (p *Project) Watch(options executor.WatchOptions) *Watch {
	p.T.Helper()
	options.Interval = cmp.Or(options.Interval, time.Hour)
	options.Heartbeat = cmp.Or(options.Heartbeat, time.Hour)
	w := &Watch{p: p, watcher: executor.NewWatcher(p.load(), options)}
	p.T.Cleanup(func() { p.Must(w.watcher.Close()) })
	return w
}

// Try makes a round.
func (w *Watch) Try() executor.Round { return w.watcher.Round(w.p.hooked()) }

// Round makes one, which must have this outcome, and after which just these must be failing.
func (w *Watch) Round(want executor.RoundOutcome, failing ...string) executor.Round {
	w.p.T.Helper()
	round := w.Try()
	if round.Outcome != want {
		w.p.T.Fatalf("the round is %s, want %s: %v %+v", round.Outcome, want, round.Err, round.Result.Steps)
	}
	var subjects []string
	for _, f := range round.Failures {
		subjects = append(subjects, f.Subject())
	}
	if !slices.Equal(subjects, failing) {
		w.p.T.Fatalf("the failures are %+v, want %v", round.Failures, failing)
	}
	return round
}
