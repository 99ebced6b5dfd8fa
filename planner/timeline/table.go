// Package timeline describes typed tables, and returns the SQL that builds and refreshes them. It runs nothing.
//
// It is the front of the compiler: the statements come from the packages in planner/internal, and are rendered here
// for one warehouse. It may import those, internal/sqltree, planner/dialect, state and hclspec.
package timeline

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/temporal"
)

// The ends of time. An open period lasts until Forever.
var (
	Beginning = temporal.Start
	Forever   = temporal.End
)

// DoubleSumScale is the number of decimal places at which doubles are added. In fixed point the order of addition does
// not matter, so an increment gives the same sum as a full build.
const DoubleSumScale = temporal.DoubleSumScale

// Schema is what readers know of a table. Columns leaves out the period.
type Schema struct {
	Address hclspec.Address `json:"address"`
	Columns []expr.Column   `json:"columns"`
	// Key is the timeline key: at any instant, no two rows share it.
	Key []string `json:"key"`
}

// Names lists the columns' names.
func (s Schema) Names() []string { return temporal.Schema(s).Names() }

// VisibleNames is Names without the hidden columns.
func (s Schema) VisibleNames() []string { return Schema{Columns: expr.Visible(s.Columns)}.Names() }

// Pick returns the columns with these names, which must exist.
func (s Schema) Pick(names []string) []expr.Column { return temporal.Schema(s).Pick(names) }

// Table is all that is needed to write a table's SQL. Its rows come from a Fold, from a Root, or else from the block
// that Operator and the fields after it describe.
type Table struct {
	Schema
	Description string `json:"description,omitempty"`
	// ColumnDescriptions holds those that are not empty, by column.
	ColumnDescriptions map[string]string `json:"column_descriptions,omitempty"`
	// IncrementalKey names the columns by which a refresh narrows its work.
	IncrementalKey []string            `json:"incremental_key"`
	Incremental    hclspec.Incremental `json:"incremental"`

	Checks []Check `json:"checks,omitempty"`

	// Fold is nil unless it is a staging table.
	Fold *Fold `json:"fold,omitempty"`

	// Root is nil unless the table is one stage of a larger tree: a hidden one, or the last.
	Root *rel.Node `json:"root,omitempty"`
	// Upstream lists the staging and serving tables of that tree, and its calendars, if this is its last stage.
	Upstream []hclspec.Address `json:"upstream,omitempty"`

	// Calendar is nil unless it is a hidden stage whose Root gives dates.
	Calendar *Calendar `json:"calendar,omitempty"`

	// Query is nil unless it is a serving "sql" block, whose Root is made of that.
	Query *Query `json:"query,omitempty"`

	Operator hclspec.Operator `json:"operator,omitempty"`
	From     Input            `json:"from,omitzero"`
	Joins    []JoinStep       `json:"joins,omitempty"`
	Where    *expr.Node       `json:"where,omitempty"`
	GroupBy  []expr.Named     `json:"group_by,omitempty"`
	OrderBy  []Ordering       `json:"order_by,omitempty"`
	// Limit is how many rows of each group a top keeps, if that is more than one.
	Limit int64 `json:"limit,omitempty"`
	// Branches holds all of a union's inputs. From and Values repeat the first.
	Branches []Branch `json:"branches,omitempty"`
	// Values holds the expression of each of Columns.
	Values []*expr.Node `json:"values,omitempty"`
	Having *expr.Node   `json:"having,omitempty"`
	// AllColumns means that the block lists none, so the table gets each new column of its input.
	AllColumns bool `json:"all_columns,omitempty"`
	// Backdate is as in a versions block.
	Backdate bool `json:"backdate,omitempty"`
	// Narrowed means that Key is shorter than the derived one, so its uniqueness must be checked.
	Narrowed bool `json:"narrowed,omitempty"`
}

// Input is a table that another reads. Alias is empty outside joins and unions.
type Input struct {
	Schema
	Alias string `json:"alias,omitempty"`
}

// Refs returns expressions that read the columns with these names.
func (in Input) Refs(names []string) []*expr.Node {
	refs := make([]*expr.Node, len(names))
	for i, column := range in.Pick(names) {
		refs[i] = column.Ref(in.Alias)
	}
	return refs
}

// JoinStep joins one more table to the rows so far.
type JoinStep struct {
	Type  hclspec.JoinType `json:"type"`
	Table Input            `json:"table"`
	On    *expr.Node       `json:"on"`
	// Side is nil unless the step is a full join.
	Side *expr.Node `json:"side,omitempty"`
	// AsOf is nil unless the table is read as it was at a time.
	AsOf *rel.AsOf `json:"as_of,omitempty"`
}

// The values of a full join's side.
const (
	LeftSide  = rel.LeftSide
	RightSide = rel.RightSide
	BothSides = rel.BothSides
)

// Side returns the column that tells which sides of a full join have a row. It belongs to no table.
func Side(alias string) *expr.Node {
	return expr.Column{Name: "side", Type: datatype.Of(datatype.Text)}.Ref(alias + "_join")
}

// Ordering is an entry of order_by.
type Ordering struct {
	Value      *expr.Node `json:"value"`
	Descending bool       `json:"descending,omitempty"`
}

// Branch is an input of a union. Values holds its expression for each of the union's columns.
type Branch struct {
	Input
	Values []*expr.Node `json:"values"`
}

// Inputs lists the tables that a serving table reads, from left to right.
func (t *Table) Inputs() []Input {
	var inputs []Input
	switch {
	case t.Fold != nil:
		return nil
	case t.Root != nil:
		for _, scan := range t.Root.Scans() {
			inputs = append(inputs,
				Input{Schema: Schema{Address: scan.Table, Columns: scan.Columns.Plain(), Key: scan.Key}})
		}
	case len(t.Branches) > 0:
		for _, branch := range t.Branches {
			inputs = append(inputs, branch.Input)
		}
	default:
		inputs = append(inputs, t.From)
		for _, step := range t.Joins {
			inputs = append(inputs, step.Table)
		}
	}
	return inputs
}

// Expressions lists all that a block computes. Some may be nil.
func (t *Table) Expressions() []*expr.Node {
	all := slices.Concat(t.Values, []*expr.Node{t.Where, t.Having})
	for _, group := range t.GroupBy {
		all = append(all, group.Value)
	}
	for _, step := range t.Joins {
		all = append(all, step.On)
		if step.AsOf != nil {
			all = append(all, step.AsOf.Time)
		}
	}
	for _, o := range t.OrderBy {
		all = append(all, o.Value)
	}
	for _, branch := range t.Branches {
		all = append(all, branch.Values...)
	}
	return all
}

// Unkeyed returns the table with a refresh that is narrowed by time at most.
func (t *Table) Unkeyed() *Table {
	unkeyed := *t
	unkeyed.Incremental = hclspec.ByTime
	return &unkeyed
}
