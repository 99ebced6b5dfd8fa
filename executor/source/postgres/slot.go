package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// slotPlan is what becomes of the replication slot. No slot but this warehouse's own is ever read or dropped.
type slotPlan struct {
	// kept means that there is a slot after the apply.
	kept bool
	// name is that of the slot after the apply. Before the first apply, a default name has a placeholder in it.
	name string
	// intact means that the last apply's slot has all changes since.
	intact bool
	// gap tells why the last apply's slot is not intact. It is empty if that apply had none.
	gap string
	// replaced means that the last apply's slot has the name of a new one, and must make way.
	replaced bool
	// orphaned lists the orphaned slots that exist. They are dropped first.
	orphaned []orphanedSlot
	// retired lists the slots that are dropped once the apply has committed.
	retired []orphanedSlot
	// server identifies the database.
	server string
	// timeline is the server's WAL timeline.
	timeline int32
	// head is the end of the server's WAL.
	head pglogrepl.LSN
	// addsFailover means that the slot is to be told to follow a failover.
	addsFailover bool
	// snapshotHolder keeps the exported snapshot alive, and its temporary slot, from which a new slot is copied.
	snapshotHolder *pgconn.PgConn
}

// isNew reports whether the apply creates a slot.
func (p slotPlan) isNew() bool { return p.kept && !p.intact }

// statements shows the plan to the user.
func (p slotPlan) statements() []string {
	var list []string
	for _, old := range slices.Concat(p.orphaned, p.retired) {
		list = append(list, "DROP_REPLICATION_SLOT "+old.Name)
	}
	if p.replaced {
		list = append(list, "DROP_REPLICATION_SLOT "+p.name)
	}
	if p.isNew() {
		list = append(list, "CREATE_REPLICATION_SLOT "+p.name+" LOGICAL pgoutput")
	}
	if p.addsFailover {
		list = append(list, p.failoverSQL())
	}
	return list
}

func (p slotPlan) failoverSQL() string {
	return "ALTER_REPLICATION_SLOT " + p.name + " (FAILOVER true)"
}

// ownerID is a short hash that tells a warehouse from its copies.
func ownerID(owner source.Owner) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(owner.StateID+"\x00"+owner.Location)))
}

var notInSlotNames = regexp.MustCompile(`[^a-z0-9_]`)

// slotName returns a name for a new slot. Each attempt gives another default one.
func (s *Source) slotName(owner source.Owner, attempt int) string {
	if s.block.Slot != "" {
		return s.block.Slot
	}
	id := "<id>"
	if owner.StateID != "" {
		id = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendln(nil, ownerID(owner), s.block.Name, attempt)))
	}
	prefix := notInSlotNames.ReplaceAllString(strings.ToLower(s.block.Publication), "_")
	return fmt.Sprintf("%.50s_%s", prefix, id)
}

// planSlot checks that the server can stream, finds out where the last apply's slot stands, and decides which slots
// to create and drop.
func (o *observation) planSlot(ctx context.Context) error {
	plan := &o.slot
	plan.kept = slices.ContainsFunc(o.tables, (*table).Streams)
	if !plan.kept && o.last.Slot == "" && len(o.last.Orphaned) == 0 {
		return nil
	}
	system, ok := o.checkReplication(ctx)
	if !ok {
		return nil
	}
	plan.server = system.SystemID + "/" + o.server.Database
	plan.timeline = system.Timeline
	plan.head = system.XLogPos
	plan.orphaned = catalog.Filter(o.last.Orphaned, o.stillExists)
	plan.name = o.slotName(o.Request.Owner, 0)
	if o.recordedOwnSlot() && o.block.Slot == "" && !o.last.SlotNamedByUser {
		plan.name = o.last.Slot
	}

	found := o.remainingSlot(o.last.Slot)
	if o.last.Slot != "" {
		gap, err := o.findGap(ctx, found, system)
		if err != nil {
			return err
		}
		plan.gap = gap
		plan.intact = gap == ""
	}
	changesWait := slices.ContainsFunc(o.setAside, (*table).WasStreamed)
	if (plan.kept || changesWait) && !o.checkGap() {
		return nil
	}
	if changesWait && plan.intact {
		plan.kept = true
	}
	if plan.intact && found.Status == "unreserved" {
		o.Warnf("Slot is about to be lost",
			"The slot %s holds more than max_slot_wal_keep_size allows, and the next checkpoint may remove its "+
				"changes. Apply now, and more often.",
			plan.name)
	}

	isOwn := o.ownsLastSlot(found, system)
	if isOwn {
		o.planLastSlotsEnd(found)
	}
	if !o.findFreeName() {
		return nil
	}
	if found != nil && !isOwn {
		o.Warnf("Slot is left behind",
			"The slot %s may be another warehouse's, so it stays, and keeps its WAL. If nothing uses it any more:%s",
			o.last.Slot, dropSlotSQL(o.last.Slot))
	}
	o.checkFreeSlots()
	o.planFailover(found)
	return nil
}

// isOwnRecord reports whether the record of a slot speaks of this warehouse and this database.
func (o *observation) isOwnRecord(owner, server string) bool {
	return server == o.slot.server && (owner == ownerID(o.Request.Owner) || o.Request.Adopt)
}

// recordedOwnSlot reports whether the checkpoint names a slot that this warehouse has made in this database.
func (o *observation) recordedOwnSlot() bool {
	return o.last.Slot != "" && o.isOwnRecord(o.last.Owner, o.last.Server)
}

// stillExists reports whether the server has an orphaned slot of this warehouse, and not just a namesake.
func (o *observation) stillExists(old orphanedSlot) bool {
	found := o.server.slot(old.Name)
	return found != nil && o.isOwnRecord(old.Owner, old.Server) &&
		old.From <= found.Confirmed && found.Confirmed <= old.To
}

