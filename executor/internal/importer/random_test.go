package importer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/oracle"
	"github.com/chronoform/chronoform/internal/harness/scenario"
)

var columns = []string{"k", "a", "b"}

// history is a table's changes in their order. They have four instants to a tick, and some share one.
type history []oracle.Event

const quarter = time.Second / 4

func drawHistory(random *rand.Rand) history {
	h := make(history, 15+random.IntN(20))
	for i := range h {
		h[i] = oracle.Event{
			Deletes: i > 0 && random.IntN(5) == 0,
			Row:     oracle.Row{},
			At:      scenario.Start.Add(time.Duration(i*4*scenario.Ticks/len(h)/2*2) * quarter),
			Line:    i,
		}
		for column, values := range []int{5, 3, 2} {
			if isNull := i > 0 && random.IntN(8) == 0; !isNull {
				h[i].Row[columns[column]] = oracle.Number(random.IntN(values))
			}
		}
	}
	return h
}

// within returns the changes after one instant, through another.
func (h history) within(after, through time.Time) history {
	isOutside := func(e oracle.Event) bool { return !e.At.After(after) || e.At.After(through) }
	return slices.DeleteFunc(slices.Clone(h), isOutside)
}

func written(instant time.Time) string { return instant.Format(oracle.TimeLayout) }

// changes writes a change file. Only a key that does not exist is inserted.
func (h history) changes(whole history, sequenced bool) []string {
	lines := []string{"_op,_time," + harness.Either(sequenced, "_seq,", "") + "k,a,b"}
	for _, e := range h {
		operation := "I"
		for _, earlier := range whole[:e.Line] {
			if earlier.Row.Text(columns[:1]) == e.Row.Text(columns[:1]) {
				operation = harness.Either(earlier.Deletes, "I", "U")
			}
		}
		position := harness.Either(sequenced, fmt.Sprint(e.Line+1, ","), "")
		operation = harness.Either(e.Deletes, "D", operation)
		lines = append(lines, operation+","+written(e.At)+","+position+e.Row.Text(columns))
	}
	return lines
}

// historyTable is a layout, and how its tool writes a row.
type historyTable struct {
	name, header, attributes string
	// open is the end of a version that has none, and early how long before its true end any other is written.
	open  string
	early time.Duration
	// version and deleted follow the period. Without deleted, a delete has no row.
	version, deleted string
}

var historyTables = []historyTable{
	{name: "dbt", header: "dbt_valid_from,dbt_valid_to,dbt_is_deleted", version: ",False", deleted: ",True"},
	{
		name: "fivetran", header: "_fivetran_start,_fivetran_end,_fivetran_active", version: ",true",
		open: "9999-12-31T23:59:59.999Z", early: time.Millisecond,
	},
	{name: "merged", header: "_EFF_FROM,_EFF_TO,_ACTION", open: "9999-12-31", version: ",U", deleted: ",D"},
	{
		name: "named", header: "SysStart,SysEnd", open: "9999-12-31 23:59:59.9999999",
		attributes: `valid_from = "SysStart"` + "\n" + `valid_to = "SysEnd"`,
	},
}

func (l historyTable) write(h history) []string {
	lines := []string{"k,a,b," + l.header}
	for i, e := range h {
		end := l.open
		hasSameKey := func(later oracle.Event) bool { return later.Row.Text(columns[:1]) == e.Row.Text(columns[:1]) }
		if next := slices.IndexFunc(h[i+1:], hasSameKey); next >= 0 {
			end = written(h[i+1+next].At.Add(-l.early))
		}
		if !e.Deletes || l.deleted != "" {
			kind := harness.Either(e.Deletes, l.deleted, l.version)
			lines = append(lines, e.Row.Text(columns)+","+written(e.At)+","+end+kind)
		}
	}
	return lines
}

// capture is the files that a table's own source has from a cut on, in the order of their times.
type capture struct {
	attribute string
	files     [][]string
	names     []string
}

