package hclspec

import (
	"errors"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// LongestQuery is the most bytes that the query of a serving "sql" block can have.
const LongestQuery = 1 << 20

// SQLParser reads DuckDB's SQL. That needs cgo, which this package does without; executor.SQLParser is one.
type SQLParser interface {
	// Parse returns what json_serialize_sql gives for a text, also for one with an error. For one statement it also
	// returns that without its comments and its layout.
	Parse(query string) (tree []byte, canonical string, err error)
}

// Query is what a serving "sql" block has.
type Query struct {
	// Text is as it is written, but with plain line feeds. Canonical has no comments and no layout.
	Text, Canonical string
	// Syntax is nil if the text has an error, or needs a variable that has no value.
	Syntax *sqlast.Query
	// Parameters holds the value of each, by its name in lower case. Unknown means that one has no value yet.
	Parameters map[string]*sqlast.Expr
	Unknown    bool
	// Tables holds those that the text names, once each. The alias is the name in the text, in lower case.
	Tables []Input

	// moved is the attribute movedTables.
	moved map[string]Address
	// origin is where the text is written.
	origin queryOrigin
}

// movedTables is an attribute that only a frozen block has. It maps the names in its query to where these tables have
// moved since it was applied, or to what they meant in its module.
const movedTables = "moved_tables"

func (b body) decodeQuery() *Query {
	q := &Query{Text: plainText(b.nonEmpty("query", b.verbatimText))}
	q.moved = readMovedTables(b.block.Body.(*hclsyntax.Body).Attributes[movedTables])
	q.Parameters, q.Unknown = b.parameters()
	if q.Text == "" {
		return q
	}
	q.origin = b.originOf(b.attrs["query"].Expr, q.Text)
	switch {
	case len(q.Text) > LongestQuery:
		b.errorf(b.rangeOf("query"), "Query too long", "It has %s, and can have %s. Make tables of some of its parts.",
			diag.Count(len(q.Text), "byte"), diag.Number(LongestQuery))
	case strings.Contains(q.Text, "\x00"):
		b.errorf(b.rangeOf("query"), "Query is not text", "It has a zero byte, as UTF-16 has. Save it as UTF-8.")
	case b.config.parser == nil:
		b.errorf(b.rangeOf("query"), "No SQL parser", "This program has loaded the project without Options.SQLParser.")
	default:
		b.parse(q)
	}
	if q.Syntax != nil && b.current.module.parent != nil {
		b.resolveModuleNames(q)
	}
	return q
}

// plainText drops what editors on Windows add, which would else become part of a literal that spans lines.
func plainText(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
}

func (b body) parse(q *Query) {
	tree, canonical, err := b.config.parser.Parse(q.Text)
	if err == nil {
		q.Canonical = canonical
		q.Syntax, err = sqlast.Decode(tree)
	}
	if inText, ok := errors.AsType[*sqlast.Error](err); ok {
		b.report(q.Diagnostic(inText))
	} else if err != nil {
		b.errorf(b.rangeOf("query"), "Cannot read the query", "%s", diag.Sentence(err))
	}
}

// Diagnostic returns an error in the query with its place in the project.
func (q *Query) Diagnostic(err *sqlast.Error) *hcl.Diagnostic {
	return diag.Errorf(q.Range(err.At), err.Summary, "%s", err.Detail)
}

// readMovedTables takes the attribute as RenameTable has written it, or nil.
func readMovedTables(attribute *hclsyntax.Attribute) map[string]Address {
	moved := map[string]Address{}
	if attribute == nil {
		return moved
	}
	entries, _ := hcl.ExprMap(attribute.Expr)
	for _, entry := range entries {
		if name, diags := entry.Key.Value(nil); !diags.HasErrors() && name.Type() == cty.String {
			moved[name.AsString()] = addressIn(entry.Value)
		}
	}
	return moved
}

// ServingQueryIn returns the query in the frozen text of a serving "sql" block, and nothing for another block.
func ServingQueryIn(frozen string) string { return plainText(queryOf(frozen, LayerServing)) }

func (b body) parameters() (parameters map[string]*sqlast.Expr, unknown bool) {
	parameters = map[string]*sqlast.Expr{}
	if !b.has("parameters") {
		return parameters, false
	}
	at, all := b.rangeOf("parameters"), b.constant("parameters")
	switch t := all.Type(); {
	case all.ContainsMarked():
		b.refuseSensitive(at)
		return nil, false
	case !all.IsKnown():
		return parameters, true
	case all.IsNull():
		return parameters, false
	case !t.IsObjectType() && !t.IsMapType():
		b.errorf(at, "Wrong type", "parameters must be a map, as in { vat = var.vat }.")
		return nil, false
	}
	values := all.AsValueMap()
	for _, written := range slices.Sorted(maps.Keys(values)) {
		name := strings.ToLower(verbatim.Normalize(written))
		if parameters[name] != nil {
			b.errorf(at, "Duplicate parameter", "There are two called %q; names match without regard to case.", name)
		}
		if parameters[name] = sqlValue(values[written], true); parameters[name] == nil {
			b.errorf(at, "Wrong type",
				"The parameter %q must be text, a number, a boolean, null or a list of such.", name)
		}
	}
	return parameters, !all.IsWhollyKnown()
}

// sqlValue returns the literal of a constant, or nil if it has none. One that is not known yet is NULL.
func sqlValue(value cty.Value, mayBeList bool) *sqlast.Expr {
	switch t := value.Type(); {
	case !value.IsKnown() || value.IsNull():
		return sqlast.NewLiteral("NULL_LITERAL", "")
	case t == cty.String:
		return sqlast.NewLiteral("STRING", verbatim.Restore(value.AsString()))
	case t == cty.Bool:
		return sqlast.NewLiteral("BOOLEAN", strconv.FormatBool(value.True()))
	case t == cty.Number:
		return sqlNumber(value.AsBigFloat())
	case mayBeList && (t.IsListType() || t.IsTupleType() || t.IsSetType()):
		var elements []*sqlast.Expr
		for _, element := range value.AsValueSlice() {
			elements = append(elements, sqlValue(element, false))
		}
		if !slices.Contains(elements, nil) {
			return sqlast.NewList(elements)
		}
	}
	return nil
}

func sqlNumber(number *big.Float) *sqlast.Expr {
	const beyondDouble = 1100 // A binary exponent.
	if exponent := number.MantExp(nil); number.IsInf() || max(exponent, -exponent) > beyondDouble {
		return nil
	}
	// Arithmetic on constants is binary at 512 bits. Rounding to 100 digits removes its noise.
	number, _, _ = big.ParseFloat(number.Text('e', 100), 10, number.Prec(), big.ToNearestEven)
	if number.IsInt() {
		return sqlast.NewLiteral("INTEGER", number.Text('f', -1))
	}
	return sqlast.NewLiteral("NUMERIC", number.Text('f', -1))
}

// Table returns the address of a table that the query names. It is zero after an error.
func (q *Query) Table(t *sqlast.Table) Address {
	name := ColumnName(verbatim.Normalize(t.Name.Path[len(t.Name.Path)-1]))
	if i := slices.IndexFunc(q.Tables, func(in Input) bool { return in.Alias == name }); i >= 0 {
		return q.Tables[i].Address
	}
	return Address{}
}

// resolveTables finds the tables that a block's query names, which can only be done once all are declared.
func (d *decoder) resolveTables(tables declaredTables, s *Serving) {
	q := s.Query
	q.visitTables(func(t *sqlast.Table, path []string) {
		in := Input{Reference: Reference{Range: q.Range(t.Span)}, Alias: path[len(path)-1]}
		in.Address = d.addressOf(tables, q, path, in.Range)
		isIt := func(known Input) bool { return known.Alias == in.Alias && known.Address == in.Address }
		if in.Address == (Address{}) {
			s.Invalid = true
		} else if !slices.ContainsFunc(q.Tables, isIt) {
			q.Tables = append(q.Tables, in)
		}
	})
}

// addressOf reads staging.x, serving.x or x. It reports another name, and returns the zero address for it.
func (d *decoder) addressOf(tables declaredTables, q *Query, path []string, at hcl.Range) Address {
	name := path[len(path)-1]
	if to, hasMoved := q.moved[name]; hasMoved {
		return to
	}
	layer := Layer(path[0])
	switch {
	case len(path) == 2 && (layer == LayerStaging || layer == LayerServing):
		return Address{layer, name}
	case len(path) == 1 && tables[Address{LayerServing, name}] != nil:
		return Address{LayerServing, name}
	case len(path) == 1 && strings.ContainsAny(name, "./"):
		d.errorf(at, "A file has no history", "This reads what is there now, so history could not be recomputed. "+
			`Capture the file with a source "files" and a staging block, and read that table.`)
	case len(path) == 1 && (tables.hasName(name) || d.config.Discovers()):
		return Address{LayerStaging, name}
	case len(path) == 1 && tables.mayHave(name):
	default:
		var names []string
		for _, address := range tables.addresses() {
			names = append(names, address.Name)
		}
		d.errorf(at, "Unknown table", "No block or CTE declares %s. A table is named staging.x, serving.x or x.%s",
			strings.Join(path, "."), diag.Suggest(name, names))
	}
	return Address{}
}
