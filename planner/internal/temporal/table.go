package temporal

import (
	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/state"
)

// Table is a stored timeline, with the way in which its rows are computed.
type Table struct {
	Schema
	Incremental hclspec.Incremental
	Method      Method
}

// Method computes a table's rows: a Stage from other tables, or a fold from a change log.
type Method interface {
	// Build returns the canonical timeline, computed from all history.
	Build(s *Script) sql.Source
	// Parts divides the rows among the keys that they are refreshed by. Most tables are one part.
	Parts() []Part
}

// Part is a share of a table's rows with an incremental key of its own.
type Part interface {
	// IncrementalKey names the columns by which a refresh can narrow its work.
	IncrementalKey() []string
	// Owns holds for the part's rows in the stored table. It is nil for a part that has all.
	Owns() sql.Condition
	// Affected returns each value of the incremental key that the unread changes can affect, once, with its Cut. For a
	// refresh that is not narrowed by key, it returns the earliest Cut alone.
	Affected(s *Script, behind Behind) sql.Query
	// Recompute returns the canonical timeline of the keys in scope. Before each key's cut, that is the kept rows.
	Recompute(s *Script, scope *Scope, kept sql.Source) sql.Source
}

// Behind holds, for each input with unread changes, the last run that was read.
type Behind map[hclspec.Address]state.RunID

// scopeKey returns the columns by which a refresh of the part is narrowed, which may be none.
func (t Table) scopeKey(part Part) []string {
	if !t.Incremental.UsesKey() {
		return nil
	}
	return part.IncrementalKey()
}
