package scalar

import (
	"maps"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/rowfunc"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// invocation is a call of a function or of an operator, whose arguments are typed.
type invocation struct {
	site
	// name is as it is written, in lower case.
	name string
	args []Value
}

// function is a function that SQL can call.
type function struct {
	// usage shows the arguments in an error.
	usage string
	// fewest and most bound the number of arguments.
	fewest, most int
	// compose is nil for a function that is just an entry of the catalog.
	compose func(invocation) Value
	entry   *rowfunc.Function
}

// variadic is the most arguments of a function that takes any number.
const variadic = 1 << 30

// functions holds each function by each of its names. It is filled by init, since the functions lead back to it.
var functions = map[string]function{}

func init() {
	for _, f := range rowfunc.All() {
		for _, name := range append([]string{f.Name}, f.Aliases...) {
			if !f.Internal {
				functions[name] = function{usage: f.Usage(), fewest: f.Required(), most: len(f.Params), entry: f}
			}
		}
	}
	declare := func(names, usage string, fewest, most int, compose func(invocation) Value) {
		for name := range strings.FieldsSeq(names) {
			functions[name] = function{usage: usage, fewest: fewest, most: most, compose: compose}
		}
	}
	declare("if", "condition, a, b", 3, 3, invocation.ifElse)
	declare("nullif", "a, b", 2, 2, invocation.nullIf)
	declare("greatest least", "a, b, ...", 1, variadic, invocation.extreme)

	declare("+ -", "a, b", 1, 2, invocation.arithmetic)
	declare("* / // %", "a, b", 2, 2, invocation.arithmetic)
	declare("mod", "a, b", 2, 2, invocation.mod)
	declare("abs @", "x", 1, 1, invocation.abs)
	declare("floor ceil ceiling", "x", 1, 1, invocation.toWhole)
	declare("round", "x[, places]", 1, 2, invocation.round)
	declare("trunc", "x[, places]", 1, 2, invocation.trunc)
	declare("log", "[base, ]x", 1, 2, invocation.log)

	declare("||", "a, b", 2, 2, invocation.join)
	declare("concat", "a, b, ...", 1, variadic, invocation.concat)
	declare("concat_ws", "separator, a, b, ...", 2, variadic, invocation.concatWith)
	declare("lower lcase", "text", 1, 1, invocation.lower)
	declare("upper ucase", "text", 1, 1, invocation.upper)
	declare("trim", "text[, characters]", 1, 2, invocation.trim)
	declare("replace", "text, old, new", 3, 3, invocation.replace)
	declare("unicode ord", "text", 1, 1, invocation.unicode)
	declare("strlen", "text", 1, 1, invocation.byteLength)
	declare("~~ !~~ ~~* !~~*", "text, pattern", 2, 2, invocation.like)
	declare("like_escape ilike_escape not_like_escape not_ilike_escape", "text, pattern, escape", 3, 3, invocation.like)

	declare("row", "a, b, ...", 1, variadic, invocation.row)
	declare("list_value list_pack", "a, b, ...", 0, variadic, invocation.list)
	declare("string_split str_split string_to_array split", "text, separator", 2, 2, invocation.split)
	declare("length len char_length character_length array_length", "x", 1, 1, invocation.length)
	declare("list_extract list_element array_extract", "list, index", 2, 2, invocation.element)
	declare("contains list_contains list_has array_contains array_has", "x, wanted", 2, 2, invocation.contains)

	declare("millennium century decade year quarter month week weekofyear day dayofmonth hour minute second "+
		"millisecond microsecond epoch", "x", 1, 1, invocation.partByName)
	declare("date_part datepart", "'unit', x", 2, 2, invocation.datePart)
	declare("date_trunc datetrunc", "'unit', x", 2, 2, invocation.dateTrunc)
	declare("date_diff datediff", "'unit', from, to", 3, 3, invocation.dateDiff)
	declare("date_sub datesub", "'unit', from, to", 3, 3, invocation.dateSub)
	declare("date_add", "x, interval", 2, 2, invocation.dateAdd)
	declare("today current_date", "", 0, 0, func(invocation) Value { return computed(expr.Today()) })
	declare("date", "x", 1, 1, invocation.toDate)
	declare("timezone", "zone, x", 2, 2, invocation.timezone)
	declare("epoch_ms", "x", 1, 1, invocation.epochMilliseconds)
	declare("make_timestamp", "year, month, day, hour, minute, seconds", 1, 6, invocation.makeTimestamp)
	declare("strftime", "x, 'format'", 2, 2, invocation.strftime)
	for unit := range unitLengths {
		plural := strings.NewReplacer("centurys", "centuries", "millenniums", "millennia").Replace(unit + "s")
		declare("to_"+plural, "count", 1, 1, toInterval(unit))
	}
}

// refusals tells why functions that people know cannot be called. Spaces separate the names.
var refusals = []struct{ names, summary, detail string }{
	{
		"now current_time current_timestamp current_localtime current_localtimestamp " +
			"get_current_time get_current_timestamp transaction_timestamp localtime localtimestamp ago getdate sysdate",
		"Clock in a query",
		"gives another value at each run, so its result has no history. Use current_date, or a column of the source.",
	},
	{
		"random uuid uuidv4 uuidv7 gen_random_uuid nextval currval setval setseed txid_current",
		"Randomness in a query",
		"gives another value at each run, so its result has no history. For a key, use md5() of the row's columns.",
	},
	{
		"current_setting current_schema current_schemas current_database current_catalog current_user current_role " +
			"current_query session_user user getvariable getenv version",
		"Session in a query",
		"depends on the session, so its result has no history. Pass the value in parameters.",
	},
	{
		"unnest unlist generate_series range generate_subscripts regexp_split_to_table",
		"Not supported",
		"is not built within an expression. For a series, write FROM generate_series(…); to spread a text over rows, " +
			"join that and take split_part(text, separator, n).",
	},
	{
		"age", "Not supported",
		"is not built. Count whole units with date_sub('year', from, to), or subtract two timestamps.",
	},
	{"hash", "Not supported", "changes between releases of DuckDB. Use md5() or sha256()."},
	{"format printf", "Not supported", "is not built. Join texts with concat(), and pad them with lpad()."},
	{"~~~", "Not supported", "is GLOB, which is not built. Use LIKE or regexp_full_match()."},
	{"dateadd timestampadd", "Unknown function", "is not DuckDB's. Write x + INTERVAL (n) DAY, or another unit."},
	{"nvl isnull", "Unknown function", "is not DuckDB's. Use coalesce()."},
	{"iff iif", "Unknown function", "is not DuckDB's. Use if(condition, a, b)."},
	{"to_char date_format", "Unknown function", "is not DuckDB's. Use strftime(x, '%Y-%m-%d'), or CAST."},
	{"to_date", "Unknown function", "is not DuckDB's. Use strptime(text, '%Y-%m-%d'), or CAST."},
}

// Screen fails for a call of a function that has no history, as now() and random() have not, that is not built, that
// does not exist, or that the warehouse lacks. It needs no types, and does not look at the arguments. The caller does
// not ask about aggregates and windows, and gives their names for a suggestion.
func (b Binder) Screen(call *sqlast.Expr, others []string) {
	site{b, call.Span}.lookUp(call, others)
}

func (s site) lookUp(call *sqlast.Expr, others []string) function {
	name := call.Function()
	f, exists := functions[name]
	if !exists {
		s.failAsUnknown(name, others)
	}
	for _, qualifier := range call.Name.Path[:len(call.Name.Path)-1] {
		if !slices.Contains([]string{"", "main", "system", "pg_catalog"}, strings.ToLower(qualifier)) {
			s.fail("Not supported", "A function cannot follow a dot. Write %s(%s, …).", name, qualifier)
		}
	}
	if f.entry != nil {
		if err := f.entry.Available(s.warehouse()); err != nil {
			s.refuse(name+"()", err)
		}
	}
	return f
}

func (s site) failAsUnknown(name string, others []string) {
	for _, r := range refusals {
		if slices.Contains(strings.Fields(r.names), name) {
			s.fail(r.summary, "%s() %s", name, r.detail)
		}
	}
	if !isWord(name) {
		s.fail("Not supported", "The operator %s is not built. Write it with functions and CASE.", name)
	}
	known := slices.AppendSeq(append([]string{"coalesce", "ifnull"}, others...), maps.Keys(functions))
	suggestion := diag.Suggest(name, slices.DeleteFunc(known, func(name string) bool { return !isWord(name) }))
	if !strings.HasSuffix(suggestion, "?") {
		suggestion = ` See docs/sql-functions.md for those that it has, or use sql() in a "select" table.`
	}
	s.fail("Unknown function", "Chronoform has no function %s().%s", name, suggestion)
}

func isWord(name string) bool { return strings.ContainsAny(name, "abcdefghijklmnopqrstuvwxyz") }

func (s site) call(e *sqlast.Expr) Value {
	f := s.lookUp(e, nil)
	c := invocation{site: s, name: e.Function()}
	if e.IsDistinct || e.Filter != nil || len(e.OrderBy.Order) > 0 {
		s.fail("Not an aggregate", "%s() works on one row. Leave out DISTINCT, FILTER and ORDER BY.", c.name)
	}
	for _, argument := range e.Arguments {
		if argument.Name != "" {
			s.fail("Not supported", "Arguments cannot be named. Call it as %s(%s).", c.name, f.usage)
		}
	}
	if len(e.Arguments) < f.fewest || len(e.Arguments) > f.most {
		c.failForCount(f.usage)
	}
	if f.entry != nil && len(f.entry.Params) == 2 && f.entry.Params[0].Kind == datatype.JSON {
		return s.jsonCall(e, f.entry.Name)
	}
	c.args = s.bindAll(e.Args())
	if f.entry != nil {
		return c.fromCatalog(f.entry.Name)
	}
	return f.compose(c)
}

func (c invocation) failForCount(usage string) {
	c.fail("Wrong number of arguments", "Call it as %s(%s).", c.name, usage)
}

// title names the function or the operator in a message.
func (c invocation) title() string {
	switch {
	case strings.Contains(c.name, "~~"):
		return "LIKE"
	case isWord(c.name):
		return c.name + "()"
	}
	return "The operator " + c.name
}

// arg returns an argument as the type of its parameter, if DuckDB converts it to that without a CAST.
func (c invocation) arg(i int, kind datatype.Kind) *expr.Node {
	v := c.args[i]
	isTextual := func(kind datatype.Kind) bool { return kind == datatype.Text || kind == datatype.JSON }
	switch {
	case kind == datatype.JSON && isTextual(v.typ().Kind): // The function itself checks the text.
		return v.node
	case kind == datatype.Timestamp && v.typ().Dated():
		return c.convert(computed(c.withCommonYear(v.node)), timestamp)
	case v.is(kind), v.isUntyped(), v.isTextLiteral(),
		kind == datatype.Text && isTextual(v.typ().Kind),
		kind == datatype.Double && v.typ().Numeric():
		return c.convert(v, datatype.Of(kind))
	}
	wanted := map[datatype.Kind]string{
		datatype.Bigint:    "an integer",
		datatype.Double:    "a number",
		datatype.Timestamp: "a date or a timestamp",
		datatype.Text:      "text",
		datatype.JSON:      "JSON",
	}
	c.fail("Wrong type", "%s needs %s, but is given %s. Convert it with CAST(x AS type).",
		c.title(), wanted[kind], v.typeName())
	return nil
}

// constantText returns an argument that must be a constant text.
func (c invocation) constantText(i int) string {
	n := folded(c.arg(i, datatype.Text))
	if !isKnown(n) {
		c.fail("Constant required", "Argument %d of %s must be a constant text. Choose among constants with CASE.",
			i+1, c.title())
	}
	return n.Text
}

// fromCatalog calls an entry of the catalog with the arguments.
func (c invocation) fromCatalog(name string) Value {
	f := rowfunc.Named(name)
	args := make([]*expr.Node, len(c.args))
	isNull := false
	for i, v := range c.args {
		args[i] = folded(c.arg(i, f.Params[i].Kind))
		isNull = isNull || v.isUntyped() || args[i].Op == expr.OpLiteral && args[i].Nullable
	}
	if isNull {
		return computed(expr.Null(datatype.Of(f.Result)))
	}
	n := expr.Call(expr.Op(name), args...)
	call := rowfunc.Call{Function: f, Arguments: len(args), Literals: n.Literals()}
	if _, err := call.Spell(c.warehouse()); err != nil {
		c.refuse(c.title(), err)
	}
	return computed(n)
}
