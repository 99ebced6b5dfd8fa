package state

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
)

// Lock is the right to write a warehouse that several machines can reach. It is one row, so taking it is one update.
type Lock struct {
	// ID is empty while nobody holds it.
	ID, Holder        string
	Acquired, Expires time.Time
	// Expired is by the server's clock.
	Expired bool
}

// LockTable is where the lock is. It is made before the rest of the state.
func (l Layout) LockTable() Relation { return l.record("apply_lock") }

// LockDefinitions returns the DDL that creates a free lock. It is safe to repeat.
func (l Layout) LockDefinitions(hasSchema bool) (statements []string) {
	d := l.Dialect
	none, never := d.Cast("''", datatype.Of(text)), d.Cast("NULL", datatype.Of(timestamp))
	if !hasSchema {
		statements = []string{"CREATE SCHEMA IF NOT EXISTS " + d.Ident(l.LockTable().Schema)}
	}
	freeLock := fmt.Sprintf("SELECT %s AS id, %s AS holder, %s AS acquired_at, %s AS expires_at",
		none, none, never, never)
	return append(statements, "CREATE TABLE IF NOT EXISTS "+l.Quote(l.LockTable())+dialect.AsQuery(d)+" "+freeLock)
}

// ReadLock returns the lock as it stands.
func (s Store) ReadLock(ctx context.Context) (lock Lock, err error) {
	query := fmt.Sprintf("SELECT id, holder, acquired_at, expires_at, COALESCE(expires_at < %s, TRUE) FROM %s",
		s.Layout.Dialect.Now(), s.Layout.Quote(s.Layout.LockTable()))
	rows := 0
	err = s.Conn.Query(ctx, query, func(r *sql.Rows) error {
		rows++
		return r.Scan(&lock.ID, &lock.Holder, optionalTime{&lock.Acquired}, optionalTime{&lock.Expires}, &lock.Expired)
	})
	if err == nil && rows != 1 {
		err = fmt.Errorf("%s has %d rows instead of one; drop it while no apply runs", s.Layout.LockTable(), rows)
	}
	return lock, err
}

// TakeLock gives the lock to another, if it is still with the one that was seen. An empty id frees it.
func (s Store) TakeLock(ctx context.Context, seen string, wanted Lock, lease time.Duration) (taken bool, err error) {
	return s.takeLockWhere(ctx, "id = "+s.text(seen), wanted, lease)
}

func (s Store) takeLockWhere(ctx context.Context, condition string, wanted Lock, lease time.Duration) (bool, error) {
	l := s.Layout
	update := fmt.Sprintf("UPDATE %s SET id = %s, holder = %s, acquired_at = %s, expires_at = %s WHERE %s",
		l.Quote(l.LockTable()), s.text(wanted.ID), s.text(wanted.Holder), l.Dialect.Now(), l.after(lease), condition)
	rows, err := s.Conn.Exec(ctx, update)
	return rows == 1, err
}

// awaitedMark ends the holder of a lock that another process has asked for.
const awaitedMark = ", awaited by another command"

// IsAwaited reports whether another process has asked for the next turn.
func (l Lock) IsAwaited() bool { return strings.HasSuffix(l.Holder, awaitedMark) }

// AwaitLock asks the holder with this id for the next turn.
func (s Store) AwaitLock(ctx context.Context, id string) error {
	update := fmt.Sprintf("UPDATE %s SET holder = holder || %s WHERE id = %s AND holder NOT LIKE %s",
		s.Layout.Quote(s.Layout.LockTable()), s.text(awaitedMark), s.text(id), s.text("%"+awaitedMark))
	_, err := s.Conn.Exec(ctx, update)
	return err
}

// YieldLock frees the lock with this id. If it is awaited, ResumeLock cannot take it until the grace is over or another
// process has had it.
func (s Store) YieldLock(ctx context.Context, id string, grace time.Duration) error {
	l := s.Layout
	expires := fmt.Sprintf("CASE WHEN holder LIKE %s THEN %s ELSE %s END",
		s.text("%"+awaitedMark), l.after(grace), l.Dialect.Now())
	update := fmt.Sprintf("UPDATE %s SET id = '', holder = '', expires_at = %s WHERE id = %s",
		l.Quote(l.LockTable()), expires, s.text(id))
	_, err := s.Conn.Exec(ctx, update)
	return err
}

// ResumeLock is TakeLock for a lock that is free, and not kept for a process that has asked for it.
// The condition, in SQL, must hold too.
func (s Store) ResumeLock(ctx context.Context, condition string, wanted Lock, lease time.Duration) (bool, error) {
	isFree := "id = '' AND COALESCE(expires_at <= " + s.Layout.Dialect.Now() + ", TRUE) AND " + condition
	return s.takeLockWhere(ctx, isFree, wanted, lease)
}

// RenewLock writes the statement that extends a lease. It changes no row if the lock was lost.
func (l Layout) RenewLock(id string, lease time.Duration) string {
	return fmt.Sprintf("UPDATE %s SET expires_at = %s WHERE id = %s",
		l.Quote(l.LockTable()), l.after(lease), l.Dialect.Text(id))
}

func (l Layout) after(d time.Duration) string {
	return fmt.Sprintf("%s + INTERVAL '%d milliseconds'", l.Dialect.Now(), d.Milliseconds())
}
