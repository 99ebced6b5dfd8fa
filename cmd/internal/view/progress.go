package view

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const (
	frameEvery = 100 * time.Millisecond
	// heartbeatEvery is how often a log says that a step is still running, so that a CI runner does not give up on it.
	heartbeatEvery = 30 * time.Second
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Progress shows an apply's steps: redrawn in place on a terminal, as plain lines elsewhere.
type Progress struct {
	out stream
	// live means that the lines of running steps are redrawn in place.
	live   bool
	events bool
	stop   chan struct{}

	mu      sync.Mutex
	running []state.Step
	// drawn counts the lines of running steps on the screen.
	drawn   int
	started bool
}

// Progress starts showing progress, until Stop.
func (v *View) Progress() *Progress {
	if v.events {
		return &Progress{out: v.out, events: true, stop: make(chan struct{})}
	}
	live := v.err.width() > 0 && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == ""
	p := &Progress{out: v.err, live: live, stop: make(chan struct{})}
	interval := heartbeatEvery
	if live {
		interval = frameEvery
	}
	go p.tickUntilStopped(interval)
	return p
}

func (p *Progress) tickUntilStopped(interval time.Duration) {
	ticks := time.Tick(interval)
	for {
		select {
		case <-p.stop:
			return
		case <-ticks:
			p.tick()
		}
	}
}

// Stop ends the display. No step may be running.
func (p *Progress) Stop() { close(p.stop) }

func (p *Progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live {
		p.redraw("")
		return
	}
	for _, step := range p.running {
		p.out.printf("%s: still running, %s\n", step.Address, Duration(time.Since(step.Started)))
	}
}

// Step shows that a step has started or ended.
func (p *Progress) Step(step state.Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.events {
		p.out.emitStep(step)
		return
	}
	if !p.started {
		p.started = true
		p.out.printf("\n")
	}
	p.running = slices.DeleteFunc(p.running, func(s state.Step) bool { return s.Address == step.Address })
	if step.Status == state.Running {
		p.running = append(p.running, step)
	}
	line := step.Address.String() + ": " + outcome(step) + "\n"
	switch {
	case !p.live:
		p.out.printf("%s", line)
	case step.Status == state.Running:
		p.redraw("")
	case step.Status == state.Succeeded:
		p.redraw(p.out.good.Render("✓") + " " + line)
	default:
		p.redraw(p.out.bad.Render("✗") + " " + line)
	}
}

// redraw replaces the lines of running steps, and puts a finished one above them.
func (p *Progress) redraw(finished string) {
	const mostLines = 10
	var frame strings.Builder
	if p.drawn > 0 {
		frame.WriteString(ansi.CursorUp(p.drawn) + "\r" + ansi.EraseScreenBelow)
	}
	frame.WriteString(finished)
	p.drawn = min(len(p.running), mostLines)
	for _, step := range p.running[:p.drawn] {
		elapsed := time.Since(step.Started)
		glyph := spinner[int(elapsed/frameEvery)%len(spinner)]
		line := fmt.Sprintf("%c %s: %s %s", glyph, step.Address, outcome(step), Duration(elapsed))
		frame.WriteString(ansi.Truncate(line, p.out.width()-1, "") + "\n")
	}
	p.out.printf("%s", frame.String())
}

// outcome tells how a step stands, as in "creating..." or "created in 12ms (3 versions)".
func outcome(step state.Step) string {
	action := planner.Action(step.Action)
	switch step.Status {
	case state.Running:
		return strings.TrimSuffix(step.Action, "e") + "ing..."
	case state.Skipped:
		return "skipped, since " + escape(step.Error)
	case state.Failed, state.Interrupted:
		return string(step.Status)
	}
	text := participle(action) + " in " + Duration(step.Duration)
	switch {
	case step.Action == executor.CaptureAction && step.Read > step.Inserted:
		return fmt.Sprintf("%s (%s logged, %s seen before)",
			text, diag.Count(step.Inserted, "row"), diag.Number(step.Read-step.Inserted))
	case step.Action == executor.CaptureAction:
		return fmt.Sprintf("%s (%s logged)", text, diag.Count(step.Inserted, "row"))
	case action.Builds() && step.Address.Layer != hclspec.LayerMart:
		return fmt.Sprintf("%s (%s)", text, diag.Count(step.Inserted, "version"))
	case action != planner.Refresh:
		return text
	case step.Inserted+step.Deleted == 0:
		return text + " (no row changed)"
	}
	counts := fmt.Sprintf("%s read, +%s -%s",
		diag.Count(step.Read, "row"), diag.Number(step.Inserted), diag.Number(step.Deleted))
	if step.Keys > 0 {
		counts = diag.Count(step.Keys, "key") + ", " + counts
	}
	return text + " (" + counts + ")"
}
