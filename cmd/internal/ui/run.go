package ui

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/state"
)

type runPage struct {
	Frame
	Run   runLine
	Steps []stepLine
}

type runLine struct {
	state.PastRun
	Badge Badge
	// Took is 0 for a run without an end.
	Took time.Duration
}

type stepLine struct {
	state.Step
	Badge Badge
	// HasPage is false for a mart, and for what no longer exists.
	HasPage bool
}

var statusBadges = map[state.Status]Badge{
	state.Running:     {Quiet, "Running"},
	state.Succeeded:   {Good, "Succeeded"},
	state.Failed:      failed,
	state.Skipped:     {Warning, "Skipped"},
	state.Interrupted: interrupted,
}

func (v *visit) runLine(s *standing, run state.PastRun) runLine {
	if run.Status == state.Running && !s.isRunning { // It was killed.
		run.Status = state.Interrupted
	}
	run.Error = v.message(run.Error)
	line := runLine{PastRun: run, Badge: statusBadges[run.Status]}
	if !run.Finished.IsZero() {
		line.Took = run.Finished.Sub(run.Started)
	}
	return line
}

func (v *visit) run(ctx context.Context) (page, error) {
	number, _ := strconv.ParseInt(v.params.Get("id"), 10, 64) // Other text gives 0, which no run has.
	id := state.RunID(number)
	s, err := v.standing(ctx)
	if err != nil {
		return nil, err
	}
	p := &runPage{Frame: Frame{Kind: "run", Title: fmt.Sprint("Run ", id)}}
	return p, v.project.Audit(ctx, func(a *audit.Auditor) error {
		runs, err := a.Runs(ctx, id, 1)
		if err != nil {
			return err
		}
		if runs == nil || runs[0].ID != id {
			return notFound(fmt.Errorf("there is no record of a run %q. The last run is %d, "+
				"and those that only moved data may have been cleared away", v.params.Get("id"), a.State.LastRun))
		}
		p.Run = v.runLine(s, runs[0])
		steps, err := a.Steps(ctx, id)
		for _, step := range steps {
			step.Error = v.message(step.Error)
			line := stepLine{Step: step, Badge: statusBadges[step.Status], HasPage: hasPage(a.State, step.Address)}
			p.Steps = append(p.Steps, line)
		}
		return err
	})
}
