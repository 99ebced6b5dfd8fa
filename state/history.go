package state

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/chronoform/chronoform/hclspec"
)

// BlindInterval is the record of a Blind.
type BlindInterval struct {
	Address hclspec.Address `json:"table"`
	Span
	Reason string `json:"reason"`
}

// BlindIntervals returns each staging table's, the oldest first.
func (s Store) BlindIntervals(ctx context.Context) (map[hclspec.Address][]BlindInterval, error) {
	intervals := map[hclspec.Address][]BlindInterval{}
	query := "SELECT address, blind_from, blind_to, reason FROM " + s.name(blindTable) + " ORDER BY run"
	err := s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var address addressColumn
		var b BlindInterval
		err := r.Scan(&address, optionalTime{&b.From}, optionalTime{&b.To}, &b.Reason)
		b.Address = address.Address
		intervals[b.Address] = append(intervals[b.Address], b)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the blind intervals: %w", err)
	}
	return intervals, nil
}

// optionalTime scans NULL as the zero time.
type optionalTime struct{ into *time.Time }

func (o optionalTime) Scan(value any) error {
	var t sql.NullTime
	err := t.Scan(value)
	*o.into = t.Time.UTC()
	return err
}

// PastRun is a run as it was recorded, with the sum of its steps.
type PastRun struct {
	Run
	Status   Status
	Finished time.Time
	Error    string
	// Tables counts those that it has worked on. Captured counts the entries that it has logged, and the others
	// the tables' versions.
	Tables, Captured, Inserted, Deleted int64
}

// Runs returns at most so many runs, from one back to the first.
func (s Store) Runs(ctx context.Context, from RunID, limit int) (runs []PastRun, err error) {
	const runsWithTotals = `SELECT r.run, r.command, r.status, r.started_at, r.finished_at, r.actor, r.version,
  COALESCE(r.error, ''), COALESCE(s.worked, 0), CAST(COALESCE(s.captured, 0) AS BIGINT),
  CAST(COALESCE(s.inserted, 0) AS BIGINT), CAST(COALESCE(s.deleted, 0) AS BIGINT)
FROM %s r LEFT JOIN (
  SELECT run,
    COUNT(DISTINCT CASE WHEN address NOT LIKE 'source.%%' THEN address END) AS worked,
    SUM(CASE WHEN address LIKE 'source.%%' THEN rows_inserted END) AS captured,
    SUM(CASE WHEN address NOT LIKE 'source.%%' THEN rows_inserted END) AS inserted,
    SUM(rows_deleted) AS deleted
  FROM %s GROUP BY run) s ON s.run = r.run
WHERE r.run <= %d ORDER BY r.run DESC LIMIT %d`
	query := fmt.Sprintf(runsWithTotals, s.name(runsTable), s.name(stepsTable), from, limit)
	err = s.Conn.Query(ctx, query, func(rows *sql.Rows) error {
		var r PastRun
		err := rows.Scan(&r.ID, &r.Command, &r.Status, optionalTime{&r.Started}, optionalTime{&r.Finished},
			&r.Actor, &r.Version, &r.Error, &r.Tables, &r.Captured, &r.Inserted, &r.Deleted)
		runs = append(runs, r)
		return err
	})
	return runs, err
}

// Steps returns those of a run, in the order in which they started.
func (s Store) Steps(ctx context.Context, run RunID) ([]Step, error) {
	return s.steps(ctx, s.name(stepsTable), fmt.Sprintf("run = %d", run))
}

// VerifyAction is that of a step which has compared a table with its source.
const VerifyAction = "verify"

// UndoneSteps returns the last step of each source and table, if that has not succeeded. An apply records none where it
// finds nothing to do, so a step from before the last apply counts only if it has failed and its table is still behind.
func (s Store) UndoneSteps(ctx context.Context, behind []hclspec.Address) ([]Step, error) {
	var lastApply RunID
	query := fmt.Sprintf("SELECT COALESCE(MAX(run), 0) FROM %s WHERE command LIKE 'apply%%' AND status <> %s",
		s.name(runsTable), s.text(string(Running)))
	if err := s.Conn.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(&lastApply) }); err != nil {
		return nil, err
	}
	isRecent := fmt.Sprintf("run >= %d", lastApply)
	isWanted := isRecent
	if len(behind) > 0 {
		isWanted += " OR address IN " + s.addressList(behind)
	}
	aged := fmt.Sprintf(`(SELECT s.*, ROW_NUMBER() OVER (PARTITION BY address ORDER BY run DESC, started_at DESC) AS age
  FROM %s s WHERE action <> %s AND (%s)) s`, s.name(stepsTable), s.text(VerifyAction), isWanted)
	return s.steps(ctx, aged, fmt.Sprintf("age = 1 AND (status = %s OR %s AND status <> %s)",
		s.text(string(Failed)), isRecent, s.text(string(Succeeded))))
}

