package tester

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// outline is what a project tells of its tables without any source.
type outline struct {
	config  *hclspec.Config
	staging map[hclspec.Address]*hclspec.Staging
	serving map[hclspec.Address]*hclspec.Serving
	// keys holds those that follow from the blocks alone.
	keys map[hclspec.Address][]string
}

func newOutline(config *hclspec.Config) outline {
	o := outline{
		config:  config,
		staging: map[hclspec.Address]*hclspec.Staging{},
		serving: map[hclspec.Address]*hclspec.Serving{},
		keys:    map[hclspec.Address][]string{},
	}
	for _, block := range config.Staging {
		o.staging[block.Address()] = block
	}
	for _, block := range config.Serving {
		o.serving[block.Address()] = block
	}
	empty := planner.Start{State: state.Empty()}
	if plan, _ := planner.Make(config, empty, nil, planner.Request{Offline: true}); plan != nil {
		for _, change := range plan.Tables {
			o.keys[change.Address] = change.Key
		}
	}
	return o
}

// testCase is a test as a project: the tables that it expects something of, and what they read, down to the given ones.
type testCase struct {
	*hclspec.Test
	project outline
	inputs  []*input
	serving []*hclspec.Serving
}

func (o outline) newCase(test *hclspec.Test) (*testCase, hcl.Diagnostics) {
	c := &testCase{Test: test, project: o}
	var problems hcl.Diagnostics
	var reached []hclspec.Address
	for _, expectation := range test.Expect {
		reached = append(reached, expectation.Table.Address)
	}
	for i := 0; i < len(reached); i++ {
		address := reached[i]
		if slices.Index(reached, address) < i {
			continue
		}
		at := slices.IndexFunc(test.Given, func(g hclspec.Given) bool { return g.Table.Address == address })
		switch block := o.serving[address]; {
		case at >= 0:
			in, more := o.newInput(test.Given[at])
			problems = append(problems, more...)
			c.inputs = append(c.inputs, in)
		case block != nil:
			undescribed := *block
			undescribed.ColumnDescriptions = hclspec.ColumnDescriptions{} // They may name a column that is not given.
			c.serving = append(c.serving, &undescribed)
			for _, in := range block.Inputs() {
				reached = append(reached, in.Address)
			}
		default:
			problems = append(problems, problemAt(test.DeclRange, "Table is not given", "The test needs %s. Add a "+
				"given block for it, or for a table in between. For no rows, write a header alone.", address)...)
		}
	}
	for _, given := range test.Given {
		if !slices.Contains(reached, given.Table.Address) {
			problems = append(problems, problemAt(given.Table.Range, "Given table is not read",
				"Nothing that the test expects is computed from %s. Remove this block.", given.Table.Address)...)
		}
	}
	return c, problems
}

// instants lists the commit times of all given changes, in order.
func (c *testCase) instants() []time.Time {
	var instants []time.Time
	for _, in := range c.inputs {
		instants = append(instants, in.times...)
	}
	slices.SortFunc(instants, time.Time.Compare)
	return slices.CompactFunc(instants, time.Time.Equal)
}

// start returns the date of the plain rows. They are backdated, so it only must not move the first day of today().
func (c *testCase) start() time.Time {
	candidates := append(c.instants(), time.Now().UTC())
	if !c.Today.IsZero() {
		candidates = append(candidates, c.Today)
	}
	return slices.MinFunc(candidates, time.Time.Compare)
}
