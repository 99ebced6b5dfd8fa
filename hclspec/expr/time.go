package expr

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// The operations by which an expression meets the time of the history itself.
const (
	// OpToday is the date of the instant that is read. No warehouse can evaluate it: the planner puts a join to a
	// calendar in its place.
	OpToday Op = "today"
	// OpValidAt takes a time, and the start, the end and the id of a version. It holds if the time lies in the
	// version's period, and so for one id of each key at most.
	OpValidAt Op = "valid_at"
)

// Today returns the date of the instant that is read.
func Today() *Node { return apply(OpToday, datatype.Of(datatype.Date)) }

func (call) today() *Node { return Today() }

// ReadsToday reports whether one of the expressions depends on the date. Nil ones are passed over.
func ReadsToday(trees ...*Node) bool {
	return slices.ContainsFunc(trees, func(n *Node) bool {
		return n != nil && (n.Op == OpToday || ReadsToday(n.Args...))
	})
}

// CheckTime is Check for an expression that must be a date or a timestamp, or a text that is written like one.
func CheckTime(source Source, scope Scope) (*Node, hcl.Diagnostics) {
	c := &checker{scope: scope, constants: source.Constants}
	n := c.dated(source.Syntax, "at")
	c.warnOfQuotedColumns(source.Syntax)
	return n, c.diags
}
