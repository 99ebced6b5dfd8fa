package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/catalog"
)

// A plan looks only so far into the slot, since the server has to decode it all again for the apply.
const (
	mostPeeked  = 20_000
	longestPeek = 2 * time.Second
)

// peekQuery returns up to $2 messages of the slot $1 for the publication $3. Only Begin and Truncate messages come
// whole. Of the others, the first five bytes are enough: the kind and the table.
const peekQuery = `SELECT CASE WHEN chr(get_byte(data, 0)) IN ('B', 'T') THEN data ELSE substring(data FOR 5) END
FROM pg_logical_slot_peek_binary_changes($1, NULL, $2::int, 'proto_version', '1', 'publication_names', $3)
LIMIT $2::int`

// backlog is what a plan has seen in the slot.
type backlog struct {
	// from is where each table's log stands. The slot may be behind that.
	from map[oid]pglogrepl.LSN
	// changes counts each table's changes that its log lacks.
	changes map[oid]int64
	// first has the commit time of each table's first such change.
	first      map[oid]time.Time
	partitions partitionTracker
	// mayBeMore means that the plan has not seen all of the slot.
	mayBeMore bool
	// begin starts the transaction that is being counted.
	begin pglogrepl.BeginMessage
}

// readsSlot reports whether the capture reads the last apply's slot.
func (o *observation) readsSlot() bool {
	return o.slot.intact && (o.slot.kept || slices.ContainsFunc(o.tables, (*table).WasStreamed))
}

// peek counts the slot's changes, and leaves them there.
func (o *observation) peek(ctx context.Context) (backlog, error) {
	b := backlog{from: map[oid]pglogrepl.LSN{}, changes: map[oid]int64{}, first: map[oid]time.Time{}}
	for _, t := range catalog.Filter(o.tables, (*table).WasStreamed) {
		if !t.Uncounted {
			b.from[t.was.OID] = o.startOf(t).LSN
		}
	}
	if !o.readsSlot() || len(b.from) == 0 {
		return b, nil
	}
	from := slices.Min(slices.Collect(maps.Values(b.from)))
	isUncounted := func(t source.Table) bool { return t.Uncounted }
	if from > o.last.oldestNeeded() && slices.ContainsFunc(o.Request.Tables, isUncounted) {
		return b, o.peekFrom(ctx, from, &b)
	}
	err := o.transact(ctx, func(tx pgx.Tx) error {
		setTimeout := fmt.Sprintf("SET LOCAL statement_timeout = %d", longestPeek.Milliseconds())
		if _, err := tx.Exec(ctx, setTimeout); err != nil {
			return err
		}
		// ForEachRow gives the query's error.
		rows, _ := tx.Query(ctx, peekQuery, o.last.Slot, mostPeeked, ident(o.block.Publication))
		var message []byte
		seen, err := pgx.ForEachRow(rows, []any{&message}, func() error { return b.add(message) })
		b.mayBeMore = seen.RowsAffected() == mostPeeked
		return err
	})
	// None of these stops the capture: it has no time limit, waits for the slot, and converts text itself.
	if ctx.Err() == nil && hasCode(err, queryCanceled, objectInUse, invalidBytes, untranslatable) {
		b.mayBeMore = true
		return b, nil
	}
	if err != nil {
		return b, fmt.Errorf("look into the slot %s: %w", o.last.Slot, o.explainUndecodable(err))
	}
	return b, nil
}

// peekFrom is peek for a slot that an uncounted table holds back. A query would spend its limit on the changes that the
// other tables have already, but a stream can start after those.
func (o *observation) peekFrom(ctx context.Context, from pglogrepl.LSN, b *backlog) error {
	limited, cancel := context.WithTimeout(ctx, longestPeek)
	defer cancel()
	counter := &backlogCounter{backlog: b, until: o.slot.head}
	err := o.readSlot(limited, from, counter)
	b.mayBeMore = !counter.ended
	if err != nil && limited.Err() == nil {
		return fmt.Errorf("look into the slot %s: %w", o.last.Slot, o.explainUndecodable(err))
	}
	return ctx.Err()
}

// backlogCounter is the receiver of peekFrom.
type backlogCounter struct {
	*backlog
	until    pglogrepl.LSN
	messages int
	// ended means that all transactions before until have been sent.
	ended bool
}

func (c *backlogCounter) handle(message pglogrepl.Message) error {
	c.messages++
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		c.begin = *m
		c.passed(m.FinalLSN)
	case *pglogrepl.InsertMessage:
		c.count(m.RelationID)
	case *pglogrepl.UpdateMessage:
		c.count(m.RelationID)
	case *pglogrepl.DeleteMessage:
		c.count(m.RelationID)
	case *pglogrepl.TruncateMessage:
		for _, table := range m.RelationIDs {
			c.count(table)
		}
	}
	return nil
}

func (c *backlogCounter) passed(lsn pglogrepl.LSN) { c.ended = c.ended || lsn >= c.until }

func (c *backlogCounter) done() bool { return c.ended || c.messages >= mostPeeked }

// add takes in a message of peekQuery.
func (b *backlog) add(message []byte) error {
	body := message[1:]
	switch pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeBegin:
		return b.begin.Decode(body)
	case pglogrepl.MessageTypeRelation:
		b.partitions.describe(binary.BigEndian.Uint32(body))
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		table := binary.BigEndian.Uint32(body)
		b.partitions.change(table, b.isNewTo(table))
		b.count(table)
	case pglogrepl.MessageTypeTruncate:
		var truncate pglogrepl.TruncateMessage
		if err := truncate.Decode(body); err != nil {
			return err
		}
		b.partitions.reset()
		for _, table := range truncate.RelationIDs {
			b.count(table)
		}
	}
	return nil
}

// isNewTo reports whether a table's log lacks the transaction under way.
func (b *backlog) isNewTo(table oid) bool { return b.begin.FinalLSN >= b.from[table] }

func (b *backlog) count(table oid) {
	if !b.isNewTo(table) {
		return
	}
	if b.changes[table] == 0 {
		b.first[table] = b.begin.CommitTime.UTC()
	}
	b.changes[table]++
}
