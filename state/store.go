package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner/dialect"
)

// Conn runs SQL on one connection, within its transaction if it has one.
type Conn interface {
	// Exec runs a statement, and returns how many rows it wrote or deleted.
	Exec(ctx context.Context, statement string) (int64, error)
	// Query calls scan for each row of a query.
	Query(ctx context.Context, query string, scan func(*sql.Rows) error) error
}

// Queuer is a Conn that can save round trips.
type Queuer interface {
	// Queue is Exec without a count. Within a transaction it may send the statement only with the next one, or with the
	// commit, which then gets its error.
	Queue(ctx context.Context, statement string) error
}

// Queue is Queuer.Queue where a connection has that, and else Exec.
func Queue(ctx context.Context, conn Conn, statement string) error {
	if queuer, ok := conn.(Queuer); ok {
		return queuer.Queue(ctx, statement)
	}
	_, err := conn.Exec(ctx, statement)
	return err
}

// Store reads and writes the records of one environment.
type Store struct {
	Conn   Conn
	Layout Layout
}

// SaveTable replaces a table's record.
func (s Store) SaveTable(ctx context.Context, address hclspec.Address, table Table) error {
	return save(ctx, s, tablesTable, address, table, instant(table.CompleteThrough))
}

// SaveDefinition replaces what was applied for a table or a source. The zero Definition deletes it.
func (s Store) SaveDefinition(ctx context.Context, address hclspec.Address, definition Definition) error {
	if definition == (Definition{}) {
		return s.exec(ctx, "record "+address.String(), s.deletion(definitionsTable, address))
	}
	return save(ctx, s, definitionsTable, address, definition)
}

// SaveLog replaces a log's record.
func (s Store) SaveLog(ctx context.Context, address hclspec.Address, log Log) error {
	return save(ctx, s, logsTable, address, log)
}

// SaveCheckpoint replaces a source's record.
func (s Store) SaveCheckpoint(ctx context.Context, address hclspec.Address, checkpoint Checkpoint) error {
	return save(ctx, s, sourcesTable, address, checkpoint)
}

// AddBlind records a blind interval, and how many rows differed at its end.
func (s Store) AddBlind(ctx context.Context, address hclspec.Address, run RunID, blind Blind, differences int64) error {
	from, to := bounds(blind.Span)
	row := []string{s.address(address), number(run), from, to, number(differences), s.text(blind.Reason)}
	return s.exec(ctx, "record a blind interval of "+address.String(), s.insert(blindTable, row))
}

// record is what is stored as JSON, by address.
type record interface {
	Table | Log | Checkpoint | Intent | Definition
}

// save replaces a record. Extra holds the columns that its table has between the address and the record.
func save[R record](
	ctx context.Context, s Store, table recordTable, address hclspec.Address, record R, extra ...string,
) error {
	encoded, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("record %s: %w", address, err)
	}
	row := slices.Concat([]string{s.address(address)}, extra, []string{s.text(string(encoded))})
	return s.exec(ctx, "record "+address.String(), s.deletion(table, address), s.insert(table, row))
}

// Forget deletes all records of a table and its log, but for the history of runs.
func (s Store) Forget(ctx context.Context, address hclspec.Address) error {
	var statements []string
	for _, table := range tableRecords {
		statements = append(statements, s.deletion(table, address))
	}
	return s.exec(ctx, "forget "+address.String(), statements...)
}

func (s Store) exec(ctx context.Context, operation string, statements ...string) error {
	for _, statement := range statements {
		if err := Queue(ctx, s.Conn, statement); err != nil {
			return fmt.Errorf("%s: %w", operation, err)
		}
	}
	return nil
}

func (s Store) name(table recordTable) string { return s.Layout.Quote(s.Layout.record(table.name)) }

func (s Store) deletion(table recordTable, address hclspec.Address) string {
	return "DELETE FROM " + s.name(table) + " WHERE address = " + s.address(address)
}

func (s Store) insert(table recordTable, rows ...[]string) string {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		tuples[i] = "(" + strings.Join(row, ", ") + ")"
	}
	return "INSERT INTO " + s.name(table) + " VALUES " + strings.Join(tuples, ", ")
}

// inserts splits many rows over statements of a size that every warehouse takes.
func (s Store) inserts(table recordTable, rows [][]string) []string {
	var statements []string
	for chunk := range slices.Chunk(rows, 500) {
		statements = append(statements, s.insert(table, chunk...))
	}
	return statements
}

func (s Store) text(value string) string { return s.Layout.Dialect.Text(value) }

func (s Store) address(a hclspec.Address) string { return s.text(a.String()) }

func (s Store) optionalText(value string) string {
	if value == "" {
		return "NULL"
	}
	return s.text(strings.ReplaceAll(value, "\x00", "\uFFFD")) // An error can quote what a warehouse cannot store.
}

func number[N ~int | ~int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func instant(t time.Time) string {
	if t.IsZero() {
		return "NULL"
	}
	return dialect.Timestamp(t)
}

func bounds(span Span) (from, to string) {
	if span.Empty() {
		return "NULL", "NULL"
	}
	return dialect.Timestamp(span.From), dialect.Timestamp(span.To)
}
