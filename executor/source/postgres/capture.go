package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/roster"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/timeline"
)

// capture is one apply's reading of the database. All its tables end at one moment.
type capture struct {
	*survey
	run     source.Run
	snap    snapshot
	images  map[*table]*spool.Image
	entries map[hclspec.Address]source.Entries
	// before and after are the tables just ahead of that moment, and just after it.
	before, after map[oid]*relation
	leaves        leaves
	moment        timeline.Moment
	lsn           pglogrepl.LSN
}

// Capture implements source.Source.
func (s *Source) Capture(ctx context.Context, run source.Run) (delivery source.Delivery, err error) {
	c := &capture{survey: s.survey, run: run, entries: map[hclspec.Address]source.Entries{}}
	if c.Inquiry.Owner.StateID == "" {
		c.slot.name = s.slotName(run.Owner, 0)
	}
	if s.spool, err = spool.Create(run.Spool); err != nil {
		return delivery, err
	}
	if err := s.reconnect(ctx); err != nil {
		return delivery, err
	}
	if err := errors.Join(s.dropSlots(ctx, c.slot.strays...), c.publish(ctx)); err != nil {
		return delivery, err
	}
	pub, err := c.read(ctx)
	if err != nil {
		return delivery, err
	}
	if c.Rehearses() {
		return source.Delivery{Entries: c.entries}, nil
	}
	next := c.position(pub)
	checkpoint := next.checkpoint()
	delivery = source.Delivery{Entries: c.entries, Checkpoint: &checkpoint, Acknowledge: func(ctx context.Context) error { return c.acknowledge(ctx, next) }}
	if !c.slot.isNew() {
		return delivery, nil
	}
	// The slot comes into being last, and the warehouse knows of it first, so a kill leaves no slot without an owner.
	claim := c.last
	claim.Strays = []stray{{c.slot.name, c.slot.server, ownerID(run.Owner), c.lsn, c.lsn}}
	delivery.Seal = c.createSlot
	return delivery, run.Claim(claim.checkpoint())
}

// read spools all that is new, and returns the publication as it was beforehand.
func (c *capture) read(ctx context.Context) (*publication, error) {
	pub, err := c.checkPublication(ctx)
	if err != nil {
		return nil, err
	}
	const attempts = 3
	marker, err := c.picture(ctx)
	for attempt := 1; attempt < attempts && errors.Is(err, errRewritten); attempt++ {
		marker, err = c.picture(ctx)
	}
	if err != nil {
		return nil, err
	}
	if c.after, err = c.reread(ctx); err != nil {
		return nil, err
	}
	c.moment.Time, c.lsn = c.last.Clock, c.snap.lsn
	for _, t := range c.tables {
		c.moment.Time = roster.Latest(c.moment.Time, t.Log.CompleteThrough)
	}
	if c.reads() {
		if err := c.catchUp(ctx, marker); err != nil {
			return nil, fmt.Errorf("read the slot %s: %w", c.last.Slot, c.explainUndecodable(err))
		}
	}
	if !c.reads() || c.snap.lsn != 0 {
		c.moment = timeline.Moment{Time: roster.Latest(c.snap.clock, c.moment.Time.Add(time.Microsecond))}
	}
	if c.snap.lsn != 0 {
		c.moment.Position = spellLSN(c.snap.lsn)
	}
	for _, t := range c.tables {
		c.conclude(t)
	}
	return pub, nil
}

// checkPublication returns the publication, which must be as the plan found it or as this apply made it.
func (c *capture) checkPublication(ctx context.Context) (*publication, error) {
	if !c.slot.kept {
		return &publication{}, nil
	}
	now, err := readServer(ctx, c.conn, c.block.Publication)
	if err != nil {
		return nil, err
	}
	lacks := func(t *table) bool { return t.Streams() && !now.publishes(t.now.OID) }
	if planned := c.server.Publication; now.Publication == nil || planned != nil && *planned != *now.Publication || slices.ContainsFunc(c.tables, lacks) {
		return nil, errors.New("the publication has changed since the plan; apply again")
	}
	return now.Publication, nil
}

// reread reads the tables again. Their columns must still be the planned ones.
func (s *survey) reread(ctx context.Context) (map[oid]*relation, error) {
	var oids []oid
	for _, t := range s.tables {
		oids = append(oids, t.Listing.ID)
	}
	relations, err := readRelations(ctx, s.conn, s.block.Publication, oids)
	if err != nil {
		return nil, err
	}
	same := func(a, b attribute) bool {
		return a.Number == b.Number && a.Name == b.Name && a.Native == b.Native && a.Generated == b.Generated
	}
	for _, t := range s.tables {
		if now := relations[t.Listing.ID]; t.Listing.ID != 0 && t.Streams() && (now == nil || !slices.EqualFunc(now.Columns, t.now.Columns, same)) {
			return nil, fmt.Errorf("%s was altered after the plan; apply again", t.Listing)
		}
	}
	return relations, nil
}

