package planner

import (
	"slices"

	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Statements returns the SQL that carries out a table's change, for review. An apply runs the same,
// with the cut that it finds in place of the window's start, and with the state's own writes added.
func (p *Plan) Statements(c *Change, layout state.Layout, st *state.State) []string {
	g := timeline.Generator{Layout: layout, Granularity: p.Granularity, Run: p.LastRun + 1}
	switch {
	case c.Action == Destroy:
		return g.Drop(c.Address, st).All()
	case c.Table == nil:
	case c.Action.Builds():
		build := g.Build(c.Table, st)
		return append(stepStatements(g, build.Steps), build.Definitions.All()...)
	case len(c.Behind) > 0:
		scope, refresh := g.Scope(c.Table, c.Behind), g.Refresh(c.Table, c.Window.From)
		return append(stepStatements(g, slices.Concat(scope.Steps, refresh.Steps)), refresh.Journal, refresh.Delete, refresh.Insert)
	}
	return nil
}

func stepStatements(g timeline.Generator, steps []timeline.Step) (statements []string) {
	for _, step := range steps {
		if step.Kind != timeline.TimeBound && step.Kind != timeline.TextBound { // The steps that use them have their queries.
			statements = append(statements, g.Statement(step))
		}
	}
	return statements
}
