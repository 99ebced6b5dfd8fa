package view

import (
	"fmt"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/state"
)

// Runs prints a list of runs as Table, CSV or JSON.
func (v *View) Runs(runs []state.PastRun, format Format) error {
	var rows []audit.Row
	columns := heading("run# started_at command status tables# rows_captured# rows_inserted# rows_deleted# finished_at actor version error")
	if format == Table {
		columns = heading("run# started command status tables# captured# inserted# deleted#")
	}
	for _, r := range runs {
		row := audit.Row{numberCell(r.ID), timeCell(r.Started), textCell(r.Command), textCell(r.Status), numberCell(r.Tables), numberCell(r.Captured),
			numberCell(r.Inserted), numberCell(r.Deleted), timeCell(r.Finished), textCell(r.Actor), textCell(r.Version), textCell(r.Error)}
		if format == Table {
			row[1] = textCell(toSecond(r.Started))
		}
		rows = append(rows, row[:len(columns)])
	}
	return v.report(format, columns, rows)
}

// Run prints the steps of a run as Table, CSV or JSON.
func (v *View) Run(run state.PastRun, steps []state.Step, format Format) error {
	var rows []audit.Row
	var errors string
	columns := heading("address action status rows_read# rows_inserted# rows_deleted# duration_ms# keys_in_scope# window_from window_to started_at error")
	if format == Table {
		columns = heading("table action status read# inserted# deleted# ms#")
	}
	for _, s := range steps {
		row := audit.Row{textCell(s.Address.String()), textCell(s.Action), textCell(s.Status), numberCell(s.Read), numberCell(s.Inserted), numberCell(s.Deleted),
			numberCell(s.Duration.Milliseconds()), numberCell(s.Keys), timeCell(s.Window.From), timeCell(s.Window.To), timeCell(s.Started), textCell(s.Error)}
		if rows = append(rows, row[:len(columns)]); s.Status == state.Failed {
			errors += "\n" + s.Address.String() + " failed:\n" + paragraph(s.Error, "  ") + "\n"
		}
	}
	if format != Table {
		return v.report(format, columns, rows)
	}
	title := inert(fmt.Sprintf("Run %d: %s, %s", run.ID, run.Command, run.Status))
	if !run.Finished.IsZero() {
		title += " in " + duration(run.Finished.Sub(run.Started))
	}
	if errors == "" && run.Error != "" {
		errors = "\n" + paragraph(run.Error, "  ") + "\n"
	}
	err := v.write(v.out.bold.Render(title) + "\n" + inert(fmt.Sprintf("Started %s by %s, with Chronoform %s", toSecond(run.Started), run.Actor, run.Version)) + "\n\n")
	if err == nil && rows == nil {
		return v.write("It changed nothing.\n" + errors)
	} else if err == nil {
		err = v.report(Table, columns, rows)
	}
	if err != nil {
		return err
	}
	return v.write(errors)
}
