package scalar

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// The lengths of units, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// daysInMonth is the length of a month within an interval that is compared or measured.
const daysInMonth = 30

// Interval is a constant length of time.
type Interval struct{ Months, Days, Microseconds int64 }

// unitLengths holds one of each unit that an interval can count.
var unitLengths = map[string]Interval{
	"millennium":  {Months: 12000},
	"century":     {Months: 1200},
	"decade":      {Months: 120},
	"year":        {Months: 12},
	"quarter":     {Months: 3},
	"month":       {Months: 1},
	"week":        {Days: 7},
	"day":         {Days: 1},
	"hour":        {Microseconds: hour},
	"minute":      {Microseconds: minute},
	"second":      {Microseconds: second},
	"millisecond": {Microseconds: 1000},
	"microsecond": {Microseconds: 1},
}

// ConstantInterval returns the value if it is a constant interval.
func (v Value) ConstantInterval() (Interval, bool) {
	if v.shape != interval {
		return Interval{}, false
	}
	months, hasMonths := integerOf(v.members[0].node)
	days, hasDays := integerOf(v.members[1].node)
	microseconds, hasMicroseconds := integerOf(v.members[2].node)
	return Interval{months, days, microseconds}, hasMonths && hasDays && hasMicroseconds
}

// Step returns a value that is a constant interval, or a text literal that is written like one.
func (b Binder) Step(v Value, at sqlast.Span) (Interval, bool) {
	if v.isTextLiteral() {
		v = site{b, at}.duration(v).value()
	}
	return v.ConstantInterval()
}

// duration is an interval as three bigints. It is NULL if one of them is.
type duration struct{ months, days, microseconds *expr.Node }

func (i Interval) duration() duration {
	return duration{expr.Int(i.Months), expr.Int(i.Days), expr.Int(i.Microseconds)}
}

func (d duration) value() Value {
	return Value{shape: interval, members: []Value{computed(d.months), computed(d.days), computed(d.microseconds)}}
}

// duration converts a value to an interval.
func (s site) duration(v Value) duration {
	switch {
	case v.shape == interval:
		return duration{v.members[0].node, v.members[1].node, v.members[2].node}
	case v.isUntyped():
		return duration{expr.Int(0), expr.Int(0), v.node.As(bigint)}
	}
	constant, isConstant := v.Constant()
	if !isConstant || !v.is(datatype.Text) {
		s.fail("Interval required", "This is %s, and only a constant text converts to an interval. "+
			"For a number of days, say, write INTERVAL (x) DAY.", v.typeName())
	}
	if constant.Nullable {
		return s.duration(null())
	}
	return s.parseInterval(constant.Text)
}

var (
	intervalTerm  = regexp.MustCompile(`^(-?\d{1,18}(?:\.\d{1,6})?) *([a-z]+) *`)
	intervalClock = regexp.MustCompile(`^(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,6})?))?$`)
)

func (s site) parseInterval(written string) duration {
	invalid := func() {
		s.fail("Invalid interval", "'%s' is not an interval that Chronoform reads. Write it like '1 year 2 months', "+
			"'-3 days' or '1 day 10:30:00', with no fraction of a unit above a day.", written)
	}
	rest, isPast := strings.CutSuffix(strings.ToLower(strings.TrimSpace(written)), " ago")
	if plainNumber.MatchString(rest) && !isPast {
		rest += " seconds"
	}
	if clock := rest[strings.LastIndex(rest, " ")+1:]; intervalClock.MatchString(clock) && !isPast {
		match := intervalClock.FindStringSubmatch(clock)
		sign := match[1]
		terms := []string{match[2] + "h ", match[3] + "m ", "0" + match[4] + "s"}
		rest = strings.TrimSuffix(rest, clock) + sign + strings.Join(terms, sign)
	}
	total := Interval{}.duration()
	for first := true; first || rest != ""; first = false {
		match := intervalTerm.FindStringSubmatch(rest)
		if match == nil {
			invalid()
		}
		term, isValid := parseTerm(match[1], units[match[2]])
		if !isValid {
			invalid()
		}
		total = total.plus(term)
		rest = rest[len(match[0]):]
	}
	if isPast {
		return total.times(expr.Int(-1))
	}
	return total
}

// parseTerm reads so many of a unit. A fraction must come to whole microseconds.
func parseTerm(number, unit string) (duration, bool) {
	length, isUnit := unitLengths[unit]
	whole, fraction, _ := strings.Cut(number, ".")
	count, _ := strconv.ParseInt(whole, 10, 64) // The pattern admits only short numbers.
	term := length.duration().times(expr.Int(count))
	if strings.Trim(fraction, "0") == "" {
		return term, isUnit
	}
	rest, _ := new(big.Rat).SetString(number)
	rest.Sub(rest, big.NewRat(count, 1))
	rest.Mul(rest, big.NewRat(length.Days*day+length.Microseconds, 1))
	term.microseconds = add(term.microseconds, expr.Int(rest.Num().Int64()))
	return term, isUnit && length.Months == 0 && length.Days <= 1 && rest.IsInt()
}

func (d duration) plus(other duration) duration {
	return duration{add(d.months, other.months), add(d.days, other.days), add(d.microseconds, other.microseconds)}
}

func (d duration) times(factor *expr.Node) duration {
	isEmpty := isZero(d.months) && isZero(d.days) && isZero(d.microseconds)
	scaled := func(part *expr.Node) *expr.Node {
		value, isConstant := integerOf(part)
		switch {
		case isZero(part) && !isEmpty: // Another part is NULL where the factor is.
			return part
		case isConstant:
			return multiply(factor, value)
		}
		return expr.Apply(expr.OpMultiply, bigint, part, factor)
	}
	return duration{scaled(d.months), scaled(d.days), scaled(d.microseconds)}
}

