package dialect

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// This file has the parts of row functions that several dialects share.

// upperName is the name of a function that SQL calls as the language does.
func upperName(op expr.Op) string { return strings.ToUpper(string(op)) }

// quotient divides by the warehouse's own rules, and gives NULL for a divisor of zero.
func quotient(a, b string) string { return binary(a, "/", nonZero(b)) }

// bothExact reports whether neither operand of a call is a double.
func bothExact(call *expr.Node) bool { return call.Args[0].Type.Exact() && call.Args[1].Type.Exact() }

// withCarry is a decimal with one more digit before the point, which rounding up may need.
func withCarry(t datatype.Type) datatype.Type { return datatype.DecimalOf(t.WholeDigits()+1, t.Scale) }

// zeros is a string literal of so many zeros. It is empty for a negative count.
func zeros(count int) string { return quoteText(strings.Repeat("0", max(count, 0))) }

// inBigintRange is true for the numbers that a bigint holds. It has no parentheses.
func inBigintRange(sql string) string {
	return sql + " BETWEEN -9223372036854775808 AND 9223372036854775807"
}

// trimmedCharacters is what a call of trim removes: its second argument, or else spaces.
func trimmedCharacters(args []string) string {
	if len(args) > 1 {
		return args[1]
	}
	return "' '"
}

// trimSpaces removes the spaces around a text.
func trimSpaces(d Dialect, sql string) string {
	return d.Function(&expr.Node{Op: expr.OpTrim}, []string{sql})
}

// castText reads a text without the spaces around it. A text that does not fit the type gives ifUnfit.
func castText(d Dialect, sql string, to datatype.Type, ifUnfit string) string {
	trimmed := trimSpaces(d, sql)
	return parens(caseOf(
		when(not(d.Fits(trimmed, to)), ifUnfit),
		otherwise(d.FromText(trimmed, to)),
	))
}

// castFailure is the message for a text that is not of a type.
func castFailure(d Dialect, sql string, to datatype.Type) string {
	return d.Text(`cast: "`) + " || " + sql + " || " + d.Text(`" is not a `+to.String())
}

// wallClockFunc reads a timestamptz as a timestamp in UTC, and leaves values of other types alone.
type wallClockFunc func(sql string, t datatype.Type) string

// wallClock is the wallClockFunc of DuckDB and PostgreSQL.
func wallClock(sql string, t datatype.Type) string {
	if t.Kind == datatype.TimestampTZ {
		return fn("timezone", "'UTC'", sql)
	}
	return sql
}

// fromWallClock gives a timestamp in UTC another type, on DuckDB and PostgreSQL.
func fromWallClock(d Dialect, sql string, to datatype.Type) string {
	if to.Kind == datatype.TimestampTZ {
		return fn("timezone", "'UTC'", sql)
	}
	return d.Cast(sql, to)
}

// hashInput is the text that hash digests: each value's text form behind its length, with "-" for NULL.
// Users store these keys elsewhere, so the text must never change; see docs/expressions.md.
func hashInput(d Dialect, values []*expr.Node, args []string, wallClock wallClockFunc) string {
	parts := make([]string, len(args))
	for i, sql := range args {
		t := values[i].Type
		if t.Kind == datatype.TimestampTZ {
			sql = wallClock(sql, t)
			t = timestampType
		}
		text := hashedText(d, sql, t)
		length := d.Cast(fn("LENGTH", text), textType)
		parts[i] = fn("COALESCE", length+" || ':' || "+text, "'-'")
	}
	return strings.Join(parts, " || ")
}

// hashedText is a value's text form without trailing zeros and without a time of midnight. A key thus survives
// when its column widens from bigint to decimal, or from date to timestamp.
func hashedText(d Dialect, sql string, t datatype.Type) string {
	text := d.ToText(sql, t)
	switch {
	case t.Scale > 0:
		return withoutTrailingZeros(text)
	case t.Kind == datatype.Timestamp:
		// The bar marks the end of the text, so that a time with a fraction of a second does not match.
		withoutMidnight := fn("REPLACE", text+" || '|'", "' 00:00:00|'", "''")
		return fn("REPLACE", withoutMidnight, "'|'", "''")
	}
	return text
}

// withoutTrailingZeros shortens a text that ends in a fraction. The point goes too if no digit is left after it.
func withoutTrailingZeros(text string) string { return fn("RTRIM", fn("RTRIM", text, "'0'"), "'.'") }

// roundDouble rounds halves away from zero, given a function that does so to a whole number.
func roundDouble(d Dialect, call *expr.Node, sql string, roundToWhole func(string) string) string {
	const wholeFrom = "4503599627370496"         // From 2^52 on, every double is whole.
	places, _ := strconv.Atoi(call.Args[1].Text) // It is a checked literal.
	factor := d.Cast(fmt.Sprintf("'1e%d'", max(places, -places)), doubleType)
	shift, shiftBack := " * "+factor, " / "+factor
	if places < 0 {
		shift, shiftBack = shiftBack, shift
	}
	hasDigitsToRound := fn("ABS", sql) + " < " + d.Cast(wholeFrom, doubleType) + shiftBack
	return parens(caseOf(
		when(hasDigitsToRound, roundToWhole(parens(sql+shift))+shiftBack),
		otherwise(sql),
	))
}

// substring counts from 0, and from the end for a negative offset. A negative length takes the rest.
// toPosition converts a bigint to the type that the warehouse's text functions take.
func substring(args []string, toPosition func(string) string) string {
	const beyondAnyText = "1000000000"
	bounded := func(sql string) string {
		return toPosition(caseOf(when(sql+" NOT BETWEEN 0 AND "+beyondAnyText, beyondAnyText), otherwise(sql)))
	}
	text, offset := args[0], args[1]
	fromEnd := fn("LENGTH", text) + " + " + offset
	start := caseOf(
		when(offset+" >= 0", offset),
		when(fromEnd+" > 0", fromEnd),
		when(offset+" < 0", "0"),
	)
	rest := fn("SUBSTRING", text, bounded(parens(start))+" + 1")
	if len(args) == 2 {
		return rest
	}
	return fn("LEFT", rest, bounded(args[2]))
}

// unconverted is the toPosition of a warehouse whose text functions take a bigint.
func unconverted(sql string) string { return sql }

// mapSpecialLetters prepares a text for upper or lower, so that those change each letter by itself. ICU would turn
// some letters into several, and others by their place in a word.
func mapSpecialLetters(op expr.Op, sql string) string {
	if op == expr.OpUpper {
		return fn("TRANSLATE", sql, "'ß'", "'ẞ'")
	}
	return fn("TRANSLATE", sql, "'Σİ'", "'σi'")
}
