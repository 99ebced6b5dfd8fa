package hclspec

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

func trimQuery(query string) string { return strings.TrimRight(query, "; \t\r\n") }

// QueryIn returns the query of the staging block in frozen text; it is empty if there is none.
func QueryIn(frozen string) string { return trimQuery(queryOf(frozen, LayerStaging)) }

func queryOf(frozen string, layer Layer) string {
	body, diags := verbatim.ParseConfig([]byte(frozen), "")
	if diags.HasErrors() {
		return "" // Config.Pinned reports the error.
	}
	for _, block := range body.Blocks {
		if attr := block.Body.Attributes["query"]; attr != nil && block.Type == string(layer) {
			return constantText(attr.Expr)
		}
	}
	return ""
}

func constantText(e hclsyntax.Expression) string {
	value, diags := e.Value(nil)
	if diags.HasErrors() || value.IsNull() || value.Type() != cty.String {
		return ""
	}
	return verbatim.Restore(value.AsString())
}

// queryToken matches white space, or a part of a query within which white space matters: a comment, a string or a
// quoted name. It cannot find the end of a dollar quote, a nested comment or brackets that hold a quote, so there the
// rest of the query counts as one such part.
var queryToken = regexp.MustCompile(`(?s)\s+|--[^\r\n]*\s*|/\*(?:[^*/]|\*+[^*/]|/+[^*/])*\*+/|` +
	`(?i:\be)'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\[(?:[^\]']|\]\])*\]|(?:\$\w*\$|/\*|\[).*`)

// SameQuery reports whether two queries differ at most in white space that has no effect. It errs towards false.
func SameQuery(a, b string) bool { return canonicalQuery(a) == canonicalQuery(b) }

func canonicalQuery(query string) string {
	return queryToken.ReplaceAllStringFunc(strings.TrimSpace(query), func(token string) string {
		switch {
		case strings.TrimSpace(token) == "":
			return " "
		case strings.HasPrefix(token, "--"):
			return strings.Join(strings.Fields(token), " ") + "\n"
		}
		return token
	})
}
