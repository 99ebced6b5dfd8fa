package hclspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// unknownKey is the key of the one instance that stands in for all, when for_each needs a variable without a value.
// That happens only with Options.Offline. The name of such a table is a glob that matches the real ones.
const unknownKey = "*"

// element is one entry of a for_each.
type element struct {
	// key is empty for a block without for_each.
	key   string
	value cty.Value
}

// each returns the value of each.
func (e element) each() cty.Value {
	key := cty.StringVal(verbatim.Protect(e.key))
	if e.key == unknownKey {
		key = cty.UnknownVal(cty.String)
	}
	return cty.ObjectVal(map[string]cty.Value{"key": key, "value": e.value})
}

// elementsOf evaluates a for_each, and returns its entries by key. There is none after an error.
func (c *constants) elementsOf(forEach hcl.Expression) []element {
	at := forEach.Range()
	for _, t := range forEach.Variables() {
		if !expr.IsConstantRoot(t) && !isAddressRoot(t) {
			c.errorf(t.SourceRange(), "for_each is not constant",
				"The instances must be known before any row is read. Use literals, var.NAME and local.NAME; "+
					"if this is text, quote it: %q.", t.RootName())
			return nil
		}
	}
	before := c.failures
	value := c.evaluate(forEach)
	t := value.Type()
	isMap := t.IsMapType() || t.IsObjectType()
	switch {
	case c.failures > before:
		return nil
	case value.ContainsMarked():
		c.errorf(at, "Sensitive for_each",
			"Its keys become names, and its values are stored. Use a variable that is not sensitive.")
		return nil
	case !value.IsKnown() || !isMap && !value.IsWhollyKnown():
		return []element{{key: unknownKey, value: cty.DynamicVal}}
	case value.IsNull() || !value.CanIterateElements():
		c.errorf(at, "Invalid for_each",
			`Give a map, or a set or list of strings, as in for_each = ["eu", "us"]. For no instance, write [].`)
		return nil
	}
	var elements []element
	for key, value := range value.Elements() {
		if !isMap {
			key = value
		}
		if key.IsNull() || key.Type() != cty.String {
			c.errorf(at, "Invalid for_each", "A set or list must hold strings, which become the keys. "+
				"For other values, give a map, as in { for y in var.years : y => y }.")
			return nil
		}
		elements = append(elements, element{key: verbatim.Normalize(key.AsString()), value: value})
	}
	slices.SortFunc(elements, func(a, b element) int { return strings.Compare(a.key, b.key) })
	if !c.checkKeys(elements, at) {
		return nil
	}
	return elements
}

// checkKeys reports whether the keys can be parts of distinct names.
func (d *decoder) checkKeys(elements []element, at hcl.Range) bool {
	seen := map[string]bool{}
	for _, e := range elements {
		name := strings.ToLower(e.key)
		switch {
		case name == "" || !hclsyntax.ValidIdentifier("_"+name):
			d.errorf(at, "Invalid for_each key", "%q becomes part of a name, so it needs letters, digits, underscores "+
				"or dashes, and nothing else. Use a map, with such a key and this text as its value.", e.key)
			return false
		case seen[name]:
			d.errorf(at, "Duplicate for_each key",
				"%q is there twice; names match without regard to case. Remove one.", e.key)
			return false
		}
		seen[name] = true
	}
	return true
}

// withoutForEach returns the block that each instance decodes. In the syntax, which the two blocks share, each.key and
// each.value become constants.
func withoutForEach(block *hcl.Block) *hcl.Block {
	syntax := *syntaxOf(block)
	syntax.Attributes = maps.Clone(syntax.Attributes)
	delete(syntax.Attributes, "for_each")
	bindEach(&syntax)
	plain := *block
	plain.Body = &syntax
	return &plain
}

func bindEach(syntax *hclsyntax.Body) {
	for _, attr := range syntax.Attributes {
		expr.BindEach(attr.Expr)
	}
	for _, nested := range syntax.Blocks {
		bindEach(nested.Body)
	}
}
