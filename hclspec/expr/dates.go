package expr

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

var (
	calendarUnits = []string{"year", "quarter", "month", "week", "day"}
	clockUnits    = []string{"hour", "minute", "second", "millisecond", "microsecond"}
	timestamp     = datatype.Of(datatype.Timestamp)
)

// toTime types date(x) and timestamp(x). A literal is read now; anything else is cast.
func (c call) toTime() *Node {
	n := c.check(c.Args[0])
	kind := datatype.Kind(c.Name)
	if n.Op == OpLiteral && n.Type.Kind == datatype.Text {
		return c.parseLiteral(n.Text, kind, c.Args[0].Range())
	}
	return c.castTo(n, datatype.Of(kind))
}

// unit returns the first argument, which names a unit of time.
func (c call) unit() *Node {
	n, ok := c.fixed(0, texts)
	if units := slices.Concat(calendarUnits, clockUnits); ok && !slices.Contains(units, n.Text) {
		return c.fail(c.Args[0].Range(), "Unknown unit",
			"%q is not a unit of time.%s", n.Text, diag.Suggest(n.Text, units))
	}
	return n
}

// dated checks a date or a timestamp, which a literal may give as text. The subject starts an error's sentence.
func (c *checker) dated(e hclsyntax.Expression, subject string) *Node {
	n := c.check(e)
	if n.Op == OpLiteral && n.Type.Kind == datatype.Text {
		n = c.coerceLiterals(e.Range(), []*Node{n, literal(datatype.Date, "")})[0]
	}
	return c.require(n, e.Range(), days, subject)
}

// moment returns argument i, a date or timestamp. With a unit below a day, a date is its midnight.
func (c call) moment(i int, unit *Node) *Node {
	n := c.dated(c.Args[i], c.Name+"()")
	if n.Type.Kind == datatype.Date && slices.Contains(clockUnits, unit.Text) {
		return widen(n, timestamp)
	}
	return n
}

func (c call) dateTrunc() *Node {
	unit := c.unit()
	n := c.moment(1, unit)
	return apply(OpDateTrunc, n.Type, unit, n)
}

func (c call) dateAdd() *Node {
	unit := c.unit()
	count := c.arg(1, integers)
	n := c.moment(2, unit)
	return apply(OpDateAdd, n.Type, unit, count, n)
}

func (c call) dateDiff() *Node {
	unit := c.unit()
	return apply(OpDateDiff, bigint, unit, c.moment(1, unit), c.moment(2, unit))
}

func (c call) convertTimezone() *Node {
	args := []*Node{c.arg(0, texts), c.arg(1, texts), c.arg(2, wallClocks)}
	for i, zone := range args[:2] {
		if zone.Op != OpLiteral || zone.Nullable {
			continue
		}
		if _, err := datatype.ParseZone(zone.Text); err != nil {
			return c.fail(c.Args[i].Range(), "Unknown time zone", "%s", diag.Sentence(err))
		}
	}
	return apply(OpConvertTimezone, timestamp, args...)
}
