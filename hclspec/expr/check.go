package expr

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// maxWeight bounds an expression's size. Each use of self.x repeats x, so size can double per column.
const maxWeight = 100_000

// maxDepth bounds how deep operations lie within one another, so that every warehouse can parse their SQL.
const maxDepth = 200

// Source is a row expression as written, with the variables and locals that it uses.
type Source struct {
	Syntax    hclsyntax.Expression
	Constants *hcl.EvalContext
}

// Range is where the expression is written.
func (s Source) Range() hcl.Range { return s.Syntax.Range() }

// Check types an expression. It always returns a node: of unknown type, if there are errors.
func Check(source Source, scope Scope) (*Node, hcl.Diagnostics) {
	c := &checker{scope: scope, constants: source.Constants}
	n := c.check(source.Syntax)
	c.warnOfQuotedColumns(source.Syntax)
	return n, c.diags
}

// CheckCondition is Check for an expression that must be boolean.
func CheckCondition(source Source, scope Scope) (*Node, hcl.Diagnostics) {
	c := &checker{scope: scope, constants: source.Constants}
	n := c.expect(source.Syntax, conditions, "A condition")
	c.warnOfQuotedColumns(source.Syntax)
	return n, c.diags
}

// CheckOrdered is Check for an expression that rows are sorted by.
func CheckOrdered(source Source, scope Scope) (*Node, hcl.Diagnostics) {
	c := &checker{scope: scope, constants: source.Constants}
	n := c.expect(source.Syntax, ordered, "order_by")
	if n.Op == OpLiteral && n.Type.Kind != datatype.Unknown {
		n = c.fail(source.Range(), "Constant in order_by",
			"This is the same for all rows. Write a column's name without quotes, as in order_by = [desc(amount)].")
	}
	c.warnOfQuotedColumns(source.Syntax)
	return n, c.diags
}

// checker turns the syntax of one expression into typed nodes.
type checker struct {
	scope     Scope
	constants *hcl.EvalContext
	diags     hcl.Diagnostics
}

// unknown returns the node that stands for an expression with an error, or with a value that is not known yet.
func unknown() *Node { return &Node{Op: OpLiteral, Nullable: true} }

// fail reports an error, and returns an unknown node so that the check can go on.
func (c *checker) fail(at hcl.Range, summary, detail string, args ...any) *Node {
	c.diags = append(c.diags, diag.Errorf(at, summary, detail, args...))
	return unknown()
}

func (c *checker) check(e hclsyntax.Expression) *Node {
	if group := c.matchGroup(e); group != nil {
		return group
	}
	n := c.dispatch(e)
	if n.depth > maxDepth {
		return c.fail(e.Range(), "Expression too deep",
			"It has more than %d operations within one another. "+
				"Write contains([...], x) for a chain of ||, join a table for a chain of choices, "+
				"or compute its parts in a select table.", maxDepth)
	}
	if n.weight > maxWeight {
		return c.fail(e.Range(), "Expression too large",
			"With every self reference written out, this expression is too large to compile. "+
				"Compute its parts in a select table, and read that.")
	}
	return n
}

