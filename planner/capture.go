package planner

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// pendingChanges returns what awaits a staging table's log, and whether its source has told. It has not if it, or the
// table, has an error.
func (p *planning) pendingChanges(s *hclspec.Staging) (PendingChanges, bool) {
	observation := p.observed[s.Source.Address]
	if observation.Problems.HasErrors() || observation.SetAside[s.Address()] != nil {
		return PendingChanges{}, false
	}
	pending, ok := observation.Tables[s.Address()]
	return pending, ok
}

// capture plans one source.
func (p *planning) capture(source hclspec.Address) Capture {
	observation := p.observed[source]
	capture := Capture{Address: source, Error: errorText(observation.Problems)}
	if capture.Error != "" {
		return capture
	}
	capture.SetAside = observation.reasons()
	capture.Statements = observation.Statements

	block := p.config.Source(source.Name)
	applied := p.state.Definitions[source].Source
	if applied != nil {
		capture.Edits = diffSettings(sourceSettings(*applied), sourceSettings(block.SourceDefinition))
	}
	if applied == nil || len(capture.Edits) > 0 {
		capture.Definition = &block.SourceDefinition
	}
	for _, node := range p.graph.Nodes {
		isOwn := node.Staging != nil && node.Staging.Source.Address == source
		isSetAside := capture.SetAside[node.Address] != ""
		if !isOwn || !p.selected[node.Address] || p.tables[node.Address].Incomplete || isSetAside {
			continue
		}
		if p.request.LogsOnly {
			p.checkLogStays(node.Staging)
		} else if change, needed := p.logChange(node.Staging, block); needed {
			capture.Logs = append(capture.Logs, change)
		}
	}
	return capture
}

// logChange plans one log, and reports whether that gets entries or changes in any other way.
func (p *planning) logChange(s *hclspec.Staging, source *hclspec.Source) (LogChange, bool) {
	t, log := p.tables[s.Address()], p.state.Logs[s.Address()]
	pending, _ := p.pendingChanges(s)
	change := LogChange{
		Address:    s.Address(),
		Key:        t.block.Key,
		Table:      s.Origin(),
		Discovered: s.Discovered,
		Fixtures:   source.Fixtures != "",
		Shape:      t.log.Shape,
		Import:     t.log.Import,
		Changes:    pending.Changes,
		Files:      pending.Files,
	}
	redeclared := log.Released || log.Discovered != s.Discovered
	relocated := log.Source != source.Name || log.Table != s.Origin() || p.queryEdited(s)
	imports := p.importChanges(t)
	redefined := redeclared || relocated || imports || !slices.Equal(t.log.Excluded, log.Excluded)
	if text := p.newText(s.Address()); redefined && text != nil { // New checks count once the table has passed them.
		block, _ := hclspec.SplitChecks(*text)
		_, checks := hclspec.SplitChecks(p.state.Definitions[s.Address()].Text)
		change.Text = new(block + checks)
	}
	hasOtherColumns := !slices.EqualFunc(t.log.Columns, log.Columns, sameColumn)
	return change, pending.Method != "" || redeclared || imports || hasOtherColumns
}

// checkLogStays refuses an edit that needs a capture, in a run that has none.
func (p *planning) checkLogStays(s *hclspec.Staging) {
	t := p.tables[s.Address()]
	if !slices.EqualFunc(t.log.Columns, p.state.Logs[s.Address()].Columns, sameColumn) || p.importChanges(t) {
		p.errorf(s.DeclRange, "Edit needs its source", "This edit changes what the log of %s keeps, "+
			"which only a capture can do. Apply without -refresh=false, or undo the edit.", s.Address())
	}
}

func sameColumn(a, b state.LogColumn) bool {
	return a.Name == b.Name && a.Type() == b.Type() && a.Rereads == b.Rereads && a.Money == b.Money &&
		a.Finer == b.Finer
}

// newText returns a table's wanted definition, or nil if that is the applied one.
func (p *planning) newText(address hclspec.Address) *string {
	if text := p.texts[address]; text != p.state.Definitions[address].Text && !p.request.DataOnly {
		return &text
	}
	return nil
}

// CheckFeed refuses to mix fixtures and a server's changes in the logs of one source.
func CheckFeed(source *hclspec.Source, st *state.State) hcl.Diagnostics {
	for _, address := range managed(st) {
		log := st.Logs[address]
		if log.Source != source.Name || log.Fixtures == (source.Fixtures != "") {
			continue
		}
		if log.Fixtures {
			return hcl.Diagnostics{diag.Errorf(source.DeclRange, "Warehouse is fed by fixtures",
				"%s holds rows from fixtures, which must not mix with those of the server. "+
					"Set fixtures again, or use another warehouse.", address)}
		}
		return hcl.Diagnostics{diag.Errorf(source.DeclRange, "Warehouse is fed by the server",
			"%s holds real history, which must not mix with fixtures. Leave fixtures null, or use another warehouse.",
			address)}
	}
	return nil
}

// checkRetained warns of what a source keeps for this warehouse after its block has gone.
func (p *planning) checkRetained() {
	for _, address := range slices.SortedFunc(maps.Keys(p.state.Checkpoints), hclspec.Address.Compare) {
		if kept := p.state.Checkpoints[address].Retains; kept != "" && p.config.Source(address.Name) == nil {
			p.diags = append(p.diags, diag.Warningf(hcl.Range{}, "Source still keeps changes",
				"%s has no block, but its server still keeps all changes for %s, and its disk will fill. "+
					"Declare the source again, without tables, and apply once: that releases it.", address, kept))
		}
	}
}

// misdated reports whether a staging table has rows from the future that its log is losing, or has lost in a run that
// ended before the table was rebuilt. Nothing else takes a log's completeness back.
func (p *planning) misdated(node *Node) bool {
	if node.Staging == nil || node.Staging.Files != "" {
		return false
	}
	pending, _ := p.pendingChanges(node.Staging)
	applied, log := p.state.Tables[node.Address], p.state.Logs[node.Address]
	return pending.Misdated || applied.CompleteThrough.After(log.CompleteThrough)
}
