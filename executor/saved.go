package executor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

// SavedPlan is a plan with all that it takes to make it again later. It holds no secret.
type SavedPlan struct {
	Made time.Time `json:"made"`
	// Warehouse is for people. Place is a hash of where it is, and of its schemas' prefix.
	Warehouse string `json:"warehouse"`
	Place     string `json:"place"`
	// Applied holds the fingerprints of the definitions that the plan starts from, and Wanted those that it leads to.
	Applied map[hclspec.Address]string `json:"applied"`
	Wanted  hclspec.Definitions        `json:"wanted"`
	Plan    *planner.Plan              `json:"plan"`
}

// Save returns what pins the plan that Plan returned last.
func (p *Project) Save(plan *planner.Plan) SavedPlan {
	config := p.config
	if p.last != nil {
		config = p.last.config
	}
	return SavedPlan{
		Made:      time.Now().UTC().Truncate(time.Microsecond),
		Warehouse: p.Name(),
		Place:     p.place(),
		Applied:   planner.Fingerprints(p.conn.State()),
		Wanted:    config.Definitions(),
		Plan:      plan,
	}
}

func (p *Project) place() string {
	where := fmt.Appendln(nil, p.config.Warehouse.Type, p.config.Settings.SchemaPrefix, p.name())
	return fmt.Sprintf("%.8x", sha256.Sum256(where))
}

// Replan is Plan for a saved plan's definitions, with the data that has arrived since. There is no plan if it would do
// anything else that the saved one has not said.
func (p *Project) Replan(ctx context.Context, saved SavedPlan) (*planner.Plan, hcl.Diagnostics) {
	l, diags := p.startPlanning(ctx)
	if l == nil {
		return nil, diags
	}
	if problem := p.checkCurrent(saved); problem != nil {
		return nil, hcl.Diagnostics{problem}
	}
	l.approved = &saved
	l.request = saved.Plan.Request
	l.request.Offline = false
	if !l.request.DataOnly && !l.request.Destroy {
		l.config, diags = p.config.Pinned(saved.Wanted, "planned")
		p.seen = l.config
		if diags.HasErrors() {
			return nil, diags
		}
	}
	plan, diags := p.plan(ctx, l)
	if plan == nil {
		return nil, diags
	}
	if excess := plan.Exceeds(saved.Plan); len(excess) > 0 {
		l.plan = nil
		return nil, append(diags,
			stale("Applying it now would do more than it said:\n\n  %s", brief.List(excess, "\n  ")))
	}
	return plan, diags
}

// checkCurrent tells why a saved plan does not start from this warehouse as it is. It returns nil if it does.
func (p *Project) checkCurrent(saved SavedPlan) *hcl.Diagnostic {
	st := p.conn.State()
	redefined := planner.Redefined(saved.Applied, planner.Fingerprints(st))
	switch {
	case saved.Place != p.place():
		return diag.Errorf(hcl.Range{}, "Saved plan is for another warehouse",
			"It was made for %s, and this is %s, or has another schema_prefix. "+
				"Choose the warehouse as for the plan, or plan again.", saved.Warehouse, p.Name())
	case saved.Plan.StateID != st.ID && saved.Plan.StateID != "":
		return stale("Another warehouse has taken the place of the one that it was made for.")
	case len(redefined) > 0:
		return stale("Since it was made, an apply has changed the definition of %s.", brief.List(redefined, ", "))
	case saved.Made.Before(st.NewestPlan) && !saved.Plan.Request.DataOnly:
		made := datatype.FormatTime(st.NewestPlan.Truncate(time.Second))
		return stale("A newer plan, made at %s, has been applied.", made)
	}
	return nil
}

func stale(detail string, args ...any) *hcl.Diagnostic {
	const remedy = "\n\nNothing was changed. Plan again, and review the new plan."
	return diag.Errorf(hcl.Range{}, "Saved plan is stale", detail+remedy, args...)
}

// mayDiscover leaves a table that has turned up since a saved plan to the next apply. Without one, any may be staged.
func (s *SavedPlan) mayDiscover(address hclspec.Address) bool {
	return s == nil || s.Plan.Request.Offline ||
		slices.ContainsFunc(s.Plan.Tables, func(c *planner.Change) bool { return c.Address == address })
}
