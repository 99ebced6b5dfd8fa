package view

import (
	"fmt"
	"time"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// WatchLog shows the rounds of apply -watch: a line for each run, and for each failure's start and end.
type WatchLog struct {
	view *View
	// hasStarted means that a round has got as far as the tables.
	hasStarted bool
	// waitingSince is zero unless the last round has waited for the lock. toldOfWait means that a line has said so.
	waitingSince time.Time
	toldOfWait   bool
}

// Watch starts a log.
func (v *View) Watch() *WatchLog { return &WatchLog{view: v} }

// jsonFailure is the member of the events failure and recovery.
type jsonFailure struct {
	// Address is absent if no round can be made at all.
	Address hclspec.Address `json:"address,omitzero"`
	Cause   string          `json:"cause"`
	Since   time.Time       `json:"since"`
}

// say writes a line of the log, or an event of the type "watch".
func (l *WatchLog) say(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if l.view.events {
		l.view.out.emit(event{Type: "watch", Message: message})
		return
	}
	l.view.out.printf("%s %s\n", l.view.out.faint.Render(toSecond(time.Now().UTC())), escape(message))
}

// Listening tells where the metrics are.
func (l *WatchLog) Listening(address string) { l.say("Serving /healthz and /metrics at %s.", address) }

// Stopped ends the log.
func (l *WatchLog) Stopped() { l.say("Stopped.") }

// Round shows what is new in a round.
func (l *WatchLog) Round(round executor.Round) {
	l.noteWait(round)
	if round.Standing != nil && !l.hasStarted {
		l.hasStarted = true
		l.say("Watching %s.", diag.Count(len(round.Standing.Tables), "table"))
	}
	l.view.Diagnostics(round.Warnings, round.Config)
	if l.view.events {
		l.emit(round)
		return
	}
	result := round.Result
	if result.Run != 0 {
		l.say("Run %d: %s (%s).", result.Run, sumUp(result.Steps), Duration(round.Duration))
	}
	for _, f := range round.Began {
		l.say("%s has failed, and will be tried again.", f.Subject())
		l.view.Error(f.Subject() + ": " + f.Cause)
		l.view.failedChecks(result.Violations, f.Address)
	}
	for _, f := range round.Ended {
		l.say("%s works again, after %s.", f.Subject(), Duration(time.Since(f.Since)))
	}
	result.Steps = nil // Their errors are those of the failures.
	l.view.Problems(result, nil)
}

// noteWait tells of another process's lock once that has been held for longer than most commands take.
func (l *WatchLog) noteWait(round executor.Round) {
	switch {
	case round.Outcome != executor.RoundWaiting:
		l.waitingSince = time.Time{}
		l.toldOfWait = false
	case l.waitingSince.IsZero():
		l.waitingSince = round.Started
	case !l.toldOfWait && time.Since(l.waitingSince) > 10*time.Second:
		l.toldOfWait = true
		l.say("Waiting, since %s.", round.Config.Redact(round.Err.Error()))
	}
}

func (l *WatchLog) emit(round executor.Round) {
	out := l.view.out
	for _, step := range round.Result.Steps {
		out.emitStep(step)
	}
	if round.Result.Run != 0 {
		out.emitResult(round.Result)
	} else {
		l.view.Warnings(round.Result.Warnings)
	}
	for _, f := range round.Began {
		out.emit(event{Type: "failure", Failure: &jsonFailure{f.Address, f.Cause, f.Since.UTC()}})
	}
	for _, f := range round.Ended {
		out.emit(event{Type: "recovery", Failure: &jsonFailure{f.Address, f.Cause, f.Since.UTC()}})
	}
}

// sumUp is countSteps after the number of changes that were logged.
func sumUp(steps []state.Step) string {
	var logged int64
	for _, step := range steps {
		if step.Action == executor.CaptureAction {
			logged += step.Inserted
		}
	}
	if logged == 0 {
		return countSteps(steps)
	}
	return diag.Count(logged, "change") + " logged, " + countSteps(steps)
}
