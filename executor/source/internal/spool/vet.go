package spool

import (
	"bytes"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// A warehouse checks each text against its column's type before it casts it, which takes it longer than the cast. The
// spool sees every value anyway, so it notes the columns that have only the usual forms of their types. Those need no
// other check. Any doubt is left to the warehouse.

// vetter follows the rows of a snapshot. It has each column's type, until a value may not fit that.
type vetter []datatype.Type

// see takes a row's values, each after a tab.
func (v vetter) see(values []byte) {
	values = bytes.TrimSuffix(values, []byte("\n"))
	for i, t := range v {
		values = values[min(1, len(values)):]
		end := bytes.IndexByte(values, '\t')
		if end < 0 {
			end = len(values)
		}
		if value := values[:end]; t.Kind != datatype.Unknown && string(value) != `\N` && !surelyFits(value, t) {
			v[i] = datatype.Type{}
		}
		values = values[end:]
	}
}

// surelyFits reports whether every warehouse reads the text as a value of the type, without rounding or cutting.
func surelyFits(text []byte, t datatype.Type) bool {
	switch t.Kind {
	case datatype.Text:
		return true
	case datatype.Bigint:
		const safeDigits = 18
		return isNumber(text, safeDigits, 0)
	case datatype.Decimal:
		return isNumber(text, t.WholeDigits(), t.Scale)
	case datatype.Boolean:
		return string(text) == "t" || string(text) == "f"
	case datatype.Date:
		return isDate(text)
	case datatype.Time:
		return isClock(text)
	case datatype.Timestamp:
		return isTimestamp(text)
	case datatype.TimestampTZ:
		local, isUTC := bytes.CutSuffix(text, []byte("+00"))
		return isUTC && isTimestamp(local)
	case datatype.UUID:
		return hasShape(text, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx")
	}
	return false
}

func isNumber(text []byte, mostWhole, scale int) bool {
	whole, fraction, hasPoint := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
	return isDigits(whole, mostWhole) && (!hasPoint || isDigits(fraction, scale))
}

// isDigits reports whether a text has at least one digit, and nothing else.
func isDigits(text []byte, most int) bool {
	for _, c := range text {
		if !isDigit(c) {
			return false
		}
	}
	return len(text) > 0 && len(text) <= most
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// hasShape takes 9 for a digit and x for a hex digit.
func hasShape(text []byte, shape string) bool {
	if len(text) != len(shape) {
		return false
	}
	for i, c := range text {
		matches := c == shape[i]
		switch shape[i] {
		case '9':
			matches = isDigit(c)
		case 'x':
			matches = isDigit(c) || 'a' <= c && c <= 'f'
		}
		if !matches {
			return false
		}
	}
	return true
}

func number(digits []byte) (n int) {
	for _, c := range digits {
		n = 10*n + int(c-'0')
	}
	return n
}

func isDate(text []byte) bool {
	if !hasShape(text, "9999-99-99") {
		return false
	}
	year, month, day := number(text[:4]), time.Month(number(text[5:7])), number(text[8:])
	_, sameMonth, sameDay := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Date()
	return year >= 1000 && sameMonth == month && sameDay == day
}

func isClock(text []byte) bool {
	const microsecondDigits = 6
	clock, fraction, hasPoint := bytes.Cut(text, []byte("."))
	if !hasShape(clock, "99:99:99") || hasPoint && !isDigits(fraction, microsecondDigits) {
		return false
	}
	return number(clock[:2]) < 24 && number(clock[3:5]) < 60 && number(clock[6:]) < 60
}

func isTimestamp(text []byte) bool {
	date, clock, _ := bytes.Cut(text, []byte(" "))
	return isDate(date) && isClock(clock)
}
