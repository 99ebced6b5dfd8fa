package hclspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// constants evaluates variables and locals on demand, so that a value is required only where it is used.
type constants struct {
	*decoder
	module    *module
	variables map[string]*variable
	locals    map[string]*local
	// each is the value of each in an instance of a block with for_each, which has its own copy of this struct.
	each cty.Value
	// resolving is the chain of locals under evaluation.
	resolving []string
}

// decodeConstants starts the project's scope, with the variables and the locals among its blocks.
func (d *decoder) decodeConstants(blocks map[string]hcl.Blocks) {
	d.lenient = d.options.Offline
	d.checks = map[string]*Check{}
	d.tests = map[string]*Test{}
	d.expansion = expansion{
		declarations: map[string][]*declaration{},
		families:     map[Address]*declaration{},
		owners:       map[Address]*module{},
		counts:       map[limit]int{},
	}
	project := &module{folder: d.newFolder(".", blocks)}
	d.constants = d.newConstants(project)
	d.current = &instance{declaration: &declaration{module: project}, constants: d.constants}
	d.constants.decodeBlocks()
	d.constants.assignVariables()
}

// newConstants adds a module to the project, and gives it a scope that is still empty.
func (d *decoder) newConstants(m *module) *constants {
	m.constants = &constants{decoder: d, module: m, variables: map[string]*variable{}, locals: map[string]*local{}}
	d.modules = append(d.modules, m)
	return m.constants
}

func (c *constants) decodeBlocks() {
	for _, block := range c.module.blocks["variable"] {
		c.decodeVariable(block)
	}
	for _, block := range c.module.blocks["locals"] {
		c.decodeLocals(block)
	}
}

// evaluate returns the value of e, which is unknown after an error.
func (c *constants) evaluate(e hcl.Expression) cty.Value {
	for _, t := range e.Variables() {
		if t.RootName() == "each" {
			c.errorf(t.SourceRange(), "each without for_each",
				"each.key and each.value belong to a block with for_each. "+
					"Add that; or, in a module, pass the value in a variable.")
			return cty.DynamicVal
		}
		if !expr.IsConstantRoot(t) && !isAddressRoot(t) {
			c.errorf(t.SourceRange(), "Unknown name",
				"Only var.NAME and local.NAME can be used here. If this is text, quote it: %q.", t.RootName())
			return cty.DynamicVal
		}
	}
	value, diags := e.Value(c.contextWithAddresses(e))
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
		switch t.RootName() {
		case "var":
			variables[name] = c.variableValue(name, t.SourceRange())
		case "local":
			locals[name] = c.localValue(name, t.SourceRange())
		}
	}
	roots := map[string]cty.Value{"var": cty.ObjectVal(variables), "local": cty.ObjectVal(locals)}
	if c.each != cty.NilVal {
		roots[expr.EachRoot] = c.each
	}
	return &hcl.EvalContext{Variables: roots, Functions: c.module.functions}
}

// contextWithAddresses also resolves the tables and sources that e names. It is not for a row expression, in which the
// names of the layers can be aliases.
func (c *constants) contextWithAddresses(e hcl.Expression) *hcl.EvalContext {
	context := c.context(e)
	layers := map[string]map[string]cty.Value{}
	for _, t := range e.Variables() {
		if !isAddressRoot(t) {
			continue
		}
		layer := t.RootName()
		if layers[layer] == nil {
			layers[layer] = map[string]cty.Value{}
		}
		name, _ := expr.StepName(t[1])
		layers[layer][name] = c.addressValueOf(Address{Layer(layer), strings.ToLower(name)}, t)
	}
	for layer, values := range layers {
		context.Variables[layer] = cty.ObjectVal(values)
	}
	return context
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

// checkUnusedConstants evaluates the locals and the modules' variables that nothing has used, so that their errors are
// reported too.
func (d *decoder) checkUnusedConstants() {
	d.lenient = true
	for _, m := range d.modules {
		c := m.constants
		for _, name := range slices.Sorted(maps.Keys(c.variables)) {
			c.variableValue(name, hcl.Range{})
		}
		for _, name := range slices.Sorted(maps.Keys(c.locals)) {
			c.localValue(name, hcl.Range{})
		}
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
