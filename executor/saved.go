package executor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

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

// Save returns what pins the plan that Plan returned.
func (p *Project) Save(plan *planner.Plan) SavedPlan {
	return SavedPlan{Made: time.Now().UTC().Truncate(time.Microsecond), Warehouse: p.Name(), Place: p.place(), Applied: planner.Fingerprints(p.state), Wanted: p.config.Definitions(), Plan: plan}
}

func (p *Project) place() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, p.config.Warehouse.Type, p.config.Settings.SchemaPrefix, p.name())))
}

// Replan is Plan for a saved plan's definitions, with the data that has arrived since. There is
// no plan if it would do anything else that the saved one has not said.
func (p *Project) Replan(ctx context.Context, saved SavedPlan) (*planner.Plan, hcl.Diagnostics) {
	stale := func(detail string, args ...any) hcl.Diagnostics {
		return hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Saved plan is stale", detail+"\n\nNothing was changed. Plan again, and review the new plan.", args...)}
	}
	switch redefined := planner.Redefined(saved.Applied, planner.Fingerprints(p.state)); {
	case saved.Place != p.place():
		return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Saved plan is for another warehouse",
			"It was made for %s, and this is %s, or has another schema_prefix. Choose the warehouse as for the plan, or plan again.", saved.Warehouse, p.Name())}
	case saved.Plan.StateID != p.state.ID && saved.Plan.StateID != "":
		return nil, stale("Another warehouse has taken the place of the one that it was made for.")
	case len(redefined) > 0:
		return nil, stale("Since it was made, an apply has changed the definition of %s.", firstFew(redefined, ", "))
	case saved.Made.Before(p.state.NewestPlan) && !saved.Plan.Request.DataOnly:
		return nil, stale("A newer plan, made at %s, has been applied.", datatype.FormatTime(p.state.NewestPlan.Truncate(time.Second)))
	}
	request := saved.Plan.Request
	if request.Offline = false; !request.DataOnly && !request.Destroy {
		config, diags := p.config.Pinned(saved.Wanted, "planned")
		if p.config = config; diags.HasErrors() {
			return nil, diags
		}
	}
	p.approved = &saved
	plan, diags := p.Plan(ctx, request)
	if plan == nil {
		return nil, diags
	}
	if excess := plan.Exceeds(saved.Plan); len(excess) > 0 {
		return nil, append(diags, stale("Applying it now would do more than it said:\n\n  %s", firstFew(excess, "\n  "))...)
	}
	return plan, diags
}

func firstFew[T string | hclspec.Address](items []T, separator string) string {
	const few = 10
	var texts []string
	for _, item := range items[:min(len(items), few)] {
		texts = append(texts, fmt.Sprint(item))
	}
	if len(items) > few {
		texts = append(texts, fmt.Sprintf("and %d more", len(items)-few))
	}
	return strings.Join(texts, separator)
}

// mayDiscover leaves a table that has turned up since a saved plan to the next apply.
func (p *Project) mayDiscover(address hclspec.Address) bool {
	return p.approved == nil || p.approved.Plan.Request.Offline ||
		slices.ContainsFunc(p.approved.Plan.Tables, func(c *planner.Change) bool { return c.Address == address })
}
