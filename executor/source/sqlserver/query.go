package sqlserver

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/chronoform/chronoform/internal/sqllog"
)

// querier is a pool or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

var statementLog = sqllog.Target{Name: "source sqlserver", Syntax: sqllog.TSQL, Code: errorCode}

func errorCode(err error) string {
	if refused, ok := refusal(err); ok {
		return fmt.Sprint(refused.Number)
	}
	return ""
}

// each visits a query's rows.
func each(ctx context.Context, q querier, query string, visit func(*sql.Rows) error, args ...any) error {
	started := time.Now()
	rows, err := q.QueryContext(ctx, query, args...)
	if err == nil {
		err = visitAll(rows, visit)
	}
	statementLog.Write(ctx, query, started, "", err)
	if hasNumber(err, lockTimedOut) {
		return fmt.Errorf("%w; another session has held a lock for a minute, and sys.dm_tran_locks tells which. "+
			"Apply again once it has ended", err)
	}
	return err
}

func visitAll(rows *sql.Rows, visit func(*sql.Rows) error) (err error) {
	for err == nil && rows.Next() {
		err = visit(rows)
	}
	return cmp.Or(err, rows.Err(), rows.Close())
}

// collect scans each row into the fields of a new T.
func collect[T any](ctx context.Context, q querier, query string, fields func(*T) []any, args ...any) ([]T, error) {
	var list []T
	err := each(ctx, q, query, func(rows *sql.Rows) error {
		var item T
		err := rows.Scan(fields(&item)...)
		list = append(list, item)
		return err
	}, args...)
	return list, err
}

// scanRow scans a query's row. If there is none, the fields stay as they are.
func scanRow(ctx context.Context, q querier, query string, fields []any, args ...any) error {
	return each(ctx, q, query, func(rows *sql.Rows) error { return rows.Scan(fields...) }, args...)
}

func ident(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

func literal(text string) string { return "N'" + strings.ReplaceAll(text, "'", "''") + "'" }

func identList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = ident(name)
	}
	return strings.Join(quoted, ", ")
}
