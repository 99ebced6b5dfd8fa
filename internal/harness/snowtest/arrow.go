package snowtest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/shopspring/decimal"
)

var (
	epochAndFraction = arrow.StructOf(arrow.Field{Name: "epoch", Type: arrow.PrimitiveTypes.Int64},
		arrow.Field{Name: "fraction", Type: arrow.PrimitiveTypes.Int32})
	arrowTypes = map[string]arrow.DataType{
		"boolean":       arrow.FixedWidthTypes.Boolean,
		"real":          arrow.PrimitiveTypes.Float64,
		"binary":        arrow.BinaryTypes.Binary,
		"date":          arrow.FixedWidthTypes.Date32,
		"time":          arrow.PrimitiveTypes.Int64,
		"text":          arrow.BinaryTypes.String,
		"timestamp_ntz": epochAndFraction,
		"timestamp_ltz": epochAndFraction,
	}
)

// inArrow encodes rows as a stream of one record, or of none. A number has the narrowest of two widths that holds its
// column.
func inArrow(columns []column, rows [][]any) (string, error) {
	if len(rows) == 0 {
		return "", nil
	}
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.Name, Type: arrowTypes[c.Type], Nullable: true}
		if c.Type == "fixed" {
			fields[i].Type = numberType(c, rows, i)
		}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for _, row := range rows {
		for i, value := range row {
			appendValue(builder.Field(i), columns[i], value)
		}
	}
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(builder.Schema()))
	if err := w.Write(builder.NewRecordBatch()); err != nil {
		return "", err
	}
	err := w.Close()
	return base64.StdEncoding.EncodeToString(out.Bytes()), err
}

func unscaled(c column, value any) decimal.Decimal {
	return decimal.RequireFromString(encode(value, c.Type)).Shift(int32(c.Scale))
}

func numberType(c column, rows [][]any, at int) arrow.DataType {
	for _, row := range rows {
		if row[at] != nil && !unscaled(c, row[at]).BigInt().IsInt64() {
			return &arrow.Decimal128Type{Precision: 38, Scale: int32(c.Scale)}
		}
	}
	return arrow.PrimitiveTypes.Int64
}

func appendValue(to array.Builder, c column, value any) {
	if value == nil {
		to.AppendNull()
		return
	}
	switch to := to.(type) {
	case *array.BooleanBuilder:
		to.Append(value.(bool))
	case *array.Float64Builder:
		to.Append(value.(float64))
	case *array.StringBuilder:
		to.Append(fmt.Sprint(value))
	case *array.BinaryBuilder:
		to.Append(value.([]byte))
	case *array.Date32Builder:
		to.Append(arrow.Date32FromTime(value.(time.Time)))
	case *array.Decimal128Builder:
		to.Append(decimal128.FromBigInt(unscaled(c, value).BigInt()))
	case *array.Int64Builder:
		to.Append(unscaled(c, value).IntPart())
	case *array.StructBuilder:
		to.Append(true)
		to.FieldBuilder(0).(*array.Int64Builder).Append(value.(time.Time).Unix())
		to.FieldBuilder(1).(*array.Int32Builder).Append(int32(value.(time.Time).Nanosecond()))
	}
}
