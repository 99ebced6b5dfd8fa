package planner

import (
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// Repeater plans the applied definitions again and again. It types the staging tables each time, since new data can
// change their columns. As long as it does not, the serving tables are not compiled again.
//
// Between two plans, the warehouse may be written only by the apply of the first. The zero value is ready for use.
type Repeater struct {
	// last is the latest planning that redefined nothing, and plan its plan. Both are nil if there is none.
	last *planning
	plan *Plan
}

// Make is the package's Make for Request.DataOnly. Where it repeats a serving table, that has the action None, and its
// apply finds out what there is to take in.
func (r *Repeater) Make(config *hclspec.Config, st Start, observed Observations) (*Plan, hcl.Diagnostics) {
	if r.last != nil && r.last.config == config {
		if plan, diags := r.repeat(st, observed); plan != nil {
			return plan, diags
		}
	}
	p := newPlanning(config, st, observed, Request{DataOnly: true}).blameData()
	hasErrors := p.diags.HasErrors()
	plan, diags := p.make(st)
	*r = Repeater{}
	if plan != nil && !hasErrors && plan.OnlyMovesData() {
		*r = Repeater{last: p, plan: plan}
	}
	return plan, diags
}

// repeat returns nil if a serving table could come out otherwise than in the last plan.
func (r *Repeater) repeat(st Start, observed Observations) (*Plan, hcl.Diagnostics) {
	p := new(*r.last)
	p.state = st.dated(p.config.Settings)
	p.observed = observed
	p.tables = maps.Clone(p.tables)
	p.diags = nil
	if !p.state.Dates.Equal(r.plan.Dates) {
		return nil, nil
	}
	plan := new(*r.plan)
	plan.LastRun = st.LastRun
	plan.Sources = nil
	plan.Tables = nil
	for _, before := range r.plan.Tables {
		node := p.graph.index[before.Address]
		if node.Staging == nil {
			plan.Tables = append(plan.Tables, before.undecided())
			continue
		}
		p.compile(node)
		change := p.decide(node)
		now, last := p.tables[node.Address], r.last.tables[node.Address]
		if p.diags.HasErrors() || !change.onlyMovesData() || !now.looksLike(last) {
			return nil, nil
		}
		plan.Tables = append(plan.Tables, change)
	}
	var problems hcl.Diagnostics
	for _, before := range r.plan.Sources {
		plan.Sources = append(plan.Sources, p.capture(before.Address))
		problems = append(problems, observed[before.Address].Diagnostics()...)
	}
	return plan, append(problems, p.diags...)
}

// looksLike reports whether the table's readers find it just as they found the other.
func (t *table) looksLike(other *table) bool {
	return t.stopReason == other.stopReason && t.Untyped == other.Untyped &&
		reflect.DeepEqual(t.Schema, other.Schema) && reflect.DeepEqual(t.lineage, other.lineage)
}

// undecided returns a copy of the change without its estimate of the work.
func (c *Change) undecided() *Change {
	copied := *c
	copied.Action = None
	copied.Behind = nil
	copied.Restates = false
	copied.Window = state.Span{}
	copied.Stages = make([]*Change, len(c.Stages))
	for i, stage := range c.Stages {
		copied.Stages[i] = stage.undecided()
	}
	return &copied
}

// OnlyMovesData reports whether the plan leaves all tables, views and checks as they are defined.
func (p *Plan) OnlyMovesData() bool {
	doesMore := func(c *Change) bool { return !c.onlyMovesData() }
	return !slices.ContainsFunc(p.Tables, doesMore) && !slices.ContainsFunc(p.Marts, (*MartChange).HasWork)
}

func (c *Change) onlyMovesData() bool {
	redefines := c.Redefines() || slices.ContainsFunc(c.Stages, (*Change).Redefines)
	return !redefines && c.EditedChecks == nil && c.Text == nil
}