// length counts the microseconds by which intervals are compared.
func (d duration) length() *expr.Node {
	return add(multiply(add(multiply(d.months, daysInMonth), d.days), day), d.microseconds)
}

// after returns the instant that lies so long after a timestamp.
func (d duration) after(moment *expr.Node) *expr.Node {
	for i, count := range []*expr.Node{d.months, d.days, d.microseconds} {
		if !isZero(count) {
			moment = addUnits([]string{"month", "day", "microsecond"}[i], count, moment)
		}
	}
	return moment
}

// toInterval returns the function to_days or one like it, which the parser also calls for INTERVAL x DAY.
func toInterval(unit string) func(invocation) Value {
	return func(c invocation) Value {
		length := unitLengths[unit]
		takesFraction := unit == "second" || unit == "millisecond"
		if !takesFraction {
			return length.duration().times(folded(asWritten(c.arg(0, datatype.Bigint)))).value()
		}
		count := c.arg(0, datatype.Double)
		if whole := asWritten(count); whole.Type == bigint {
			return length.duration().times(folded(whole)).value()
		}
		shifted := expr.Apply(expr.OpMultiply, double, count, doubleLiteral(float64(length.Microseconds)))
		if constant := evaluate(count); constant != nil && !constant.Nullable {
			value, _ := strconv.ParseFloat(constant.Text, 64) // It is a literal's text form.
			shifted = doubleLiteral(value * float64(length.Microseconds))
		}
		return duration{expr.Int(0), expr.Int(0), folded(expr.Apply(expr.OpConvert, bigint, shifted))}.value()
	}
}

// asWritten returns the bigint x of INTERVAL x DAY, which the parser has sent through a double. For another count it
// returns that.
func asWritten(count *expr.Node) *expr.Node {
	n := count
	if n.Op == expr.OpConvert && n.Args[0].Op == opTruncDouble {
		n = n.Args[0].Args[0]
	}
	if n.Op == expr.OpWiden && n.Type == double && n.Args[0].Type == bigint {
		return n.Args[0]
	}
	return count
}

// part returns a field of the interval. Nothing is carried from hours into days, or from days into months.
func (d duration) part(unit string) (n *expr.Node, exists bool) {
	switch unit {
	case "millennium", "century", "decade", "year":
		n = divide(d.months, unitLengths[unit].Months)
	case "quarter":
		n = add(divide(modulo(d.months, 12), 3), expr.Int(1))
	case "month":
		n = modulo(d.months, 12)
	case "day":
		n = d.days
	case "hour":
		n = divide(d.microseconds, hour)
	case "minute":
		n = divide(modulo(d.microseconds, hour), minute)
	case "second", "millisecond", "microsecond":
		n = divide(modulo(d.microseconds, minute), unitLengths[unit].Microseconds)
	case "epoch":
		return d.seconds(), true
	default:
		return nil, false
	}
	return d.value().unlessNull(n), true
}

// seconds counts a year as 365.25 days.
func (d duration) seconds() *expr.Node {
	const secondsInDay, secondsInYear = day / second, 31_557_600
	days := add(multiply(modulo(d.months, 12), daysInMonth), d.days)
	whole := add(multiply(divide(d.months, 12), secondsInYear), multiply(days, secondsInDay))
	fraction := expr.Apply(expr.OpQuotient, double, d.microseconds.As(double), doubleLiteral(second))
	return expr.Apply(expr.OpAdd, double, whole.As(double), fraction)
}

// text writes the interval as in "1 year 2 days 03:04:05.6".
func (d duration) text() *expr.Node {
	isNot := func(n *expr.Node, value int) *expr.Node { return expr.Compare(expr.OpNotEqual, n, expr.Int(value)) }
	suffix := func(condition *expr.Node, value *expr.Node) *expr.Node {
		return expr.If(condition, value, expr.Text(""))
	}
	var terms, hasNone []*expr.Node
	for i, count := range []*expr.Node{divide(d.months, 12), modulo(d.months, 12), d.days} {
		if !isZero(count) {
			unit := expr.Text([]string{" year", " month", " day"}[i])
			plural := suffix(isNot(absolute(count), 1), expr.Text("s"))
			terms = append(terms, suffix(isNot(count, 0), join(count.As(text), unit, plural, expr.Text(" "))))
			hasNone = append(hasNone, expr.Not(isNot(count, 0)))
		}
	}
	size := absolute(d.microseconds)
	padded := func(n *expr.Node, width int) *expr.Node {
		return expr.Call("lpad", n.As(text), expr.Int(width), expr.Text("0"))
	}
	hours := divide(size, hour)
	fraction := join(expr.Text("."), padded(modulo(size, second), 6))
	clock := join(
		suffix(isNegative(d.microseconds), expr.Text("-")),
		suffix(expr.Compare(expr.OpLess, hours, expr.Int(10)), expr.Text("0")), hours.As(text),
		expr.Text(":"), padded(divide(modulo(size, hour), minute), 2),
		expr.Text(":"), padded(divide(modulo(size, minute), second), 2),
		expr.Call("rtrim", expr.Call("rtrim", fraction, expr.Text("0")), expr.Text(".")),
	)
	terms = append(terms, suffix(expr.Or(isNot(d.microseconds, 0), expr.And(hasNone...)), clock))
	return d.value().unlessNull(expr.Call("rtrim", join(terms...), expr.Text(" ")))
}
