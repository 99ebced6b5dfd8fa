package postgres

import (
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/chronoform/chronoform/executor/source/internal/servertime"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// stream is the receiver that dates a slot's transactions, and hands their changes to the decoders.
type stream struct {
	// marker is the content of the message whose transaction ends the stream.
	marker string
	// until, if not 0, is the LSN of a snapshot. The stream ends there, before the marker.
	until pglogrepl.LSN
	// decoders has one for each log of each table.
	decoders   map[oid][]*decoder
	text       *transcoder
	partitions partitionTracker
	// lastRelation is the last Relation message.
	lastRelation *pglogrepl.RelationMessage

	// bookmarks holds, in order, the ends of the earlier applies that the stream has yet to pass. A transaction that is
	// read again, for a table that was set aside, gets from them the time that the other tables have for it.
	bookmarks []bookmark
	// now is the server's time after all transactions to be read.
	now    time.Time
	faults servertime.Faults

	// current is the last transaction that has begun.
	current commitStamp
	// at is that transaction's moment. Its time rises strictly, whatever the server's clock did.
	at timeline.Moment
	// replicated means that the transaction was first committed on another server, and has the time of that commit.
	replicated bool
	// hasMarker means that the transaction has the marker.
	hasMarker bool

	// end is where the next apply starts; it is 0 until all is read.
	end pglogrepl.LSN
}

func (st *stream) done() bool { return st.end != 0 }

func (*stream) passed(pglogrepl.LSN) {}

func (st *stream) handle(message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		st.begin(m)
	case *pglogrepl.OriginMessage:
		st.replicated = true
	case *pglogrepl.LogicalDecodingMessage:
		if m.Prefix == markerPrefix && string(m.Content) == st.marker {
			st.hasMarker = true
		}
	case *pglogrepl.CommitMessage:
		st.commit(m)
	case *pglogrepl.RelationMessage:
		return st.describe(m)
	case *pglogrepl.InsertMessage:
		return st.change(m.RelationID, func(d *decoder) error { return d.insert(st.at, m) })
	case *pglogrepl.UpdateMessage:
		return st.change(m.RelationID, func(d *decoder) error { return d.update(st.at, m) })
	case *pglogrepl.DeleteMessage:
		return st.change(m.RelationID, func(d *decoder) error { return d.delete(st.at, m.OldTuple) })
	case *pglogrepl.TruncateMessage:
		st.truncate(m)
	}
	return nil
}

// begin dates a transaction. One that is stamped later than the apply that first reads it has a wrong time, and follows
// the transaction before it by a microsecond.
func (st *stream) begin(m *pglogrepl.BeginMessage) {
	st.current = stampOf(m)
	st.replicated = false
	for len(st.bookmarks) > 0 && st.bookmarks[0].LSN <= m.FinalLSN {
		st.at.Time = st.bookmarks[0].Clock
		st.bookmarks = st.bookmarks[1:]
	}
	if st.until != 0 && m.FinalLSN >= st.until {
		st.end = st.until
		return
	}
	firstReadAt := st.now
	if len(st.bookmarks) > 0 {
		firstReadAt = st.bookmarks[0].Clock
	}
	st.at = timeline.Moment{Time: st.at.Time.Add(time.Microsecond), Position: formatLSN(m.FinalLSN)}
	if stamped := st.current.Time; !stamped.After(firstReadAt.Add(servertime.LargestStep)) {
		st.at.Time = servertime.Latest(st.at.Time, stamped)
	}
}

func (st *stream) commit(m *pglogrepl.CommitMessage) {
	stamped := st.current.Time
	if st.replicated { // It is late by its replication's lag, which is no fault of a clock.
		stamped = servertime.Latest(stamped, st.at.Time)
	}
	st.faults.Note(stamped, st.at.Time)
	if st.hasMarker {
		st.end = m.TransactionEndLSN
	}
}

func (st *stream) describe(m *pglogrepl.RelationMessage) error {
	names := []*string{&m.Namespace, &m.RelationName}
	for _, column := range m.Columns {
		names = append(names, &column.Name)
	}
	if err := st.text.names(names); err != nil {
		return err
	}
	st.lastRelation = m
	st.partitions.describe(m.RelationID)
	for _, d := range st.decoders[m.RelationID] {
		d.describe(m)
	}
	return nil
}

// isNewTo reports whether a decoder's log lacks the transaction under way.
func (st *stream) isNewTo(d *decoder) bool { return st.current.LSN >= d.from }

// change hands an insert, update or delete to each of a table's decoders whose log lacks it.
func (st *stream) change(table oid, logChange func(*decoder) error) error {
	partition := st.partitions.change(table, slices.ContainsFunc(st.decoders[table], st.isNewTo))
	for _, d := range st.decoders[partition] {
		if st.isNewTo(d) {
			d.MarkBlind(state.Blind{Reason: "its changes came under the name of a partitioned table for a time"})
		}
	}
	for _, d := range st.decoders[table] {
		if !st.isNewTo(d) {
			continue
		}
		if partition != 0 {
			d.checkPartition(st.lastRelation)
		}
		if err := d.decode(logChange); err != nil {
			return fmt.Errorf("%s: %w", d.Block.Address(), err)
		}
	}
	return nil
}

func (st *stream) truncate(m *pglogrepl.TruncateMessage) {
	st.partitions.reset()
	for _, table := range m.RelationIDs {
		for _, d := range st.decoders[table] {
			if st.isNewTo(d) {
				d.truncate(st.at)
			}
		}
	}
}
