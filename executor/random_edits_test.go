package executor_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// edit is a change of one block, or of all, that can be made and taken back in any order with the others.
type edit struct {
	table    *model
	old, new string
	// block is added to the project.
	block string
}

func (d *dice) edit(s scenario) edit {
	m := pick(d, s.tables...)
	layer, _, _ := strings.Cut(m.address, ".")
	switch kind := d.below(10); {
	case kind == 0:
		return edit{block: fmt.Sprintf("serving \"select\" %q { from = %s }\n", d.name(), m.address)}
	case kind == 1:
		return edit{table: m, old: m.address, new: layer + ".moved_" + m.name}
	case kind == 2 && d.oneIn(2):
		return edit{old: fmt.Sprintf("granularity = %q", s.granularity), new: fmt.Sprintf("granularity = %q", pick(d, hclspec.Minute, hclspec.Microsecond))}
	case m.rows == nil:
		return pick(d, edit{table: m, old: "source =", new: "rename = { a = \"b\", b = \"a\" }\nsource ="}, edit{table: m, old: `b = "bigint"`, new: `b = "decimal(9,0)"`},
			edit{table: m, old: `a = "bigint"`, new: `a = "decimal(9,0)"`})
	case m.operator == "union":
		return edit{table: m, old: "incremental =", new: "description = \"x\"\n  incremental ="}
	case kind < 6:
		unread := either(m.operator == "aggregate", d.aggregateCall(m.read, "sum", "max"), d.scalar(m.read))
		return edit{table: m, old: "columns = { ", new: fmt.Sprintf("columns = { %s = %s + 1, ", d.name(), unread.hcl)}
	case kind < 9:
		name := pick(d, m.columns[len(m.key):]...) + " = "
		return edit{table: m, old: name, new: name + "1 + "}
	case strings.Contains(m.block, "where = "):
		return edit{table: m, old: "where = ", new: "where = !"}
	}
	return edit{table: m, old: "  columns =", new: "  where = " + d.condition(m.read).hcl + "\n  columns ="}
}

func (e edit) isMove() bool { return e.table != nil && e.old == e.table.address }

// editedScenario has, for each run, the edits in force and what is asked for.
type editedScenario struct {
	scenario
	edits    [][]edit
	requests []planner.Request
}

var editedScenarios = rapid.Custom(func(t *rapid.T) editedScenario {
	s, d := editedScenario{scenario: scenarios.Draw(t, "scenario")}, &dice{T: t, names: 1000}
	var inForce []edit
	for run := range len(s.targets) + 1 {
		for range min(run, 1) * d.below(4) {
			e := d.edit(s.scenario)
			same := slices.IndexFunc(inForce, func(other edit) bool { return other.table == e.table && other.old == e.old })
			if i := d.below(len(inForce) + 1); i < len(inForce) && d.oneIn(3) && !inForce[i].isMove() {
				inForce = slices.Delete(slices.Clone(inForce), i, i+1)
			} else if same < 0 {
				inForce = append(slices.Clone(inForce), e)
			}
		}
		var request planner.Request
		if between := run > 0 && run < len(s.targets); between && d.oneIn(3) {
			request.Targets = addresses(after(inForce, pick(d, s.tables...).address))
		} else if between && d.oneIn(4) {
			request.DataOnly = true
		}
		s.edits, s.requests = append(s.edits, inForce), append(s.requests, request)
	}
	return s
})

// after returns a text with the addresses that the edits give.
func after(edits []edit, text string) string {
	for _, e := range edits {
		if e.isMove() {
			text = strings.ReplaceAll(text, e.old, e.new)
		}
	}
	return text
}

func (s editedScenario) definitionAt(run int) string {
	text, moves := fmt.Sprintf("settings {\n  granularity = %q\n}\n", s.granularity), ""
	for _, m := range s.tables {
		block := m.block
		for _, e := range s.edits[run] {
			if e.table == m && e.isMove() {
				block, moves = strings.Replace(block, `"`+m.name+`" {`, `"moved_`+m.name+`" {`, 1), moves+moved(e.old, e.new)
			} else if e.table == m {
				block = strings.Replace(block, e.old, e.new, 1)
			}
		}
		text += block
	}
	for _, e := range s.edits[run] {
		if e.table == nil {
			text = strings.Replace(text, e.old, e.new, 1) + e.block
		}
	}
	return after(s.edits[run], text) + moves
}

func (s editedScenario) GoString() string {
	text := s.scenario.GoString()
	for run, edits := range s.edits {
		text += fmt.Sprintf("-- run %d: %+v --\n", run, s.requests[run])
		for _, e := range edits {
			text += fmt.Sprintf("%s: %q -> %q %s\n", cmp.Or(e.table, &model{}).name, e.old, e.new, e.block)
		}
	}
	return text
}

// play returns how many readers took in changes from a table that was rebuilt beneath them.
func (s editedScenario) play(t reporter) (spared int) {
	dir, err := os.MkdirTemp("", "chronoform-test-")
	p := &project{t: t, dir: dir}
	p.must(err)
	defer os.RemoveAll(dir) //nolint:errcheck // Temporary.
	var o outcome
	for run, request := range s.requests {
		p.define(s.definitionAt(run))
		for _, f := range s.files {
			if f.run == run {
				p.write("data/"+f.name, f.content)
			}
		}
		o = p.try(context.Background(), request)
		p.must(o.err)
		for _, c := range o.plan.Tables {
			step := o.step(c.Address.String())
			if step.Status == state.Failed && (!request.DataOnly || !strings.Contains(step.Error, "half applied")) {
				t.Fatalf("run %d: %+v", run, step)
			}
			if step.Action == string(planner.Refresh) && step.Inserted > 0 && slices.ContainsFunc(c.DependsOn, func(input hclspec.Address) bool { return o.step(input.String()).Action == string(planner.Rebuild) }) {
				spared++
			}
		}
	}
	var tables []string
	for _, c := range o.plan.Tables {
		if c.Action != planner.Destroy {
			tables = append(tables, c.Address.String())
		}
	}
	p.expectFresh(tables...)
	return spared
}

func TestRandomEditsEndInAFreshBuild(t *testing.T) {
	t.Parallel()
	spared := 0
	for _, seed := range seeds(t, 3) {
		s := editedScenarios.Example(seed)
		func() {
			defer func() {
				if t.Failed() {
					t.Logf("seed %d: %#v", seed, s)
				}
			}()
			spared += s.play(t)
		}()
	}
	if spared == 0 && mustCoverAll() && warehouseOf(t) == hclspec.DuckDB {
		t.Error("no reader was refreshed over a rebuilt table")
	}
}
