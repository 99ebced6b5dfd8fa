package hclspec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Removed is a removed block: the only way to let go of a staging table and its log.
type Removed struct {
	From Reference
	// Destroy drops the table and its log. Otherwise they stay in the warehouse, and are no longer updated.
	Destroy bool
	frozen  string
}

func (d *decoder) decodeRemoved(block *hcl.Block) {
	b := d.open(block, []string{"from!", "destroy!"})
	r := &Removed{From: b.reference("from", LayerStaging, LayerServing)}
	destroy, known := b.value("destroy", cty.Bool)
	if b.failed() {
		return
	}
	if d.config.Removes(r.From.Address) {
		d.errorf(block.DefRange, "Duplicate removed block", "%s already has a removed block. Keep one.", r.From.Address)
		return
	}
	r.Destroy, r.frozen = known && destroy.True(), b.freeze()
	for _, s := range d.config.Sources {
		if s.Discover != nil && r.From.Address.Layer == LayerStaging && !slices.Contains(s.Discover.Declined, r.From.Address) {
			s.Discover.Declined = append(s.Discover.Declined, r.From.Address)
		}
	}
	d.config.Removed = append(d.config.Removed, r)
}
