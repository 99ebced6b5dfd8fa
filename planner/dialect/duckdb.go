package dialect

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// DuckDB is the dialect of DuckDB, in a session whose time zone is UTC.
type DuckDB struct{ columnar }

// Ident implements Dialect.
func (DuckDB) Ident(name string) string { return quoteName(name) }

// Text implements Dialect. A statement would end at its first NUL, so each NUL is written as a call of chr.
func (DuckDB) Text(value string) string {
	if !strings.Contains(value, "\x00") {
		return quoteText(value)
	}
	parts := strings.Split(value, "\x00")
	for i, part := range parts {
		parts[i] = quoteText(part)
	}
	return parens(strings.Join(parts, " || chr(0) || "))
}

// Path quotes a path for DuckDB's readers, which would take some characters as a glob.
func (d DuckDB) Path(path string) string {
	return d.Text(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path))
}

// TypeName implements Dialect.
func (DuckDB) TypeName(t datatype.Type) string {
	switch t.Kind {
	case datatype.Text, datatype.Null:
		return "VARCHAR"
	case datatype.Binary:
		return "BLOB"
	}
	return strings.ToUpper(t.String())
}

// Cast implements Dialect.
func (d DuckDB) Cast(sql string, to datatype.Type) string { return cast(sql, d.TypeName(to)) }

// Same implements Dialect.
func (DuckDB) Same(a, b string, _ datatype.Type) string { return binary(a, "IS NOT DISTINCT FROM", b) }

// Extreme implements Dialect.
func (DuckDB) Extreme(op expr.Op, sql string, _ datatype.Type) string { return fn(upperName(op), sql) }

// Approximate implements Dialect. It goes through text, because a direct cast garbles the last digits.
func (d DuckDB) Approximate(sql string, from datatype.Type) string {
	return d.Cast(d.ToText(sql, from), doubleType)
}

// Exact implements Dialect. It goes through text, because a direct cast garbles the last digits.
func (d DuckDB) Exact(sql string, to datatype.Type) string {
	return d.Cast(d.ToText(sql, doubleType), to)
}

// CeilTime implements Dialect.
func (DuckDB) CeilTime(sql string, granularity hclspec.Granularity) string {
	if granularity == hclspec.Microsecond {
		return sql
	}
	almostTick := fmt.Sprintf("to_microseconds(%d)", granularity.Tick().Microseconds()-1)
	return fn("date_trunc", quoteText(string(granularity)), sql+" + "+almostTick)
}

// Product implements Dialect.
func (DuckDB) Product(_ *expr.Node, a, b string) string { return binary(a, "*", b) }

// WholeQuotient implements Dialect.
func (DuckDB) WholeQuotient(a, b string) string { return binary(parens(a), "//", parens(b)) }

// Now implements Dialect.
func (DuckDB) Now() string { return "timezone('UTC', now())" }

// BusyKeyRows implements Dialect.
func (DuckDB) BusyKeyRows() int { return 512 }

// ToText implements Dialect.
func (d DuckDB) ToText(sql string, t datatype.Type) string {
	switch {
	case t.Kind == datatype.Text:
		return sql
	case t.Kind == datatype.Binary:
		return binary("'0x'", "||", fn("hex", sql))
	case t.Kind == datatype.Decimal && t.WholeDigits() == 0: // DuckDB would write ".5".
		return fn("regexp_replace", d.Cast(sql, textType), `'^(-?)\.'`, `'\10.'`)
	}
	return d.Cast(sql, textType)
}

// Fits implements Dialect. DuckDB's own casts round and cut, so the text must also match a pattern.
func (d DuckDB) Fits(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text, datatype.Null:
		return trueUnlessNull(sql)
	case datatype.JSON:
		return fn("json_valid", sql)
	case datatype.Binary:
		return d.matches(sql, pattern(t))
	case datatype.Double:
		return d.fitsDouble(sql)
	}
	value := tryCast(d.castable(sql, t), d.TypeName(t))
	return binary(d.matches(sql, pattern(t)), "AND", binary(value+" IS NOT NULL", "OR", sql+" IS NULL"))
}

// fitsDouble refuses a number that overflows, underflows, or has digits that a double would change.
func (d DuckDB) fitsDouble(sql string) string {
	value := tryCast(sql, "DOUBLE")
	keepsAllDigits := tryCast(value, "HUGEINT") + " = " + tryCast(sql, "HUGEINT")
	inRange := fn("isfinite", value) + " AND " + value + " <> 0"
	digits := fn("regexp_replace", sql, d.Text(notDigits), "''", "'g'")
	significant := fn("strlen", fn("trim", digits, "'0'"))
	return parens(caseOf(
		when(d.matches(sql, specialDouble), "true"),
		when(not(d.matches(sql, pattern(doubleType))), "false"),
		when(d.matches(sql, longInteger), keepsAllDigits),
		otherwise(inRange+" AND "+withinDoubleDigits(significant)),
	))
}

// matches is true where the whole of a text matches the pattern.
func (d DuckDB) matches(sql, pattern string) string {
	return fn("regexp_full_match", sql, d.Text(pattern))
}

// FromText implements Dialect.
func (d DuckDB) FromText(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text:
		return sql
	case datatype.Binary:
		return fn("unhex", fn("regexp_replace", sql, d.Text(hexPrefix), "''"))
	}
	return d.Cast(d.castable(sql, t), t)
}

// castable brings the dates and times that other databases write into the form that DuckDB's cast reads.
func (DuckDB) castable(sql string, t datatype.Type) string {
	if !t.Dated() {
		return sql
	}
	// PostgreSQL writes BC at the end, and DuckDB reads it after the date.
	eraAfterDate := fn("regexp_replace", sql, `'^([\d-]+)[ T]?(.*?) ?BC$'`, `'\1 (BC) \2'`)
	text := caseOf(when(fn("suffix", sql, "' BC'"), eraAfterDate), otherwise(sql))
	if t.Kind == datatype.TimestampTZ {
		// SQL Server writes a space before the offset, and DuckDB reads none.
		for _, start := range []string{"+", "-", "Z"} {
			text = fn("replace", text, quoteText(" "+start), quoteText(start))
		}
	}
	return text
}
