package rel

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Limit keeps the first so many rows of each group of its one input's rows. Unlike Top, it keeps the input's key.
type Limit struct {
	// Groups are as in Top.
	Groups []Definition `json:"groups,omitempty"`
	Order  Order        `json:"order,omitempty"`
	Count  int64        `json:"count"`
}

// Name implements Operator.
func (*Limit) Name() string { return "limit" }

// Conditions implements Operator.
func (l *Limit) Conditions() []*expr.Node { return l.Order.Values() }

// Definitions implements Operator.
func (l *Limit) Definitions() []Definition { return l.Groups }

func (l *Limit) derive(inputs []*Node) Properties { return partitioned(inputs[0], l.Groups) }

// partitioned returns the properties of an input's rows with their groups, by which a refresh is narrowed.
func partitioned(input *Node, definitions []Definition) Properties {
	groups := Defined(definitions)
	return Properties{
		Columns:        slices.Concat(input.Columns, groups.Without(input.Columns)),
		Key:            input.Key,
		IncrementalKey: groups,
	}
}

func (l *Limit) details() []string {
	return append(describeDefinitions("group ", l.Groups), "order: "+l.Order.String(), fmt.Sprint("count: ", l.Count))
}
