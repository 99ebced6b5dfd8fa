package scalar

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/rowfunc"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// arrow is JSON's operator ->. It binds so loosely that the parser reads a->b->>c as a->(b->>c), which DuckDB then
// takes as (a->b)->>c.
func (s site) arrow(e *sqlast.Expr) Value {
	if !isLongArrow(e.Body) {
		return s.followPath("->", "json_extract", e.Head, e.Body)
	}
	inner := *e
	inner.Body = e.Body.Args()[0]
	return s.followPath("->>", "json_extract_string", &inner, e.Body.Args()[1])
}

func isLongArrow(e *sqlast.Expr) bool { return e.Class == sqlast.Function && e.Function() == "->>" }

// jsonCall types a function of a document and of an optional path.
func (s site) jsonCall(e *sqlast.Expr, function string) Value {
	args := e.Args()
	return s.followPath(e.Function(), function, args[0], args[1:]...)
}

// followPath calls a function with a path. Arrows within the document's expression become steps of that path, since
// Snowflake has no exact text for the values between them.
func (s site) followPath(name, function string, document *sqlast.Expr, steps ...*sqlast.Expr) Value {
	for document.Class == sqlast.Lambda && !isLongArrow(document.Body) {
		if v, isResolved := s.Resolve(document); isResolved {
			return invocation{s, name, append([]Value{v}, s.bindAll(steps)...)}.json(function)
		}
		steps = slices.Insert(slices.Clip(steps), 0, document.Body)
		document = document.Head
	}
	return invocation{s, name, append([]Value{s.bind(document)}, s.bindAll(steps)...)}.json(function)
}

// json calls a function with the first argument, and with the path that the others make up.
func (c invocation) json(function string) Value {
	var path rowfunc.Path
	for _, step := range c.args[1:] {
		constant, isConstant := step.Constant()
		if step.isUntyped() || isConstant && constant.Nullable {
			return null()
		}
		if !isConstant || !step.is(datatype.Text) && !step.is(datatype.Bigint) {
			c.fail("Constant required", "A JSON path must be a constant text or integer. The operator -> binds "+
				"loosely, so put it in parentheses, as in (x->'a'->>'b') = 'c'. Lambda functions are not built.")
		}
		written := constant.Text
		if step.is(datatype.Bigint) {
			written = "$[" + written + "]"
		}
		steps, err := rowfunc.ParsePath(written)
		if err != nil {
			c.fail("Invalid JSON path", "%s.", err)
		}
		path = append(path, steps...)
	}
	c.args = []Value{c.args[0], computed(expr.Text(path.String()))}
	return c.fromCatalog(function)
}
