package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// This file speaks the replication protocol.

const (
	markerPrefix = "chronoform"
	// statusEvery keeps the server from timing the connection out, and shows when the connection is dead.
	statusEvery = 5 * time.Second
)

// emitMarker commits a message. Once the stream has brought it, it has brought all that committed before.
func (s *Source) emitMarker(ctx context.Context) (string, error) {
	marker := rand.Text()
	if err := s.exec(ctx, "SELECT pg_logical_emit_message(true, $1, $2::text)", markerPrefix, marker); err != nil {
		return "", fmt.Errorf("mark the end of the stream: %w", err)
	}
	return marker, nil
}

// identifySystem keeps its connection for the next call, or for the stream.
func (o *observation) identifySystem(ctx context.Context) (system pglogrepl.IdentifySystemResult, err error) {
	if o.spare != nil {
		if system, err = pglogrepl.IdentifySystem(ctx, o.spare); err == nil {
			return system, nil
		}
		hangUp(o.spare) // It may have been cut while it was idle.
	}
	if o.spare, err = o.connectReplication(ctx); err != nil {
		return system, err
	}
	return pglogrepl.IdentifySystem(ctx, o.spare)
}

// startReplication holds the slot, and has it send the transactions that commit from an LSN on.
func (o *observation) startReplication(ctx context.Context, from pglogrepl.LSN) (conn *pgconn.PgConn, err error) {
	// A replication connection converts no text, so the name must be in the database's encoding.
	const encode = "SELECT convert_to($1, getdatabaseencoding())"
	publication := []byte(ident(o.block.Publication))
	if o.server.Encoding != "UTF8" {
		if err := o.queryRow(ctx, encode, ident(o.block.Publication)).Scan(&publication); err != nil {
			return nil, err
		}
	}
	options := pglogrepl.StartReplicationOptions{
		PluginArgs: []string{
			"proto_version '1'",
			"publication_names " + literal(string(publication)),
			"messages 'true'",
		},
	}
	slot := ident(o.last.Slot)
	start := func() error {
		logEnd := startLogging(ctx, conn, "START_REPLICATION SLOT "+slot+" LOGICAL "+from.String())
		err := pglogrepl.StartReplication(ctx, conn, slot, from, options)
		logEnd(err)
		if err != nil {
			hangUp(conn)
		}
		return err
	}
	if o.spare != nil { // If it fails, a new connection tells why.
		conn = o.spare
		o.spare = nil
		if start() == nil {
			return conn, nil
		}
	}
	err = onceSlotIsFree(ctx, func() (err error) {
		if conn, err = o.connectReplication(ctx); err != nil {
			return err
		}
		return start()
	})
	return conn, err
}

// receiver takes in what a slot sends, until it is done.
type receiver interface {
	// handle takes in one message of pgoutput.
	handle(pglogrepl.Message) error
	// passed tells that all transactions that commit before an LSN have been sent.
	passed(pglogrepl.LSN)
	// done reports whether the receiver wants no more.
	done() bool
}

var errSlotMoved = errors.New("it has moved since the plan; apply again")

// readSlot reads the slot from an LSN on, and leaves it where it is.
func (o *observation) readSlot(ctx context.Context, from pglogrepl.LSN, r receiver) error {
	conn, err := o.startReplication(ctx, from)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	// A slot that is ahead skips forward without an error. It can no longer move now that it is held.
	const query = "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1"
	var confirmed pglogrepl.LSN
	if err := o.queryRow(ctx, query, o.last.Slot).Scan(&confirmed); err != nil {
		return err
	}
	if confirmed > from {
		return errSlotMoved
	}
	// An interrupt closes the socket, which is cheaper than a context for each message.
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Conn().Close() })
	defer stopWatching()
	return receive(conn, confirmed, r)
}

// receive hands the server's messages to the receiver until that is done. Confirmed is where the slot stands.
func receive(conn *pgconn.PgConn, confirmed pglogrepl.LSN, r receiver) error {
	// The server may forget all before any position that it is told, so it is only ever told the slot's own.
	status := pglogrepl.StandbyStatusUpdate{WALWritePosition: confirmed}
	statusDue := true
	for !r.done() {
		if statusDue {
			if err := sendStatus(conn, status); err != nil {
				return err
			}
		}
		message, err := conn.ReceiveMessage(context.Background())
		timedOut := pgconn.Timeout(err)
		if err != nil && !timedOut {
			return err
		}
		statusDue = timedOut
		status.ReplyRequested = timedOut
		switch message := message.(type) {
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return errors.New("the server is shutting down")
		case *pgproto3.CopyData:
			if statusDue, err = dispatch(message.Data, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// sendStatus also makes reading time out once the next status is due.
func sendStatus(conn *pgconn.PgConn, status pglogrepl.StandbyStatusUpdate) error {
	err := pglogrepl.SendStandbyStatusUpdate(context.Background(), conn, status)
	return errors.Join(err, conn.Conn().SetReadDeadline(time.Now().Add(statusEvery)))
}

// dispatch hands a keepalive or a message of pgoutput to the receiver, and tells whether the server asks for a status.
func dispatch(data []byte, r receiver) (statusDue bool, err error) {
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return false, err
		}
		r.passed(keepalive.ServerWALEnd)
		return keepalive.ReplyRequested, nil
	}
	record, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return false, err
	}
	message, err := pglogrepl.Parse(record.WALData)
	if err != nil {
		return false, err
	}
	return false, r.handle(message)
}
