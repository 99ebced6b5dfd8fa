package sqlserver

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/state"
)

// This file finds out whether the change tables lack anything since the last apply.

// past tells whether the database has gone on from the last apply's position.
type past struct {
	// fork is the recovery fork, which a restore changes. It is empty if it is unknown.
	fork string
	// divergence, if not empty, tells why that position is not in the database's past.
	divergence string
}

func (p past) hasDiverged() bool { return p.divergence != "" }

// readPast compares the database's past, which ends at head, with the one that the last apply has read.
func (o *observation) readPast(ctx context.Context, head commit) (past, error) {
	var fork sql.NullString
	if o.server.edition != azureDatabase { // There a restore makes a new database.
		const query = "SELECT CAST(recovery_fork_guid AS char(36)) FROM sys.database_recovery_status " +
			"WHERE database_id = DB_ID()"
		if err := scanRow(ctx, o.db, query, []any{&fork}); err != nil {
			return past{}, err
		}
	}
	const query = oneCommitQuery + " WHERE start_lsn <= @p1 ORDER BY start_lsn DESC"
	last := o.last.Read
	found := last // The cleanup job may have removed the commit, which the instances then show.
	if err := scanRow(ctx, o.db, query, found.fields(), last.LSN[:]); err != nil {
		return past{}, err
	}
	p := past{fork: fork.String}
	if last.LSN.isZero() {
		return p, nil
	}
	switch {
	case fork.Valid && o.last.Fork != "" && fork.String != o.last.Fork:
		p.divergence = "the database was restored, or is another one"
	case head.LSN.before(last.LSN):
		p.divergence = "the database is behind the warehouse: it was restored, or is a replica that lags"
	case found.LSN != last.LSN || !found.Local.Equal(last.Local):
		p.divergence = "the database has another past: it was restored, or is another one"
	}
	return p, nil
}

// continues reports whether the change tables have all that followed the last apply.
func (t *table) continues() bool { return t.WasStreamed() && t.Exists() && t.gap == "" }

const gapCleanedUp = "the cleanup job may have removed changes that were not read"

// findGap tells why the change tables may lack changes since the last apply; it is empty if they have all.
func (t *table) findGap() string {
	lastRead, stillExists := catalog.Find(t.instances, func(i *instance) bool { return i.name == t.was.Instance })
	switch {
	case t.Listing.ID != t.was.Object:
		return "another table has taken its name"
	case t.current == nil:
		return "CDC was disabled for it"
	case stillExists && !lastRead.created.Equal(t.was.Created):
		return fmt.Sprintf("its capture instance %s was created anew", t.was.Instance)
	case t.current.covers(t.was.Through) || t.instances[0].covers(t.was.Through):
		return ""
	case !stillExists:
		return fmt.Sprintf("its capture instance %s was dropped before it was drained", t.was.Instance)
	}
	return gapCleanedUp
}

// checkGaps refuses to go on without changes, unless the user has agreed.
func (o *observation) checkGaps() {
	const resync = "Apply with -resync %s: that compares with a fresh snapshot, keeps all history, " +
		"and records the time between as a blind interval."
	var refused []*table
	for _, t := range o.tables {
		if !t.WasStreamed() || !t.Exists() {
			continue
		}
		t.gap = cmp.Or(o.job.past.divergence, t.findGap())
		if t.gap != "" && t.Streams() && !t.Resync {
			refused = append(refused, t)
		}
	}
	for _, t := range refused {
		since := t.ReliableThrough().Format(time.DateTime)
		if o.job.past.hasDiverged() { // This is the source's problem, so it is told once.
			o.Errorf("Changes may be missing", "Capture cannot go on from %s, since %s. "+resync,
				since, t.gap, o.block.Address())
			break
		}
		var prevention string
		if t.gap == gapCleanedUp {
			age := o.server.clock.Sub(t.ReliableThrough())
			prevention = " To keep changes longer from now on, have the database's owner run:" +
				keepChangesFor(2*max(age, defaultRetention))
		}
		t.Errorf(t.Block.DeclRange, "Changes may be missing", "%s cannot go on from %s, since %s. "+resync+"%s",
			t.Block.Table, since, t.gap, t.Block.Address(), prevention)
	}
	o.keep(func(t *table) bool { return o.Review(t.Table) })
}

// findMissed tells why the change tables may have missed changes, or returns nil.
func (t *table) findMissed() *state.Blind {
	switch {
	case t.gap != "":
		return &state.Blind{Reason: t.gap}
	case t.mayHaveCutValues():
		return &state.Blind{Reason: "a change of type may have cut values, in unread changes too"}
	case t.hasNullDefaults:
		return &state.Blind{Reason: nullsForDefaults}
	case !t.keyStayedUnique():
		return &state.Blind{Reason: catalog.KeyUnproven, Suspected: true}
	case t.maySwitch && !slices.Equal(t.was.Partitions, t.now.partitions):
		return &state.Blind{Reason: "it was rebuilt, or a partition was switched", Suspected: true}
	}
	return nil
}

// keyPartitions returns the partitions of the indexes that keep the key unique.
func (t *table) keyPartitions() (partitions []int64) {
	for _, index := range catalog.Filter(t.now.unique, t.enforcesKey) {
		partitions = append(partitions, index.partitions...)
	}
	return partitions
}

// keyStayedUnique reports whether the key has had an index ever since the last apply.
func (t *table) keyStayedUnique() bool {
	// The server lets nobody drop the index that a capture instance is keyed by.
	instanceKey := t.instances[0].key
	if instanceKey != nil && catalog.ContainsAll(t.KeyAtSource(), instanceKey) {
		return true
	}
	existedBefore := func(partition int64) bool { return slices.Contains(t.was.KeyPartitions, partition) }
	return t.was.KeyPartitions == nil || slices.ContainsFunc(t.keyPartitions(), existedBefore)
}
