package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// backlog is what a table has yet to take in from its inputs.
type backlog struct {
	span    state.Span
	behind  timeline.Behind
	refresh string // The reason for a refresh, if there is one.
}

func (p *planning) logBacklog(s *hclspec.Staging, t *table, c *Change) backlog {
	log, logged := p.state.Logs[t.Address]
	if !logged {
		p.checkNamesFree(p.graph.index[t.Address], p.layout.Log(t.Address))
	} else if !p.state.Has(p.layout.Log(t.Address)) {
		p.errorf(s.DeclRange, "Change log is missing", "%s is not in the warehouse, and it is the only data that cannot be recomputed. "+
			"Restore it from a backup. To start over without that history, destroy %s with a removed block first.%s", p.layout.Log(t.Address), t.Address, ifInterrupted(p.state))
	} else if lack := p.state.Lacks(p.layout.Log(t.Address), timeline.LogColumns(log.Shape)); lack != "" {
		p.errorf(s.DeclRange, "Change log was altered", "%s, and the log is the only data that cannot be recomputed. Undo that, or restore it from a backup.%s", lack, ifInterrupted(p.state))
	}
	if purged := slices.DeleteFunc(log.Names(), s.Includes); len(purged) > 0 {
		c.Loss = fmt.Sprintf("every value of %s is purged from the log's %s", diag.Quoted(purged), diag.Count(log.Entries, "change"))
	}
	ticks := func(span state.Span) state.Span {
		return state.Span{From: p.config.Settings.Granularity.Ceil(span.From), To: p.config.Settings.Granularity.Ceil(span.To)}
	}
	consumed := p.state.Tables[t.Address].Consumed[t.Address]
	unfolded := log.Unfolded.After(consumed).Total()
	arrivals, _ := p.arrivals(s)
	t.history, c.Pending = ticks(t.shape.Span.Union(arrivals.Expected)), unfolded.Entries+arrivals.Changes
	if c.Intake, c.Notes = arrivals.Intake, arrivals.Remarks; s.Backdate {
		t.history.From = timeline.Beginning
	}

	work := backlog{span: ticks(unfolded.Span.Union(arrivals.Shape.Span).Union(arrivals.Expected)), behind: timeline.Behind{t.Address: consumed}}
	switch {
	case len(arrivals.Files) > 0:
		work.refresh = fmt.Sprintf("%s has %s", s.Source.Address, diag.Count(len(arrivals.Files), "new file"))
	case arrivals.Method == state.FromStream:
		work.refresh = fmt.Sprintf("%s has new changes", s.Source.Address)
	case arrivals.Method != "":
		work.refresh = fmt.Sprintf("it is compared with a new snapshot of %s", s.Source.Address)
	case log.Changed > consumed:
		work.refresh = "its log has changes from an earlier run"
	}
	return work
}

func (p *planning) inputBacklog(node *Node, t *table) backlog {
	applied := p.state.Tables[t.Address]
	work := backlog{behind: timeline.Behind{}}
	var fresh []string
	var completeThrough []time.Time
	for _, address := range node.Inputs {
		input, record, consumed := p.tables[address], p.state.Tables[address], applied.Consumed[address]
		t.history = t.history.Union(input.history)
		completeThrough = append(completeThrough, record.CompleteThrough)
		if unread := record.Unread(consumed); input.advances || len(unread) > 0 {
			for _, cut := range unread {
				work.span = work.span.Union(state.Span{From: cut.From, To: slices.MaxFunc([]time.Time{cut.From, input.history.To}, time.Time.Compare)})
			}
			work.span, work.behind[address], fresh = work.span.Union(input.incoming), consumed, append(fresh, address.String())
		}
	}
	if t.Operator == hclspec.Aggregate && len(t.GroupBy) == 0 {
		t.history.From = timeline.Beginning
	}
	switch last := len(fresh) - 1; {
	case last > 0:
		work.refresh = strings.Join(fresh[:last], ", ") + " and " + fresh[last] + " have new changes"
	case last == 0:
		work.refresh = fresh[0] + " has new changes"
	case !slices.MinFunc(completeThrough, time.Time.Compare).Equal(applied.CompleteThrough):
		work.refresh = "its inputs are complete through a later time"
	}
	return work
}
