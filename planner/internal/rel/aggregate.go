package rel

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Aggregate gives a row for each group of its one input's rows. Without groups it gives one row, even for no input.
type Aggregate struct {
	Groups []Definition `json:"groups,omitempty"`
	// Calls holds calls of aggregate functions, and nothing around them.
	Calls []Definition `json:"calls,omitempty"`
}

// Name implements Operator.
func (*Aggregate) Name() string { return "aggregate" }

// Conditions implements Operator.
func (*Aggregate) Conditions() []*expr.Node { return nil }

// Definitions implements Operator.
func (a *Aggregate) Definitions() []Definition { return slices.Concat(a.Groups, a.Calls) }

func (a *Aggregate) derive([]*Node) Properties {
	groups := Defined(a.Groups)
	return Properties{Columns: Defined(a.Definitions()), Key: groups, IncrementalKey: groups}
}

func (a *Aggregate) details() []string {
	return append(describeDefinitions("group ", a.Groups), describeDefinitions("", a.Calls)...)
}

func (a *Aggregate) keeping(_ *Node, needed Columns) Operator {
	return &Aggregate{Groups: a.Groups, Calls: neededOf(a.Calls, needed)}
}
