package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// This file makes the slot follow the warehouse's commit, so that a kill at any point loses no change and no slot.

// arrangeCommit gives a delivery its checkpoint, and the steps to take around the commit.
func (c *capture) arrangeCommit(delivery *source.Delivery) error {
	if c.slot.isNew() && c.exported.lsn == 0 { // Each table that the slot was for is set aside.
		c.giveUpSlot()
	}
	delivery.Checkpoint = new(c.nextCheckpoint().encode())
	delivery.Withdraw = func(address hclspec.Address) state.Checkpoint {
		c.keep(func(t *table) bool { return t.Block.Address() != address })
		return c.nextCheckpoint().encode()
	}
	delivery.Acknowledge = c.acknowledge
	delivery.Warnings = slices.Concat(c.warnings, c.faults.Warnings(c.block.Address()), c.waitingWarnings())
	if !c.slot.isNew() {
		return nil
	}
	// The slot is created last, and the warehouse learns of it first, so a kill leaves no slot without an owner.
	// It counts as orphaned until the commit replaces this checkpoint.
	delivery.Seal = c.createSlot
	claim := c.last
	claim.Orphaned = []orphanedSlot{c.asOrphan(c.nextLSN)}
	return c.run.Claim(claim.encode())
}

// asOrphan describes the slot of the planned name as one to drop, if it stands at the LSN.
func (c *capture) asOrphan(at pglogrepl.LSN) orphanedSlot {
	return orphanedSlot{Name: c.slot.name, Server: c.slot.server, Owner: ownerID(c.run.Owner), From: at, To: at}
}

// giveUpSlot changes the plan so that no new slot is created. An old one that it was to replace is still dropped.
func (c *capture) giveUpSlot() {
	if c.slot.replaced {
		c.slot.retired = append(c.slot.retired, c.asOrphan(c.server.slot(c.slot.name).Confirmed))
	}
	c.slot.kept = false
	c.slot.addsFailover = false
}

// keepsChanges reports whether the slot is to keep the changes of the tables that are set aside. It gives them up
// before it could be lost itself, which would cost all tables their changes.
func (c *capture) keepsChanges() bool {
	return c.slot.kept && c.slot.intact && !c.server.slot(c.slot.name).NearLimit
}

// waitingWarnings tells what becomes of the changes of the tables that are set aside.
func (c *capture) waitingWarnings() []string {
	var warnings []string
	for _, t := range catalog.Filter(c.setAside, (*table).WasStreamed) {
		if c.keepsChanges() {
			warnings = append(warnings, fmt.Sprintf(
				"The changes of %s wait in the slot %s, which keeps all WAL until they are captured.",
				t.Block.Address(), c.slot.name))
		} else {
			warnings = append(warnings, fmt.Sprintf(
				"The slot can no longer keep the changes of %s. Once the table can be captured, it is read whole, "+
					"and the time between is a blind interval.",
				t.Block.Address()))
		}
	}
	return warnings
}

// nextCheckpoint returns the checkpoint of this capture.
func (c *capture) nextCheckpoint() checkpoint {
	next := checkpoint{
		Server:   c.slot.server,
		Owner:    ownerID(c.run.Owner),
		Clock:    c.moment.Time,
		Orphaned: c.slot.retired,
		Tables:   c.tableRecords(),
	}
	if c.slot.kept {
		next.Slot = c.slot.name
		next.SlotNamedByUser = c.block.Slot != "" && (c.slot.isNew() || c.last.SlotNamedByUser)
		next.LSN = c.nextLSN
		next.Timeline = c.slot.timeline
		next.LastCommit = c.lastCommit
		next.Publication = c.publication.OID
		next.PublicationVersion = c.publication.Version
	}
	next.Earlier = c.bookmarksFor(next.Tables)
	return next
}

func (c *capture) tableRecords() map[hclspec.Address]tableRecord {
	records := catalog.CarryOver(c.last.Tables, c.run.Logs)
	for _, t := range c.setAside {
		if t.WasStreamed() && c.keepsChanges() {
			record := records[t.Block.Address()]
			record.Waiting = new(c.startOf(t))
			records[t.Block.Address()] = record
		}
	}
	for _, t := range c.tables {
		if t.now != nil {
			records[t.Block.Address()] = c.recordOf(t)
		}
	}
	return records
}

// recordOf returns the record of a captured table. Its catalog state is from before the moment, so the next apply
// notices whatever happened around that.
func (c *capture) recordOf(t *table) tableRecord {
	record := tableRecord{
		Record: catalog.Record{Streamed: t.Streams(), Columns: t.Columns, ReliableThrough: c.moment.Time},
	}
	switch {
	case !t.Streams():
		record.OID = t.now.OID
	case t.NeedsSnapshot():
		record.catalogState = c.before[t.now.OID].catalogState()
	default:
		record.catalogState = t.now.catalogState()
	}
	return record
}

// bookmarksFor returns the ends of the applies that the waiting tables will have to pass. Of very many it keeps those
// at which a table waits, and the latest. A commit between the others may then be dated a few milliseconds early.
func (c *capture) bookmarksFor(records map[hclspec.Address]tableRecord) []bookmark {
	const most = 1000
	var waitingAt []pglogrepl.LSN
	for _, record := range records {
		if record.Waiting != nil {
			waitingAt = append(waitingAt, record.Waiting.LSN)
		}
	}
	if len(waitingAt) == 0 {
		return nil
	}
	earliest := slices.Min(waitingAt)
	all := append(slices.Clone(c.last.Earlier), c.last.bookmark())
	var kept []bookmark
	for i, mark := range all {
		isRecent := len(all)-i <= most
		if slices.Contains(waitingAt, mark.LSN) || mark.LSN > earliest && isRecent {
			kept = append(kept, bookmark{LSN: mark.LSN, Clock: mark.Clock})
		}
	}
	return kept
}

// createSlot makes the lasting slot as a copy of the snapshot's temporary one.
func (c *capture) createSlot(ctx context.Context) error {
	if c.slot.replaced {
		if err := c.dropSlots(ctx, c.asOrphan(c.server.slot(c.slot.name).Confirmed)); err != nil {
			return err
		}
	}
	const copySlot = "SELECT pg_copy_logical_replication_slot($1, $2, false)"
	if err := c.exec(ctx, copySlot, c.exported.slot, c.slot.name); err != nil {
		return fmt.Errorf("create the slot %s: %w", c.slot.name, err)
	}
	c.releaseSnapshot()
	return nil
}

// acknowledge lets the server forget what the warehouse has committed.
func (c *capture) acknowledge(ctx context.Context) error {
	next := c.nextCheckpoint()
	if c.slot.kept && c.slot.intact {
		const advance = "SELECT pg_replication_slot_advance($1, $2::text::pg_lsn)"
		err := onceSlotIsFree(ctx, func() error {
			return c.exec(ctx, advance, next.Slot, next.oldestNeeded().String())
		})
		if err != nil {
			return fmt.Errorf("advance the slot %s: %w", next.Slot, err)
		}
	}
	if c.slot.addsFailover {
		if err := c.addFailover(ctx); err != nil {
			return fmt.Errorf("let the slot %s follow a failover: %w", next.Slot, err)
		}
	}
	if len(next.Orphaned) == 0 {
		return nil
	}
	if err := c.dropSlots(ctx, next.Orphaned...); err != nil {
		return err
	}
	next.Orphaned = nil
	return c.run.Claim(next.encode())
}

func (c *capture) addFailover(ctx context.Context) error {
	conn, err := c.connectReplication(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	return conn.Exec(ctx, c.slot.failoverSQL()).Close()
}
