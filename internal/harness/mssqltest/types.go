package mssqltest

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"
	"github.com/sqlc-dev/teesql/ast"
)

// value is nil, or the Go type that its family holds. A condition is 1, 0 or nil.
type value any

type holding int

const (
	integers holding = iota // int64
	decimals                // decimal.Decimal
	floats                  // float64
	texts                   // string
	binaries                // []byte
	times                   // time.Time, in UTC unless it has an offset
)

// framingKind is how TDS tells a value's length.
type framingKind int

const (
	byByte framingKind = iota
	byShort
	byChunks
	byPointer
	byLong
)

// family is a system type.
type family struct {
	// id is its system_type_id.
	id int64
	// code is its number in TDS.
	code byte
	// size is the bytes of a value, or of a character.
	size    int
	holds   holding
	framing framingKind
}

const clrType = 240

var families = map[string]family{
	"bit":              {104, 0x68, 1, integers, byByte},
	"tinyint":          {48, intN, 1, integers, byByte},
	"smallint":         {52, intN, 2, integers, byByte},
	"int":              {56, intN, 4, integers, byByte},
	"bigint":           {127, intN, 8, integers, byByte},
	"decimal":          {106, 0x6A, 17, decimals, byByte},
	"numeric":          {108, 0x6C, 17, decimals, byByte},
	"money":            {60, 0x6E, 8, decimals, byByte},
	"smallmoney":       {122, 0x6E, 4, decimals, byByte},
	"real":             {59, 0x6D, 4, floats, byByte},
	"float":            {62, 0x6D, 8, floats, byByte},
	"date":             {40, 0x28, 3, times, byByte},
	"time":             {41, 0x29, 5, times, byByte},
	"datetime2":        {42, 0x2A, 8, times, byByte},
	"datetimeoffset":   {43, 0x2B, 10, times, byByte},
	"datetime":         {61, 0x6F, 8, times, byByte},
	"smalldatetime":    {58, 0x6F, 4, times, byByte},
	"char":             {175, 0xAF, 1, texts, byShort},
	"varchar":          {167, 0xA7, 1, texts, byShort},
	"text":             {35, 0x23, 1, texts, byPointer},
	"nchar":            {239, 0xEF, 2, texts, byShort},
	"nvarchar":         {231, nVarChar, 2, texts, byShort},
	"ntext":            {99, 0x63, 2, texts, byPointer},
	"binary":           {173, 0xAD, 1, binaries, byShort},
	"varbinary":        {165, 0xA5, 1, binaries, byShort},
	"image":            {34, 0x22, 1, binaries, byPointer},
	"timestamp":        {189, 0xAD, 1, binaries, byShort},
	"uniqueidentifier": {36, 0x24, 16, binaries, byByte},
	"xml":              {241, 0xF1, 2, texts, byChunks},
	"hierarchyid":      {128, 0xF0, 1, binaries, byChunks},
	"sql_variant":      {98, 0x62, 1, binaries, byLong},
}

// sqlType has a length of -1 for max.
type sqlType struct {
	name                     string
	length, precision, scale int
}

// named returns a type with these parameters, or else with its defaults.
func named(name string, parameters ...int) sqlType {
	t := sqlType{
		name: strings.NewReplacer("rowversion", "timestamp", "sysname", "nvarchar").Replace(strings.ToLower(name)),
	}
	or := func(i, otherwise int) int {
		if i < len(parameters) {
			return parameters[i]
		}
		return otherwise
	}
	switch f, known := families[t.name]; {
	case !known:
		unknown("the type " + name)
	case t.name == "timestamp":
		t.length = 8
	case f.framing == byShort:
		t.length = or(0, 4000)
	case strings.HasSuffix(t.name, "money"):
		t.scale = 4
	case f.holds == decimals:
		t.precision = or(0, 18)
		t.scale = or(1, 0)
	case t.name == "time" || t.name == "datetime2" || t.name == "datetimeoffset":
		t.scale = or(0, 7)
	}
	return t
}

func typeOf(reference ast.DataTypeReference) sqlType {
	switch r := reference.(type) {
	case *ast.SqlDataTypeReference:
		var parameters []int
		for _, p := range r.Parameters {
			n := -1
			if digits, ok := p.(*ast.IntegerLiteral); ok {
				n = must(strconv.Atoi(digits.Value))
			}
			parameters = append(parameters, n)
		}
		return named(r.Name.BaseIdentifier.Value, parameters...)
	case *ast.UserDataTypeReference:
		return named(r.Name.BaseIdentifier.Value)
	}
	return named(reference.(*ast.XmlDataTypeReference).Name.BaseIdentifier.Value)
}

func (t sqlType) family() family      { return families[t.name] }
func (t sqlType) tick() time.Duration { return time.Duration(math.Pow10(9 - t.scale)) }

// bytes is max_length.
func (t sqlType) bytes() int {
	if t.length < 0 || t.name == "xml" {
		return -1
	}
	return max(t.length, 1) * t.family().size
}

func convert(v value, t sqlType) value {
	if v == nil {
		return nil
	}
	text := fmt.Sprint(v)
	switch t.family().holds {
	case integers:
		return must(decimal.NewFromString(text)).IntPart()
	case decimals:
		return must(decimal.NewFromString(text)).Round(int32(t.scale))
	case floats:
		return must(strconv.ParseFloat(text, 8*t.family().size))
	case texts:
		if id, ok := v.([]byte); ok {
			text = strings.ToUpper(must(uuid.FromBytes(id)).String())
		}
		if t.name == "char" || t.name == "nchar" {
			return fmt.Sprintf("%-*s", t.length, text)
		}
		return text
	case times:
		return convertTime(v, t)
	}
	if t.name == "uniqueidentifier" && len(text) == 36 {
		return must(must(uuid.Parse(text)).MarshalBinary())
	}
	if data := v.([]byte); t.name == "binary" {
		return append(bytes.Clone(data), make([]byte, t.length-len(data))...)
	}
	return v
}

func convertTime(v value, t sqlType) time.Time {
	at, parsed := v.(time.Time)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, time.TimeOnly} {
		if read, err := time.Parse(layout, fmt.Sprint(v)); err == nil && !parsed {
			at = read
			parsed = true
		}
	}
	if !parsed {
		fail(241, "Conversion failed when converting date and/or time from character string.")
	}
	if t.name != "datetimeoffset" {
		at = time.Date(max(at.Year(), 1), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond(),
			time.UTC)
	}
	switch t.name {
	case "date":
		return at.Truncate(24 * time.Hour)
	case "smalldatetime":
		return at.Round(time.Minute)
	case "datetime":
		ticks := math.Round(float64(at.Nanosecond()) * 300 / 1e9) // A second has 300.
		return at.Truncate(time.Second).Add(time.Duration(math.Round(ticks/0.3)) * time.Millisecond)
	}
	return at.Round(t.tick())
}

// compare puts NULL first, and ignores case and trailing spaces.
func compare(a, b value) int {
	if a == nil || b == nil {
		return cmp.Compare(truth(a != nil), truth(b != nil))
	}
	switch a := a.(type) {
	case string:
		fold := func(text string) string { return strings.ToLower(strings.TrimRight(text, " ")) }
		return cmp.Compare(fold(a), fold(b.(string)))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	case time.Time:
		return a.Compare(b.(time.Time))
	}
	return must(decimal.NewFromString(fmt.Sprint(a))).Cmp(must(decimal.NewFromString(fmt.Sprint(b))))
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
