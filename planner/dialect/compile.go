package dialect

import (
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/rowfunc"
)

// infix holds the operators that all warehouses write alike, between their operands.
var infix = map[expr.Op]string{
	expr.OpAnd:          "AND",
	expr.OpOr:           "OR",
	expr.OpEqual:        "=",
	expr.OpNotEqual:     "<>",
	expr.OpLess:         "<",
	expr.OpLessEqual:    "<=",
	expr.OpGreater:      ">",
	expr.OpGreaterEqual: ">=",
	expr.OpAdd:          "+",
	expr.OpSubtract:     "-",
	expr.OpConcat:       "||",
}

// Compile writes a typed expression as SQL. The caller's leaf writes its columns, group entries
// and aggregate calls.
func Compile(d Dialect, n *expr.Node, leaf func(*expr.Node) string) string {
	if n.Op == expr.OpColumn || n.Op == expr.OpGroup || n.IsAggregate() {
		return leaf(n)
	}
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = Compile(d, arg, leaf)
	}
	if operator, ok := infix[n.Op]; ok {
		return parens(strings.Join(args, " "+operator+" "))
	}
	if f := rowfunc.Named(string(n.Op)); f != nil {
		return compileCall(d, f, n, args)
	}
	switch n.Op {
	case expr.OpLiteral:
		return compileLiteral(d, n)
	case expr.OpWiden, expr.OpCast:
		return compileConversion(d, n, args)
	case expr.OpTryCast:
		return castText(d, args[0], n.Type, "NULL")
	case expr.OpConvert, expr.OpTryConvert, expr.OpConvertOrNull:
		return compileSQLCast(d, n, args[0])
	case expr.OpFragment:
		return n.Text
	case expr.OpSQL:
		return d.Cast(parens(strings.Join(args, "")), n.Type)
	case expr.OpNot:
		return parens(not(args[0]))
	case expr.OpNegate:
		return parens("- " + args[0])
	case expr.OpIsNull:
		return parens(args[0] + " IS NULL")
	case expr.OpIf:
		return parens(caseOf(when(args[0], args[1]), otherwise(args[2])))
	case expr.OpCase:
		return compileCase(args)
	case expr.OpSame:
		return binary(args[0], "IS NOT DISTINCT FROM", args[1])
	case expr.OpValidAt:
		return binary(binary(args[1], "<=", args[0]), "AND", binary(args[0], "<", args[2]))
	case expr.OpUnless:
		return unless(d, args[0], args[1], args[2])
	case expr.OpMultiply:
		return d.Product(n, args[0], args[1])
	case expr.OpQuotient:
		return quotient(args[0], args[1])
	case expr.OpCoalesce, expr.OpNullIf:
		return fn(upperName(n.Op), args...)
	case expr.OpContains:
		if len(args) == 1 {
			return "FALSE"
		}
		return binary(args[0], "IN", parens(list(args[1:])))
	}
	return d.Function(n, args)
}

func compileCase(args []string) string {
	var branches []branch
	for ; len(args) > 1; args = args[2:] {
		branches = append(branches, when(args[0], args[1]))
	}
	return parens(caseOf(append(branches, otherwise(args[0]))...))
}

func compileLiteral(d Dialect, n *expr.Node) string {
	switch {
	case n.Nullable:
		return d.Cast("NULL", n.Type)
	case n.Type.Kind == datatype.Boolean:
		return strings.ToUpper(n.Text)
	case n.Type.Exact():
		return d.Cast(n.Text, n.Type)
	}
	return d.Cast(d.Text(n.Text), n.Type)
}

// compileConversion writes the conversions that all warehouses do alike, and leaves the others to the dialect.
func compileConversion(d Dialect, n *expr.Node, args []string) string {
	from := n.Args[0]
	isExactLiteral := from.Op == expr.OpLiteral && !from.Nullable && from.Type.Exact()
	widensExactLiteral := n.Op == expr.OpWiden && isExactLiteral && n.Type.Exact()
	switch {
	case from.Type.Kind == datatype.Null:
		return d.Cast("NULL", n.Type)
	case widensExactLiteral:
		return d.Cast(from.Text, n.Type)
	case n.Type.Kind == datatype.Text:
		return d.ToText(args[0], from.Type)
	}
	return d.Function(n, args)
}
