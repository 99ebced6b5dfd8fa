package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// pendingWork is what a table will have to take in: its backlog, and what this run adds to that.
type pendingWork struct {
	span   state.Span
	behind timeline.Behind
	// reason tells why it needs a refresh. It is empty if it needs none.
	reason string
}

// restates reports whether the work reaches into time that was complete.
func (w pendingWork) restates(completeThrough time.Time) bool {
	return !w.span.Empty() && !completeThrough.IsZero() && !w.span.From.After(completeThrough)
}

// logWork returns a staging table's work, and describes its log's part in the change.
func (p *planning) logWork(s *hclspec.Staging, t *table, c *Change) pendingWork {
	p.checkLog(s)
	log := p.state.Logs[t.Address]
	if purged := slices.DeleteFunc(log.Names(), s.Includes); len(purged) > 0 {
		c.Loss = fmt.Sprintf("every value of %s is purged from the log's %s",
			diag.Quoted(purged), diag.Count(log.Entries, "change"))
	}
	granularity := p.config.Settings.Granularity
	ticks := func(span state.Span) state.Span {
		return state.Span{From: granularity.Ceil(span.From), To: granularity.Ceil(span.To)}
	}
	consumed := p.state.Tables[t.Address].Consumed[t.Address]
	unfolded := log.Unfolded.After(consumed).Total()
	pending, _ := p.pendingChanges(s)
	c.Pending = unfolded.Entries + pending.Changes
	c.Intake = pending.Intake
	c.Notes = pending.Remarks
	p.describeImport(t, c)
	t.history = ticks(t.log.History().Union(pending.Expected))
	if s.Backdate || t.log.Import != nil && t.log.Import.Backdated {
		t.history.From = timeline.Beginning
	}

	work := pendingWork{
		span:   ticks(unfolded.Span.Union(pending.Shape.Span).Union(pending.Expected)),
		behind: timeline.Behind{t.Address: consumed},
	}
	switch {
	case len(pending.Files) > 0:
		work.reason = fmt.Sprintf("%s has %s", s.Source.Address, diag.Count(len(pending.Files), "new file"))
	case pending.Method == state.FromStream:
		work.reason = fmt.Sprintf("%s has new changes", s.Source.Address)
	case pending.Method != "":
		work.reason = fmt.Sprintf("it is compared with a new snapshot of %s", s.Source.Address)
	case len(t.Backlog(p.state, granularity).Behind) > 0:
		work.reason = "its log has changes from an earlier run"
	}
	return work
}

// checkLog makes sure that a staging table's log is in the warehouse as it was left, or that its name is free.
func (p *planning) checkLog(s *hclspec.Staging) {
	relation := p.layout.Log(s.Address())
	log, logged := p.state.Logs[s.Address()]
	if !logged {
		p.checkNamesFree(p.graph.index[s.Address()], relation)
		return
	}
	if !p.state.Has(relation) {
		p.errorf(s.DeclRange, "Change log is missing", "%s is not in the warehouse, and it is the only data that "+
			"cannot be recomputed. Restore it from a backup. To start over without that history, destroy %s with a "+
			"removed block first.%s", relation, s.Address(), ifInterrupted(p.state))
		return
	}
	if lack := p.state.Lacks(relation, timeline.LogColumns(log.Shape)); lack != "" {
		p.errorf(s.DeclRange, "Change log was altered", "%s, and the log is the only data that cannot be recomputed. "+
			"Undo that, or restore it from a backup.%s", lack, ifInterrupted(p.state))
	}
}

// inputWork returns the work of a serving table or of a hidden one.
func (p *planning) inputWork(t *table) pendingWork {
	record := p.state.Tables[t.Address]
	backlog := t.Backlog(p.state, p.config.Settings.Granularity)
	work := pendingWork{behind: timeline.Behind{}}
	var changed []string
	isNewDay := false
	for _, address := range t.Reads() {
		input := p.table(address)
		t.history = t.history.Union(input.history)
		if !input.advances && backlog.Unread[address] == nil {
			continue
		}
		for _, cut := range backlog.Unread[address] {
			through := slices.MaxFunc([]time.Time{cut.From, input.history.To}, time.Time.Compare)
			work.span = work.span.Union(state.Span{From: cut.From, To: through})
		}
		work.span = work.span.Union(input.incoming)
		work.behind[address] = record.Consumed[address]
		isNewDay = isNewDay || input.Calendar != nil
		if address.Layer != hclspec.LayerStage {
			changed = append(changed, address.String())
		}
	}
	if slices.ContainsFunc(t.Tree().Walk(), hasRowWithoutInput) {
		t.history.From = timeline.Beginning
	}
	switch last := len(changed) - 1; {
	case last > 0:
		work.reason = strings.Join(changed[:last], ", ") + " and " + changed[last] + " have new changes"
	case last == 0:
		work.reason = changed[0] + " has new changes"
	case isNewDay:
		work.reason = newDay
	case len(work.behind) > 0:
		work.reason = "one of its stages has new changes"
	case !backlog.CompleteThrough.Equal(record.CompleteThrough):
		work.reason = "its inputs are complete through a later time"
	}
	if isNewDay && changed != nil {
		work.reason += ", and " + newDay
	}
	return work
}

func hasRowWithoutInput(node *rel.Node) bool {
	aggregate, ok := node.Operator.(*rel.Aggregate)
	_, isScan := node.Operator.(*rel.Scan)
	return ok && len(aggregate.Groups) == 0 || len(node.Inputs) == 0 && !isScan
}
