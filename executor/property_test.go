package executor_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

const defaultSeed, defaultChecks = 1, 10

// TestMain makes the property test short and repeatable. For a longer search:
//
//	go test ./executor -run TestRandomPipelines -rapid.seed=0 -rapid.checks=1000 -timeout=0
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": strconv.Itoa(defaultSeed), "rapid.checks": strconv.Itoa(defaultChecks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	if dir := os.Getenv(applyInVariable); dir != "" {
		(&project{t: exiting{}, dir: dir}).apply()
		return
	}
	if order := os.Getenv(scriptVariable); order != "" {
		runScript(order)
		return
	}
	if !soaking {
		engine.Supply = make(usedEngines, 16)
	}
	defer pgtest.StopShared()
	m.Run()
}

// scenario is a pipeline, its history, and how that is split over runs.
type scenario struct {
	granularity hclspec.Granularity
	tables      []*model
	files       []changeFile
	// targets holds, for each run, the one table that it is limited to, if any.
	targets     [][]string
	busyKeyRows int
}

var scenarios = rapid.Custom(func(t *rapid.T) scenario {
	d := &dice{T: t}
	s := scenario{
		granularity: pick(d, hclspec.Second, hclspec.Second, hclspec.Millisecond, hclspec.Hour, hclspec.Day),
		targets:     make([][]string, 3+d.below(2)),
		busyKeyRows: pick(d, 512, 0, 2),
	}
	for i := range 2 + d.below(2) {
		m := d.stagingTable(i)
		s.tables, s.files = append(s.tables, m), append(s.files, d.exports(m, d.history(m, s.granularity.Tick()), len(s.targets))...)
	}
	for range 3 + d.below(5) {
		s.tables = append(s.tables, d.serving(s.tables))
	}
	for run := 1; run < len(s.targets)-1; run++ {
		if d.oneIn(3) {
			s.targets[run] = []string{pick(d, s.tables...).address}
		}
	}
	return s
})

func (s scenario) GoString() string {
	text := fmt.Sprintf("busy at %d, targets %v\n%s", s.busyKeyRows, s.targets, s.definition())
	for _, f := range s.files {
		text += fmt.Sprintf("-- %s, run %d --\n%s\n", f.name, f.run, strings.TrimSpace(f.content))
	}
	return text
}

func (s scenario) definition() string {
	text := fmt.Sprintf("settings {\n  granularity = %q\n}\n", s.granularity)
	for _, m := range s.tables {
		text += m.block
	}
	return text
}

// expected asks the oracle for every table's timeline, given the files that have arrived by a run.
func (s scenario) expected(run int) (timelines [][]string) {
	instants := []time.Time{{}}
	for tick := range ticksInHistory + 1 {
		instants = append(instants, historyStart.Add(time.Duration(tick)*s.granularity.Tick()))
	}
	events := map[string][]event{}
	for _, f := range s.files {
		if f.run <= run {
			events[f.table] = append(events[f.table], f.events...)
		}
	}
	rowsAt := map[string][][]row{}
	for _, instant := range instants {
		tables := map[string][]row{}
		for _, m := range s.tables {
			if tables[m.name] = replay(events[m.name], m.key, instant); m.rows != nil {
				tables[m.name] = m.rows(tables)
			}
			rowsAt[m.name] = append(rowsAt[m.name], tables[m.name])
		}
	}
	for _, m := range s.tables {
		timelines = append(timelines, canonicalTimeline(instants, rowsAt[m.name], m.columns))
	}
	return timelines
}

// compare checks promises 1 and 2: the stored versions are the oracle's, and the planned key is unique.
func (s scenario) compare(p *project, plan *planner.Plan, run int) error {
	var queries []string
	for _, m := range s.tables {
		queries = append(queries, "SELECT * FROM "+m.address)
	}
	results := p.query(queries...)
	for i, want := range s.expected(run) {
		m := s.tables[i]
		if key := change(plan, m.address).Key; !slices.Equal(key, m.key) {
			return fmt.Errorf("%s has the key %v, want %v", m.address, key, m.key)
		}
		var got []string
		lastEnd := map[string]string{}
		for _, version := range results[i].rows {
			got = append(got, normalizeNumbers(version))
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("%s after run %d (-want +got):\n%s", m.address, run, diff)
		}
		start := func(version string) string { return strings.Split(version, ",")[len(m.columns)] }
		slices.SortFunc(got, func(a, b string) int { return strings.Compare(start(a), start(b)) })
		for _, version := range got {
			values := strings.Split(version, ",")
			key := strings.Join(values[:len(m.key)], ",")
			if start(version) < lastEnd[key] {
				return fmt.Errorf("%s after run %d: periods of key %s overlap", m.address, run, key)
			}
			lastEnd[key] = values[len(values)-1]
		}
	}
	return nil
}

