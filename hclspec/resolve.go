package hclspec

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// This file resolves what is written for a table or a source to its address in the project. An address is a value, so
// that it can pass through variables, locals and for_each. A table with for_each is a map of such values.

// addressValue is an address together with the module in which it is written. It is resolved only where a block reads
// it, since by then all instances are known.
type addressValue struct {
	written Address
	// module is nil if the address is already the project's.
	module *module
	// alias is the name of the table's block.
	alias string
}

var addressType = cty.CapsuleWithOps("table or source", reflect.TypeFor[addressValue](), &cty.CapsuleOps{
	RawEquals: func(a, b any) bool { return *a.(*addressValue) == *b.(*addressValue) },
})

func isTableLayer(layer Layer) bool { return layer == LayerStaging || layer == LayerServing }

// isAddressRoot reports whether a traversal starts with an address.
func isAddressRoot(t hcl.Traversal) bool {
	layer := Layer(t.RootName())
	return len(t) > 1 && (layer == LayerSource || isTableLayer(layer))
}

// ownTable finds a name among the tables of a module, and then of the modules around it. The project's do not count.
func (d *decoder) ownTable(m *module, name string, layers ...Layer) (Address, bool) {
	for ; m != nil && m.parent != nil; m = m.parent {
		for _, layer := range layers {
			if address := (Address{layer, m.prefix + name}); m.contains(d.owners[address]) {
				return address, true
			}
		}
	}
	return Address{}, false
}

// resolve returns the module's own table, or else the project's.
func (d *decoder) resolve(m *module, written Address) Address {
	if own, ok := d.ownTable(m, written.Name, written.Layer); ok {
		return own
	}
	return written
}

// addressValueOf returns the value of the address that starts a traversal.
func (c *constants) addressValueOf(written Address, t hcl.Traversal) cty.Value {
	if !c.declared && isTableLayer(written.Layer) {
		return cty.DynamicVal // The tables are not read.
	}
	family := c.families[c.resolve(c.module, written)]
	if family == nil {
		return c.singleValue(written, t)
	}
	members := map[string]cty.Value{}
	for _, in := range c.instancesOf(family) {
		if in.key == unknownKey {
			return cty.DynamicVal
		}
		members[in.key] = cty.CapsuleVal(addressType, &addressValue{written: in.address(), alias: written.Name})
	}
	if len(t) > 2 && !c.incomplete {
		if key, ok := expr.StepName(t[2]); ok && members[key] == cty.NilVal {
			c.errorf(t.SourceRange(), "Unknown instance", "The for_each of %s has no key %q.%s",
				written, key, diag.Suggest(key, slices.Collect(maps.Keys(members))))
			return cty.DynamicVal
		}
	}
	return cty.ObjectVal(members)
}

// singleValue is addressValueOf for an address that has no for_each.
func (c *constants) singleValue(written Address, t hcl.Traversal) cty.Value {
	if len(t) > 2 {
		c.errorf(t.SourceRange(), "Invalid reference",
			"No block with for_each is called %s, so nothing can follow that address. Correct the name, or end there.",
			written)
		return cty.DynamicVal
	}
	return cty.CapsuleVal(addressType, &addressValue{written: written, module: c.module, alias: written.Name})
}

// reference reads an attribute such as from = staging.invoices.
func (b body) reference(name string, layers ...Layer) Reference {
	attr := b.attrs[name]
	if attr == nil {
		return Reference{}
	}
	return b.referenceIn(attr.Expr, name, layers...)
}

// referenceIn reads one table or source in one of the layers: an address, an instance such as staging.orders["eu"], or
// any constant that holds one. An error calls the expression by name.
func (b body) referenceIn(e hcl.Expression, name string, layers ...Layer) Reference {
	return b.inputIn(e, name, layers...).Reference
}

// inputIn is referenceIn with the name that the table is written by.
func (b body) inputIn(e hcl.Expression, name string, layers ...Layer) Input {
	value := b.evaluateReference(e)
	in := b.inputOf(value, e.Range(), name, layers...)
	in.Alias = cmp.Or(writtenName(e), in.Alias)
	if written := addressIn(e); written != in.Address {
		b.current.rewrite(e.Range(), in.Address.String())
	}
	return in
}

// referencesIn reads several tables: a list of them, or a table with for_each, which stands for all its instances. A
// list can hold those too. If the expression is neither, ok is false, and the caller reports that.
func (b body) referencesIn(e hcl.Expression, layers ...Layer) (references []Reference, ok bool) {
	add := func(value cty.Value, at hcl.Range) {
		for _, leaf := range leaves(value) {
			references = append(references, b.inputOf(leaf, at, "each table", layers...).Reference)
		}
	}
	if list, isList := e.(*hclsyntax.TupleConsExpr); isList {
		for _, element := range list.Exprs {
			add(b.evaluateReference(element), element.Range())
		}
		return references, true
	}
	value := b.evaluateReference(e)
	if value.IsKnown() && (value.IsNull() || !value.CanIterateElements()) {
		return nil, false
	}
	add(value, e.Range())
	return references, true
}

