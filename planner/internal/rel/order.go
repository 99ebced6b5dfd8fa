package rel

import (
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Order sorts rows by its first entry, then by the next.
type Order []Ordering

// Ordering is a value to sort by. NULL comes last in both directions, unless it is asked to come first.
type Ordering struct {
	Value      *expr.Node `json:"value"`
	Descending bool       `json:"descending,omitempty"`
	NullsFirst bool       `json:"nulls_first,omitempty"`
}

// Total returns the order followed by the key of the rows, so that no tie is left to chance.
func (o Order) Total(key Columns) Order {
	total := slices.Clone(o)
	for _, ref := range key.Refs() {
		total = append(total, Ordering{Value: ref})
	}
	return total
}

// OrderOf returns the order that an aggregate call has among its arguments.
func OrderOf(call *expr.Node) (order Order) {
	for _, arg := range call.Args {
		if arg.Op == expr.OpSortKey {
			descending, nullsFirst := arg.Direction()
			order = append(order, Ordering{Value: arg.Args[0], Descending: descending, NullsFirst: nullsFirst})
		}
	}
	return order
}

// SortKeys is the reverse of OrderOf.
func (o Order) SortKeys() []*expr.Node {
	keys := make([]*expr.Node, len(o))
	for i, ordering := range o {
		keys[i] = expr.SortKey(ordering.Value, ordering.Descending, ordering.NullsFirst)
	}
	return keys
}

// Substitute returns the order with each defined column replaced by its value.
func (o Order) Substitute(definitions []Definition) Order {
	substituted := slices.Clone(o)
	for i, ordering := range o {
		substituted[i].Value = Substitute(ordering.Value, definitions)
	}
	return substituted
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
		if ordering.NullsFirst {
			entries[i] += " nulls first"
		}
	}
	return strings.Join(entries, ", ")
}
