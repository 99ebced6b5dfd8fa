package dialect

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Function implements Dialect.
func (d Snowflake) Function(call *expr.Node, args []string) string {
	name := upperName(call.Op)
	inUTC := func(i int) string { return d.Cast(d.wallClock(args[i], call.Args[i].Type), timestampType) }
	// Snowflake takes a unit only as a bare literal, and args[0] has a cast around it.
	unit := func() string { return d.Text(call.Args[0].Text) }
	truncated := func(i int) string { return fn("DATE_TRUNC", unit(), inUTC(i)) }
	switch call.Op {
	case expr.OpWiden, expr.OpCast:
		return d.convert(args[0], call.Args[0].Type, call.Type)
	case expr.OpRemainder:
		return fn("MOD", args[0], nonZero(args[1]))
	case expr.OpGreatest:
		return fn("GREATEST_IGNORE_NULLS", args...)
	case expr.OpLeast:
		return fn("LEAST_IGNORE_NULLS", args...)
	case expr.OpRound:
		return d.round(call, args[0])
	case expr.OpFloor, expr.OpCeil:
		return d.Cast(fn(name, args[0]), call.Type)
	case expr.OpDivide:
		return d.divide(call, args[0], args[1])
	case expr.OpLower, expr.OpUpper:
		return fn(name, mapSpecialLetters(call.Op, args[0]))
	case expr.OpTrim:
		return fn("TRIM", args[0], trimmedCharacters(args))
	case expr.OpSubstr:
		return substring(args, unconverted)
	case expr.OpLike:
		return binary(args[0], "LIKE", args[1]+" ESCAPE "+d.Text(`\`))
	case expr.OpHash:
		return fn("SHA2", hashInput(d, call.Args, args, d.wallClock), "256")
	case expr.OpYear, expr.OpMonth, expr.OpDay:
		return fn(name, inUTC(0))
	case expr.OpDateTrunc:
		return d.Cast(truncated(1), call.Type)
	case expr.OpDateAdd:
		return d.Cast(fn("DATEADD", unit(), args[1], inUTC(2)), call.Type)
	case expr.OpDateDiff:
		return fn("DATEDIFF", unit(), truncated(1), truncated(2))
	case expr.OpConvertTimezone:
		return fn(name, args[0], args[1], inUTC(2))
	}
	// Snowflake has the other functions under the same name, and they behave the same.
	return fn(name, args...)
}

// convert casts by the rules of the language, which are the same on every warehouse.
func (d Snowflake) convert(sql string, from, to datatype.Type) string {
	switch {
	case from.Kind == datatype.Text:
		return d.castText(sql, to)
	case from.Kind == datatype.Double && to.Kind == datatype.Bigint:
		return d.Cast(d.roundToWhole(sql), to)
	case from.Kind == datatype.Double && to.Kind == datatype.Decimal:
		return d.Cast(d.Exact(sql, widestDecimal(to.Scale)), to)
	case from.Kind == datatype.Boolean:
		return d.Cast(caseOf(when(sql, "1"), when(not(sql), "0")), to)
	case to.Kind == datatype.Boolean:
		return binary(sql, "<>", "0")
	}
	return d.Cast(d.wallClock(sql, from), to)
}

// castText reads a text as the type, and fails with castFailure's message if it does not fit.
//
// No function of Snowflake raises an error, but a failing cast quotes the text that it was given. So the message
// is cast to a boolean. A branch that is not taken may still be evaluated, so the CASE stands within that cast.
func (d Snowflake) castText(sql string, to datatype.Type) string {
	trimmed := trimSpaces(d, sql)
	trueOrFailure := fn("TO_BOOLEAN", caseOf(
		when(not(d.Fits(trimmed, to)), castFailure(d, sql, to)),
		otherwise("'true'"),
	))
	return d.FromText(caseOf(when(trueOrFailure, trimmed)), to)
}

func (d Snowflake) round(call *expr.Node, sql string) string {
	if call.Type.Kind == datatype.Double {
		return roundDouble(d, call, sql, d.roundToWhole)
	}
	return d.Cast(fn("ROUND", d.Cast(sql, withCarry(call.Args[0].Type)), call.Args[1].Text), call.Type)
}

func (Snowflake) roundToWhole(sql string) string { return fn("ROUND", sql) }

// divide works on the decimals' digits as whole numbers, since a quotient keeps at most twelve places. It cuts the
// quotient off after one digit more than the call's scale, and that digit decides the last cast's rounding.
func (d Snowflake) divide(call *expr.Node, a, b string) string {
	if !bothExact(call) {
		return d.convert(quotient(a, b), doubleType, call.Type)
	}
	digits := func(sql string, t datatype.Type, shift int) string {
		withoutPoint := fn("REPLACE", d.ToText(sql, t), "'.'", "''")
		return d.Cast(withoutPoint+" || "+zeros(shift), wholeType)
	}
	typeA, typeB := call.Args[0].Type, call.Args[1].Type
	places := call.Type.Scale + 1
	shift := places + typeB.Scale - typeA.Scale
	dividend := digits(a, typeA, shift)
	divisor := nonZero(digits(b, typeB, -shift))
	resultDigits := d.Cast(d.truncatedQuotient(dividend, divisor), wholeType)
	return d.Cast(fmt.Sprintf("%s || 'e-%d'", d.ToText(resultDigits, wholeType), places), call.Type)
}

// wallClock is the wallClockFunc of Snowflake. It names the zone, because a view runs in the zone of its reader.
func (d Snowflake) wallClock(sql string, t datatype.Type) string {
	if t.Kind == datatype.TimestampTZ {
		return d.Cast(fn("CONVERT_TIMEZONE", "'UTC'", sql), timestampType)
	}
	return sql
}
