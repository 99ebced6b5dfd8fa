package rel

import "github.com/chronoform/chronoform/hclspec/expr"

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

func (*Filter) derive(inputs []*Node) Properties { return inputs[0].Properties }

func (f *Filter) details() []string { return []string{"where: " + f.Condition.String()} }

// Where returns the node with a filter on it, or the node itself if the condition is nil.
func (n *Node) Where(condition *expr.Node) *Node {
	if condition == nil {
		return n
	}
	return New(&Filter{Condition: condition}, n)
}
