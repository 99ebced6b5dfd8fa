package planner

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner/internal/bind"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/state"
)

// Validate checks all that can be checked without knowing the sources' columns.
func Validate(config *hclspec.Config) (*Graph, hcl.Diagnostics) {
	p := newPlanning(config, Start{State: state.Empty()}, nil, Request{})
	return p.graph, diag.Fold(p.diags)
}

// Make plans an apply. After an error in the configuration there is no plan. After an error at a source there is one,
// for the tables that do not read that source. The configuration must include the discovered tables.
func Make(config *hclspec.Config, st Start, observed Observations, request Request) (*Plan, hcl.Diagnostics) {
	return newPlanning(config, st, observed, request).blameData().make(st)
}

func (p *planning) make(st Start) (*Plan, hcl.Diagnostics) {
	config, request := p.config, p.request
	p.selected = p.graph.Select(p.withMartTables(request.Targets))
	p.texts = config.Definitions().Tables
	if request.DataOnly { // An error then stops only its table; see halfApplied.
		p.diags = nil
	}
	p.checkRequest()
	p.checkRetained()

	plan := &Plan{StateID: st.ID, LastRun: st.LastRun, Granularity: config.Settings.Granularity, Request: request}
	plan.Dates = p.state.Dates
	var problems hcl.Diagnostics
	for _, node := range p.graph.Nodes {
		if node.Source == nil {
			change := p.decide(node) // Its readers need its status, even if the plan leaves it out.
			if p.selected[node.Address] {
				plan.Tables = append(plan.Tables, change)
			}
		} else if p.selected[node.Address] {
			plan.Sources = append(plan.Sources, p.capture(node.Address))
			problems = append(problems, p.observed[node.Address].Diagnostics()...)
		}
	}
	if !request.DataOnly {
		p.addRemovals(plan)
	}
	p.addMoves(plan)
	if st.Catalog != nil {
		p.addMarts(plan, st.Catalog)
	}
	if p.diags.HasErrors() {
		plan = nil
	}
	return plan, append(problems, diag.Fold(p.diags)...)
}

// planning is a plan under way.
type planning struct {
	config *hclspec.Config
	state  *state.State
	moves  []state.Move
	// texts holds the wanted definitions.
	texts    map[hclspec.Address]string
	layout   state.Layout
	observed Observations
	request  Request
	graph    *Graph
	selected Selection
	// tables holds the graph's, and stages the hidden ones that have been planned so far.
	tables map[hclspec.Address]*table
	stages map[hclspec.Address]*table
	diags  hcl.Diagnostics
}

// table is what the planner knows of one table.
type table struct {
	bind.Typed
	// block is a staging table's, with its key filled in.
	block *hclspec.Staging
	// log has the key, the shape and the import of a staging table's log after the capture.
	log state.Log
	// errors holds those in its block and in its checks.
	errors hcl.Diagnostics
	// hasInvalidCheck means that a check could not even be decoded.
	hasInvalidCheck bool
	// lineage and status are set once its action is decided.
	lineage state.Lineage
	status
}

func newPlanning(config *hclspec.Config, st Start, observed Observations, request Request) *planning {
	p := &planning{
		config:   config,
		state:    st.dated(config.Settings),
		moves:    st.Moves,
		layout:   state.Layout{Prefix: config.Settings.SchemaPrefix},
		observed: observed,
		request:  request,
		tables:   map[hclspec.Address]*table{},
		stages:   map[hclspec.Address]*table{},
	}
	p.graph, p.diags = NewGraph(config)
	for _, node := range p.graph.Nodes {
		if node.Source == nil {
			p.compile(node)
		}
	}
	p.checkMartSchemas()
	return p
}

// table returns a table of the graph, or a hidden one.
func (p *planning) table(address hclspec.Address) *table {
	return cmp.Or(p.tables[address], p.stages[address])
}

// catalog returns what the blocks of a table can read.
func (p *planning) catalog(of hclspec.Address) bind.Catalog {
	find := func(address hclspec.Address) *bind.Typed {
		if t := p.tables[address]; t != nil {
			return &t.Typed
		}
		return nil
	}
	return bind.Catalog{
		Table:       find,
		Warehouse:   p.config.Warehouse.Type,
		Granularity: p.config.Settings.Granularity,
		Zone:        p.zoneOf(of),
	}
}

// nest returns the tree that takes the place of a block's own, or nil. A test sets it, to nest blocks in one another.
var nest = func(*planning, *table) *rel.Node { return nil }

// compile types a table and its checks.
func (p *planning) compile(node *Node) {
	before := len(p.diags)
	var t *table
	if node.Staging != nil {
		t = p.compileStaging(node.Staging)
	} else {
		typed, diags := bind.Serving(node.Serving, p.catalog(node.Address))
		p.diags = append(p.diags, diags...)
		t = &table{Typed: *typed}
		t.Nested = cmp.Or(t.Nested, nest(p, t))
	}
	if !p.diags[before:].HasErrors() {
		p.checkDescriptions(node, t)
	}
	diag.Blame(p.diags[before:], node.Block().Instance)
	p.tables[node.Address] = t
	for _, block := range node.Checks {
		if block.Invalid {
			t.hasInvalidCheck = true
			continue
		}
		check, diags := bind.Check(block, p.catalog(node.Address))
		diag.Blame(diags, block.Instance)
		p.diags = append(p.diags, diags...)
		t.Checks = append(t.Checks, check)
	}
	isWarning := func(d *hcl.Diagnostic) bool { return d.Severity != hcl.DiagError }
	t.errors = slices.DeleteFunc(slices.Clone(p.diags[before:]), isWarning)
}

func (p *planning) errorf(at hcl.Range, summary, detail string, args ...any) {
	p.diags = append(p.diags, diag.Errorf(at, summary, detail, args...))
}
