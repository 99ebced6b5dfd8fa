package postgres

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/state"
)

// LoadText implements warehouse.TextLoader.
func (s *session) LoadText(ctx context.Context, table state.Relation, rows warehouse.TextRows) (int64, error) {
	names := make([]string, len(rows.Columns))
	for i, name := range rows.Columns {
		names[i] = sqlDialect.Ident(name)
	}
	statement := fmt.Sprintf("COPY %s (%s) FROM STDIN", s.lease.Layout.Quote(table), strings.Join(names, ", "))
	in, out := io.Pipe()
	var writer sync.WaitGroup
	writer.Go(func() { out.CloseWithError(rows.Write(out)) }) // An error makes the COPY fail.
	defer writer.Wait()
	defer in.Close() //nolint:errcheck // It only stops the writer.
	return s.copyFrom(ctx, statement, in)
}

// copyFrom runs a COPY FROM STDIN, and returns the number of rows.
func (s *session) copyFrom(ctx context.Context, statement string, rows io.Reader) (count int64, err error) {
	err = s.raw(ctx, statement, func(conn *pgconn.PgConn) error {
		tag, err := conn.CopyFrom(ctx, rows, statement)
		count = tag.RowsAffected()
		return err
	})
	return count, err
}
