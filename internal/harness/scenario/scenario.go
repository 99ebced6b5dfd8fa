// Package scenario draws random pipelines with random histories, plays them on a warehouse, and compares the result
// with the oracle.
//
// It may import the harness, the oracle and what the harness may import. Only external test packages may import it.
package scenario

import (
	"fmt"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/internal/harness/oracle"
)

// Ticks is the length of each history, in ticks of the scenario's granularity.
const Ticks = 10

// Start is when each history begins.
var Start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// Scenario is a pipeline, its history, and how that is split over runs.
type Scenario struct {
	// Granularity is the project's setting.
	Granularity hclspec.Granularity
	// Tables holds the staging tables and then the serving tables, each after its inputs.
	Tables []*Table
	// Files holds the change files of all staging tables.
	Files []File
	// Targets has an entry for each run: the one table that the run is limited to, or nil. The first and the last
	// run are never limited.
	Targets [][]string
	// BusyKeyRows is the number of rows above which a join takes a key for a busy one.
	BusyKeyRows int
}

// Table is one table, both as a block and as the oracle sees it.
type Table struct {
	// Name is unique in the scenario, whatever the layer.
	Name string
	// Address is the layer and the name.
	Address string
	// Block is the table's definition.
	Block string
	// Columns lists all columns but the period, the key first.
	Columns []string
	// Key is the key that the planner must derive.
	Key []string

	// Operator is empty for a staging table, as are the fields below.
	Operator string
	// Mode is the value of incremental.
	Mode string
	// Joins holds the kind of each join step.
	Joins []string
	// Inputs holds the tables that the block reads, in its order. A join may read a table more than once.
	Inputs []*Table
	// Rows evaluates the table at one instant, given the rows of the earlier tables by name.
	Rows func(tables map[string][]oracle.Row) []oracle.Row

	// words holds the columns that are text.
	words []string
	// integers holds the columns that are whole numbers. Only those may be read by the formulas of later tables.
	integers []string
	// readable holds the inputs' columns that the table's own formulas may read.
	readable []string
}

// IsStaging tells a staging table from a serving table.
func (t *Table) IsStaging() bool { return t.Rows == nil }

// File is a change file.
type File struct {
	// Table is the name of the staging table that reads it.
	Table string
	// Name is its name in the project's folder data.
	Name string
	// Content is its CSV.
	Content string
	// Run is the run before which it arrives, counted from 0.
	Run int
	// Events holds its changes for the oracle.
	Events []oracle.Event
}

// Random draws a scenario. Random.Example(seed) always gives the same one for a seed.
var Random = rapid.Custom(func(t *rapid.T) Scenario {
	d := &dice{t: t}
	var s Scenario
	s.Granularity = pick(d, hclspec.Second, hclspec.Second, hclspec.Millisecond, hclspec.Hour, hclspec.Day)
	runs := 3 + d.below(2)
	s.BusyKeyRows = pick(d, 512, 0, 2)
	for i := range 2 + d.below(2) {
		table := d.stagingTable(i)
		events := d.history(table, s.Granularity.Tick())
		s.Tables = append(s.Tables, table)
		s.Files = append(s.Files, d.files(table, events, runs)...)
	}
	for range 3 + d.below(5) {
		s.Tables = append(s.Tables, d.servingTable(s.Tables))
	}
	s.Targets = make([][]string, runs)
	for run := 1; run < runs-1; run++ {
		if d.oneIn(3) {
			s.Targets[run] = []string{pick(d, s.Tables...).Address}
		}
	}
	return s
})

// GoString returns all that is needed to repeat the scenario by hand.
func (s Scenario) GoString() string {
	text := fmt.Sprintf("busy at %d, targets %v\n%s", s.BusyKeyRows, s.Targets, s.Definition())
	for _, f := range s.Files {
		text += fmt.Sprintf("-- %s, run %d --\n%s\n", f.Name, f.Run, strings.TrimSpace(f.Content))
	}
	return text
}

// Definition returns the project's settings and the blocks of its tables.
func (s Scenario) Definition() string {
	text := s.settings()
	for _, table := range s.Tables {
		text += table.Block
	}
	return text
}

func (s Scenario) settings() string {
	return fmt.Sprintf("settings {\n  granularity = %q\n}\n", s.Granularity)
}

// LastRun is the number of the run by which all files have arrived.
func (s Scenario) LastRun() int { return len(s.Targets) - 1 }

// Expected asks the oracle for each table's oracle.Timeline, by the table's name, given the files that have arrived
// by a run.
func (s Scenario) Expected(run int) map[string][]string {
	instants := []time.Time{{}} // An aggregate without groups has a row even before the first change.
	for tick := range Ticks + 1 {
		instants = append(instants, Start.Add(time.Duration(tick)*s.Granularity.Tick()))
	}
	events := map[string][]oracle.Event{}
	for _, f := range s.Files {
		if f.Run <= run {
			events[f.Table] = append(events[f.Table], f.Events...)
		}
	}
	rowsAt := map[string][][]oracle.Row{}
	for _, instant := range instants {
		rows := map[string][]oracle.Row{}
		for _, table := range s.Tables {
			if table.IsStaging() {
				rows[table.Name] = oracle.Replay(events[table.Name], table.Key, instant)
			} else {
				rows[table.Name] = table.Rows(rows)
			}
			rowsAt[table.Name] = append(rowsAt[table.Name], rows[table.Name])
		}
	}
	timelines := map[string][]string{}
	for _, table := range s.Tables {
		timelines[table.Name] = oracle.Timeline(instants, rowsAt[table.Name], table.Columns)
	}
	return timelines
}
