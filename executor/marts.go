package executor

import (
	"context"
	"slices"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// observeMarts reads what a plan must know of the warehouse for its marts. Without any it reads nothing.
func (p *Project) observeMarts(
	ctx context.Context, config *hclspec.Config, st *state.State,
) (catalog *state.MartCatalog, err error) {
	marts := planner.MartAddresses(config, st)
	if len(marts) == 0 {
		return nil, nil //nolint:nilnil // The planner takes nil for no marts.
	}
	hasReaders := slices.ContainsFunc(marts, func(address hclspec.Address) bool {
		block := config.Mart(address)
		return block != nil && len(block.Readers) > 0 || len(st.Marts[address].Definition.Readers) > 0
	})
	err = p.conn.WithRetries(ctx, func(ctx context.Context, s conn.Session) (err error) {
		if catalog, err = s.ObserveMarts(ctx, marts...); err != nil || !hasReaders {
			return err
		}
		catalog.Roles, err = s.Roles(ctx)
		return err
	})
	return catalog, err
}

// MartStatements returns the SQL of a mart's change in the last plan.
func (p *Project) MartStatements(plan *planner.Plan, change *planner.MartChange) []string {
	if p.last == nil {
		return nil
	}
	return plan.MartStatements(change, p.Layout(), p.last.start)
}
