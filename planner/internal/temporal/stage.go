package temporal

import (
	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// operator is the history of one rel.Operator, with the filters and projections around it.
type operator interface {
	// inputs lists the stored tables that it reads, from left to right.
	inputs() []input
	// history returns the output's rows with their periods. Rows that touch may still be equal.
	history(p pass) sql.Source
	// canonical reports whether a full build needs no coalescing, since each cut in a timeline comes from a change that
	// the output shows. That spares two sorts of the table.
	canonical() bool
	// scope returns the values of the incremental key, each with its Cut, that the changes of an input can affect.
	scope(s *Script, input int, changed changes) sql.Select
	// indexes lists the ways in which a refresh by key finds an input's rows.
	indexes(input int) []index
	// lookups tells how to find the inputs' rows that decide a key's row, or that it has none.
	lookups(key Row, find Finder) ([]Lookup, error)
}

func newOperator(node *rel.Node, out output) operator {
	switch operator := node.Operator.(type) {
	case *rel.Scan:
		return newSelection(newInput(node), out)
	case *rel.Join:
		return newJoin(node, out)
	case *rel.Aggregate:
		return newAggregate(operator, newInput(node.Inputs[0]), out)
	case *rel.Top:
		return newTop(operator, newInput(node.Inputs[0]), out)
	case *rel.OrderedAggregate:
		return newOrderedAggregate(operator, newInput(node.Inputs[0]), out)
	case *rel.Limit:
		return newLimit(operator, newInput(node.Inputs[0]), out)
	case *rel.Window:
		return newWindow(operator, newInput(node.Inputs[0]), out)
	case *rel.Constants:
		return newConstants(operator, out)
	case *rel.Series:
		return newSeries(operator, out)
	case *rel.Versions:
		return newVersions(operator, newInput(node.Inputs[0]), out)
	case *rel.Calendar:
		return calendar{operator: operator, out: out}
	case *rel.Union:
		return newUnion(operator, node.Inputs, out)
	}
	panic("operator " + node.Operator.Name() + " has no history")
}

// Stage is the Method of a table that is computed from other tables. It is also its own Part, unless it has several.
type Stage struct {
	operator operator
	out      output
	mode     hclspec.Incremental
	tree     *rel.Node
	owns     sql.Condition
}

// NewStage returns the stage that stores a tree's columns, in their order, as a table. The tree must fit into one
// stage, as those of stage.Cut do.
func NewStage(table Schema, incrementalKey []string, mode hclspec.Incremental, tree *rel.Node) *Stage {
	m, below := fuse(tree)
	out := output{
		Schema:         table,
		values:         m.expandAll(tree.Columns.Refs()),
		conditions:     m.conditions,
		incrementalKey: incrementalKey,
		promisesKey:    m.promisesKey,
	}
	return &Stage{operator: newOperator(below, out), out: out, mode: mode, tree: tree}
}

// Table returns the stage's table.
func (st *Stage) Table() Table { return Table{Schema: st.out.Schema, Incremental: st.mode, Method: st} }

// Build implements Method.
func (st *Stage) Build(s *Script) sql.Source {
	if operator, ok := st.operator.(snapshotter); ok && !st.out.promisesKey {
		if plain := operator.snapshot(s); plain != nil {
			return s.Shortcut(otherPeriods(s, st.operator.inputs()), plain, func() sql.Source { return st.build(s) })
		}
	}
	return st.build(s)
}

// build is Build for inputs with any periods.
func (st *Stage) build(s *Script) sql.Source {
	rows := st.checked(pass{Script: s, probes: true})
	if st.operator.canonical() && !st.out.promisesKey {
		return rows
	}
	return st.out.coalesce(rows)
}

// Over returns the stage's rows over excerpts of its inputs. It adds no step, and so checks no key. Rows that touch
// may still be equal.
func (st *Stage) Over(s *Script, excerpt Excerpt) sql.Source {
	return st.operator.history(pass{Script: s, excerpt: excerpt})
}

// CanonicalOver is Over with the rows coalesced.
func (st *Stage) CanonicalOver(s *Script, excerpt Excerpt) sql.Source {
	return st.out.coalesce(st.Over(s, excerpt))
}

func (st *Stage) checked(p pass) sql.Source {
	rows := st.operator.history(p)
	if st.out.promisesKey {
		return st.out.guardUniqueKey(p.Script, rows)
	}
	return rows
}

func (st *Stage) keyed() bool { return st.mode.UsesKey() && len(st.out.incrementalKey) > 0 }

// splitter is an operator whose rows may be refreshed by more than one key.
type splitter interface {
	// split returns the stages, without their mode and tree, that each give a share of the rows; or nil.
	split() []*Stage
}

func (st *Stage) shares() []*Stage {
	var shares []*Stage
	if operator, ok := st.operator.(splitter); ok && st.keyed() {
		shares = operator.split()
	}
	if shares == nil {
		return []*Stage{st}
	}
	for _, share := range shares {
		share.mode = st.mode
		share.tree = st.tree
	}
	return shares
}

// Parts implements Method.
func (st *Stage) Parts() []Part {
	var parts []Part
	for _, share := range st.shares() {
		parts = append(parts, share)
	}
	return parts
}

// IncrementalKey implements Part.
func (st *Stage) IncrementalKey() []string { return st.out.incrementalKey }

// Owns implements Part.
func (st *Stage) Owns() sql.Condition { return st.owns }

// Affected implements Part.
func (st *Stage) Affected(s *Script, behind Behind) sql.Query {
	var affected sql.UnionAll
	for i, in := range st.operator.inputs() {
		changed, isBehind := st.changesOf(s, in, behind)
		if !isBehind {
			continue
		}
		if st.keyed() {
			affected = append(affected, st.operator.scope(s, i, changed))
		} else {
			affected = append(affected, sql.Select{Columns: Cut, From: changed.edges()})
		}
	}
	var key sql.Columns
	if st.keyed() {
		key = sql.Idents(st.out.incrementalKey)
	}
	cut := sql.Min(Cut)
	if !st.mode.UsesTime() {
		cut = sql.Min(Beginning)
	}
	return sql.Select{Columns: sql.List{key, sql.As(cut, Cut)}, From: sql.Named("affected", affected), GroupBy: key}
}

// changesOf returns the unread changes of an input, if it has any.
func (st *Stage) changesOf(s *Script, in input, behind Behind) (changes, bool) {
	consumed, isBehind := behind[in.scan.Table]
	return changes{
		journal:  journalOf(s.Layout, in.scan.Table),
		columns:  sql.Idents(st.dependsOn(in.scan).Names()),
		consumed: consumed,
	}, isBehind
}

// dependsOn returns the key of a stored input, and the other columns whose changes can reach the stage's rows.
func (st *Stage) dependsOn(scan *rel.Scan) rel.Columns {
	if v, isVersions := st.operator.(versions); isVersions && !v.operator.Dimension {
		return scan.Columns // A change of any column starts a version.
	}
	columns := scan.KeyColumns()
	for node, needed := range st.tree.Needed() {
		if node.Operator == rel.Operator(scan) {
			columns = append(columns, needed...)
		}
	}
	return scan.Columns.Among(columns)
}

// adjuster is an operator that can get its new rows from the stored ones and the changes of its one input.
type adjuster interface {
	// adjusted is history for a refresh.
	adjusted(p pass, changed changes) sql.Source
}

// Recompute implements Part.
func (st *Stage) Recompute(s *Script, scope *Scope, kept sql.Source) sql.Source {
	version := sql.List{st.out.Idents(), Period}
	return st.out.coalesce(sql.Named("spliced", sql.UnionAll{
		sql.Select{Columns: version, From: kept},
		sql.Select{Columns: version, From: st.refreshed(pass{Script: s, scope: scope, probes: true})},
	}))
}

// refreshed returns the rows in scope from their cuts on. A table that is told to recompute more than it must is not
// adjusted, and neither is one whose key must be checked.
func (st *Stage) refreshed(p pass) sql.Source {
	operator, adjusts := st.operator.(adjuster)
	if adjusts && st.mode == hclspec.ByKeyAndTime && !st.out.promisesKey {
		if changed, isBehind := st.changesOf(p.Script, st.operator.inputs()[0], p.scope.behind); isBehind {
			return operator.adjusted(p, changed)
		}
	}
	return st.checked(p)
}
