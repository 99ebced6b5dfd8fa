package snowflake

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"slices"

	"github.com/snowflakedb/gosnowflake"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/internal/remote"
	"github.com/chronoform/chronoform/planner/inspect"
)

var (
	queryStart = regexp.MustCompile(`(?is)^(?:\s|--[^\n]*\n|/\*.*?\*/)*(?:(WITH\s+(RECURSIVE\s+)?)|SELECT\b|\()`)
	// queryToken matches a comment, a string, a name, or the operator that chains statements of any kind.
	queryToken = regexp.MustCompile(`(?s)(?:--|//)[^\r\n]*|/\*.*?\*/` +
		`|'(?:[^'\\]|\\.|'')*'|"[^"]*"|[\pL_][\pL\pN_$]*|\$\$.*?\$\$|->>`)
)

// Browse puts the bare names before the query's own WITH, since a subquery would lose its order.
// Snowflake has no read-only transaction, so the request must be one statement that starts as a query.
func (s *session) Browse(ctx context.Context, query inspect.Query, result warehouse.Result) error {
	start := queryStart.FindStringSubmatch(query.SQL)
	if start == nil || slices.Contains(queryToken.FindAllString(query.SQL, -1), "->>") {
		return errors.New("query only reads: give it one SELECT statement, without ->>")
	}
	views := remote.Views(sqlDialect, query, "")
	text := "WITH " + views + "\n" + query.SQL
	if with, recursive := start[1], start[2]; with != "" {
		text = "WITH " + recursive + views + ",\n" + query.SQL[len(start[0]):]
	}
	// The driver's own rows would pass each decimal through a binary fraction.
	ctx = gosnowflake.WithHigherPrecision(gosnowflake.WithArrowBatches(ctx))
	ctx = gosnowflake.WithArrowBatchesTimestampOption(ctx, gosnowflake.UseOriginalTimestamp)
	return s.Send(ctx, text, func(ctx context.Context, conn *sql.Conn) error {
		return conn.Raw(func(c any) error {
			rows, err := c.(driver.QueryerContext).QueryContext(ctx, text, nil)
			if err != nil {
				return err
			}
			return errors.Join(relay(ctx, rows.(arrowRows), result), rows.Close())
		})
	})
}
