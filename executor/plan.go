package executor

import (
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/capture"
	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

// planning is one plan with all that it was made of, which its apply needs again.
type planning struct {
	config  *hclspec.Config
	request planner.Request
	// approved is the saved plan that it repeats, or nil.
	approved *SavedPlan
	// audits is empty unless these tables are to be compared with their sources.
	audits map[hclspec.Address]source.Audit

	start planner.Start
	// sources and plan are nil if the planning did not get that far.
	sources *capture.Sources
	plan    *planner.Plan
}

func (l *planning) close() error {
	if l == nil || l.sources == nil {
		return nil
	}
	return l.sources.Close()
}

// Plan observes the sources that the request covers, and plans. See planner.Make for the results. It starts from the
// warehouse and the sources as they are now, and so outdates any earlier plan.
func (p *Project) Plan(ctx context.Context, request planner.Request) (*planner.Plan, hcl.Diagnostics) {
	l, diags := p.startPlanning(ctx)
	if l == nil {
		return nil, diags
	}
	l.request = request
	return p.plan(ctx, l)
}

// startPlanning ends the last planning, and makes sure that the state is the warehouse's present one.
func (p *Project) startPlanning(ctx context.Context) (*planning, hcl.Diagnostics) {
	if p.last != nil {
		if err := errors.Join(p.last.close(), p.conn.Reload(ctx)); err != nil {
			return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Cannot plan again", "%s", p.redacted(err))}
		}
	}
	p.last = &planning{config: p.config, start: planner.Start{State: p.conn.State()}}
	return p.last, nil
}

func (p *Project) plan(ctx context.Context, l *planning) (*planner.Plan, hcl.Diagnostics) {
	defer func() { p.seen = l.config }()
	if ready, diags := l.prepare(); !ready {
		return nil, diags
	}
	var problem *hcl.Diagnostic
	if l.start.Today, problem = p.today(l.config.Settings); problem != nil {
		return nil, hcl.Diagnostics{problem}
	}
	readsNoSource := l.request.LogsOnly || l.request.Offline
	if recorded := l.start.Dates.Today; readsNoSource && !recorded.IsZero() {
		l.start.Today = recorded
	}
	l.sources = capture.Observe(ctx, p.conn, capture.Request{
		Request:     l.request,
		Config:      l.config,
		State:       l.start.State,
		MayDiscover: l.approved.mayDiscover,
		Audits:      l.audits,
	})
	l.config = l.sources.Config
	if ctx.Err() != nil {
		return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Interrupted", "Nothing was changed.")}
	}
	var err error
	if l.start.Catalog, err = p.observeMarts(ctx, l.config, l.start.State); err != nil {
		return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Cannot plan the marts", "%s", p.redacted(err))}
	}
	plan, diags := planner.Make(l.config, l.start, l.sources.Observed, l.request)
	if plan == nil {
		return nil, diags
	}
	problems := append(p.dryRun(ctx, plan), p.warnOfBlockingViews(ctx, plan, l.start.State)...)
	if !problems.HasErrors() {
		l.plan = plan
	}
	return l.plan, append(diags, problems...)
}

// prepare chooses the definitions and the state that the request goes by.
func (l *planning) prepare() (ready bool, diags hcl.Diagnostics) {
	switch {
	case l.request.Destroy:
		l.config = planner.AsDestroyed(l.config, l.start.State)
	case l.request.DataOnly:
		applied, diags := planner.AsApplied(l.config, l.start.State)
		if applied == nil || applied.Invalid {
			return false, diags
		}
		l.config = applied
	}
	l.start, diags = planner.AfterMoves(l.config, l.start.State)
	l.config = planner.WithDiscovered(l.config, l.start.State)
	request, unmatched := planner.ExpandPatterns(l.config, l.start.State, l.request)
	l.request = request
	diags = append(diags, unmatched...)
	for _, block := range l.config.Sources {
		if block.IsDatabase() && !block.Invalid {
			diags = append(diags, planner.CheckFeed(block, l.start.State)...)
		}
	}
	return !diags.HasErrors(), diags
}

// Statements returns the SQL of a table's change in the last plan.
func (p *Project) Statements(plan *planner.Plan, change *planner.Change) []string {
	st := p.conn.State()
	if p.last != nil {
		st = p.last.start.State
	}
	return plan.Statements(change, p.Layout(), st)
}

// redacted writes an error as a sentence without secrets.
func (p *Project) redacted(err error) string { return p.config.Redact(diag.Sentence(err)) }
