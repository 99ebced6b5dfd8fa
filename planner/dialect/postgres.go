package dialect

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Postgres is the dialect of PostgreSQL 15 and later, in a session with ISO dates in UTC that has the routines whose
// names start with cf_. JSON is stored as text, because json has no equality and jsonb changes the text.
type Postgres struct{}

// byBytes keeps text out of the database's own collation.
const byBytes = ` COLLATE "C"`

// Ident implements Dialect.
func (d Postgres) Ident(name string) string { return quoteName(d.Fit(name)) }

// Text implements Dialect. A value with a NUL makes the statement fail, since PostgreSQL's text cannot hold one.
func (Postgres) Text(value string) string { return DuckDB{}.Text(value) }

// storesAsText reports whether values of the type are PostgreSQL's TEXT.
func (Postgres) storesAsText(t datatype.Type) bool {
	return t.Kind == datatype.Text || t.Kind == datatype.Null || t.Kind == datatype.JSON
}

// TypeName implements Dialect.
func (d Postgres) TypeName(t datatype.Type) string {
	switch {
	case d.storesAsText(t):
		return "TEXT" + byBytes
	case t.Kind == datatype.Binary:
		return "BYTEA"
	case t.Kind == datatype.Double:
		return "DOUBLE PRECISION"
	}
	return strings.ToUpper(t.String())
}

// Cast implements Dialect.
func (d Postgres) Cast(sql string, to datatype.Type) string {
	if d.storesAsText(to) {
		return parens(cast(sql, "TEXT") + byBytes)
	}
	return cast(sql, d.TypeName(to))
}

// boxed puts a value into an array. There NULL is a value like any other, which can be hashed, sorted and indexed.
func (d Postgres) boxed(sql string, t datatype.Type) string { return d.array(d.Cast(sql, t)) }

func (Postgres) array(elements ...string) string { return "ARRAY[" + list(elements) + "]" }

// Same implements Dialect.
func (d Postgres) Same(a, b string, t datatype.Type) string {
	return binary(d.boxed(a, t), "=", d.boxed(b, t))
}

// Extreme implements Dialect. MIN and MAX do not take all types, so some go through another that sorts alike.
func (d Postgres) Extreme(op expr.Op, sql string, t datatype.Type) string {
	aggregate := upperName(op)
	switch t.Kind {
	case datatype.Boolean:
		return d.Cast(fn(aggregate, cast(sql, "INTEGER")), t)
	case datatype.UUID, datatype.Binary:
		return d.FromText(fn(aggregate, d.ToText(sql, t)), t)
	}
	return fn(aggregate, sql)
}

// Approximate implements Dialect.
func (d Postgres) Approximate(sql string, _ datatype.Type) string { return d.Cast(sql, doubleType) }

// Exact implements Dialect. It goes through text, because a direct cast keeps only 15 digits and lets NaN through.
func (d Postgres) Exact(sql string, to datatype.Type) string {
	text := caseOf(
		when(sql+" = 'NaN'", fn("cf_fail", d.Text("NaN is not a "+to.String()))),
		otherwise(cast(sql, "TEXT")),
	)
	return d.Cast(text, to)
}

// CeilTime implements Dialect.
func (Postgres) CeilTime(sql string, granularity hclspec.Granularity) string {
	if granularity == hclspec.Microsecond {
		return sql
	}
	almostTick := fmt.Sprintf("INTERVAL '%d microseconds'", granularity.Tick().Microseconds()-1)
	return fn("date_trunc", quoteText(string(granularity)), sql+" + "+almostTick)
}

// Product implements Dialect.
func (Postgres) Product(_ *expr.Node, a, b string) string { return binary(a, "*", b) }

// WholeQuotient implements Dialect.
func (Postgres) WholeQuotient(a, b string) string { return binary(parens(a), "/", parens(b)) }

// Now implements Dialect.
func (Postgres) Now() string { return "timezone('UTC', clock_timestamp())" }

// BusyKeyRows implements Dialect.
func (Postgres) BusyKeyRows() int { return 256 }

// ToText implements Dialect.
func (d Postgres) ToText(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text:
		return sql
	case datatype.Binary:
		hex := fn("upper", fn("encode", sql, "'hex'")+byBytes)
		return d.Cast("'0x' || "+hex, textType)
	case datatype.Decimal: // The first cast gives the value all digits of its scale.
		return d.Cast(d.Cast(sql, t), textType)
	case datatype.Double:
		return d.Cast(d.doubleToText(sql), textType)
	}
	return d.Cast(sql, textType)
}

// doubleToText writes a double as DuckDB does: whole numbers end in .0, and exponents start at 16, not at 15.
func (Postgres) doubleToText(sql string) string {
	text := cast(sql, "TEXT")
	hasExponent15 := fn("abs", sql) + " >= 1e15 AND " + fn("abs", sql) + " < 1e16"
	withoutExponent := cast(cast(text, "NUMERIC"), "TEXT")
	withShortNames := fn("replace", fn("replace", text, "'Infinity'", "'inf'"), "'NaN'", "'nan'")
	number := caseOf(when(hasExponent15, withoutExponent), otherwise(withShortNames))
	return fn("regexp_replace", number, `'^(-?\d+)$'`, `'\1.0'`)
}

