package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// decide plans one table, after those that it reads.
func (p *planning) decide(node *Node) *Change {
	t := p.tables[node.Address]
	c := &Change{
		Address:        node.Address,
		Action:         None,
		DependsOn:      node.Inputs,
		After:          node.After,
		Key:            t.Key,
		IncrementalKey: t.IncrementalKey,
	}
	c.Error = p.findStopReason(node, t)
	if t.stopReason != "" {
		c.Reason = t.stopReason
		c.Blocked = t.blocked
		return c
	}
	var work pendingWork
	if t.Untyped {
		p.decideUnseen(node, t, c)
	} else {
		work = p.decideTyped(node, t, c)
	}
	if p.selected[t.Address] {
		t.advance(c.Action, work)
		return c
	}
	t.action = None
	if c.Action.Builds() {
		t.stopReason = fmt.Sprintf("waits for %s, which needs a build that no -target covers", t.Address)
	}
	return c
}

// advance records what this run does to the table, for its readers.
func (t *table) advance(action Action, work pendingWork) {
	t.action = action
	t.advances = work.reason != ""
	t.incoming = work.span
}

func (p *planning) decideTyped(node *Node, t *table, c *Change) pendingWork {
	c.Table = &t.Table
	var work pendingWork
	if node.Staging != nil {
		c.Definition = p.stagingSettings(t)
		work = p.logWork(node.Staging, t, c)
	} else {
		c.Definition = servingSettings(c.Table, node.Serving)
		p.planStages(t, c)
		work = p.inputWork(t)
	}
	t.ColumnDescriptions = node.columnDescriptions().Texts
	c.Definition = append(c.Definition, descriptionSettings(node)...)
	c.Attributes = p.attributes(t)
	c.Attributes.ColumnDescriptions = t.ColumnDescriptions
	p.noteCalendar(t, c)
	applied, exists := p.state.Tables[node.Address]
	if exists {
		c.Edits = edits(applied, c.Definition, t.Columns)
		c.EditedChecks = editedChecks(applied, t.Checks)
	}
	checksAreDue := p.dateChecks(t, c)
	if exists && node.Staging != nil {
		c.Edits = p.withQueryEdit(node.Staging, c.Edits)
	} else if exists {
		c.Edits = p.withWrittenQueries(t, c.Edits)
	}
	c.Notes = slices.Concat(c.Notes, normalizationNotes(c.Edits))
	if slices.Contains(p.request.Adopt, c.Address) {
		c.AdoptsLog = true
		c.Loss = cmp.Or(c.Loss, "all history that was deleted from its log")
	}
	forced := cmp.Or(p.forcedRebuild(node, c), p.importReason(t))
	t.lineage = p.lineage(t, forced != "")
	c.Lineage = t.lineage

	switch {
	case !exists:
		p.create(node, c)
	case !t.isApplied(applied) || p.replacedStage(t) != "":
		c.Action = Rebuild
		c.Restates = true
		c.Reason = cmp.Or(forced, editedSettings(c.Edits), p.inheritedChange(t, applied), t.correction,
			p.replacedStage(t), "its definition has changed")
	case work.reason != "":
		c.Action = Refresh
		c.Reason = work.reason
		c.Behind = work.behind
		c.Restates = work.restates(applied.CompleteThrough)
	case len(c.Edits) > 0:
		c.Action = Alter
		c.Reason = "settings changed; the rows stay"
	case checksAreDue:
		c.Action = Refresh
		c.Reason = newDay + ", and its checks read today()"
	case p.state.Logs[t.Address].Released:
		c.Action = Alter
		c.Reason = "declared again after it was removed"
	case p.request.Offline:
		c.Reason = "its definition is applied"
	default:
		c.Reason = "up to date"
	}
	c.Text = p.newText(t.Address) // Even one that means the same today: a source's next column can tell them apart.
	c.Window = t.window(c.Action, work)
	if c.Action.Builds() {
		c.Notes = slices.Concat(c.Notes, buildNotes(t), stageNotes(c), p.dailyNotes(t))
	}
	if c.Action == Rebuild && t.Operator == hclspec.Versions && t.lineage.Rows != applied.Lineage.Rows {
		c.Notes = append(c.Notes, "A version that now starts at another instant gets another version_id.")
	}
	return work
}

