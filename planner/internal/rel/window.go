package rel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// The functions that only a window has. Besides those, a call can be a count, a sum, a min, a max, a string_agg or a
// quantile.
const (
	OpRowNumber   expr.Op = "row_number"
	OpRank        expr.Op = "rank"
	OpDenseRank   expr.Op = "dense_rank"
	OpPercentRank expr.Op = "percent_rank"
	OpCumeDist    expr.Op = "cume_dist"
	OpNtile       expr.Op = "ntile"      // A literal number of buckets.
	OpLag         expr.Op = "lag"        // The value, an offset, and the value for a row that does not exist.
	OpLead        expr.Op = "lead"       // As OpLag.
	OpNthValue    expr.Op = "nth_value"  // The value, and its position in the frame from 1.
	OpLastValue   expr.Op = "last_value" // The value.
)

// Window adds to each row of its one input values that depend on the other rows of its group.
type Window struct {
	// Groups are as in Top.
	Groups []Definition `json:"groups,omitempty"`
	Calls  []WindowCall `json:"calls"`
}

// WindowCall is a column of a Window. Where its value would depend on the order of peers, the input's key orders them.
type WindowCall struct {
	Definition
	Order        Order `json:"order,omitempty"`
	Frame        Frame `json:"frame,omitzero"`
	IgnoresNulls bool  `json:"ignores_nulls,omitempty"`
}

// FrameUnit is what the bounds of a frame count.
type FrameUnit string

// The units.
const (
	Rows   FrameUnit = "ROWS"
	Range  FrameUnit = "RANGE"
	Groups FrameUnit = "GROUPS"
)

// Frame tells which rows a call sees. It is zero for a function that takes none.
type Frame struct {
	Unit  FrameUnit `json:"unit"`
	Start Bound     `json:"start"`
	End   Bound     `json:"end"`
	// Exclusion is empty, CURRENT ROW, GROUP or TIES.
	Exclusion string `json:"exclusion,omitempty"`
}

// Side tells where a bound lies from the current row.
type Side string

// The sides.
const (
	Preceding Side = "PRECEDING"
	Following Side = "FOLLOWING"
)

// Bound is an end of a frame. The zero value is the current row.
type Bound struct {
	Side Side `json:"side,omitempty"`
	// Distance is a number that is not negative, or empty for no bound.
	Distance string `json:"distance,omitempty"`
	// Per is empty, or the unit of time that Distance counts.
	Per string `json:"per,omitempty"`
}

func (f Frame) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s from %s to %s %s", f.Unit, f.Start, f.End, f.Exclusion))
}

func (b Bound) String() string {
	if b.Side == "" {
		return "CURRENT ROW"
	}
	return strings.TrimSpace(cmp.Or(b.Distance, "UNBOUNDED")+" "+b.Per) + " " + string(b.Side)
}

// SeesAll reports whether the frame has all rows of the group, for each of them.
func (c WindowCall) SeesAll() bool {
	reaches := func(b Bound, side Side) bool {
		allArePeers := len(c.Order) == 0 && c.Frame.Unit != Rows
		return b == Bound{Side: side} || b == Bound{} && allArePeers
	}
	return reaches(c.Frame.Start, Preceding) && reaches(c.Frame.End, Following) && c.Frame.Exclusion == ""
}

// BreaksTies reports whether the call's value can depend on the order of peers.
func (c WindowCall) BreaksTies() bool {
	byPosition := []expr.Op{OpRowNumber, OpNtile, OpLag, OpLead, OpNthValue, OpLastValue}
	return c.Frame.Unit == Rows || slices.Contains(byPosition, c.Value.Op)
}

// Name implements Operator.
func (*Window) Name() string { return "window" }

// Conditions implements Operator.
func (w *Window) Conditions() []*expr.Node {
	var values []*expr.Node
	for _, call := range w.Calls {
		values = append(values, call.Order.Values()...)
	}
	return values
}

// Definitions implements Operator.
func (w *Window) Definitions() []Definition {
	definitions := slices.Clone(w.Groups)
	for _, call := range w.Calls {
		definitions = append(definitions, call.Definition)
	}
	return definitions
}

func (w *Window) derive(inputs []*Node) Properties {
	derived := partitioned(inputs[0], w.Groups)
	for _, call := range w.Calls {
		derived.Columns = append(derived.Columns, call.Column)
	}
	return derived
}

func (w *Window) details() []string {
	lines := describeDefinitions("group ", w.Groups)
	for _, call := range w.Calls {
		line := fmt.Sprintf("%s = %s order: %s", call.Column.Ref(), call.Value, call.Order)
		if call.Frame != (Frame{}) {
			line += " frame: " + call.Frame.String()
		}
		lines = append(lines, line)
	}
	return lines
}

// keeping gives a projection if no call is needed.
func (w *Window) keeping(n *Node, needed Columns) Operator {
	calls := slices.DeleteFunc(slices.Clone(w.Calls), func(c WindowCall) bool { return !needed.Has(c.Column.ID) })
	if len(calls) > 0 {
		return &Window{Groups: w.Groups, Calls: calls}
	}
	passed := n.Inputs[0].Columns.Without(Defined(w.Groups))
	return &Project{Outputs: neededOf(slices.Concat(passed.Unchanged(), w.Groups), needed)}
}
