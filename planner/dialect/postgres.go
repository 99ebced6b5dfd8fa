package dialect

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Postgres is the dialect of PostgreSQL 15 and later, in a session with ISO dates in UTC that has the
// routines whose names start with cf_. JSON is text: json has no equality, and jsonb changes the spelling.
type Postgres struct{}

// byBytes keeps text out of the database's own collation.
const byBytes = ` COLLATE "C"`

// Ident implements Dialect.
func (d Postgres) Ident(name string) string { return quoteName(d.Fit(name)) }

// Text implements Dialect. A NUL is an error there.
func (Postgres) Text(value string) string { return DuckDB{}.Text(value) }

// TypeName implements Dialect.
func (Postgres) TypeName(t datatype.Type) string {
	switch t.Kind {
	case datatype.Text, datatype.Null, datatype.JSON:
		return "TEXT" + byBytes
	case datatype.Binary:
		return "BYTEA"
	case datatype.Double:
		return "DOUBLE PRECISION"
	}
	return strings.ToUpper(t.String())
}

// Cast implements Dialect.
func (d Postgres) Cast(sql string, to datatype.Type) string {
	if name, collated := strings.CutSuffix(d.TypeName(to), byBytes); collated {
		return "(CAST(" + sql + " AS " + name + ")" + byBytes + ")"
	}
	return "CAST(" + sql + " AS " + d.TypeName(to) + ")"
}

// boxed makes NULL a value like any other, which can be hashed, sorted and indexed.
func (d Postgres) boxed(sql string, t datatype.Type) string { return "ARRAY[" + d.Cast(sql, t) + "]" }

// Same implements Dialect.
func (d Postgres) Same(a, b string, t datatype.Type) string {
	return "(" + d.boxed(a, t) + " = " + d.boxed(b, t) + ")"
}

// Extreme implements Dialect. MIN and MAX lack some types.
func (d Postgres) Extreme(op expr.Op, sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Boolean:
		return d.Cast(extreme(op, "CAST("+sql+" AS INTEGER)"), t)
	case datatype.UUID, datatype.Binary:
		return d.FromText(extreme(op, d.ToText(sql, t)), t)
	}
	return extreme(op, sql)
}

// Approximate implements Dialect.
func (d Postgres) Approximate(sql string, _ datatype.Type) string { return d.Cast(sql, doubleType) }

// Exact implements Dialect. A direct cast would keep only 15 digits, and let NaN through.
func (d Postgres) Exact(sql string, to datatype.Type) string {
	return d.Cast(fmt.Sprintf("CASE WHEN %[1]s = 'NaN' THEN cf_fail('NaN is not a %[2]s') ELSE CAST(%[1]s AS TEXT) END", sql, to), to)
}

// CeilTime implements Dialect.
func (Postgres) CeilTime(sql string, granularity hclspec.Granularity) string {
	if granularity == hclspec.Microsecond {
		return sql
	}
	return fmt.Sprintf("date_trunc('%s', %s + INTERVAL '%d microseconds')", granularity, sql, granularity.Tick().Microseconds()-1)
}

// Product implements Dialect.
func (Postgres) Product(_ *expr.Node, a, b string) string { return "(" + a + " * " + b + ")" }

// WholeQuotient implements Dialect.
func (Postgres) WholeQuotient(a, b string) string { return "((" + a + ") / (" + b + "))" }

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
		return d.Cast("'0x' || upper(encode("+sql+", 'hex')"+byBytes+")", textType)
	case datatype.Decimal:
		sql = d.Cast(sql, t)
	case datatype.Double: // Whole numbers end in .0, and exponents start at 16.
		sql = fmt.Sprintf(`regexp_replace(CASE WHEN abs(%[1]s) >= 1e15 AND abs(%[1]s) < 1e16 THEN CAST(CAST(CAST(%[1]s AS TEXT) AS NUMERIC) AS TEXT) `+
			`ELSE replace(replace(CAST(%[1]s AS TEXT), 'Infinity', 'inf'), 'NaN', 'nan') END, '^(-?\d+)$', '\1.0')`, sql)
	}
	return d.Cast(sql, textType)
}

