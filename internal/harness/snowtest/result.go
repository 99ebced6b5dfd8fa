package snowtest

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/shopspring/decimal"
)

// These are the ids of the kinds of statement.
const (
	selects  = 0x1000
	changes  = 0x3000
	copies   = 0x3600
	multiple = 0xA000
)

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

var wireTypes = map[string]string{
	"BOOLEAN":     "boolean",
	"DOUBLE":      "real",
	"BLOB":        "binary",
	"DATE":        "date",
	"TIME":        "time",
	"TIMESTAMP":   "timestamp_ntz",
	"TIMESTAMPTZ": "timestamp_ltz",
	"VARCHAR":     "text",
}

func (s *session) query(statement string, kind int) (*result, error) {
	rows, err := s.conn.QueryContext(background, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err reports what matters.
	described, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	data := &result{StatementType: kind, Format: "json"}
	for _, c := range described {
		data.Columns = append(data.Columns, describe(c))
	}
	all, err := scanAll(rows, len(described))
	if err != nil {
		return nil, err
	}
	data.Total = len(all)
	if kind == selects && s.parameters["GO_QUERY_RESULT_FORMAT"] == "arrow" {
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

func scanAll(rows *sql.Rows, width int) (all [][]any, err error) {
	for rows.Next() {
		values := make([]any, width)
		targets := make([]any, width)
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		all = append(all, values)
	}
	return all, rows.Err()
}

func describe(c *sql.ColumnType) column {
	const nanoseconds = 9
	wire := column{Name: strings.ReplaceAll(c.Name(), "~", ""), Type: wireTypes[c.DatabaseTypeName()]}
	switch {
	case wire.Type == "":
		wire.Type = "fixed"
		wire.Precision = 38
		// Else it is an integer.
		_, _ = fmt.Sscanf(c.DatabaseTypeName(), "DECIMAL(%d,%d)", &wire.Precision, &wire.Scale)
	case strings.HasPrefix(wire.Type, "time"):
		wire.Scale = nanoseconds
	}
	return wire
}

// encode returns the text form of a value for a result in JSON.
func encode(value any, wireType string) string {
	const day = 86400
	switch value := value.(type) {
	case bool:
		if value {
			return "1"
		}
		return "0"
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
