package dialect

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Snowflake is the dialect of Snowflake, in a session in UTC whose weeks start on Monday.
// UUIDs and JSON are stored as text, which keeps them as they were written and can be compared.
type Snowflake struct{ columnar }

// Ident implements Dialect.
func (d Snowflake) Ident(name string) string { return quoteName(strings.Map(ownCapital, d.Fit(name))) }

// ownCapital returns a letter's capital. A letter whose capital belongs to another letter stays as it is, so that
// two names never become one.
func ownCapital(r rune) rune {
	if upper := unicode.ToUpper(r); unicode.ToLower(upper) == r {
		return upper
	}
	return r
}

// Text implements Dialect.
func (Snowflake) Text(value string) string {
	return quoteText(strings.NewReplacer(`\`, `\\`, "\x00", `\x00`).Replace(value))
}

// TypeName implements Dialect. Text and binary get the greatest length, since the default is an eighth of that.
func (Snowflake) TypeName(t datatype.Type) string {
	switch t.Kind {
	case datatype.Text, datatype.Null, datatype.JSON, datatype.UUID:
		return "VARCHAR(134217728)"
	case datatype.Binary:
		return "BINARY(67108864)"
	case datatype.Bigint:
		return "NUMBER(19,0)"
	case datatype.Decimal:
		return fmt.Sprintf("NUMBER(%d,%d)", t.Precision, t.Scale)
	case datatype.Timestamp:
		return "TIMESTAMP_NTZ"
	case datatype.TimestampTZ:
		return "TIMESTAMP_LTZ"
	}
	return strings.ToUpper(t.String())
}

// Cast implements Dialect.
func (d Snowflake) Cast(sql string, to datatype.Type) string { return cast(sql, d.TypeName(to)) }

// Same implements Dialect.
func (Snowflake) Same(a, b string, _ datatype.Type) string {
	return binary(a, "IS NOT DISTINCT FROM", b)
}

// Extreme implements Dialect.
func (Snowflake) Extreme(op expr.Op, sql string, _ datatype.Type) string {
	return fn(upperName(op), sql)
}

// Approximate implements Dialect.
func (d Snowflake) Approximate(sql string, from datatype.Type) string {
	return d.Cast(d.ToText(sql, from), doubleType)
}

// Exact implements Dialect.
func (d Snowflake) Exact(sql string, to datatype.Type) string {
	return d.Cast(d.ToText(sql, doubleType), to)
}

// CeilTime implements Dialect.
func (Snowflake) CeilTime(sql string, granularity hclspec.Granularity) string {
	if granularity == hclspec.Microsecond {
		return sql
	}
	almostTick := fmt.Sprint(granularity.Tick().Microseconds() - 1)
	return fn("DATE_TRUNC", quoteText(string(granularity)), fn("DATEADD", "'microsecond'", almostTick, sql))
}

// Product implements Dialect. Snowflake rounds a product at 12 places, unless a factor has more.
func (d Snowflake) Product(call *expr.Node, a, b string) string {
	const keptPlaces = 12
	if scale := call.Type.Scale; scale > max(keptPlaces, call.Args[0].Type.Scale, call.Args[1].Type.Scale) {
		a = d.Cast(a, datatype.DecimalOf(call.Args[0].Type.WholeDigits(), scale))
	}
	return binary(a, "*", b)
}

// WholeQuotient implements Dialect.
func (d Snowflake) WholeQuotient(a, b string) string {
	return d.Cast(d.truncatedQuotient(parens(a), parens(b)), bigintType)
}

// truncatedQuotient takes the remainder away before it divides, because Snowflake rounds a quotient at six places.
func (Snowflake) truncatedQuotient(a, b string) string { return fn("DIV0", a+" - "+fn("MOD", a, b), b) }

// Now implements Dialect.
func (Snowflake) Now() string { return "SYSDATE()" }

// BusyKeyRows implements Dialect.
func (Snowflake) BusyKeyRows() int { return 2048 }

// ToText implements Dialect.
func (d Snowflake) ToText(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text:
		return sql
	case datatype.Binary:
		return binary("'0x'", "||", fn("HEX_ENCODE", sql))
	case datatype.Date:
		return fn("TO_CHAR", sql, "'YYYY-MM-DD'")
	case datatype.Time:
		return withoutTrailingZeros(fn("TO_CHAR", sql, "'HH24:MI:SS.FF6'"))
	case datatype.Timestamp:
		return withoutTrailingZeros(fn("TO_CHAR", sql, "'YYYY-MM-DD HH24:MI:SS.FF6'"))
	case datatype.TimestampTZ:
		return binary(d.ToText(d.wallClock(sql, t), timestampType), "||", "'+00'")
	case datatype.Double:
		return d.doubleToText(sql)
	case datatype.Decimal: // The first cast gives the value all digits of its scale.
		return d.Cast(d.Cast(sql, t), textType)
	}
	return d.Cast(sql, textType)
}

// doubleToText takes Snowflake's own text form if that reads back as the same double, with .0 after a whole number.
// That form can lack digits, and the double then gets 17, which are always enough.
func (d Snowflake) doubleToText(sql string) string {
	short := fn("TO_CHAR", sql)
	long := fn("TO_CHAR", sql, "'9.0000000000000000EE'")
	return parens(caseOf(
		when(cast(short, "DOUBLE")+" = "+sql, d.regexpReplace(fn("LOWER", short), `^(-?\d+)$`, `\1.0`)),
		otherwise(fn("LOWER", fn("TRIM", long))),
	))
}

// Fits implements Dialect. Snowflake has neither infinite dates nor years before 1 or after 9999.
func (d Snowflake) Fits(sql string, t datatype.Type) string {
	// The value is NULL where the text does not fit.
	value := tryCast(d.castable(sql, t), d.TypeName(t))
	switch t.Kind {
	case datatype.Text, datatype.Null:
		return trueUnlessNull(sql)
	case datatype.JSON:
		return binary(sql+" <> ''", "AND", fn("CHECK_JSON", sql)+" IS NULL")
	case datatype.Binary, datatype.Boolean, datatype.UUID:
		return d.matches(sql, pattern(t))
	case datatype.Double:
		return d.fitsDouble(sql)
	case datatype.Bigint:
		value = caseOf(when(inBigintRange(value), "1"))
	case datatype.Date, datatype.Timestamp, datatype.TimestampTZ:
		const fourDigitYearAD = `\d{4}-[^B]*`
		value = caseOf(when(d.matches(sql, fourDigitYearAD), value))
	case datatype.Time:
		value = caseOf(when(sql+" < '24'", value))
	}
	return binary(d.matches(sql, pattern(t)), "AND", binary(value+" IS NOT NULL", "OR", sql+" IS NULL"))
}

// fitsDouble refuses a number that overflows, underflows, or has digits that a double would change.
func (d Snowflake) fitsDouble(sql string) string {
	value := tryCast(sql, "DOUBLE")
	// This is one digit short of longInteger, so that a double which was rounded up still fits wholeType.
	isLongInteger := d.matches(sql, `[+-]?\d{16,37}`)
	// Snowflake may evaluate a branch that is not taken, so the cast that can fail has its own guard.
	wholeValue := d.Cast(caseOf(when(isLongInteger, value)), wholeType)
	keepsAllDigits := wholeValue + " = " + tryCast(sql, d.TypeName(wholeType))
	smallest := cast("'5e-324'", "DOUBLE")
	largest := cast("'1.7976931348623157e308'", "DOUBLE")
	inRange := fn("COALESCE", fn("ABS", value)+" BETWEEN "+smallest+" AND "+largest, falseUnlessNull(sql))
	significant := fn("LENGTH", fn("TRIM", d.regexpReplace(sql, notDigits, ""), "'0'"))
	return parens(caseOf(
		when(d.matches(sql, specialDouble), "TRUE"),
		when(not(d.matches(sql, pattern(doubleType))), "FALSE"),
		when(isLongInteger, keepsAllDigits),
		otherwise(inRange+" AND "+withinDoubleDigits(significant)),
	))
}

// matches is true where the whole of a text matches the pattern.
func (d Snowflake) matches(sql, pattern string) string {
	return fn("REGEXP_LIKE", sql, d.Text(pattern))
}

func (d Snowflake) regexpReplace(sql, pattern, replacement string) string {
	return fn("REGEXP_REPLACE", sql, d.Text(pattern), d.Text(replacement))
}

// FromText implements Dialect.
func (d Snowflake) FromText(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text:
		return sql
	case datatype.UUID:
		return fn("LOWER", sql)
	case datatype.Binary:
		return fn("TO_BINARY", d.regexpReplace(sql, hexPrefix, ""), "'HEX'")
	}
	return d.Cast(d.castable(sql, t), t)
}

// castable brings the offset of a timestamptz into the form that Snowflake documents: no space before it, and
// with a colon and minutes.
func (d Snowflake) castable(sql string, t datatype.Type) string {
	if t.Kind != datatype.TimestampTZ {
		return sql
	}
	withoutSpace := d.regexpReplace(sql, ` ([Z+-])`, `\1`)
	withColon := d.regexpReplace(withoutSpace, `(:[0-9.]+[+-]\d\d)(\d\d)$`, `\1:\2`)
	return d.regexpReplace(withColon, `(:[0-9.]+[+-]\d\d)$`, `\1:00`)
}
