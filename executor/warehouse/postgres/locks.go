package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/internal/retry"
	"github.com/chronoform/chronoform/executor/warehouse"
)

// While DDL waits for its lock, all new readers of the table queue behind it. So it waits briefly, lets them pass, and
// tries again.
const (
	// lockAttempt is just longer than the second after which autovacuum gives way.
	lockAttempt = 1200 * time.Millisecond
	lockPause   = 2 * time.Second
	// defaultDDLTimeout holds unless the URL or the role sets lock_timeout.
	defaultDDLTimeout = time.Minute
)

var errLockTimeout = warehouse.Transient(errors.New("a lock was not granted within lock_timeout"))

// define runs DDL within the transaction. If a lock takes too long, it returns a *blocked.
func (s *session) define(ctx context.Context, definitions []string) error {
	if len(definitions) == 0 {
		return nil
	}
	attempt := min(lockAttempt, s.ddlTimeout)
	if _, err := s.Exec(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d", attempt.Milliseconds())); err != nil {
		return err
	}
	stop, err := s.watch(ctx, attempt/4)
	if err != nil {
		return err
	}
	for _, statement := range slices.Concat(definitions, []string{"SET LOCAL lock_timeout TO DEFAULT"}) {
		if _, err = s.Exec(ctx, statement); err != nil {
			break
		}
	}
	blockers := stop()
	if errors.Is(err, errLockTimeout) {
		return &blocked{by: blockers}
	}
	return err
}

// retryWhileBlocked repeats a transaction while its DDL is blocked, until ddlTimeout has passed.
func (s *session) retryWhileBlocked(ctx context.Context, transaction func() error) error {
	deadline := time.Now().Add(s.ddlTimeout)
	for {
		err := transaction()
		if _, isBlocked := errors.AsType[*blocked](err); !isBlocked || time.Now().After(deadline) {
			return err
		}
		if err := retry.Sleep(ctx, lockPause); err != nil {
			return err
		}
	}
}

// blocked is the error of DDL that others have kept from its lock.
type blocked struct{ by []string }

func (b *blocked) Error() string {
	who := "another session"
	if len(b.by) > 0 {
		who = strings.Join(b.by, " and ")
	}
	return "the table's definition cannot change while it is in use by " + who + ". Have that transaction ended, and " +
		"apply again; or wait longer than a minute, as with lock_timeout=10min in the warehouse's url"
}

// blockersQuery leaves out what the sessions run, which may hold secrets. A role may not see the state of another's.
const blockersQuery = `SELECT CASE WHEN blocker = 0 THEN 'a prepared transaction'
  ELSE format('process %%s (%%s)', blocker, concat_ws(', ', 'role ' || usename, nullif(application_name, ''), state,
    'begun at ' || date_trunc('second', xact_start))) END
FROM unnest(pg_blocking_pids(%d)) AS blocker LEFT JOIN pg_stat_activity ON pid = blocker GROUP BY 1 ORDER BY 1`

// watch asks at intervals whom the session waits for, until it is stopped. Stop returns the last such answer.
func (s *session) watch(ctx context.Context, interval time.Duration) (stop func() []string, err error) {
	var pid int
	err = s.Query(ctx, "SELECT pg_backend_pid()", func(r *sql.Rows) error { return r.Scan(&pid) })
	if err != nil {
		return nil, err
	}
	stopped := make(chan struct{})
	result := make(chan []string)
	go func() {
		var last []string
		for {
			select {
			case <-stopped:
				result <- last
				return
			case <-time.After(interval):
				if now := s.blockersOf(ctx, pid); now != nil {
					last = now
				}
			}
		}
	}()
	return func() []string {
		close(stopped)
		return <-result
	}, nil
}

// blockersOf describes the sessions that a process waits for. It returns nil if the server cannot tell.
func (w *Warehouse) blockersOf(ctx context.Context, pid int) (blockers []string) {
	s := w.session()
	defer s.Conn.Close() //nolint:errcheck // It only reads.

	_ = s.Query(ctx, fmt.Sprintf(blockersQuery, pid), func(r *sql.Rows) error {
		var blocker string
		err := r.Scan(&blocker)
		blockers = append(blockers, blocker)
		return err
	})
	return blockers
}
