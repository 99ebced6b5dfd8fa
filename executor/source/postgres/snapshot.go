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
	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/executor/source/internal/servertime"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
	"github.com/chronoform/chronoform/planner/timeline"
)

// parallelCopies bounds the connections that read whole tables.
const parallelCopies = 4

const beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

// exportedSnapshot is one state of the database, which other connections can read while its holder stays open.
type exportedSnapshot struct {
	holder *pgconn.PgConn
	// name is what SET TRANSACTION SNAPSHOT takes.
	name string
	// clock is the server's time just after the export.
	clock time.Time
	// slot is the holder's temporary slot. It is empty if the snapshot need not agree with the stream.
	slot string
	// lsn is where that slot starts, or 0. The snapshot has exactly the transactions that commit before it.
	lsn pglogrepl.LSN
}

// momentAfter returns the snapshot's moment, whose time must follow that of the last change.
func (s exportedSnapshot) momentAfter(lastChange time.Time) timeline.Moment {
	moment := timeline.Moment{Time: servertime.Latest(s.clock, lastChange.Add(time.Microsecond))}
	if s.lsn != 0 {
		moment.Position = formatLSN(s.lsn)
	}
	return moment
}

// exportFunc exports a snapshot. It may leave a holder in it even if it fails.
type exportFunc func(context.Context, *exportedSnapshot) error

// exportSnapshot exports a snapshot in the given way, and dates it.
func (o *observation) exportSnapshot(ctx context.Context, export exportFunc) (exportedSnapshot, error) {
	var snapshot exportedSnapshot
	err := export(ctx, &snapshot)
	if err == nil {
		snapshot.clock, err = o.readClock(ctx)
	}
	if err != nil {
		if snapshot.holder != nil {
			hangUp(snapshot.holder)
		}
		return exportedSnapshot{}, fmt.Errorf("take a snapshot: %w", err)
	}
	return snapshot, nil
}

// exportFromSlot is the exportFunc for a snapshot that must agree with the stream. It waits for the transactions that
// are writing.
func (o *observation) exportFromSlot(ctx context.Context, snapshot *exportedSnapshot) (err error) {
	if snapshot.holder, err = o.connectReplication(ctx); err != nil {
		return err
	}
	snapshot.slot = "chronoform_load_" + strings.ToLower(rand.Text())
	options := pglogrepl.CreateReplicationSlotOptions{
		Temporary:      true,
		SnapshotAction: "EXPORT_SNAPSHOT",
		Mode:           pglogrepl.LogicalReplication,
	}
	logEnd := startLogging(ctx, snapshot.holder, "CREATE_REPLICATION_SLOT "+snapshot.slot)
	created, err := pglogrepl.CreateReplicationSlot(ctx, snapshot.holder, snapshot.slot, "pgoutput", options)
	logEnd(err)
	if err != nil {
		return err
	}
	snapshot.name = created.SnapshotName
	snapshot.lsn, err = pglogrepl.ParseLSN(created.ConsistentPoint)
	return err
}

// exportFromTransaction is the exportFunc for any other snapshot. It needs no right to replicate.
func (s *Source) exportFromTransaction(ctx context.Context, snapshot *exportedSnapshot) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	snapshot.holder = conn.PgConn()
	tx, err := begin(ctx, conn, beginSnapshot)
	if err != nil {
		return err
	}
	return tx.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&snapshot.name)
}

// releaseSnapshot ends the exported snapshot and its temporary slot, if there is one.
func (o *observation) releaseSnapshot() {
	if o.slot.snapshotHolder != nil {
		hangUp(o.slot.snapshotHolder)
		o.slot.snapshotHolder = nil
	}
}

// readClock returns the server's time. It fails if that has jumped ahead since the plan checked it.
func (s *Source) readClock(ctx context.Context) (now time.Time, err error) {
	if err := s.queryRow(ctx, "SELECT clock_timestamp()").Scan(&now); err != nil {
		return now, err
	}
	return now.UTC(), servertime.CheckNotAhead(now)
}

