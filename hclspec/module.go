package hclspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// module is one instance of a module block, or the project itself.
type module struct {
	*folder
	// parent is nil for the project.
	parent *module
	// path is as in Block.Module.
	path string
	// groups holds the patterns that select all its tables.
	groups []Pattern
	// prefix starts the names of its tables, checks and marts. It includes those of the modules around it.
	prefix    string
	constants *constants
}

// moduleAttributes are those of a module block that are not variables.
var moduleAttributes = []string{"source", "prefix", "for_each", "description"}

// contains reports whether the other module is this one, or is nested in it.
func (m *module) contains(other *module) bool {
	return other != nil && (other == m || m.contains(other.parent))
}

// addModules adds the instances of a module's module blocks. Those without for_each come first, so that the for_each
// of the others can range over their tables.
func (d *decoder) addModules(parent *module) {
	for _, repeats := range []bool{false, true} {
		for _, block := range parent.blocks["module"] {
			if call := newDeclaration(parent, block); repeats == (call.forEach != nil) {
				for _, in := range d.instancesOf(call) {
					d.addModule(in)
				}
			}
		}
	}
}

func (d *decoder) addModule(call *instance) {
	if d.isOverLimit() {
		return
	}
	parent := call.module
	m := &module{folder: parent.sources[call.written], parent: parent, path: call.String()}
	m.groups = slices.Concat(parent.groups, []Pattern{patternOf(call.declaration.String()), patternOf(m.path)})
	d.within(call, func() {
		before := d.failures
		m.prefix = parent.prefix + d.prefixOf(call)
		d.incomplete = d.incomplete || d.failures > before
		d.decodeModuleConstants(m, call)
	})
	d.declareBlocks(m)
	d.addModules(m)
}

// prefixOf returns what a module block adds to the prefix of the module that holds it.
func (d *decoder) prefixOf(call *instance) string {
	b := body{decoder: d, block: call.block, attrs: hcl.Attributes{}, failuresBefore: d.failures}
	for _, name := range moduleAttributes {
		if attr := syntaxOf(call.block).Attributes[name]; attr != nil {
			b.attrs[name] = attr.AsHCLAttribute()
		}
	}
	b.text("description") // This checks its type.
	var prefix string
	switch given := len(b.nonNull("prefix")) > 0; {
	case given && !b.constant("prefix").IsKnown():
		return unknownKey
	case given:
		prefix = b.text("prefix")
	case call.key == unknownKey:
		return unknownKey + "_"
	case call.key != "":
		prefix = call.key + "_"
	}
	if !hclsyntax.ValidIdentifier(strings.ReplaceAll(call.module.prefix, unknownKey, "x") + prefix + "x") {
		d.errorf(b.rangeOf("prefix"), "Invalid prefix", "%q cannot start a table's name. Set a prefix that starts "+
			"with a letter or underscore, and holds only letters, digits, underscores and dashes.", prefix)
	}
	return strings.ToLower(prefix)
}

// decodeModuleConstants declares a module's variables and locals, and ties the variables to the block's attributes.
func (d *decoder) decodeModuleConstants(m *module, call *instance) {
	c := d.newConstants(m)
	d.within(&instance{declaration: &declaration{module: m}, constants: c}, c.decodeBlocks)
	syntax := syntaxOf(call.block)
	for _, nested := range syntax.Blocks {
		d.errorf(nested.DefRange(), "Unsupported block type",
			"A module block has only attributes. Move this block to a file in %q.", m.dir)
	}
	names := slices.Sorted(maps.Keys(c.variables))
	for _, name := range slices.Sorted(maps.Keys(syntax.Attributes)) {
		if c.variables[name] == nil && !slices.Contains(moduleAttributes, name) {
			d.errorf(syntax.Attributes[name].NameRange, "Unknown module variable",
				"The module in %q declares no variable %q.%s", m.dir, name,
				diag.Suggest(name, slices.Concat(names, moduleAttributes)))
		}
	}
	for _, name := range names {
		v := c.variables[name]
		switch attr := syntax.Attributes[name]; {
		case slices.Contains(moduleAttributes, name):
			d.errorf(v.declRange, "Reserved name",
				"%q has its own meaning in a module block. Rename the variable.", name)
			v.failed = true
		case attr != nil:
			v.argument = &argument{call: call, expr: attr.Expr}
		case v.isUnset():
			d.errorf(call.block.DefRange, "Missing module variable",
				"Set %s here, or give the variable at %s a default.", name, Place(v.declRange))
			v.failed = true
		}
	}
}

// argument is the attribute that sets a module's variable. It is evaluated at its first use, since it may name a table
// of a module that is added later.
type argument struct {
	call       *instance
	expr       hcl.Expression
	evaluating bool
}

// assignArgument gives a module's variable its value, which keeps any sensitive marks.
func (c *constants) assignArgument(v *variable) {
	a := v.argument
	if a.evaluating {
		c.errorf(a.expr.Range(), "Cycle in module variables",
			"This needs the instances of a table whose for_each needs var.%s. Write the keys out in one place.", v.name)
		v.failed = true
		return
	}
	a.evaluating = true
	before := c.failures
	c.within(a.call, func() {
		value := a.call.constants.evaluate(a.expr)
		if v.sensitive {
			unmarked, _ := value.UnmarkDeep()
			c.config.concealValue(verbatim.NormalizeValue(unmarked))
		}
		converted, err := convert.Convert(value, v.typ)
		if err != nil {
			c.errorf(a.expr.Range(), "Invalid value for variable",
				"This is not a %s. Correct it, or change the type at %s. A variable for a table or a source has none.",
				v.typ.FriendlyName(), Place(v.declRange))
			converted = cty.DynamicVal
		}
		v.value = converted
	})
	v.failed = c.failures > before
	v.argument = nil
}
