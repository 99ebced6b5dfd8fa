package conn

import (
	"context"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// Definition is DDL with the writes that must take effect together with it.
type Definition struct {
	// Address is the table or the source that it belongs to.
	Address hclspec.Address
	DDL     dialect.Definitions
	// CheckDrafts, if not nil, runs once the drafts are made, before anything that a reader could see.
	CheckDrafts func() error
	Write       func() error
}

// Define carries out a definition wholly or not at all. Where DDL commits by itself, an intent stands from before it
// until the writes commit, so that whoever finds one can undo the DDL.
func (s Session) Define(ctx context.Context, d Definition) error {
	err := s.define(ctx, d)

	const patience = 2 * time.Minute
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err != nil && d.DDL.Undo != nil {
		isOwn := func(address hclspec.Address) bool { return address == d.Address }
		if s.undo(ctx, isOwn) != nil {
			//nolint:errorlint // Wrapped, a transient error would be tried again over the DDL that is half done.
			return fmt.Errorf("%v; the next apply undoes what is half done", err)
		}
	}
	_ = s.ExecAll(ctx, d.DDL.Cleanup) // The next apply drops any draft that is left.
	return err
}

func (s Session) define(ctx context.Context, d Definition) error {
	if err := s.ExecAll(ctx, d.DDL.Drafts); err != nil {
		return err
	}
	if d.CheckDrafts != nil {
		if err := d.CheckDrafts(); err != nil {
			return err
		}
	}
	if d.DDL.Preparations != nil {
		if err := s.Commit(ctx, d.DDL.Preparations, NoWrites); err != nil {
			return err
		}
	}
	needsIntent := d.DDL.Undo != nil
	if needsIntent {
		saveIntent := func() error { return s.Store.SaveIntent(ctx, d.Address, state.Intent{Undo: d.DDL.Undo}) }
		if err := s.Commit(ctx, nil, saveIntent); err != nil {
			return err
		}
	}
	return s.Commit(ctx, d.DDL.Statements, func() error {
		if err := s.ExecAll(ctx, d.DDL.Writes); err != nil {
			return err
		}
		if err := d.Write(); err != nil || !needsIntent {
			return err
		}
		return s.Store.ClearIntent(ctx, d.Address)
	})
}

// undo carries out the intents that stand. The empty commit first waits for one that may still be under way.
func (s Session) undo(ctx context.Context, wanted func(hclspec.Address) bool) error {
	if err := s.Commit(ctx, nil, NoWrites); err != nil {
		return err
	}
	intents, err := s.Store.Intents(ctx)
	if err != nil {
		return err
	}
	for address, intent := range intents {
		if !wanted(address) {
			continue
		}
		if err := s.Commit(ctx, intent.Undo, func() error { return s.Store.ClearIntent(ctx, address) }); err != nil {
			return err
		}
	}
	return nil
}

// recover clears up after an apply that died while it changed a definition.
func (c *Conn) recover(ctx context.Context, s Session) error {
	if c.state.ID == "" || !c.state.Interrupted {
		return nil
	}
	if err := s.undo(ctx, func(hclspec.Address) bool { return true }); err != nil {
		return fmt.Errorf("undo what an earlier apply has left half done: %w", err)
	}
	var drops []string
	for relation := range c.state.Relations {
		if c.Layout().IsDraft(relation) {
			drops = append(drops, "DROP TABLE IF EXISTS "+c.Layout().Quote(relation))
		}
	}
	if err := s.Commit(ctx, drops, NoWrites); err != nil {
		return fmt.Errorf("drop an earlier apply's drafts: %w", err)
	}
	return c.load(ctx, s)
}
