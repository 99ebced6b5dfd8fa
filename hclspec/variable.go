package hclspec

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

const variableEnvPrefix = "CHRONOFORM_VAR_"

// sensitiveMark marks the cty values that come from sensitive variables.
type sensitiveMark struct{}

type variable struct {
	name      string
	declRange hcl.Range
	typ       cty.Type
	sensitive bool
	// value is NilVal while nothing sets it; failed means that an error about it was reported.
	value  cty.Value
	failed bool
	// argument, if not nil, sets the variable of a module, and has not been evaluated yet.
	argument *argument
}

func (c *constants) decodeVariable(block *hcl.Block) {
	b := c.readBody(block, []string{"type", "default", "sensitive"})
	v := &variable{
		name:      block.Labels[0],
		declRange: block.DefRange,
		typ:       cty.DynamicPseudoType,
		sensitive: b.flag("sensitive"),
	}
	b.finish() // This checks the name and the description.
	if first := c.variables[v.name]; first != nil {
		c.errorf(block.DefRange, "Duplicate variable",
			"var.%s is already declared at %s. Rename or remove one.", v.name, Place(first.declRange))
		return
	}
	c.variables[v.name] = v
	if attr := b.attrs["type"]; attr != nil {
		var diags hcl.Diagnostics
		v.typ, diags = typeexpr.TypeConstraint(attr.Expr)
		c.report(diags...)
	}
	if attr := b.attrs["default"]; attr != nil {
		value, diags := attr.Expr.Value(nil)
		c.report(diags...)
		c.assign(v, value, "The default")
	}
}

// assignVariables applies the values from outside, in rising priority.
func (c *constants) assignVariables() {
	for _, name := range slices.Sorted(maps.Keys(c.variables)) {
		if text, ok := c.options.env(variableEnvPrefix + name); ok {
			c.assignText(c.variables[name], text, "The value of "+variableEnvPrefix+name)
		}
	}
	for _, path := range c.options.VarFiles {
		c.assignFile(path)
	}
	for _, pair := range c.options.Vars {
		name, text, ok := strings.Cut(pair, "=")
		switch {
		case !ok:
			c.errorf(hcl.Range{}, "Invalid -var", "Write it as -var NAME=VALUE.")
		case c.variables[name] == nil:
			undeclared(c, "variable", name, hcl.Range{}, c.variables)
		default:
			c.assignText(c.variables[name], text, "The value of -var "+name)
		}
	}
}

// assignText reads a value from the command line or the environment. Without a declared type,
// the default's type tells text from a number, a boolean or a collection.
func (c *constants) assignText(v *variable, text, subject string) {
	shape := v.typ
	if shape == cty.DynamicPseudoType && v.value != cty.NilVal {
		shape = v.value.Type()
	}
	if shape == cty.String || shape == cty.DynamicPseudoType {
		c.assign(v, cty.StringVal(verbatim.Protect(text)), subject)
		return
	}
	value, ok := parseValue([]byte(text))
	if !ok {
		c.reject(v, subject, shape)
		return
	}
	c.assign(v, value, subject)
}

// parseValue evaluates an expression that uses no variable or function.
func parseValue(text []byte) (cty.Value, bool) {
	if checkSize(text, "") != nil {
		return cty.NilVal, false
	}
	e, diags := verbatim.ParseExpression(text)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	value, diags := e.Value(nil)
	return value, !diags.HasErrors()
}

// assignFile reads a -var-file. Its text is kept out of Config.Files, so no snippet shows a secret.
func (c *constants) assignFile(path string) {
	text, err := os.ReadFile(c.config.Path(path))
	if err != nil {
		c.errorf(hcl.Range{}, "Cannot read -var-file", "%s", diag.Sentence(err))
		return
	}
	body, diags := parseVerbatim(text, path)
	c.report(diags...)
	if diags.HasErrors() {
		return
	}
	attrs, diags := body.JustAttributes()
	c.report(diags...)
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		v := c.variables[name]
		if v == nil {
			hint := diag.Suggest(name, slices.Collect(maps.Keys(c.variables)))
			c.report(diag.Warningf(attrs[name].NameRange, "Unknown variable",
				"No variable called %q is declared, so its value is not used.%s", name, hint))
			continue
		}
		value, diags := attrs[name].Expr.Value(nil)
		c.report(diags...)
		c.assign(v, value, "The value in "+path)
	}
}

// assign converts a value to the variable's type. The subject, such as "The default", starts an error's sentence.
func (c *constants) assign(v *variable, value cty.Value, subject string) {
	if v.sensitive {
		c.config.concealValue(verbatim.NormalizeValue(value))
	}
	converted, err := convert.Convert(value, v.typ)
	if err != nil {
		c.reject(v, subject, v.typ)
		return
	}
	v.value = converted
	v.failed = !converted.IsWhollyKnown()
}

func (c *constants) reject(v *variable, subject string, want cty.Type) {
	c.errorf(v.declRange, "Invalid value for variable",
		"%s is not a %s. Correct it, or change the type of var.%s.", subject, want.FriendlyName(), v.name)
	v.failed = true
}

// isUnset reports whether the variable has no value, and no error has said so.
func (v *variable) isUnset() bool { return v.value == cty.NilVal && !v.failed }

// variableValue returns a variable's value, marked if it is sensitive. The value is unknown after an error.
func (c *constants) variableValue(name string, at hcl.Range) cty.Value {
	v := c.variables[name]
	if v == nil {
		return undeclared(c, "variable", name, at, c.variables)
	}
	if v.argument != nil {
		c.assignArgument(v)
	}
	if v.isUnset() && !c.lenient {
		c.report(noValue(name, at))
		v.failed = true
	}
	value := v.value
	if v.failed {
		c.failures++
	}
	if v.failed || value == cty.NilVal {
		value = cty.DynamicVal
	}
	if v.sensitive {
		return value.Mark(sensitiveMark{})
	}
	return value
}

func noValue(name string, at hcl.Range) *hcl.Diagnostic {
	return diag.Errorf(at, "No value for variable",
		"Set it with -var %s=VALUE, in a -var-file or in %s%s, or give it a default.", name, variableEnvPrefix, name)
}

// unset returns an error for each variable without a value that e needs, also by way of locals.
func (c *constants) unset(e hcl.Expression, seenLocals map[string]bool) (diags hcl.Diagnostics) {
	for _, t := range e.Variables() {
		if !expr.IsConstantRoot(t) {
			continue
		}
		name, _ := expr.StepName(t[1])
		if v := c.variables[name]; t.RootName() == "var" && v != nil && v.isUnset() {
			diags = append(diags, noValue(name, t.SourceRange()))
		} else if l := c.locals[name]; t.RootName() == "local" && l != nil && !seenLocals[name] {
			seenLocals[name] = true
			diags = append(diags, c.unset(l.attr.Expr, seenLocals)...)
		}
	}
	return diags
}