func (s Store) steps(ctx context.Context, from, where string) (steps []Step, err error) {
	query := fmt.Sprintf(`SELECT address, action, status, started_at, duration_ms, window_from, window_to,
  keys_in_scope, rows_read, rows_inserted, rows_deleted, COALESCE(error, '')
FROM %s WHERE %s ORDER BY started_at, address`, from, where)
	err = s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var address addressColumn
		var milliseconds int64
		var step Step
		err := r.Scan(&address, &step.Action, &step.Status, optionalTime{&step.Started}, &milliseconds,
			optionalTime{&step.Window.From}, optionalTime{&step.Window.To},
			&step.Keys, &step.Read, &step.Inserted, &step.Deleted, &step.Error)
		step.Address = address.Address
		step.Duration = time.Duration(milliseconds) * time.Millisecond
		steps = append(steps, step)
		return err
	})
	return steps, err
}

// Verification is a comparison of a staging table with its source.
type Verification struct {
	Address hclspec.Address
	// AsOf is the source's instant.
	AsOf                      time.Time
	SourceRows, WarehouseRows int64
	// Differing counts the keys that differ, and is NULL if only the rows were counted.
	Differing sql.NullInt64
}

// Differs reports whether the table was found to differ from its source.
func (v Verification) Differs() bool { return v.SourceRows != v.WarehouseRows || v.Differing.Int64 > 0 }

// AddVerification records one.
func (s Store) AddVerification(ctx context.Context, run RunID, v Verification) error {
	differing := "NULL"
	if v.Differing.Valid {
		differing = number(v.Differing.Int64)
	}
	row := []string{
		s.address(v.Address), number(run), instant(v.AsOf), number(v.SourceRows), number(v.WarehouseRows), differing,
	}
	return s.exec(ctx, "record the verification of "+v.Address.String(), s.insert(verificationsTable, row))
}

// LastVerifications returns up to so many of one table, or with the zero address of each, the newest first.
func (s Store) LastVerifications(ctx context.Context, of hclspec.Address, limit int) (list []Verification, err error) {
	isWanted := "TRUE"
	if of != (hclspec.Address{}) {
		isWanted = "address = " + s.address(of)
	}
	query := fmt.Sprintf(`SELECT address, as_of, source_rows, warehouse_rows, differing_keys
FROM (SELECT v.*, ROW_NUMBER() OVER (PARTITION BY address ORDER BY run DESC) AS age FROM %s v WHERE %s) v
WHERE age <= %d ORDER BY run DESC, address`, s.name(verificationsTable), isWanted, limit)
	err = s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var address addressColumn
		var v Verification
		err := r.Scan(&address, optionalTime{&v.AsOf}, &v.SourceRows, &v.WarehouseRows, &v.Differing)
		v.Address = address.Address
		list = append(list, v)
		return err
	})
	return list, err
}

// RunStarts returns when each run started, from one to another.
func (s Store) RunStarts(ctx context.Context, first, last RunID) (map[RunID]time.Time, error) {
	starts := map[RunID]time.Time{}
	query := fmt.Sprintf("SELECT run, started_at FROM %s WHERE run BETWEEN %d AND %d", s.name(runsTable), first, last)
	err := s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		var id RunID
		var started time.Time
		err := r.Scan(&id, optionalTime{&started})
		starts[id] = started
		return err
	})
	return starts, err
}

// Count returns a table's number of rows.
func (s Store) Count(ctx context.Context, table Relation) (rows int64, err error) {
	query := "SELECT COUNT(*) FROM " + s.Layout.Quote(table)
	err = s.Conn.Query(ctx, query, func(r *sql.Rows) error { return r.Scan(&rows) })
	return rows, err
}
