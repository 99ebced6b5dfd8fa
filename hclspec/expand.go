package hclspec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/diag"
)

// This file turns modules and for_each into a flat list of instances. Each is then decoded like a plain block.

// expandedTypes lists the types of the blocks that have instances, in the order in which they are decoded.
var expandedTypes = []string{"staging", "serving", "check", "mart", "moved", "removed", "test"}

// expansion is what the decoder knows of the project's instances.
type expansion struct {
	modules []*module
	// declarations holds the blocks of all modules, by type.
	declarations map[string][]*declaration
	// families holds the tables' blocks that have for_each, by their addresses with the prefix and without a key.
	families map[Address]*declaration
	// owners holds the module of each table and each family.
	owners map[Address]*module
	// counts holds how many instances there are of each kind that has a limit.
	counts map[limit]int
	// declared means that the tables are read. Otherwise their addresses have no values.
	declared bool
	// incomplete means that an error hides some instances.
	incomplete bool
}

// declaration is a block in one instance of its module.
type declaration struct {
	module *module
	// written is the block in the file. Its instances decode block, which has no for_each.
	written, block *hcl.Block
	forEach        hcl.Expression
	// instances is set once expanded is.
	instances           []*instance
	expanding, expanded bool
}

func newDeclaration(m *module, block *hcl.Block) *declaration {
	decl := &declaration{module: m, written: block, block: block}
	if attr := syntaxOf(block).Attributes["for_each"]; attr != nil {
		decl.forEach = attr.Expr
		decl.block = withoutForEach(block)
	}
	return decl
}

// label returns the block's name in lower case. It is empty for a block that has none.
func (decl *declaration) label() string {
	if len(decl.block.Labels) == 0 {
		return ""
	}
	return strings.ToLower(decl.block.Labels[len(decl.block.Labels)-1])
}

// address returns a table's address with the prefix, and without a key.
func (decl *declaration) address() Address {
	return Address{Layer(decl.block.Type), decl.module.prefix + decl.label()}
}

// String names the block as Terraform would, as in module.region["eu"].staging.orders.
func (decl *declaration) String() string {
	return strings.Trim(decl.module.path+"."+decl.block.Type+"."+decl.label(), ".")
}

// instance is a declaration with one element of its for_each, or without any.
type instance struct {
	*declaration
	// key is empty without for_each.
	key       string
	constants *constants
	// rewrites holds what the frozen text has in place of the expressions that are not plain addresses.
	rewrites map[hcl.Range]string
}

func (in *instance) String() string {
	if in.key == "" {
		return in.declaration.String()
	}
	return in.declaration.String() + "[" + strconv.Quote(in.key) + "]"
}

// description is as in Block.Instance.
func (in *instance) description() string {
	if in.key == "" && (in.block == nil || in.block.Type != "module") {
		return in.module.path
	}
	return in.String()
}

// flatName returns what the instance is called in the project, given its block's name.
func (in *instance) flatName(name string) string { return keyed(in.module.prefix+name, in.key) }

func (in *instance) address() Address { return Address{Layer(in.block.Type), in.flatName(in.label())} }

// rewrite notes the frozen text of an attribute's value.
func (in *instance) rewrite(at hcl.Range, text string) {
	if in.rewrites == nil {
		in.rewrites = map[hcl.Range]string{}
	}
	in.rewrites[at] = text
}

func keyed(name, key string) string {
	if key == "" {
		return name
	}
	return name + "_" + strings.ToLower(key)
}

// within calls decode with the instance's names and constants in scope, and blames the instance for its diagnostics.
func (d *decoder) within(in *instance, decode func()) {
	outer, outerConstants := d.current, d.constants
	d.current = in
	d.constants = in.constants
	d.blaming(in.description(), decode)
	d.current = outer
	d.constants = outerConstants
}

// blaming calls check, and blames the instance for the diagnostics that it reports.
func (d *decoder) blaming(instanceName string, check func()) {
	before := len(d.diags)
	check()
	diag.Blame(d.diags[before:], instanceName)
}

