package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// scopeTable holds the affected values of the incremental key, each with its _cf_cut: the earliest
// instant from which its timeline may differ.
const scopeTable = "cf_scope"

// Scope finds what a refresh must recompute.
type Scope struct {
	Steps []Step
	// Summary returns the number of keys in scope and the earliest cut, which is NULL if there is nothing to do.
	Summary string
}

// Behind holds, for each input with unread changes, the last run that was read.
type Behind map[hclspec.Address]state.RunID

// Scope writes the SQL that finds the keys and the time that the unread changes affect.
func (g Generator) Scope(t *Table, behind Behind) Scope {
	b := g.builder(t)
	if t.Fold != nil {
		b.guardKeySpellings()
		b.scopeFold(behind[t.Address])
	} else {
		for _, p := range t.parts() {
			b.table, b.scopeTable = p.Table, p.scopeTable
			b.scopeServing(behind)
		}
	}
	keys := "0"
	if t.keyed() {
		keys = "COUNT(*)"
	}
	cuts := each(t.parts(), func(_ int, p part) string { return "SELECT _cf_cut FROM " + p.scopeTable })
	return Scope{Steps: b.steps, Summary: "SELECT " + keys + ", MIN(_cf_cut) FROM (" + strings.Join(cuts, " UNION ALL ") + ") r"}
}

func (b *builder) scopeServing(behind Behind) {
	t := b.table
	var key fields
	if t.keyed() {
		key = b.idents(t.IncrementalKey)
	}
	var parts string
	for i, in := range t.Inputs() {
		consumed, isBehind := behind[in.Address]
		if !isBehind {
			continue
		}
		part := b.changes(in, consumed)
		switch {
		case !t.keyed():
			part = fmt.Sprintf("SELECT _cf_cut FROM %s r", part)
		case i > 0 && t.Operator == hclspec.Join:
			part = fmt.Sprintf("SELECT %s FROM %s r", b.joinNames(t.From.Refs(t.From.Key)).as(key).plus("_cf_cut"), b.mapBack(i, part, consumed))
		default:
			values, filter := t.ScopeOf(i)
			part = fmt.Sprintf("SELECT %s FROM %s r%s", b.compile(values...).as(key).plus("_cf_cut"), part, where(b.compile(filter)...))
		}
		if parts != "" {
			parts += "\nUNION ALL "
		}
		parts += part
	}
	cut := "MIN(_cf_cut)"
	if !t.Incremental.UsesTime() {
		cut = "MIN(" + beginning + ")"
	}
	b.store(Lookup, strings.TrimPrefix(b.scopeTable, "cf_"), "SELECT %s FROM %s r %s", key.plus(cut+" AS _cf_cut"), b.with("affected", "%s", parts), clause("GROUP BY", key))
}

// ScopeOf returns the incremental key in terms of an input, other than a joined one, and what a row of that must meet to matter.
func (t *Table) ScopeOf(input int) (key []*expr.Node, filter *expr.Node) {
	switch t.Operator {
	case hclspec.Union:
		return t.pick(t.Branches[input].Values, t.Key), nil
	case hclspec.Aggregate, hclspec.Top:
		for _, group := range t.GroupBy {
			key = append(key, group.Value)
		}
		return key, t.Where
	case hclspec.Join:
		return t.From.Refs(t.From.Key), nil
	default:
		return t.From.Refs(t.From.Key), t.Where
	}
}

// scope limits what a refresh reads.
type scope struct {
	// earliest is the least cut. As a literal it lets the warehouse skip old partitions.
	earliest time.Time
}

// narrowing limits a table's rows to those that match a row of another relation, from its _cf_cut on.
// The zero narrowing limits nothing.
type narrowing struct {
	relation string
	// matches compare the table, as r, with the relation, as s.
	matches fields
}

// scoped narrows a table to the keys in scope, given its expressions for the incremental key.
func (b *builder) scoped(key []*expr.Node) narrowing { return b.scopedBy(b.compile(key...)) }

func (b *builder) scopedBy(key fields) narrowing {
	t := b.table
	if b.scope == nil || !t.keyed() {
		return narrowing{}
	}
	return narrowing{b.scopeTable, b.same(t.Pick(t.IncrementalKey), key, b.idents(t.IncrementalKey).of("s"))}
}

// narrow returns the FROM and WHERE clauses for the rows of a table whose end compares with the cut
// as op says, and the SQL of each row's cut.
func (b *builder) narrow(address hclspec.Address, n narrowing, op string, filter fields) (clauses, cut string) {
	clauses, cut = "FROM "+b.Quote(b.Timeline(address))+" r", dialect.Timestamp(b.scope.earliest)
	filter = slices.Concat(fields{"r." + to + " " + op + " " + cut}, filter)
	if n.relation != "" {
		cut = "s._cf_cut"
		clauses += "\nJOIN " + n.relation + " s ON " + all(n.matches.plus("r."+to+" "+op+" "+cut)...)
	}
	return clauses + where(filter...), cut
}

// read returns an input's rows that pass the filter: in a refresh only those in scope, clipped to their cut.
func (b *builder) read(in Input, values, filter fields, n narrowing) string {
	if b.scope == nil {
		return fmt.Sprintf("(SELECT %s FROM %s r%s)", values.plus("r."+from, "r."+to), cmp.Or(b.excerpts[in.Alias], b.Quote(b.Timeline(in.Address))), where(filter...))
	}
	clauses, cut := b.narrow(in.Address, n, ">", filter)
	return b.store(Read, "input", "SELECT %s\n%s", values.plus(later("r."+from, cut)+" AS "+from, "r."+to), clauses)
}