// leaves returns the values within nested collections, or else the value itself.
func leaves(value cty.Value) (all []cty.Value) {
	if !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
		return []cty.Value{value}
	}
	for _, element := range value.Elements() {
		all = append(all, leaves(element)...)
	}
	return all
}

// evaluateReference is unknown after an error. It is null for an expression with a name that no address can have.
func (b body) evaluateReference(e hcl.Expression) cty.Value {
	for _, t := range e.Variables() {
		if !expr.IsConstantRoot(t) && !isAddressRoot(t) && t.RootName() != "each" {
			return cty.NullVal(cty.DynamicPseudoType)
		}
	}
	value := b.constants.evaluate(e)
	if value.ContainsMarked() {
		b.refuseSensitive(e.Range())
		return cty.DynamicVal
	}
	return value
}

func (b body) inputOf(value cty.Value, at hcl.Range, name string, layers ...Layer) Input {
	in := Input{Reference: Reference{Range: at}}
	if !value.IsKnown() {
		b.failures++ // The block cannot be checked, though there may be no error.
		return in
	}
	if v := addressValueIn(value); v != nil && slices.Contains(layers, v.written.Layer) {
		in.Address = b.resolve(v.module, v.written)
		in.Alias = v.alias
		return in
	}
	if isFamily(value) {
		keys := slices.Sorted(maps.Keys(value.AsValueMap()))
		b.errorf(at, "Missing instance key",
			`This stands for several tables, and %s takes one. Add a key, as in [%q] or [each.key].`, name, keys[0])
		return in
	}
	b.refuseReference(at, name, layers)
	return in
}

func (d *decoder) refuseReference(at hcl.Range, name string, layers []Layer) {
	var forms []string
	for _, layer := range layers {
		forms = append(forms, string(layer)+".NAME")
	}
	d.errorf(at, "Invalid reference", "Write %s as %s, without quotes.", name, strings.Join(forms, " or "))
}

// addressValueIn returns nil for another kind of value.
func addressValueIn(value cty.Value) *addressValue {
	if value.IsMarked() || !value.IsKnown() || value.IsNull() || value.Type() != addressType {
		return nil
	}
	return value.EncapsulatedValue().(*addressValue)
}

func isFamily(value cty.Value) bool {
	return !value.IsNull() && value.Type().IsObjectType() && hasAddress(value)
}

func hasAddress(value cty.Value) bool {
	return slices.ContainsFunc(leaves(value), func(leaf cty.Value) bool { return leaf.Type() == addressType })
}

// writtenName returns the name in an address, var.NAME or local.NAME, which more steps may follow. It is empty for
// another expression.
func writtenName(e hcl.Expression) string {
	switch e := e.(type) {
	case *hclsyntax.IndexExpr:
		return writtenName(e.Collection)
	case *hclsyntax.ScopeTraversalExpr:
		if t := e.Traversal; isAddressRoot(t) || expr.IsConstantRoot(t) && t.RootName() != expr.EachRoot {
			name, _ := expr.StepName(t[1])
			return strings.ToLower(name)
		}
	}
	return ""
}

// ownReference reads the address in a moved or removed block. That table may have no block any more, so the address
// is taken as it is written, with the module's prefix and any key.
func (b body) ownReference(name string) Reference {
	if !b.has(name) {
		return Reference{}
	}
	ref := Reference{Range: b.rangeOf(name)}
	before := b.failures
	steps := b.stepsIn(b.attrs[name].Expr)
	switch {
	case b.failures > before:
	case len(steps) > 1 && steps[0] == "module":
		b.errorf(ref.Range, "Module instead of a table", "The warehouse knows tables only by their names, so a module "+
			"can be renamed freely. If its prefix changes, or it is removed, name each table, as in staging.eu_orders.")
	case len(steps) < 2 || len(steps) > 3 || !isTableLayer(Layer(steps[0])):
		b.refuseReference(ref.Range, name, []Layer{LayerStaging, LayerServing})
	default:
		flat := b.current.module.prefix + strings.ToLower(strings.Join(steps[1:], "_"))
		ref.Address = Address{Layer(steps[0]), flat}
		if written := addressIn(b.attrs[name].Expr); written != ref.Address {
			b.current.rewrite(ref.Range, ref.Address.String())
		}
	}
	return ref
}

// stepsIn returns the parts of a.b[c], where c is any constant text. It is nil for another expression.
func (b body) stepsIn(e hcl.Expression) (steps []string) {
	if index, isIndex := e.(*hclsyntax.IndexExpr); isIndex {
		key := b.constants.evaluate(index.Key)
		if !key.IsKnown() {
			b.failures++ // The block cannot be checked, though there may be no error.
			return nil
		}
		if key.IsMarked() || key.IsNull() || key.Type() != cty.String {
			return nil
		}
		return append(b.stepsIn(index.Collection), verbatim.Normalize(key.AsString()))
	}
	traversal, _ := hcl.AbsTraversalForExpr(e) // It is nil after an error.
	for _, step := range traversal {
		name, ok := expr.StepName(step)
		if !ok {
			return nil
		}
		steps = append(steps, name)
	}
	return steps
}
