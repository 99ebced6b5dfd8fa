package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/servertime"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
	"github.com/chronoform/chronoform/executor/source/internal/transient"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// capture is one apply's reading of the database. All its tables end at one moment.
type capture struct {
	*observation
	run  source.Run
	text *transcoder
	// publication is as it was before anything was read.
	publication publication
	// failed holds the errors of the tables that this capture has set aside.
	failed   map[hclspec.Address]error
	warnings []string
	reading
}

// reading is one attempt to read all tables up to one moment.
type reading struct {
	// exported is the state of the database that all snapshots show. It is zero if no table needs one.
	exported  exportedSnapshot
	snapshots map[*table]*spool.Snapshot
	entries   map[hclspec.Address]source.Entries
	// before holds the tables as they were just ahead of the moment, if any needs a snapshot.
	before map[oid]*relation
	moment timeline.Moment
	// nextLSN is where the next apply starts.
	nextLSN pglogrepl.LSN
	// lastCommit is the last transaction that the slot has sent.
	lastCommit commitStamp
	faults     servertime.Faults
}

// mostReadings bounds the attempts. Another is made when a table turns out to need a snapshot, or was rewritten while
// it was read. After the last attempt, such a table is set aside.
const mostReadings = 3

// Capture implements source.Source.
func (s *Source) Capture(ctx context.Context, run source.Run) (source.Delivery, error) {
	c := &capture{
		observation: s.observed,
		run:         run,
		text:        s.observed.newTranscoder(ctx),
		failed:      map[hclspec.Address]error{},
	}
	if err := c.prepare(ctx); err != nil {
		return source.Delivery{}, err
	}
	for attempt := 1; ; attempt++ {
		complete, err := c.read(ctx, attempt >= mostReadings)
		if err != nil {
			return source.Delivery{}, err
		}
		if complete {
			break
		}
	}
	for _, t := range c.tables {
		c.finish(t)
	}
	delivery := source.Delivery{Entries: c.entries, SetAside: c.failed}
	if c.IsDryRun() {
		return delivery, nil
	}
	err := c.arrangeCommit(&delivery)
	return delivery, err
}

// prepare makes the planned changes to the slots and the publication that must come before any reading.
func (c *capture) prepare(ctx context.Context) (err error) {
	if c.Request.Owner.StateID == "" { // The plan could not know the default name yet.
		c.slot.name = c.slotName(c.run.Owner, 0)
	}
	if c.spool, err = spool.Create(c.run.Spool); err != nil {
		return err
	}
	if err := c.dropSlots(ctx, c.slot.orphaned...); err != nil {
		return err
	}
	if err := c.publish(ctx); err != nil {
		return err
	}
	c.keep(func(t *table) bool { return c.run.SetAside[t.Block.Address()] == "" })
	return c.checkPublication(ctx)
}

// fail sets tables aside.
func (c *capture) fail(err error, tables ...*table) {
	for _, t := range tables {
		c.failed[t.Block.Address()] = err
		delete(c.entries, t.Block.Address())
	}
	c.keep(func(t *table) bool { return c.failed[t.Block.Address()] == nil })
}

// reread reads the tables' catalog entries again, and sets aside the tables whose columns are not the planned ones.
func (c *capture) reread(ctx context.Context) (map[oid]*relation, error) {
	relations, err := transient.Read(ctx, isTransient, c.relations)
	if err != nil {
		return nil, c.explainWait(ctx, err)
	}
	for _, t := range c.tables {
		if t.Listing.ID != 0 && t.Streams() && t.altered(relations[t.Listing.ID]) {
			c.fail(t.alteredError(), t)
		}
	}
	return relations, nil
}