// remainingSlot returns the slot that has a name once the orphaned slots are dropped, or nil.
func (o *observation) remainingSlot(name string) *slot {
	if slices.ContainsFunc(o.slot.orphaned, func(old orphanedSlot) bool { return old.Name == name }) {
		return nil
	}
	return o.server.slot(name)
}

// ownsLastSlot reports whether the slot that was found under the last apply's name is the one that it has left.
// A slot that another client has made or read stands further on. On a server that was restored to an earlier time,
// that is no proof, so a name that another client could have chosen too is not trusted there.
func (o *observation) ownsLastSlot(found *slot, system pglogrepl.IdentifySystemResult) bool {
	if found == nil || !o.recordedOwnSlot() || found.Confirmed > o.last.LSN {
		return false
	}
	return !o.last.SlotNamedByUser || o.last.LSN <= system.XLogPos
}

// planLastSlotsEnd retires or replaces this warehouse's slot, unless the apply goes on with it.
func (o *observation) planLastSlotsEnd(found *slot) {
	if o.slot.kept && o.slot.name == o.last.Slot {
		o.slot.replaced = o.slot.isNew()
		return
	}
	o.slot.retired = []orphanedSlot{{
		Name:   o.last.Slot,
		Server: o.slot.server,
		Owner:  ownerID(o.Request.Owner),
		From:   found.Confirmed,
		To:     max(found.Confirmed, o.last.LSN),
	}}
}

// findFreeName makes sure that no other slot has the name of a new one. It reports false after a problem.
func (o *observation) findFreeName() bool {
	if !o.slot.isNew() || o.slot.replaced {
		return true
	}
	for attempt := 1; o.remainingSlot(o.slot.name) != nil; attempt++ {
		if o.block.Slot != "" {
			o.Errorf("Slot is not this warehouse's",
				"The slot %s exists, and this warehouse cannot tell that it has made it, so it will neither read "+
					"nor drop it. Remove slot to get a name of this warehouse's own. "+
					"If you are sure that nothing uses it:%s",
				o.slot.name, dropSlotSQL(o.slot.name))
			return false
		}
		o.slot.name = o.slotName(o.Request.Owner, attempt)
	}
	return true
}

// planFailover lets the slot follow a failover, if the block asks for that. A slot that does already is left so.
func (o *observation) planFailover(found *slot) {
	if !o.block.Failover || !o.slot.kept {
		return
	}
	if o.server.Version < failoverVersion {
		o.Errorf("No failover slots", "failover needs PostgreSQL 17 or later. Remove it, or upgrade the server.")
		return
	}
	o.slot.addsFailover = o.slot.isNew() || !found.Failover
}

// checkReplication checks what every stream needs, and tells which server this is. It reports false after a problem.
func (o *observation) checkReplication(ctx context.Context) (system pglogrepl.IdentifySystemResult, ok bool) {
	if o.server.Standby {
		o.Errorf("Server is a standby",
			"Changes are captured from the primary. Point url there. %s", catalog.OrSnapshots)
		return system, false
	}
	isLogical := o.server.WALLevel == "logical"
	if !isLogical {
		o.Errorf("Logical replication is off",
			"wal_level is %q. Have a superuser run this, then restart the server:%s"+
				"On a managed server, set its logical replication parameter. %s",
			o.server.WALLevel, catalog.SQLBlock("ALTER SYSTEM SET wal_level = logical"), catalog.OrSnapshots)
	}
	system, err := o.identifySystem(ctx)
	if err != nil {
		o.Errorf("No replication connection",
			"%s\n\nThe role needs the right to replicate, and a connection that can: a direct one, or through a "+
				"pooler that relays replication. Have a superuser run:%s"+
				"On Amazon RDS, grant rds_replication instead. %s",
			diag.Sentence(err), catalog.SQLBlock("ALTER ROLE "+o.server.Role+" REPLICATION"), catalog.OrSnapshots)
	}
	return system, err == nil && isLogical
}

// checkFreeSlots checks that the server has room for a new slot, and for the temporary one that it is copied from.
func (o *observation) checkFreeSlots() {
	if !o.slot.isNew() {
		return
	}
	lasting := catalog.Filter(o.server.Slots, func(s slot) bool { return !s.Temporary })
	needed := len(lasting) - len(o.slot.orphaned) + 2
	if o.slot.replaced {
		needed--
	}
	if needed > o.server.MostSlots {
		o.Errorf("Too few replication slots",
			"A load takes a temporary slot besides the lasting one. Drop an unused slot; "+
				"or have a superuser run this, then restart the server:%s",
			catalog.SQLBlock(fmt.Sprintf("ALTER SYSTEM SET max_replication_slots = %d", needed)))
	}
}

// dropSlotSQL is for a message that leaves it to the user to drop a slot.
func dropSlotSQL(name string) string {
	return catalog.SQLBlock("SELECT pg_drop_replication_slot(" + literal(name) + ")")
}

// dropSlots drops each of the slots that still stands where its record says.
func (s *Source) dropSlots(ctx context.Context, slots ...orphanedSlot) error {
	const drop = `SELECT pg_drop_replication_slot(slot_name)
FROM pg_replication_slots
WHERE slot_name = $1 AND coalesce(confirmed_flush_lsn - '0/0', 0) BETWEEN $2::bigint AND $3::bigint`
	for _, old := range slots {
		err := onceSlotIsFree(ctx, func() error { return s.exec(ctx, drop, old.Name, int64(old.From), int64(old.To)) })
		if err != nil {
			return fmt.Errorf("drop the slot %s: %w", old.Name, err)
		}
	}
	return nil
}
