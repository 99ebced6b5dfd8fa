package sqlserver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/state"
)

// rowsPerRange is how many rows one statement reads, where a table can be read in parts. A statement keeps DDL waiting
// while it runs, and the application queues behind that.
const rowsPerRange = 100_000

// takePlainSnapshot reads a table that is not streamed.
func (c *capture) takePlainSnapshot(ctx context.Context, t *tableRead) error {
	if err := c.scan(ctx, t); err != nil {
		return err
	}
	return t.snapshot.Close()
}

// scan reads a whole table: with snapshot isolation where the database and the table allow that, and else as
// committed, which holds no lock for long. It leaves the table's snapshot open, for the repairs.
func (c *capture) scan(ctx context.Context, t *tableRead) error {
	level := sql.LevelReadCommitted
	if c.server.snapshotIsolation {
		level = sql.LevelSnapshot
	}
	return withRetries(ctx, func() error {
		err := c.scanOnce(ctx, t, level)
		if level == sql.LevelSnapshot && hasNumber(err, isolationIsOff, inMemoryNoSnapshot) {
			level = sql.LevelReadCommitted
			return c.scanOnce(ctx, t, level)
		}
		return err
	})
}

func (c *capture) scanOnce(ctx context.Context, t *tableRead, level sql.IsolationLevel) (err error) {
	if !t.Streams() { // A snapshot has the time of the attempt that has read it.
		if t.snapshotTime, err = c.now(ctx); err != nil {
			return err
		}
	}
	t.snapshot = c.spool.Snapshot(schema.LogNames(t.SnapshotColumns()), schema.Types(t.SnapshotColumns()))
	s := newTableScan(t)
	// Ranges must agree with one another, by the isolation or by the repairs.
	switch {
	case level == sql.LevelSnapshot:
		err = c.inSnapshotTransaction(ctx, func(tx querier) error { return s.readInRanges(ctx, tx) })
	case t.Streams():
		if !c.server.readCommittedSnapshot { // A row that moves can be read twice.
			t.snapshot.Distinct(t.Block.Key)
		}
		err = s.readInRanges(ctx, c.db)
	default:
		err = s.readAtOnce(ctx, c.db)
	}
	if err == nil {
		err = c.checkAllSeen(ctx, t, s.rows)
	}
	if err != nil {
		return errors.Join(err, t.snapshot.Close())
	}
	return nil
}

// inSnapshotTransaction takes a connection of its own, since the isolation level outlasts the transaction.
func (s *Source) inSnapshotTransaction(ctx context.Context, use func(querier) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer discard(conn)
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelSnapshot})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It has written nothing.
	return use(tx)
}

// discard closes a connection for good, where Close would return it to the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// tableScan adds a table's rows to its snapshot.
type tableScan struct {
	table *tableRead
	// columns has the database's names of the snapshot's columns.
	columns []string
	// selection is the SQL after SELECT.
	selection string
	scanner   rowScanner
	// values holds the last row.
	values [][]byte
	// rows counts those that were read.
	rows int64
}

func newTableScan(t *tableRead) *tableScan {
	columns := schema.Names(t.SnapshotColumns())
	list := make([]string, len(columns))
	for i, name := range columns {
		list[i] = t.now.attribute(name).selection(ident(name))
	}
	return &tableScan{
		table:     t,
		columns:   columns,
		selection: strings.Join(list, ", ") + " FROM " + t.now.sql,
		values:    make([][]byte, len(columns)),
	}
}

func (s *tableScan) addRow(rows *sql.Rows) error {
	if err := s.scanner.scan(rows); err != nil {
		return err
	}
	for i := range s.values {
		s.values[i] = s.scanner.cells[i].text
	}
	s.rows++
	return s.table.snapshot.Add(s.values)
}

func (s *tableScan) readAtOnce(ctx context.Context, q querier) error {
	return each(ctx, q, "SELECT "+s.selection, s.addRow)
}

// readInRanges reads the table in ranges of its key, or at once if the key does not lend itself to that.
func (s *tableScan) readInRanges(ctx context.Context, q querier) error {
	column := s.rangeColumn()
	if column < 0 {
		return s.readAtOnce(ctx, q)
	}
	key := ident(s.columns[column])
	query := fmt.Sprintf("SELECT TOP (%d) %s WHERE %s >= @p1 ORDER BY %s", rowsPerRange, s.selection, key, key)
	first := int64(math.MinInt64)
	for {
		before := s.rows
		if err := each(ctx, q, query, s.addRow, first); err != nil || s.rows-before < rowsPerRange {
			return err
		}
		last, err := strconv.ParseInt(string(s.values[column]), 10, 64)
		if err != nil || last == math.MaxInt64 {
			return err
		}
		first = last + 1
	}
}

// rangeColumn returns the place of the key among the columns, if the key is one whole number and the rows are stored
// by it. Else it returns -1.
func (s *tableScan) rangeColumn() int {
	key := s.table.KeyAtSource()
	if len(key) != 1 {
		return -1
	}
	a := s.table.now.attribute(key[0])
	isInteger := !a.nullable && integerDigits[a.base] > 0
	isClustered := slices.ContainsFunc(s.table.now.unique, func(u uniqueIndex) bool {
		return u.id == clusteredIndex && slices.Equal(u.columns, key)
	})
	if !isInteger || !isClustered {
		return -1
	}
	return slices.Index(s.columns, key[0])
}

// repairWindow holds the changes that a table's scan may or may not show.
func (c *capture) repairWindow(t *tableRead) window {
	after := later(c.headBeforeScans.LSN, t.current.start.previous())
	return window{instance: t.current, after: after, through: c.head.LSN}
}

// repair makes a loaded table's snapshot what the table was at the head, and closes it.
func (c *capture) repair(ctx context.Context, t *tableRead) error {
	if !t.loads() {
		return nil
	}
	names := schema.LogNames(t.SnapshotColumns())
	emit := func(op state.Op, _ commit, values [][]byte) error {
		for column, value := range values {
			if value == nil && op != state.Delete && t.isRequired(names[column]) {
				return t.unplannedNull(names[column])
			}
		}
		t.snapshot.Distinct(t.Block.Key)
		return t.snapshot.Repair(op, values)
	}
	r := changeReader{table: t.table, names: names, emit: emit}
	// The last repair of a key counts, so those of an attempt that has failed do no harm.
	err := withRetries(ctx, func() error { return r.read(ctx, c.db, c.repairWindow(t)) })
	return errors.Join(err, t.snapshot.Close())
}
