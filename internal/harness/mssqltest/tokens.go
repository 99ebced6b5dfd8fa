package mssqltest

import (
	"bytes"
	"math"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/shopspring/decimal"
	"golang.org/x/text/encoding/charmap"
)

// These are the tokens of a reply.
const (
	columnsToken = 0x81
	errorToken   = 0xAA
	loginAck     = 0xAD
	rowToken     = 0xD1
	envChange    = 0xE3
	doneToken    = 0xFD
)

// These are the flags of a DONE token.
const (
	doneMore      = 0x01
	doneError     = 0x02
	doneAttention = 0x20
)

// These are the codes of two types.
const (
	intN     = 0x26
	nVarChar = 0xE7
)

// unlimited is the length of a type that is declared with max.
const unlimited = 0xffff

// collation is SQL_Latin1_General_CP1_CI_AS.
var collation = []byte{0x09, 0x04, 0xD0, 0x00, 0x34}

func toUTF16(text string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		data = le.AppendUint16(data, unit)
	}
	return data
}

func shortText(text string) []byte {
	return append([]byte{byte(len(toUTF16(text)) / 2)}, toUTF16(text)...)
}

// integer writes the lowest bytes of a number.
func integer(n int64, size int) []byte { return le.AppendUint64(nil, uint64(n))[:size] }

func sized(token byte, body []byte) []byte {
	return slices.Concat([]byte{token}, integer(int64(len(body)), 2), body)
}

func done(status byte) []byte { return append([]byte{doneToken, status}, make([]byte, 11)...) }

func (f failure) tokens() []byte {
	const state, class = 1, 16
	text := toUTF16(f.message)
	body := slices.Concat(integer(f.number, 4), []byte{state, class}, integer(int64(len(text)/2), 2), text,
		shortText(""), shortText(""), integer(1, 4))
	return append(sized(errorToken, body), done(doneError)...)
}

func (r relation) tokens() []byte {
	out := append([]byte{columnsToken}, integer(int64(len(r.columns)), 2)...)
	for _, c := range r.columns {
		out = slices.Concat(out, []byte{0, 0, 0, 0, 1, 0}, c.info(), shortText(c.label))
	}
	for _, values := range r.rows {
		out = append(out, rowToken)
		for _, c := range r.columns {
			out = append(out, c.frame(values[c.name])...)
		}
	}
	return out
}

// info is the type's TYPE_INFO.
func (t sqlType) info() []byte {
	f := t.family()
	out := []byte{f.code}
	switch f.framing {
	case byByte:
		switch t.name {
		case "date":
			return out // It has neither a size nor a scale.
		case "time", "datetime2", "datetimeoffset":
			out = append(out, byte(t.scale))
		case "decimal", "numeric":
			out = append(out, 17, byte(t.precision), byte(t.scale))
		default:
			out = append(out, byte(f.size))
		}
		return out
	case byShort:
		out = append(out, integer(int64(t.bytes()), 2)...)
	case byChunks:
		if t.name == "xml" {
			return append(out, 0)
		}
		return slices.Concat(out, integer(892, 2), shortText(databaseName), shortText("sys"), shortText(t.name),
			integer(0, 2))
	default:
		out = append(out, integer(math.MaxInt32, 4)...)
	}
	if f.holds == texts {
		out = append(out, collation...)
	}
	if f.framing == byPointer {
		out = append(out, 0) // It names no table.
	}
	return out
}

// framedNull is NULL in each framing.
var framedNull = map[framingKind][]byte{
	byByte:    {0},
	byShort:   integer(-1, 2),
	byChunks:  integer(-1, 8),
	byPointer: {0},
	byLong:    integer(0, 4),
}

// frame writes a value with its length.
func (t sqlType) frame(v value) []byte {
	framing := t.family().framing
	if t.length < 0 {
		framing = byChunks
	}
	if v == nil {
		return framedNull[framing]
	}
	data := t.encode(v)
	size := int64(len(data))
	switch framing {
	case byByte:
		return append(integer(size, 1), data...)
	case byShort:
		return append(integer(size, 2), data...)
	case byPointer:
		return slices.Concat([]byte{16}, make([]byte, 24), integer(size, 4), data)
	}
	out := integer(size, 8)
	for chunk := range slices.Chunk(data, 1001) {
		out = slices.Concat(out, integer(int64(len(chunk)), 4), chunk)
	}
	return append(out, 0, 0, 0, 0)
}

func (t sqlType) encode(v value) []byte {
	size := t.family().size
	switch v := v.(type) {
	case int64:
		return integer(v, size)
	case float64:
		if t.name == "real" {
			return le.AppendUint32(nil, math.Float32bits(float32(v)))
		}
		return le.AppendUint64(nil, math.Float64bits(v))
	case decimal.Decimal:
		units := v.Shift(int32(t.scale)).BigInt()
		switch t.name {
		case "smallmoney":
			return integer(units.Int64(), size)
		case "money":
			return append(integer(units.Int64()>>32, 4), integer(units.Int64(), 4)...)
		}
		digits := units.FillBytes(make([]byte, 16))
		slices.Reverse(digits)
		return append([]byte{byte(min(units.Sign()+1, 1))}, digits...)
	case string:
		if t.family().size == 2 {
			return toUTF16(v)
		}
		encoded := []byte{}
		// Tests keep to that code page. Windows gives its five unassigned bytes their own numbers.
		for _, r := range v {
			b, assigned := charmap.Windows1252.EncodeRune(r)
			if !assigned {
				b = byte(r)
			}
			encoded = append(encoded, b)
		}
		return encoded
	case time.Time:
		return t.encodeTime(v)
	}
	data := bytes.Clone(v.([]byte))
	if t.name == "uniqueidentifier" {
		slices.Reverse(data[:4])
		slices.Reverse(data[4:6])
		slices.Reverse(data[6:8])
	}
	return data
}

func (t sqlType) encodeTime(v time.Time) []byte {
	const day, daysTo1900, daysTo1970 = 86400, 693595, 719162
	seconds := v.Unix() + daysTo1970*day
	days := seconds / day
	clock := time.Duration(seconds%day)*time.Second + time.Duration(v.Nanosecond())
	switch t.name {
	case "date":
		return integer(days, 3)
	case "smalldatetime":
		return append(integer(days-daysTo1900, 2), integer(int64(clock/time.Minute), 2)...)
	case "datetime":
		return append(integer(days-daysTo1900, 4), integer(int64(math.Round(clock.Seconds()*300)), 4)...)
	}
	out := integer(int64(clock/t.tick()), []int{3, 3, 3, 4, 4, 5, 5, 5}[t.scale])
	if t.name != "time" {
		out = append(out, integer(days, 3)...)
	}
	if t.name == "datetimeoffset" {
		_, offset := v.Zone()
		out = append(out, integer(int64(offset/60), 2)...)
	}
	return out
}