// picture fixes the moment, and reads the tables that need an image as they are then. It returns the stream's marker.
func (c *capture) picture(ctx context.Context) (marker string, err error) {
	imaged := slices.DeleteFunc(slices.Clone(c.tables), func(t *table) bool { return t.Image == "" })
	if len(imaged) > 0 {
		if c.before, err = c.reread(ctx); err != nil {
			return "", err
		}
		inStream := func(t *table) bool { return t.Streams() || t.WasStreamed() && c.reads() }
		if c.snap, err = c.takeSnapshot(ctx, slices.ContainsFunc(imaged, inStream)); err != nil {
			return "", err
		}
		defer func() {
			if err == nil && c.slot.isNew() {
				c.slot.founder = c.snap.holder
			} else {
				c.snap.release()
			}
		}()
	}
	if c.reads() {
		if marker, err = c.emitMarker(ctx); err != nil {
			return "", err
		}
	}
	c.images, err = c.copyTables(ctx, c.snap, imaged)
	return marker, err
}

func (c *capture) catchUp(ctx context.Context, marker string) error {
	st := &stream{marker: marker, until: c.snap.lsn, at: c.moment, decoders: map[oid][]*decoder{}}
	for _, t := range c.tables {
		if log := c.run.Logs[t.Block.Address()]; t.WasStreamed() {
			st.decoders[t.was.OID] = append(st.decoders[t.was.OID], newDecoder(t, log, c.spool.Changes(log, c.run.ID)))
		}
	}
	err := c.readSlot(ctx, st)
	for _, decoders := range st.decoders {
		for _, d := range decoders {
			entries, closeErr := d.out.Close()
			c.entries[d.Block.Address()], err = entries, errors.Join(err, closeErr)
		}
	}
	c.moment, c.lsn, c.leaves = st.at, st.end, st.leaves
	return err
}

// conclude completes a table's entries.
func (c *capture) conclude(t *table) {
	address, through := t.Block.Address(), c.moment.Time
	if !t.Exists() { // Nobody knows when it left, but it was there for its last change.
		if through = c.entries[address].Span.To; through.IsZero() {
			return
		}
	}
	var image *source.Image
	if rows := c.images[t]; rows != nil {
		image = new(rows.Entries(c.run.Logs[address], c.run.ID, timeline.Image{Moment: c.moment, Origin: t.Image}))
		if t.Audit == source.AuditCounts {
			image.Rows, image.Count = "", t.counted
		}
	}
	c.entries[address] = t.Conclude(c.entries[address], through, image, t.Streams())
}

// position returns the checkpoint. Its fingerprints are from before the moment, so the next apply
// notices whatever happened around it.
func (c *capture) position(pub *publication) position {
	next := position{Server: c.slot.server, Owner: ownerID(c.run.Owner), Clock: c.moment.Time, Strays: c.slot.retired, Tables: map[hclspec.Address]tracked{}}
	if c.slot.kept {
		next.Slot, next.Chosen, next.LSN = c.slot.name, c.block.Slot != "" && (c.slot.isNew() || c.last.Chosen), c.lsn
		next.Publication, next.PublicationVersion = pub.OID, pub.Version
	}
	for _, t := range c.tables {
		record := tracked{Record: roster.Record{Streamed: t.Streams(), Columns: t.Columns, Sure: c.moment.Time}}
		switch {
		case t.now == nil && t.was == nil:
			continue
		case t.now == nil:
			record = *t.was
			record.Streamed, record.Left = false, true
		case !t.Streams():
			record.OID = t.now.OID
		case t.Image != "":
			record.fingerprint = c.before[t.now.OID].fingerprint()
		default:
			record.fingerprint = t.now.fingerprint()
			if record.Storage = append(record.Storage, c.leaves.passing(t)...); record.silence(c.after[t.now.OID]) != nil {
				record.Sure = t.was.Sure
			}
		}
		next.Tables[t.Block.Address()] = record
	}
	return next
}

func (c *capture) createSlot(ctx context.Context) error {
	if err := c.reconnect(ctx); err != nil {
		return err
	}
	if old := c.server.slot(c.slot.name); c.slot.replaced {
		if err := c.dropSlots(ctx, stray{Name: old.Name, From: old.Confirmed, To: old.Confirmed}); err != nil {
			return err
		}
	}
	if _, err := c.conn.Exec(ctx, "SELECT pg_copy_logical_replication_slot($1, $2, false)", c.snap.slot, c.slot.name); err != nil {
		return fmt.Errorf("create the slot %s: %w", c.slot.name, err)
	}
	c.snap.release()
	c.slot.founder = nil
	return nil
}

// acknowledge lets the server forget what the warehouse has committed.
func (c *capture) acknowledge(ctx context.Context, next position) error {
	if err := c.reconnect(ctx); err != nil {
		return err
	}
	if c.slot.kept && c.slot.intact {
		err := onceSlotIsFree(ctx, func() error {
			_, err := c.conn.Exec(ctx, "SELECT pg_replication_slot_advance($1, $2::text::pg_lsn)", next.Slot, next.LSN.String())
			return err
		})
		if err != nil {
			return fmt.Errorf("advance the slot %s: %w", next.Slot, err)
		}
	}
	if len(next.Strays) == 0 {
		return nil
	}
	if err := c.dropSlots(ctx, next.Strays...); err != nil {
		return err
	}
	next.Strays = nil
	return c.run.Claim(next.checkpoint())
}
