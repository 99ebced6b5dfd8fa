package planner

import (
	"slices"

	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// Statements returns the SQL that carries out a table's change, for review. An apply runs the same, with the cut that
// it finds in place of the window's start, without the parts that it finds needless, and with the state's own writes.
func (p *Plan) Statements(c *Change, layout state.Layout, st *state.State) []string {
	g := timeline.Generator{Layout: layout, Granularity: p.Granularity, Run: p.LastRun + 1}
	var statements []string
	for _, change := range c.InOrder() {
		statements = append(statements, change.statements(g, st)...)
	}
	return statements
}

func (c *Change) statements(g timeline.Generator, st *state.State) []string {
	if c.Action == Destroy {
		return g.Drop(c.Address, st).All()
	}
	if c.Table == nil {
		return nil
	}
	if c.Action.Builds() {
		build := g.Build(c.Table, st)
		return append(stepStatements(g, build.Steps), build.Definitions.All()...)
	}
	if len(c.Behind) == 0 {
		return nil
	}
	scope, refresh := g.Scope(c.Table, c.Behind), g.RefreshBehind(c.Table, c.Behind, c.Window.From)
	steps := stepStatements(g, slices.Concat(scope.Steps, refresh.Steps))
	return append(steps, refresh.Journal, refresh.Delete, refresh.Insert)
}

func stepStatements(g timeline.Generator, steps []timeline.Step) (statements []string) {
	for _, step := range steps {
		if step.Param == nil { // The steps that use a parameter show its query.
			statements = append(statements, g.Statement(step))
		}
	}
	return statements
}