// read spools all that is new. It reports false if it must be done again, which the last attempt never does.
func (c *capture) read(ctx context.Context, isLastAttempt bool) (complete bool, err error) {
	c.releaseSnapshot()
	c.reading = reading{snapshots: map[*table]*spool.Snapshot{}, entries: map[hclspec.Address]source.Entries{}}
	if err := c.fixMoment(ctx); err != nil {
		return false, err
	}
	var marker string
	if c.readsSlot() {
		if marker, err = transient.Read(ctx, isTransient, c.emitMarker); err != nil {
			return false, err
		}
	}
	if complete, err = c.takeSnapshots(ctx, isLastAttempt); err != nil || !complete {
		return false, err
	}
	after, err := c.reread(ctx)
	if err != nil {
		return false, err
	}
	c.nextLSN = c.exported.lsn
	c.moment.Time = c.last.Clock
	for _, t := range c.tables {
		c.moment.Time = servertime.Latest(c.moment.Time, t.Log.CompleteThrough)
	}
	if c.readsSlot() {
		if err := c.catchUpWithRetries(ctx, marker, after); err != nil {
			return false, fmt.Errorf("read the slot %s: %w", c.last.Slot, c.explainUndecodable(err))
		}
	}
	// A stream that was read through the marker has ended at the marker's moment. Otherwise the snapshot dates the end.
	if !c.readsSlot() || c.exported.lsn != 0 {
		c.moment = c.exported.momentAfter(c.moment.Time)
	}
	return c.planLateReloads(isLastAttempt), nil
}

func (c *capture) needingSnapshots() []*table {
	return catalog.Filter(c.tables, (*table).NeedsSnapshot)
}

// fixMoment exports a snapshot, if any table needs one. A snapshot that must agree with the stream waits for the
// transactions that are writing. If that takes too long, the tables that need such a snapshot are set aside.
func (c *capture) fixMoment(ctx context.Context) (err error) {
	if len(c.needingSnapshots()) == 0 {
		return nil
	}
	if c.before, err = c.reread(ctx); err != nil {
		return err
	}
	inStream := catalog.Filter(c.needingSnapshots(), func(t *table) bool {
		return t.Streams() || t.WasStreamed() && c.readsSlot()
	})
	export := c.exportFromTransaction
	if len(inStream) > 0 {
		export = c.exportFromSlot
	}
	err = withRetries(ctx, func() (err error) {
		c.exported, err = c.exportSnapshot(ctx, export)
		return err
	})
	if len(inStream) > 0 && hasCode(err, lockTimedOut, tooManySlots) {
		c.fail(c.explainWait(ctx, err), inStream...)
		return c.fixMoment(ctx)
	}
	c.slot.snapshotHolder = c.exported.holder
	return err
}

// takeSnapshots reads the tables that need a snapshot. It reports false if one was rewritten meanwhile.
func (c *capture) takeSnapshots(ctx context.Context, isLastAttempt bool) (complete bool, err error) {
	complete = true
	for t, err := range c.copyTables(ctx, c.needingSnapshots()) {
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case errors.Is(err, errRewritten) && !isLastAttempt:
			complete = false
		default:
			c.fail(c.explainWait(ctx, err), t)
		}
	}
	if !c.slot.isNew() { // A new slot is copied from the snapshot holder's.
		c.releaseSnapshot()
	}
	return complete, nil
}

// catchUpWithRetries reads the slot from its start again after a transient error. The snapshots are kept.
func (c *capture) catchUpWithRetries(ctx context.Context, marker string, after map[oid]*relation) error {
	start := c.moment
	isRetry := false
	return withRetries(ctx, func() error {
		c.moment = start
		if isRetry {
			if err := c.checkTimeline(ctx); err != nil {
				return err
			}
		}
		isRetry = true
		return c.catchUp(ctx, marker, after)
	})
}

// checkTimeline refuses a server that has failed over since the plan.
func (c *capture) checkTimeline(ctx context.Context) error {
	system, err := c.identifySystem(ctx)
	if err != nil {
		return err
	}
	if system.Timeline != c.slot.timeline {
		return errors.New("the server has failed over since the plan; apply again")
	}
	return nil
}

