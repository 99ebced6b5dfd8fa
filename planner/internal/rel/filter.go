package rel

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Filter keeps the rows of its one input for which a condition is true.
type Filter struct {
	Condition *expr.Node `json:"condition"`
}

// Name implements Operator.
func (*Filter) Name() string { return "filter" }

// Conditions implements Operator.
func (f *Filter) Conditions() []*expr.Node { return []*expr.Node{f.Condition} }

// Definitions implements Operator.
func (*Filter) Definitions() []Definition { return nil }

// derive takes a version's id out of the key if the filter picks one, right above the versions.
func (f *Filter) derive(inputs []*Node) Properties {
	derived := inputs[0].Properties
	switch inputs[0].Operator.(type) {
	case *Scan, *Versions:
		if expr.ReadsToday(f.Condition) { // A join to the calendar will come between the two.
			break
		}
		isPicked := func(column Column) bool { return picksOne(f.Condition, column, derived.Columns) }
		derived.Key = slices.DeleteFunc(slices.Clone(derived.Key), isPicked)
		derived.IncrementalKey = slices.DeleteFunc(slices.Clone(derived.IncrementalKey), isPicked)
	}
	return derived
}

func (f *Filter) details() []string { return []string{"where: " + f.Condition.String()} }

// Where returns the node with a filter on it, or the node itself if the condition is nil.
func (n *Node) Where(condition *expr.Node) *Node {
	if condition == nil {
		return n
	}
	return New(&Filter{Condition: condition}, n)
}
