package rel

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Top keeps the first row of each group of its one input's rows. The groups' columns come before the input's.
// A group may be one of the input's columns, under its own id.
type Top struct {
	Groups []Definition `json:"groups,omitempty"`
	Order  Order        `json:"order,omitempty"`
}

// Name implements Operator.
func (*Top) Name() string { return "top" }

// Conditions implements Operator.
func (t *Top) Conditions() []*expr.Node { return t.Order.Values() }

// Definitions implements Operator.
func (t *Top) Definitions() []Definition { return t.Groups }

func (t *Top) derive(inputs []*Node) Properties {
	groups := Defined(t.Groups)
	columns := slices.Concat(groups, inputs[0].Columns.Without(groups))
	return Properties{Columns: columns, Key: groups, IncrementalKey: groups}
}

func (t *Top) details() []string {
	return append(describeDefinitions("group ", t.Groups), "order: "+t.Order.String())
}
