package sqlserver

import (
	"cmp"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
)

// cell scans a value as the text that the log keeps, which is nil for NULL.
type cell struct {
	dataType
	text []byte
	// buffer is reused from row to row.
	buffer []byte
}

const timestampLayout = "2006-01-02 15:04:05.9999999"

// layouts has the types whose layout is not timestampLayout.
var layouts = map[string]string{
	"date":           time.DateOnly,
	"time":           "15:04:05.9999999",
	"datetimeoffset": timestampLayout + "-07:00",
}

// Scan implements sql.Scanner.
func (c *cell) Scan(value any) (err error) {
	if c.buffer == nil { // An empty text must not be nil.
		c.buffer = []byte{}
	}
	out := c.buffer[:0]
	switch value := value.(type) {
	case nil:
		c.text = nil
		return nil
	case bool:
		out = strconv.AppendBool(out, value)
	case int64:
		out = strconv.AppendInt(out, value, 10)
	case float64:
		if c.base == "real" {
			out = strconv.AppendFloat(out, value, 'g', -1, 32)
		} else {
			out = strconv.AppendFloat(out, value, 'g', -1, 64)
		}
	case time.Time:
		out = value.AppendFormat(out, cmp.Or(layouts[c.base], timestampLayout))
	case string:
		if c.isPadded() {
			value = strings.TrimRight(value, " ")
		}
		out = append(out, value...)
	case []byte:
		out, err = c.appendBytes(out, value)
	default:
		err = fmt.Errorf("the driver gives a %T for %s", value, c.base)
	}
	c.text = out
	c.buffer = out
	return err
}

func (c *cell) appendBytes(out, value []byte) ([]byte, error) {
	switch c.base {
	case "decimal", "money", "smallmoney":
		return append(out, value...), nil
	case "uniqueidentifier":
		var id mssql.UniqueIdentifier
		err := id.Scan(value)
		return append(out, strings.ToLower(id.String())...), err
	}
	return hex.AppendEncode(append(out, "0x"...), value), nil
}

// rowScanner scans rows that have some leading fields, and then values for a log.
type rowScanner struct {
	leading []any
	cells   []cell
	targets []any
}

// scan reads the current row. The cells go by the result's types, since a change table's can differ from its table's.
func (r *rowScanner) scan(rows *sql.Rows) error {
	if r.targets == nil {
		columns, err := rows.ColumnTypes()
		if err != nil {
			return err
		}
		r.cells = make([]cell, len(columns)-len(r.leading))
		r.targets = slices.Clone(r.leading)
		for i, c := range columns[len(r.leading):] {
			r.cells[i].dataType = typeOf(c)
			r.targets = append(r.targets, &r.cells[i])
		}
	}
	return rows.Scan(r.targets...)
}
