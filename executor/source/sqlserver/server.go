package sqlserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/servertime"
)

type objectID = uint32

// server is what the catalog tells of the server and the database.
type server struct {
	// user is quoted for SQL.
	user    string
	edition int
	clock   time.Time
	// offset is that of the server's zone at clock, in minutes.
	offset int
	hasCDC bool
	// snapshotIsolation means that snapshot transactions are allowed.
	snapshotIsolation bool
	// readCommittedSnapshot means that each statement reads a snapshot.
	readCommittedSnapshot bool
	// replicated means that a secondary replica can hold the capture job back.
	replicated bool
	mayUnmask  bool
	// seesPolicies means that the user may view definitions, without which the catalog hides row-level security.
	seesPolicies bool
	codePage     int
	// largestValue is 'max text repl size' in bytes; it is negative for no limit.
	largestValue int
	views        map[objectID]bool
}

// oldestVersion is that of SQL Server 2016.
const oldestVersion = 13

// The values of EngineEdition that matter.
const (
	azureDatabase   = 5
	managedInstance = 8
)

// isAzure reports whether the edition is one of Azure SQL's, whose version numbers mean nothing.
func (s *server) isAzure() bool { return s.edition == azureDatabase || s.edition == managedInstance }

const serverQuery = `SELECT DB_NAME(), USER_NAME(),
  CAST(SERVERPROPERTY('EngineEdition') AS int), CAST(SERVERPROPERTY('ProductMajorVersion') AS int),
  SYSUTCDATETIME(), DATEPART(TZOFFSET, SYSDATETIMEOFFSET()),
  is_cdc_enabled, snapshot_isolation_state, is_read_committed_snapshot_on, CAST(replica_id AS char(36)),
  COALESCE(HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'), 0),
  COALESCE(CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int), 0),
  COALESCE(HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION'), 0)
FROM sys.databases WHERE name = DB_NAME()`

// readServer fills in the server and the listings, and refuses a server that is too old.
func (o *observation) readServer(ctx context.Context) error {
	const isolationOn = 1
	s := &o.server
	var user string
	var version sql.Null[int]
	var isolation int
	var replica sql.NullString
	fields := []any{
		&o.Database, &user,
		&s.edition, &version,
		&s.clock, &s.offset,
		&s.hasCDC, &isolation, &s.readCommittedSnapshot, &replica,
		&s.mayUnmask, &s.codePage, &s.seesPolicies,
	}
	if err := scanRow(ctx, o.db, serverQuery, fields); err != nil {
		return fmt.Errorf("read the catalog: %w", err)
	}
	if version.V < oldestVersion && !s.isAzure() {
		return errors.New("the server is older than SQL Server 2016; upgrade it, or stage exported files")
	}
	s.user = ident(user)
	s.clock = s.clock.Truncate(time.Microsecond)
	s.snapshotIsolation = isolation == isolationOn
	s.replicated = replica.Valid && s.edition != azureDatabase
	if err := o.readLargestValue(ctx); err != nil {
		return err
	}
	return o.readListings(ctx)
}

// readLargestValue passes over a refusal by the server, since the value serves only a remark.
func (o *observation) readLargestValue(ctx context.Context) error {
	const query = "SELECT CAST(value_in_use AS int) FROM sys.configurations WHERE name = 'max text repl size (B)'"
	o.server.largestValue = -1
	err := scanRow(ctx, o.db, query, []any{&o.server.largestValue})
	if isRefusal(err) {
		return nil
	}
	return err
}

const listingsQuery = `SELECT o.object_id, s.name, o.name, o.type
FROM sys.objects AS o JOIN sys.schemas AS s ON s.schema_id = o.schema_id
WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0`

func (o *observation) readListings(ctx context.Context) error {
	o.server.views = map[objectID]bool{}
	return each(ctx, o.db, listingsQuery, func(rows *sql.Rows) error {
		var l catalog.Listing
		var kind string
		if err := rows.Scan(&l.ID, &l.Schema, &l.Name, &kind); err != nil {
			return err
		}
		o.Listings = append(o.Listings, l)
		o.server.views[l.ID] = kind == "V "
		return nil
	})
}

// now returns the server's time in UTC.
func (s *Source) now(ctx context.Context) (now time.Time, err error) {
	if err := scanRow(ctx, s.db, "SELECT SYSUTCDATETIME()", []any{&now}); err != nil {
		return now, err
	}
	return now.Truncate(time.Microsecond), servertime.CheckNotAhead(now)
}
