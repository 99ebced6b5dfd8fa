package hclspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// constants evaluates variables and locals on demand, so that a value is required only where it is used.
type constants struct {
	*decoder
	variables map[string]*variable
	locals    map[string]*local
	functions map[string]function.Function
	// resolving is the chain of locals under evaluation.
	resolving []string
	// lenient makes a variable without a value unknown, not an error.
	lenient bool
}

func (d *decoder) decodeConstants(variables, locals hcl.Blocks) {
	c := &constants{
		decoder:   d,
		variables: map[string]*variable{},
		locals:    map[string]*local{},
		functions: constantFunctions(d.config),
		lenient:   d.options.Offline,
	}
	d.constants = c
	for _, block := range variables {
		c.decodeVariable(block)
	}
	c.assignVariables()
	for _, block := range locals {
		c.decodeLocals(block)
	}
}

// evaluate returns the value of e, which is unknown after an error.
func (c *constants) evaluate(e hcl.Expression) cty.Value {
	for _, t := range e.Variables() {
		if !expr.IsConstantRoot(t) {
			c.errorf(t.SourceRange(), "Unknown name",
				"Only var.NAME and local.NAME can be used here. If this is text, quote it: %q.", t.RootName())
			return cty.DynamicVal
		}
	}
	value, diags := e.Value(c.context(e))
	c.report(diags...)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

// context resolves the variables and locals that e uses.
func (c *constants) context(e hcl.Expression) *hcl.EvalContext {
	variables := map[string]cty.Value{}
	locals := map[string]cty.Value{}
	for _, t := range e.Variables() {
		if !expr.IsConstantRoot(t) {
			continue
		}
		name, _ := expr.StepName(t[1])
		if t.RootName() == "var" {
			variables[name] = c.variableValue(name, t.SourceRange())
		} else {
			locals[name] = c.localValue(name, t.SourceRange())
		}
	}
	return &hcl.EvalContext{
		Variables: map[string]cty.Value{"var": cty.ObjectVal(variables), "local": cty.ObjectVal(locals)},
		Functions: c.functions,
	}
}

// undeclared reports a variable or a local that does not exist, and returns an unknown value in its place.
func undeclared[T any](c *constants, kind, name string, at hcl.Range, declared map[string]T) cty.Value {
	names := slices.Collect(maps.Keys(declared))
	hint := diag.Suggest(name, names)
	if before, _, _ := strings.Cut(name, "-"); slices.Contains(names, before) {
		hint = expr.DashHint(name)
	}
	c.errorf(at, "Unknown "+kind, "No %s called %q is declared.%s", kind, name, hint)
	return cty.DynamicVal
}

// checkUnusedLocals evaluates the locals that nothing has used, so that their errors are reported too.
func (c *constants) checkUnusedLocals() {
	c.lenient = true
	for _, name := range slices.Sorted(maps.Keys(c.locals)) {
		c.localValue(name, hcl.Range{})
	}
}

// hideSensitiveDetails replaces the detail of each diagnostic about an expression that uses a sensitive value. A
// function's error may quote its arguments, or anything derived from them.
func hideSensitiveDetails(diags hcl.Diagnostics) {
	for _, d := range diags {
		for context := d.EvalContext; context != nil; context = context.Parent() {
			if cty.ObjectVal(context.Variables).ContainsMarked() {
				d.Detail = "The expression uses a sensitive value, so the details are left out. " +
					"Try it with a value that is not sensitive."
			}
		}
		d.Expression = nil
		d.EvalContext = nil
	}
}