func (c *checker) dispatch(e hclsyntax.Expression) *Node {
	switch e := e.(type) {
	case *hclsyntax.ParenthesesExpr:
		return c.check(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return c.check(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		return c.template(e)
	case *hclsyntax.UnaryOpExpr:
		return c.unary(e)
	case *hclsyntax.BinaryOpExpr:
		return c.binary(e)
	case *hclsyntax.ConditionalExpr:
		return c.conditional(e)
	case *hclsyntax.FunctionCallExpr:
		return c.call(e)
	case *hclsyntax.ScopeTraversalExpr:
		if !IsConstantRoot(e.Traversal) {
			return c.reference(e.Traversal)
		}
	}
	if !isConstant(e) {
		return c.fail(e.Range(), "Not a row expression",
			"Lists, maps, indexes and for expressions work on variables and locals, not on columns. "+
				"To choose by a column's value, write a == 1 ? x : y, or contains([1, 2], a).")
	}
	return c.constant(e)
}

// apply builds an operation that is NULL when an argument is. An unknown argument makes it unknown.
func apply(op Op, result datatype.Type, args ...*Node) *Node {
	n := &Node{Op: op, Type: result, Args: args}
	for _, arg := range args {
		if arg.Type.Kind == datatype.Unknown {
			n.Type = datatype.Type{}
		}
		n.Nullable = n.Nullable || arg.Nullable
		n.weight += arg.weight + 1
		n.depth = max(n.depth, arg.depth+1)
	}
	n.weight *= n.repeats()
	return n
}

// nullable overrides what apply has derived. It changes the node, so call it only on a new one.
func (n *Node) nullable(nullable bool) *Node {
	n.Nullable = nullable
	return n
}

func widen(n *Node, to datatype.Type) *Node {
	if n.Type == to || to.Kind == datatype.Unknown {
		return n
	}
	return apply(OpWiden, to, n)
}

// class is a set of types that an operation takes.
type class struct {
	name     string
	contains func(datatype.Type) bool
	// fallback is the type that a NULL takes.
	fallback datatype.Kind
}

func only(name string, kind datatype.Kind) class {
	contains := func(t datatype.Type) bool { return t.Kind == kind }
	return class{name: name, contains: contains, fallback: kind}
}

func allBut(name string, fallback datatype.Kind, excluded ...datatype.Kind) class {
	contains := func(t datatype.Type) bool { return !slices.Contains(excluded, t.Kind) }
	return class{name: name, contains: contains, fallback: fallback}
}

var (
	conditions = only("a boolean", datatype.Boolean)
	texts      = only("text", datatype.Text)
	integers   = only("a bigint", datatype.Bigint)
	wallClocks = only("a timestamp", datatype.Timestamp)
	numbers    = class{name: "a number", contains: datatype.Type.Numeric, fallback: datatype.Bigint}
	days       = class{name: "a date or timestamp", contains: datatype.Type.Dated, fallback: datatype.Date}
	anything   = allBut("a value", datatype.Null)
	ordered    = allBut("a value with an order", datatype.Null, datatype.JSON)
	hashable   = allBut("a value with one text form on every warehouse (not double or json)",
		datatype.Text, datatype.Double, datatype.JSON)
)

// expect checks e and requires its type to be in want. The subject starts the error's sentence.
func (c *checker) expect(e hclsyntax.Expression, want class, subject string) *Node {
	return c.require(c.check(e), e.Range(), want, subject)
}

func (c *checker) require(n *Node, at hcl.Range, want class, subject string) *Node {
	switch {
	case n.Type.Kind == datatype.Null:
		return widen(n, datatype.Of(want.fallback))
	case n.Type.Kind == datatype.Unknown || want.contains(n.Type):
		return n
	}
	return c.fail(at, "Wrong type", "%s needs %s, but %s is %s.%s %s",
		subject, want.name, n, n.Type, c.scope.notes(n), convertHint)
}

const convertHint = `Convert it with cast(x, "type"), or set the column's type with "types" in its staging block.`

// unify converts the nodes to their common type.
func (c *checker) unify(at hcl.Range, nodes ...*Node) ([]*Node, datatype.Type) {
	nodes = c.coerceLiterals(at, nodes)
	common := datatype.Of(datatype.Null)
	first := nodes[0] // An error names the first node that is not NULL.
	hasDecimal := slices.ContainsFunc(nodes, func(n *Node) bool { return n.Type.Kind == datatype.Decimal })
	for _, n := range nodes {
		own := n.Type
		if hasDecimal {
			own = narrowest(n)
		}
		next, ok := datatype.Common(common, own)
		if !ok {
			c.fail(at, "Types do not match", "%s is %s, but %s is %s.%s %s",
				first, first.Type, n, n.Type, c.scope.notes(first, n), convertHint)
		}
		if common.Kind == datatype.Null {
			first = n
		}
		common = next
	}
	for i, n := range nodes {
		nodes[i] = widen(n, common)
	}
	return nodes, common
}

// narrowest returns a node's type beside a decimal: there, 0 needs one digit, not a bigint's 19.
func narrowest(n *Node) datatype.Type {
	if n.Op == OpLiteral && n.Type.Kind == datatype.Bigint {
		return datatype.DecimalOf(len(strings.TrimPrefix(n.Text, "-")), 0)
	}
	return n.Type
}
