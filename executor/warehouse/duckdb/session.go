package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/engine"
	"github.com/chronoform/chronoform/internal/sqllog"
	"github.com/chronoform/chronoform/state"
)

var statementLog = sqllog.Target{Name: "duckdb"}

type session struct{ conn *sql.Conn }

func (s *session) Close() error { return s.conn.Close() }

// Exec reads the count from the result, since the driver reports none for CREATE TABLE AS.
func (s *session) Exec(ctx context.Context, statement string) (count int64, err error) {
	err = s.Query(ctx, statement, func(rows *sql.Rows) error {
		if columns, err := rows.Columns(); err != nil || !slices.Equal(columns, []string{"Count"}) {
			return err
		}
		return rows.Scan(&count)
	})
	return count, err
}

func (s *session) Query(ctx context.Context, query string, scan func(*sql.Rows) error) (err error) {
	started := time.Now()
	defer func() { statementLog.Write(ctx, query, started, "", err) }()
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return errorOf(ctx, err)
	}
	defer rows.Close() //nolint:errcheck // Err reports what matters.
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return errorOf(ctx, rows.Err())
}

func (s *session) Relations(ctx context.Context, schemas []string) (state.Catalog, error) {
	query := fmt.Sprintf(`SELECT schema_name, table_name, column_name, data_type FROM duckdb_columns()
WHERE database_name = '%s' AND lower(schema_name) IN (%s) ORDER BY column_index`,
		engine.Catalog, warehouse.TextList(sqlDialect, schemas))
	return warehouse.ReadCatalog(ctx, s, query, strings.ToLower)
}

func (s *session) Commit(ctx context.Context, definitions []string, write func() error) error {
	// Once begun, a transaction ends for certain, and a commit is never cut short.
	uncancellable := context.WithoutCancel(ctx)
	if _, err := s.Exec(uncancellable, "BEGIN"); err != nil {
		return err
	}
	err := s.execAll(ctx, definitions)
	if err == nil {
		err = write()
	}
	if err != nil {
		_, _ = s.Exec(uncancellable, "ROLLBACK") // If this fails, closing the connection rolls back.
		return err
	}
	_, err = s.Exec(uncancellable, "COMMIT")
	return err
}

func (s *session) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if _, err := s.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Load(
	ctx context.Context, table state.Relation, columns []expr.Column, rows warehouse.LocalRows,
) (int64, error) {
	name := state.Layout{Dialect: sqlDialect}.Quote(table)
	return s.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s)\n%s", name, warehouse.ColumnList(sqlDialect, columns), rows))
}

func errorOf(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return plain(err)
}

// ErrMemory ends the error of a statement or a commit that needs more memory than it may have.
//
//nolint:staticcheck // It follows a sentence, so it starts with a capital.
var ErrMemory = errors.New("To give it more, raise memory_limit in the warehouse block; " +
	"or leave very long values out with exclude_columns")

// plain drops the excerpt of generated SQL from an error, which tells users nothing.
func plain(err error) error {
	if err == nil {
		return nil
	}
	if cause, _, found := strings.Cut(err.Error(), "\n\nPossible solutions:"); found {
		return fmt.Errorf("%s. %w", cause, ErrMemory)
	}
	if message, _, found := strings.Cut(err.Error(), "\n\nLINE "); found {
		return errors.New(strings.TrimSpace(message))
	}
	return err
}
