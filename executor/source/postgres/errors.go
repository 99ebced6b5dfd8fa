package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/internal/pgurl"
	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/source/internal/transient"
)

// The SQLSTATE codes that are acted on.
const (
	invalidBytes         = "22021"
	untranslatable       = "22P05"
	serializationFailure = "40001"
	deadlock             = "40P01"
	undefinedObject      = "42704"
	tooManySlots         = "53400"
	objectInUse          = "55006"
	lockTimedOut         = "55P03"
	queryCanceled        = "57014"
	adminShutdown        = "57P01"
	crashShutdown        = "57P02"
	cannotConnectNow     = "57P03"
)

func hasCode(err error, codes ...string) bool { return slices.Contains(codes, pgurl.Code(err)) }

// isTransient is true for a cut connection, a deadlock, and a server that is stopping or starting.
func isTransient(err error) bool {
	return transient.WasCut(err) ||
		hasCode(err, deadlock, serializationFailure, adminShutdown, crashShutdown, cannotConnectNow)
}

// withRetries is for an attempt that starts its work anew each time.
func withRetries(ctx context.Context, attempt func() error) error {
	return transient.Retry(ctx, isTransient, attempt)
}

// onceSlotIsFree repeats what needs a slot while another process holds it. A server takes a moment
// to notice that a reader has gone.
func onceSlotIsFree(ctx context.Context, attempt func() error) error {
	const (
		timeout = 30 * time.Second
		pause   = 20 * time.Millisecond
	)
	deadline := time.Now().Add(timeout)
	for {
		err := attempt()
		if !hasCode(err, objectInUse) || ctx.Err() != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w. If that is what a cut connection has left, apply again after wal_sender_timeout; "+
				"else stop the other reader", err)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// blockersQuery describes the oldest transactions that write or hold a table exclusively. It names no statement, which
// could hold data. A role sees the start of a transaction only in its own sessions.
const blockersQuery = `SELECT array(SELECT description FROM (
  SELECT age(transaction), format(
    'the prepared transaction %L in the database %I, which COMMIT PREPARED or ROLLBACK PREPARED ends', gid, database)
  FROM pg_prepared_xacts
  UNION ALL
  SELECT age(backend_xid), format(
    'the transaction of %I with the process id %s%s',
    coalesce(usename, 'the server'), pid, ', open since ' || date_trunc('second', xact_start))
  FROM pg_stat_activity a
  WHERE backend_xid IS NOT NULL
    OR EXISTS (SELECT FROM pg_locks l WHERE l.pid = a.pid AND l.granted AND l.mode = 'AccessExclusiveLock')
) AS blockers (age, description) ORDER BY age DESC NULLS LAST LIMIT 3)`

// explainWait adds to the error of a lock timeout what was waited for, and how to go on. Other errors stay as they are.
func (s *Source) explainWait(ctx context.Context, err error) error {
	if !hasCode(err, lockTimedOut) {
		return err
	}
	var blockers []string
	if err := s.queryRow(ctx, blockersQuery).Scan(&blockers); err != nil || len(blockers) == 0 {
		blockers = []string{"a transaction that has ended since"}
	}
	return fmt.Errorf("%w. It has waited for %s. Apply again once that has ended, "+
		"or wait longer with lock_timeout in url, as in lock_timeout=1h", err, strings.Join(blockers, ", or for "))
}

// explainUndecodable adds the remedy to the error of a change that the server itself cannot decode. Other errors stay
// as they are.
func (o *observation) explainUndecodable(err error) error {
	if !hasCode(err, undefinedObject) {
		return err
	}
	return fmt.Errorf("%w. The slot cannot get past this change. Fix the cause, and drop the slot:%s"+
		"Then apply with -resync %s", err, dropSlotSQL(o.last.Slot), o.block.Address())
}
