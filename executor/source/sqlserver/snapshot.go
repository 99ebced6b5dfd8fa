package sqlserver

import (
	"context"
	"database/sql"
	"errors"

	"github.com/chronoform/chronoform/state"
)

// storedNames lists the columns of a table's image, as the log and as the database calls them.
func (t *take) storedNames() (logged, native []string) {
	for _, c := range t.Pictured() {
		logged, native = append(logged, c.Logged), append(native, c.Name)
	}
	return logged, native
}

// scan reads a whole table: from a snapshot where the database allows that, and else as committed,
// which holds no lock for long.
func (c *capture) scan(ctx context.Context, t *take) error {
	logged, native := t.storedNames()
	t.image = c.spool.Image(logged)
	var from querier = c.db
	if c.server.isolates {
		tx, err := c.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelSnapshot})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // It has written nothing.
		from = tx
	} else if !c.server.versioned && t.Streams() { // A row that moves can be read twice.
		t.image.Distinct(t.Block.Key)
	}
	var row record
	values := make([][]byte, len(native))
	err := each(ctx, from, "SELECT "+identList(native)+" FROM "+t.now.sql, func(rows *sql.Rows) error {
		if err := row.scan(rows); err != nil {
			return err
		}
		for i := range values {
			values[i] = row.cells[i].text
		}
		return t.image.Add(values)
	})
	if err != nil {
		return errors.Join(err, t.image.Close())
	}
	return nil
}

// snapshot reads a table that is not streamed.
func (c *capture) snapshot(ctx context.Context, t *take) (err error) {
	if t.pictured, err = c.now(ctx); err != nil {
		return err
	}
	if err := c.scan(ctx, t); err != nil {
		return err
	}
	return t.image.Close()
}

// repairs is where the changes are that a table's scan may or may not show.
func (c *capture) repairs(t *take) window {
	return window{t.current, later(c.before.LSN, t.current.start.previous()), c.head.LSN}
}

// repair makes a loaded table's image what the table was at the head.
func (c *capture) repair(ctx context.Context, t *take) error {
	if !t.loads() {
		return nil
	}
	logged, _ := t.storedNames()
	r := reader{t.table, logged, func(op state.Op, _ commit, values [][]byte) error {
		t.image.Distinct(t.Block.Key)
		return t.image.Repair(op, values)
	}}
	return errors.Join(r.read(ctx, c.db, c.repairs(t), nil), t.image.Close())
}
