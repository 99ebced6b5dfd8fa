package expr

import (
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// call is a function call that is being checked.
type call struct {
	*checker
	*hclsyntax.FunctionCallExpr
}

// function describes a row function: how it is called, and how its call is typed.
type function struct {
	// usage shows the arguments in an error.
	usage string
	// fewest and most bound the number of arguments.
	fewest, most int
	check        func(call) *Node
}

func (f function) takes(e *hclsyntax.FunctionCallExpr) bool {
	return !e.ExpandFinal && len(e.Args) >= f.fewest && len(e.Args) <= f.most
}

// variadic is the most arguments of a function that takes any number.
const variadic = 1 << 16

// functions lists HCL's own row functions. It cannot be a variable, since their checks lead back to it.
func functions() map[Op]function {
	return map[Op]function{
		OpCoalesce: {"a, b, ...", 1, variadic, call.firstOf},
		OpGreatest: {"a, b, ...", 1, variadic, call.firstOf},
		OpLeast:    {"a, b, ...", 1, variadic, call.firstOf},
		OpNullIf:   {"a, b", 2, 2, call.nullIf},
		OpContains: {"list, x", 2, 2, call.contains},
		OpCast:     {`x, "type"`, 2, 2, call.cast},
		OpHash:     {"a, b, ...", 1, variadic, call.hash},
		OpSQL:      {`"text", "type"`, 2, 2, call.sql},

		OpAbs:    {"x", 1, 1, call.abs},
		OpRound:  {"x[, places]", 1, 2, call.round},
		OpFloor:  {"x", 1, 1, call.toWhole},
		OpCeil:   {"x", 1, 1, call.toWhole},
		OpDivide: {"a, b, scale", 3, 3, call.divide},

		OpLower:   {"text", 1, 1, simple(text, texts)},
		OpUpper:   {"text", 1, 1, simple(text, texts)},
		OpTrim:    {"text[, characters]", 1, 2, simple(text, texts, texts)},
		OpLength:  {"text", 1, 1, simple(bigint, texts)},
		OpSubstr:  {"text, offset[, length]", 2, 3, simple(text, texts, integers, integers)},
		OpReplace: {"text, old, new", 3, 3, simple(text, texts, texts, texts)},
		OpLike:    {"text, pattern", 2, 2, simple(boolean, texts, texts)},

		Op(datatype.Date):      {`"2024-01-31"`, 1, 1, call.toTime},
		Op(datatype.Timestamp): {`"2024-01-31 10:00:00"`, 1, 1, call.toTime},
		OpToday:                {"", 0, 0, call.today},
		OpYear:                 {"x", 1, 1, simple(bigint, days)},
		OpMonth:                {"x", 1, 1, simple(bigint, days)},
		OpDay:                  {"x", 1, 1, simple(bigint, days)},
		OpDateTrunc:            {`"month", x`, 2, 2, call.dateTrunc},
		OpDateAdd:              {`"day", n, x`, 3, 3, call.dateAdd},
		OpDateDiff:             {`"day", from, to`, 3, 3, call.dateDiff},
		OpConvertTimezone:      {`"from", "to", x`, 3, 3, call.convertTimezone},

		OpCount:         {"[x]", 0, 1, call.aggregate},
		OpCountDistinct: {"x", 1, 1, call.aggregate},
		OpSum:           {"x", 1, 1, call.aggregate},
		OpAvg:           {"x", 1, 1, call.aggregate},
		OpMin:           {"x", 1, 1, call.aggregate},
		OpMax:           {"x", 1, 1, call.aggregate},
		OpBoolAnd:       {"condition", 1, 1, call.aggregate},
		OpBoolOr:        {"condition", 1, 1, call.aggregate},
		OpStddev:        {"x", 1, 1, call.aggregate},
		OpMedian:        {"x", 1, 1, call.aggregate},
		OpStringAgg:     {"text, separator[, order]", 2, 3, call.aggregate},
	}
}

func rowFunction(name string) (f function, exists bool) {
	if f, exists = functions()[Op(name)]; exists {
		return f, true
	}
	f, exists = sharedFunctions()[Op(name)]
	return f, exists
}

func (c *checker) call(e *hclsyntax.FunctionCallExpr) *Node {
	f, isRowFunction := rowFunction(e.Name)
	_, isConstantFunction := c.constants.Functions[e.Name]
	switch {
	case isRowFunction && f.takes(e) && !isListCall(e):
		return f.check(call{c, e})
	case isVolatile(e.Name) && !isRowFunction || e.Name == "timestamp" && len(e.Args) == 0:
		return c.fail(e.Range(), "Clock or randomness in an expression",
			"%s() gives another value at each run, so history could not be recomputed. "+
				"Use today(), or a column of the source.", e.Name)
	case isConstantFunction && isConstant(e):
		return c.constant(e)
	case isRowFunction:
		return c.fail(e.Range(), "Wrong number of arguments", "Call it as %s(%s).", e.Name, f.usage)
	case isConstantFunction:
		return c.fail(e.NameRange, "Function takes constants only",
			"%s() works on variables and locals, not on columns. For a function of the warehouse, use sql().", e.Name)
	}
	return c.fail(e.NameRange, "Unknown function", "There is no function %q. %s", e.Name, functionHint(e.Name))
}

func (c call) op() Op { return Op(c.Name) }

func (c call) arg(i int, want class) *Node { return c.expect(c.Args[i], want, c.Name+"()") }

func (c call) args(want class) []*Node {
	args := make([]*Node, len(c.Args))
	for i := range args {
		args[i] = c.arg(i, want)
	}
	return args
}

// fixed returns argument i, which must be a literal of the class; ok is false if it is unknown.
func (c call) fixed(i int, want class) (n *Node, ok bool) {
	n = c.arg(i, want)
	if n.Type.Kind != datatype.Unknown && n.Op != OpLiteral {
		n = c.fail(c.Args[i].Range(), "Constant required",
			"Argument %d of %s() must be a literal, a variable or a local.", i+1, c.Name)
	}
	return n, n.Type.Kind != datatype.Unknown
}

// places returns argument i, a constant number of decimal places.
func (c call) places(i, lowest int) (n *Node, places int) {
	n, ok := c.fixed(i, integers)
	if !ok {
		return n, 0
	}
	places, err := strconv.Atoi(n.Text)
	if err != nil || places < lowest || places > datatype.MaxPrecision {
		return c.fail(c.Args[i].Range(), "Invalid number of places",
			"Give from %d to %d.", lowest, datatype.MaxPrecision), 0
	}
	return n, places
}

// typeArg returns argument i, a type name.
func (c call) typeArg(i int) datatype.Type {
	n, ok := c.fixed(i, texts)
	if !ok {
		return datatype.Type{}
	}
	t, err := datatype.Parse(n.Text)
	if err != nil {
		c.fail(c.Args[i].Range(), "Invalid type", "%s", diag.Sentence(err))
	}
	return t
}

// simple returns the check of a function whose result has one type, and whose arguments each have one class.
func simple(result datatype.Type, params ...class) func(call) *Node {
	return func(c call) *Node {
		args := make([]*Node, len(c.Args))
		for i := range args {
			args[i] = c.arg(i, params[i])
		}
		return apply(c.op(), result, args...)
	}
}

// firstOf types the functions that skip NULLs.
func (c call) firstOf() *Node {
	want := ordered
	if c.op() == OpCoalesce {
		want = anything
	}
	args, result := c.unify(c.Range(), c.args(want)...)
	neverNull := slices.ContainsFunc(args, func(n *Node) bool { return !n.Nullable })
	return apply(c.op(), result, args...).nullable(!neverNull)
}

func (c call) nullIf() *Node {
	args, result := c.unify(c.Range(), c.args(anything)...)
	return apply(OpNullIf, result, args...).nullable(true)
}

func (c call) contains() *Node {
	needle := c.check(c.Args[1])
	elements, ok := c.elements(c.Args[0])
	if !ok {
		return unknown()
	}
	args, _ := c.unify(c.Range(), append([]*Node{needle}, elements...)...)
	return apply(OpContains, boolean, args...)
}

// elements types the list of contains(), which is written in place or is a constant. If it is unknown, ok is false.
func (c call) elements(list hclsyntax.Expression) (nodes []*Node, ok bool) {
	if tuple, isTuple := list.(*hclsyntax.TupleConsExpr); isTuple {
		for _, element := range tuple.Exprs {
			nodes = append(nodes, c.check(element))
		}
		return nodes, true
	}
	if !isConstant(list) {
		c.fail(list.Range(), "List required",
			`Call it as contains(["A", "B"], x). To search in text, use like(x, "%%part%%").`)
		return nil, false
	}
	value := c.evaluate(list)
	if !value.IsKnown() {
		return nil, false
	}
	if t := value.Type(); value.IsNull() || !t.IsListType() && !t.IsTupleType() && !t.IsSetType() {
		c.fail(list.Range(), "List required", `Call it as contains(["A", "B"], x).`)
		return nil, false
	}
	for _, element := range value.AsValueSlice() {
		nodes = append(nodes, c.fromValue(element, list.Range()))
	}
	return nodes, true
}

func (c call) cast() *Node { return c.castTo(c.check(c.Args[0]), c.typeArg(1)) }

func (c call) castTo(n *Node, to datatype.Type) *Node {
	switch {
	case to.Kind == datatype.Unknown:
		return unknown()
	case n.Type == to:
		return n
	case !castable(n.Type, to):
		return c.fail(c.Range(), "Invalid cast",
			"%s is %s, which has no conversion to %s. Use a condition, or go through text.", n, n.Type, to)
	}
	cast := apply(OpCast, to, n)
	cast.Type = to // The result's type is known even if the argument's is not.
	return cast
}

func castable(from, to datatype.Type) bool {
	_, related := datatype.Common(from, to)
	return related || from.Kind == datatype.Text || to.Kind == datatype.Text ||
		from.Kind == datatype.Boolean && to.Kind == datatype.Bigint ||
		from.Kind == datatype.Bigint && to.Kind == datatype.Boolean ||
		from.Dated() && from.Kind != datatype.Date && to.Kind == datatype.Time
}

func (c call) hash() *Node {
	return apply(OpHash, text, c.args(hashable)...).nullable(false)
}

func (c call) abs() *Node {
	n := c.arg(0, numbers)
	return apply(OpAbs, n.Type, n)
}

func (c call) round() *Node {
	n := c.arg(0, numbers)
	arg := literal(datatype.Bigint, "0")
	places := 0
	if len(c.Args) == 2 {
		arg, places = c.places(1, -datatype.MaxPrecision)
	}
	return apply(OpRound, rounded(n.Type, places), n, arg)
}

func (c call) toWhole() *Node {
	n := c.arg(0, numbers)
	return apply(c.op(), rounded(n.Type, 0), n)
}

// rounded returns the type of a number rounded to places, with room for a carry.
func rounded(t datatype.Type, places int) datatype.Type {
	if t.Kind != datatype.Decimal || places >= t.Scale {
		return t
	}
	return datatype.DecimalOf(t.WholeDigits()+1, max(places, 0))
}

func (c call) divide() *Node {
	a := c.arg(0, numbers)
	b := c.arg(1, numbers)
	arg, scale := c.places(2, 0)
	return apply(OpDivide, datatype.DecimalOf(datatype.MaxPrecision, scale), a, b, arg).nullable(true)
}
