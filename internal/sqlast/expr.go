package sqlast

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Class tells which fields of an Expr are set.
type Class string

// The classes of expression.
const (
	Between     Class = "BETWEEN"
	Case        Class = "CASE"
	Cast        Class = "CAST"
	Column      Class = "COLUMN_REF"
	Comparison  Class = "COMPARISON"
	Conjunction Class = "CONJUNCTION"
	Constant    Class = "CONSTANT"
	Function    Class = "FUNCTION"
	// Lambda is also what the parser makes of JSON's operator ->.
	Lambda    Class = "LAMBDA"
	Operator  Class = "OPERATOR"
	Parameter Class = "PARAMETER"
	Star      Class = "STAR"
	Subquery  Class = "SUBQUERY"
	TypeName  Class = "TYPE"
	Window    Class = "WINDOW"
)

// Kind is the operation of an Operator, a Comparison or a Conjunction.
type Kind string

// The kinds that Chronoform knows.
const (
	And            Kind = "CONJUNCTION_AND"
	Or             Kind = "CONJUNCTION_OR"
	Not            Kind = "OPERATOR_NOT"
	IsNull         Kind = "OPERATOR_IS_NULL"
	IsNotNull      Kind = "OPERATOR_IS_NOT_NULL"
	Coalesce       Kind = "OPERATOR_COALESCE"
	In             Kind = "COMPARE_IN"
	NotIn          Kind = "COMPARE_NOT_IN"
	Equal          Kind = "COMPARE_EQUAL"
	NotEqual       Kind = "COMPARE_NOTEQUAL"
	Less           Kind = "COMPARE_LESSTHAN"
	LessOrEqual    Kind = "COMPARE_LESSTHANOREQUALTO"
	Greater        Kind = "COMPARE_GREATERTHAN"
	GreaterOrEqual Kind = "COMPARE_GREATERTHANOREQUALTO"
	IsDistinct     Kind = "COMPARE_DISTINCT_FROM"
	IsNotDistinct  Kind = "COMPARE_NOT_DISTINCT_FROM"
	Grouping       Kind = "GROUPING_FUNCTION"
	Element        Kind = "ARRAY_EXTRACT"
	Slice          Kind = "ARRAY_SLICE"
)

// Expr is an expression.
type Expr struct {
	Span
	Class Class  `json:"class"`
	Kind  Kind   `json:"type"`
	Alias string `json:"alias"`

	// Path is a column's name, after that of its table if it has one.
	Path      []string `json:"column_names"`
	Literal   *Literal `json:"literal"`
	Parameter string   `json:"identifier"`

	// Children holds the operands of an Operator or a Conjunction, or the numbers after a TypeName.
	Children []*Expr `json:"children"`
	Left     *Expr   `json:"left"`
	Right    *Expr   `json:"right"`
	Input    *Expr   `json:"input"`
	Lower    *Expr   `json:"lower"`
	Upper    *Expr   `json:"upper"`
	Branches []struct {
		When *Expr `json:"when_expr"`
		Then *Expr `json:"then_expr"`
	} `json:"case_checks"`
	Else *Expr `json:"else_expr"`

	// Child is what a Cast converts, or what stands before IN or ANY.
	Child *Expr `json:"child"`
	To    *Expr `json:"type_expr"`
	IsTry bool  `json:"try_cast"`

	// Head and Body are the sides of a Lambda. Body is also the pattern of COLUMNS().
	Head *Expr `json:"lhs"`
	Body *Expr `json:"expr"`

	Call
	Frame
	StarOptions

	Subquery *Statement `json:"subquery"`
	// Quantifier is SCALAR, EXISTS or ANY. The parser writes IN as = ANY, and ALL as a negated ANY.
	Quantifier string `json:"subquery_type"`
	Compares   Kind   `json:"comparison_type"`
}

