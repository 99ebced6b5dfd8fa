package hclspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// viewSuffixes end the names of the views that each table gets.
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

// declaredTables holds the blocks of the staging and the serving tables.
type declaredTables map[Address]*Block

func (t declaredTables) addresses() []Address {
	return slices.SortedFunc(maps.Keys(t), Address.Compare)
}

func (t declaredTables) hasName(name string) bool {
	return t[Address{LayerStaging, name}] != nil || t[Address{LayerServing, name}] != nil
}

// mayHave reports whether a table whose name is not fully known could have this one. See unknownKey.
func (t declaredTables) mayHave(name string) bool {
	for address := range t {
		if isStandIn(address.Name) && (Pattern(address.Name).matches(name) || isStandIn(name)) {
			return true
		}
	}
	return false
}

// checkReferences checks what spans blocks: that table names are unique, and that references resolve.
func (d *decoder) checkReferences() {
	tables := d.declareTables()
	d.checkViewNames(tables)
	d.checkSources()
	for _, s := range d.config.Serving {
		d.blaming(s.Instance, func() {
			if s.Query != nil && s.Query.Syntax != nil {
				d.resolveTables(tables, s)
			}
			d.checkInputs(tables, &s.Block, s.Inputs())
		})
	}
	for _, c := range d.config.Checks {
		d.blaming(c.Instance, func() { d.checkInputs(tables, &c.Block, c.Tables()) })
	}
	for _, m := range d.config.Marts {
		d.blaming(m.Instance, func() { d.checkInputs(tables, &m.Block, m.inputs()) })
	}
	for _, t := range d.config.Tests {
		d.blaming(t.Instance, func() { d.checkInputs(tables, &t.Block, t.Tables()) })
	}
	d.checkMoves(tables)
	d.checkRemovals(tables)
}

// declareTables indexes the tables. Of two tables with one address, it drops the later from the project.
func (d *decoder) declareTables() declaredTables {
	tables := declaredTables{}
	d.config.Staging = slices.DeleteFunc(d.config.Staging, func(s *Staging) bool {
		return !d.declare(tables, s.Address(), &s.Block)
	})
	d.config.Serving = slices.DeleteFunc(d.config.Serving, func(s *Serving) bool {
		return !d.declare(tables, s.Address(), &s.Block)
	})
	return tables
}

// declare adds a table, and reports whether its address was free.
func (d *decoder) declare(tables declaredTables, address Address, block *Block) bool {
	for _, layer := range []Layer{LayerStaging, LayerServing} {
		first := tables[Address{layer, address.Name}]
		if first == nil {
			continue
		}
		if !isStandIn(address.Name) {
			d.errorIn(block, block.DeclRange, "Duplicate table name",
				"A table called %q is already declared at %s. Names are unique in a project, whatever their case; "+
					"rename one%s.", address.Name, first.place(), prefixHint(first, block))
		}
		if layer == address.Layer {
			return false
		}
	}
	tables[address] = block
	return true
}

// prefixHint ends the remedy for a clash of names.
func prefixHint(a, b *Block) string {
	if a.Module == b.Module {
		return ""
	}
	return ", or give its module another prefix"
}

func (d *decoder) checkViewNames(tables declaredTables) {
	for _, address := range tables.addresses() {
		for _, suffix := range viewSuffixes {
			owner, isViewName := strings.CutSuffix(address.Name, suffix)
			if isViewName && tables.hasName(owner) {
				d.errorIn(tables[address], tables[address].DeclRange, "Table name taken by a view",
					"%q is reserved for a view of the table %q. Rename this table.", address.Name, owner)
			}
		}
	}
}

// checkSources marks each staging table as invalid whose source has no block.
func (d *decoder) checkSources() {
	var sources []Address
	for _, s := range d.config.Sources {
		sources = append(sources, s.Address())
	}
	for _, s := range d.config.Staging {
		references := []Reference{s.Source}
		if s.Import != nil && !d.pinned { // With -target, an import is applied without the definition of its source.
			references = append(references, s.Import.Source)
		}
		for _, ref := range references {
			if ref.Address != (Address{}) && !slices.Contains(sources, ref.Address) {
				d.errorIn(&s.Block, ref.Range, "Unknown source",
					"No block declares %s.%s", ref.Address, SuggestAddress(ref.Address, sources))
				s.Invalid = true
			}
		}
	}
}

// checkInputs marks a block as invalid if it reads a table that has no block and cannot be discovered.
func (d *decoder) checkInputs(tables declaredTables, block *Block, inputs []Input) {
	for _, in := range inputs {
		if in.Address == (Address{}) || tables[in.Address] != nil {
			continue
		}
		if in.Address.Layer == LayerStaging && d.config.Discovers() && !tables.hasName(in.Address.Name) {
			continue
		}
		if tables.mayHave(in.Address.Name) {
			block.Invalid = true
			continue
		}
		hint := SuggestAddress(in.Address, tables.addresses())
		if to := d.config.Destination(in.Address); to != in.Address {
			hint = fmt.Sprintf(" It has moved to %s.", to)
		}
		d.errorf(in.Range, "Unknown table", "No block declares %s.%s", in.Address, hint)
		block.Invalid = true
	}
}
