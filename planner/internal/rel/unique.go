package rel

import "github.com/chronoform/chronoform/hclspec/expr"

// Unique gives the rows of its one input a key that a user has promised. An apply fails if two rows ever share it.
type Unique struct {
	Key Columns `json:"key"`
}

// Name implements Operator.
func (*Unique) Name() string { return "unique" }

// Conditions implements Operator.
func (u *Unique) Conditions() []*expr.Node { return u.Key.Refs() }

// Definitions implements Operator.
func (*Unique) Definitions() []Definition { return nil }

func (u *Unique) derive(inputs []*Node) Properties {
	derived := Properties{Columns: inputs[0].Columns, Key: u.Key, IncrementalKey: u.Key}
	if u.FollowsInput(inputs[0]) {
		derived.IncrementalKey = inputs[0].IncrementalKey
	}
	return derived
}

// FollowsInput reports whether a refresh of the input always computes together all rows that may share the key.
func (u *Unique) FollowsInput(input *Node) bool {
	return !input.Sided && u.Key.HasAll(input.IncrementalKey)
}

func (*Unique) details() []string { return nil }
