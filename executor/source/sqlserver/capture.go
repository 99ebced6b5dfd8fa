package sqlserver

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/servertime"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
	"github.com/chronoform/chronoform/executor/source/internal/transient"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// capture is one apply's reading of the database. All streamed tables end at one LSN.
type capture struct {
	*observation
	run source.Run
	// headBeforeScans is the capture job's head from before any table was read whole.
	headBeforeScans commit
	// head is the upper bound of all windows.
	head  commit
	clock clock
	reads []*tableRead
	// captured holds the new records of the tables that were read.
	captured map[hclspec.Address]tableRecord
}

// tableRead is what a capture has read of one table.
type tableRead struct {
	*table
	log     state.Log
	entries source.Entries
	// snapshot is nil unless the table was read whole.
	snapshot *spool.Snapshot
	// snapshotTime is the instant of a snapshot that no stream has to agree with.
	snapshotTime time.Time
	// switched means that the table's partitions are no longer the planned ones.
	switched bool
	// backlogClock dates the commits that earlier applies have read while the table was set aside. Else it is nil.
	backlogClock *clock
	// err is why the table is set aside now.
	err error
}

// Capture implements source.Source.
func (s *Source) Capture(ctx context.Context, run source.Run) (delivery source.Delivery, err error) {
	c := &capture{observation: s.observed, run: run}
	c.keep(func(t *table) bool { return run.SetAside[t.Block.Address()] == "" })
	for _, t := range c.tables {
		c.reads = append(c.reads, &tableRead{table: t, log: run.Logs[t.Block.Address()]})
	}
	if s.spool, err = spool.Create(run.Spool); err != nil {
		return delivery, err
	}
	if c.usesCDC() {
		if err := c.stream(ctx); err != nil {
			return delivery, err
		}
	}
	// These come last, so that they are later than all changes of a table that was streamed until now.
	isUnstreamed := func(t *tableRead) bool { return t.needsPlainSnapshot() && t.err == nil }
	if err := c.inParallel(ctx, isUnstreamed, c.takePlainSnapshot); err != nil {
		return delivery, err
	}
	return c.deliver(), nil
}

// deliver hands over what was read.
func (c *capture) deliver() source.Delivery {
	delivery := source.Delivery{Entries: map[hclspec.Address]source.Entries{}, SetAside: map[hclspec.Address]error{}}
	c.captured = map[hclspec.Address]tableRecord{}
	for _, t := range c.reads {
		switch address := t.Block.Address(); {
		case t.err != nil:
			delivery.SetAside[address] = t.err
			c.withdraw(address)
		case t.Exists():
			entries := c.finish(t)
			delivery.Entries[address] = entries
			if !c.IsDryRun() {
				c.captured[address] = c.newRecord(t, entries.CompleteThrough)
			}
		}
	}
	if c.IsDryRun() {
		return delivery
	}
	delivery.Checkpoint = new(c.newCheckpoint())
	delivery.Warnings = c.clock.faults.Warnings(c.block.Address())
	delivery.Withdraw = func(address hclspec.Address) state.Checkpoint {
		c.withdraw(address)
		return c.newCheckpoint()
	}
	return delivery
}

// withdraw sets a table aside, so that the checkpoint keeps its old position.
func (c *capture) withdraw(address hclspec.Address) {
	delete(c.captured, address)
	c.keep(func(t *table) bool { return t.Block.Address() != address })
}

// inParallel works on the wanted tables. One for which that fails is set aside; only an interrupt is an error.
func (c *capture) inParallel(
	ctx context.Context, wanted func(*tableRead) bool, work func(context.Context, *tableRead) error,
) error {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, t := range c.reads {
		if wanted(t) {
			group.Go(func() error {
				t.err = errors.Join(work(ctx, t), t.err)
				return ctx.Err()
			})
		}
	}
	return group.Wait()
}

// stream reads the change tables up to one head. The capture job runs behind the commits, so no scan of a table
// agrees with any LSN. The head is thus one past the scans, and the changes made meanwhile repair them.
func (c *capture) stream(ctx context.Context) (err error) {
	mustWait := slices.ContainsFunc(c.tables, (*table).awaitsJob)
	if mustWait && c.job.stale { // A scan would be in vain if the job has stopped.
		if _, err := c.awaitJob(ctx, c.server.clock); err != nil {
			return err
		}
	}
	if c.headBeforeScans, err = transient.Read(ctx, isTransient, c.readHead); err != nil {
		return err
	}
	c.head = c.headBeforeScans
	var scansEnded time.Time
	if mustWait {
		if scansEnded, err = c.load(ctx); err != nil {
			return err
		}
	}
	if err := withRetries(ctx, func() error { return c.setClock(ctx, scansEnded) }); err != nil {
		return err
	}
	isReadable := func(t *tableRead) bool { return t.Exists() && t.err == nil }
	readErr := c.inParallel(ctx, isReadable, func(ctx context.Context, t *tableRead) error {
		err := withRetries(ctx, func() error { return c.readChanges(ctx, t) })
		return errors.Join(err, c.repair(ctx, t))
	})
	checkErr := withRetries(ctx, func() error { return c.checkUnchanged(ctx) })
	return errors.Join(checkErr, readErr)
}

