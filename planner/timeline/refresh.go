package timeline

import (
	"time"

	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Scope finds what a refresh must recompute.
type Scope struct {
	Steps []Step
	// Summary returns the number of keys in scope and the earliest cut, which is NULL if there is nothing to do.
	Summary string
}

// Scope writes the SQL that finds the keys and the time that the unread changes affect.
func (g Generator) Scope(t *Table, behind Behind) Scope { return g.scope(g.compile(t), behind) }

func (g Generator) scope(t temporal.Table, behind Behind) Scope {
	script := temporal.NewScript(g.Layout)
	summary := t.FindScope(script, temporal.Behind(behind))
	return Scope{Steps: g.steps(script), Summary: g.render(summary)}
}

// Refresh recomputes what is in scope and splices it into the stored table. After Steps, the other statements run in
// one transaction, in the order of their fields.
type Refresh struct {
	Steps []Step
	// Journal writes the difference between the stored and the recomputed rows to the journal.
	Journal string
	// Summary returns the journal's new rows in all, those to delete and those to insert,
	// and the first and the last instant that they differ from.
	Summary string
	// Delete is like a Lookup.
	Delete string
	Insert string

	journal sql.Statement
}

// Refresh writes the SQL that follows Scope on the same connection, given the earliest cut.
func (g Generator) Refresh(t *Table, earliest time.Time) Refresh {
	return g.RefreshBehind(t, nil, earliest)
}

// RefreshBehind is Refresh for the Behind that Scope was given. It can then read the changes in place of the inputs.
func (g Generator) RefreshBehind(t *Table, behind Behind, earliest time.Time) Refresh {
	return g.refresh(g.compile(t), behind, earliest)
}

func (g Generator) refresh(t temporal.Table, behind Behind, earliest time.Time) Refresh {
	script := temporal.NewScript(g.Layout)
	splice := t.Refresh(script, temporal.Behind(behind), earliest, g.Run)
	return Refresh{
		Steps:   g.steps(script),
		Journal: g.render(splice.Journal),
		Summary: g.render(splice.Summary),
		Delete:  g.render(splice.Delete),
		Insert:  g.render(splice.Insert),
		journal: splice.Journal,
	}
}

// JournalWith returns a refresh's Journal with the values that its steps have found.
func (g Generator) JournalWith(r Refresh, arguments sql.Arguments) string {
	return sql.RenderWith(g.Dialect, r.journal, arguments)
}

// Prune writes the statement that deletes the journal's rows up to a run.
func (g Generator) Prune(address hclspec.Address, through state.RunID) string {
	return g.render(temporal.Prune(g.Layout, address, through))
}
