package executor

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

// dryRun asks the warehouse whether it takes the text of each new sql().
func (p *Project) dryRun(ctx context.Context, plan *planner.Plan) (diags hcl.Diagnostics) {
	for _, run := range plan.DryRuns(p.conn.Dialect()) {
		err := p.conn.WithRetries(ctx, func(ctx context.Context, s conn.Session) error {
			return s.Query(ctx, run.Query, func(*sql.Rows) error { return nil })
		})
		if err == nil {
			continue
		}
		cause := strings.TrimRight(p.config.Redact(err.Error()), ".!\n")
		switch {
		case ctx.Err() != nil || errors.Is(err, warehouse.ErrTransient):
			return append(diags, diag.Errorf(run.Written, "Cannot check sql()",
				"The warehouse did not answer: %s.", cause))
		case errors.Is(err, warehouse.ErrDenied) && p.options.Access == warehouse.Read:
			diags = append(diags, diag.Warningf(run.Written, "Cannot check sql()",
				"This role may not try it, so only the apply will: %s.", cause))
		default:
			diags = append(diags, diag.Errorf(run.Written, "The warehouse refuses this sql()",
				"In %s: %s.\n\nWrite one expression of a single row, with functions that the warehouse has and no "+
					"aggregate or window. Let each column enter as in ${amount}.", run.Address, cause))
		}
	}
	return diags
}
