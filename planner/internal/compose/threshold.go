package compose

import (
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// A comparison of a row's value with today() turns at one midnight. This file solves such a comparison for its date:
// "due < today() - 30" holds once the day due + 31 has begun. That works for a side that never falls, or never rises,
// as the days go by.

var (
	date  = datatype.Of(datatype.Date)
	epoch = expr.Literal(date, "2000-01-01")
)

// The days from the epoch to the first and the last date that all warehouses have.
const (
	leastDay    = -730_119
	greatestDay = 2_921_939
	// farthest exceeds the days between any two of those dates.
	farthest = 4_000_000
)

// dayTest returns the condition that the day with a date has begun.
type dayTest func(date *expr.Node) *expr.Node

// mirrored holds, for each comparison, the one that says the same with its sides swapped.
var mirrored = map[expr.Op]expr.Op{
	expr.OpLess: expr.OpGreater, expr.OpLessEqual: expr.OpGreaterEqual,
	expr.OpGreater: expr.OpLess, expr.OpGreaterEqual: expr.OpLessEqual,
	expr.OpEqual: expr.OpEqual, expr.OpNotEqual: expr.OpNotEqual,
}

// needsEachDay reports whether an expression reads today() outside of the comparisons that have a threshold.
func needsEachDay(n *expr.Node) bool {
	return n.Op == expr.OpToday || !hasThreshold(n) && slices.ContainsFunc(n.Args, needsEachDay)
}

// hasThreshold reports whether byThreshold can solve an expression.
func hasThreshold(n *expr.Node) bool {
	if mirrored[n.Op] == "" || expr.ReadsToday(n.Args[0]) == expr.ReadsToday(n.Args[1]) {
		return false
	}
	moving := n.Args[slices.IndexFunc(n.Args, func(side *expr.Node) bool { return expr.ReadsToday(side) })]
	return (followsToday(moving) || countsToday(moving)) && !harmless(n).Partial()
}

// harmless returns NULL for the values for which an expression would fail, as far as it can. A join evaluates the
// threshold of each row, also where a condition around the comparison would keep the row from it.
func harmless(n *expr.Node) *expr.Node {
	return n.Lenient().Replace(func(node *expr.Node) *expr.Node {
		if node.Op != expr.OpUnless {
			return nil
		}
		return expr.If(harmless(node.Args[0]), expr.Null(node.Type), harmless(node.Args[2]))
	})
}

// followsToday reports whether a value is a date or a midnight that never falls.
func followsToday(n *expr.Node) bool {
	switch n.Op {
	case expr.OpToday:
		return true
	case expr.OpWiden, expr.OpCast:
		return n.Type.Dated() && followsToday(n.Args[0])
	case expr.OpDateAdd, expr.OpDateTrunc:
		last := len(n.Args) - 1
		isOfDays := slices.Contains([]string{"day", "week", "month", "quarter", "year"}, n.Args[0].Text)
		return isOfDays && !expr.ReadsToday(n.Args[:last]...) && followsToday(n.Args[last])
	}
	return false
}

// countsToday reports whether a value is the year of one that follows today(), or its distance in days from another.
func countsToday(n *expr.Node) bool {
	if n.Op == expr.OpYear {
		return followsToday(n.Args[0])
	}
	if n.Op != expr.OpDateDiff || n.Args[0].Text != "day" {
		return false
	}
	from, to := n.Args[1], n.Args[2]
	return followsToday(from) && !expr.ReadsToday(to) || followsToday(to) && !expr.ReadsToday(from)
}

// byThreshold returns a condition with the same values as a comparison for which hasThreshold holds.
func byThreshold(comparison *expr.Node, hasBegun dayTest) *expr.Node {
	op, moving, fixed := comparison.Op, comparison.Args[0], comparison.Args[1]
	if !expr.ReadsToday(moving) {
		op = mirrored[op]
		moving, fixed = fixed, moving
	}
	// The moving side takes whole steps. These are the first at or above the fixed side, and the first above it.
	reaches := func() *expr.Node { return atLeast(moving, roundedUp(fixed), hasBegun) }
	exceeds := func() *expr.Node { return atLeast(moving, nextStep(fixed), hasBegun) }
	switch op {
	case expr.OpGreaterEqual:
		return reaches()
	case expr.OpGreater:
		return exceeds()
	case expr.OpLess:
		return expr.Not(reaches())
	case expr.OpLessEqual:
		return expr.Not(exceeds())
	case expr.OpEqual:
		return expr.And(reaches(), expr.Not(exceeds()))
	}
	return expr.Or(expr.Not(reaches()), exceeds())
}

// roundedUp returns the first date whose midnight is not before a time. It leaves a whole number as it is.
func roundedUp(n *expr.Node) *expr.Node {
	if n.Type == bigint {
		return n
	}
	if n.Unwidened().Type == date {
		return n.Unwidened()
	}
	return expr.If(expr.Compare(expr.OpLess, dateOf(n).As(n.Type), n), nextStep(n), dateOf(n))
}

// nextStep returns the date after that of a time, or the next whole number.
func nextStep(n *expr.Node) *expr.Node {
	if n.Type == bigint {
		return expr.Apply(expr.OpAdd, bigint, within(n, -farthest, farthest), expr.Int(1))
	}
	return later(dateOf(n), expr.Int(1), "day")
}

func dateOf(n *expr.Node) *expr.Node {
	if n.Unwidened().Type == date {
		return n.Unwidened()
	}
	return expr.Apply(expr.OpCast, date, n)
}

func later(day, count *expr.Node, unit string) *expr.Node {
	return expr.Apply(expr.OpDateAdd, date, expr.Text(unit), count, day)
}

func negative(n *expr.Node) *expr.Node { return expr.Apply(expr.OpNegate, bigint, n) }

// within keeps a whole number between two bounds. Users write a huge one for "no limit", which no date could hold.
func within(n *expr.Node, least, greatest int) *expr.Node {
	low, high := expr.Int(least), expr.Int(greatest)
	return expr.Case(expr.Compare(expr.OpLess, n, low), low, expr.Compare(expr.OpGreater, n, high), high, n)
}

// atLeast is the condition that a moving value is not below a date, or below a whole number if it is one itself.
func atLeast(moving, least *expr.Node, hasBegun dayTest) *expr.Node {
	args := moving.Args
	switch moving.Op {
	case expr.OpToday:
		return hasBegun(least)
	case expr.OpYear:
		years := expr.Apply(expr.OpSubtract, bigint, within(least, 1, 9999), expr.Int(2000))
		return atLeast(args[0], later(epoch, years, "year"), hasBegun)
	case expr.OpDateDiff:
		if expr.ReadsToday(args[2]) {
			return atLeast(args[2], daysAfter(args[1], least), hasBegun)
		}
		return expr.Not(atLeast(args[1], daysAfter(args[2], nextStep(negative(least))), hasBegun))
	case expr.OpDateTrunc:
		start := expr.Apply(expr.OpDateTrunc, date, args[0], least)
		first := expr.If(expr.Compare(expr.OpLess, start, least), later(start, expr.Int(1), args[0].Text), least)
		return atLeast(args[1], first, hasBegun)
	case expr.OpDateAdd:
		unit, count := args[0].Text, args[1]
		first := later(least, negative(count), unit)
		if unit != "day" && unit != "week" { // A short month may have no day that leads as far.
			fallsShort := expr.Compare(expr.OpLess, later(first, count, unit), least)
			first = expr.If(fallsShort, later(first, expr.Int(1), "day"), first)
		}
		return atLeast(args[2], first, hasBegun)
	}
	return atLeast(args[0], least, hasBegun) // It converts between a date and its midnight.
}

// daysAfter counts from the epoch, so that it is NULL or fails for just those times for which a date_diff() does.
func daysAfter(at, count *expr.Node) *expr.Node {
	elapsed := expr.Apply(expr.OpDateDiff, bigint, expr.Text("day"), epoch, dateOf(at))
	days := expr.Apply(expr.OpAdd, bigint, elapsed, within(count, -farthest, farthest))
	return later(epoch, within(days, leastDay, greatestDay), "day")
}
