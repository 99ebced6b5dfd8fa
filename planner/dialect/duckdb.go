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

// Text implements Dialect.
func (DuckDB) Text(value string) string {
	quoted := quoteText(value)
	if strings.Contains(value, "\x00") { // A statement ends at its first NUL.
		return "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
	}
	return quoted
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

// Same implements Dialect.
func (DuckDB) Same(a, b string, _ datatype.Type) string {
	return "(" + a + " IS NOT DISTINCT FROM " + b + ")"
}

// CeilTime implements Dialect.
func (DuckDB) CeilTime(sql string, granularity hclspec.Granularity) string {
	if granularity == hclspec.Microsecond {
		return sql
	}
	return fmt.Sprintf("date_trunc('%s', %s + to_microseconds(%d))", granularity, sql, granularity.Tick().Microseconds()-1)
}

// Product implements Dialect.
func (DuckDB) Product(_ *expr.Node, a, b string) string { return "(" + a + " * " + b + ")" }

// WholeQuotient implements Dialect.
func (DuckDB) WholeQuotient(a, b string) string { return "((" + a + ") // (" + b + "))" }

// Cast implements Dialect.
func (d DuckDB) Cast(sql string, to datatype.Type) string {
	return "CAST(" + sql + " AS " + d.TypeName(to) + ")"
}

// Extreme implements Dialect.
func (DuckDB) Extreme(op expr.Op, sql string, _ datatype.Type) string { return extreme(op, sql) }

// Approximate implements Dialect. Direct casts garble the last digits, so both go through text.
func (d DuckDB) Approximate(sql string, from datatype.Type) string {
	return d.Cast(d.ToText(sql, from), doubleType)
}

// Exact implements Dialect.
func (d DuckDB) Exact(sql string, to datatype.Type) string {
	return d.Cast(d.ToText(sql, doubleType), to)
}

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
		return "('0x' || hex(" + sql + "))"
	case t.Kind == datatype.Decimal && t.WholeDigits() == 0: // DuckDB would write ".5".
		return "regexp_replace(CAST(" + sql + ` AS VARCHAR), '^(-?)\.', '\10.')`
	}
	return "CAST(" + sql + " AS VARCHAR)"
}

// Fits implements Dialect. DuckDB's own casts round and cut, so a pattern vets the text first.
func (d DuckDB) Fits(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text, datatype.Null:
		return "(" + sql + " = " + sql + ")"
	case datatype.JSON:
		return "json_valid(" + sql + ")"
	case datatype.Binary:
		return "regexp_full_match(" + sql + ", '" + pattern(t) + "')"
	case datatype.Double:
		return fitsDouble(sql)
	}
	return fmt.Sprintf("(regexp_full_match(%s, '%s') AND (TRY_%s IS NOT NULL OR %[1]s IS NULL))", sql, pattern(t), d.FromText(sql, t))
}

// fitsDouble refuses what overflows, underflows, or has digits that a double would change.
func fitsDouble(sql string) string {
	return fmt.Sprintf(`(CASE WHEN regexp_full_match(%[1]s, '%[3]s') THEN true WHEN NOT regexp_full_match(%[1]s, '%[4]s') THEN false `+
		`WHEN regexp_full_match(%[1]s, '%[5]s') THEN TRY_CAST(%[2]s AS HUGEINT) = TRY_CAST(%[1]s AS HUGEINT) `+
		`ELSE isfinite(%[2]s) AND %[2]s <> 0 AND strlen(trim(regexp_replace(%[1]s, '%[6]s', '', 'g'), '0')) <= 17 END)`,
		sql, "TRY_CAST("+sql+" AS DOUBLE)", specialDouble, pattern(doubleType), longInteger, notDigits)
}

// FromText implements Dialect.
func (d DuckDB) FromText(sql string, t datatype.Type) string {
	switch t.Kind {
	case datatype.Text:
		return sql
	case datatype.Binary:
		return "unhex(regexp_replace(" + sql + `, '^(0[xX]|\\x)', ''))`
	case datatype.TimestampTZ: // SQL Server writes a space before the offset; DuckDB reads none.
		sql = "replace(replace(replace(" + eraAfterDate(sql) + ", ' +', '+'), ' -', '-'), ' Z', 'Z')"
	case datatype.Date, datatype.Timestamp:
		sql = eraAfterDate(sql)
	}
	return d.Cast(sql, t)
}

// eraAfterDate moves PostgreSQL's trailing BC to where DuckDB reads it.
func eraAfterDate(sql string) string {
	return fmt.Sprintf(`CASE WHEN suffix(%[1]s, ' BC') THEN regexp_replace(%[1]s, '^([\d-]+)[ T]?(.*?) ?BC$', '\1 (BC) \2') ELSE %[1]s END`, sql)
}
