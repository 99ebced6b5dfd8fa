package planner

import (
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/internal/identity"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/stage"
)

// A serving table whose tree does not fit into one stage keeps the others as hidden tables. Each is named by its owner
// and its content. So an edit keeps the stages that it leaves alone, and builds the others beside the old ones, which
// are dropped only once the owner reads the new ones.

// planStages cuts a table's tree, makes the last stage the table's own, and plans the others.
func (p *planning) planStages(t *table, c *Change) {
	if t.Nested != nil {
		t.Root = stage.Cut(t.Nested, func(tree *rel.Node) hclspec.Address { return p.planStage(t, c, tree) })
		t.IncrementalKey = t.Root.IncrementalKey.Names()
		c.IncrementalKey = t.IncrementalKey
		for _, node := range t.Nested.Walk() {
			if scan, ok := node.Operator.(*rel.Scan); ok && !slices.Contains(t.Upstream, scan.Table) {
				t.Upstream = append(t.Upstream, scan.Table)
			}
		}
	}
	c.Stages = append(c.Stages, p.obsoleteStages(t.Address)...)
}

// planStage adds one hidden table to its owner's change, unless that has an equal one, and returns its address.
func (p *planning) planStage(owner *table, change *Change, tree *rel.Node) hclspec.Address {
	t := &table{}
	t.Root = tree
	t.Columns = tree.Columns.Plain()
	t.Key = tree.Key.Names()
	t.IncrementalKey = tree.IncrementalKey.Names()
	t.Incremental = owner.Incremental
	formulas := identity.Tree(tree, p.lineageOf)
	t.Address = p.stageAddress(owner.Address, formulas.Content(t.Schema))
	if p.stages[t.Address] != nil {
		return t.Address
	}
	p.stages[t.Address] = t

	c := &Change{Address: t.Address, Action: None, Key: t.Key, IncrementalKey: t.IncrementalKey, Table: &t.Table}
	c.DependsOn = t.Reads()
	var work pendingWork
	if calendars := calendarsOf(tree); calendars != nil {
		work = p.planCalendar(t, owner, calendars[0])
		owner.Upstream = append(owner.Upstream, t.Address)
	} else {
		work = p.inputWork(t)
	}
	record, exists := p.state.Tables[t.Address]
	forced := p.drift(t.Address)
	if slices.Contains(p.request.Rebuild, owner.Address) {
		forced = "requested with -rebuild"
	}
	switch {
	case !exists:
		c.Action = Create
		work = pendingWork{} // It has no changes for its readers: they are built with it.
	case forced != "":
		c.Action = Rebuild
		c.Reason = forced
	case work.reason != "":
		c.Action = Refresh
		c.Behind = work.behind
	}
	t.lineage = formulas.Lineage(t.Schema, record.Lineage, p.state.LastRun+1, forced != "")
	t.advance(c.Action, work)
	c.Lineage = t.lineage
	c.Window = t.window(c.Action, work)
	change.Stages = append(change.Stages, c)
	return t.Address
}

// stageAddress returns that of the owner's stage with this content. A stage keeps its name when its owner moves.
func (p *planning) stageAddress(owner hclspec.Address, content string) hclspec.Address {
	for _, stored := range p.state.Stages(owner) {
		if strings.HasSuffix(stored.Name, "_"+content) {
			return stored
		}
	}
	for prefix := owner.Name; ; prefix += "_" {
		address := hclspec.Address{Layer: hclspec.LayerStage, Name: prefix + "_" + content}
		if _, taken := p.state.Tables[address]; !taken {
			return address
		}
	}
}

// obsoleteStages plans to drop the owner's stored stages that the plan has no use for.
func (p *planning) obsoleteStages(owner hclspec.Address) (changes []*Change) {
	for _, address := range p.state.Stages(owner) {
		if p.stages[address] == nil {
			changes = append(changes, &Change{Address: address, Action: Destroy})
		}
	}
	return changes
}

// replacedStage is empty unless a table reads a hidden one whose journal does not reach back to the table's rows.
func (p *planning) replacedStage(t *table) string {
	consumed := p.state.Tables[t.Address].Consumed
	for _, in := range t.Inputs() {
		if hidden := p.stages[in.Address]; hidden != nil && hidden.lineage.Rows.Since > consumed[in.Address] {
			return "one of its hidden stages is replaced"
		}
	}
	return ""
}
