package dialect

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// These patterns match the text forms of values, in the syntax that all warehouses' regular expressions share.
const (
	DatePattern  = `\d{4}-\d\d-\d\d`
	ClockPattern = `([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6}0*)?)?`
	ZonePattern  = ` ?(Z|[+-]\d\d(:?\d\d)?)`
	UUIDPattern  = `[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`
)

const (
	// specialDouble matches infinity, NaN and zero.
	specialDouble = `[+-]?([iI][nN][fF]([iI][nN][iI][tT][yY])?|[nN][aA][nN]|(0+\.?0*|\.0+)([eE][+-]?\d+)?)`
	// longInteger matches the whole numbers that a double may or may not hold exactly.
	longInteger = `[+-]?\d{16,38}`
	// notDigits matches all that a double's text has besides its digits: sign, point and exponent.
	notDigits = `[+.-]|[eE].*`
	// hexPrefix matches what may stand before the digits of a binary value.
	hexPrefix = `^(0[xX]|\\x)`
)

// withinDoubleDigits is true if a double can have so many significant digits. It has no parentheses.
func withinDoubleDigits(count string) string { return count + " <= 17" }

// pattern matches the texts that a cast would read without rounding or cutting. The cast may still refuse some.
func pattern(t datatype.Type) string {
	const (
		day           = `([1-9]\d{0,2})?` + DatePattern
		eraOrInfinite = `( BC)?|-?infinity`
	)
	switch t.Kind {
	case datatype.Binary:
		return `(0[xX]|\\x)?([0-9a-fA-F]{2})*`
	case datatype.Boolean:
		return `[tT]([rR][uU][eE])?|[fF]([aA][lL][sS][eE])?|[yY]([eE][sS])?|[nN][oO]?|1|0`
	case datatype.Bigint, datatype.Decimal:
		return fmt.Sprintf(`[+-]?\d*(\.\d{0,%d}0*)?`, t.Scale)
	case datatype.Double:
		return `[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`
	case datatype.Date:
		return day + `([ T]00:00(:00(\.0+)?)?)?` + eraOrInfinite
	case datatype.Time:
		return ClockPattern + `|24:00:00`
	case datatype.Timestamp:
		return day + `([ T]` + ClockPattern + `)?` + eraOrInfinite
	case datatype.TimestampTZ:
		return day + `([ T]` + ClockPattern + `(` + ZonePattern + `)?)?` + eraOrInfinite
	}
	return UUIDPattern
}
