package dialect

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Function implements Dialect.
func (d Postgres) Function(call *expr.Node, args []string) string {
	name := string(call.Op)
	// Without the cast, PostgreSQL would take a date as a timestamptz.
	inUTC := func(i int) string { return d.Cast(wallClock(args[i], call.Args[i].Type), timestampType) }
	truncated := func(i int) string { return fn("date_trunc", args[0], inUTC(i)) }
	switch call.Op {
	case expr.OpWiden, expr.OpCast:
		return d.convert(args[0], call.Args[0].Type, call.Type)
	case expr.OpRemainder:
		if call.Type.Kind == datatype.Double {
			return fn("cf_mod", args[0], nonZero(args[1]))
		}
		return binary(args[0], "%", nonZero(args[1]))
	case expr.OpRound:
		if call.Type.Kind == datatype.Double {
			return roundDouble(d, call, args[0], d.roundToWhole)
		}
		return d.Cast(fn("round", cast(args[0], "NUMERIC"), call.Args[1].Text), call.Type)
	case expr.OpFloor, expr.OpCeil:
		if call.Type.Kind == datatype.Bigint {
			return args[0]
		}
		return d.Cast(fn(name, args[0]), call.Type)
	case expr.OpDivide:
		return d.divide(call, args[0], args[1])
	case expr.OpLower, expr.OpUpper:
		return d.Cast(fn(name, mapSpecialLetters(call.Op, args[0])+` COLLATE "und-x-icu"`), textType)
	case expr.OpLength:
		return d.Cast(fn("length", args[0]), bigintType)
	case expr.OpTrim:
		return fn("btrim", args...)
	case expr.OpSubstr:
		return substring(args, func(sql string) string { return cast(sql, "INTEGER") })
	case expr.OpLike:
		return binary(args[0], "LIKE", args[1])
	case expr.OpHash:
		input := fn("convert_to", hashInput(d, call.Args, args, wallClock), "'UTF8'")
		return d.Cast(fn("encode", fn("sha256", input), "'hex'"), textType)
	case expr.OpYear, expr.OpMonth, expr.OpDay:
		return d.Cast(d.extract(name, inUTC(0)), bigintType)
	case expr.OpDateTrunc:
		return fromWallClock(d, truncated(1), call.Type)
	case expr.OpDateAdd:
		return fromWallClock(d, binary(inUTC(2), "+", d.interval(call.Args[0].Text, args[1])), call.Type)
	case expr.OpDateDiff:
		return d.Cast(d.unitsBetween(call.Args[0].Text, truncated(1), truncated(2)), bigintType)
	case expr.OpConvertTimezone:
		// Without the colon, CET would be an abbreviation with no summer time.
		zone := func(i int) string { return "':' || " + args[i] }
		return fn("timezone", zone(1), fn("timezone", zone(0), inUTC(2)))
	}
	// PostgreSQL has the other functions under the same name, and they behave the same.
	return fn(name, args...)
}

// convert casts by the rules of the language, which are the same on every warehouse.
func (d Postgres) convert(sql string, from, to datatype.Type) string {
	switch {
	case from.Kind == datatype.Text:
		return castText(d, sql, to, d.FromText(fn("cf_fail", castFailure(d, sql, to)), to))
	case from.Kind == datatype.Double && to.Kind == datatype.Bigint:
		return d.Cast(d.roundToWhole(sql), to)
	case from.Kind == datatype.Double && to.Kind == datatype.Decimal:
		return d.Exact(sql, to)
	case from.Kind == datatype.Boolean:
		return d.Cast(cast(sql, "INTEGER"), to)
	case to.Kind == datatype.Boolean:
		return binary(sql, "<>", "0")
	case from.Dated() && to.Kind == datatype.TimestampTZ:
		return fromWallClock(d, d.Cast(sql, timestampType), to)
	}
	return d.Cast(wallClock(sql, from), to)
}

// roundToWhole rounds a double's halves away from zero. PostgreSQL's round would take them to even.
func (Postgres) roundToWhole(sql string) string {
	whole := fn("trunc", sql)
	fraction := binary(sql, "-", whole)
	return binary(whole, "+", fn("trunc", "2 * "+fraction))
}

// divide cuts the quotient off after one digit more than the call's scale. That digit decides the cast's rounding.
func (d Postgres) divide(call *expr.Node, a, b string) string {
	if !bothExact(call) {
		return d.Exact(quotient(a, b), call.Type)
	}
	places := call.Type.Scale + 1
	digits := fn("div", fmt.Sprintf("%s * 1e%d", a, places), nonZero(b))
	return d.Cast(fmt.Sprintf("%s * 1e-%d", digits, places), call.Type)
}

func (Postgres) extract(part, sql string) string { return fn("EXTRACT", part+" FROM "+sql) }

// interval is so many of a unit. PostgreSQL's intervals know no quarter.
func (Postgres) interval(unit, count string) string {
	length := "1 " + unit
	if unit == "quarter" {
		length = "3 months"
	}
	return "INTERVAL " + quoteText(length) + " * " + count
}

// monthsInUnit has the units whose length in days varies.
var monthsInUnit = map[string]int{"year": 12, "quarter": 3, "month": 1}

// unitsBetween counts the units between two timestamps, each of which is the start of a unit.
func (d Postgres) unitsBetween(unit, from, to string) string {
	difference := func(part string) string { return d.extract(part, to) + " - " + d.extract(part, from) }
	if length, ok := monthsInUnit[unit]; ok {
		months := binary(parens(difference("year"))+" * 12", "+", difference("month"))
		return fmt.Sprintf("%s / %d", months, length)
	}
	length := hclspec.Granularity(unit).Tick()
	if unit == "week" {
		length = 7 * hclspec.Day.Tick()
	}
	microseconds := d.extract("epoch", to+" - "+from) + " * 1000000"
	return fn("div", microseconds, fmt.Sprint(length.Microseconds()))
}
