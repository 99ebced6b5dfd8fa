package view

import (
	"fmt"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/state"
)

// Runs prints a list of runs as Table, CSV or JSON. A table has only the first columns, under shorter names.
func (v *View) Runs(runs []state.PastRun, format Format) error {
	columns := heading("run# started_at command status tables# rows_captured# rows_inserted# rows_deleted# " +
		"finished_at actor version error")
	if format == Table {
		columns = heading("run# started command status tables# captured# inserted# deleted#")
	}
	var rows []audit.Row
	for _, r := range runs {
		started := timeCell(r.Started)
		if format == Table {
			started = textCell(toSecond(r.Started))
		}
		row := audit.Row{
			numberCell(r.ID), started, textCell(r.Command), textCell(r.Status),
			numberCell(r.Tables), numberCell(r.Captured), numberCell(r.Inserted), numberCell(r.Deleted),
			timeCell(r.Finished), textCell(r.Actor), textCell(r.Version), textCell(r.Error),
		}
		rows = append(rows, row[:len(columns)])
	}
	return v.report(format, columns, rows)
}

// Run prints the steps of a run as Table, CSV or JSON. A table has a title above it, and the errors below.
func (v *View) Run(run state.PastRun, steps []state.Step, format Format) error {
	if format != Table {
		return v.steps(steps, format)
	}
	if err := v.write(v.out.runTitle(run)); err != nil {
		return err
	}
	if len(steps) == 0 {
		return v.write("It changed nothing.\n" + runErrors(run, steps))
	}
	if err := v.steps(steps, Table); err != nil {
		return err
	}
	return v.write(runErrors(run, steps))
}

func (v *View) steps(steps []state.Step, format Format) error {
	columns := heading("address action status rows_read# rows_inserted# rows_deleted# duration_ms# " +
		"keys_in_scope# window_from window_to started_at error")
	if format == Table {
		columns = heading("table action status read# inserted# deleted# ms#")
	}
	var rows []audit.Row
	for _, s := range steps {
		row := audit.Row{
			textCell(s.Address.String()), textCell(s.Action), textCell(s.Status),
			numberCell(s.Read), numberCell(s.Inserted), numberCell(s.Deleted), numberCell(s.Duration.Milliseconds()),
			numberCell(s.Keys), timeCell(s.Window.From), timeCell(s.Window.To), timeCell(s.Started), textCell(s.Error),
		}
		rows = append(rows, row[:len(columns)])
	}
	return v.report(format, columns, rows)
}

func (s stream) runTitle(run state.PastRun) string {
	title := escape(fmt.Sprintf("Run %d: %s, %s", run.ID, run.Command, run.Status))
	if !run.Finished.IsZero() {
		title += " in " + Duration(run.Finished.Sub(run.Started))
	}
	started := fmt.Sprintf("Started %s by %s, with Chronoform %s", toSecond(run.Started), run.Actor, run.Version)
	return s.bold.Render(title) + "\n" + escape(started) + "\n\n"
}

// runErrors writes the errors of the steps that failed, or else the run's own.
func runErrors(run state.PastRun, steps []state.Step) (text string) {
	for _, s := range steps {
		if s.Status == state.Failed {
			text += "\n" + s.Address.String() + " failed:\n" + paragraph(s.Error, "  ") + "\n"
		}
	}
	if text == "" && run.Error != "" {
		return "\n" + paragraph(run.Error, "  ") + "\n"
	}
	return text
}
