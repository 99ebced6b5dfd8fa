// Package expr type-checks HCL row expressions into trees that planner/dialect compiles to SQL. Of this module, it
// imports only datatype, diag, verbatim and rowfunc.
package expr

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// Op is what a node computes. For operators and functions it is what users write.
type Op string

// Leaves and operators.
const (
	OpColumn  Op = "column"  // Table and Text name it.
	OpGroup   Op = "group"   // The group_by entry named Text.
	OpLiteral Op = "literal" // Text is its text form, unless it is Nullable and so NULL.
	OpWiden   Op = "widen"   // An implicit conversion to Type.
	OpConcat  Op = "concat"
	OpIf      Op = "if"
	OpNegate  Op = "negate"
	OpIsNull  Op = "is_null"
	OpTryCast Op = "try_cast" // From text to Type; NULL where OpCast would fail.
	OpCase    Op = "case"     // See Case.
	OpSame    Op = "same"     // See Same.
	OpUnless  Op = "unless"   // See Unless.

	OpNot          Op = "!"
	OpAnd          Op = "&&"
	OpOr           Op = "||"
	OpEqual        Op = "=="
	OpNotEqual     Op = "!="
	OpLess         Op = "<"
	OpLessEqual    Op = "<="
	OpGreater      Op = ">"
	OpGreaterEqual Op = ">="
	OpAdd          Op = "+"
	OpSubtract     Op = "-"
	OpMultiply     Op = "*"
	OpQuotient     Op = "/"
	OpRemainder    Op = "%"
)

// Functions. Arguments that must be constant are literal nodes.
const (
	OpCoalesce        Op = "coalesce"
	OpNullIf          Op = "nullif"
	OpGreatest        Op = "greatest"
	OpLeast           Op = "least"
	OpAbs             Op = "abs"
	OpRound           Op = "round"
	OpFloor           Op = "floor"
	OpCeil            Op = "ceil"
	OpDivide          Op = "divide"
	OpLower           Op = "lower"
	OpUpper           Op = "upper"
	OpTrim            Op = "trim"
	OpLength          Op = "length"
	OpSubstr          Op = "substr"
	OpReplace         Op = "replace"
	OpLike            Op = "like"
	OpContains        Op = "contains" // The value, then the list's elements.
	OpCast            Op = "cast"     // To Type.
	OpDateTrunc       Op = "date_trunc"
	OpYear            Op = "year"
	OpMonth           Op = "month"
	OpDay             Op = "day"
	OpDateAdd         Op = "date_add"
	OpDateDiff        Op = "date_diff"
	OpConvertTimezone Op = "convert_timezone"
	OpHash            Op = "hash"
	OpSQL             Op = "sql"      // Its arguments, written one after the other.
	OpFragment        Op = "fragment" // Text is SQL, as an argument of OpSQL.
)

// The casts of SQL that differ from OpCast. They convert to Type as DuckDB does.
const (
	// OpConvert takes a text, or a double for an exact number.
	OpConvert Op = "convert"
	// OpTryConvert takes a text, and is NULL where DuckDB cannot read it. On another warehouse it fails for a text of
	// which that is not certain.
	OpTryConvert Op = "try_convert"
	// OpConvertOrNull takes a text, and is NULL where either of the others would fail.
	OpConvertOrNull Op = "convert_or_null"
)

// Node is a typed expression. Nodes are shared between trees and never changed.
type Node struct {
	Op   Op            `json:"op"`
	Type datatype.Type `json:"type"`
	Args []*Node       `json:"args,omitempty"`
	// Table is a column's alias in a join, and empty elsewhere.
	Table string `json:"table,omitempty"`
	Text  string `json:"text,omitempty"`
	// ID identifies a column within an operator tree, where Table and Text only describe it. Elsewhere it is 0.
	ID ColumnID `json:"id,omitempty"`
	// Nullable is false only if the value is never NULL.
	Nullable bool `json:"nullable,omitempty"`

	// weight estimates the size of the node's SQL, and depth counts the operations above its deepest leaf.
	weight, depth int
	// written is where the text of an sql() is in the project. It is nil for other nodes.
	written *hcl.Range
}

// ColumnID tells a column from the others that an operator reads or gives.
type ColumnID int

// Text returns a literal.
func Text(value string) *Node {
	return &Node{Op: OpLiteral, Type: datatype.Of(datatype.Text), Text: value}
}

// Null returns the NULL of a type.
func Null(t datatype.Type) *Node { return &Node{Op: OpLiteral, Type: t, Nullable: true} }

// As converts the expression to a type that holds all its values.
func (n *Node) As(t datatype.Type) *Node { return widen(n, t) }

