package state

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec"
)

// Status is how a run, or a step of it, ended.
type Status string

// The statuses.
const (
	Running     Status = "running"
	Succeeded   Status = "succeeded"
	Failed      Status = "failed"
	Skipped     Status = "skipped"
	Interrupted Status = "interrupted"
)

// Run is an apply.
type Run struct {
	ID      RunID
	Started time.Time
	// Actor is user@host, and Version that of Chronoform.
	Actor   string
	Version string
	// Command is the kind of run, as in "apply -data-only".
	Command string
	// PlanSaved is when the saved plan that it deploys was made; zero without one.
	PlanSaved time.Time
}

// Step is what a run did to one source or table.
type Step struct {
	Address  hclspec.Address
	Action   string
	Status   Status
	Started  time.Time
	Duration time.Duration
	// Window is the time that the step worked on.
	Window Span
	Counts
	Error string
}

// Counts measure a step's work.
type Counts struct {
	// Keys counts the values of the incremental key in scope; 0 if the step was not narrowed by key.
	Keys int64
	// Read counts the input rows that a refresh read, or the changes in the files of a capture.
	Read     int64
	Inserted int64
	Deleted  int64
}

// StartRun records a run as running. The caller holds the lock, so any run that still looks as
// if it were running has died.
func (s Store) StartRun(ctx context.Context, run Run) error {
	abandon := fmt.Sprintf("UPDATE %s SET status = %s WHERE status = %s",
		s.name(runsTable), s.text(string(Interrupted)), s.text(string(Running)))
	row := []string{
		number(run.ID), s.text(string(Running)), instant(run.Started), "NULL", s.text(run.Actor), s.text(run.Version),
		"NULL", s.text(run.Command), instant(run.PlanSaved),
	}
	return s.exec(ctx, "record the run", abandon, s.insert(runsTable, row))
}

// Started returns when a run started. It is zero if there is no such run.
func (s Store) Started(ctx context.Context, id RunID) (started time.Time, err error) {
	query := fmt.Sprintf("SELECT started_at FROM %s WHERE run = %d", s.name(runsTable), id)
	err = s.Conn.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(&started) })
	return started.UTC(), err
}

// FinishRun records how a run ended.
func (s Store) FinishRun(ctx context.Context, id RunID, status Status, finished time.Time, message string) error {
	update := fmt.Sprintf("UPDATE %s SET status = %s, finished_at = %s, error = %s WHERE run = %d",
		s.name(runsTable), s.text(string(status)), instant(finished), s.optionalText(message), id)
	return s.exec(ctx, "record the end of the run", update)
}

// RecordStep adds a step to a run.
func (s Store) RecordStep(ctx context.Context, run RunID, step Step) error {
	return s.RecordSteps(ctx, run, []Step{step})
}

// RecordSteps adds any number of steps to a run.
func (s Store) RecordSteps(ctx context.Context, run RunID, steps []Step) error {
	var statements []string
	for chunk := range slices.Chunk(steps, 50) { // An error can be long.
		rows := make([][]string, len(chunk))
		for i, step := range chunk {
			from, to := bounds(step.Window)
			rows[i] = []string{
				number(run), s.address(step.Address), s.text(step.Action), s.text(string(step.Status)),
				instant(step.Started), number(step.Duration.Milliseconds()), from, to,
				number(step.Keys), number(step.Read), number(step.Inserted), number(step.Deleted),
				s.optionalText(step.Error),
			}
		}
		statements = append(statements, s.insert(stepsTable, rows...))
	}
	return s.exec(ctx, "record the step", statements...)
}
