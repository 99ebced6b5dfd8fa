package executor

import (
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/impact"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

type (
	// Impact holds what a plan's edits do to each table that they affect.
	Impact = impact.Report
	// TableImpact is what they do to one table's rows.
	TableImpact = impact.Table
	// ColumnImpact is what they do to one column of the open rows.
	ColumnImpact = impact.Column
	// ImpactSample is an open row before and after.
	ImpactSample = impact.Sample
)

// Impact works out what the edits of the plan that Plan returned last do to the rows, on the data that is captured.
// It keeps up to samples rows of each table that are added, as many that are changed and as many that are deleted.
// With none, not even an error shows a row's values.
func (p *Project) Impact(ctx context.Context, plan *planner.Plan, samples int) (Impact, hcl.Diagnostics) {
	const summary = "Cannot work out the impact"
	if p.last == nil || p.last.plan != plan {
		return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, summary, "The plan is not the project's last one.")}
	}
	report, failures, err := p.measureImpact(ctx, samples)
	if errors.Is(err, warehouse.ErrDenied) {
		return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, summary, "%s\n\nIt takes a role that may read the "+
			"tables and their logs, and create temporary tables.", p.redacted(err))}
	}
	if err != nil {
		return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, summary, "%s", p.redacted(err))}
	}
	var diags hcl.Diagnostics
	for _, failure := range failures {
		cause := "The cause may hold the values of a row, so only -impact-samples shows it."
		if samples > 0 {
			cause = p.redacted(failure.Cause)
		}
		if failure.OfBuild {
			diags = append(diags, diag.Errorf(hcl.Range{}, "Table cannot be built",
				"%s fails on the captured data. %s", failure.Address, cause))
		} else {
			diags = append(diags, diag.Warningf(hcl.Range{}, "Impact is unknown",
				"The rows of %s cannot be summed or compared. %s", failure.Address, cause))
		}
	}
	return report, diags
}

// measureImpact starts again if an apply, which no lock keeps out, has changed the rows meanwhile.
func (p *Project) measureImpact(ctx context.Context, samples int) (Impact, []impact.Failure, error) {
	const attempts = 3
	request := impact.Request{Config: p.last.config, Start: p.last.start, Plan: p.last.plan, Samples: samples}
	today := request.Start.Today
	for attempt := 1; ; attempt++ {
		if recorded := request.Start.Dates.Today; !recorded.IsZero() {
			today = recorded // A new day is new data.
		}
		request.Start.Today = today
		report, failures, err := impact.Measure(ctx, p.conn, request)
		if !errors.Is(err, impact.ErrOutdated) {
			return report, failures, err
		}
		if attempt == 1 {
			resume := p.conn.PauseWatch(ctx)
			defer resume()
		}
		now, stateErr := p.conn.Peek(ctx)
		if stateErr != nil {
			return nil, nil, stateErr
		}
		isRedefined := len(planner.Redefined(planner.Fingerprints(p.conn.State()), planner.Fingerprints(now))) > 0
		if attempt == attempts || isRedefined {
			return nil, nil, errors.New(err.Error() + "; plan again when none is running")
		}
		request.Start, _ = planner.AfterMoves(request.Config, now) // The plan has accepted the moves.
	}
}
