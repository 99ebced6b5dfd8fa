package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/internal/remote"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/inspect"
)

// Browse runs one statement, in a transaction that cannot write and is never committed.
func (s *session) Browse(ctx context.Context, query inspect.Query, result warehouse.Result) error {
	views := remote.Views(sqlDialect, query, "NOT MATERIALIZED ")
	text := fmt.Sprintf("WITH %s\nSELECT * FROM (\n%s\n) AS query", views, strings.TrimRight(query.SQL, "; \t\r\n"))
	if _, err := s.Exec(ctx, "BEGIN READ ONLY; "+sqlDialect.Seek(true)[0]); err != nil {
		return err
	}
	err := s.raw(ctx, text, func(conn *pgconn.PgConn) error {
		return relay(conn.ExecParams(ctx, text, nil, nil, nil, nil), result)
	})
	s.Discard() // The query may have changed settings.
	return err
}

// relay passes the rows to the result, in the text form that all warehouses show. It closes them.
func relay(rows *pgconn.ResultReader, result warehouse.Result) error {
	more := rows.NextRow() // The header waits for the first row, so that a failed query prints nothing.
	columns := make([]expr.Column, len(rows.FieldDescriptions()))
	for i, field := range rows.FieldDescriptions() {
		columns[i] = expr.Column{Name: field.Name, Type: typeOf(field), Nullable: true}
	}
	if !more {
		if _, err := rows.Close(); err != nil {
			return err
		}
	}
	values := make([]sql.NullString, len(columns))
	err := result.Header(columns)
	for more && err == nil {
		for i, value := range rows.Values() {
			values[i] = sql.NullString{String: textForm(string(value), columns[i].Type), Valid: value != nil}
		}
		err = result.Row(values)
		more = rows.NextRow()
	}
	_, closeErr := rows.Close()
	return errors.Join(err, closeErr)
}

var kinds = map[uint32]datatype.Kind{
	pgtype.BoolOID:        datatype.Boolean,
	pgtype.Int2OID:        datatype.Bigint,
	pgtype.Int4OID:        datatype.Bigint,
	pgtype.Int8OID:        datatype.Bigint,
	pgtype.Float4OID:      datatype.Double,
	pgtype.Float8OID:      datatype.Double,
	pgtype.ByteaOID:       datatype.Binary,
	pgtype.UUIDOID:        datatype.UUID,
	pgtype.JSONOID:        datatype.JSON,
	pgtype.JSONBOID:       datatype.JSON,
	pgtype.DateOID:        datatype.Date,
	pgtype.TimeOID:        datatype.Time,
	pgtype.TimestampOID:   datatype.Timestamp,
	pgtype.TimestamptzOID: datatype.TimestampTZ,
}

func typeOf(field pgconn.FieldDescription) datatype.Type {
	const header = 4
	switch kind, hasKind := kinds[field.DataTypeOID]; {
	case hasKind:
		return datatype.Of(kind)
	case field.DataTypeOID != pgtype.NumericOID:
		return datatype.Of(datatype.Text)
	case field.TypeModifier < header: // A computed number is shown with the digits that it has.
		return datatype.DecimalOf(datatype.MaxPrecision, 0)
	}
	bits := int(field.TypeModifier - header)
	precision := bits >> 16
	scale := bits & 0xff
	return datatype.DecimalOf(precision-scale, scale)
}

func textForm(text string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Boolean:
		return map[string]string{"t": "true", "f": "false"}[text]
	case datatype.Double:
		return remote.FormatDouble(text)
	case datatype.Binary:
		return "0x" + strings.ToUpper(strings.TrimPrefix(text, `\x`))
	}
	return text
}
