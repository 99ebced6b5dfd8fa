package snowflake

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/shopspring/decimal"
	"github.com/snowflakedb/gosnowflake"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/internal/remote"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// arrowRows is the driver's result.
type arrowRows interface {
	driver.RowsColumnTypeDatabaseTypeName
	ColumnTypePrecisionScale(index int) (precision, scale int64, ok bool)
	GetArrowBatches() ([]*gosnowflake.ArrowBatch, error)
}

// relay passes the rows to the result, in the text form that all warehouses show.
func relay(ctx context.Context, rows arrowRows, result warehouse.Result) error {
	var columns []expr.Column
	var scales []int32
	for i, name := range rows.Columns() {
		if name == strings.ToUpper(name) { // The other warehouses show an unquoted name in lower case.
			name = strings.ToLower(name)
		}
		precision, scale, _ := rows.ColumnTypePrecisionScale(i)
		if rows.ColumnTypeDatabaseTypeName(i) == "TIME" { // The driver tells its scale as a precision.
			scale = precision
		}
		columns = append(columns, expr.Column{Name: name, Type: typeOf(rows, i), Nullable: true})
		scales = append(scales, int32(scale))
	}
	if err := result.Header(columns); err != nil {
		return err
	}
	batches, err := rows.GetArrowBatches()
	if err != nil {
		return err
	}
	for _, batch := range batches {
		records, err := batch.WithContext(ctx).Fetch()
		if err != nil {
			return err
		}
		for _, record := range *records {
			p := page{batch: batch, record: record, columns: columns, scales: scales}
			if err := p.relay(result); err != nil {
				return err
			}
		}
		*records = nil // The batch would keep them until the last row.
	}
	return nil
}

var kinds = map[string]datatype.Kind{
	"BOOLEAN":       datatype.Boolean,
	"REAL":          datatype.Double,
	"BINARY":        datatype.Binary,
	"DATE":          datatype.Date,
	"TIME":          datatype.Time,
	"TIMESTAMP_NTZ": datatype.Timestamp,
	"TIMESTAMP_LTZ": datatype.TimestampTZ,
	"TIMESTAMP_TZ":  datatype.TimestampTZ,
	"VARIANT":       datatype.JSON,
	"OBJECT":        datatype.JSON,
	"ARRAY":         datatype.JSON,
}

func typeOf(rows arrowRows, column int) datatype.Type {
	precision, scale, _ := rows.ColumnTypePrecisionScale(column)
	switch kind, plain := kinds[rows.ColumnTypeDatabaseTypeName(column)]; {
	case plain:
		return datatype.Of(kind)
	case rows.ColumnTypeDatabaseTypeName(column) != "FIXED":
		return datatype.Of(datatype.Text)
	case precision == 19 && scale == 0:
		return datatype.Of(datatype.Bigint)
	}
	return datatype.DecimalOf(int(precision-scale), int(scale))
}

// page is some rows of a result. A number or a time of day counts units of its column's scale.
type page struct {
	batch   *gosnowflake.ArrowBatch
	record  arrow.RecordBatch
	columns []expr.Column
	scales  []int32
}

func (p page) relay(result warehouse.Result) error {
	defer p.record.Release()
	values := make([]sql.NullString, len(p.columns))
	for row := range int(p.record.NumRows()) {
		for column := range values {
			values[column] = sql.NullString{Valid: p.record.Column(column).IsValid(row)}
			if values[column].Valid {
				values[column].String = p.textForm(column, row)
			}
		}
		if err := result.Row(values); err != nil {
			return err
		}
	}
	return nil
}

func (p page) textForm(column, row int) string {
	const timestamp = "2006-01-02 15:04:05.999999999"
	scale := p.scales[column]
	switch p.columns[column].Type.Kind {
	case datatype.Timestamp:
		return p.batch.ArrowSnowflakeTimestampToTime(p.record, column, row).UTC().Format(timestamp)
	case datatype.TimestampTZ:
		return p.batch.ArrowSnowflakeTimestampToTime(p.record, column, row).UTC().Format(timestamp + "-07")
	}
	switch values := p.record.Column(column).(type) {
	case *array.Binary:
		return "0x" + strings.ToUpper(hex.EncodeToString(values.Value(row)))
	case *array.Float64:
		return remote.FormatDouble(strconv.FormatFloat(values.Value(row), 'g', -1, 64))
	case *array.Time64:
		nanoseconds := decimal.New(int64(values.Value(row)), 9-scale).IntPart()
		return time.Unix(0, nanoseconds).UTC().Format("15:04:05.999999999")
	case *array.Decimal128:
		return decimal.NewFromBigInt(values.Value(row).BigInt(), -scale).StringFixed(scale)
	case *array.Int8, *array.Int16, *array.Int32, *array.Int64:
		return decimal.RequireFromString(values.ValueStr(row)).Shift(-scale).StringFixed(scale)
	default:
		return values.ValueStr(row)
	}
}
