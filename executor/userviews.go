package executor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse/postgres"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// warnOfBlockingViews names the views that will make a change fail. On PostgreSQL a view is bound to the very table
// that it reads, and so has a say in that table's changes. The other warehouses know a view's tables by name.
func (p *Project) warnOfBlockingViews(ctx context.Context, plan *planner.Plan, st *state.State) hcl.Diagnostics {
	if p.conn.Type() != hclspec.PostgresWarehouse {
		return nil
	}
	var diags hcl.Diagnostics
	for _, c := range plan.Tables {
		var lost []string
		if c.Table != nil && c.Action == planner.Rebuild {
			lost = timeline.LostColumns(p.Layout(), st, c.Table)
		}
		if lost == nil && c.Action != planner.Destroy {
			continue
		}
		views, err := p.blockingViews(ctx, c, lost)
		if err != nil {
			return append(diags, diag.Warningf(hcl.Range{}, "Cannot look for views", "%s", p.redacted(err)))
		}
		if views == nil {
			continue
		}
		change := "is destroyed"
		if lost != nil {
			change = "loses or retypes " + diag.Quoted(lost)
		}
		diags = append(diags, diag.Warningf(hcl.Range{}, "A view stands in the way",
			"%s %s, and is read by %s. Chronoform drops nothing of yours, so that change will fail. "+
				"Drop what is named, apply, and create it again.", c.Address, change, strings.Join(views, " and ")))
	}
	return diags
}

func (p *Project) blockingViews(ctx context.Context, c *planner.Change, lost []string) (views []string, err error) {
	var dependencies []postgres.Dependency
	err = p.conn.WithRetries(ctx, func(ctx context.Context, s conn.Session) (err error) {
		table := cmp.Or(c.MovedFrom, c.Address)
		ofMarts := p.conn.State().MartViewsOf(p.Layout(), table)
		dependencies, err = postgres.DependenciesWith(ctx, s, p.Layout(), table, ofMarts)
		return err
	})
	for _, d := range dependencies {
		if c.Action == planner.Destroy || !d.Movable || slices.Contains(lost, d.Column) {
			views = append(views, d.View)
		}
	}
	return slices.Compact(views), err
}
