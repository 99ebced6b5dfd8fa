package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// AsApplied returns the project with the applied definitions in place of its own. With a nil configuration there is
// nothing to go by. Other errors stop only their tables, given Request.DataOnly.
func AsApplied(config *hclspec.Config, st *state.State) (*hclspec.Config, hcl.Diagnostics) {
	applied := hclspec.Definitions{
		Granularity:      AppliedGranularity(st),
		CalendarTimezone: st.Dates.Zone,
		Sources:          map[hclspec.Address]hclspec.SourceDefinition{},
		Tables:           map[hclspec.Address]string{},
		Marts:            map[hclspec.Address]hclspec.MartDefinition{},
	}
	for address, mart := range st.Marts {
		applied.Marts[address] = mart.Definition
	}
	discovers := false
	for address, definition := range st.Definitions {
		if definition.Source == nil {
			applied.Tables[address] = definition.Text
			continue
		}
		applied.Sources[address] = *definition.Source
		discovers = discovers || definition.Source.Discover != nil
	}
	for _, address := range managed(st) {
		if log := st.Logs[address]; applied.Tables[address] == "" && !log.Discovered && !log.Released {
			return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Definition is not on record",
				"The warehouse does not hold the block of %s. Apply once without -data-only.", address)}
		}
	}
	if len(applied.Tables) == 0 && !discovers {
		return nil, hcl.Diagnostics{diag.Errorf(hcl.Range{}, "Nothing has been applied",
			"-data-only moves data under the applied definitions, and this warehouse has none. Apply once without it.")}
	}
	return config.Pinned(applied, "applied")
}

// Stored plans the applied definitions without any source, which tells what the stored rows should be. After an error
// there is no plan.
func Stored(config *hclspec.Config, st *state.State) (*Plan, hcl.Diagnostics) {
	return planApplied(config, st, Request{DataOnly: true, Offline: true})
}

// FromLogs plans what brings some tables up to date with the logs as they are, under the applied definitions. A hidden
// stage among them stands for its owner, or is dropped if that was never built. After an error there is no plan.
func FromLogs(config *hclspec.Config, st *state.State, tables []hclspec.Address) (*Plan, hcl.Diagnostics) {
	request := Request{DataOnly: true, LogsOnly: true}
	var orphans []*Change
	for _, address := range tables {
		visible := cmp.Or(st.Tables[address].Owner, address)
		if _, isBuilt := st.Tables[visible]; isBuilt || visible == address {
			request.Targets = append(request.Targets, visible)
		} else {
			orphans = append(orphans, &Change{Address: address, Action: Destroy, Reason: "its owner was never built"})
		}
	}
	plan, diags := planApplied(config, st, request)
	if plan != nil {
		plan.Sources = nil
		plan.Tables = append(plan.Tables, orphans...)
	}
	return plan, diags
}

func planApplied(config *hclspec.Config, st *state.State, request Request) (*Plan, hcl.Diagnostics) {
	applied, diags := AsApplied(config, st)
	if applied == nil || applied.Invalid {
		return nil, diags
	}
	return Make(withAppliedSources(applied, st), Start{State: st}, nil, request)
}

// withAppliedSources completes the applied definitions with what the logs tell of their sources.
func withAppliedSources(applied *hclspec.Config, st *state.State) *hclspec.Config {
	for _, s := range applied.Sources {
		s.Fixtures = ""
		for _, log := range st.Logs {
			if log.Source == s.Name && log.Fixtures {
				s.Fixtures = "as applied"
			}
		}
	}
	return WithDiscovered(applied, st)
}

// managed lists the staging and serving tables that have a record or a log.
func managed(st *state.State) []hclspec.Address {
	return distinct(slices.AppendSeq(st.VisibleTables(), maps.Keys(st.Logs)))
}

func distinct(addresses []hclspec.Address) []hclspec.Address {
	slices.SortFunc(addresses, hclspec.Address.Compare)
	return slices.Compact(addresses)
}

// AsDestroyed returns the project that destroys every table, but for those that were let go of.
func AsDestroyed(config *hclspec.Config, st *state.State) *hclspec.Config {
	isReleased := func(address hclspec.Address) bool { return st.Logs[address].Released }
	return config.Emptied(slices.DeleteFunc(managed(st), isReleased))
}

// AppliedGranularity returns that of the staging table that was built last.
func AppliedGranularity(st *state.State) hclspec.Granularity {
	var last state.Table
	for _, table := range st.Tables {
		if table.Granularity() != "" && table.Built > last.Built {
			last = table
		}
	}
	return cmp.Or(last.Granularity(), hclspec.Second)
}
