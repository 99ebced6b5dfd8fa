package timeline

import (
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/internal/temporal"
	"github.com/chronoform/chronoform/state"
)

// Generator writes SQL for one environment of one warehouse.
type Generator struct {
	state.Layout
	Granularity hclspec.Granularity
	// Run is the one that the SQL is for.
	Run state.RunID
}

func (g Generator) render(statement sql.Statement) string { return sql.Render(g.Dialect, statement) }

func (g Generator) timeline(address hclspec.Address) sql.Table { return sql.Table(g.Timeline(address)) }

func (t *Table) stage() *temporal.Stage {
	return temporal.NewStage(temporal.Schema(t.Schema), t.IncrementalKey, t.Incremental, t.Tree())
}

func (g Generator) compile(t *Table) temporal.Table {
	if t.Fold != nil {
		return g.fold(t).Table()
	}
	return t.stage().Table()
}

// definitions writes columns as in a CREATE TABLE.
func (g Generator) definitions(columns []expr.Column) []string {
	definitions := make([]string, len(columns))
	for i, column := range columns {
		definitions[i] = g.Dialect.Ident(column.Name) + " " + dialect.ColumnType(g.Dialect, column.Type)
	}
	return definitions
}

// StepKind tells what to do with a step's query.
type StepKind string

// The kinds of step.
const (
	// Scratch stores the result in a temporary table.
	Scratch = StepKind(temporal.Scratch)
	// Lookup is Scratch for a few rows of stored tables; see dialect.Storage.Seek.
	Lookup = StepKind(temporal.Seek)
	// Read is Lookup for the input rows in scope, which a run counts.
	Read = StepKind(temporal.Read)
	// Guard must return no row. If it does, its one value is the error message.
	Guard = StepKind(temporal.Guard)
	// TimeBound and TextBound return the value of their Param. The later steps work without it, but only a literal lets
	// a warehouse skip old rows.
	TimeBound = StepKind(temporal.TimeBound)
	TextBound = StepKind(temporal.TextBound)
	// Probe gives its Param a value if it returns no row. The later statements are then shorter.
	Probe = StepKind(temporal.Probe)
)

// Step prepares a write. Steps run in order on the writer's connection, before its transaction, since creating a
// temporary table commits on some warehouses.
type Step struct {
	Kind  StepKind
	Table string
	// Query has, for each parameter, the query of its step in parentheses.
	Query string
	// Param is nil unless the step is a bound or a probe.
	Param *sql.Param
	// Unless is nil, or the parameter whose value makes the step needless.
	Unless *sql.Param

	tree sql.Query
}

func (g Generator) steps(script *temporal.Script) []Step {
	var steps []Step
	for _, step := range script.Steps {
		steps = append(steps, Step{
			Kind:   StepKind(step.Kind),
			Unless: step.Unless,
			Table:  string(step.Table),
			Query:  g.render(step.Query),
			Param:  step.Param,
			tree:   step.Query,
		})
	}
	return steps
}

// Statement returns a step's SQL.
func (g Generator) Statement(s Step) string {
	if s.Table == "" {
		return s.Query
	}
	return g.Dialect.Temporary() + " " + s.Table + dialect.AsQuery(g.Dialect) + "\n" + s.Query
}

// StatementWith returns a step's SQL with the values that earlier steps have found.
func (g Generator) StatementWith(s Step, arguments sql.Arguments) string {
	if len(arguments) > 0 {
		s.Query = sql.RenderWith(g.Dialect, s.tree, arguments)
	}
	return g.Statement(s)
}
