package identity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/bind"
	"github.com/chronoform/chronoform/planner/timeline"
)

// Block returns the formulas of one of the five serving blocks.
func Block(t *timeline.Table, version Version, inputs Inputs) Formulas {
	b := block{table: t, inputs: t.Inputs(), lineages: inputs, version: version}
	f := Formulas{rows: []string{string(t.Operator), b.formula(t.Where), b.formula(t.Having)}}
	for _, in := range b.inputs {
		f.rows = append(f.rows, token(inputs(in.Address).Rows))
	}
	for _, step := range t.Joins {
		f.rows = append(f.rows, string(step.Type), b.formula(step.On))
	}
	for _, group := range t.GroupBy {
		f.rows = append(f.rows, b.formula(group.Value))
	}
	if t.Operator == hclspec.Top {
		f.rows = append(f.rows, b.order())
	}
	if t.Limit > 1 {
		f.rows = append(f.rows, fmt.Sprint("limit ", t.Limit))
	}
	for i, value := range t.Values {
		formula := b.formula(value)
		for _, branch := range t.Branches {
			formula += ", " + b.formula(branch.Values[i])
		}
		f.columns = append(f.columns, formula)
	}
	return f
}

type block struct {
	table    *timeline.Table
	inputs   []timeline.Input
	lineages Inputs
	version  Version
}

func (b block) formula(n *expr.Node) string {
	if n == nil {
		return ""
	}
	formula := printHCL(b.resolve(n))
	if b.version >= V2 {
		for _, read := range bind.BareReads(b.table, n) {
			formula += ", " + read.Name + " is " + printHCL(b.resolve(read.Value))
		}
	}
	return formula
}

// order writes order_by, and then the input's key, which breaks ties.
func (b block) order() string {
	var entries []string
	for _, ordering := range b.table.OrderBy {
		entry := b.formula(ordering.Value)
		if ordering.Descending {
			entry = "desc(" + entry + ")"
		}
		entries = append(entries, entry)
	}
	for _, column := range b.table.From.Refs(b.table.From.Key) {
		entries = append(entries, b.formula(column))
	}
	if entries == nil {
		return ""
	}
	return "[" + strings.Join(entries, ", ") + "]"
}

// resolve puts each group's expression in its place, and calls each column by its input's position and its fingerprint.
func (b block) resolve(n *expr.Node) *expr.Node {
	return n.Replace(func(node *expr.Node) *expr.Node {
		switch node.Op {
		case expr.OpGroup:
			i := slices.IndexFunc(b.table.GroupBy, func(group expr.Named) bool { return group.Name == node.Text })
			return b.resolve(b.table.GroupBy[i].Value)
		case expr.OpColumn:
			i := slices.IndexFunc(b.inputs, func(in timeline.Input) bool { return in.Alias == node.Table })
			if i < 0 { // It is a full join's side, or belongs to one of several tables that have not been seen yet.
				return node
			}
			fingerprint := b.lineages(b.inputs[i].Address).Columns[node.Text]
			return &expr.Node{Op: expr.OpColumn, Table: fmt.Sprint("input", i), Text: token(fingerprint)}
		}
		return nil
	})
}
