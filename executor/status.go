package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/internal/apply"
	"github.com/chronoform/chronoform/executor/internal/capture"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// Status tells how a warehouse stands.
type Status struct {
	Tables  []audit.TableStatus
	Sources []SourceStatus
	// Checks holds the failures that are open, in the order of their tables and names.
	Checks []OpenFailure
	// Lock is nil unless someone holds it.
	Lock *state.Lock
	// Problems holds what the sources have warned of, and why one could not be asked.
	Problems hcl.Diagnostics
}

// SourceStatus tells how far a source has been read, and what it keeps for the warehouse.
type SourceStatus struct {
	Address           hclspec.Address
	Position, Retains string
}

// Status looks at the named tables, or at all. With refresh, it asks the databases what they retain.
func (p *Project) Status(ctx context.Context, names []string, refresh bool) (Status, error) {
	return p.status(ctx, names, refresh, (*audit.Auditor).Status)
}

// Freshness is the Status of all tables from the records alone: it asks no source, and counts no table's rows.
func (p *Project) Freshness(ctx context.Context) (Status, error) {
	return p.status(ctx, nil, false, (*audit.Auditor).Freshness)
}

// tablesReader is the auditor's method that tells of tables.
type tablesReader func(*audit.Auditor, context.Context, []audit.Table) ([]audit.TableStatus, error)

func (p *Project) status(ctx context.Context, names []string, refresh bool, of tablesReader) (Status, error) {
	var status Status
	err := p.Audit(ctx, func(a *audit.Auditor) error { return status.read(ctx, a, names, of) })
	if err != nil {
		return status, err
	}
	var observed planner.Observations
	if refresh {
		observed, err = p.observeDatabases(ctx)
	}
	st := p.conn.State()
	for _, address := range slices.SortedFunc(maps.Keys(st.Definitions), hclspec.Address.Compare) {
		if address.Layer != hclspec.LayerSource {
			continue
		}
		checkpoint := st.Checkpoints[address]
		observation, asked := observed[address]
		if asked {
			checkpoint.Retains = observation.Retains
		}
		position := cmp.Or(checkpoint.Summary, filesRead(st, address))
		status.Sources = append(status.Sources, SourceStatus{address, position, checkpoint.Retains})
		status.Problems = append(status.Problems, setAsideWarnings(checkpoint, observation)...)
		for _, problem := range observation.Diagnostics() {
			problem.Severity = hcl.DiagWarning
			status.Problems = append(status.Problems, problem)
		}
	}
	return status, errors.Join(err, ctx.Err())
}

// read fills in what the warehouse itself tells.
func (s *Status) read(ctx context.Context, a *audit.Auditor, names []string, of tablesReader) error {
	tables, err := a.Tables(names)
	if err != nil {
		return err
	}
	if s.Tables, err = of(a, ctx, tables); err != nil {
		return err
	}
	if s.Problems, err = failureWarnings(ctx, a); err != nil {
		return err
	}
	s.readChecks(ctx, a, names)
	if !a.State.Has(a.Layout.LockTable()) {
		return nil
	}
	lock, err := a.ReadLock(ctx)
	if lock.ID != "" {
		s.Lock = &lock
	}
	return err
}

// observeDatabases passes over those whose variables have no values, so that a monitor needs no credentials for them.
func (p *Project) observeDatabases(ctx context.Context) (planner.Observations, error) {
	st := p.conn.State()
	applied, _ := planner.AsApplied(p.config, st) // After an error nothing is applied that could be observed.
	if applied == nil || applied.Invalid {
		return nil, nil
	}
	request := capture.Request{Config: planner.WithDiscovered(applied, st), State: st}
	for _, s := range applied.Sources {
		if s.IsDatabase() && s.Fixtures == "" && s.Unset == nil {
			request.Targets = append(request.Targets, s.Address())
		}
	}
	if request.Targets == nil {
		return nil, nil
	}
	sources := capture.Observe(ctx, p.conn, request)
	p.seen = sources.Config
	return sources.Observed, sources.Close()
}

func filesRead(st *state.State, source hclspec.Address) string {
	var count int
	var last state.FileSummary
	for address, files := range st.FileSummaries {
		if st.Logs[address].Source != source.Name {
			continue
		}
		count += files.Count
		if cmp.Or(cmp.Compare(files.LastRun, last.LastRun), cmp.Compare(files.LastName, last.LastName)) > 0 {
			last = files
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%s, the last %s in run %d", diag.Count(count, "file"), last.LastName, last.LastRun)
}

// setAsideWarnings tells why the last apply set tables aside, unless the source has said that again just now.
func setAsideWarnings(checkpoint state.Checkpoint, now planner.Observation) (warnings hcl.Diagnostics) {
	for _, address := range slices.SortedFunc(maps.Keys(checkpoint.SetAside), hclspec.Address.Compare) {
		if now.SetAside[address] == nil {
			warnings = append(warnings, diag.Warningf(hcl.Range{}, "Table is set aside",
				"The last apply could not capture %s: %s", address, checkpoint.SetAside[address]))
		}
	}
	return warnings
}

// failureWarnings tells what else the last apply has failed to update.
func failureWarnings(ctx context.Context, a *audit.Auditor) (warnings hcl.Diagnostics, err error) {
	if a.State.LastRun == 0 {
		return nil, nil
	}
	last := a.State.LastRun
	if a.State.Unfinished && last > 1 { // Beside apply -watch, a run is under way most of the time.
		last--
	}
	steps, err := a.Steps(ctx, last)
	for _, checkpoint := range a.State.Checkpoints {
		steps = slices.DeleteFunc(steps, func(step state.Step) bool { return checkpoint.SetAside[step.Address] != "" })
	}
	for _, step := range steps {
		summary := "The last apply has failed"
		if step.Action == apply.PostponeAction {
			summary = "apply -watch will try again"
		} else if step.Status != state.Failed {
			continue
		}
		warnings = append(warnings, diag.Warningf(hcl.Range{}, summary, "%s: %s", step.Address, step.Error))
	}
	return warnings, err
}