// copyTables spools a snapshot of each table, in parallel. It returns the errors of those for which that has failed.
func (c *capture) copyTables(ctx context.Context, tables []*table) map[*table]error {
	snapshots := make([]*spool.Snapshot, len(tables))
	errs := make([]error, len(tables))
	var group errgroup.Group
	group.SetLimit(parallelCopies)
	for i, t := range tables {
		group.Go(func() error {
			errs[i] = withRetries(ctx, func() error {
				snapshots[i] = c.spool.Snapshot(schema.LogNames(t.StoredColumns()), schema.Types(t.StoredColumns()))
				err := c.copyTable(ctx, t, snapshots[i])
				return errors.Join(err, snapshots[i].Close())
			})
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	failures := map[*table]error{}
	for i, t := range tables {
		c.snapshots[t] = snapshots[i]
		if errs[i] != nil {
			failures[t] = errs[i]
		}
	}
	return failures
}

// copyTable reads one table from the exported snapshot, on a connection of its own.
func (c *capture) copyTable(ctx context.Context, t *table, into *spool.Snapshot) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if _, err := begin(ctx, conn, beginSnapshot+"; SET TRANSACTION SNAPSHOT "+literal(c.exported.name)); err != nil {
		return err
	}
	if err := t.lockColumns(ctx, conn); err != nil {
		return err
	}
	if t.Audit == source.AuditCounts {
		err = conn.QueryRow(ctx, "SELECT count(*) FROM "+t.fromItem()).Scan(&t.rowCount)
	} else {
		err = c.copyRows(ctx, conn.PgConn(), t, into)
	}
	if err != nil {
		return err
	}
	return checkNotRewritten(ctx, conn)
}

func (c *capture) copyRows(ctx context.Context, conn *pgconn.PgConn, t *table, into *spool.Snapshot) error {
	list := []string{"0"} // This is the rank that spool.Snapshot.Write asks for.
	for _, column := range t.StoredColumns() {
		value := ident(column.Name)
		if column.Padded {
			value += "::text" // The cast takes the padding off.
		}
		list = append(list, value)
	}
	statement := "COPY (SELECT " + strings.Join(list, ", ") + " FROM " + t.fromItem() + ") TO STDOUT"
	logEnd := startLogging(ctx, conn, statement)
	_, err := conn.CopyTo(ctx, c.text.rows(t, into), statement+" (ENCODING "+literal(c.server.Encoding)+")")
	logEnd(err)
	return err
}

// fromItem gives the rows of a snapshot. The stream lacks the rows of tables that inherit, so the snapshot of a
// streamed table must lack them too.
func (t *table) fromItem() string {
	if t.Streams() && t.now.Kind == plainTable {
		return "ONLY " + t.now.SQL
	}
	return t.now.SQL
}

// lockColumns makes sure that the planned names still mean the planned table and columns, before a value is read.
// Describing the query takes a lock that keeps them so until the transaction ends.
func (t *table) lockColumns(ctx context.Context, conn *pgx.Conn) error {
	if t.Block.Query != "" {
		return nil
	}
	stored := t.StoredColumns()
	query := "SELECT " + identList(schema.Names(stored)) + " FROM " + t.fromItem()
	described, err := conn.PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return err
	}
	for i, field := range described.Fields {
		if field.TableOID != t.now.OID || int(field.TableAttributeNumber) != stored[i].ID {
			return t.alteredError()
		}
	}
	return nil
}

var errRewritten = errors.New(
	"truncated, rewritten or replaced while it was being read; apply again once that has ended")

// rewrittenQuery names a table that this transaction has read, and that is no longer what its snapshot says. Such
// a table reads as empty. The catalog's tables show the snapshot, and its functions show the present.
const rewrittenQuery = `SELECT coalesce(min(l.relation::regclass::text), '')
FROM pg_locks l
CROSS JOIN pg_identify_object('pg_class'::regclass, l.relation, 0) AS present
LEFT JOIN pg_class c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid()
  AND l.locktype = 'relation'
  AND present.schema <> 'pg_catalog'
  AND present.type <> 'index'
  AND (c.oid IS NULL
    OR c.relfilenode <> pg_relation_filenode(c.oid)
    OR present.identity <> format('%s.%I', c.relnamespace::regnamespace, c.relname))`

func checkNotRewritten(ctx context.Context, conn *pgx.Conn) error {
	var name string
	if err := conn.QueryRow(ctx, rewrittenQuery).Scan(&name); err != nil {
		return err
	}
	if name != "" {
		return fmt.Errorf("%s was %w", name, errRewritten)
	}
	return nil
}
