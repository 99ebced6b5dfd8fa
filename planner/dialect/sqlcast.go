package dialect

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/rowfunc"
)

// This file has the casts of users' SQL that differ from those of HCL: DuckDB's own, of texts and of doubles.

// compileSQLCast writes OpConvert, OpTryConvert and OpConvertOrNull.
func compileSQLCast(d Dialect, n *expr.Node, sql string) string {
	switch {
	case WarehouseOf(d) == hclspec.DuckDB && n.Op == expr.OpConvert:
		return d.Cast(sql, n.Type)
	case WarehouseOf(d) == hclspec.DuckDB:
		return tryCast(sql, d.TypeName(n.Type))
	case n.Args[0].Type.Kind == datatype.Double:
		return roundAsDuckDB(d, sql, n.Type)
	}
	return readAsDuckDB(d, n, sql)
}

// roundAsDuckDB converts a double to an exact number on a server. For a bigint DuckDB rounds halves to even. For a
// decimal it shifts the point within the double, and rounds that number's halves away from zero.
func roundAsDuckDB(d Dialect, sql string, to datatype.Type) string {
	if to.Kind == datatype.Bigint {
		if isSnowflake(d) {
			sql = rowfunc.SnowflakeRoundToEven(sql)
		}
		return d.Cast(sql, to)
	}
	shifted := binary(sql, "*", d.Cast(fmt.Sprintf("'1e%d'", to.Scale), doubleType))
	digits := fn("cf_digits", shifted)
	if isSnowflake(d) {
		digits = d.Cast(fn("ROUND", shifted), wholeType)
	}
	if to.Scale == 0 {
		return d.Cast(digits, to)
	}
	lastPlace := d.Cast(quoteText("0."+strings.Repeat("0", to.Scale-1)+"1"), datatype.DecimalOf(0, to.Scale))
	return d.Cast(digits+" * "+lastPlace, to)
}

// reading sorts texts by what DuckDB's cast to a type makes of them. Each pattern is of a whole text.
type reading struct {
	// usual matches texts that a server reads as DuckDB does, but for spaces and a part that the type lacks.
	usual string
	// possible matches all that DuckDB can read, and excess those among them that it surely cannot.
	possible, excess string
}

func readingOf(t datatype.Type) reading {
	const (
		space      = "[ \t-\r]*"
		anything   = "(.|\n)*"
		number     = `[+-]?([0-9][0-9_]*\.?|\.[0-9])[0-9_]*([eE][+-]?[0-9_.]*)?`
		day        = `[0-9]{4}-[0-9]{2}-[0-9]{2}`
		minute     = `([01][0-9]|2[0-3]):[0-5][0-9]`
		second     = minute + `:[0-5][0-9]`
		clock      = second + `(\.[0-9]{1,6})?`
		zone       = `(Z|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?`
		namedValue = `[+-]?([iI][nN][fF]|[nN][aA][nN]|[eE][pP][oO][cC][hH])` + anything
		anyDay     = space + `(-?[0-9]+[-/\\ ](0?[1-9]|1[0-2])[-/\\ ][0-9][0-9]?(([^0-9]|` + "\n)" + anything + ")?|" +
			namedValue + ")"
	)
	switch t.Kind {
	case datatype.Bigint:
		const belowLimit = `[0-9]{1,18}|[1-8][0-9]{18}|9[01][0-9]{17}|92[01][0-9]{16}`
		return reading{
			usual:    ` *[+-]?((` + belowLimit + `)(\.[0-9]{0,18})?|\.[0-9]{1,18}) *`,
			possible: space + "(" + number + `|[+-]?0[xXbB][0-9a-fA-F_]*|[+-]` + "[ \t-\r]" + ")" + space,
			excess:   `[+-]?([1-9][0-9]{19,}|9[3-9][0-9]{17})(\.[0-9]*)?`,
		}
	case datatype.Decimal:
		whole := "0+"
		if t.WholeDigits() > 0 {
			whole = fmt.Sprintf("0*[0-9]{1,%d}", t.WholeDigits())
		}
		return reading{
			usual:    ` *([+-]?(` + whole + `(\.[0-9]{0,38})?|\.[0-9]{1,38})) *`,
			possible: space + "(" + number + `|[+-]` + "[ \t-\r]" + ")" + space,
			excess:   fmt.Sprintf(`[+-]?[1-9][0-9]{%d,}(\.[0-9]*)?`, t.WholeDigits()),
		}
	case datatype.Double:
		return reading{
			usual:    ` *([+-]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})([eE][+-]?[0-9][0-9]?)?|-?inf|NaN|nan) *`,
			possible: space + `\+?(` + number + "|" + namedValue + ")" + space,
		}
	case datatype.Boolean:
		return reading{usual: "(" + pattern(t) + ")", possible: pattern(t)}
	case datatype.Date, datatype.Timestamp, datatype.TimestampTZ:
		return reading{usual: " *" + day + "([ T](" + minute + "|" + clock + zone + "))?", possible: anyDay}
	case datatype.Time:
		return reading{
			usual:    " *(" + minute + "|" + clock + ") *",
			possible: anything + "[0-9]:" + anything + "|" + anyDay,
		}
	}
	return reading{usual: "(" + UUIDPattern + ")", possible: "[{}0-9a-fA-F-]{32,}"}
}

// readAsDuckDB converts a text on a server. It fails for an unusual text, of which only DuckDB knows the value.
func readAsDuckDB(d Dialect, n *expr.Node, sql string) string {
	value, isUnreadable := readUsualText(d, sql, n.Type)
	fails := sql + " IS NOT NULL AND " + value + " IS NULL"
	message := castFailure(d, sql, n.Type)
	switch n.Op {
	case expr.OpConvertOrNull:
		return value
	case expr.OpTryConvert:
		fails += " AND " + not(isUnreadable)
		message = d.Text(`try_cast: only DuckDB can tell whether "`) + " || " + sql + " || " +
			d.Text(`" is a `+n.Type.String())
	}
	return unless(d, fails, message, value)
}

// readUsualText returns the value of a text, which is NULL unless it is certain. A text without a value is one that
// DuckDB cannot read either where the condition is true.
func readUsualText(d Dialect, sql string, to datatype.Type) (value, isUnreadable string) {
	if to.Kind == datatype.JSON { // Only PostgreSQL gets here, and its routine fails for an unusual text.
		return d.Cast(caseOf(when(fn("cf_json_valid", sql), sql)), to), "TRUE"
	}
	matches := Postgres{}.matches
	if isSnowflake(d) {
		matches = Snowflake{}.matches
	}
	r := readingOf(to)
	isUsual := matches(sql, r.usual)
	isUnreadable = not(matches(sql, r.possible))
	if r.excess != "" {
		isUnreadable += " OR " + matches(sql, r.excess)
	}
	text := trimSpaces(d, sql)
	switch to.Kind {
	case datatype.Date:
		text = fn("LEFT", text, "10")
	case datatype.Timestamp: // DuckDB ignores an offset.
		text = fn("REGEXP_REPLACE", text, d.Text(`(:[0-9.]+)(Z|[+-][0-9:]+)$`), d.Text(`\1`))
	}
	if to.Dated() {
		// The pattern admits February 30, which nobody reads, and the year 0, which DuckDB does.
		isUnreadable += " OR " + isUsual + " AND " + fn("LEFT", text, "4") + " <> '0000'"
		isUsual += " AND " + d.Fits(fn("LEFT", trimSpaces(d, sql), "10"), datatype.Of(datatype.Date))
	}
	return d.FromText(parens(caseOf(when(isUsual, text))), to), parens(isUnreadable)
}
