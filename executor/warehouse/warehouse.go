// Package warehouse is what the executor needs of a warehouse: connections, transactions,
// bulk load and the catalog. All other differences are in planner/dialect.
//
// It may import the planner's dialect and inspect, state and hclspec, but none of its implementations.
package warehouse

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/state"
)

// Access is what a warehouse is opened for.
type Access int

const (
	// Read writes nothing. A warehouse that does not exist yet looks empty.
	Read Access = iota
	// Write holds the lock until Close.
	Write
)

// ErrLocked means that another process holds the warehouse. Trying again later may succeed.
var ErrLocked = errors.New("the warehouse is locked")

// LockedError is ErrLocked with what is known of the holder. A reader gets it only while a writer has a DuckDB file.
type LockedError struct {
	// Cause names the holder and the remedy.
	Cause string
	// InRound means that the holder is apply -watch, which lets a waiting command in once its round has ended.
	InRound bool
}

func (e *LockedError) Error() string { return ErrLocked.Error() + ": " + e.Cause }

// Is makes it match ErrLocked.
func (*LockedError) Is(target error) bool { return target == ErrLocked }

// ErrAbsent means that there is no warehouse to lock yet.
var ErrAbsent = errors.New("the warehouse does not exist")

// ErrTransient marks an error that may pass, after which nothing was committed.
var ErrTransient = errors.New("transient")

// ErrDenied marks an error that a role with more rights would not get.
var ErrDenied = errors.New("permission denied")

type denied struct{ error }

func (denied) Is(target error) bool { return target == ErrDenied }

// Denied marks an error with ErrDenied.
func Denied(err error) error { return denied{err} }

type transient struct{ error }

func (transient) Is(target error) bool { return target == ErrTransient }

// Transient marks an error with ErrTransient.
func Transient(err error) error { return transient{err} }

// Final takes the mark off the error of a commit, which may have taken effect.
func Final(err error) error {
	if errors.Is(err, ErrTransient) {
		return fmt.Errorf("%s; the next apply shows whether this was committed", err.Error())
	}
	return err
}

// Options tell how to open a warehouse on a server.
type Options struct {
	Access Access
	// Create lets Write make a warehouse that does not exist. Else that is ErrAbsent.
	Create bool
	// Prefix is the schema_prefix: each environment has its own lock.
	Prefix string
	// Holder names this process in the lock. Lease is zero for the warehouse's default.
	Holder string
	Lease  time.Duration
	// Scratch returns a directory for files on their way to the server.
	Scratch func() string
	// InRounds means that this process takes the lock again and again, and leaves each next turn to any that waits.
	InRounds bool
	// NoWait means that this process does not wait for the end of such a round.
	NoWait bool
}

// Yielder is a warehouse that can stay connected without its lock. It must have been opened InRounds.
type Yielder interface {
	// Yield frees the lock.
	Yield() error
	// Resume takes it again. It fails with ErrLocked if another process has it, or has asked for it.
	Resume(ctx context.Context) error
}

// Pauser is a warehouse on which a reader, with no right to write, can keep apply -watch from starting a round.
type Pauser interface {
	// Pause returns once the round under way has ended. The pause lasts until resume is called.
	Pause(ctx context.Context) (resume func(), err error)
}

type tagKey struct{}

// WithTag names the work that statements belong to, for a warehouse that records that.
func WithTag(ctx context.Context, tag string) context.Context {
	return context.WithValue(ctx, tagKey{}, tag)
}

// TagOf returns the tag, after the product's name.
func TagOf(ctx context.Context) string {
	tag, _ := ctx.Value(tagKey{}).(string)
	return strings.TrimSpace("chronoform " + tag)
}

// ColumnList writes the columns' names.
func ColumnList(d dialect.Dialect, columns []expr.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = d.Ident(column.Name)
	}
	return strings.Join(names, ", ")
}

// Warehouse is an open warehouse. It is safe for concurrent use.
type Warehouse interface {
	Dialect() dialect.Dialect
	// Location tells this warehouse from its copies. It has no secret.
	Location() string
	// ForceUnlock frees the lock with this id.
	ForceUnlock(ctx context.Context, id string) error
	// Session opens a connection of its own, whose time zone is UTC.
	Session(ctx context.Context) (Session, error)
	Close() error
}

// Session is one connection. No other session can read its temporary tables while it is open.
type Session interface {
	state.Conn
	// Relations lists the tables and views in the schemas.
	Relations(ctx context.Context, schemas []string) (state.Catalog, error)
	// Commit runs the DDL, then write in one transaction, which an error rolls back. Where DDL is
	// transactional it joins that transaction. Elsewhere it would end it, so write must run none.
	// Neither takes effect unless the lock is still held.
	Commit(ctx context.Context, definitions []string, write func() error) error
	// Load appends rows to a table, within the transaction, and returns their number.
	Load(ctx context.Context, table state.Relation, columns []expr.Column, rows LocalRows) (int64, error)
	// Browse runs a user's query, which can change nothing and read no file.
	Browse(ctx context.Context, query inspect.Query, result Result) error
	Close() error
}

// Hinter is a Session that can save the round trips of statements that only help later ones to a good plan.
type Hinter interface {
	// Hint may send the statement only with the next one, which then gets its error.
	Hint(ctx context.Context, statement string) error
}

// LocalRows is a SELECT in DuckDB's dialect over files on this machine. DuckDB runs it in place;
// a remote warehouse runs it in an embedded DuckDB and uploads the result.
type LocalRows string

// Result receives a query's columns, and then each row with its values as text.
type Result interface {
	Header(columns []expr.Column) error
	// Row must not keep the slice.
	Row(values []sql.NullString) error
}
