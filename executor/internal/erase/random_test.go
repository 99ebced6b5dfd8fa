package erase_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/oracle"
	"github.com/chronoform/chronoform/internal/harness/scenario"
	"github.com/chronoform/chronoform/planner"
)

// A random pipeline loses the keys that have had a random value, or one of their columns, between two runs. Its later
// files bring more of their history.
func TestRandomErasureEqualsNeverHavingHadIt(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		for _, seed := range harness.Seeds(w, 1) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playErasure(t, w, seed) })
		}
	})
}

func playErasure(t *testing.T, w harness.Warehouse, seed int) {
	s, random := scenario.Random.Example(seed), rand.New(rand.NewPCG(uint64(seed), 17))
	p := harness.NewProject(t, w, s.Definition())
	defer func() {
		if t.Failed() {
			t.Logf("%#v", s)
		}
	}()
	var staged []string
	for _, table := range s.Tables {
		if table.IsStaging() {
			staged = append(staged, table.Address)
		}
	}
	s.Deliver(p, 0)
	p.Apply()
	s.Deliver(p, 1)
	if leavesReadersBehind := random.IntN(2) == 0; leavesReadersBehind {
		p.Apply(staged...)
	} else {
		p.Apply()
	}

	table, by := s.Tables[random.IntN(len(staged))], []string{"k", "a"}[random.IntN(2)]
	var logged []oracle.Event
	for _, f := range s.Files {
		if f.Table == table.Name && f.Run <= 1 {
			logged = append(logged, f.Events...)
		}
	}
	logged = slices.DeleteFunc(logged, func(e oracle.Event) bool { return e.Row.Text([]string{by}) == "" })
	if len(logged) == 0 {
		t.Skip("the table has no value yet")
	}
	value := logged[random.IntN(len(logged))].Row.Text([]string{by})
	erasedKeys := map[string]bool{}
	for _, e := range logged {
		erasedKeys[e.Row.Text(table.Key)] = erasedKeys[e.Row.Text(table.Key)] || e.Row.Text([]string{by}) == value
	}
	options := executor.EraseOptions{Table: table.Address, Pairs: []string{by + "=" + value}}
	if random.IntN(2) == 0 {
		options.Columns = []string{"a"}
	}
	t.Log(options.Table, options.Pairs, options.Columns)
	_, err := p.TryErase(options)
	p.Must(err)

	never := without(s, table, erasedKeys, options.Columns)
	p.Must(never.Compare(p, p.ApplyWith(planner.Request{LogsOnly: true}).Plan, 1))
	for run := 2; run <= s.LastRun(); run++ {
		s.Deliver(p, run)
	}
	p.Must(never.Compare(p, p.Apply().Plan, s.LastRun()))
}

// without returns the scenario in which a table has never had these keys, or these columns of theirs.
func without(s scenario.Scenario, table *scenario.Table, keys map[string]bool, columns []string) scenario.Scenario {
	s.Files = slices.Clone(s.Files)
	for i, f := range s.Files {
		s.Files[i].Events = nil
		for _, e := range f.Events {
			if f.Table == table.Name && keys[e.Row.Text(table.Key)] {
				if columns == nil {
					continue
				}
				e.Row = maps.Clone(e.Row)
				maps.DeleteFunc(e.Row, func(name string, _ oracle.Value) bool { return slices.Contains(columns, name) })
			}
			s.Files[i].Events = append(s.Files[i].Events, e)
		}
	}
	return s
}
