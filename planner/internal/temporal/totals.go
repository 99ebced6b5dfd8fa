package temporal

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
)

// DoubleSumScale is the number of decimal places at which doubles are added. In fixed point the order of addition does
// not matter, so an increment gives the same sum as a full build.
const DoubleSumScale = 12

var fixedPoint = datatype.DecimalOf(datatype.MaxPrecision, DoubleSumScale)

// total is a quantity that a group carries through time.
type total struct {
	// op is OpCount, OpCountDistinct, OpSum, OpMin or OpMax.
	op   expr.Op
	name sql.Column
	// argument is the column that is aggregated, and of is its type. Both are zero for the count of rows.
	argument sql.Column
	of       datatype.Type
}

func (t total) isExtreme() bool { return t.op == expr.OpMin || t.op == expr.OpMax }

// share is what a row adds to a running total while it is active.
func (t total) share() sql.Value {
	var value sql.Value = t.argument
	switch {
	case t.argument == sql.Column{}:
		return sql.Int(1)
	case t.op == expr.OpCountDistinct: // It is counted per value, not per row.
		return sql.Int(0)
	case t.op == expr.OpCount:
		return sql.If(sql.IsNull(value), sql.Int(0), sql.Int(1))
	case t.of.Kind == datatype.Double:
		value = sql.Exact(value, fixedPoint)
	case t.of.Kind == datatype.Bigint: // The least bigint has no negative.
		value = sql.Cast(value, datatype.DecimalOf(datatype.MaxPrecision, 0))
	}
	return sql.Coalesce(value, sql.Int(0))
}

// totals breaks aggregate calls down into the distinct quantities that they need.
type totals struct {
	arguments []*expr.Node
	list      []total
}

func newTotals() *totals {
	return &totals{list: []total{{op: expr.OpCount, name: totalName(0)}}}
}

func totalName(i int) sql.Column { return sql.Plain(fmt.Sprint("_cf_t", i)) }

func (ts *totals) argumentNames() sql.Columns { return sql.Numbered("_cf_a", len(ts.arguments)) }

// rows returns the count of rows, which tells whether a group exists.
func (ts *totals) rows() total { return ts.list[0] }

func (ts *totals) running() []total { return slices.DeleteFunc(slices.Clone(ts.list), total.isExtreme) }

func (ts *totals) extremes() []total {
	return slices.DeleteFunc(slices.Clone(ts.list), func(t total) bool { return !t.isExtreme() })
}

// add makes sure of the totals that a call needs.
func (ts *totals) add(call *expr.Node) { ts.value(call) }

// need returns the total of op over a call's argument, and adds it if it is new.
func (ts *totals) need(op expr.Op, call *expr.Node) total {
	if op == expr.OpCount && (len(call.Args) == 0 || !call.Args[0].Nullable) {
		return ts.rows()
	}
	argument := ts.argument(call.Args[0])
	i := slices.IndexFunc(ts.list, func(t total) bool { return t.op == op && t.argument == argument })
	if i < 0 {
		i = len(ts.list)
		ts.list = append(ts.list, total{op: op, name: totalName(i), argument: argument, of: call.Args[0].Type})
	}
	return ts.list[i]
}

func (ts *totals) argument(value *expr.Node) sql.Column {
	i := slices.IndexFunc(ts.arguments, func(known *expr.Node) bool { return expr.Equal(known, value) })
	if i < 0 {
		i = len(ts.arguments)
		ts.arguments = append(ts.arguments, value)
	}
	return ts.argumentNames()[i]
}

// value returns an aggregate call in terms of the totals.
func (ts *totals) value(call *expr.Node) sql.Value {
	if call.Op != expr.OpSum && call.Op != expr.OpAvg {
		return sql.Cast(ts.need(call.Op, call).name, call.Type)
	}
	var sum sql.Value = ts.need(expr.OpSum, call).name
	count := ts.need(expr.OpCount, call).name
	if call.Args[0].Type.Kind == datatype.Double {
		sum = sql.Approximate(sum, fixedPoint)
	}
	sum = sql.Cast(sum, call.Type)
	if call.Op == expr.OpAvg {
		sum = sql.Divide(sum, sql.Cast(count, call.Type))
	}
	return sql.OnlyIf(sql.Gt(count, sql.Int(0)), sum)
}
