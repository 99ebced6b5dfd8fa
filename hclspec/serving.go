package hclspec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// Operator is the first label of a serving block.
type Operator string

// The operators.
const (
	Select    Operator = "select"
	Aggregate Operator = "aggregate"
	Join      Operator = "join"
	Top       Operator = "top"
	Union     Operator = "union"
	SQL       Operator = "sql"
	Versions  Operator = "versions"
)

// Incremental tells along which dimensions a refresh narrows its work.
type Incremental string

// The incremental modes. All give the same rows.
const (
	ByKeyAndTime Incremental = "key_and_time"
	ByKey        Incremental = "key"
	ByTime       Incremental = "time"
	Whole        Incremental = "none"
)

// UsesKey reports whether only the affected keys are recomputed.
func (i Incremental) UsesKey() bool { return i == ByKeyAndTime || i == ByKey }

// UsesTime reports whether only the time from the earliest change on is recomputed.
func (i Incremental) UsesTime() bool { return i == ByKeyAndTime || i == ByTime }

// Serving is a serving block. Its expressions are typed by the planner, which knows the inputs' columns.
type Serving struct {
	Block
	// Operator is empty if the label is unknown.
	Operator Operator
	From     Input
	Joins    []JoinStep
	Where    *expr.Source
	GroupBy  []Entry
	// Columns is nil if the attribute is absent.
	Columns []Entry
	Having  *expr.Source
	// Key narrows a join's key, or names a query's; nil if the attribute is absent.
	Key         []Entry
	KeyRange    hcl.Range
	Incremental Incremental
	OrderBy     []Ordering
	// Others holds a union's tables after From.
	Others       []Input
	OriginColumn string
	OriginRange  hcl.Range
	// IncludeColumns names the inputs whose columns come before Columns.
	IncludeColumns []Entry
	// Limit is how many rows of each group a top keeps. It is 0 for another operator.
	Limit int64
	// Query is nil unless the operator is SQL.
	Query *Query
	// Backdate lets each key's first version in a versions block be valid from the beginning of time.
	Backdate bool
	// ColumnDescriptions is zero without that attribute.
	ColumnDescriptions ColumnDescriptions
	// StandsFor is empty unless the block takes the place of a table that a test gives. It is then that one's operator.
	StandsFor Operator
}

// Input is a table that a serving table reads, and the name that expressions use for it.
type Input struct {
	Reference
	Alias string
}

// Entry is a named row expression.
type Entry struct {
	Name      string
	NameRange hcl.Range
	Value     expr.Source
}

// Address returns the table's address.
func (s *Serving) Address() Address { return Address{LayerServing, s.Name} }

// Inputs returns the from table, then each other one.
func (s *Serving) Inputs() []Input {
	if s.Query != nil {
		return slices.Clone(s.Query.Tables)
	}
	inputs := append([]Input{s.From}, s.Others...)
	for _, step := range s.Joins {
		inputs = append(inputs, step.Table)
	}
	return inputs
}

// hasAlias reports whether one of the inputs has the alias. An empty one belongs to a reference that could not be read.
func hasAlias(inputs []Input, alias string) bool {
	return alias != "" && slices.ContainsFunc(inputs, func(in Input) bool { return in.Alias == alias })
}

func isNameless(in Input) bool { return in.Alias == "" }

// servingAttributes lists what the block of each operator takes, as readBody needs it.
var servingAttributes = map[Operator][]string{
	Select:    {"from!", "as", "where", "columns", "incremental", "include_columns"},
	Aggregate: {"from!", "as", "where", "columns", "incremental", "group_by", "having"},
	Join:      {"from!", "as", "where", "columns", "incremental", "include_columns", "key"},
	Top:       {"from!", "as", "where", "columns", "incremental", "group_by", "order_by!", "limit"},
	Union:     {"from!", "origin_column", "incremental"},
	SQL:       {"query!", "parameters", "key", "incremental"},
	Versions:  {"from!", "as", "where", "columns", "incremental", "backdate"},
}

func (d *decoder) decodeServing(block *hcl.Block) {
	operator, ok := typeLabel(d, block, "operator", Select, Aggregate, Join, Top, Union, SQL, Versions)
	if !ok {
		d.config.Serving = append(d.config.Serving, &Serving{Block: d.placeholder(block)})
		return
	}
	var nested []hcl.BlockHeaderSchema
	if operator == Join {
		nested = append(nested, hcl.BlockHeaderSchema{Type: "join", LabelNames: []string{"type"}})
	}
	attributes := append(slices.Clone(servingAttributes[operator]), "column_descriptions")
	if operator == SQL && d.pinned {
		attributes = append(attributes, movedTables)
	}
	before := len(d.diags)
	b := d.readBody(block, attributes, nested...)
	s := &Serving{
		Operator:       operator,
		Where:          b.rowExpression("where"),
		GroupBy:        b.entries("group_by"),
		Columns:        b.entries("columns"),
		IncludeColumns: b.entries("include_columns"),
		Having:         b.rowExpression("having"),
		OrderBy:        b.orderBy(),
		Key:            b.entries("key"),
		KeyRange:       b.rangeOf("key"),
		Backdate:       b.flag("backdate"),
		Incremental:    choice(b, "incremental", ByKeyAndTime, ByKey, ByTime, Whole),
	}
	s.ColumnDescriptions = b.columnDescriptions()
	switch operator {
	case Union:
		b.decodeUnion(s)
	case SQL:
		s.Query = b.decodeQuery()
	case Top:
		s.From = b.input("from")
		s.Limit = b.limit()
	case Join:
		s.From = b.input("from")
		b.decodeJoins(s)
	default:
		s.From = b.input("from")
	}
	s.Block = b.finish()
	if s.Invalid && !d.diags[before:].HasErrors() && slices.ContainsFunc(s.Inputs(), isNameless) {
		s = &Serving{Block: s.Block} // Its expressions may use a name that is not known yet, as for each.value.
	}
	s.frozen = b.freeze()
	if s.Query != nil && s.frozen != "" && len(s.Query.moved) > 0 && !d.pinned {
		s.frozen = formatted(withMovedTables(s.frozen, s.Query.moved))
	}
	d.config.Serving = append(d.config.Serving, s)
}

