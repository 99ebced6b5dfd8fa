package dialect

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Function implements Dialect.
func (d DuckDB) Function(call *expr.Node, args []string) string {
	name := string(call.Op)
	inUTC := func(i int) string { return wallClock(args[i], call.Args[i].Type) }
	truncated := func(i int) string { return fn("date_trunc", args[0], inUTC(i)) }
	switch call.Op {
	case expr.OpWiden, expr.OpCast:
		return d.convert(args[0], call.Args[0].Type, call.Type)
	case expr.OpRound:
		return d.round(call, args[0])
	case expr.OpFloor, expr.OpCeil:
		if call.Type.Kind == datatype.Bigint {
			return args[0]
		}
		return d.Cast(fn(name, args[0]), call.Type)
	case expr.OpDivide:
		return d.divide(call, args[0], args[1])
	case expr.OpRemainder:
		return binary(args[0], "%", nonZero(args[1]))
	case expr.OpTrim:
		return fn("trim", args[0], trimmedCharacters(args))
	case expr.OpSubstr:
		return substring(args, unconverted)
	case expr.OpLike:
		return binary(args[0], "LIKE", args[1]+" ESCAPE "+d.Text(`\`))
	case expr.OpHash:
		return fn("sha256", hashInput(d, call.Args, args, wallClock))
	case expr.OpYear, expr.OpMonth, expr.OpDay:
		return fn(name, inUTC(0))
	case expr.OpDateTrunc:
		return fromWallClock(d, truncated(1), call.Type)
	case expr.OpDateAdd:
		sum := binary(wallClock(args[2], call.Type), "+", d.interval(call.Args[0].Text, args[1]))
		return fromWallClock(d, sum, call.Type)
	case expr.OpDateDiff: // Both ends are truncated first, so that every unit counts the boundaries crossed.
		return fn("date_diff", args[0], truncated(1), truncated(2))
	case expr.OpConvertTimezone:
		return fn("timezone", args[1], fn("timezone", args[0], args[2]))
	}
	// DuckDB has the other functions under the same name, and they behave the same.
	return fn(name, args...)
}

// convert casts by the rules of the language, which are the same on every warehouse.
func (d DuckDB) convert(sql string, from, to datatype.Type) string {
	switch {
	case from.Kind == datatype.Text:
		return castText(d, sql, to, fn("error", castFailure(d, sql, to)))
	case from.Kind == datatype.Double && to.Kind == datatype.Bigint: // The cast alone rounds halves to even.
		return d.Cast(fn("round", sql), to)
	case from.Kind == datatype.Double && to.Kind == datatype.Decimal:
		return d.Cast(d.Exact(sql, widestDecimal(to.Scale)), to)
	case from.Dated() && to.Kind == datatype.TimestampTZ:
		return fromWallClock(d, d.Cast(sql, timestampType), to)
	}
	return d.Cast(wallClock(sql, from), to)
}

func (d DuckDB) round(call *expr.Node, sql string) string {
	if from := call.Args[0].Type; from.Exact() {
		sql = d.Cast(sql, withCarry(from))
	}
	return d.Cast(fn("round", sql, call.Args[1].Text), call.Type)
}

// divide works on the decimals' digits as 128-bit integers, since DuckDB's / gives a double.
func (d DuckDB) divide(call *expr.Node, a, b string) string {
	if !bothExact(call) {
		return d.convert(quotient(a, b), doubleType, call.Type)
	}
	digits := func(sql string, shift int) string {
		withoutPoint := fn("replace", d.Cast(sql, textType), "'.'", "''")
		return cast(withoutPoint+" || "+zeros(shift), "HUGEINT")
	}
	scale := call.Type.Scale
	shift := scale + call.Args[1].Type.Scale - call.Args[0].Type.Scale
	dividend := digits(a, shift)
	divisor := nonZero(digits(b, -shift))
	// Half of the divisor, added away from zero, makes the integer division round.
	half := fn("sign", a) + " * " + binary(fn("abs", divisor), "//", "2")
	resultDigits := d.Cast(binary(dividend, "+", half)+" // "+divisor, wholeType)
	if scale == 0 {
		return resultDigits
	}
	lastPlace := d.Cast(quoteText("0."+strings.Repeat("0", scale-1)+"1"), datatype.DecimalOf(0, scale))
	return d.Cast(resultDigits+" * "+lastPlace, call.Type)
}

// interval is so many of a unit. DuckDB multiplies an interval in 32 bits, which small units would outgrow, so units
// of a fixed length are counted in microseconds.
func (DuckDB) interval(unit, count string) string {
	if length := hclspec.Granularity(unit).Tick(); length > 0 {
		return fmt.Sprintf("to_microseconds(%s * %d)", count, length.Microseconds())
	}
	return "INTERVAL " + quoteText("1 "+unit) + " * " + count
}
