package scalar

import (
	"maps"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// unitNames lists each part of a date with its other names. The first is that of its function.
var unitNames = []string{
	"millennium millennia millenniums mil mils millenium",
	"century centuries cent c",
	"decade decades dec decs",
	"year years yr yrs y",
	"quarter quarters",
	"month months mon mons",
	"week weeks w weekofyear",
	"day days d dayofmonth",
	"hour hours hr hrs h",
	"minute minutes min mins m",
	"second seconds sec secs s",
	"millisecond milliseconds ms msec msecs msecond mseconds",
	"microsecond microseconds us usec usecs usecond useconds",
	"dayofweek dow weekday",
	"dayofyear doy",
	"isodow", "isoyear", "yearweek", "epoch",
}

// units holds the part that each name stands for.
var units = func() map[string]string {
	byName := map[string]string{}
	for _, line := range unitNames {
		names := strings.Fields(line)
		for _, name := range names {
			byName[name] = names[0]
		}
	}
	return byName
}()

var unixEpoch = expr.Literal(timestamp, "1970-01-01 00:00:00")

func addUnits(unit string, count, moment *expr.Node) *expr.Node {
	return expr.Apply(expr.OpDateAdd, moment.Type, expr.Text(unit), count, moment)
}

// boundaries counts the starts of a unit from one date or timestamp to another.
func boundaries(unit string, from, to *expr.Node) *expr.Node {
	return expr.Apply(expr.OpDateDiff, bigint, expr.Text(unit), from, to)
}

// withClock makes a date a timestamp.
func withClock(n *expr.Node) *expr.Node {
	if n.Type == date {
		return n.As(timestamp)
	}
	return n
}

func microsecondOfDay(time *expr.Node) *expr.Node { return expr.Call("microsecond_of_day", time) }

// temporalArithmetic types an operator if an operand is a date, a time or an interval.
func (c invocation) temporalArithmetic() (result Value, isTemporal bool) {
	rank := func(v Value) int {
		return slices.Index([]bool{v.typ().Dated(), v.is(datatype.Time), v.shape == interval, true}, true)
	}
	a, b := c.args[0], c.args[1]
	if commutes := c.name == "+" || c.name == "*"; commutes && rank(b) < rank(a) {
		a, b = b, a
	}
	if !a.typ().Dated() && !a.is(datatype.Time) && a.shape != interval {
		return Value{}, false
	}
	isSum := c.name == "+" || c.name == "-"
	sign := map[string]int64{"+": 1, "-": -1}[c.name]
	switch {
	case a.shape == interval && c.name == "*" && b.is(datatype.Bigint):
		return c.duration(a).times(b.node).value(), true
	case a.shape == interval && !isSum:
		c.fail("Not supported", "An interval can only be multiplied by an integer. Compute with its seconds, epoch(x).")
	case isSum && (b.shape == interval || b.isTextLiteral() && c.name == "+" && !a.is(datatype.Date)):
		return c.shift(a, c.duration(b).times(expr.Int(sign))), true
	case isSum && a.is(datatype.Date) && b.is(datatype.Bigint):
		return computed(addUnits("day", multiply(b.node, sign), a.node)), true
	case c.name == "+" && a.is(datatype.Date) && b.is(datatype.Time):
		return computed(addUnits("microsecond", microsecondOfDay(b.node), withClock(a.node))), true
	case c.name == "-" && a.is(datatype.Date) && b.is(datatype.Date):
		return computed(boundaries("day", b.node, a.node)), true
	case c.name == "-" && a.typ().Dated() && b.typ().Dated():
		elapsed := boundaries("microsecond", withClock(b.node), withClock(a.node))
		return duration{expr.Int(0), divide(elapsed, day), modulo(elapsed, day)}.value(), true
	}
	c.failAsMismatch()
	return Value{}, true
}

// shift adds an interval to a date, a timestamp, a time or another interval.
func (s site) shift(v Value, by duration) Value {
	switch {
	case v.shape == interval:
		return s.duration(v).plus(by).value()
	case v.is(datatype.Time):
		moment := addUnits("microsecond", add(microsecondOfDay(v.node), modulo(by.microseconds, day)), unixEpoch)
		return computed(by.value().unlessNull(expr.Apply(expr.OpCast, v.typ(), moment)))
	}
	return computed(by.after(withClock(v.node)))
}

func (c invocation) dateAdd() Value {
	c.name = "+"
	return c.arithmetic()
}

// unit returns the first argument, which names a part of a date.
func (c invocation) unit() string {
	name := strings.ToLower(c.constantText(0))
	unit, exists := units[name]
	if !exists {
		known := slices.Collect(maps.Values(units))
		c.fail("Unknown unit", "%q is not a part of a date that Chronoform has.%s", name, diag.Suggest(name, known))
	}
	return unit
}

func (c invocation) failForUnit(unit string) {
	c.fail("Unknown unit", "%s() does not take the unit %q here. Use one such as year, month, day or second.",
		c.name, unit)
}

func (c invocation) datePart() Value {
	unit := c.unit()
	c.args = c.args[1:]
	return c.part(unit)
}

// partByName is year() and the functions like it.
func (c invocation) partByName() Value { return c.part(units[c.name]) }

func (c invocation) part(unit string) Value {
	switch v := c.args[0]; {
	case v.shape == interval:
		n, exists := c.duration(v).part(unit)
		if !exists {
			c.failForUnit(unit)
		}
		return computed(n)
	case v.is(datatype.Time):
		if unitLengths[unit].Microseconds == 0 && unit != "epoch" {
			c.failForUnit(unit)
		}
		return computed(partOfTime(unit, microsecondOfDay(v.node)))
	case unit == "year" || unit == "month" || unit == "day":
		return computed(expr.Apply(expr.Op(unit), bigint, c.withCommonYear(c.moment(0))))
	}
	return c.fromCatalog(unit)
}

// partOfTime takes a time as the interval since midnight, so that 24:00:00 has the hour 24.
func partOfTime(unit string, microseconds *expr.Node) *expr.Node {
	n, _ := duration{expr.Int(0), expr.Int(0), microseconds}.part(unit)
	return n
}

// moment returns an argument that must be a date or a timestamp.
func (c invocation) moment(i int) *expr.Node {
	if v := c.args[i]; v.typ().Dated() {
		return v.node
	}
	return c.arg(i, datatype.Timestamp)
}

// withCommonYear makes a date or a timestamp fail outside the years 1 to 9999, where the servers give it other parts
// and another text than DuckDB.
func (s site) withCommonYear(n *expr.Node) *expr.Node {
	if s.isDuckDB() || isKnown(n) || n.Op == expr.OpToday {
		return n
	}
	day := n.As(date)
	isOutside := expr.Or(
		expr.Compare(expr.OpLess, day, expr.Literal(date, "0001-01-01")),
		expr.Compare(expr.OpGreater, day, expr.Literal(date, "9999-12-31")))
	return expr.Unless(isOutside, "a date outside the years 1 to 9999 has no parts or text that all warehouses share; "+
		"keep it from the function with CASE", n)
}

func (c invocation) dateTrunc() Value {
	unit := c.unit()
	length, isUnit := unitLengths[unit]
	if !isUnit {
		c.failForUnit(unit)
	}
	n := withClock(c.moment(1))
	if years := length.Months / 12; years > 1 {
		excess := modulo(expr.Apply(expr.OpYear, bigint, c.withCommonYear(n)), years)
		start := expr.Apply(expr.OpDateTrunc, n.Type, expr.Text("year"), n)
		return computed(addUnits("month", multiply(excess, -12), start))
	}
	return computed(expr.Apply(expr.OpDateTrunc, n.Type, expr.Text(unit), n))
}

// ends returns the two instants of date_diff and date_sub as timestamps. A text takes the type of the other.
func (c invocation) ends() (from, to *expr.Node) {
	c.args = slices.Clone(c.args)
	for i, other := range map[int]Value{1: c.args[2], 2: c.args[1]} {
		if c.args[i].isTextLiteral() && other.typ().Dated() {
			c.args[i] = computed(c.convert(c.args[i], other.typ()))
		}
	}
	return c.arg(1, datatype.Timestamp), c.arg(2, datatype.Timestamp)
}

// dateDiff counts the starts of a unit, but for weeks, which are seven starts of a day.
func (c invocation) dateDiff() Value {
	unit := c.unit()
	from, to := c.ends()
	length, isUnit := unitLengths[unit]
	switch {
	case !isUnit || length.Months > 12:
		c.failForUnit(unit)
	case unit == "week":
		return computed(divide(boundaries("day", from, to), 7))
	}
	return computed(boundaries(unit, from, to))
}

// dateSub counts the whole units that have passed.
func (c invocation) dateSub() Value {
	unit := c.unit()
	from, to := c.ends()
	length, isUnit := unitLengths[unit]
	switch {
	case !isUnit:
		c.failForUnit(unit)
	case length.Months == 0:
		return computed(divide(boundaries("microsecond", from, to), length.Days*day+length.Microseconds))
	}
	wholeMonths := func(early, late *expr.Node) *expr.Node {
		months := boundaries("month", early, late)
		overshoots := expr.Compare(expr.OpGreater, addUnits("month", months, early), late)
		return subtract(months, expr.If(overshoots, expr.Int(1), expr.Int(0)))
	}
	backwards := multiply(wholeMonths(to, from), -1)
	if c.args[1].is(datatype.TimestampTZ) || c.args[2].is(datatype.TimestampTZ) {
		// For these DuckDB counts back from the first instant, which differs at the end of a month.
		months := boundaries("month", from, to)
		overshoots := expr.Compare(expr.OpLess, addUnits("month", months, from), to)
		backwards = add(months, expr.If(overshoots, expr.Int(1), expr.Int(0)))
	}
	months := expr.If(expr.Compare(expr.OpLessEqual, from, to), wholeMonths(from, to), backwards)
	return computed(divide(months, length.Months))
}

// timezone is AT TIME ZONE. It gives what a zone's clocks show at an instant, or the instant at which they show a time.
func (c invocation) timezone() Value {
	zone := folded(c.arg(0, datatype.Text))
	if _, err := datatype.ParseZone(zone.Text); isKnown(zone) && err != nil {
		c.fail("Unknown time zone", "%s", diag.Sentence(err))
	}
	if c.args[1].isUntyped() {
		return null()
	}
	if !isKnown(zone) && !c.isDuckDB() {
		// PostgreSQL would read an offset such as UTC+3 with the opposite sign.
		isNoName := expr.Not(expr.Call("regexp_full_match", zone, expr.Text(`UTC|[A-Za-z]+/[A-Za-z0-9_/+-]+`)))
		zone = expr.Unless(isNoName, "AT TIME ZONE: a zone is not a name such as Europe/Warsaw", zone)
	}
	utc := expr.Text("UTC")
	clock := c.arg(1, datatype.Timestamp)
	if c.args[1].is(datatype.TimestampTZ) {
		return computed(expr.Apply(expr.OpConvertTimezone, timestamp, utc, zone, clock))
	}
	return computed(expr.Apply(expr.OpConvertTimezone, timestamp, zone, utc, clock).As(timestampTZ))
}

// epochMilliseconds converts in either direction.
func (c invocation) epochMilliseconds() Value {
	switch v := c.args[0]; {
	case v.isUntyped():
		return null()
	case v.is(datatype.Bigint):
		return computed(addUnits("microsecond", multiply(v.node, 1000), unixEpoch))
	}
	return c.fromCatalog("epoch_ms")
}

// makeTimestamp takes microseconds since 1970, or all six parts.
func (c invocation) makeTimestamp() Value {
	if len(c.args) == 1 {
		return computed(addUnits("microsecond", c.arg(0, datatype.Bigint), unixEpoch))
	}
	if len(c.args) != 6 {
		c.failForCount("year, month, day, hour, minute, seconds")
	}
	integer := func(i int) *expr.Node { return c.arg(i, datatype.Bigint) }
	isOutside := func(n *expr.Node, limit int) *expr.Node {
		return expr.Or(isNegative(n), expr.Compare(expr.OpGreaterEqual, n, expr.Int(limit).As(n.Type)))
	}
	seconds := c.arg(5, datatype.Double)
	shifted := expr.Apply(expr.OpMultiply, double, seconds, doubleLiteral(second))
	wholeMinutes := add(multiply(integer(3), hour), multiply(integer(4), minute))
	clock := add(wholeMinutes, expr.Apply(expr.OpCast, bigint, shifted))
	midnight := expr.Call("make_date", integer(0), integer(1), integer(2)).As(timestamp)
	isInvalid := expr.Or(isOutside(integer(3), 24), isOutside(integer(4), 60), isOutside(seconds, 60))
	const message = "make_timestamp: the time is out of range"
	return computed(expr.Unless(isInvalid, message, addUnits("microsecond", clock, midnight)))
}

// strftime takes its arguments in either order.
func (c invocation) strftime() Value {
	if c.args[0].is(datatype.Text) && !c.args[1].is(datatype.Text) {
		c.args = []Value{c.args[1], c.args[0]}
	}
	return c.fromCatalog("strftime")
}

func (c invocation) toDate() Value { return computed(c.convert(c.args[0], date)) }
