package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
)

// parallelCopies bounds the connections that read whole tables.
const parallelCopies = 4

// snapshot is one state of the database, which other connections can read while its holder stays open.
type snapshot struct {
	holder *pgconn.PgConn
	name   string
	clock  time.Time
	// slot is temporary, and starts at lsn: the snapshot has exactly the transactions that commit before it.
	// Both are zero if the snapshot need not agree with the stream.
	slot string
	lsn  pglogrepl.LSN
}

// takeSnapshot exports a snapshot. With a slot, that waits for the transactions that are writing.
func (s *Source) takeSnapshot(ctx context.Context, withSlot bool) (snap snapshot, err error) {
	if withSlot {
		err = s.exportFromSlot(ctx, &snap)
	} else {
		err = s.exportFromTransaction(ctx, &snap)
	}
	if err == nil {
		err = s.conn.QueryRow(ctx, "SELECT clock_timestamp()").Scan(&snap.clock)
	}
	if err != nil {
		snap.release()
		return snapshot{}, fmt.Errorf("take a snapshot: %w", err)
	}
	snap.clock = snap.clock.UTC()
	return snap, nil
}

func (s *Source) exportFromSlot(ctx context.Context, snap *snapshot) (err error) {
	if snap.holder, err = s.connectReplication(ctx); err != nil {
		return err
	}
	snap.slot = "chronoform_load_" + strings.ToLower(rand.Text())
	created, err := pglogrepl.CreateReplicationSlot(ctx, snap.holder, snap.slot, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication})
	if err != nil {
		return err
	}
	snap.name = created.SnapshotName
	snap.lsn, err = pglogrepl.ParseLSN(created.ConsistentPoint)
	return err
}

func (s *Source) exportFromTransaction(ctx context.Context, snap *snapshot) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	snap.holder = conn.PgConn()
	if _, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
		return err
	}
	return conn.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&snap.name)
}

func (snap snapshot) release() {
	if snap.holder != nil {
		hangUp(snap.holder)
	}
}

// copyTables reads the tables that need an image, in parallel, into the spool.
func (s *Source) copyTables(ctx context.Context, snap snapshot, tables []*table) (map[*table]*spool.Image, error) {
	images := map[*table]*spool.Image{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCopies)
	for _, t := range tables {
		var names []string
		for _, c := range t.Stored() {
			names = append(names, c.Logged)
		}
		image := s.spool.Image(names)
		images[t] = image
		group.Go(func() error {
			if err := errors.Join(s.copyTable(ctx, snap, t, image), image.Close()); err != nil {
				return fmt.Errorf("%s: %w", t.Block.Address(), err)
			}
			return nil
		})
	}
	return images, group.Wait()
}

var errRewritten = errors.New("truncated, rewritten or replaced while it was being read; apply again once that has ended")

// rewrittenSinceSnapshot names a table that this transaction has read, and that is no longer what its
// snapshot says. Such a table reads as empty. The catalog shows the snapshot, and functions the present.
const rewrittenSinceSnapshot = `SELECT coalesce(min(l.relation::regclass::text), '')
FROM pg_locks l CROSS JOIN pg_identify_object('pg_class'::regclass, l.relation, 0) AS present
LEFT JOIN pg_class c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND present.schema <> 'pg_catalog' AND present.type <> 'index'
  AND (c.oid IS NULL OR c.relfilenode <> pg_relation_filenode(c.oid) OR present.identity <> format('%s.%I', c.relnamespace::regnamespace, c.relname))`

func (s *Source) copyTable(ctx context.Context, snap snapshot, t *table, image *spool.Image) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if _, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+literal(snap.name)); err != nil {
		return err
	}
	list, from := []string{"0"}, t.now.SQL
	for _, c := range t.Stored() {
		if list = append(list, ident(c.Name)); c.Padded {
			list[len(list)-1] += "::text" // The cast takes the padding off.
		}
	}
	if t.Streams() && t.now.Kind == plainTable {
		from = "ONLY " + from
	}
	if t.Audit == source.AuditCounts {
		err = conn.QueryRow(ctx, "SELECT count(*) FROM "+from).Scan(&t.counted)
	} else {
		_, err = conn.PgConn().CopyTo(ctx, image, "COPY (SELECT "+strings.Join(list, ", ")+" FROM "+from+") TO STDOUT")
	}
	if err != nil {
		return err
	}
	return checkNotRewritten(ctx, conn)
}

func checkNotRewritten(ctx context.Context, conn *pgx.Conn) error {
	var name string
	if err := conn.QueryRow(ctx, rewrittenSinceSnapshot).Scan(&name); err != nil || name == "" {
		return err
	}
	return fmt.Errorf("%s was %w", name, errRewritten)
}
