package timeline

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/temporal"
)

// This file has what release 0.1.0 exported of its operators. Chronoform itself goes by Table.Tree.

// AddedKey returns what tells apart the rows that the step makes of one: the joined table's key columns that the
// condition does not fix; of a full join, all of them and the side.
//
// Deprecated: Read Table.Key.
func (s JoinStep) AddedKey() []*expr.Node {
	var added []*expr.Node
	for _, column := range (&Table{Joins: []JoinStep{s}}).JoinedRows().Key {
		if column.Table == s.Table.Alias {
			added = append(added, s.Table.Refs([]string{column.Name})...)
		} else {
			added = append(added, s.Side)
		}
	}
	return added
}

// SplitsByKey reports whether a full join's rows can be refreshed by key: if it comes first, and no other follows.
//
// Deprecated: Read Table.IncrementalKey.
func (t *Table) SplitsByKey() bool {
	isFull := func(s JoinStep) bool { return s.Type == hclspec.FullJoin }
	return len(t.Joins) > 0 && isFull(t.Joins[0]) && !slices.ContainsFunc(t.Joins[1:], isFull)
}

// ScopeOf returns the incremental key in terms of an input, other than a joined one, and what a row of that must meet
// to matter.
//
// Deprecated: Use Generator.Scope or Generator.Lookups.
func (t *Table) ScopeOf(input int) (key []*expr.Node, filter *expr.Node) {
	switch t.Operator {
	case hclspec.Union:
		return temporal.At(t.Branches[input].Values, temporal.Schema(t.Schema).Positions(t.Key)), nil
	case hclspec.Aggregate, hclspec.Top:
		for _, group := range t.GroupBy {
			key = append(key, group.Value)
		}
		return key, t.Where
	case hclspec.Join:
		return t.From.Refs(t.From.Key), nil
	}
	return t.From.Refs(t.From.Key), t.Where
}

// TotalOrder returns order_by, and then the input's key, which breaks ties.
//
// Deprecated: Use Generator.Lookups.
func (t *Table) TotalOrder() []Ordering {
	order := slices.Clone(t.OrderBy)
	for _, column := range t.From.Refs(t.From.Key) {
		order = append(order, Ordering{Value: column})
	}
	return order
}

// Sort writes the entry of an ORDER BY, given the SQL of its value.
//
// Deprecated: Use Generator.Lookups.
func (o Ordering) Sort(value string) string {
	if o.Descending {
		return value + " DESC NULLS LAST"
	}
	return value + " NULLS LAST"
}
