package executor

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/internal/capture"
	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// VerifyOptions tell what to verify.
type VerifyOptions struct {
	// Tables names those to verify; without any, all.
	Tables []string
	// Source tells what to compare with the databases. That needs warehouse.Write, and is recorded as a run.
	Source source.Audit
	// Limit is the most keys that a finding names.
	Limit   int
	Version string
}

// Verify checks the stored tables, and compares them with their sources if asked to. Counting at the source takes the
// place of the former.
func (p *Project) Verify(ctx context.Context, options VerifyOptions) (findings []audit.Finding, err error) {
	var tables []audit.Table
	err = p.Audit(ctx, func(a *audit.Auditor) (err error) {
		tables, err = a.Tables(options.Tables)
		return err
	})
	if err != nil {
		return nil, err
	}
	if options.Source != source.AuditCounts {
		for _, t := range tables {
			more, err := p.verifyTable(ctx, t.Address, options.Limit)
			if err != nil {
				return nil, err
			}
			findings = append(findings, more...)
		}
	}
	if options.Source == "" {
		return findings, nil
	}
	return p.verifySources(ctx, tables, options, findings)
}

// verifyTable takes no lock, so it trusts a difference only if no apply has committed anything meanwhile.
func (p *Project) verifyTable(ctx context.Context, address hclspec.Address, limit int) ([]audit.Finding, error) {
	const attempts = 3
	for attempt := range attempts {
		var findings []audit.Finding
		before := p.conn.State()
		err := p.Audit(ctx, func(a *audit.Auditor) error {
			t, err := a.Table(address.String())
			if err == nil {
				findings, err = a.Verify(ctx, t, limit)
			}
			return err
		})
		if err != nil || !slices.ContainsFunc(findings, audit.Finding.Bad) {
			return findings, err
		}
		if attempt == 0 {
			resume := p.conn.PauseWatch(ctx)
			defer resume()
		}
		if err := p.conn.Reload(ctx); err != nil {
			return findings, err
		}
		after := p.conn.State()
		if reflect.DeepEqual(before.Tables, after.Tables) && reflect.DeepEqual(before.Logs, after.Logs) {
			return findings, nil
		}
	}
	return nil, fmt.Errorf("an apply keeps changing the warehouse while %s is verified; try again once it has ended",
		address)
}

// verifySources compares the staging tables with their databases, in a run that records the earlier findings too.
func (p *Project) verifySources(
	ctx context.Context, tables []audit.Table, options VerifyOptions, findings []audit.Finding,
) ([]audit.Finding, error) {
	l, diags := p.startPlanning(ctx)
	if l == nil {
		return nil, brief.Error(diags)
	}
	l.request = planner.Request{DataOnly: true}
	l.audits = map[hclspec.Address]source.Audit{}
	st := p.conn.State()
	for _, t := range tables {
		log, logged := st.Logs[t.Address]
		if !logged || log.Released {
			continue
		}
		if reason := whyIncomparable(log, st.Tables[t.Address]); reason != "" {
			skipped := audit.Finding{Table: t.Address, Check: audit.SourceCount, Verdict: audit.Skipped, Detail: reason}
			findings = append(findings, skipped)
			continue
		}
		l.request.Targets = append(l.request.Targets, hclspec.Address{Layer: hclspec.LayerSource, Name: log.Source})
		l.audits[t.Address] = options.Source
	}
	if len(l.audits) == 0 {
		return findings, nil
	}
	plan, diags := p.plan(ctx, l)
	if plan == nil {
		return nil, brief.Error(diags)
	}

	record := state.Run{Started: time.Now(), Version: options.Version, Command: "verify -source"}
	if options.Source == source.AuditCounts {
		record.Command += " -counts"
	}
	run, err := p.conn.Start(ctx, plan, record)
	if err != nil {
		return nil, err
	}
	comparison := capture.Comparison{Run: run, Sources: l.sources, Plan: plan, Audits: l.audits, Limit: options.Limit}
	comparison.Compare(ctx)
	findings = append(findings, comparison.Findings...)
	err = recordVerification(context.WithoutCancel(ctx), run, findings, comparison.Results)
	return findings, errors.Join(err, ctx.Err())
}

// whyIncomparable is empty for a staging table that can be compared with its source.
func whyIncomparable(log state.Log, record state.Table) string {
	switch {
	case log.Table == "" || log.Fixtures:
		return "files do not tell what their table holds now"
	case record.Attributes.Snapshots:
		return "without a change stream, no two instants can be matched"
	}
	return ""
}

// recordVerification closes the run. It names no key, since the state holds no data.
func recordVerification(
	ctx context.Context, run *conn.Run, findings []audit.Finding, results []state.Verification,
) error {
	err := run.WriteState(ctx, func(ctx context.Context, store state.Store) error {
		for _, v := range results {
			if err := store.AddVerification(ctx, run.ID, v); err != nil {
				return err
			}
			if err := store.RecordStep(ctx, run.ID, verificationStep(v)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	status := state.Succeeded
	var failures []string
	for _, f := range findings {
		if f.Bad() {
			status = state.Failed
			failures = append(failures, fmt.Sprintf("%s: %s %s", f.Table, f.Check, f.Verdict))
		}
	}
	return run.Finish(ctx, status, strings.Join(failures, "\n"), nil)
}

func verificationStep(v state.Verification) state.Step {
	step := state.Step{Address: v.Address, Action: state.VerifyAction, Status: state.Succeeded, Started: v.AsOf}
	step.Read = v.SourceRows
	if v.Differs() {
		step.Status = state.Failed
		step.Error = "it differs from its source"
	}
	return step
}
