package sqlserver

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/schema"
	"github.com/chronoform/chronoform/state"
)

// The values of __$operation.
const (
	deleted = iota + 1
	inserted
	beforeUpdate
	afterUpdate
)

// window is a change table's rows after one LSN, through another.
type window struct {
	*instance
	after, through lsn
}

// from selects the window's rows, as c, with their commits, as m. The change table is read directly,
// since its functions lack __$command_id.
func (w window) from() string {
	return " FROM " + w.sql() + " AS c LEFT JOIN cdc.lsn_time_mapping AS m ON m.start_lsn = c.[__$start_lsn]\n" +
		"WHERE c.[__$start_lsn] > @p1 AND c.[__$start_lsn] <= @p2"
}

// bounds returns the arguments of a query that uses from.
func (w window) bounds() []any { return []any{w.after[:], w.through[:]} }

// windows returns where the table's changes are, up to an LSN: in the old instance, until the new one starts.
func (t *table) windows(through lsn) []window {
	if !t.continues() {
		return nil
	}
	after := t.was.Through
	windows := []window{{t.current, after, through}}
	if !t.current.covers(after) {
		handover := earlier(t.current.start.previous(), through)
		windows = []window{{t.instances[0], after, handover}, {t.current, handover, through}}
	}
	return catalog.Filter(windows, func(w window) bool { return w.after.before(w.through) })
}

// countChanges returns the number of a window's changes, and the local time of the first.
func (s *Source) countChanges(ctx context.Context, w window) (count int64, first time.Time, err error) {
	query := fmt.Sprintf("SELECT COUNT_BIG(*), MIN(m.tran_end_time)%s AND c.[__$operation] <> %d",
		w.from(), beforeUpdate)
	var least sql.NullTime
	err = scanRow(ctx, s.db, query, []any{&count, &least}, w.bounds()...)
	return count, least.Time, err
}

// capturedName returns the name in an instance of one of the log's columns, or "" if the column is to be NULL.
// A dropped column still has its values from before.
func (t *table) capturedName(i *instance, logName string) string {
	known := t.Columns
	if t.WasStreamed() && t.was.Object == t.Listing.ID {
		known = slices.Concat(known, t.was.Columns)
	}
	for _, c := range known {
		if c.LogName == logName && i.columns[c.ID] != "" && !t.now.attribute(c.Name).computed {
			return i.columns[c.ID]
		}
	}
	return ""
}

// changeReader turns the rows of a table's change table into entries.
type changeReader struct {
	*table
	// names lists the columns of the entries, as the log calls them.
	names []string
	// skipped names those of them that stay NULL.
	skipped []string
	// emit takes each entry. It must not keep the values.
	emit func(op state.Op, at commit, values [][]byte) error
}

// read emits a window's changes in the order in which they were made.
func (r changeReader) read(ctx context.Context, q querier, w window) error {
	d := changeDecoder{changeReader: r, oldKey: make([][]byte, len(r.names)), movedHere: map[string]string{}}
	list := []string{"c.[__$start_lsn]", "m.tran_end_time", "c.[__$operation]"}
	// filled has the place among the names of each value that is selected.
	var filled []int
	for column, logName := range r.names {
		name := r.capturedName(w.instance, logName)
		if slices.Contains(r.Block.Key, logName) {
			if name == "" {
				return catalog.Undecodablef("the capture instance %s lacks the key column %q", w.name, logName)
			}
			d.key = append(d.key, column)
		}
		if name == "" || slices.Contains(r.skipped, logName) {
			continue
		}
		list = append(list, findAttribute(w.attributes, name).selection("c."+ident(name)))
		filled = append(filled, column)
		if a := r.now.attribute(name); a.name != "" && !a.isLarge() {
			d.comparable = append(d.comparable, column)
		}
	}
	query := "SELECT " + strings.Join(list, ", ") + w.from() +
		"\nORDER BY c.[__$start_lsn], c.[__$command_id], c.[__$seqval], c.[__$operation]"

	var at commit
	var committed sql.NullTime
	var operation int
	row := rowScanner{leading: []any{&at.LSN, &committed, &operation}}
	values := make([][]byte, len(r.names))
	return each(ctx, q, query, func(rows *sql.Rows) error {
		if err := row.scan(rows); err != nil {
			return err
		}
		if !committed.Valid {
			return catalog.Undecodablef("cdc.lsn_time_mapping lacks the time of the commit %s", at.LSN)
		}
		at.Local = committed.Time
		for cell, column := range filled {
			values[column] = row.cells[cell].text
		}
		return d.decode(operation, at, values)
	}, w.bounds()...)
}

