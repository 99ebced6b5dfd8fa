package expr

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

var warehouseTypes = []string{"duckdb", "postgres", "snowflake"}

// sql types sql(text, type). What is written in the string is SQL; what is interpolated is a value.
func (c call) sql() *Node {
	result := c.typeArg(1)
	chosen := c.forWarehouse(c.Args[0])
	if chosen == nil || result.Kind == datatype.Unknown {
		return unknown()
	}
	n := apply(OpSQL, result, c.sqlParts(chosen)...).nullable(true)
	n.Type = result // The result's type is known even if an argument's is not.
	n.written = new(chosen.Range())
	if problem := rowExpressionProblem(n.outline()); problem != "" {
		return c.fail(chosen.Range(), "Not a deterministic row expression", "%s", problem)
	}
	if n.readsUnnamedColumns() {
		return c.fail(chosen.Range(), "Columns without names",
			"COLUMNS(), * and #1 read whatever the table has, its period included. Name each column, as in ${amount}.")
	}
	return n
}

// outline returns the text of an sql() with a mark in the place of each value.
func (n *Node) outline() string {
	var outline strings.Builder
	for _, part := range n.Args {
		if part.Op == OpFragment {
			outline.WriteString(part.Text)
		} else {
			outline.WriteString(interpolation)
		}
	}
	return outline.String()
}

// Written tells where the text of an sql() is. It is zero for other nodes, and for one that was read from a plan.
func (n *Node) Written() hcl.Range {
	if n.written == nil {
		return hcl.Range{}
	}
	return *n.written
}

func (c call) sqlParts(e hclsyntax.Expression) []*Node {
	fragment := func(sql string) *Node { return &Node{Op: OpFragment, Type: text, Text: sql} }
	switch e := e.(type) {
	case *hclsyntax.TemplateWrapExpr:
		return []*Node{c.check(e.Wrapped)}
	case *hclsyntax.TemplateExpr:
		parts := make([]*Node, len(e.Parts))
		for i, part := range e.Parts {
			if written, ok := part.(*hclsyntax.LiteralValueExpr); ok && written.Val.Type() == cty.String {
				parts[i] = fragment(verbatim.Restore(written.Val.AsString()))
			} else {
				parts[i] = c.check(part)
			}
		}
		return parts
	}
	return []*Node{c.fail(e.Range(), "SQL text required",
		`Write the SQL in place, and let columns and constants enter by interpolation: sql("soundex(${name})", `+
			`"text").`)}
}

// forWarehouse picks this warehouse's entry if e is a map. It returns nil after an error.
func (c call) forWarehouse(e hclsyntax.Expression) hclsyntax.Expression {
	object, isMap := e.(*hclsyntax.ObjectConsExpr)
	if !isMap {
		return e
	}
	var chosen hclsyntax.Expression
	for _, item := range object.Items {
		name := hcl.ExprAsKeyword(item.KeyExpr)
		if key, diags := item.KeyExpr.Value(nil); !diags.HasErrors() && key.Type() == cty.String && !key.IsNull() {
			name = key.AsString()
		}
		if !slices.Contains(warehouseTypes, name) {
			c.fail(item.KeyExpr.Range(), "Unknown warehouse type",
				"%q is not a warehouse type.%s", name, diag.Suggest(name, warehouseTypes))
			return nil
		}
		if name == c.scope.Warehouse {
			chosen = item.ValueExpr
		}
	}
	if chosen == nil {
		c.fail(e.Range(), "No SQL for this warehouse", "Add an entry %s = \"...\".", c.scope.Warehouse)
	}
	return chosen
}

// interpolation stands for a value in the outline of an sql() text.
const interpolation = "\x00"

var (
	sqlToken = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|[\pL_][\pL\pN_]*\s*\(?|--|/\*|[;'"()]`)

	clockKeywords = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
	volatileCalls = []string{
		"now", "today", "getdate", "sysdate", "systimestamp", "clock_timestamp", "statement_timestamp",
		"transaction_timestamp", "timeofday", "get_current_time", "get_current_timestamp", "current_localtime",
		"current_localtimestamp", "age", "ago", "random", "rand", "randstr", "uuid", "uuidv4", "uuidv7", "uuid_string",
		"gen_random_uuid", "nextval", "currval", "txid_current",
	}
	manyRowCalls = []string{
		"unnest", "unlist", "generate_series", "regexp_split_to_table",
		"count", "sum", "avg", "min", "max", "string_agg", "array_agg",
	}
)

func isVolatile(function string) bool {
	return slices.Contains(volatileCalls, function) || slices.Contains(clockKeywords, function)
}

// rowExpressionProblem catches the common ways in which SQL text breaks time travel or escapes
// its parentheses. It cannot know every function of a warehouse.
func rowExpressionProblem(outline string) string {
	depth := 0
	for _, token := range sqlToken.FindAllString(strings.ToLower(outline), -1) {
		word, called := strings.CutSuffix(token, "(")
		word = strings.TrimSpace(word)
		if called {
			depth++
		}
		switch {
		case token == ")":
			depth--
			if depth < 0 {
				return "The SQL closes a parenthesis that it did not open. Write one whole expression."
			}
		case slices.Contains([]string{";", "--", "/*", "'", `"`}, token):
			return "The SQL has a semicolon, a comment or an unclosed quote. Write one whole expression."
		case strings.Contains(token, interpolation):
			return "An interpolation stands inside quotes. It enters as a value, so write it without them."
		case called && isVolatile(word) || slices.Contains(clockKeywords, word):
			return word + " gives another value at each run, so history could not be recomputed. " +
				"Use ${today()}, or a column of the source."
		case word == "select" || word == "over" || called && slices.Contains(manyRowCalls, word):
			return "A subquery, window, aggregate or set-returning function makes or reads other rows than its own. " +
				"Use a join or an aggregate table instead."
		case strings.Trim(word, `"`) == ActiveFrom || strings.Trim(word, `"`) == ActiveTo:
			return "The period columns depend on how a timeline is cut. Use a date column of the source instead."
		}
	}
	if depth != 0 {
		return "The SQL leaves a parenthesis open. Write one whole expression."
	}
	return ""
}
