package temporal

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/state"
)

// StepKind tells what to do with a step's query.
type StepKind string

// The kinds of step.
const (
	// Scratch stores the result in a temporary table.
	Scratch StepKind = "scratch"
	// Seek is Scratch for a few rows of stored tables; see dialect.Storage.Seek.
	Seek StepKind = "lookup"
	// Read is Seek for the input rows in scope, which a run counts.
	Read StepKind = "read"
	// Guard must return no row. If it does, its one value is the error message.
	Guard StepKind = "guard"
	// TimeBound and TextBound return the one value of a parameter.
	TimeBound StepKind = "time bound"
	TextBound StepKind = "text bound"
	// Probe allows a sql.Shortcut if it returns no row.
	Probe StepKind = "probe"
)

// Step is a query that runs before a table is written.
type Step struct {
	Kind  StepKind
	Query sql.Query
	// Table is the temporary table that it fills, or empty.
	Table sql.Temporary
	// Param is the parameter that it finds, or nil.
	Param *sql.Param
	// Unless is nil, or the probe whose shortcut does without the step.
	Unless *sql.Param
}

// Script collects the steps that a statement needs, in the order in which they must run.
type Script struct {
	Layout state.Layout
	Steps  []Step
	// uses counts the temporary tables that have asked for each name.
	uses map[string]int
}

// NewScript returns an empty script for one environment of a warehouse.
func NewScript(layout state.Layout) *Script { return &Script{Layout: layout, uses: map[string]int{}} }

// Store adds a step that fills a temporary table, and returns that.
func (s *Script) Store(kind StepKind, name string, query sql.Query) sql.Source {
	s.uses[name]++
	table := temporary(name, s.uses[name])
	s.Steps = append(s.Steps, Step{Kind: kind, Query: query, Table: table})
	return table
}

// Stored returns the table that an earlier script on the same connection has stored, as its only one of that name.
func Stored(name string) sql.Source { return temporary(name, 1) }

// temporary returns the temporary table that was the nth to ask for a name.
func temporary(name string, nth int) sql.Temporary {
	if nth == 1 {
		return sql.Temporary("cf_" + name)
	}
	return sql.Temporary(fmt.Sprintf("cf_%s_%d", name, nth))
}

// Least adds a step that finds the least value in some rows, and returns the parameter for it.
func (s *Script) Least(kind StepKind, value sql.Value, from sql.Source, where ...sql.Condition) sql.Value {
	param := &sql.Param{Query: sql.Select{Columns: sql.Min(value), From: from, Where: sql.And(where)}}
	s.Steps = append(s.Steps, Step{Kind: kind, Query: param.Query, Param: param})
	return param
}

// Shortcut adds a step that looks for an obstacle. It returns the short form if there is none, and else the long one,
// whose own steps are only run then.
func (s *Script) Shortcut(obstacles sql.Select, short sql.Source, long func() sql.Source) sql.Source {
	obstacles.Limit = 1
	probe := &sql.Param{Query: obstacles}
	s.Steps = append(s.Steps, Step{Kind: Probe, Query: obstacles, Param: probe})
	first := len(s.Steps)
	shortcut := sql.Shortcut{Probe: probe, Short: short, Long: long()}
	for i := first; i < len(s.Steps); i++ {
		s.Steps[i].Unless = probe
	}
	return shortcut
}

// Guard adds a step that fails if a Failure has a row.
func (s *Script) Guard(f Failure) { s.Steps = append(s.Steps, Step{Kind: Guard, Query: f.Query()}) }

// Failure describes rows that must not exist.
type Failure struct {
	From    sql.Source
	Where   sql.Condition
	OrderBy sql.Item
	// Message holds the texts that tell of the first such row.
	Message sql.Values
}

// Query returns the message for the first row, or nothing.
func (f Failure) Query() sql.Query {
	return sql.Select{Columns: sql.Concat(f.Message...), From: f.From, Where: f.Where, OrderBy: f.OrderBy, Limit: 1}
}

// Timeline returns the table with all versions of a table.
func (s *Script) Timeline(address hclspec.Address) sql.Table {
	return sql.Table(s.Layout.Timeline(address))
}
