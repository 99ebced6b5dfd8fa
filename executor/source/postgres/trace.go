package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/chronoform/chronoform/executor/internal/pgurl"
	"github.com/chronoform/chronoform/internal/sqllog"
)

var statementLog = sqllog.Target{Name: "source postgres", Code: pgurl.Code}

// startLogging returns the function that logs a statement once it has ended. The id is that of the server's process.
func startLogging(ctx context.Context, conn *pgconn.PgConn, statement string) (logEnd func(error)) {
	started := time.Now()
	return func(err error) { statementLog.Write(ctx, statement, started, fmt.Sprint(conn.PID()), err) }
}

// tracer implements pgx.QueryTracer. It does not see what is sent past pgx: a COPY, and the commands of replication.
type tracer struct{}

func (tracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	return context.WithValue(ctx, tracer{}, startLogging(ctx, conn.PgConn(), data.SQL))
}

func (tracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	logEnd := ctx.Value(tracer{}).(func(error))
	logEnd(data.Err)
}
