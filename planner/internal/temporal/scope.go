package temporal

import (
	"time"

	sql "github.com/chronoform/chronoform/internal/sqltree"
)

const (
	// scopeName is that of the temporary tables that hold each part's scope.
	scopeName = "scope"
	// ScopeAlias is what a statement calls the table that narrows its rows.
	ScopeAlias = "s"
)

// FindScope adds the steps that find the keys and the time that the unread changes affect. The query that it returns
// gives the number of keys in scope, and the earliest cut, which is NULL if there is nothing to do.
func (t Table) FindScope(s *Script, behind Behind) sql.Query {
	keys := sql.Int(0)
	var cuts sql.UnionAll
	for _, part := range t.Method.Parts() {
		table := s.Store(Seek, scopeName, part.Affected(s, behind))
		cuts = append(cuts, sql.Select{Columns: Cut, From: table})
		if len(t.scopeKey(part)) > 0 {
			keys = sql.CountAll
		}
	}
	return sql.Select{Columns: sql.List{keys, sql.Min(Cut)}, From: cuts}
}

// Scope is what a refresh recomputes of one part. A full build has a nil Scope.
type Scope struct {
	// Earliest is the least cut. As a literal it lets the warehouse skip old rows.
	Earliest time.Time
	// Table is what FindScope has stored.
	Table sql.Source
	// key is empty if all keys are in scope.
	key Schema
	// stored has the part's stored rows that end at their Cut or later.
	stored sql.Source
	// behind is empty unless the inputs' journals have all that has changed since those rows were computed.
	behind Behind
}

// scopeOf returns the scope that FindScope has stored for the part at a position.
func (t Table) scopeOf(position int, part Part, earliest time.Time) *Scope {
	return &Scope{
		Earliest: earliest,
		Table:    temporary(scopeName, position+1),
		key:      Schema{Columns: t.Pick(t.scopeKey(part))},
	}
}

// Narrowing limits a table's rows to those that match a row of another table, from that row's Cut on. The zero value
// limits nothing.
type Narrowing struct {
	// To is the other table, and Matches calls it ScopeAlias.
	To      sql.Source
	Matches sql.And
}

// Narrow limits a table to the keys in scope, given its values for the incremental key.
func (s *Scope) Narrow(key sql.Values) Narrowing {
	if s == nil || len(s.key.Columns) == 0 {
		return Narrowing{}
	}
	return Narrowing{To: s.Table, Matches: sql.Same(s.key.Columns, key, s.key.Idents().Of(ScopeAlias))}
}

// comparison is sql.Gt or sql.Ge.
type comparison func(a, b sql.Value) sql.Condition

// rows selects the narrowed rows of a table whose end compares with their cut as asked, and returns each row's cut.
// The caller adds the columns.
func (s *Scope) rows(table sql.Source, n Narrowing, ends comparison, filter sql.Condition) (sql.Select, sql.Value) {
	end, earliest := To.Of(sql.Row), sql.Instant(s.Earliest)
	query := sql.Select{From: table, Where: sql.And{ends(end, earliest), filter}}
	if n.To == nil {
		return query, earliest
	}
	cut := Cut.Of(ScopeAlias)
	query.Joins = []sql.Join{{Table: n.To, Alias: ScopeAlias, On: sql.And{n.Matches, ends(end, cut)}}}
	return query, cut
}
