package hclspec

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

type local struct {
	attr *hcl.Attribute
	// value is NilVal until first used; failed tells whether that met an error.
	value  cty.Value
	failed bool
}

func (c *constants) decodeLocals(block *hcl.Block) {
	attrs, diags := block.Body.JustAttributes()
	c.report(diags...)
	for name, attr := range attrs {
		if first := c.locals[name]; first != nil {
			c.errorf(attr.NameRange, "Duplicate local",
				"local.%s is already set at %s. Rename or remove one.", name, Place(first.attr.NameRange))
			continue
		}
		c.locals[name] = &local{attr: attr}
	}
}

// localValue evaluates a local at its first use. The value is unknown after an error.
func (c *constants) localValue(name string, at hcl.Range) cty.Value {
	l := c.locals[name]
	if l == nil {
		return undeclared(c, "local", name, at, c.locals)
	}
	if i := slices.Index(c.resolving, name); i >= 0 {
		c.errorf(at, "Cycle in locals", "local.%s -> local.%s. Break the cycle by writing one of them out.",
			strings.Join(c.resolving[i:], " -> local."), name)
		return cty.DynamicVal
	}
	if l.value == cty.NilVal {
		before := c.failures
		c.resolving = append(c.resolving, name)
		c.blaming(c.module.path, func() { l.value = c.evaluate(l.attr.Expr) })
		c.resolving = c.resolving[:len(c.resolving)-1]
		l.failed = c.failures > before
	}
	if l.failed {
		c.failures++
	}
	return l.value
}
