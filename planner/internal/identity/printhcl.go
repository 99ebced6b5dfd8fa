package identity

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// This file is the printer of blocks' formulas. It writes what expr.Node.String wrote in release 0.1.0, and must go on
// doing so whatever becomes of that method.

// atomic is the precedence of what needs no parentheses.
const atomic = 9

var precedences = map[expr.Op]int{
	expr.OpIf:    1,
	expr.OpOr:    2,
	expr.OpAnd:   3,
	expr.OpEqual: 4, expr.OpNotEqual: 4, expr.OpIsNull: 4,
	expr.OpLess: 5, expr.OpLessEqual: 5, expr.OpGreater: 5, expr.OpGreaterEqual: 5,
	expr.OpAdd: 6, expr.OpSubtract: 6,
	expr.OpMultiply: 7, expr.OpQuotient: 7, expr.OpRemainder: 7,
	expr.OpNot: 8, expr.OpNegate: 8,
}

func precedence(n *expr.Node) int {
	if n.Op == expr.OpWiden || isNotNull(n) {
		return precedence(n.Args[0])
	}
	return cmp.Or(precedences[n.Op], atomic)
}

func isNotNull(n *expr.Node) bool { return n.Op == expr.OpNot && n.Args[0].Op == expr.OpIsNull }

func printHCL(n *expr.Node) string {
	if isNotNull(n) {
		return operand(n.Args[0], 0, 1) + " != null"
	}
	switch n.Op {
	case expr.OpColumn:
		return n.Table + "." + n.Text
	case expr.OpLiteral:
		return literal(n)
	case expr.OpWiden:
		return printHCL(n.Args[0])
	case expr.OpConcat:
		return template(n.Args)
	case expr.OpIf:
		return operand(n, 0, 1) + " ? " + operand(n, 1, 1) + " : " + operand(n, 2, 1)
	case expr.OpNegate:
		return "-" + operand(n, 0, 1)
	case expr.OpNot:
		return "!" + operand(n, 0, 1)
	case expr.OpIsNull:
		return operand(n, 0, 1) + " == null"
	case expr.OpContains:
		return "contains([" + list(n.Args[1:]) + "], " + printHCL(n.Args[0]) + ")"
	case expr.OpCast, expr.OpConvert, expr.OpTryConvert, expr.OpConvertOrNull:
		return string(n.Op) + "(" + printHCL(n.Args[0]) + `, "` + typeName(n.Type) + `")`
	case expr.OpSQL:
		return "sql(" + template(n.Args) + `, "` + typeName(n.Type) + `")`
	}
	if precedence(n) < atomic {
		return operand(n, 0, 0) + " " + string(n.Op) + " " + operand(n, 1, 1)
	}
	return string(n.Op) + "(" + list(n.Args) + ")"
}

// operand writes argument i, in parentheses unless it binds at least margin tighter than n.
func operand(n *expr.Node, i, margin int) string {
	arg := n.Args[i]
	if precedence(arg) < precedence(n)+margin {
		return "(" + printHCL(arg) + ")"
	}
	return printHCL(arg)
}

func list(nodes []*expr.Node) string {
	texts := make([]string, len(nodes))
	for i, n := range nodes {
		texts[i] = printHCL(n)
	}
	return strings.Join(texts, ", ")
}

func template(parts []*expr.Node) string {
	var text strings.Builder
	for _, part := range parts {
		if part.Op == expr.OpFragment {
			text.WriteString(escape(part.Text))
		} else {
			text.WriteString("${" + printHCL(part) + "}")
		}
	}
	return `"` + text.String() + `"`
}

func literal(n *expr.Node) string {
	if n.Nullable {
		return "null"
	}
	switch n.Type.Kind {
	case datatype.Bigint, datatype.Decimal, datatype.Double, datatype.Boolean:
		return n.Text
	case datatype.Date, datatype.Timestamp:
		return typeName(n.Type) + `("` + n.Text + `")`
	}
	return `"` + escape(n.Text) + `"`
}

func typeName(t datatype.Type) string {
	if t.Kind == datatype.Decimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return cmp.Or(string(t.Kind), "unknown")
}

var shortEscapes = map[rune]string{'\n': `\n`, '\r': `\r`, '\t': `\t`, '"': `\"`, '\\': `\\`}

// escape writes text as it stands within an HCL string. A character that Unicode's normal form C would change stands
// by its number, as does one that cannot be printed.
func escape(text string) string {
	var escaped strings.Builder
	for text != "" {
		cluster := text[:norm.NFC.NextBoundaryInString(text, true)]
		first, _ := utf8.DecodeRuneInString(cluster)
		wouldChange := isUnstable(first) || !norm.NFC.IsNormalString(cluster)
		for i, r := range cluster {
			switch byNumber := !unicode.IsPrint(r) || wouldChange && isUnstable(r); {
			case shortEscapes[r] != "":
				escaped.WriteString(shortEscapes[r])
			case strings.HasPrefix(text[i:], "${") || strings.HasPrefix(text[i:], "%{"):
				escaped.WriteString(string(r) + string(r))
			case byNumber && r > 0xFFFF:
				fmt.Fprintf(&escaped, `\U%08x`, r)
			case byNumber:
				fmt.Fprintf(&escaped, `\u%04x`, r)
			default:
				escaped.WriteRune(r)
			}
		}
		text = text[len(cluster):]
	}
	return escaped.String()
}

// isUnstable reports whether normalization can change the character, or merge it with the one before.
func isUnstable(r rune) bool {
	return !norm.NFC.PropertiesString(string(r)).BoundaryBefore() || !norm.NFC.IsNormalString(string(r))
}
