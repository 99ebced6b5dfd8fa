package hclspec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Removed is a removed block. It is the only way to stop managing a staging table and its log.
type Removed struct {
	From Reference
	// Destroy drops the table and its log. Otherwise they stay in the warehouse, and are no longer updated.
	Destroy bool
	frozen  string
}

func (d *decoder) decodeRemoved(block *hcl.Block) {
	b := d.readBody(block, []string{"from!", "destroy!"})
	r := &Removed{From: b.ownReference("from")}
	destroy, known := b.value("destroy", cty.Bool)
	if b.failed() || isStandIn(r.From.Address.Name) {
		return
	}
	if d.config.Removes(r.From.Address) {
		d.errorf(block.DefRange, "Duplicate removed block", "%s already has a removed block. Keep one.", r.From.Address)
		return
	}
	r.Destroy = known && destroy.True()
	r.frozen = b.freeze()
	d.config.Removed = append(d.config.Removed, r)
	if r.From.Address.Layer == LayerStaging {
		d.config.decline(r.From.Address)
	}
}

// decline keeps the sources from discovering a removed table again.
func (c *Config) decline(address Address) {
	for _, s := range c.Sources {
		if s.Discover != nil && !slices.Contains(s.Discover.Declined, address) {
			s.Discover.Declined = append(s.Discover.Declined, address)
		}
	}
}

// checkRemovals requires that no removed table still has a block.
func (d *decoder) checkRemovals(tables declaredTables) {
	for _, r := range d.config.Removed {
		if block := tables[r.From.Address]; block != nil {
			d.errorIn(block, r.From.Range, "Removed table still declared",
				"%s is declared at %s. Delete that block, or this one.", r.From.Address, Place(block.DeclRange))
		}
	}
}
