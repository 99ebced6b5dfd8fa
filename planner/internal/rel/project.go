package rel

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Project computes columns from each row of its one input. It never loses a key: those columns of the input's key and
// incremental key that no output repeats follow the outputs.
type Project struct {
	// Outputs may pass a column on under its own id, also with another name.
	Outputs []Definition `json:"outputs"`
}

// Name implements Operator.
func (*Project) Name() string { return "project" }

// Conditions implements Operator.
func (*Project) Conditions() []*expr.Node { return nil }

// Definitions implements Operator.
func (p *Project) Definitions() []Definition { return p.Outputs }

func (p *Project) derive(inputs []*Node) Properties {
	input := inputs[0]
	derived := Properties{Columns: Defined(p.Outputs), Sided: input.Sided}
	keep := func(key Columns) (kept Columns) {
		for _, part := range key {
			column := p.repeat(part)
			if !derived.Columns.Has(column.ID) {
				derived.Columns = append(derived.Columns, column)
			}
			kept = append(kept, column)
		}
		return kept
	}
	derived.Key = keep(input.Key)
	derived.IncrementalKey = keep(input.IncrementalKey)
	return derived
}

// repeat returns the output that is exactly an input's column: the one with its id, or else the first. If there is
// none, it returns the column itself.
func (p *Project) repeat(column Column) Column {
	repeats := func(d Definition) bool { return reads(d.Value, column) }
	i := slices.IndexFunc(p.Outputs, func(d Definition) bool { return repeats(d) && d.Column.ID == column.ID })
	if i < 0 {
		i = slices.IndexFunc(p.Outputs, repeats)
	}
	if i < 0 {
		return column
	}
	return p.Outputs[i].Column
}

// reads reports whether the expression is the column and nothing more.
func reads(n *expr.Node, column Column) bool { return n.Op == expr.OpColumn && n.ID == column.ID }

func (p *Project) details() []string { return describeDefinitions("", p.Outputs) }

func (*Project) keeping(n *Node, needed Columns) Operator {
	return &Project{Outputs: neededOf(n.Outputs(), needed)}
}

// Outputs returns how a projection gives each of its columns, also those that it only passes on for their keys' sake.
func (n *Node) Outputs() []Definition {
	written := n.Operator.Definitions()
	return slices.Concat(written, n.Columns[len(written):].Unchanged())
}

// Select returns the node with a projection on it.
func (n *Node) Select(outputs []Definition) *Node { return New(&Project{Outputs: outputs}, n) }
