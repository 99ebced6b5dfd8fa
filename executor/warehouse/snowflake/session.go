package snowflake

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/snowflakedb/gosnowflake"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/internal/remote"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// stage is temporary, so what a failed load leaves there ends with its connection.
func (w *Warehouse) stage() string { return w.stateSchema() + ".cf_uploads" }

func (w *Warehouse) stateSchema() string { return sqlDialect.Ident(w.lease.Layout.LockTable().Schema) }

// useStateSchema selects the schema that temporary tables are in. Each CREATE SCHEMA selects its own.
func (w *Warehouse) useStateSchema() string { return "USE SCHEMA " + w.stateSchema() }

type session struct {
	*remote.Conn
	*Warehouse
	// isSetUp means that its connection is known to have its schema and its stage.
	isSetUp bool
}

func (s *session) Close() error { return s.Conn.Close() }

// setUp gives a new connection the schema that temporary tables need, and a writer's its stage.
func (s *session) setUp(ctx context.Context) error {
	if s.isSetUp {
		return nil
	}
	var id any // The driver's connection identifies itself across the sessions that use it.
	err := s.Use(ctx, func(_ context.Context, conn *sql.Conn) error {
		return conn.Raw(func(c any) error {
			id = c
			return nil
		})
	})
	if err != nil {
		return err
	}
	if _, isReady := s.ready.Load(id); !isReady {
		statements := []string{s.useStateSchema()}
		if s.writes {
			statements = append(statements, "CREATE OR REPLACE TEMPORARY STAGE "+s.stage())
		}
		if err := s.batch(ctx, statements); err != nil {
			return err
		}
		s.ready.Store(id, true)
	}
	s.isSetUp = true
	return nil
}

func (s *session) Exec(ctx context.Context, statement string) (int64, error) {
	if err := s.setUp(ctx); err != nil {
		return 0, err
	}
	return s.Conn.Exec(ctx, statement)
}

// batch sends statements as one request. It stops at the first that fails.
func (s *session) batch(ctx context.Context, statements []string) error {
	var err error
	if len(statements) > 1 {
		ctx, err = gosnowflake.WithMultiStatement(ctx, len(statements))
	}
	if err == nil {
		_, err = s.Conn.Exec(ctx, strings.Join(statements, ";\n"))
	}
	return err
}

func (s *session) Relations(ctx context.Context, schemas []string) (state.Catalog, error) {
	query := `SELECT table_schema, table_name, column_name,
  CASE data_type
    WHEN 'NUMBER' THEN 'decimal(' || numeric_precision || ',' || numeric_scale || ')'
    WHEN 'FLOAT' THEN 'double'
    ELSE data_type
  END
FROM information_schema.columns WHERE table_schema IN (` + strings.ToUpper(warehouse.TextList(sqlDialect, schemas)) + `)
ORDER BY ordinal_position`
	return warehouse.ReadCatalog(ctx, s, query, foldName)
}

// foldName returns a stored name as Chronoform writes it. A name that was quoted in another case is another name, so
// it gets quotes.
func foldName(stored string) string {
	lower := strings.ToLower(stored)
	if sqlDialect.Ident(lower) == `"`+strings.ReplaceAll(stored, `"`, `""`)+`"` {
		return lower
	}
	return strconv.Quote(stored)
}

// lostMark is in the error of a batch whose lock was lost.
const lostMark = "chronoform lock lost"

// fenced sends statements in one request that first extends the lease and checks a condition on the lock,
// so no pause of this process can come between.
func (s *session) fenced(ctx context.Context, condition string, statements ...string) error {
	check := fmt.Sprintf("SELECT TO_BOOLEAN(CASE WHEN COUNT(*) = 1 THEN 'true' ELSE '%s' END) FROM %s AND %s",
		lostMark, s.lease.Held(), condition)
	return s.batch(context.WithoutCancel(ctx), append([]string{s.lease.Renewal(), check}, statements...))
}

// Commit also checks that its transaction is still the one that it began: Snowflake aborts one that is
// idle and in another's way, after which a COMMIT would succeed with nothing.
func (s *session) Commit(ctx context.Context, definitions []string, write func() error) error {
	if err := s.setUp(ctx); err != nil {
		return err
	}
	if len(definitions) > 0 {
		if err := s.fenced(ctx, "TRUE", append(slices.Clip(definitions), s.useStateSchema())...); err != nil {
			// The renewal of the lease may have opened a transaction.
			_ = s.batch(context.WithoutCancel(ctx), []string{"ROLLBACK", s.useStateSchema()})
			return err
		}
	}
	var transaction string
	work := func() error {
		err := s.Query(ctx, "SELECT CURRENT_TRANSACTION()", func(r *sql.Rows) error { return r.Scan(&transaction) })
		if err != nil {
			return err
		}
		return write()
	}
	commit := func(ctx context.Context) error {
		return warehouse.Final(s.fenced(ctx, "CURRENT_TRANSACTION() = "+sqlDialect.Text(transaction), "COMMIT"))
	}
	return s.Transact(ctx, work, commit)
}

// Load uploads Parquet files to a folder of their own in the stage, and copies from there.
func (s *session) Load(
	ctx context.Context, table state.Relation, columns []expr.Column, rows warehouse.LocalRows,
) (loaded int64, err error) {
	folder := "@" + s.stage() + "/" + remote.NewID() + "/"
	export := remote.Export{Columns: columns, Rows: rows, Options: "FORMAT parquet"}
	err = s.exporter.Write(ctx, export, func(paths []string) error {
		if len(paths) == 0 {
			return nil
		}
		for _, path := range paths {
			file := sqlDialect.Text("file://" + filepath.ToSlash(path))
			if _, err := s.Exec(ctx, "PUT "+file+" "+folder+" AUTO_COMPRESS = FALSE"); err != nil {
				return err
			}
		}
		return s.Query(ctx, s.copyStatement(table, columns, folder), func(rows *sql.Rows) error {
			count, err := rowsLoaded(rows)
			loaded += count
			return err
		})
	})
	return loaded, err
}

func (s *session) copyStatement(table state.Relation, columns []expr.Column, folder string) string {
	const options = "FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = ()) " +
		"PURGE = TRUE"
	values := make([]string, len(columns))
	for i, column := range columns {
		text := sqlDialect.Cast(fmt.Sprintf(`$1:"c%d"`, i), datatype.Of(datatype.Text))
		if column.Type.Kind == datatype.Binary {
			values[i] = "TO_BINARY(" + text + ", 'HEX')"
		} else {
			values[i] = sqlDialect.Cast(text, column.Type)
		}
	}
	target := s.lease.Layout.Quote(table) + " (" + warehouse.ColumnList(sqlDialect, columns) + ")"
	return fmt.Sprintf("COPY INTO %s FROM (SELECT %s FROM %s)\n%s", target, strings.Join(values, ", "), folder, options)
}

// rowsLoaded reads a row of COPY's result, which has one for each file. The caller compares the sum with what it sent.
func rowsLoaded(rows *sql.Rows) (int64, error) {
	names, err := rows.Columns()
	at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, "rows_loaded") })
	if err != nil || at < 0 {
		return 0, err
	}
	targets := make([]any, len(names))
	for i := range targets {
		targets[i] = new(sql.NullString)
	}
	if err := rows.Scan(targets...); err != nil {
		return 0, err
	}
	return strconv.ParseInt(targets[at].(*sql.NullString).String, 10, 64)
}
