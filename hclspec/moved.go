package hclspec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// Moved is a moved block: it renames a table and keeps its data.
type Moved struct {
	From, To Reference
	frozen   string
}

func (d *decoder) decodeMoved(block *hcl.Block) {
	b := d.open(block, []string{"from!", "to!"})
	m := &Moved{From: b.reference("from", LayerStaging, LayerServing), To: b.reference("to", LayerStaging, LayerServing)}
	switch _, final := d.config.destination(m.To.Address, m.From.Address); {
	case b.failed():
	case m.From.Address.Layer != m.To.Address.Layer:
		d.errorf(m.To.Range, "Move between layers", "A %s table stays one. Write %[1]s.%s.", m.From.Address.Layer, m.To.Address.Name)
	case slices.ContainsFunc(d.config.Moved, func(other *Moved) bool { return other.From.Address == m.From.Address }):
		d.errorf(m.From.Range, "Duplicate moved block", "%s already has a moved block. Keep one.", m.From.Address)
	case !final:
		d.errorf(m.To.Range, "Cycle of moves", "This would move %s back to itself. Delete the blocks of the moves that have been applied.", m.From.Address)
	default:
		m.frozen, d.config.Moved = b.freeze(), append(d.config.Moved, m)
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

func (d *decoder) checkMoves(tables map[Address]*Block, addresses []Address) {
	for _, m := range d.config.Moved {
		to := d.config.Destination(m.To.Address)
		switch block := tables[m.From.Address]; {
		case block != nil:
			d.errorf(m.From.Range, "Moved table still declared", "%s is declared at %s. Rename that block; or, if this move has been applied, delete this one.",
				m.From.Address, Place(block.DeclRange))
		case d.config.Removes(m.From.Address):
			d.errorf(m.From.Range, "Table both moved and removed", "%s has a removed block too. Keep one of the two.", m.From.Address)
		case tables[to] == nil && !d.config.Removes(to) && (to.Layer != LayerStaging || !d.config.Discovers()):
			d.errorf(m.To.Range, "Unknown table", "No block declares %s.%s", to, SuggestAddress(to, addresses))
		}
	}
}
