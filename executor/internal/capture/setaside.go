package capture

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec"
)

func (c *capture) isSetAside(address hclspec.Address) bool {
	return c.Plan.SetAside[address] != "" || c.failed[address] != nil
}

// withdraw sets tables aside after the warehouse has refused their entries. It returns an error instead if the cause
// is not theirs: an interrupt, a lost connection, or data that changed while it was read.
func (c *capture) withdraw(ctx context.Context, cause error, tables ...hclspec.Address) error {
	var changed error
	if c.delivery.Verify != nil {
		changed = c.delivery.Verify()
	}
	if changed != nil || ctx.Err() != nil || errors.Is(cause, warehouse.ErrTransient) {
		return errors.Join(changed, fmt.Errorf("%s: %w", brief.List(tables, ", "), cause))
	}
	for _, address := range tables {
		c.failed[address] = cause
		if c.delivery.Withdraw != nil {
			c.delivery.Checkpoint = new(c.delivery.Withdraw(address))
		}
	}
	c.tables = slices.DeleteFunc(c.tables, c.isSetAside)
	return nil
}

// reasons returns what the source's record is to say of the tables that are set aside. A table that -target has left
// out keeps its last reason.
func (c *capture) reasons() map[hclspec.Address]string {
	reasons := map[hclspec.Address]string{}
	for address, reason := range c.lastCheckpoint().SetAside {
		if c.sources.block(address) != nil && !c.Covers(address) {
			reasons[address] = reason
		}
	}
	maps.Copy(reasons, c.Plan.SetAside)
	for address, err := range c.failed {
		reasons[address] = c.Run.Redact(err.Error())
	}
	return reasons
}

func (c *capture) setAsideHasChanged() bool {
	return !maps.Equal(c.reasons(), c.lastCheckpoint().SetAside)
}

// allFailed reports whether the capture has failed for each of the source's tables.
func (c *capture) allFailed() bool {
	isCaptured := func(s *hclspec.Staging) bool {
		return s.Source.Address == c.Plan.Address && !c.isSetAside(s.Address())
	}
	return len(c.failed) > 0 && !slices.ContainsFunc(c.sources.Config.Staging, isCaptured)
}

// errorIfAllFailed makes the source's own step fail if no table is left. Else only those of the failed tables do.
func (c *capture) errorIfAllFailed() error {
	if !c.allFailed() {
		return nil
	}
	var failures []error
	for _, address := range slices.SortedFunc(maps.Keys(c.failed), hclspec.Address.Compare) {
		failures = append(failures, fmt.Errorf("%s: %w", address, c.failed[address]))
	}
	return errors.Join(failures...)
}