// Fits implements Dialect. Only a trial cast can tell that a value is in range, and that is slow,
// so a narrower pattern lets the usual values pass without it.
func (d Postgres) Fits(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text, datatype.Null:
		return trueUnlessNull(sql)
	case datatype.JSON:
		return d.casts(sql, "JSON")
	case datatype.Binary, datatype.Boolean, datatype.UUID:
		return d.matches(sql, pattern(t))
	case datatype.Double:
		return d.fitsDouble(sql)
	}
	return parens(caseOf(
		when(d.matches(sql, d.usualPattern(t)), "true"),
		when(not(d.matches(sql, pattern(t))), "false"),
		otherwise(d.inRange(sql, t)),
	))
}

// usualPattern matches only texts that surely fit an exact number, a date or a time.
func (Postgres) usualPattern(t datatype.Type) string {
	const (
		day   = `[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])`
		clock = `([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?`
		// safeDigits is how many digits can never overflow a bigint.
		safeDigits = 18
	)
	switch t.Kind {
	case datatype.Bigint, datatype.Decimal:
		if t.WholeDigits() == 0 {
			return "0"
		}
		return fmt.Sprintf(`-?(0|\d{1,%d})(\.\d{0,%d})?`, min(t.WholeDigits(), safeDigits), t.Scale)
	case datatype.Date:
		return day
	case datatype.Time:
		return clock
	case datatype.Timestamp:
		return day + " " + clock
	case datatype.TimestampTZ:
		return day + " " + clock + `\+00`
	}
	return ""
}

// inRange is true where a text that matches the pattern of an exact number, a date or a time is a value of that type.
func (d Postgres) inRange(sql string, t datatype.Type) string {
	if !t.Exact() {
		// PostgreSQL would carry a 60th second into the next minute.
		return sql + ` !~ ':\d\d:60' AND ` + d.casts(sql, d.TypeName(t))
	}
	number := cast(sql, "NUMERIC")
	isSmallEnough := fmt.Sprintf("abs(%s) < 1e%d", number, t.WholeDigits())
	if t.Kind == datatype.Bigint {
		isSmallEnough = inBigintRange(number)
	}
	// The pattern also matches a lone sign or point, at which the cast would fail.
	return caseOf(when(sql+" ~ '[0-9]'", isSmallEnough), otherwise(falseUnlessNull(sql)))
}

// fitsDouble refuses a number that overflows, underflows, or has digits that a double would change.
func (d Postgres) fitsDouble(sql string) string {
	const usual = `-?\d{1,8}(\.\d{1,7})?|` + specialDouble
	keepsAllDigits := d.wholeDoubleToNumeric(d.FromText(sql, doubleType)) + " = " + cast(sql, "NUMERIC")
	digits := fn("regexp_replace", sql, d.Text(notDigits), "''", "'g'")
	significant := fn("length", fn("btrim", digits, "'0'"))
	return parens(caseOf(
		when(d.matches(sql, usual), "true"),
		when(not(d.matches(sql, pattern(doubleType))), "false"),
		when(not(d.casts(sql, d.TypeName(doubleType))), "false"),
		when(d.matches(sql, longInteger), keepsAllDigits),
		otherwise(withinDoubleDigits(significant)),
	))
}

// wholeDoubleToNumeric converts a whole double of up to 128 bits exactly, where a cast would keep only 15 digits.
// It splits the double into three parts of 43 bits, each of which a bigint holds.
func (Postgres) wholeDoubleToNumeric(sql string) string {
	const (
		highUnit   = "2::float8 ^ 86"
		middleUnit = "2::float8 ^ 43"
	)
	wholeUnits := func(sql, unit string) string { return fn("trunc", sql+" / "+unit) }
	below := func(unit string) string { return binary(sql, "-", wholeUnits(sql, unit)+" * "+unit) }
	high := cast(wholeUnits(sql, highUnit), "BIGINT")
	middle := cast(wholeUnits(below(highUnit), middleUnit), "BIGINT")
	low := cast(below(middleUnit), "BIGINT")
	return parens(high + " * 2::numeric ^ 86 + " + middle + " * 2::numeric ^ 43 + " + low)
}

// matches is true where the whole of a text matches the pattern.
func (d Postgres) matches(sql, pattern string) string {
	return binary(sql+byBytes, "~", d.Text("^("+pattern+")$"))
}

// casts is true where a cast of a text to the type succeeds.
func (Postgres) casts(sql, typeName string) string {
	return fn("cf_casts", sql, cast("NULL", typeName))
}

// FromText implements Dialect.
func (d Postgres) FromText(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text:
		return sql
	case datatype.Binary:
		return fn("decode", fn("regexp_replace", sql, d.Text(hexPrefix), "''"), "'hex'")
	case datatype.Bigint: // The text may end in .0, which a direct cast refuses.
		return d.Cast(cast(sql, "NUMERIC"), t)
	}
	return d.Cast(sql, t)
}
