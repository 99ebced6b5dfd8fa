package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/bind"
	"github.com/chronoform/chronoform/planner/internal/identity"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// lineage works out a table's fingerprints. Afresh means that its stored rows cannot be trusted, nor what was made of
// them.
func (p *planning) lineage(t *table, afresh bool) state.Lineage {
	applied := p.state.Tables[t.Address]
	lineageOf := func(formulas identity.Formulas) state.Lineage {
		return formulas.Lineage(t.Schema, applied.Lineage, p.state.LastRun+1, afresh)
	}
	switch {
	case t.Fold != nil:
		return lineageOf(identity.Staging(&t.Table, identity.Log{
			Granularity:   p.config.Settings.Granularity,
			Shape:         t.log.Shape,
			Import:        importFormula(t.log.Import),
			Purged:        p.state.Logs[t.Address].Purged,
			Backdate:      t.block.Backdate,
			LateFirstLoad: p.readsFiles(t.block),
		}))
	case t.Nested != nil:
		return lineageOf(identity.Tree(t.Nested, p.lineageOf))
	}
	current := lineageOf(identity.Block(&t.Table, identity.Current, p.lineageOf))
	if len(bind.BareReads(&t.Table, t.Expressions()...)) == 0 {
		return current
	}
	// Fingerprints that leave bare names out stand until something may have changed behind the names.
	released := lineageOf(identity.Block(&t.Table, identity.V1, p.lineageOf))
	if !t.isAppliedAs(released, applied) {
		return current
	}
	t.correction = p.staleBareName(t, released, current)
	if t.correction != "" {
		return current
	}
	return released
}

func (p *planning) lineageOf(address hclspec.Address) state.Lineage { return p.table(address).lineage }

// staleBareName tells why a table whose recorded fingerprints leave out its bare names may have missed a change of what
// they stand for. It is empty if nothing that they read has been rebuilt since those fingerprints were made.
func (p *planning) staleBareName(t *table, recorded, current state.Lineage) string {
	since := p.state.LastRun + 1
	if recorded.Rows != current.Rows {
		since = recorded.Rows.Since
	}
	for name, fingerprint := range recorded.Columns {
		if fingerprint != current.Columns[name] {
			since = min(since, fingerprint.Since)
		}
	}
	for _, read := range bind.BareReads(&t.Table, t.Expressions()...) {
		if p.state.Tables[read.From].Built > since || p.tables[read.From].action.Builds() {
			return fmt.Sprintf("its sql() names %s without ${}, which release 0.1.0 did not follow through a rebuild "+
				"of %s", read.Name, read.From)
		}
	}
	return ""
}

// isApplied reports whether the stored rows are what the definition asks for.
func (t *table) isApplied(applied state.Table) bool { return t.isAppliedAs(t.lineage, applied) }

func (t *table) isAppliedAs(lineage state.Lineage, applied state.Table) bool {
	sameFingerprints := lineage.Rows == applied.Lineage.Rows && maps.Equal(lineage.Columns, applied.Lineage.Columns)
	sameNames := slices.Equal(t.Names(), timeline.Schema{Columns: applied.Columns}.Names())
	showAlike := func(a, b expr.Column) bool { return a.Hidden == b.Hidden }
	sameView := slices.EqualFunc(t.Columns, applied.Columns, showAlike)
	return sameFingerprints && sameNames && sameView && slices.Equal(t.Key, applied.Key)
}

// inheritedChange tells which of the things that a table reads has got another fingerprint since the table was built.
func (p *planning) inheritedChange(t *table, applied state.Table) string {
	if t.Fold != nil {
		return ""
	}
	tree := t.Nested
	if tree == nil {
		tree = t.Tree()
	}
	needed, bareReads := tree.Needed(), bind.BareReads(&t.Table, t.Expressions()...)
	for _, node := range tree.Walk() {
		scan, isScan := node.Operator.(*rel.Scan)
		if !isScan {
			continue
		}
		read := needed[node].Names()
		for _, bare := range bareReads {
			if bare.From == scan.Table {
				read = append(read, bare.Value.Text)
			}
		}
		if reason := p.changeOf(scan.Table, read, applied.Consumed[scan.Table]); reason != "" {
			return reason
		}
	}
	return ""
}

// changeOf tells how an input's rows, or these of its columns, have got another fingerprint after a run.
func (p *planning) changeOf(address hclspec.Address, columns []string, after state.RunID) string {
	input := p.tables[address]
	rebuilt := fmt.Sprintf("%s is rebuilt", address)
	if !input.action.Builds() {
		rebuilt = fmt.Sprintf("%s was rebuilt in an earlier run", address)
	}
	if input.lineage.Rows.Since > after {
		return rebuilt
	}
	for _, name := range columns {
		if input.lineage.Columns[name].Since > after {
			return rebuilt + ", with another " + name
		}
	}
	return ""
}