// Column is a column of a table. Names are in lower case.
type Column struct {
	Name     string        `json:"name"`
	Type     datatype.Type `json:"type"`
	Nullable bool          `json:"nullable,omitempty"`
	// Hidden means that the column is stored only because a refresh needs it, as a part of the key that a SELECT has
	// left out. The view of the open rows does not have it, and no * stands for it.
	Hidden bool `json:"hidden,omitempty"`
}

// Visible returns the columns that are not hidden.
func Visible(columns []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Hidden })
}

// Ref returns the expression that reads the column from the input called alias.
func (c Column) Ref(alias string) *Node {
	return &Node{Op: OpColumn, Type: c.Type, Table: alias, Text: c.Name, Nullable: c.Nullable}
}

// Named is an expression with the name of the column that it fills.
type Named struct {
	Name  string `json:"name"`
	Value *Node  `json:"value"`
}

// Column describes the column that the expression fills.
func (n Named) Column() Column {
	return Column{Name: n.Name, Type: n.Value.Type, Nullable: n.Value.Nullable}
}

// GroupRef returns the expression that reads this group_by entry from a group.
func (n Named) GroupRef() *Node {
	return &Node{Op: OpGroup, Type: n.Value.Type, Text: n.Name, Nullable: n.Value.Nullable}
}

// Collect returns the distinct outermost nodes of the trees that match, in order of appearance.
// Nil trees are passed over.
func Collect(match func(*Node) bool, trees ...*Node) []*Node {
	var found []*Node
	seen := map[string]bool{}
	var walk func(*Node)
	walk = func(n *Node) {
		if !match(n) {
			for _, arg := range n.Args {
				walk(arg)
			}
		} else if text := n.String(); !seen[text] {
			seen[text] = true
			found = append(found, n)
		}
	}
	for _, tree := range trees {
		if tree != nil {
			walk(tree)
		}
	}
	return found
}

// Columns returns the distinct column references of the trees.
func Columns(trees ...*Node) []*Node {
	return Collect(func(n *Node) bool { return n.Op == OpColumn }, trees...)
}

// Conjuncts splits a condition at its outermost && operators.
func (n *Node) Conjuncts() []*Node {
	if n.Op != OpAnd {
		return []*Node{n}
	}
	return slices.Concat(n.Args[0].Conjuncts(), n.Args[1].Conjuncts())
}

// Unwidened looks through an implicit conversion that keeps distinct values distinct.
func (n *Node) Unwidened() *Node {
	if n.Op == OpWiden && n.Type.Kind != datatype.Double {
		return n.Args[0]
	}
	return n
}

// Lenient returns the expression with NULL for text that a cast cannot read.
func (n *Node) Lenient() *Node {
	lenient := *n
	if n.Op == OpCast && n.Args[0].Type.Kind == datatype.Text {
		lenient.Op = OpTryCast
	}
	if n.readsTextAsSQL() && n.Type.Kind != datatype.JSON {
		lenient.Op = OpConvertOrNull
	}
	lenient.Args = make([]*Node, len(n.Args))
	for i, arg := range n.Args {
		lenient.Args[i] = arg.Lenient()
	}
	return &lenient
}

func (n *Node) readsTextAsSQL() bool {
	return (n.Op == OpConvert || n.Op == OpTryConvert) && n.Args[0].Type.Kind == datatype.Text
}

// Partial reports whether the expression is defined for some values only, overflow aside.
func (n *Node) Partial() bool {
	narrows := n.Op == OpCast && (n.Type.Exact() || n.Args[0].Type.Kind == datatype.Text)
	zoned := n.Op == OpConvertTimezone && (n.Args[0].Op != OpLiteral || n.Args[1].Op != OpLiteral)
	call, isInCatalog := n.catalogCall()
	canFail := slices.Contains([]Op{OpSQL, OpUnless, OpConvert, OpTryConvert}, n.Op) || isInCatalog && call.Partial()
	return narrows || zoned || canFail || slices.ContainsFunc(n.Args, (*Node).Partial)
}

// Replace returns the expression with each outermost node for which with gives another in its place. The function
// gives nil for a node that is to stay, whose arguments it is then asked about.
func (n *Node) Replace(with func(*Node) *Node) *Node {
	if replacement := with(n); replacement != nil {
		return replacement
	}
	replaced := *n
	replaced.Args = slices.Clone(n.Args)
	for i, arg := range n.Args {
		replaced.Args[i] = arg.Replace(with)
		replaced.Nullable = replaced.Nullable || replaced.Args[i].Nullable && !arg.Nullable
	}
	return &replaced
}
