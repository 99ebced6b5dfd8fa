package rel

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// OrderedAggregate is Aggregate for the calls that need all of a group's values in their order: expr.OpStringAgg and
// expr.OpNth. It takes expr.OpCount too. The input's key breaks ties. Without any input it gives no row.
type OrderedAggregate struct {
	Groups []Definition `json:"groups,omitempty"`
	Calls  []Definition `json:"calls,omitempty"`
}

// Name implements Operator.
func (*OrderedAggregate) Name() string { return "ordered aggregate" }

// Conditions implements Operator.
func (*OrderedAggregate) Conditions() []*expr.Node { return nil }

// Definitions implements Operator.
func (a *OrderedAggregate) Definitions() []Definition { return slices.Concat(a.Groups, a.Calls) }

func (a *OrderedAggregate) derive(inputs []*Node) Properties { return (*Aggregate)(a).derive(inputs) }

func (a *OrderedAggregate) details() []string { return (*Aggregate)(a).details() }

func (a *OrderedAggregate) keeping(_ *Node, needed Columns) Operator {
	return &OrderedAggregate{Groups: a.Groups, Calls: neededOf(a.Calls, needed)}
}
