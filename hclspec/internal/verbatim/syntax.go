package verbatim

import (
	"slices"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// ParseConfig is hclsyntax.ParseConfig with the text of each literal protected.
func ParseConfig(source []byte, name string) (*hclsyntax.Body, hcl.Diagnostics) {
	return parse(source, func(source []byte) (*hclsyntax.Body, hcl.Diagnostics) {
		file, diags := hclsyntax.ParseConfig(source, name, hcl.InitialPos)
		return file.Body.(*hclsyntax.Body), diags
	})
}

// ParseExpression is hclsyntax.ParseExpression with the text of each literal protected.
func ParseExpression(source []byte) (hclsyntax.Expression, hcl.Diagnostics) {
	return parse(source, func(source []byte) (hclsyntax.Expression, hcl.Diagnostics) {
		return hclsyntax.ParseExpression(source, "", hcl.InitialPos)
	})
}

// parse takes the tree, with its ranges, from the source as it is written, and the literals from a protected copy.
func parse[T hclsyntax.Node](source []byte, parser func([]byte) (T, hcl.Diagnostics)) (T, hcl.Diagnostics) {
	tree, diags := parser(source)
	if diags.HasErrors() || isPlain(source) {
		return tree, diags
	}
	protected, more := parser(protectSource(source))
	if more.HasErrors() {
		return tree, more
	}
	originals := holdersOfText(tree)
	for i, holder := range holdersOfText(protected) {
		switch original := originals[i].(type) {
		case *hclsyntax.LiteralValueExpr:
			original.Val = holder.(*hclsyntax.LiteralValueExpr).Val
		case *hclsyntax.ScopeTraversalExpr:
			copyKeys(original.Traversal, holder.(*hclsyntax.ScopeTraversalExpr).Traversal)
		case *hclsyntax.RelativeTraversalExpr:
			copyKeys(original.Traversal, holder.(*hclsyntax.RelativeTraversalExpr).Traversal)
		}
	}
	return tree, diags
}

// isPlain reports whether the source is ASCII without an escape, so that normalization cannot change it.
func isPlain(source []byte) bool {
	return !slices.ContainsFunc(source, func(b byte) bool { return b >= utf8.RuneSelf }) && !escape.Match(source)
}

// protectSource changes the text within quotes and heredocs.
func protectSource(source []byte) []byte {
	tokens, _ := hclsyntax.LexConfig(source, "", hcl.InitialPos) // It has been parsed.
	var out []byte
	done := 0
	for _, token := range tokens {
		text := string(token.Bytes)
		switch token.Type {
		case hclsyntax.TokenQuotedLit:
			text = Protect(Unescape(text))
		case hclsyntax.TokenStringLit:
			text = Protect(text)
		default:
			continue
		}
		out = append(out, source[done:token.Range.Start.Byte]...)
		out = append(out, text...)
		done = token.Range.End.Byte
	}
	return append(out, source[done:]...)
}

// holdersOfText lists the nodes that can have a string in them, in written order.
func holdersOfText(tree hclsyntax.Node) (nodes []hclsyntax.Node) {
	_ = hclsyntax.VisitAll(tree, func(node hclsyntax.Node) hcl.Diagnostics { // It reports nothing.
		switch node.(type) {
		case *hclsyntax.LiteralValueExpr, *hclsyntax.ScopeTraversalExpr, *hclsyntax.RelativeTraversalExpr:
			nodes = append(nodes, node)
		}
		return nil
	})
	slices.SortStableFunc(nodes, func(a, b hclsyntax.Node) int { return a.Range().Start.Byte - b.Range().Start.Byte })
	return nodes
}

func copyKeys(to, from hcl.Traversal) {
	for i, step := range to {
		if index, isIndex := step.(hcl.TraverseIndex); isIndex && index.Key.Type() == cty.String {
			index.Key = from[i].(hcl.TraverseIndex).Key
			to[i] = index
		}
	}
}
