package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// capture appends to all of a source's logs, and moves its checkpoint, in one transaction.
// Only then does it let the source forget.
func (r *run) capture(ctx context.Context, s session, plan planner.Capture, step *state.Step) error {
	if plan.Error != "" {
		return errors.New(plan.Error)
	}
	if plan.Definition != nil {
		err := s.Commit(ctx, nil, func() error {
			return s.store.SaveDefinition(ctx, plan.Address, state.Definition{Source: plan.Definition})
		})
		if err != nil {
			return err
		}
	}
	from := r.sources[plan.Address]
	if from == nil {
		return nil // No staging table reads it.
	}
	logs, definitions := r.plannedLogs(plan)
	delivery, err := from.Capture(ctx, source.Run{
		ID: r.id, Owner: r.owner(), Logs: logs,
		Spool: filepath.Join(r.spool(), plan.Address.Name),
		Claim: func(checkpoint state.Checkpoint) error {
			return s.Commit(ctx, nil, func() error { return s.store.SaveCheckpoint(ctx, plan.Address, checkpoint) })
		},
	})
	if err != nil || !plan.HasWork() && len(delivery.Stamps) == 0 && delivery.Checkpoint == nil {
		return err
	}
	maps.DeleteFunc(logs, func(address hclspec.Address, _ state.Log) bool {
		_, delivered := delivery.Entries[address]
		return !delivered && !slices.ContainsFunc(plan.Logs, func(c planner.LogChange) bool { return c.Address == address })
	})
	appends := make([]*logAppend, 0, len(logs))
	for _, address := range slices.SortedFunc(maps.Keys(logs), hclspec.Address.Compare) {
		a := r.newLogAppend(s, address, logs[address], delivery.Entries[address], step)
		if err := a.prepare(ctx); err != nil {
			return distrust(delivery, address, err)
		}
		appends = append(appends, a)
	}
	err = s.define(ctx, plan.Address, definitions, func() error {
		for _, a := range appends {
			if err := a.write(ctx); err != nil {
				return distrust(delivery, a.address, err)
			}
			logs[a.address] = a.log
		}
		for _, change := range plan.Logs {
			if err := s.saveText(ctx, change.Address, change.Text); err != nil {
				return err
			}
		}
		if plan.HasWork() || step.Inserted > 0 {
			if err := r.recordStep(ctx, s, step); err != nil {
				return err
			}
		}
		return conclude(ctx, s, plan.Address, delivery)
	})
	if err != nil {
		return err
	}
	r.locked(func(st *state.State) { maps.Copy(st.Logs, logs) })
	if delivery.Acknowledge != nil {
		if err := delivery.Acknowledge(ctx); err != nil {
			r.warn(fmt.Sprintf("The changes of %s are stored, but its server keeps them until the next apply: %v.", plan.Address, err))
		}
	}
	return nil
}

// distrust adds to a log's error that the source's data has changed meanwhile, if so.
func distrust(delivery source.Delivery, address hclspec.Address, err error) error {
	if err = fmt.Errorf("%s: %w", address, err); delivery.Verify == nil {
		return err
	}
	return errors.Join(delivery.Verify(), err)
}

// conclude records how far the source has been read, last in the transaction.
func conclude(ctx context.Context, s session, address hclspec.Address, delivery source.Delivery) error {
	for log, stamps := range delivery.Stamps {
		if err := s.store.SaveStamps(ctx, log, stamps); err != nil {
			return err
		}
	}
	if delivery.Checkpoint != nil {
		if err := s.store.SaveCheckpoint(ctx, address, *delivery.Checkpoint); err != nil {
			return err
		}
	}
	if delivery.Verify != nil {
		if err := delivery.Verify(); err != nil {
			return err
		}
	}
	if delivery.Seal != nil {
		return delivery.Seal(ctx)
	}
	return nil
}

// plannedLogs returns the records of the source's logs with their planned shapes, and the DDL that gives them those.
func (r *run) plannedLogs(plan planner.Capture) (logs map[hclspec.Address]state.Log, definitions dialect.Definitions) {
	r.locked(func(st *state.State) {
		logs = maps.Clone(st.Logs)
		for _, change := range plan.Logs {
			log, exists := logs[change.Address]
			var before *state.Shape
			if exists {
				before = &log.Shape
			}
			definitions = combined(definitions, r.sql.DefineLog(change.Address, before, change.Shape))
			purged := map[string]state.RunID{}
			maps.Copy(purged, log.Purged)
			for _, name := range log.Names() {
				if _, kept := change.Shape.Column(name); !kept {
					purged[name] = r.id
				}
			}
			log.Purged = purged
			log.Source, log.Table, log.Discovered, log.Released = plan.Address.Name, change.Table, change.Discovered, false
			log.Key, log.Shape, log.Fixtures = change.Key, change.Shape, change.Fixtures
			logs[change.Address] = log
		}
		for address, log := range logs {
			log.Unfolded = log.Unfolded.After(st.Tables[address].Consumed[address])
			if logs[address] = log; log.Source != plan.Address.Name {
				delete(logs, address)
			}
		}
	})
	return logs, definitions
}
