package rel

import (
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Top keeps the first row of each group of its one input's rows. The groups' columns come before the input's.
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
	return Properties{Columns: slices.Concat(groups, inputs[0].Columns), Key: groups, IncrementalKey: groups}
}

func (t *Top) details() []string {
	return append(describeDefinitions("group ", t.Groups), "order: "+t.Order.String())
}

// Order sorts rows by its first entry, then by the next.
type Order []Ordering

// Ordering is a value to sort by. NULL comes last in both directions.
type Ordering struct {
	Value      *expr.Node `json:"value"`
	Descending bool       `json:"descending,omitempty"`
}

// Total returns the order followed by the key of the rows, so that no tie is left to chance.
func (o Order) Total(key Columns) Order {
	total := slices.Clone(o)
	for _, ref := range key.Refs() {
		total = append(total, Ordering{Value: ref})
	}
	return total
}

// Values lists what is sorted by.
func (o Order) Values() []*expr.Node {
	values := make([]*expr.Node, len(o))
	for i, ordering := range o {
		values[i] = ordering.Value
	}
	return values
}

func (o Order) String() string {
	entries := make([]string, len(o))
	for i, ordering := range o {
		entries[i] = ordering.Value.String()
		if ordering.Descending {
			entries[i] += " desc"
		}
	}
	return strings.Join(entries, ", ")
}