// Fits implements Dialect. Only a trial cast can tell that a value is in range, and that is slow,
// so a narrower pattern lets the usual values pass without it.
func (d Postgres) Fits(sql string, t datatype.Type) string {
	const usualDay = `[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])`
	const usualClock = `([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?`
	matches := func(pattern string) string { return "(" + sql + byBytes + " ~ '^(" + pattern + ")$')" }
	casts := func(text, name string) string { return fmt.Sprintf("cf_casts(%s, CAST(NULL AS %s))", text, name) }
	usual, trial := "", casts(sql, d.TypeName(t))
	switch t.Kind {
	case datatype.Text, datatype.Null:
		return "(" + sql + " = " + sql + ")"
	case datatype.JSON:
		return casts(sql, "JSON")
	case datatype.Binary, datatype.Boolean, datatype.UUID:
		return matches(pattern(t))
	case datatype.Double:
		number := d.FromText(sql, t)
		return fmt.Sprintf(`(CASE WHEN %s THEN true WHEN NOT %s THEN false WHEN NOT %s THEN false WHEN %s THEN %s = CAST(%s AS NUMERIC) `+
			`ELSE length(btrim(regexp_replace(%[6]s, '%s', '', 'g'), '0')) <= 17 END)`,
			matches(`-?\d{1,8}(\.\d{1,7})?|`+specialDouble), matches(pattern(t)), trial, matches(longInteger), allDigits(number), sql, notDigits)
	case datatype.Bigint, datatype.Decimal:
		usual = fmt.Sprintf(`-?(0|\d{1,%d})(\.\d{0,%d})?`, max(min(t.WholeDigits(), 18), 1), t.Scale)
		if t.WholeDigits() == 0 {
			usual = "0"
		}
		number := "CAST(" + sql + " AS NUMERIC)"
		if trial = fmt.Sprintf("abs(%s) < 1e%d", number, t.WholeDigits()); t.Kind == datatype.Bigint {
			trial = number + " BETWEEN -9223372036854775808 AND 9223372036854775807"
		}
		trial = "CASE WHEN " + sql + " ~ '[0-9]' THEN " + trial + " ELSE " + sql + " <> " + sql + " END"
	case datatype.Date:
		usual = usualDay
	case datatype.Time:
		usual = usualClock
	case datatype.Timestamp:
		usual = usualDay + " " + usualClock
	case datatype.TimestampTZ:
		usual = usualDay + " " + usualClock + `\+00`
	}
	if !t.Exact() { // PostgreSQL would carry a 60th second into the next minute.
		trial = sql + ` !~ ':\d\d:60' AND ` + trial
	}
	return fmt.Sprintf("(CASE WHEN %s THEN true WHEN NOT %s THEN false ELSE %s END)", matches(usual), matches(pattern(t)), trial)
}

// allDigits gives a whole double of up to 128 bits exactly, by splitting it where that loses nothing.
func allDigits(sql string) string {
	high := "trunc(" + sql + " / 2::float8 ^ 86)"
	middle := "trunc((" + sql + " - " + high + " * 2::float8 ^ 86) / 2::float8 ^ 43)"
	low := "(" + sql + " - trunc(" + sql + " / 2::float8 ^ 43) * 2::float8 ^ 43)"
	return fmt.Sprintf("(CAST(%s AS BIGINT) * 2::numeric ^ 86 + CAST(%s AS BIGINT) * 2::numeric ^ 43 + CAST(%s AS BIGINT))", high, middle, low)
}

// FromText implements Dialect.
func (d Postgres) FromText(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text:
		return sql
	case datatype.Binary:
		return "decode(regexp_replace(" + sql + ", '" + hexPrefix + "', ''), 'hex')"
	case datatype.Bigint: // It may end in .0.
		sql = "CAST(" + sql + " AS NUMERIC)"
	}
	return d.Cast(sql, t)
}
