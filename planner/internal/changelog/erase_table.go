package changelog

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/temporal"
)

// erasedRows is the temporal.Part that gives the found keys' versions as an erasure leaves them. It needs only the
// stored ones, so the table can change in one transaction with its log, and is journaled as by any refresh.
type erasedRows struct{ Erasure }

// Table returns the staging table with a refresh that carries the erasure out. That must follow Find.
func (e Erasure) Table() temporal.Table {
	return temporal.Table{Schema: e.Fold.Schema, Incremental: hclspec.ByKeyAndTime, Method: erasedRows{e}}
}

// Build implements temporal.Method.
func (e erasedRows) Build(s *temporal.Script) sql.Source { return e.Fold.Build(s) }

// Parts implements temporal.Method.
func (e erasedRows) Parts() []temporal.Part { return []temporal.Part{e} }

// IncrementalKey implements temporal.Part.
func (e erasedRows) IncrementalKey() []string { return e.Fold.Key }

// Owns implements temporal.Part.
func (erasedRows) Owns() sql.Condition { return nil }

// Affected implements temporal.Part.
func (e erasedRows) Affected(*temporal.Script, temporal.Behind) sql.Query {
	key := e.Fold.KeyIdents()
	return sql.Select{
		Columns: sql.List{key, sql.As(sql.Min(temporal.From), temporal.Cut)},
		From:    e.timeline(),
		Where:   isFound(joined(inTimeline(e.logKey()))),
		GroupBy: key,
	}
}

// Recompute implements temporal.Part. Each key is cut at its first start, so none of its rows is kept.
func (e erasedRows) Recompute(s *temporal.Script, scope *temporal.Scope, kept sql.Source) sql.Source {
	f := e.Fold
	if e.Columns == nil {
		return kept
	}
	values := f.Idents().Of(sql.Row).Values()
	for i, column := range f.Columns {
		if slices.Contains(e.Columns, column.Name) {
			values[i] = sql.NullOf(column.Type)
		}
	}
	key, next := f.KeyIdents().Of(sql.Row), sql.Plain("_cf_next")
	byKey := sql.Window{PartitionBy: key, OrderBy: temporal.From}
	blanked := s.Store(temporal.Read, "blanked", sql.Select{
		Columns: sql.List{values.As(f.Idents()), temporal.Period, sql.As(byKey.Lead(temporal.From), next)},
		From:    e.timeline(),
		Joins:   []sql.Join{{Table: scope.Table, Alias: temporal.ScopeAlias, On: scope.Narrow(key.Values()).Matches}},
	})
	return f.versions(sql.UnionAll{
		sql.Select{Columns: sql.List{f.Idents(), sql.As(sql.True, exists), temporal.From}, From: blanked},
		sql.Select{
			Columns: sql.List{f.Idents(), sql.False, temporal.To},
			From:    blanked,
			Where:   sql.And{sql.Lt(temporal.To, temporal.Forever), sql.IsDistinct(next, temporal.To)},
		},
	})
}
