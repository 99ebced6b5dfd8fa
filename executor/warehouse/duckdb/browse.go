package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/inspect"
	"github.com/chronoform/chronoform/state"
)

func (s *session) Browse(ctx context.Context, query inspect.Query, result warehouse.Result) error {
	statements := []string{"SET enable_external_access = false"}
	for _, view := range query.Views {
		name := sqlDialect.Ident(view.Name)
		statements = append(statements, "CREATE OR REPLACE TEMPORARY VIEW "+name+" AS "+view.Query)
	}
	if err := s.execAll(ctx, statements); err != nil {
		return err
	}
	// query() takes one SELECT and nothing else.
	relation := "query(" + sqlDialect.Text(query.SQL) + ")"
	described, err := Describe(ctx, s, relation)
	if err != nil {
		return explainQuery(err, query)
	}
	return s.relay(ctx, relation, described, result)
}

// relay passes the rows of a relation to the result, as text.
func (s *session) relay(ctx context.Context, relation string, described []Column, result warehouse.Result) error {
	columns := make([]expr.Column, len(described))
	texts := make([]string, len(described))
	values := make([]sql.NullString, len(described))
	targets := make([]any, len(described))
	for i, column := range described {
		columns[i] = expr.Column{Name: column.Name, Type: column.Type, Nullable: true}
		targets[i] = &values[i]
		byPosition := fmt.Sprintf("#%d", i+1)
		if column.Type.Kind == datatype.Text { // It may be of a type that only DuckDB has.
			texts[i] = "CAST(" + byPosition + " AS VARCHAR)"
		} else {
			texts[i] = sqlDialect.ToText(byPosition, column.Type)
		}
	}
	// The header waits for the first row, so that a failed query prints nothing.
	sendHeader := sync.OnceValue(func() error { return result.Header(columns) })
	err := s.Query(ctx, "SELECT "+strings.Join(texts, ", ")+" FROM "+relation, func(rows *sql.Rows) error {
		if err := errors.Join(sendHeader(), rows.Scan(targets...)); err != nil {
			return err
		}
		return result.Row(values)
	})
	if err != nil {
		return err
	}
	return sendHeader()
}

var unknownTable = regexp.MustCompile(`Table with name (.*?) does not exist`)

func explainQuery(err error, query inspect.Query) error {
	if strings.Contains(err.Error(), "Expected a single SELECT") {
		return errors.New("query only reads: give it one SELECT statement")
	}
	// DuckDB would suggest a log or a timeline for a bare name.
	match := unknownTable.FindStringSubmatch(err.Error())
	if match != nil && !strings.Contains(query.SQL, "."+match[1]) {
		return fmt.Errorf("there is no table %s.%s", match[1], diag.Suggest(match[1], query.Tables))
	}
	return err
}

// Column is a column of a DuckDB relation.
type Column struct {
	Name string
	// Native is DuckDB's name of its type. Type holds all its values; failing that, it is text.
	Native string
	Type   datatype.Type
}

// Describe returns the columns of a relation, on a DuckDB connection.
func Describe(ctx context.Context, conn state.Conn, relation string) (columns []Column, err error) {
	query := "SELECT column_name, column_type FROM (DESCRIBE SELECT * FROM " + relation + ")"
	err = conn.Query(ctx, query, func(rows *sql.Rows) error {
		var c Column
		err := rows.Scan(&c.Name, &c.Native)
		c.Type = typeOf(c.Native)
		columns = append(columns, c)
		return err
	})
	return columns, err
}

func typeOf(native string) datatype.Type {
	switch native {
	case "TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", "UINTEGER":
		return datatype.Of(datatype.Bigint)
	case "UBIGINT":
		return datatype.DecimalOf(20, 0)
	case "HUGEINT": // Only sum() gives this type; no file has it.
		return datatype.DecimalOf(datatype.MaxPrecision, 0)
	case "FLOAT":
		return datatype.Of(datatype.Double)
	case "BLOB":
		return datatype.Of(datatype.Binary)
	case "TIMESTAMP_S", "TIMESTAMP_MS":
		return datatype.Of(datatype.Timestamp)
	case "TIMESTAMP WITH TIME ZONE":
		return datatype.Of(datatype.TimestampTZ)
	case `"NULL"`:
		return datatype.Of(datatype.Null)
	}
	if t, err := datatype.Parse(native); err == nil {
		return t
	}
	return datatype.Of(datatype.Text)
}
