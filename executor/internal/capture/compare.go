package capture

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Comparison compares staging tables with their databases. The logs get their pending entries, are compared with a
// snapshot of each table, and are rolled back. So both sides stand at one instant, and nothing moves.
type Comparison struct {
	Run *conn.Run
	// Sources must have been observed with the same Audits, and Plan made of that.
	Sources *Sources
	Plan    *planner.Plan
	Audits  map[hclspec.Address]source.Audit
	// Limit is the most keys that a finding names.
	Limit int

	// Findings and Results are filled in by Compare.
	Findings []audit.Finding
	Results  []state.Verification
}

// Compare goes through the plan's sources. What keeps one from being compared is a finding too.
func (c *Comparison) Compare(ctx context.Context) {
	for _, plan := range c.Plan.Sources {
		compare := func(ctx context.Context, s conn.Session) error { return c.compareSource(ctx, s, plan) }
		if err := c.Run.WithSession(ctx, compare); err != nil {
			c.fail(plan.Address, err.Error())
		}
	}
}

func (c *Comparison) fail(address hclspec.Address, reason string) {
	c.Findings = append(c.Findings, audit.Finding{
		Table:   address,
		Check:   audit.SourceCount,
		Verdict: audit.Failed,
		Detail:  c.Run.Redact(reason),
	})
}

func (c *Comparison) compareSource(ctx context.Context, s conn.Session, plan planner.Capture) error {
	if plan.Error != "" {
		return errors.New(plan.Error)
	}
	if len(plan.Statements) > 0 {
		return errors.New("an apply must first run this at the source: " + plan.Statements[0])
	}
	logs, _ := plannedLogs(c.Run, plan)
	delivery, err := c.Sources.open[plan.Address].Capture(ctx, c.Sources.runOf(c.Run, plan, logs))
	if err != nil {
		return err
	}
	st := c.Run.State()
	for _, address := range st.VisibleTables() {
		if c.Audits[address] == "" || st.Logs[address].Source != plan.Address.Name {
			continue
		}
		typed, reason := audit.Typed(c.Plan, address)
		reason = cmp.Or(plan.SetAside[address], reason)
		if err := delivery.SetAside[address]; err != nil {
			reason = err.Error()
		}
		log, entries := logs[address], delivery.Entries[address]
		sameColumns := slices.Equal(timeline.LogColumns(log.Shape), timeline.LogColumns(st.Logs[address].Shape))
		if typed == nil || !sameColumns || len(entries.Images) == 0 {
			c.fail(address, cmp.Or(reason, "it awaits an apply: it was altered at its source, or has left the stream"))
			continue
		}
		pending := newLogAppend(c.Run, s, c.Sources.block(address), log, entries, &state.Step{})
		if err := c.compareTable(ctx, pending, typed); err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
	}
	return nil
}

func (c *Comparison) compareTable(ctx context.Context, a *logAppend, t *timeline.Table) error {
	snapshot := &a.entries.Images[0] // Loading it fills in its count.
	if snapshot.Rows == "" {         // The source has counted for itself.
		a.entries.Images = nil
	}
	if err := a.prepare(ctx); err != nil {
		return err
	}
	result := state.Verification{Address: a.address, AsOf: snapshot.Time, SourceRows: snapshot.Count}
	comparesValues := c.Audits[a.address] == source.AuditValues
	values := audit.Finding{Table: a.address, Check: audit.SourceValues}
	err := a.DryRun(ctx, func() error {
		if err := inTurn(ctx, a.loadBatches, a.fillOmissions, a.truncate); err != nil {
			return err
		}
		consumed := c.Run.State().Tables[a.address].Consumed[a.address]
		if err := a.Scan(ctx, c.Run.SQL.Population(t, consumed), &result.WarehouseRows); err != nil {
			return err
		}
		if comparesValues {
			auditor := audit.Auditor{Store: a.Store}
			values = auditor.Faults(ctx, values, a.log.Key, a.writer.Disagreements(snapshot.Time, c.Limit))
		}
		return nil
	})
	if err != nil {
		return err
	}
	c.Findings = append(c.Findings, countFinding(result, a.log))
	if comparesValues {
		c.Findings = append(c.Findings, values)
		result.Differing = sql.NullInt64{Int64: values.Keys, Valid: values.Verdict != audit.Failed}
	}
	c.Results = append(c.Results, result)
	return nil
}

func countFinding(v state.Verification, log state.Log) audit.Finding {
	f := audit.Finding{Table: v.Address, Check: audit.SourceCount, Verdict: audit.Agrees}
	f.Detail = diag.Count(v.SourceRows, "row")
	if v.SourceRows != v.WarehouseRows {
		f.Verdict = audit.Differs
		f.Detail = fmt.Sprintf("the source has %s and the table %s", f.Detail, diag.Number(v.WarehouseRows))
	}
	f.Detail += " at " + datatype.FormatTime(v.AsOf)
	if log.Erased != nil && v.SourceRows > v.WarehouseRows {
		f.Detail += "; the source may still have keys that were erased"
	}
	return f
}
