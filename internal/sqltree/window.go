package sqltree

import "strings"

// Window tells which rows a window function sees, and in what order. Its methods return the calls.
type Window struct {
	PartitionBy Item
	OrderBy     Item
}

// Frame tells which rows of its partition an aggregate sees. It is always written out, since warehouses differ in their
// defaults.
type Frame struct {
	// Unit is ROWS, RANGE or GROUPS.
	Unit       string
	Start, End Bound
	// Exclusion is empty, or what follows EXCLUDE.
	Exclusion string
}

// Bound is an end of a frame. The zero value is the current row.
type Bound struct {
	// Side is PRECEDING or FOLLOWING.
	Side string
	// Distance is a number, or empty for no bound.
	Distance string
	// Per is empty, or the unit of time that Distance counts.
	Per string
}

func (b Bound) String() string {
	switch {
	case b.Side == "":
		return "CURRENT ROW"
	case b.Distance == "":
		return "UNBOUNDED " + b.Side
	case b.Per != "":
		return "INTERVAL '" + b.Distance + " " + b.Per + "' " + b.Side
	}
	return b.Distance + " " + b.Side
}

func (f Frame) String() string {
	text := f.Unit + " BETWEEN " + f.Start.String() + " AND " + f.End.String()
	if f.Exclusion != "" {
		text += " EXCLUDE " + f.Exclusion
	}
	return text
}

var (
	soFar  = Frame{Unit: "ROWS", Start: Bound{Side: "PRECEDING"}}
	before = Frame{Unit: "ROWS", Start: Bound{Side: "PRECEDING"}, End: Bound{Side: "PRECEDING", Distance: "1"}}
	whole  = Frame{Unit: "ROWS", Start: Bound{Side: "PRECEDING"}, End: Bound{Side: "FOLLOWING"}}
)

// Over calls a function that takes no frame, such as RANK.
func (w Window) Over(function Value) Value { return over{function: function, window: w} }

// Within aggregates the rows of a frame.
func (w Window) Within(frame Frame, aggregate Value) Value {
	return over{function: aggregate, window: w, frame: frame}
}

// RowNumber counts the partition's rows from 1.
func (w Window) RowNumber() Value { return over{function: Call("ROW_NUMBER"), window: w} }

// Lag is the value of the row before.
func (w Window) Lag(v Value) Value { return over{function: Call("LAG", v), window: w} }

// Lead is the value of the next row.
func (w Window) Lead(v Value) Value { return over{function: Call("LEAD", v), window: w} }

// Last is the value of the partition's last row.
func (w Window) Last(v Value) Value { return w.Whole(Call("LAST_VALUE", v)) }

// SoFar aggregates the rows up to and including this one.
func (w Window) SoFar(aggregate Value) Value {
	return over{function: aggregate, window: w, frame: soFar}
}

// Before aggregates the rows before this one.
func (w Window) Before(aggregate Value) Value {
	return over{function: aggregate, window: w, frame: before}
}

// Whole aggregates the whole partition.
func (w Window) Whole(aggregate Value) Value {
	if w.OrderBy == nil {
		return over{function: aggregate, window: w}
	}
	return over{function: aggregate, window: w, frame: whole}
}

type over struct {
	valueNode
	function Value
	window   Window
	frame    Frame
}

func (o over) item(r *renderer) string {
	var parts []string
	if partition := r.item(o.window.PartitionBy); partition != "" {
		parts = append(parts, "PARTITION BY "+partition)
	}
	if order := r.item(o.window.OrderBy); order != "" {
		parts = append(parts, "ORDER BY "+order)
	}
	if o.frame != (Frame{}) {
		parts = append(parts, o.frame.String())
	}
	return o.function.item(r) + " OVER (" + strings.Join(parts, " ") + ")"
}