func drawCapture(random *rand.Rand, h history, cut time.Time) (c capture) {
	const kinds = 3
	rowsAt := func(instant time.Time, prefix string) (lines []string) {
		for _, row := range oracle.Replay(slices.Clone(h), columns[:1], instant) {
			// The last value keeps a row of NULLs from being a blank line.
			lines = append(lines, prefix+row.Text(columns)+",x")
		}
		slices.Sort(lines)
		return lines
	}
	add := func(name string, lines []string) {
		c.names = append(c.names, name)
		c.files = append(c.files, lines)
	}
	end := scenario.Start.Add(scenario.Ticks * time.Second)
	switch random.IntN(kinds) {
	case 0:
		c.attribute = harness.BySnapshots + "\nallow_empty = true\ntypes = { k = \"bigint\" }"
		for tick := hclspec.Second.Ceil(cut); !tick.After(end); tick = tick.Add(time.Second) {
			add(tick.Format("2006-01-02T150405"), append([]string{"k,a,b,x"}, rowsAt(tick, "")...))
		}
		return c
	case 1:
		add("0", append([]string{"_op,_time,k,a,b,x"}, rowsAt(cut, "I,"+written(cut)+",")...))
	}
	middle, sequenced := cut.Add(end.Sub(cut)/2), random.IntN(2) == 0
	add("1", h.within(cut, middle).changes(h, sequenced))
	add("2", h.within(middle, end).changes(h, sequenced))
	return c
}

// A random history is cut into an import of each layout and a capture. The import may reach past the cut, and may be
// added to a running table. The capture's first file may come late.
func TestRandomCutEqualsTheHistoryCapturedWhole(t *testing.T) {
	harness.OnEachWarehouse(t, func(t *testing.T, w harness.Warehouse) {
		for _, seed := range harness.Seeds(w, 2) {
			random := rand.New(rand.NewPCG(uint64(seed), 17))
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playCut(t, w, random) })
		}
	})
}

func playCut(t *testing.T, w harness.Warehouse, random *rand.Rand) {
	h, p := drawHistory(random), harness.NewProject(t, w)
	whole := &scenario.Table{Name: "whole", Columns: columns, Key: columns[:1]}
	s := scenario.Scenario{Granularity: hclspec.Second, Tables: []*scenario.Table{whole}}
	s.Files = []scenario.File{{Table: whole.Name, Events: h}}
	want := s.Expected(0)[whole.Name]

	var plain, importing, names []string
	var firstFiles []func()
	for _, l := range append(slices.Clone(historyTables), historyTable{name: "changes"}) {
		cut := scenario.Start.Add(time.Duration(1+2*random.IntN(2*scenario.Ticks-2)) * quarter)
		// A dump sees the table only at the next tick, so the import must reach that far.
		old := h.within(time.Time{}, hclspec.Second.Ceil(cut).Add(time.Duration(random.IntN(3))*time.Second))
		if l.header == "" {
			p.File("old_"+l.name+".csv", old.changes(h, random.IntN(2) == 0)...)
		} else {
			p.File("old_"+l.name+".csv", l.write(old)...)
		}
		c := drawCapture(random, h, cut)
		for i, lines := range c.files {
			deliver := func() { p.File(l.name+"-"+c.names[i]+".csv", lines...) }
			if i == 0 && len(c.files) > 1 && random.IntN(2) == 0 {
				firstFiles = append(firstFiles, deliver)
			} else {
				deliver()
			}
		}
		attributes := c.attribute + "\ncolumns = [\"a\", \"b\"]"
		plain = append(plain, harness.Staging(l.name, `"k"`, attributes))
		block := importOf("old_"+l.name+".csv", l.attributes)
		importing = append(importing, harness.Staging(l.name, `"k"`, attributes, block))
		names = append(names, l.name)
	}
	if isRunning := random.IntN(2) == 0; isRunning {
		p.Define(plain...)
		p.Apply()
	}
	p.Define(importing...)
	p.Apply()
	for _, deliver := range firstFiles {
		deliver()
	}
	p.Apply()
	for _, name := range names {
		p.Expect("FROM staging."+name, want...)
	}
}
