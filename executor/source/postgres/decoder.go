package postgres

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
	"github.com/chronoform/chronoform/executor/source/internal/spool"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// decoder turns one table's messages into one log's entries. It passes over a change that it cannot read for certain,
// and marks the table as blind, which is then reloaded.
type decoder struct {
	*table
	log state.Log
	out *spool.Changes
	// from is where the first transaction that the log lacks may commit.
	from    pglogrepl.LSN
	text    *transcoder
	history columnHistory
	// keptUnique means that the catalog shows an index that has kept the key unique all through the stream.
	keptUnique bool
	layout
	// values and oldKey have a text for each of the log's columns. They are reused from row to row.
	values, oldKey [][]byte
}

// layout is how to read a table's rows from one Relation message until the next.
type layout struct {
	// fields tells where each of the log's columns is in a row.
	fields []field
	// undecodable, if not nil, is why the rows cannot be logged.
	undecodable error
	// isOtherTable means that the table has got another name, and its rows no longer belong to the log.
	isOtherTable bool
	// byName means that some column was told from another only by its name.
	byName bool
	// identityIsKey means that the replica identity is an index on the key, so no two rows can have shared the key.
	identityIsKey bool
	// keyNames are the key's columns, as the message calls them.
	keyNames []string
}

const (
	// inIdentity is the flag of a column of the replica identity.
	inIdentity = 1
	// fullIdentity is the code of a replica identity that is the whole row.
	fullIdentity = 'f'
)

// newDecoder returns the decoder of a table that was streamed. Later is its relation after the stream, or nil if it
// was dropped.
func (c *capture) newDecoder(t *table, later *relation) *decoder {
	log := c.run.Logs[t.Block.Address()]
	return &decoder{
		table:      t,
		log:        log,
		out:        c.spool.Changes(log, c.run.ID),
		from:       c.startOf(t).LSN,
		text:       c.text,
		history:    newColumnHistory(t, later),
		keptUnique: later != nil && t.was.keptUnique(later, t.keyIn(later)),
		values:     make([][]byte, len(log.Columns)),
		oldKey:     make([][]byte, len(log.Columns)),
	}
}

// describe takes in the columns that the table had at some time since the last apply.
func (d *decoder) describe(m *pglogrepl.RelationMessage) {
	d.layout = layout{fields: slices.Repeat([]field{{index: notSent}}, len(d.log.Columns))}
	isGoneOrReplaced := d.now == nil || d.now.OID != d.was.OID
	if isGoneOrReplaced && !strings.EqualFold(m.Namespace+"."+m.RelationName, d.Log.Table) {
		d.isOtherTable = true
		return
	}
	d.undecodable = d.findFields(m)
}

func (d *decoder) findFields(m *pglogrepl.RelationMessage) error {
	columns := d.history.match(m.Columns)
	for i, name := range d.log.Names() {
		if slices.Contains(d.Drift.NewlyIncluded, name) {
			continue
		}
		f, err := columns.find(name, slices.Contains(d.log.Key, name))
		if err != nil {
			return err
		}
		if f.isKey {
			if f.index == notSent || m.Columns[f.index].Flags&inIdentity == 0 {
				return identityLacked(name)
			}
			d.keyNames = append(d.keyNames, m.Columns[f.index].Name)
		}
		d.fields[i] = f
		d.byName = d.byName || f.byName
	}
	d.identityIsKey = m.ReplicaIdentity != fullIdentity && len(identityOf(m)) == len(d.log.Key)
	return nil
}

func identityLacked(column string) error {
	return catalog.Undecodablef("the replica identity lacked the key column %q for a time", column)
}

// identityOf names the columns of the replica identity.
func identityOf(m *pglogrepl.RelationMessage) []string {
	var names []string
	for _, column := range m.Columns {
		if column.Flags&inIdentity != 0 {
			names = append(names, column.Name)
		}
	}
	return names
}

// checkPartition marks the table as blind if a partition's own replica identity lacks the key. The partition's changes
// are sent under the identity of its table, and an update of the key would come without the old key.
func (d *decoder) checkPartition(m *pglogrepl.RelationMessage) {
	for _, name := range d.keyNames {
		if !slices.Contains(identityOf(m), name) {
			d.MarkBlind(state.Blind{Reason: identityLacked(name).Error()})
		}
	}
}

// decode logs one change by a call of insert, update or delete, or notes why the change is passed over.
func (d *decoder) decode(logChange func(*decoder) error) error {
	if d.isOtherTable {
		return nil
	}
	err := d.undecodable
	if err == nil {
		err = logChange(d)
	}
	if reason, ok := errors.AsType[catalog.Undecodable](err); ok {
		d.MarkBlind(state.Blind{Reason: string(reason)})
		return nil
	}
	if d.byName {
		d.MarkBlind(state.Blind{Reason: "its columns were dropped and added", Suspected: true})
	}
	return err
}

