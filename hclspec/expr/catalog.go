package expr

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/rowfunc"
)

// This file has the row functions that HCL shares with SQL. A node of one in the catalog has its name as its Op.

// Call returns a call of a function of the catalog. The arguments must have the types of its parameters.
func Call(name Op, args ...*Node) *Node {
	f := rowfunc.Named(string(name))
	n := apply(name, datatype.Of(f.Result), args...)
	return n.nullable(n.Nullable || f.Nullable)
}

// Literals returns the text forms of the arguments that are literals other than NULL, by their position.
func (n *Node) Literals() map[int]string {
	literals := map[int]string{}
	for i, arg := range n.Args {
		if arg.Op == OpLiteral && !arg.Nullable {
			literals[i] = arg.Text
		}
	}
	return literals
}

// catalogCall describes the node if it calls a function of the catalog.
func (n *Node) catalogCall() (c rowfunc.Call, ok bool) {
	f := rowfunc.Named(string(n.Op))
	if f == nil {
		return rowfunc.Call{}, false
	}
	return rowfunc.Call{Function: f, Arguments: len(n.Args), Literals: n.Literals()}, true
}

// Concat joins texts, and skips those that are NULL.
func Concat(parts ...*Node) *Node {
	present := make([]*Node, len(parts))
	for i, part := range parts {
		present[i] = Coalesce(part, Text(""))
	}
	return apply(OpConcat, text, present...)
}

// ConcatWith is Concat with a separator between the texts. It is NULL if the separator is.
func ConcatWith(separator *Node, parts ...*Node) *Node {
	prefixed := make([]*Node, len(parts))
	for i, part := range parts {
		prefixed[i] = apply(OpConcat, text, separator, part)
	}
	start := apply(OpAdd, bigint, apply(OpLength, bigint, separator), Int(1))
	if separator.Op == OpLiteral && !separator.Nullable {
		start = Int(len([]rune(separator.Text)) + 1)
	}
	return Call("substring", Concat(prefixed...), start)
}

// sharedFunctions lists those that HCL has taken from SQL.
func sharedFunctions() map[Op]function {
	shared := map[Op]function{
		"concat":    {"a, b, ...", 1, variadic, call.concat},
		"concat_ws": {"separator, a, b, ...", 2, variadic, call.concat},
		"ilike":     {"text, pattern", 2, 2, call.ilike},
		"trunc":     {"x", 1, 1, call.trunc},
	}
	for _, f := range rowfunc.All() {
		if !f.Internal {
			shared[Op(f.Name)] = function{f.Usage(), f.Required(), len(f.Params), call.fromCatalog}
		}
	}
	return shared
}

// isListCall reports whether a call is of one of HCL's own functions of lists, whose names row functions have too.
func isListCall(e *hclsyntax.FunctionCallExpr) bool {
	return slices.Contains([]string{"concat", "reverse"}, e.Name) && isConstant(e)
}

var documents = class{
	name:     "json or text",
	contains: func(t datatype.Type) bool { return t.Kind == datatype.JSON || t.Kind == datatype.Text },
	fallback: datatype.JSON,
}

func (c call) fromCatalog() *Node {
	params := rowfunc.Named(c.Name).Params
	args := make([]*Node, len(c.Args))
	for i := range args {
		switch kind := params[i].Kind; kind {
		case datatype.Timestamp:
			args[i] = widen(c.moment(i, Text("day")), timestamp)
		case datatype.Double:
			args[i] = widen(c.arg(i, numbers), double)
		case datatype.Bigint:
			args[i] = c.arg(i, integers)
		case datatype.JSON:
			args[i] = c.arg(i, documents)
		default:
			args[i] = c.arg(i, texts)
		}
	}
	n := Call(c.op(), args...)
	if n.Type.Kind == datatype.Unknown {
		return n
	}
	warehouse := rowfunc.Warehouse(c.scope.Warehouse)
	described, _ := n.catalogCall()
	if _, err := described.Spell(warehouse); err != nil {
		return c.fail(c.Range(), "Function cannot run", "%s() cannot run on %s: %s.", c.Name, warehouse.Title(), err)
	}
	return n
}

func (c call) concat() *Node {
	parts := c.args(anything)
	for i, part := range parts {
		parts[i] = widen(part, text)
	}
	if c.Name == "concat" {
		return Concat(parts...)
	}
	return ConcatWith(parts[0], parts[1:]...)
}

func (c call) ilike() *Node {
	return apply(OpLike, boolean, apply(OpLower, text, c.arg(0, texts)), apply(OpLower, text, c.arg(1, texts)))
}

func (c call) trunc() *Node {
	n := c.arg(0, numbers)
	whole := rounded(n.Type, 0)
	return If(Compare(OpLess, n, widen(Int(0), n.Type)), apply(OpCeil, whole, n), apply(OpFloor, whole, n))
}