// changeDecoder is the state of a changeReader between the rows of one window.
type changeDecoder struct {
	changeReader
	// key has the places of the key's columns among the values.
	key []int
	// comparable has the places of the columns that a before-image is sure to have.
	comparable []int
	// current is the commit of the last row.
	current lsn
	// inUpdate means that the last row was a before-image.
	inUpdate bool
	// oldKey has the key of the last delete or before-image. The other values of those cannot be trusted.
	oldKey [][]byte

	// In UPDATE t SET id = id + 1, the row 1 can take the key 2 before the row 2 has left it. The row 2 must then not
	// delete its old key. So movedHere has, by the digest of each key that a row has moved to in this commit, the
	// digest of that row. oldKeyIsTaken means that the last before-image had such a key, but was of another row.
	movedHere     map[string]string
	oldKeyIsTaken bool
}

// decode takes in the next row of the change table.
func (d *changeDecoder) decode(operation int, at commit, values [][]byte) error {
	if err := d.checkKeyCame(values, at); err != nil {
		return err
	}
	if d.inUpdate != (operation == afterUpdate) {
		return catalog.Undecodablef("the images of an update in the commit %s are not in a pair", at.LSN)
	}
	d.inUpdate = operation == beforeUpdate
	if at.LSN != d.current {
		d.current = at.LSN
		clear(d.movedHere)
	}
	switch operation {
	case inserted:
		return d.emit(state.Insert, at, values)
	case deleted:
		d.keepOldKey(values)
		return d.deleteOldKey(at)
	case beforeUpdate:
		d.keepOldKey(values)
		if len(d.movedHere) > 0 {
			newcomer, isTaken := d.movedHere[digest(values, d.key)]
			d.oldKeyIsTaken = isTaken && newcomer != digest(values, d.comparable)
		}
		return nil
	case afterUpdate:
		return d.update(at, values)
	}
	return catalog.Undecodablef("the commit %s has the unknown operation %d", at.LSN, operation)
}

func (d *changeDecoder) keepOldKey(values [][]byte) {
	for _, column := range d.key {
		d.oldKey[column] = bytes.Clone(values[column])
	}
}

func (d *changeDecoder) deleteOldKey(at commit) error {
	if len(d.movedHere) > 0 {
		delete(d.movedHere, digest(d.oldKey, d.key))
	}
	return d.emit(state.Delete, at, d.oldKey)
}

// update emits an after-image. If the key's bytes have changed, if only in case or trailing spaces, it deletes the old
// key first.
func (d *changeDecoder) update(at commit, values [][]byte) error {
	moves := slices.ContainsFunc(d.key, func(column int) bool {
		old, now := d.oldKey[column], values[column]
		return !bytes.Equal(old, now) || (old == nil) != (now == nil)
	})
	if moves && !d.oldKeyIsTaken {
		if err := d.deleteOldKey(at); err != nil {
			return err
		}
	}
	if moves || len(d.movedHere) > 0 && d.movedHere[digest(values, d.key)] != "" {
		d.movedHere[digest(values, d.key)] = digest(values, d.comparable)
		d.oldKeyIsTaken = false
	}
	return d.emit(state.Update, at, values)
}

// checkKeyCame refuses a NULL in the key that the table cannot have, which a delete sometimes has.
func (d *changeDecoder) checkKeyCame(values [][]byte, at commit) error {
	for _, column := range d.key {
		if values[column] != nil {
			continue
		}
		if c, _ := schema.ByLogName(d.Columns, d.names[column]); !d.now.attribute(c.Name).nullable {
			return catalog.Undecodablef("a change in the commit %s came without its key column %q", at.LSN, c.Name)
		}
	}
	return nil
}

// digest tells apart any two rows that differ in these columns.
func digest(values [][]byte, columns []int) string {
	var text []byte
	for _, column := range columns {
		text = fmt.Appendf(text, "%t%q", values[column] == nil, values[column])
	}
	return string(text)
}
