package compose

import (
	"slices"
	"strconv"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// Operand is the rows of one side of a set operation, with the values that it compares or unites.
type Operand struct {
	Rows   *rel.Node
	Values []*expr.Node
}

// UnionAll gives each operand's values as these columns. It adds a tag, and the keys that the values leave out, so that
// equal rows stay apart.
func (b *Builder) UnionAll(columns rel.Columns, operands []Operand) *rel.Node {
	tag := b.Column("", expr.Column{Name: "branch", Type: datatype.Of(datatype.Text)})
	union := &rel.Union{Columns: slices.Concat(rel.Columns{tag}, columns)}
	inputs := make([]*rel.Node, len(operands))
	for i, operand := range operands {
		inputs[i] = operand.Rows
		values := slices.Concat([]*expr.Node{expr.Text(strconv.Itoa(i + 1))}, operand.Values)
		union.Branches = append(union.Branches, values)
	}
	b.addKeys(union, inputs)
	return rel.New(union, inputs...)
}

// addKeys gives a union a column for each part of an input's key that it lacks. Inputs share those of one type.
func (b *Builder) addKeys(union *rel.Union, inputs []*rel.Node) {
	written := len(union.Columns)
	for branch, input := range inputs {
		for _, part := range input.Key {
			values := union.Branches[branch]
			if slices.ContainsFunc(values, func(value *expr.Node) bool { return value.Unwidened().ID == part.ID }) {
				continue
			}
			free := slices.IndexFunc(values[written:], func(value *expr.Node) bool {
				return value.Op == expr.OpLiteral && value.Type == part.Type
			})
			if free < 0 {
				free = len(values) - written
				added := expr.Column{Name: part.Name, Type: part.Type, Nullable: true}
				union.Columns = append(union.Columns, b.Column("", added))
				for i := range union.Branches {
					union.Branches[i] = append(union.Branches[i], expr.Null(part.Type))
				}
			}
			union.Branches[branch][written+free] = part.Ref()
		}
	}
}

// Distinct returns one row for each combination of the defined values.
func Distinct(input *rel.Node, values []rel.Definition) *rel.Node {
	return rel.New(&rel.Aggregate{Groups: values}, input)
}

// Matching is INTERSECT with a semi join, and EXCEPT with an anti join. The left values become the defined columns.
func (b *Builder) Matching(kind hclspec.JoinType, left *rel.Node, values []rel.Definition, right Operand) *rel.Node {
	return b.Join(kind, Distinct(left, values), right.Rows, allSame(rel.Defined(values).Refs(), right.Values))
}

// MatchingCopies is Matching with ALL. The copies of a row are numbered on each side, and the nth matches the nth.
func (b *Builder) MatchingCopies(
	kind hclspec.JoinType, left *rel.Node, values []rel.Definition, right Operand,
) *rel.Node {
	l := b.numberCopies(Operand{Rows: left.Select(values), Values: rel.Defined(values).Refs()})
	r := b.numberCopies(right)
	return b.Join(kind, l.Rows, r.Rows, allSame(l.Values, r.Values))
}

func (b *Builder) numberCopies(operand Operand) Operand {
	number := b.RowNumber(nil)
	return Operand{
		Rows:   b.Windows(operand.Rows, []Window{{Partition: operand.Values, Call: number}}),
		Values: append(slices.Clone(operand.Values), number.Column.Ref()),
	}
}
