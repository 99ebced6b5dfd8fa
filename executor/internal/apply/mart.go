package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/executor/internal/brief"
	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// martTask runs even if a table has failed, so that no such failure keeps a role from losing its rights.
func (a *applier) martTask(change *planner.MartChange) *task {
	t := &task{
		address:     change.Address,
		action:      string(change.Action),
		inputs:      change.After,
		idle:        !change.HasWork(),
		independent: true,
	}
	if change.HasWork() {
		t.perform = func(ctx context.Context, step *state.Step) error {
			return a.run.WithRetries(ctx, func(ctx context.Context, s conn.Session) error {
				return a.changeMart(ctx, s, change, a.plannedBuilds(t.failedInputs), step)
			})
		}
	}
	return t
}

// plannedBuilds picks the tables that the plan creates or rebuilds.
func (a *applier) plannedBuilds(tables []hclspec.Address) (builds []hclspec.Address) {
	for _, c := range a.plan.Tables {
		if c.Action.Builds() && slices.Contains(tables, c.Address) {
			builds = append(builds, c.Address)
		}
	}
	return builds
}

// changeMart commits the revokes, then the views with the record, and then the grants. It is safe to repeat.
func (a *applier) changeMart(
	ctx context.Context, s conn.Session, change *planner.MartChange, unbuilt []hclspec.Address, step *state.Step,
) error {
	address := change.Address
	catalog, err := s.ObserveMarts(ctx, address)
	if err != nil {
		return err
	}
	var work *planner.MartWork
	a.run.WithState(func(st *state.State) { work = change.Work(a.run.SQL, st, catalog, unbuilt) })
	if work.Revokes != nil {
		if err := s.Commit(ctx, work.Revokes, conn.NoWrites); err != nil {
			return err
		}
	}

	var record *state.Mart
	save := func() (err error) {
		if catalog, err = s.ObserveMarts(ctx, address); err != nil {
			return err
		}
		record = work.Record(catalog)
		return s.Store.SaveMart(ctx, address, record)
	}
	if err := s.Define(ctx, conn.Definition{Address: address, DDL: work.DDL, Write: save}); err != nil {
		return err
	}
	a.run.WithState(func(st *state.State) {
		delete(st.Marts, address)
		if record != nil {
			st.Marts[address] = *record
		}
	})

	if drop := work.DropSchema(catalog); drop != nil {
		if err := s.Commit(ctx, drop, conn.NoWrites); err != nil {
			a.run.Warnf("The schema %s stays, since it cannot be dropped by itself: %v.", change.Schema, err)
		}
	}
	if err := grant(ctx, s, change, work, catalog); err != nil {
		return fmt.Errorf("its views are in place, but not all grants: %w", err)
	}
	if len(work.Waiting) > 0 {
		rest := "all else is applied"
		if work.HoldsGrants {
			rest = "the grants wait too, and " + rest
		}
		return fmt.Errorf("it cannot show %s until that is built; %s", brief.List(work.Waiting, ", "), rest)
	}
	return s.Commit(ctx, nil, func() error { return a.run.RecordStep(ctx, s, step) })
}

// grant checks what it has granted, since PostgreSQL only warns a role that may use a schema but not share it.
func grant(
	ctx context.Context, s conn.Session, change *planner.MartChange, work *planner.MartWork, before *state.MartCatalog,
) error {
	statements := work.Grants(before)
	if statements == nil {
		return nil
	}
	return s.Commit(ctx, statements, func() error {
		after, err := s.ObserveMarts(ctx, change.Address)
		if err != nil {
			return err
		}
		if refused := work.Grants(after); refused != nil {
			return fmt.Errorf("this role may not make them; have the owner of the schema %s run: %s",
				change.Schema, brief.List(refused, "; "))
		}
		return nil
	})
}