func (d *decoder) truncate(at timeline.Moment) {
	if !d.isOtherTable {
		d.out.Truncate(at)
	}
}

// checkNewKey is for a row that gets a key, which another row may have had unless an index prevented it. The change is
// logged all the same, since it can only hide a row, and the index was most likely just built anew.
func (d *decoder) checkNewKey() {
	if !d.identityIsKey && !d.keptUnique {
		d.MarkBlind(state.Blind{Reason: catalog.KeyUnproven, Suspected: d.was.isFromFirstRelease()})
	}
}

// toUTF8 converts the texts of one entry in place.
func (d *decoder) toUTF8(values [][]byte) error {
	for i, value := range values {
		converted, err := d.text.utf8(value)
		if bad, ok := errors.AsType[badText](err); ok {
			return catalog.Undecodablef("a value of %q had %v", d.log.Columns[i].Name, bad)
		}
		if err != nil {
			return err
		}
		values[i] = converted
	}
	return nil
}

// value returns a column's text, which is nil for NULL. Sent is false for a large value that did not change.
func (f field) value(row *pglogrepl.TupleData) (text []byte, sent bool) {
	if row == nil || f.index == notSent {
		return nil, true
	}
	column := row.Columns[f.index]
	if column.DataType != pglogrepl.TupleDataTypeText {
		return nil, column.DataType == pglogrepl.TupleDataTypeNull
	}
	text = column.Data
	if f.padded {
		text = bytes.TrimRight(text, " ")
	}
	if text == nil { // An empty text is not NULL.
		text = []byte{}
	}
	return text, true
}

func (d *decoder) insert(at timeline.Moment, m *pglogrepl.InsertMessage) error {
	for i, f := range d.fields {
		value, sent := f.value(m.Tuple)
		if !sent {
			return catalog.Undecodablef("an insert came without its value of %q, as a row filter causes",
				d.log.Columns[i].Name)
		}
		if f.isKey && value == nil {
			return catalog.Undecodablef("an insert had NULL in its key column %q", d.log.Columns[i].Name)
		}
		d.values[i] = value
	}
	if err := d.toUTF8(d.values); err != nil {
		return err
	}
	d.checkNewKey()
	return d.out.Add(state.Insert, at, d.values)
}

// delete logs only the key of the old row, whose other values may be mere padding.
func (d *decoder) delete(at timeline.Moment, old *pglogrepl.TupleData) error {
	clear(d.oldKey)
	for i, f := range d.fields {
		if !f.isKey {
			continue
		}
		value, _ := f.value(old)
		if value == nil {
			return catalog.Undecodablef("a change came without its key column %q", d.log.Columns[i].Name)
		}
		d.oldKey[i] = value
	}
	if err := d.toUTF8(d.oldKey); err != nil {
		return err
	}
	return d.out.Add(state.Delete, at, d.oldKey)
}

// update logs a change of key as a delete and an update. The warehouse fills in the values that neither row has.
func (d *decoder) update(at timeline.Moment, m *pglogrepl.UpdateMessage) error {
	var omitted []int
	keyChanged := false
	for i, f := range d.fields {
		old, _ := f.value(m.OldTuple)
		value, sent := f.value(m.NewTuple)
		if !sent {
			value = old
		}
		if value == nil && f.isKey {
			return catalog.Undecodablef("an update came without its key column %q", d.log.Columns[i].Name)
		}
		if value == nil && !sent {
			omitted = append(omitted, i)
		}
		if f.isKey && m.OldTuple != nil && !bytes.Equal(old, value) {
			keyChanged = true
		}
		d.values[i] = value
	}
	if err := d.toUTF8(d.values); err != nil {
		return err
	}
	if keyChanged {
		d.checkNewKey()
		if err := d.delete(at, m.OldTuple); err != nil {
			return err
		}
		// The delete takes the omitted values from the old key's past, and the update takes them from the delete.
		if err := d.omit(omitted, false); err != nil {
			return err
		}
	}
	if err := d.out.Add(state.Update, at, d.values); err != nil {
		return err
	}
	return d.omit(omitted, keyChanged)
}

// omit notes that the last entry lacks the values of these columns.
func (d *decoder) omit(columns []int, keyChanged bool) error {
	for _, column := range columns {
		if err := d.out.Omit(column, keyChanged); err != nil {
			return err
		}
	}
	return nil
}