// input reads a reference to a table, with the alias that the block's as gives it.
func (b body) input(attribute string) Input {
	if !b.has(attribute) {
		return Input{}
	}
	in := b.inputIn(b.attrs[attribute].Expr, attribute, LayerStaging, LayerServing)
	if alias := b.text("as"); alias != "" {
		in.Alias = b.identifier(alias, b.rangeOf("as"))
	} else if in.Alias != in.Address.Name {
		b.freezeAlias(in)
	}
	if slices.Contains([]string{"var", "local", "self"}, in.Alias) || in.Alias == "each" && b.current.key != "" {
		b.errorf(in.Range, "Reserved name",
			`%q has its own meaning in expressions. Give the table another name here with as = "...".`, in.Alias)
	}
	return in
}

// rowExpression returns nil if the attribute is absent.
func (b body) rowExpression(name string) *expr.Source {
	if !b.has(name) {
		return nil
	}
	return new(b.withConstants(b.attrs[name].Expr))
}

// withConstants pairs a row expression with the values of the variables and locals that it uses.
func (b body) withConstants(e hcl.Expression) expr.Source {
	context := b.constants.context(e)
	var refused []string
	for _, t := range e.Variables() {
		if !expr.IsConstantRoot(t) {
			continue
		}
		if value, _ := t[:2].TraverseAbs(context); value.ContainsMarked() {
			b.refuseSensitive(t.SourceRange())
			refused = append(refused, t.RootName())
		}
	}
	for _, root := range refused {
		context.Variables[root] = cty.DynamicVal // An error in the type check could quote the value.
	}
	syntax, _ := e.(hclsyntax.Expression) // Only native syntax is parsed.
	return expr.Source{Syntax: syntax, Constants: context}
}

// entries reads a map of names to row expressions, or a list of columns that keep their names.
func (b body) entries(name string) []Entry {
	if !b.has(name) {
		return nil
	}
	entries := []Entry{}
	add := func(entry Entry) {
		if slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == entry.Name }) {
			b.errorf(entry.NameRange, "Duplicate column",
				"%s has %q twice; names match without regard to case. Rename one.", name, entry.Name)
			return
		}
		entries = append(entries, entry)
	}
	items, _ := hcl.ExprMap(b.attrs[name].Expr)     // It is empty unless this is a map.
	elements, _ := hcl.ExprList(b.attrs[name].Expr) // It is empty unless this is a list.
	if len(items)+len(elements) > MostColumns {
		b.errorf(b.rangeOf(name), "Too many columns",
			"A table can have %d. Leave some out, or split the table.", MostColumns)
		return entries
	}
	switch e := b.attrs[name].Expr.(type) {
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			if key, ok := b.entryName(item.KeyExpr); ok {
				add(Entry{Name: key, NameRange: item.KeyExpr.Range(), Value: b.withConstants(item.ValueExpr)})
			}
		}
	case *hclsyntax.TupleConsExpr:
		for _, element := range e.Exprs {
			if entry, ok := b.listedColumn(name, element); ok {
				add(entry)
			}
		}
	default:
		b.errorf(e.Range(), "Invalid "+name,
			"Write a list of columns, as in [a, b], or a map of names to expressions, as in { total = a + b }.")
	}
	return entries
}

func (b body) entryName(e hcl.Expression) (string, bool) {
	before := b.failures
	key := b.constants.evaluate(e)
	if key.IsMarked() || key.IsKnown() && (key.IsNull() || key.Type() != cty.String) {
		b.errorf(e.Range(), "Invalid column name", `Write a name, as in total or "Net Amount".`)
	}
	if b.failures > before {
		return "", false
	}
	if !key.IsKnown() {
		return Place(e.Range()), true // The name needs a variable without a value, so a unique one stands in.
	}
	return ColumnName(verbatim.Normalize(key.AsString())), true
}

// listedColumn reads a column in a list: amount, payments.amount or "amount".
func (b body) listedColumn(attribute string, e hclsyntax.Expression) (Entry, bool) {
	if quoted, ok := e.(*hclsyntax.TemplateExpr); ok && quoted.IsStringLiteral() {
		name, _ := quoted.Value(nil)
		root := hcl.TraverseRoot{Name: ColumnName(verbatim.Normalize(name.AsString())), SrcRange: e.Range()}
		e = &hclsyntax.ScopeTraversalExpr{Traversal: hcl.Traversal{root}, SrcRange: e.Range()}
	}
	if column, ok := e.(*hclsyntax.ScopeTraversalExpr); ok && !expr.IsConstantRoot(column.Traversal) {
		if name, ok := expr.StepName(column.Traversal[len(column.Traversal)-1]); ok {
			return Entry{Name: ColumnName(name), NameRange: e.Range(), Value: b.withConstants(e)}, true
		}
	}
	b.errorf(e.Range(), "Expression needs a name",
		"A list holds columns only. To name expressions, write a map: %s = { name = ... }.", attribute)
	return Entry{}, false
}