// Literal is a constant as it is written.
type Literal struct {
	// Kind is INTEGER, NUMERIC, STRING, BOOLEAN, NULL_LITERAL or another.
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// Call holds the parts of a Function or a Window. A TypeName has its name here too.
type Call struct {
	Name       QualifiedName `json:"qualified_name"`
	Arguments  []Argument    `json:"arguments"`
	IsDistinct bool          `json:"distinct"`
	Filter     *Expr         `json:"filter"`
	OrderBy    struct {
		Order []Ordering `json:"orders"`
	} `json:"order_bys"`
}

// Argument is one of a call.
type Argument struct {
	// Name is empty unless the argument is written name := value.
	Name  string `json:"name"`
	Value *Expr  `json:"expression"`
}

// Function returns the name that is called, in lower case and without a schema. It is empty for what is no call.
func (c Call) Function() string {
	if len(c.Name.Path) == 0 {
		return ""
	}
	return strings.ToLower(c.Name.Path[len(c.Name.Path)-1])
}

// Args returns the values of the arguments.
func (c Call) Args() []*Expr {
	args := make([]*Expr, len(c.Arguments))
	for i, argument := range c.Arguments {
		args[i] = argument.Value
	}
	return args
}

// Frame holds the parts that only a Window has.
type Frame struct {
	PartitionBy []*Expr    `json:"partitions"`
	WindowOrder []Ordering `json:"orders"`
	// Start and End are written like EXPR_PRECEDING_ROWS, CURRENT_ROW_RANGE or UNBOUNDED_FOLLOWING.
	Start       string `json:"start"`
	End         string `json:"end"`
	StartOffset *Expr  `json:"start_expr"`
	EndOffset   *Expr  `json:"end_expr"`
	// Exclusion is NO_OTHER, CURRENT_ROW, GROUP or TIES.
	Exclusion     string     `json:"exclude_clause"`
	IgnoresNulls  bool       `json:"ignore_nulls"`
	WindowFilter  *Expr      `json:"filter_expr"`
	ArgumentOrder []Ordering `json:"arg_orders"`
}

// StarOptions holds the parts of a Star.
type StarOptions struct {
	// Relation is the t of t.*.
	Relation string `json:"relation_name"`
	// IsColumns means that it is written COLUMNS(…), or stands for the ALL of ORDER BY ALL.
	IsColumns         bool              `json:"columns"`
	Excluded          []string          `json:"exclude_list"`
	QualifiedExcluded []QualifiedColumn `json:"qualified_exclude_list"`
	Replaced          []struct {
		Name  string `json:"key"`
		Value *Expr  `json:"value"`
	} `json:"replace_list"`
	Renamed []struct {
		From QualifiedColumn `json:"key"`
		To   string          `json:"value"`
	} `json:"rename_list"`
}

// QualifiedColumn is a column's name, with or without that of its table.
type QualifiedColumn struct {
	Table  string `json:"table"`
	Column string `json:"column"`
}

// Text returns a text that is equal for two expressions that are written alike, but for their places and aliases.
func (e *Expr) Text() string {
	bare := *e
	bare.Alias = ""
	text, _ := json.Marshal(bare) // It has only plain data.
	return string(text)
}

// At returns a copy of a constant or of a list of such that stands at another place.
func (e *Expr) At(span Span) *Expr {
	moved := *e
	moved.Span = span
	moved.Arguments = slices.Clone(e.Arguments)
	for i, argument := range e.Arguments {
		moved.Arguments[i].Value = argument.Value.At(span)
	}
	return &moved
}

// NewLiteral returns a constant of one of the kinds of Literal.
func NewLiteral(kind, text string) *Expr {
	return &Expr{Class: Constant, Literal: &Literal{Kind: kind, Text: text}}
}

// NewList returns what the parser makes of [a, b].
func NewList(elements []*Expr) *Expr {
	list := &Expr{Class: Function, Call: Call{Name: QualifiedName{Path: []string{"list_value"}}}}
	for _, element := range elements {
		list.Arguments = append(list.Arguments, Argument{Value: element})
	}
	return list
}

// LiteralSQL writes the result of NewLiteral or NewList as DuckDB's SQL.
func (e *Expr) LiteralSQL() string {
	switch {
	case e.Class == Function:
		elements := make([]string, len(e.Arguments))
		for i, element := range e.Args() {
			elements[i] = element.LiteralSQL()
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case e.Literal.Kind == "STRING":
		return "'" + strings.ReplaceAll(e.Literal.Text, "'", "''") + "'"
	}
	return cmp.Or(e.Literal.Text, "NULL")
}
