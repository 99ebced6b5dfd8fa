package rel

import (
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Union gives the rows of all its inputs. Its first column is the tag, which tells the inputs apart.
type Union struct {
	Columns Columns `json:"columns"`
	// Branches holds, for each input, its value of each column. The tag must be a text that no other branch has. Each
	// column of the input's key must be among the values, at most in a wider type that keeps its values distinct.
	Branches [][]*expr.Node `json:"branches"`
}

// Name implements Operator.
func (*Union) Name() string { return "union" }

// Conditions implements Operator.
func (*Union) Conditions() []*expr.Node { return nil }

// Definitions implements Operator. It has each column once for each branch.
func (u *Union) Definitions() []Definition {
	var definitions []Definition
	for i := range u.Branches {
		definitions = append(definitions, u.Branch(i)...)
	}
	return definitions
}

// Branch returns how the input at a position gives the columns.
func (u *Union) Branch(input int) []Definition {
	definitions := make([]Definition, len(u.Columns))
	for i, column := range u.Columns {
		definitions[i] = Definition{Column: column, Value: u.Branches[input][i]}
	}
	return definitions
}

func (u *Union) derive(inputs []*Node) Properties {
	key := slices.Clone(u.Columns[:min(1, len(u.Columns))])
	for branch, input := range inputs {
		for _, part := range input.Key {
			i := slices.IndexFunc(u.Branches[branch], func(value *expr.Node) bool {
				return reads(value.Unwidened(), part)
			})
			if i >= 0 && !key.Has(u.Columns[i].ID) {
				key = append(key, u.Columns[i])
			}
		}
	}
	return Properties{Columns: u.Columns, Key: key, IncrementalKey: key}
}

func (u *Union) details() []string {
	lines := make([]string, len(u.Columns))
	for i, column := range u.Columns {
		values := make([]string, len(u.Branches))
		for branch := range values {
			values[branch] = u.Branches[branch][i].String()
		}
		lines[i] = column.Ref().String() + " = " + strings.Join(values, " | ")
	}
	return lines
}

func (u *Union) keeping(_ *Node, needed Columns) Operator {
	kept := &Union{Columns: u.Columns.Among(needed)}
	for i := range u.Branches {
		kept.Branches = append(kept.Branches, Values(neededOf(u.Branch(i), needed)))
	}
	return kept
}