// forcedRebuild tells why a table's stored rows cannot be trusted, nor what was made of them. It is empty if they can.
func (p *planning) forcedRebuild(node *Node, c *Change) string {
	erased := p.state.Logs[c.Address].Erased
	switch {
	case c.AdoptsLog:
		return "requested with -adopt"
	case slices.Contains(p.request.Rebuild, c.Address):
		return "requested with -rebuild"
	case p.misdated(node):
		return "a wrong clock at its source has dated rows in the future"
	case erased != nil && erased.Unspliced > p.state.Tables[c.Address].Built:
		return "history was erased from its log"
	}
	reason := p.drift(c.Address)
	for _, stage := range c.Stages {
		if stage.Action == Rebuild {
			reason = cmp.Or(reason, stage.Reason)
		}
	}
	return reason
}

// drift tells how a table in the warehouse differs from its record. It is empty if it does not, or has none.
func (p *planning) drift(address hclspec.Address) string {
	record, exists := p.state.Tables[address]
	if !exists {
		return ""
	}
	return timeline.Drift(p.layout, p.state, address, record.Columns)
}

// window estimates the time that an action touches.
func (t *table) window(action Action, work pendingWork) state.Span {
	switch {
	case action.Builds(), action == Refresh && !t.Incremental.UsesTime():
		return t.history
	case action == Refresh && !work.span.Empty():
		return state.Span{From: work.span.From, To: t.history.Union(work.span).To}
	}
	return state.Span{}
}

func (p *planning) create(node *Node, c *Change) {
	c.Action = Create
	c.Reason = "new table"
	p.checkNamesFree(node, p.layout.Timeline(c.Address), p.layout.Current(c.Address), p.layout.Changes(c.Address))
}

// decideUnseen plans a table whose columns depend on a source that was not contacted.
func (p *planning) decideUnseen(node *Node, t *table, c *Change) {
	c.Unknown = true
	if t.Incomplete {
		c.Key = nil
		c.IncrementalKey = nil
	} else {
		t.lineage = p.lineage(t, false)
	}
	if node.presumed() {
		c.Notes = []string{"No block declares it, so the apply fails unless a source discovers it."}
	}
	switch {
	case node.Serving != nil:
		c.Definition = servingSettings(&t.Table, node.Serving)
	case t.Incomplete: // The block may still name the key.
		c.Key = t.Key
		c.IncrementalKey = t.Key
		if node.Staging.Import != nil {
			c.Definition = slices.Concat(p.state.Tables[node.Address].Definition, importSettings(node.Staging.Import))
		}
	default:
		c.Definition = p.stagingSettings(t)
		p.logWork(node.Staging, t, c)
	}
	isDescription := func(s state.Setting) bool { return strings.HasPrefix(s.Name, descriptionPrefix) }
	c.Definition = append(slices.DeleteFunc(c.Definition, isDescription), descriptionSettings(node)...)
	applied, exists := p.state.Tables[node.Address]
	if !exists {
		p.create(node, c)
		return
	}
	c.Edits = edits(applied, c.Definition, t.Columns)
	if node.Serving != nil {
		c.Edits = p.withWrittenQueries(t, c.Edits)
	}
	if t.Incomplete { // What seems to be gone may only be unknown.
		c.Edits = slices.DeleteFunc(c.Edits, func(e Edit) bool {
			return e.New == "" && strings.HasPrefix(e.Name, "column") || e.Name == "key"
		})
	}
	c.Action = Rebuild
	c.Restates = true
	c.Reason = cmp.Or(editedSettings(c.Edits), "it reads a table whose columns are known after apply")
}

// checkNamesFree keeps an apply from replacing what it did not create.
func (p *planning) checkNamesFree(node *Node, relations ...state.Relation) {
	for _, relation := range relations {
		if p.state.Has(relation) && p.selected[node.Address] {
			p.errorf(node.declRange(), "Name taken in the warehouse", nameTaken, relation, node.Address)
		}
	}
}

const nameTaken = "%s exists, and is not managed under this name. Rename or drop it, or give %s another name."

// buildNotes tells what a reviewer could not guess from the definition.
func buildNotes(t *table) (notes []string) {
	for _, column := range t.Columns {
		if note := t.Notes[column.Name]; note != "" && t.Fold != nil {
			notes = append(notes, note)
		}
	}
	notes = append(notes, t.Remarks...)
	for _, call := range expr.Collect((*expr.Node).IsAggregate, append(slices.Clone(t.Values), t.Having)...) {
		if (call.Op == expr.OpSum || call.Op == expr.OpAvg) && call.Args[0].Type.Kind == datatype.Double {
			notes = append(notes,
				fmt.Sprintf("%s adds its doubles at %d decimal places.", call, timeline.DoubleSumScale))
		}
	}
	return notes
}
