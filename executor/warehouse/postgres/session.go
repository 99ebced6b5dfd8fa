package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/chronoform/chronoform/executor/internal/pgurl"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/internal/remote"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqllog"
	"github.com/chronoform/chronoform/state"
)

type session struct {
	remote.Conn
	*Warehouse
}

func (w *Warehouse) session() *session { return &session{Conn: connect(w.db), Warehouse: w} }

var statementLog = sqllog.Target{Name: "warehouse postgres", Code: pgurl.Code}

func connect(db *sql.DB) remote.Conn {
	return remote.Conn{DB: db, Explain: explain, Identify: identify, Log: statementLog, Joins: true}
}

// identify tells the server's process, as its own log does.
func identify(ctx context.Context, conn *sql.Conn) (context.Context, func() string) {
	var pid uint32
	_ = conn.Raw(func(c any) error { // If this fails, so does the statement.
		pid = c.(*stdlib.Conn).Conn().PgConn().PID()
		return nil
	})
	return ctx, func() string { return fmt.Sprint(pid) }
}

func (s *session) Close() error {
	if s.Used() {
		if _, err := s.Exec(context.Background(), "DISCARD TEMP; "+sqlDialect.Seek(false)[0]); err != nil {
			s.Discard()
		}
	}
	return s.Conn.Close()
}

func (s *session) Relations(ctx context.Context, schemas []string) (state.Catalog, error) {
	query := `SELECT n.nspname, c.relname, coalesce(a.attname, ''), coalesce(format_type(a.atttypid, a.atttypmod), '')
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname IN (` + warehouse.TextList(sqlDialect, schemas) + `)
ORDER BY a.attnum`
	return warehouse.ReadCatalog(ctx, s, query, func(name string) string { return name })
}

// Commit sends the check of the lock and the COMMIT as one message, so no pause can come between.
func (s *session) Commit(ctx context.Context, definitions []string, write func() error) error {
	work := func() error {
		if err := s.define(ctx, definitions); err != nil {
			return err
		}
		return write()
	}
	commit := func(ctx context.Context) error {
		// The empty piece of the process id keeps the server from calling cf_fail while it plans the statement.
		fail := "cf_fail(" + sqlDialect.Text(remote.ErrLost.Error()) + " || left(pg_backend_pid()::text, 0))"
		check := "SELECT " + fail + " WHERE NOT EXISTS (SELECT FROM " + s.lease.Held() + " FOR SHARE)"
		_, err := s.Exec(ctx, check+"; COMMIT")
		return warehouse.Final(err)
	}
	return s.retryWhileBlocked(ctx, func() error { return s.Transact(ctx, work, commit) })
}

// raw sends a statement through the driver's own connection, for what database/sql cannot do.
func (s *session) raw(ctx context.Context, statement string, use func(*pgconn.PgConn) error) error {
	return s.Send(ctx, statement, func(_ context.Context, conn *sql.Conn) error {
		return conn.Raw(func(c any) error { return use(c.(*stdlib.Conn).Conn().PgConn()) })
	})
}

func (s *session) Load(
	ctx context.Context, table state.Relation, columns []expr.Column, rows warehouse.LocalRows,
) (loaded int64, err error) {
	statement := fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT csv)",
		s.lease.Layout.Quote(table), warehouse.ColumnList(sqlDialect, columns))
	export := remote.Export{
		Columns:   columns,
		Rows:      rows,
		Options:   "FORMAT csv, HEADER false, FORCE_QUOTE *",
		HexPrefix: `\x`,
	}
	err = s.exporter.Write(ctx, export, func(paths []string) error {
		for _, path := range paths {
			count, err := s.copyFile(ctx, statement, path)
			loaded += count
			if err != nil {
				return err
			}
		}
		return nil
	})
	return loaded, err
}

// copyFile runs a COPY FROM STDIN on a file, and returns the number of rows.
func (s *session) copyFile(ctx context.Context, statement, path string) (count int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	count, err = s.copyFrom(ctx, statement, file)
	return count, errors.Join(err, file.Close())
}
