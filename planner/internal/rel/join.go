package rel

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// The values of a full join's side.
const (
	LeftSide  = "left"
	RightSide = "right"
	BothSides = "both"
)

// Join pairs the rows of its two inputs, whose columns must have distinct ids.
type Join struct {
	Type hclspec.JoinType `json:"type"`
	On   *expr.Node       `json:"on"`
	// Side is the column that tells which inputs have a row. Only a full join has it. It is part of the key, since a
	// row whose key is NULL would else look like a missing one.
	Side Column `json:"side,omitzero"`
}

// Name implements Operator.
func (*Join) Name() string { return "join" }

// Conditions implements Operator.
func (j *Join) Conditions() []*expr.Node { return []*expr.Node{j.On} }

// Definitions implements Operator.
func (*Join) Definitions() []Definition { return nil }

func (j *Join) derive(inputs []*Node) Properties {
	left, right := inputs[0], inputs[1]
	derived := left.Properties
	_, chained := left.Operator.(*Join)
	if !chained { // The left rows are then a stored table, whatever they were computed by.
		derived.IncrementalKey = left.Key
		derived.Sided = false
	}
	added := j.AddedKey(right)
	switch j.Type {
	case hclspec.InnerJoin:
		derived.Columns = slices.Concat(left.Columns, right.Columns)
		derived.Key = slices.Concat(left.Key, added)
	case hclspec.LeftJoin:
		derived.Columns = slices.Concat(left.Columns, right.Columns.orNull())
		derived.Key = slices.Concat(left.Key, added.orNull())
	case hclspec.FullJoin:
		keys := slices.Concat(left.Key, right.Key).orNull()
		derived = Properties{
			Columns: append(slices.Concat(left.Columns, right.Columns).orNull(), j.Side),
			Key:     append(slices.Clone(keys), j.Side),
			Sided:   true,
		}
		// The right rows without a match are found by a join the other way round, which needs a stored left side.
		if !chained {
			derived.IncrementalKey = keys
		}
	}
	return derived
}

// AddedKey returns what tells apart the rows that the join makes of one left row: the right key's columns that the
// condition does not fix. For a full join it is all of them, and the side.
func (j *Join) AddedKey(right *Node) Columns {
	switch {
	case j.Type == hclspec.FullJoin:
		return append(slices.Clone(right.Key), j.Side)
	case j.Type.Filters():
		return nil
	}
	isFixed := func(column Column) bool {
		return slices.ContainsFunc(j.On.Conjuncts(), func(condition *expr.Node) bool {
			own, ok := right.Columns.Set().FixedBy(condition)
			return ok && reads(own.Unwidened(), column) || picksOne(condition, column, right.Columns)
		})
	}
	return slices.DeleteFunc(slices.Clone(right.Key), isFixed)
}

func (j *Join) details() []string { return []string{string(j.Type) + " on: " + j.On.String()} }
