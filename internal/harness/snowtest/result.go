package snowtest

import (
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/shopspring/decimal"
)

// The ids of the kinds of statement.
const selects, changes, copies, multiple = 0x1000, 0x3000, 0x3600, 0xA000

// result is the data of any answer.
type result struct {
	Token       string `json:"token,omitempty"`
	MasterToken string `json:"masterToken,omitempty"`
	SessionID   int    `json:"sessionId,omitempty"`
	SQLState    string `json:"sqlState,omitempty"`
	QueryID     string `json:"queryId,omitempty"`

	StatementType int         `json:"statementTypeId,omitempty"`
	Format        string      `json:"queryResultFormat,omitempty"`
	Total         int         `json:"total"`
	Columns       []column    `json:"rowtype,omitempty"`
	Rows          [][]*string `json:"rowset,omitempty"`
	Arrow         string      `json:"rowsetbase64,omitempty"`
	ResultIDs     string      `json:"resultIds,omitempty"`
	ResultTypes   string      `json:"resultTypes,omitempty"`

	Command     string     `json:"command,omitempty"`
	Sources     []string   `json:"src_locations,omitempty"`
	Compression string     `json:"sourceCompression,omitempty"`
	Stage       *stageInfo `json:"stageInfo,omitempty"`
}

type column struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Precision int    `json:"precision"`
	Scale     int    `json:"scale"`
}

type stageInfo struct {
	Type     string `json:"locationType"`
	Location string `json:"location"`
}

var wireTypes = map[string]string{"BOOLEAN": "boolean", "DOUBLE": "real", "BLOB": "binary", "DATE": "date", "TIME": "time", "TIMESTAMP": "timestamp_ntz",
	"TIMESTAMPTZ": "timestamp_ltz", "VARCHAR": "text"}

func (s *session) query(statement string, kind int) (*result, error) {
	rows, err := s.conn.QueryContext(background, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err reports what matters.
	described, err := rows.ColumnTypes()
	data := &result{StatementType: kind, Format: "json"}
	for _, c := range described {
		data.Columns = append(data.Columns, describe(c))
	}
	var all [][]any
	for err == nil && rows.Next() {
		values, targets := make([]any, len(described)), make([]any, len(described))
		for i := range values {
			targets[i] = &values[i]
		}
		all, err = append(all, values), rows.Scan(targets...)
	}
	if err := errors.Join(err, rows.Err()); err != nil {
		return nil, err
	}
	if data.Total = len(all); kind == selects && s.parameters["GO_QUERY_RESULT_FORMAT"] == "arrow" {
		data.Format = "arrow"
		data.Arrow, err = inArrow(data.Columns, all)
		return data, err
	}
	for _, values := range all {
		row := make([]*string, len(values))
		for i, value := range values {
			if value != nil {
				row[i] = new(encode(value, data.Columns[i].Type))
			}
		}
		data.Rows = append(data.Rows, row)
	}
	return data, nil
}

func describe(c *sql.ColumnType) column {
	const nanoseconds = 9
	wire := column{Name: strings.ReplaceAll(c.Name(), "~", ""), Type: wireTypes[c.DatabaseTypeName()]}
	switch {
	case wire.Type == "":
		wire.Type, wire.Precision = "fixed", 38
		_, _ = fmt.Sscanf(c.DatabaseTypeName(), "DECIMAL(%d,%d)", &wire.Precision, &wire.Scale) // Else it is an integer.
	case strings.HasPrefix(wire.Type, "time"):
		wire.Scale = nanoseconds
	}
	return wire
}

// encode spells a value for a result in JSON.
func encode(value any, wireType string) string {
	const day = 86400
	switch value := value.(type) {
	case bool:
		return map[bool]string{true: "1", false: "0"}[value]
	case float64:
		return fmt.Sprintf("%.10g", value)
	case []byte:
		return hex.EncodeToString(value)
	case duckdb.Decimal:
		return decimal.NewFromBigInt(value.Value, -int32(value.Scale)).StringFixed(int32(value.Scale))
	case time.Time:
		seconds := value.Unix()
		switch wireType {
		case "date":
			return fmt.Sprint(seconds / day)
		case "time":
			seconds = (seconds%day + day) % day
		}
		return decimal.New(seconds, 0).Add(decimal.New(int64(value.Nanosecond()), -9)).StringFixed(9)
	}
	return fmt.Sprint(value)
}
