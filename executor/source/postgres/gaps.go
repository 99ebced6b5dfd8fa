package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
)

// This file finds gaps: reasons why the last apply's slot does not have all changes since that apply.

const (
	gapMoved    = "the warehouse was copied or moved"
	gapRestored = "the database was restored to an earlier time, or has failed over and lost changes"
)

// findGap tells why the last apply's slot cannot go on; it is empty if it can. Found is that slot, or nil.
func (o *observation) findGap(ctx context.Context, found *slot, system pglogrepl.IdentifySystemResult) (string, error) {
	if gap := o.findGapInCatalog(found, system); gap != "" {
		return gap, nil
	}
	hasSamePast, err := o.followsTimeline(ctx, system.Timeline)
	if err != nil {
		return "", err
	}
	if hasSamePast && found.Confirmed < o.last.LSN {
		if hasSamePast, err = o.hasLastCommit(ctx); err != nil {
			return "", err
		}
	}
	if !hasSamePast {
		return gapRestored, nil
	}
	return "", nil
}

// findGapInCatalog is the part of findGap that asks the server nothing more.
func (o *observation) findGapInCatalog(found *slot, system pglogrepl.IdentifySystemResult) string {
	last := o.last
	switch {
	case last.Server != o.slot.server:
		return "the source is another database now"
	case last.Owner != ownerID(o.Request.Owner) && !o.Request.Adopt:
		return gapMoved
	case last.Slot != o.slot.name:
		return fmt.Sprintf("the slot has changed from %s to %s", last.Slot, o.slot.name)
	case found == nil && o.timelineChanged():
		return fmt.Sprintf("the slot %s was lost in a failover or a restore", last.Slot)
	case found == nil:
		return fmt.Sprintf("the slot %s is gone", last.Slot)
	case found.Status == "lost" || found.Invalidation != "":
		return fmt.Sprintf("the slot %s has lost its changes to %s", last.Slot, found.causeOfLoss())
	case found.Confirmed > last.oldestNeeded():
		return fmt.Sprintf("the slot %s is ahead of the warehouse: it was created anew or read by another, "+
			"or the warehouse is an older backup", last.Slot)
	case system.XLogPos < max(last.LSN, last.LastCommit.LSN):
		return gapRestored
	case o.server.Publication == nil || o.server.Publication.OID != last.Publication:
		return "the publication was dropped or replaced"
	}
	return ""
}

// causeOfLoss names the setting or the event to which a slot was lost.
func (s *slot) causeOfLoss() string {
	switch s.Invalidation {
	case "", "wal_removed":
		return "max_slot_wal_keep_size"
	case "idle_timeout":
		return "idle_replication_slot_timeout"
	}
	return "an invalidation (" + s.Invalidation + ")"
}

// timelineChanged reports whether the server is known to be on another WAL timeline than at the last apply.
func (o *observation) timelineChanged() bool {
	return o.last.Timeline != 0 && o.last.Timeline != o.slot.timeline
}

// followsTimeline reports whether the server is on the last apply's WAL timeline, or has left it only after all that
// was read of it.
func (o *observation) followsTimeline(ctx context.Context, current int32) (bool, error) {
	if !o.timelineChanged() {
		return true, nil
	}
	if current < o.last.Timeline {
		return false, nil
	}
	conn, err := o.connectReplication(ctx)
	if err != nil {
		return false, err
	}
	defer hangUp(conn)
	history, err := pglogrepl.TimelineHistory(ctx, conn, current)
	if err != nil {
		return false, fmt.Errorf("read the history of timeline %d: %w", current, err)
	}
	// Each line has an earlier timeline, the LSN at which it was left, and a reason.
	for line := range strings.Lines(string(history.Content)) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == strconv.Itoa(int(o.last.Timeline)) {
			leftAt, err := pglogrepl.ParseLSN(fields[1])
			return leftAt >= o.last.LSN, err
		}
	}
	return false, nil
}

// commitStamp identifies a transaction. A copy of the server's files that is started again keeps the timeline and the
// slot, and writes another past over the same LSNs. Only the lack of the last transaction that was read shows that.
type commitStamp struct {
	LSN  pglogrepl.LSN `json:"lsn"`
	Time time.Time     `json:"time"`
}

func stampOf(m *pglogrepl.BeginMessage) commitStamp {
	return commitStamp{LSN: m.FinalLSN, Time: m.CommitTime.UTC()}
}

// hasLastCommit looks for the last transaction of the last apply, in a slot that stands before it.
func (o *observation) hasLastCommit(ctx context.Context) (bool, error) {
	if o.last.LastCommit.LSN == 0 {
		return true, nil
	}
	search := &commitSearch{wanted: o.last.LastCommit}
	err := o.readSlot(ctx, search.wanted.LSN, search)
	if errors.Is(err, errSlotMoved) && o.Request.Latest != nil { // An apply has gone on from that very commit.
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("look into the slot %s: %w", o.last.Slot, o.explainUndecodable(err))
	}
	return search.found, nil
}

// commitSearch is a receiver that compares the first transaction that it gets with the wanted one.
type commitSearch struct {
	wanted commitStamp
	found  bool
	ended  bool
}

func (s *commitSearch) handle(message pglogrepl.Message) error {
	if m, ok := message.(*pglogrepl.BeginMessage); ok {
		s.found = m.FinalLSN == s.wanted.LSN && m.CommitTime.Equal(s.wanted.Time)
		s.ended = true
	}
	return nil
}

func (s *commitSearch) passed(lsn pglogrepl.LSN) { s.ended = s.ended || lsn > s.wanted.LSN }

func (s *commitSearch) done() bool { return s.ended }

// checkGap reports whether the apply may go on: there is no gap, or each table that it concerns is to be resynced.
func (o *observation) checkGap() bool {
	needsChanges := func(t *table) bool { return t.WasStreamed() && !t.Resync }
	stillStreamed := catalog.Filter(o.tables, (*table).Streams)
	if o.slot.gap == "" || !slices.ContainsFunc(slices.Concat(stillStreamed, o.setAside), needsChanges) {
		return true
	}
	address := o.block.Address()
	if o.slot.gap == gapMoved {
		o.Errorf("Slot belongs to another warehouse",
			"This warehouse was copied or moved from where it made the slot %s, and a copy must not take changes "+
				"away from its original. For a copy, apply with -resync %s, which gives it a slot of its own. "+
				"If the original is gone for good, apply once with -adopt %s.",
			o.last.Slot, address, address)
		return false
	}
	var advice string
	if o.timelineChanged() && o.server.Version >= failoverVersion && !o.block.Failover {
		advice = " With failover = true, the next slot can follow a failover."
	}
	o.Errorf("Changes may be missing",
		"The stream cannot go on from %s, since %s. Apply with -resync %s: that compares the tables with a fresh "+
			"snapshot, keeps all history, and records the time between as a blind interval.%s",
		o.last.Clock.Format(time.DateTime), o.slot.gap, address, advice)
	return false
}
