package sqlast

// QueryType tells which fields of a Query are set.
type QueryType string

// The types of query.
const (
	Select       QueryType = "SELECT_NODE"
	SetOperation QueryType = "SET_OPERATION_NODE"
	Recursion    QueryType = "RECURSIVE_CTE_NODE"
)

// Query is a SELECT, or several that are combined.
type Query struct {
	Type QueryType `json:"type"`
	With struct {
		Entries []CTE `json:"map"`
	} `json:"cte_map"`
	Modifiers []Modifier `json:"modifiers"`

	Columns []*Expr `json:"select_list"`
	From    *Table  `json:"from_table"`
	Where   *Expr   `json:"where_clause"`
	// GroupingSets holds positions in Groups. A plain GROUP BY has one set.
	Groups       []*Expr `json:"group_expressions"`
	GroupingSets [][]int `json:"group_sets"`
	Grouping     string  `json:"aggregate_handling"`
	Having       *Expr   `json:"having"`
	Qualify      *Expr   `json:"qualify"`
	Sample       *Sample `json:"sample"`

	SetOperator SetOperator `json:"setop_type"`
	KeepsCopies bool        `json:"setop_all"`
	Operands    []*Query    `json:"children"`

	// Name and the fields after it are those of a CTE under WITH RECURSIVE that is a union.
	Name             string `json:"cte_name"`
	Left             *Query `json:"left"`
	Right            *Query `json:"right"`
	UnionKeepsCopies bool   `json:"union_all"`
}

// GroupsByAll reports whether the query has GROUP BY ALL.
func (q *Query) GroupsByAll() bool { return q.Grouping == "FORCE_AGGREGATES" }

// Span returns the place of the query's first column, since the query itself has none.
func (q *Query) Span() Span {
	switch {
	case len(q.Columns) > 0:
		return q.Columns[0].Span
	case len(q.Operands) > 0:
		return q.Operands[0].Span()
	case q.Left != nil:
		return q.Left.Span()
	}
	return Nowhere
}

// Sample stands for a clause that samples rows.
type Sample struct{}

// SetOperator combines the rows of queries.
type SetOperator string

// The set operators.
const (
	Union       SetOperator = "UNION"
	UnionByName SetOperator = "UNION_BY_NAME"
	Intersect   SetOperator = "INTERSECT"
	Except      SetOperator = "EXCEPT"
)

// CTE is an entry of WITH.
type CTE struct {
	Name string `json:"key"`
	Body struct {
		Columns []string `json:"aliases"`
		Query   *Query   `json:"query_node"`
	} `json:"value"`
}

// ModifierType tells which fields of a Modifier are set.
type ModifierType string

// The types of modifier.
const (
	Distinct ModifierType = "DISTINCT_MODIFIER"
	OrderBy  ModifierType = "ORDER_MODIFIER"
	Limit    ModifierType = "LIMIT_MODIFIER"
)

// Modifier is a DISTINCT, an ORDER BY or a LIMIT.
type Modifier struct {
	Type      ModifierType `json:"type"`
	On        []*Expr      `json:"distinct_on_targets"`
	Order     []Ordering   `json:"orders"`
	Limit     *Expr        `json:"limit"`
	Offset    *Expr        `json:"offset"`
	LimitType string       `json:"limit_type"`
}

// Ordering is an entry of an ORDER BY.
type Ordering struct {
	Value     *Expr  `json:"expression"`
	Direction string `json:"type"`
	Nulls     string `json:"null_order"`
}

// Descending reports whether the entry has DESC.
func (o Ordering) Descending() bool { return o.Direction == "DESCENDING" }

// NullsFirst reports whether the entry has NULLS FIRST. Without it NULL comes last in both directions.
func (o Ordering) NullsFirst() bool { return o.Nulls == "NULLS FIRST" }

// TableType tells which fields of a Table are set.
type TableType string

// The types of table.
const (
	NoTable       TableType = "EMPTY"
	NamedTable    TableType = "BASE_TABLE"
	DerivedTable  TableType = "SUBQUERY"
	JoinedTable   TableType = "JOIN"
	ValuesTable   TableType = "EXPRESSION_LIST"
	FunctionTable TableType = "TABLE_FUNCTION"
	PivotedTable  TableType = "PIVOT"
)

// Table is what stands after FROM.
type Table struct {
	Span
	Type        TableType `json:"type"`
	Alias       string    `json:"alias"`
	ColumnNames []string  `json:"column_name_alias"`
	Sample      *Sample   `json:"sample"`

	Name QualifiedName `json:"qualified_name"`
	At   *struct {
		Unit  string `json:"unit"`
		Value *Expr  `json:"expr"`
	} `json:"at_clause"`

	Subquery *Statement `json:"subquery"`
	Rows     [][]*Expr  `json:"values"`

	Function   *Expr  `json:"function"`
	Ordinality string `json:"with_ordinality"`

	Left  *Table `json:"left"`
	Right *Table `json:"right"`
	// JoinType is INNER, LEFT, RIGHT, FULL, SEMI or ANTI, and Pairing is REGULAR, CROSS, NATURAL or another.
	JoinType string   `json:"join_type"`
	Pairing  string   `json:"ref_type"`
	On       *Expr    `json:"condition"`
	Using    []string `json:"using_columns"`

	// Source and the fields after it are those of a PIVOT; or of an UNPIVOT, which has ValueNames.
	Source       *Table   `json:"source"`
	Aggregates   []*Expr  `json:"aggregates"`
	Pivots       []Pivot  `json:"pivots"`
	GroupNames   []string `json:"groups"`
	ValueNames   []string `json:"unpivot_names"`
	IncludeNulls bool     `json:"include_nulls"`
}

// QualifiedName is a name with its schema, if it has one.
type QualifiedName struct {
	Path []string `json:"path"`
}

// Pivot is one FOR … IN (…) of a PIVOT or an UNPIVOT.
type Pivot struct {
	// Values holds what a PIVOT compares with its entries, and Names the column of names that an UNPIVOT adds.
	Values  []*Expr  `json:"pivot_expressions"`
	Names   []string `json:"unpivot_names"`
	Entries []struct {
		Value *Expr  `json:"star_expr"`
		Alias string `json:"alias"`
	} `json:"entries"`
}
