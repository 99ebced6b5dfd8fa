package hclspec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// Moved is a moved block: it renames a table and keeps its data.
type Moved struct {
	From, To Reference
	frozen   string
	// instance is as in Block.
	instance string
}

func (d *decoder) decodeMoved(block *hcl.Block) {
	b := d.readBody(block, []string{"from!", "to!"})
	from := b.ownReference("from")
	to := b.ownReference("to")
	if b.failed() {
		return
	}
	family := d.families[to.Address]
	if family == nil {
		b.addMove(from, to)
		return
	}
	for _, in := range family.instances { // Each key keeps its table.
		instanceFrom := Reference{Address{from.Address.Layer, keyed(from.Address.Name, in.key)}, from.Range}
		instanceTo := Reference{in.address(), to.Range}
		d.current.rewrite(from.Range, instanceFrom.Address.String())
		d.current.rewrite(to.Range, instanceTo.Address.String())
		b.addMove(instanceFrom, instanceTo)
	}
}

func (b body) addMove(source, destination Reference) {
	d := b.decoder
	m := &Moved{From: source, To: destination, instance: d.current.description()}
	from, to := m.From.Address, m.To.Address
	_, acyclic := d.config.destination(to, from)
	switch {
	case isStandIn(from.Name) || isStandIn(to.Name):
		return
	case from.Layer != to.Layer:
		d.errorf(m.To.Range, "Move between layers",
			"A %s table stays one. Write %s.%s.", from.Layer, from.Layer, to.Name)
	case slices.ContainsFunc(d.config.Moved, func(other *Moved) bool { return other.From.Address == from }):
		d.errorf(m.From.Range, "Duplicate moved block", "%s already has a moved block. Keep one.", from)
	case !acyclic:
		d.errorf(m.To.Range, "Cycle of moves",
			"This would move %s back to itself. Delete the blocks of the moves that have been applied.", from)
	default:
		m.frozen = b.freeze()
		d.config.Moved = append(d.config.Moved, m)
	}
}

// destination follows the moved blocks from an address. It reports false if they pass through avoided.
func (c *Config) destination(address, avoided Address) (Address, bool) {
	for address != avoided {
		i := slices.IndexFunc(c.Moved, func(m *Moved) bool { return m.From.Address == address })
		if i < 0 {
			return address, true
		}
		address = c.Moved[i].To.Address
	}
	return address, false
}

// Destination returns what a table is called after all moves.
func (c *Config) Destination(address Address) Address {
	address, _ = c.destination(address, Address{})
	return address
}

// checkMoves requires that no table is left at the start of a move, and that one is at its end.
func (d *decoder) checkMoves(tables declaredTables) {
	for _, m := range d.config.Moved {
		d.blaming(m.instance, func() { d.checkMove(tables, m) })
	}
}

func (d *decoder) checkMove(tables declaredTables, m *Moved) {
	from := m.From.Address
	to := d.config.Destination(m.To.Address)
	mayBeDiscovered := to.Layer == LayerStaging && d.config.Discovers()
	switch {
	case tables[from] != nil:
		d.errorf(m.From.Range, "Moved table still declared",
			"%s is declared at %s. Rename that block; or, if this move has been applied, delete this one.",
			from, tables[from].place())
	case d.config.Removes(from):
		d.errorf(m.From.Range, "Table both moved and removed",
			"%s has a removed block too. Keep one of the two.", from)
	case tables[to] == nil && !d.config.Removes(to) && !mayBeDiscovered && !tables.mayHave(to.Name):
		d.errorf(m.To.Range, "Unknown table", "No block declares %s.%s", to, SuggestAddress(to, tables.addresses()))
	}
}
