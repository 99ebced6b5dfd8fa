package hclspec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// The limits of a project. They are far above real use, and keep a mistake from taking all time or memory.
const (
	MostColumns = 1000
	MostTables  = 10_000
	// mostNesting bounds the brackets and operators that lead to a token, and so the depth of any recursion over it.
	mostNesting = 2000
	largestFile = 16 << 20
)

// limit bounds the instances of some types of blocks.
type limit struct {
	noun string
	most int
}

var (
	tableLimit  = limit{"tables", MostTables}
	moduleLimit = limit{"modules", MostTables}
	otherLimit  = limit{"checks, marts, tests, moved and removed blocks", 10 * MostTables}
)

// count adds instances of a block, before they are made. It reports whether the project is still within its limits.
func (d *decoder) count(block *hcl.Block, instances int) bool {
	if d.isOverLimit() {
		return false
	}
	l := otherLimit
	if block.Type == "module" {
		l = moduleLimit
	} else if isTableLayer(Layer(block.Type)) {
		l = tableLimit
	}
	d.counts[l] += instances
	if d.counts[l] <= l.most {
		return true
	}
	d.errorf(block.DefRange, "Too many "+l.noun,
		"A project can have %d. Split it, with a schema_prefix for each part.", l.most)
	d.incomplete = true
	return false
}

func (d *decoder) isOverLimit() bool {
	return slices.ContainsFunc([]limit{tableLimit, moduleLimit, otherLimit}, func(l limit) bool {
		return d.counts[l] > l.most
	})
}

// Parse reads the syntax of a file. After an error its body is not to be used.
func Parse(text []byte, name string) (hcl.Body, hcl.Diagnostics) {
	if diags := checkSize(text, name); diags != nil {
		return hcl.EmptyBody(), diags
	}
	file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	return file.Body, diags
}

// parseVerbatim is like Parse, but keeps the bytes of literals, for a file whose values are used. The body is nil
// after an error.
func parseVerbatim(text []byte, name string) (*hclsyntax.Body, hcl.Diagnostics) {
	if diags := checkSize(text, name); diags != nil {
		return nil, diags
	}
	body, diags := verbatim.ParseConfig(text, name)
	if diags.HasErrors() {
		return nil, diags
	}
	return body, diags
}

// checkSize refuses text that is too long, or nested so deeply that the recursive parser could overflow its stack.
func checkSize(text []byte, name string) hcl.Diagnostics {
	if len(text) > largestFile {
		return oneError(hcl.Range{}, "File too large", "%s has more than %d MB. Split it.", name, largestFile>>20)
	}
	if len(text) <= mostNesting {
		return nil
	}
	tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos) // The parser reports its errors.
	n := nesting{open: []bracket{{isBody: true}}}
	for i, token := range tokens {
		n.advance(tokens[i:])
		if n.depth > mostNesting {
			return oneError(token.Range, "Expression too deep",
				"It has more than %d brackets and operators within one another. Split it.", mostNesting)
		}
	}
	return nil
}

// nesting follows a file's tokens, and counts the brackets and operators that lead to the current one.
type nesting struct {
	// open holds the file's own body, and then each bracket that has not been closed.
	open  []bracket
	depth int
}

type bracket struct {
	// depth is that just inside the bracket.
	depth int
	// isBody means that a line break ends an expression in it.
	isBody bool
}

// advance takes the first of the tokens that remain.
func (n *nesting) advance(rest hclsyntax.Tokens) {
	innermost := n.open[len(n.open)-1]
	switch kind := rest[0].Type; kind {
	case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen,
		hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		n.depth++
		if kind == hclsyntax.TokenTemplateControl && !endsDirective(rest[1]) {
			n.depth++ // A directive such as %{if} stays open past its brace.
		}
		n.open = append(n.open, bracket{depth: n.depth, isBody: kind == hclsyntax.TokenOBrace})
	case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
		if len(n.open) > 1 {
			n.depth = innermost.depth - 1
			n.open = n.open[:len(n.open)-1]
		}
	case hclsyntax.TokenComma, hclsyntax.TokenNewline, hclsyntax.TokenComment:
		if innermost.isBody || kind == hclsyntax.TokenComma {
			n.depth = innermost.depth
		}
	case hclsyntax.TokenQuestion, hclsyntax.TokenBang, hclsyntax.TokenAnd, hclsyntax.TokenOr,
		hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
		hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
		n.depth++
	}
}

func endsDirective(keyword hclsyntax.Token) bool {
	return string(keyword.Bytes) == "endif" || string(keyword.Bytes) == "endfor"
}
