package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// AsApplied returns the project with the applied definitions in place of its own. With a nil
// configuration there is nothing to go by. Other errors stop only their tables, given Request.DataOnly.
func AsApplied(config *hclspec.Config, st *state.State) (*hclspec.Config, hcl.Diagnostics) {
	applied := hclspec.Definitions{Granularity: appliedGranularity(st), Sources: map[hclspec.Address]hclspec.SourceDefinition{}, Tables: map[hclspec.Address]string{}}
	inUse := false
	for address, definition := range st.Definitions {
		if definition.Source != nil {
			applied.Sources[address], inUse = *definition.Source, inUse || definition.Source.Discover != nil
		} else {
			applied.Tables[address], inUse = definition.Text, true
		}
	}
	for _, address := range managed(st) {
		if log := st.Logs[address]; applied.Tables[address] == "" && !log.Discovered && !log.Released {
			return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Definition is not on record", "The warehouse does not hold the block of %s. Apply once without -data-only.", address)}
		}
	}
	if !inUse {
		return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Nothing has been applied", "-data-only moves data under the applied definitions, and this warehouse has none. Apply once without it.")}
	}
	return config.Pinned(applied, "applied")
}

// Stored plans the applied definitions without any source, which tells what the stored rows should be. After an error there is no plan.
func Stored(config *hclspec.Config, st *state.State) (*Plan, hcl.Diagnostics) {
	applied, diags := AsApplied(config, st)
	if applied == nil || applied.Invalid {
		return nil, diags
	}
	for _, s := range applied.Sources {
		s.Fixtures = ""
		for _, log := range st.Logs {
			if log.Source == s.Name && log.Fixtures {
				s.Fixtures = "as applied"
			}
		}
	}
	return Make(WithDiscovered(applied, st), Start{State: st}, nil, Request{DataOnly: true, Offline: true})
}

// managed lists the tables that have a record or a log.
func managed(st *state.State) []hclspec.Address {
	addresses := slices.Concat(slices.Collect(maps.Keys(st.Tables)), slices.Collect(maps.Keys(st.Logs)))
	slices.SortFunc(addresses, hclspec.Address.Compare)
	return slices.Compact(addresses)
}

// AsDestroyed returns the project that destroys every table, but for those that were let go of.
func AsDestroyed(config *hclspec.Config, st *state.State) *hclspec.Config {
	return config.Emptied(slices.DeleteFunc(managed(st), func(address hclspec.Address) bool { return st.Logs[address].Released }))
}

// appliedGranularity returns that of the staging table that was built last.
func appliedGranularity(st *state.State) hclspec.Granularity {
	granularity, built := hclspec.Second, state.RunID(0)
	for _, table := range st.Tables {
		if own := table.Granularity(); own != "" && table.Built > built {
			granularity, built = own, table.Built
		}
	}
	return granularity
}

// halfApplied tells why a table cannot be refreshed until an apply has finished an edit, which it
// has made in some tables only. It is empty if nothing stands in the way.
func (p *planning) halfApplied(node *Node, t *table) string {
	var cause string
	switch own := p.state.Tables[node.Address].Granularity(); {
	case !p.request.DataOnly:
		return ""
	case len(t.errors) > 0:
		cause = t.errors[0].Detail
	case t.uncheckable || node.Serving != nil && node.Serving.Invalid:
		cause = "A table that it reads has gone."
	case own != "" && own != p.config.Settings.Granularity:
		cause = "Other tables have a new granularity."
	default:
		return ""
	}
	return fmt.Sprintf("its applied definition no longer fits. %s Apply without -data-only, which finishes an edit that is half applied", cause)
}
