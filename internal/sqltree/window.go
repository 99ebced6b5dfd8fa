package sqltree

import "strings"

// Window tells which rows a window function sees, and in what order. Its methods return the calls.
type Window struct {
	PartitionBy Item
	OrderBy     Item
}

// A frame is always written out, since warehouses differ in their defaults.
type frame string

const (
	soFar  frame = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
	before frame = "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
	whole  frame = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
)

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
	frame    frame
}

func (o over) item(r *renderer) string {
	var parts []string
	if partition := r.item(o.window.PartitionBy); partition != "" {
		parts = append(parts, "PARTITION BY "+partition)
	}
	if order := r.item(o.window.OrderBy); order != "" {
		parts = append(parts, "ORDER BY "+order)
	}
	if o.frame != "" {
		parts = append(parts, string(o.frame))
	}
	return o.function.item(r) + " OVER (" + strings.Join(parts, " ") + ")"
}
