package hclspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var viewSuffixes = []string{"_current", "_changes"}

// Clash tells why one more table cannot have this name; it is empty if it can.
func (c *Config) Clash(name string) string {
	if !hclsyntax.ValidIdentifier(name) {
		return fmt.Sprintf("%q is not a valid name", name)
	}
	var taken []Address
	for _, s := range c.Staging {
		taken = append(taken, s.Address())
	}
	for _, s := range c.Serving {
		taken = append(taken, s.Address())
	}
	for _, other := range taken {
		for _, suffix := range append([]string{""}, viewSuffixes...) {
			if name == other.Name+suffix || name+suffix == other.Name {
				return fmt.Sprintf("its name %q clashes with %s", name, other)
			}
		}
	}
	return ""
}

// checkReferences checks what spans blocks: that table names are unique, and that references resolve.
// It drops the later of two tables with one address.
func (d *decoder) checkReferences() {
	tables := map[Address]*Block{}
	d.config.Staging = slices.DeleteFunc(d.config.Staging, func(s *Staging) bool { return !d.declare(tables, s.Address(), &s.Block) })
	d.config.Serving = slices.DeleteFunc(d.config.Serving, func(s *Serving) bool { return !d.declare(tables, s.Address(), &s.Block) })
	addresses := slices.SortedFunc(maps.Keys(tables), Address.Compare)
	d.checkViewNames(tables, addresses)

	var sources []Address
	for _, s := range d.config.Sources {
		sources = append(sources, s.Address())
	}
	for _, s := range d.config.Staging {
		if ref := s.Source; ref.Address != (Address{}) && !slices.Contains(sources, ref.Address) {
			d.errorf(ref.Range, "Unknown source", "No block declares %s.%s", ref.Address, SuggestAddress(ref.Address, sources))
			s.Invalid = true
		}
	}
	resolve := func(block *Block, inputs []Input) {
		for _, in := range inputs {
			mayBeDiscovered := in.Address.Layer == LayerStaging && d.config.Discovers() && tables[Address{LayerServing, in.Address.Name}] == nil
			if in.Address != (Address{}) && tables[in.Address] == nil && !mayBeDiscovered {
				hint := SuggestAddress(in.Address, addresses)
				if to := d.config.Destination(in.Address); to != in.Address {
					hint = fmt.Sprintf(" It has moved to %s.", to)
				}
				d.errorf(in.Range, "Unknown table", "No block declares %s.%s", in.Address, hint)
				block.Invalid = true
			}
		}
	}
	for _, s := range d.config.Serving {
		resolve(&s.Block, s.Inputs())
	}
	for _, c := range d.config.Checks {
		resolve(&c.Block, c.Tables())
	}
	d.checkMoves(tables, addresses)
	for _, r := range d.config.Removed {
		if block := tables[r.From.Address]; block != nil {
			d.errorf(r.From.Range, "Removed table still declared", "%s is declared at %s. Delete that block, or this one.",
				r.From.Address, Place(block.DeclRange))
		}
	}
}

// declare adds a table, and reports whether its address was free.
func (d *decoder) declare(tables map[Address]*Block, address Address, block *Block) bool {
	for _, layer := range []Layer{LayerStaging, LayerServing} {
		if first := tables[Address{layer, address.Name}]; first != nil {
			d.errorf(block.DeclRange, "Duplicate table name",
				"A table called %q is already declared at %s. Names are unique in a project, whatever their case; rename one.",
				address.Name, Place(first.DeclRange))
			if layer == address.Layer {
				return false
			}
		}
	}
	tables[address] = block
	return true
}

func (d *decoder) checkViewNames(tables map[Address]*Block, addresses []Address) {
	for _, address := range addresses {
		for _, suffix := range viewSuffixes {
			owner, isViewName := strings.CutSuffix(address.Name, suffix)
			if isViewName && (tables[Address{LayerStaging, owner}] != nil || tables[Address{LayerServing, owner}] != nil) {
				d.errorf(tables[address].DeclRange, "Table name taken by a view",
					"%q is reserved for a view of the table %q. Rename this table.", address.Name, owner)
			}
		}
	}
}
