package planner

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
)

// Preview holds a project's tables, hidden stages included, as its definitions make them of the logs as they are.
type Preview map[hclspec.Address]Previewed

// Previewed is one table of a Preview.
type Previewed struct {
	// Table is nil if the logs alone do not give its rows. Unknown then tells why.
	Table   *timeline.Table
	Unknown string
	// Redefined means that its stored rows, if it has any, come from another definition.
	Redefined bool
	// Behind means that its stored rows lack changes that are logged.
	Behind bool
}

// NewPreview previews the definitions that a plan has accepted. An error in them can then only come from a column that
// no log has yet, and makes its table unknown.
func NewPreview(config *hclspec.Config, start Start, request Request) Preview {
	unchecked := *config
	unchecked.Checks = nil // They change no row.
	unchecked.Staging = nil
	for _, s := range config.Staging {
		unchecked.Staging = append(unchecked.Staging, stillExcluding(*s, start.Logs[s.Address()].Excluded))
	}
	request = Request{LogsOnly: true, Rebuild: request.Rebuild, Adopt: request.Adopt, Reimport: request.Reimport}
	p := newPlanning(&unchecked, start, nil, request)
	p.selected = p.graph.Select(nil)

	preview := Preview{}
	for _, node := range p.graph.Nodes {
		if node.Source != nil {
			continue
		}
		t := p.tables[node.Address]
		t.Untyped = t.Untyped || len(t.errors) > 0
		change := p.decide(node)
		if change.Table == nil {
			preview[node.Address] = Previewed{Unknown: p.uncaptured(node, preview)}
			continue
		}
		for _, c := range change.InOrder() {
			preview[c.Address] = p.previewed(c)
		}
	}
	return preview
}

// stillExcluding leaves out the columns that a log lacks. If an edit includes one, only a capture adds it.
func stillExcluding(s hclspec.Staging, excluded []string) *hclspec.Staging {
	if s.Columns == nil {
		s.ExcludeColumns = slices.Concat(s.ExcludeColumns, excluded)
	} else {
		isExcluded := func(column string) bool { return slices.Contains(excluded, column) }
		s.Columns = slices.DeleteFunc(slices.Clone(s.Columns), isExcluded)
	}
	return &s
}

// AppliedPreview previews the applied definitions. It is empty if the warehouse has none.
func AppliedPreview(config *hclspec.Config, start Start) Preview {
	applied, _ := AsApplied(config, start.State) // The stored rows then stand for themselves.
	if applied == nil || applied.Invalid {
		return nil
	}
	return NewPreview(withAppliedSources(applied, start.State), Start{State: start.State}, Request{})
}

func (p *planning) previewed(c *Change) Previewed {
	table := c.Table
	if table != nil && table.Fold != nil {
		log := p.state.Logs[c.Address]
		log.Shape = p.tables[c.Address].log.Shape
		log.Import = p.tables[c.Address].log.Import
		table = table.AfterCapture(log, c.AdoptsLog)
	}
	return Previewed{
		Table:     table,
		Redefined: c.Action.Builds(),
		Behind:    c.Action == Refresh && (len(c.Behind) > 0 || table.Calendar != nil),
	}
}

// uncaptured tells what the logs lack for a table.
func (p *planning) uncaptured(node *Node, preview Preview) string {
	for _, input := range node.Inputs {
		if reason := preview[input].Unknown; reason != "" {
			return reason
		}
	}
	log, isLogged := p.state.Logs[node.Address]
	switch {
	case node.Staging != nil && !isLogged:
		return fmt.Sprintf("nothing of %s is captured yet", node.Address)
	case node.Staging != nil && p.request.Imports(node.Staging, log):
		return fmt.Sprintf("the import of %s is not logged yet", node.Address)
	case len(p.tables[node.Address].errors) > 0:
		return fmt.Sprintf("%s needs a column or a type that is not captured yet", node.Address)
	}
	return fmt.Sprintf("%s needs a capture", node.Address)
}