func normalizeNumbers(version string) string {
	values := strings.Split(version, ",")
	for i, text := range values {
		if n, err := strconv.ParseFloat(text, 64); err == nil {
			values[i] = float(n).String()
		}
	}
	return strings.Join(values, ",")
}

var errApplyFailed = errors.New("apply failed")

// play applies the scenario run by run and then, for promise 3, all at once. It tells seen of each apply.
func (s scenario) play(t reporter, before func(string) (string, error), seen func(outcome)) error {
	last := len(s.targets) - 1
	for _, firstRun := range []int{0, last} {
		dir, err := os.MkdirTemp("", "chronoform-test-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir) //nolint:errcheck // Temporary.
		p := &project{t: t, dir: dir, spy: &spy{busyKeyRows: &s.busyKeyRows, before: before}}
		p.define(s.definition())
		for run := firstRun; run <= last; run++ {
			for _, f := range s.files {
				if f.run == run || f.run < run && run == firstRun {
					p.write("data/"+f.name, f.content)
				}
			}
			o := p.try(context.Background(), planner.Request{Targets: addresses(s.targets[run]...)})
			if p.must(o.err); o.Status != state.Succeeded {
				return fmt.Errorf("%w: %+v", errApplyFailed, o.Steps)
			}
			if seen(o); s.targets[run] != nil {
				continue
			}
			if err := s.compare(p, o.plan, run); err != nil {
				return err
			}
		}
	}
	return nil
}

func rapidFlags() (seed, checks int) {
	seed, _ = strconv.Atoi(flag.Lookup("rapid.seed").Value.String())
	checks, _ = strconv.Atoi(flag.Lookup("rapid.checks").Value.String())
	return seed, checks
}

// mustCoverAll reports whether the cases have to reach each feature. A few from another seed may miss one by chance.
func mustCoverAll() bool {
	seed, checks := rapidFlags()
	return seed == defaultSeed && checks >= defaultChecks || checks >= 200
}

// seeds returns those of a property test that gets one in so many of rapid's cases. A server is slower, and gets a fifth of them.
func seeds(t *testing.T, share int) (list []int) {
	first, checks := rapidFlags()
	if first == 0 {
		first = rand.IntN(1 << 30)
	}
	if warehouseOf(t) != hclspec.DuckDB {
		share *= 5
	}
	for i := range max(checks/share, 1) {
		list = append(list, first-1+i)
	}
	return list
}

func TestRandomPipelines(t *testing.T) {
	t.Parallel()
	spliced := map[string]int{}
	if warehouseOf(t) != hclspec.DuckDB {
		for _, seed := range seeds(t, 1) {
			if err := scenarios.Example(seed).play(t, nil, func(outcome) {}); err != nil {
				t.Fatalf("%v\n%#v", err, scenarios.Example(seed))
			}
		}
		return
	}
	rapid.Check(t, func(t *rapid.T) {
		s := scenarios.Draw(t, "scenario")
		err := s.play(t, nil, func(o outcome) {
			for _, m := range s.tables {
				if step := o.step(m.address); step.Action == string(planner.Refresh) && step.Deleted > 0 {
					for _, feature := range append(m.joins, m.operator, m.mode) {
						spliced[feature]++
					}
				}
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	})
	t.Log("refreshes that replaced rows:", spliced)
	if !mustCoverAll() {
		return
	}
	for _, feature := range slices.Concat(operators, joinTypes, modes) {
		if spliced[feature] == 0 && !t.Failed() {
			t.Errorf("no scenario refreshed a table with %q", feature)
		}
	}
}

// The property test must be able to fail: each of these faults in the SQL has to show in the rows.
func TestOracleCatchesBrokenSQL(t *testing.T) {
	t.Parallel()
	const tries = 30
	for name, fault := range map[string]struct {
		old, broken string
		// firstSeed only saves time: it is known to catch the fault.
		firstSeed int
	}{
		"splice does not merge across the cut": {"r.active_to >= s._cf_cut", "r.active_to > s._cf_cut", 19},
		"splice does not close vanished keys":  {"HAVING MAX(_cf_old_to) IS DISTINCT", "HAVING MAX(_cf_new_to) IS NOT NULL AND MAX(_cf_old_to) IS DISTINCT", 0},
		"scope ignores old images":             {"WHERE _cf_run > ", "WHERE _cf_new_to IS NOT NULL AND _cf_run > ", 5},
		"NULL keys never match":                {" IS NOT DISTINCT FROM ", " = ", 3},
		"coalescing bridges gaps":              {" OR _cf_previous_to < active_from", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			breakSQL := func(statement string) (string, error) {
				return strings.ReplaceAll(statement, fault.old, fault.broken), nil
			}
			for i := range tries {
				seed := (fault.firstSeed + i) % tries
				if err := scenarios.Example(seed).play(t, breakSQL, func(outcome) {}); err != nil && !errors.Is(err, errApplyFailed) {
					t.Log("caught with seed", seed)
					return
				}
			}
			t.Error("the oracle agreed with the broken SQL")
		})
	}
}