// expand finds the instances of all modules, and of the blocks in them.
func (d *decoder) expand() {
	project := d.constants.module
	before := len(d.diags)
	d.readModules(project.folder)
	if d.diags[before:].HasErrors() {
		d.incomplete = true
		return
	}
	d.declared = true
	d.declareBlocks(project)
	d.addModules(project)
	d.config.groups = map[Pattern][]Address{}
	for _, kind := range expandedTypes {
		for _, decl := range d.declarations[kind] {
			d.instancesOf(decl)
			if isTableLayer(Layer(kind)) || Layer(kind) == LayerMart {
				d.addToGroups(decl)
			}
		}
	}
}

// declareBlocks notes a module's blocks. It evaluates no for_each yet, since one may range over a later table.
func (d *decoder) declareBlocks(m *module) {
	for _, kind := range expandedTypes {
		if kind == "test" && !d.options.readsTests() {
			continue
		}
		for _, block := range m.blocks[kind] {
			if !d.count(block, 1) {
				return
			}
			decl := newDeclaration(m, block)
			d.declarations[kind] = append(d.declarations[kind], decl)
			if isTableLayer(Layer(kind)) {
				d.declareTable(decl)
			}
		}
	}
}

func (d *decoder) declareTable(decl *declaration) {
	address := decl.address()
	_, isTaken := d.owners[address]
	isAmbiguous := isTaken && (decl.forEach != nil || d.families[address] != nil)
	if isAmbiguous && !isStandIn(address.Name) {
		d.blaming(decl.module.path, func() {
			d.errorf(decl.block.DefRange, "Duplicate table name", "Two blocks are called %s, and one has for_each, so "+
				"that address could mean either. Rename one, or give its module a prefix.", address)
		})
		d.incomplete = true
	}
	d.owners[address] = decl.module
	if decl.forEach != nil {
		d.families[address] = decl
	}
}

// instancesOf evaluates a block's for_each at its first use. There is no instance after an error.
func (d *decoder) instancesOf(decl *declaration) []*instance {
	if decl.expanded {
		return decl.instances
	}
	if decl.expanding {
		d.errorf(decl.forEach.Range(), "Cycle in for_each",
			"The instances of %s depend on themselves. Write the keys out in one of the blocks.", decl)
		return nil
	}
	decl.expanding = true
	decl.instances = d.newInstances(decl)
	decl.expanded = true
	return decl.instances
}

func (d *decoder) newInstances(decl *declaration) (instances []*instance) {
	if d.isOverLimit() {
		return nil
	}
	elements := []element{{}}
	if decl.forEach != nil {
		before := d.failures
		d.blaming(decl.module.path, func() { elements = decl.module.constants.elementsOf(decl.forEach) })
		d.incomplete = d.incomplete || d.failures > before
	}
	uncounted := len(elements)
	if slices.Contains(expandedTypes, decl.block.Type) {
		uncounted-- // declareBlocks has counted one.
	}
	if !d.count(decl.block, uncounted) {
		return nil
	}
	for _, e := range elements {
		in := &instance{declaration: decl, key: e.key, constants: decl.module.constants}
		if decl.forEach != nil {
			in.constants = new(*in.constants)
			in.constants.each = e.each()
		}
		instances = append(instances, in)
	}
	return instances
}

// addToGroups makes the instances of a table or a mart known to their module, and to the patterns that select them.
func (d *decoder) addToGroups(decl *declaration) {
	groups := slices.Compact(slices.Clone(decl.module.groups))
	if decl.forEach != nil {
		groups = append(groups, Pattern(decl.address().String()))
	}
	for _, in := range decl.instances {
		d.owners[in.address()] = decl.module
		for _, group := range groups {
			d.config.groups[group] = append(d.config.groups[group], in.address())
		}
	}
}

// decodeInstances decodes each instance of the blocks of one type.
func (d *decoder) decodeInstances(kind string, decode func(*hcl.Block)) {
	for _, decl := range d.declarations[kind] {
		for _, in := range decl.instances {
			d.within(in, func() { decode(in.block) })
		}
	}
}

// isStandIn reports whether a name has a part that is not known. See unknownKey.
func isStandIn(name string) bool { return strings.Contains(name, unknownKey) }