// load scans the tables that need it, and moves the head past the end of those scans. It returns when they ended.
func (c *capture) load(ctx context.Context) (scansEnded time.Time, err error) {
	if err := c.inParallel(ctx, (*tableRead).loads, c.scan); err != nil {
		return scansEnded, err
	}
	progress, err := c.readProgress(ctx)
	if err != nil {
		return scansEnded, err
	}
	c.head, err = c.awaitJob(ctx, progress.now)
	return progress.now, err
}

// setClock gives each commit up to the head its time, and the loads theirs. ScansEnded is zero if there was no wait.
func (c *capture) setClock(ctx context.Context, scansEnded time.Time) (err error) {
	c.clock = clock{zone: c.job.zone, reached: c.last.Clock}
	if c.clock.now, err = c.now(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(c.tables, (*table).continues) {
		c.clock.idle = c.last.Read
		err = c.readTimes(ctx, &c.clock, c.last.Read.LSN, c.head.LSN)
	} else {
		c.clock.reached = servertime.Latest(c.clock.reached, scansEnded)
		err = c.readTimes(ctx, &c.clock, c.headBeforeScans.LSN.previous(), c.head.LSN)
		c.clock.faults = servertime.Faults{} // No change is dated by this clock.
	}
	if err != nil || scansEnded.IsZero() {
		return err
	}
	loaded := servertime.Latest(c.clock.reached, scansEnded)
	for _, t := range catalog.Filter(c.tables, (*table).loads) {
		loaded = servertime.Latest(loaded, t.NextInstant())
	}
	c.clock.reached = loaded.Add(time.Microsecond)
	return nil
}

// readChanges spools a table's changes since the last apply.
func (c *capture) readChanges(ctx context.Context, t *tableRead) error {
	if t.continues() && t.was.Waiting != nil {
		t.backlogClock = &clock{zone: c.job.zone, now: c.last.Clock, reached: t.was.Waiting.Clock}
		if err := c.readTimes(ctx, t.backlogClock, t.was.Waiting.Read, c.last.Read.LSN); err != nil {
			return err
		}
	}
	out := c.spool.Changes(t.log, c.run.ID)
	var readErr error
	for _, w := range t.windows(c.head.LSN) {
		if readErr = t.SkipUndecodable(c.readWindow(ctx, t, w, out)); readErr != nil {
			break
		}
	}
	entries, closeErr := out.Close()
	t.entries = entries
	return errors.Join(readErr, closeErr)
}

func (c *capture) readWindow(ctx context.Context, t *tableRead, w window, out *spool.Changes) error {
	names := t.log.Names()
	var required []int
	for column, name := range names {
		isFilled := t.capturedName(w.instance, name) != "" && !slices.Contains(t.Drift.NewlyIncluded, name)
		if isFilled && t.isRequired(name) {
			required = append(required, column)
		}
	}
	var current lsn
	var at timeline.Moment
	emit := func(op state.Op, made commit, values [][]byte) error {
		if made.LSN != current {
			current = made.LSN
			at.Time = servertime.Latest(c.timeOf(t, made), t.NextInstant())
			at.Position = made.LSN.String()
		}
		if err := out.Add(op, at, values); err != nil || op == state.Delete {
			return err
		}
		for _, column := range required {
			if values[column] != nil {
				continue
			}
			if err := t.omitNullDefault(out, column); err != nil {
				return err
			}
		}
		return nil
	}
	r := changeReader{table: t.table, names: names, skipped: t.Drift.NewlyIncluded, emit: emit}
	return r.read(ctx, c.db, w)
}

// timeOf returns the time of one of a table's commits.
func (c *capture) timeOf(t *tableRead, made commit) time.Time {
	if t.backlogClock == nil || c.last.Read.LSN.before(made.LSN) {
		return c.clock.timeOf(made)
	}
	return slices.MinFunc([]time.Time{t.backlogClock.timeOf(made), c.last.Clock}, time.Time.Compare)
}

// finish completes a table's entries. They end just before the clock's last instant, since a commit that is not
// captured yet may tie with the last that is.
func (c *capture) finish(t *tableRead) source.Entries {
	at := timeline.Moment{Time: c.clock.reached.Add(-time.Microsecond)}
	switch {
	case t.loads():
		at.Position = c.head.LSN.String()
	case !t.Streams():
		at.Time = servertime.Latest(t.snapshotTime, t.entries.Span.To, t.NextInstant())
	case t.Block.Capture == hclspec.NetChanges && !t.entries.Span.Empty():
		at.Time = servertime.Latest(c.clock.reached, t.NextInstant())
	}
	var snapshot *source.Image
	if t.snapshot != nil {
		snapshot = new(t.snapshot.Entries(t.log, c.run.ID, timeline.Image{Moment: at, Origin: t.SnapshotOrigin}))
	}
	if t.backlogClock != nil {
		t.entries.Blind = t.backlogClock.faults.Blind(t.Log, t.entries.Span, at.Time)
	}
	t.entries.Blind = append(t.entries.Blind, c.clock.faults.Blind(t.Log, t.entries.Span, at.Time)...)
	return t.Finish(t.entries, at.Time, snapshot)
}