// catchUp reads the slot up to the moment. After holds the tables as they were once that moment had passed.
func (c *capture) catchUp(ctx context.Context, marker string, after map[oid]*relation) error {
	now, err := c.readClock(ctx)
	if err != nil {
		return err
	}
	st := &stream{
		marker:    marker,
		until:     c.exported.lsn,
		decoders:  map[oid][]*decoder{},
		text:      c.text,
		bookmarks: append(slices.Clone(c.last.Earlier), bookmark{LSN: c.last.LSN, Clock: c.moment.Time}),
		now:       now,
	}
	from := c.last.LSN
	for _, t := range catalog.Filter(c.tables, (*table).WasStreamed) {
		st.decoders[t.was.OID] = append(st.decoders[t.was.OID], c.newDecoder(t, after[t.was.OID]))
		from = min(from, c.startOf(t).LSN)
	}
	err = c.readSlot(ctx, from, st)
	for _, decoders := range st.decoders {
		for _, d := range decoders {
			entries, closeErr := d.out.Close()
			c.entries[d.Block.Address()] = entries
			err = errors.Join(err, closeErr)
		}
	}
	c.moment = st.at
	c.nextLSN = st.end
	c.lastCommit = st.current
	c.faults = st.faults
	for _, t := range c.tables {
		if !t.WasStreamed() || !t.Streams() {
			continue
		}
		if blind := c.findMissed(t, after[t.now.OID], st.partitions); blind != nil {
			t.MarkBlind(*blind)
		}
	}
	return err
}

// planLateReloads plans a reload of each table whose stream has turned out not to be trusted, and reports false if
// there is any. After the last attempt such a table is set aside; the next apply finds the same reason early enough.
func (c *capture) planLateReloads(isLastAttempt bool) (complete bool) {
	complete = true
	for _, t := range c.tables {
		if t.Blind == nil || !t.Exists() {
			continue
		}
		if c.IsDryRun() {
			if !t.Blind.Suspected {
				c.fail(errors.New("it awaits an apply, since "+t.Blind.Reason), t)
			}
			continue
		}
		if t.NeedsSnapshot() {
			continue
		}
		if isLastAttempt {
			c.fail(fmt.Errorf("it must be read whole, since %s; apply again", t.Blind.Reason), t)
			continue
		}
		t.SnapshotOrigin = state.FromReload
		c.warnf("%s had to be read whole, since %s. Only differences are logged.", t.Block.Address(), t.Blind.Reason)
		complete = false
	}
	return complete
}

func (c *capture) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// finish completes a table's entries with its blind intervals and its snapshot.
func (c *capture) finish(t *table) {
	address := t.Block.Address()
	entries := c.entries[address]
	through := c.moment.Time
	if !t.Exists() {
		// Nobody knows when the table was dropped, but it was there for its last change.
		through = servertime.Latest(entries.Span.To, t.Log.CompleteThrough)
		if t.Blind != nil {
			span := state.Span{From: t.ReliableThrough(), To: c.moment.Time}
			entries.Blind = append(entries.Blind, state.Blind{Span: span, Reason: t.Blind.Reason})
			c.warnf("The last changes of %s are recorded as a blind interval, since %s.", address, t.Blind.Reason)
		}
	}
	entries.Blind = append(entries.Blind, c.faults.Blind(t.Log, entries.Span, through)...)
	c.entries[address] = t.Finish(entries, through, c.snapshotOf(t))
}

// snapshotOf returns a table's snapshot as entries, or nil if it has none.
func (c *capture) snapshotOf(t *table) *source.Image {
	rows := c.snapshots[t]
	if rows == nil {
		return nil
	}
	taken := timeline.Image{Moment: c.moment, Origin: t.SnapshotOrigin}
	snapshot := rows.Entries(c.run.Logs[t.Block.Address()], c.run.ID, taken)
	if t.Audit == source.AuditCounts {
		snapshot.Rows = ""
		snapshot.Count = t.rowCount
	}
	return &snapshot
}
