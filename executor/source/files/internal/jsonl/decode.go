package jsonl

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// temporal is a type that counts units since 1970, or since midnight.
type temporal struct {
	kind datatype.Kind
	unit time.Duration
}

var temporals = map[string]temporal{
	"io.debezium.time.Date":                   {datatype.Date, 24 * time.Hour},
	"io.debezium.time.Time":                   {datatype.Time, time.Millisecond},
	"io.debezium.time.MicroTime":              {datatype.Time, time.Microsecond},
	"io.debezium.time.NanoTime":               {datatype.Time, time.Nanosecond},
	"io.debezium.time.Timestamp":              {datatype.Timestamp, time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {datatype.Timestamp, time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {datatype.Timestamp, time.Nanosecond},
	"org.apache.kafka.connect.data.Date":      {datatype.Date, 24 * time.Hour},
	"org.apache.kafka.connect.data.Time":      {datatype.Time, time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {datatype.Timestamp, time.Millisecond},
}

// decode returns a value's text form. Its type is unknown where it is best inferred from that text.
func (f field) decode(raw json.RawMessage) (sql.NullString, datatype.Type, error) {
	value, t := plainValue(raw)
	if !value.Valid {
		return value, t, nil
	}
	if counted, isTemporal := temporals[f.Name]; isTemporal {
		n, err := strconv.ParseInt(value.String, 10, 64)
		text, t := counted.format(n)
		return valid(text), t, err
	}
	var encoded struct {
		Scale int16
		Value []byte
	}
	switch {
	case f.Items != nil && f.Items.isEncoded():
		text, err := f.Items.decodeEach(raw)
		return valid(text), t, err
	case f.Name == variableDecimalName:
		err := json.Unmarshal(raw, &encoded)
		return valid(formatDecimal(encoded.Value, encoded.Scale)), datatype.Type{}, err
	case f.Type == "bytes" && raw[0] == '"':
		err := json.Unmarshal(raw, &encoded.Value)
		if err != nil || f.Name != decimalName {
			return valid(fmt.Sprintf("0x%X", encoded.Value)), datatype.Of(datatype.Binary), err
		}
		scale, err := strconv.ParseInt(f.Parameters.Scale, 10, 16)
		return valid(formatDecimal(encoded.Value, int16(scale))), datatype.Type{}, err
	case f.Type == "double" || strings.HasPrefix(f.Type, "float"):
		n, err := strconv.ParseFloat(value.String, 64)
		return valid(strings.TrimPrefix(strconv.FormatFloat(n, 'g', -1, 64), "+")), datatype.Of(datatype.Double), err
	case f.Name == "io.debezium.data.Json" && json.Valid([]byte(value.String)):
		t = datatype.Of(datatype.JSON)
	case f.Type == "string" && !strings.HasPrefix(f.Name, "io.debezium.time.") && f.Name != "io.debezium.data.Uuid":
		t = datatype.Of(datatype.Text)
	}
	return value, t, nil
}

// isEncoded reports whether the field's values cannot be read without the schema.
func (f field) isEncoded() bool {
	_, isTemporal := temporals[f.Name]
	return isTemporal || f.Type == "bytes" || f.Name == variableDecimalName
}

// decodeEach decodes the elements of an array, and returns them as a JSON array.
func (f field) decodeEach(array json.RawMessage) (string, error) {
	var elements []json.RawMessage
	failure := json.Unmarshal(array, &elements)
	texts := make([]string, len(elements))
	for i, element := range elements {
		value, _, err := f.decode(element)
		failure = errors.Join(failure, err)
		texts[i] = cmp.Or(value.String, "null")
		if value.Valid && f.Name != decimalName && f.Name != variableDecimalName {
			texts[i] = strconv.Quote(value.String)
		}
	}
	return "[" + strings.Join(texts, ",") + "]", failure
}

const (
	secondsPerDay = 24 * 60 * 60
	// furthestSecond bounds the finite instants. Debezium writes infinity as a number beyond it.
	furthestSecond = 250_000 * 365 * secondsPerDay
)

// split turns a count of units into seconds and the rest.
func (c temporal) split(n int64) (seconds, nanoseconds int64) {
	if perSecond := int64(time.Second / c.unit); perSecond > 0 {
		return n / perSecond, n % perSecond * int64(c.unit)
	}
	return min(max(n, -furthestSecond), furthestSecond) * int64(c.unit/time.Second), 0
}

// format returns the text form of a count. It leaves the type unknown for a value that none holds, which makes its
// column text.
func (c temporal) format(n int64) (string, datatype.Type) {
	const clock = "15:04:05.999999999"
	seconds, nanoseconds := c.split(n)
	at := time.Unix(seconds, nanoseconds).UTC()
	t := datatype.Of(c.kind)
	if at.Nanosecond()%1000 != 0 {
		t = datatype.Type{}
	}
	switch {
	case c.kind == datatype.Time && seconds == secondsPerDay && nanoseconds == 0:
		return "24:00:00", t
	case c.kind == datatype.Time && (n < 0 || seconds >= secondsPerDay): // MySQL's TIME is a duration.
		return (time.Duration(seconds)*time.Second + time.Duration(nanoseconds)).String(), datatype.Type{}
	case c.kind == datatype.Time:
		return at.Format(clock), t
	case seconds > furthestSecond:
		return "infinity", datatype.Of(c.kind)
	case seconds < -furthestSecond:
		return "-infinity", datatype.Of(c.kind)
	}
	afterYear := at.Format("-01-02 " + clock)
	if c.kind == datatype.Date {
		afterYear = at.Format("-01-02")
	}
	if at.Year() < 1 {
		return fmt.Sprintf("%04d%s BC", 1-at.Year(), afterYear), t
	}
	return fmt.Sprintf("%04d%s", at.Year(), afterYear), t
}

// formatDecimal reads digits in two's complement.
func formatDecimal(digits []byte, scale int16) string {
	n := new(big.Int).SetBytes(digits)
	if len(digits) > 0 && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return decimal.NewFromBigInt(n, -int32(scale)).StringFixed(max(int32(scale), 0))
}
