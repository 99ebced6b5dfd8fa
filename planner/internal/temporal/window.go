package temporal

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// window lets the warehouse evaluate each call on each slice.
//
// A call that takes its value from another row finds that row by a number, and a join fetches the value. The
// warehouses' own functions would leave the choice among peers to chance, and not all of them can ignore NULLs.
type window struct {
	partitioning
	calls []rel.WindowCall
}

func newWindow(operator *rel.Window, in input, out output) window {
	evaluated := slices.Concat(operator.Conditions(), rel.Values(operator.Definitions()[len(operator.Groups):]))
	return window{partitioning: newPartitioning(in, operator.Groups, out, evaluated), calls: operator.Calls}
}

// place is the column that numbers the rows from which a call can take its value.
func place(call int) sql.Column { return sql.Plain(fmt.Sprint("_cf_p", call)) }

func (w window) history(p pass) sql.Source {
	leaf, results := w.names.in(sql.Row), sql.Numbered("_cf_w", len(w.calls))
	var places sql.List
	for i, call := range w.calls {
		if fetches(call) {
			counts := w.counts(call)
			places = append(places, sql.As(sql.OnlyIf(counts, w.countSoFar(call)), place(i)))
		}
	}
	placed := sql.Named("placed", sql.Select{Columns: sql.List{sql.All, places}, From: w.sliced(w.rows(p))})

	evaluated := sql.List{sql.All}
	var joins []sql.Join
	values := map[expr.ColumnID]sql.Value{}
	for i, call := range w.calls {
		result := results[i].Of(sql.Row)
		if !fetches(call) {
			evaluated = append(evaluated, sql.As(sql.Cast(w.evaluate(call), call.Value.Type), results[i]))
			values[call.Column.ID] = result
			continue
		}
		alias := fmt.Sprint("x", i)
		evaluated = append(evaluated, sql.As(w.wantedPlace(call, place(i).Of(sql.Row)), results[i]))
		isWanted := sql.And{
			sql.Eq(instantNumber.Of(alias), instantNumber.Of(sql.Row)),
			sql.Eq(place(i).Of(alias), result),
		}
		joins = append(joins, sql.Join{Left: true, Table: placed, Alias: alias, On: isWanted})
		var otherwise sql.Value
		if isShift(call) {
			otherwise = leaf.Value(call.Value.Args[2])
		}
		fetched := w.names.in(alias).Value(call.Value.Args[0])
		values[call.Column.ID] = sql.If(sql.NotNull(place(i).Of(alias)), fetched, otherwise)
	}
	column := sql.Leaf(func(column *expr.Node) sql.Value {
		if value, isCall := values[column.ID]; isCall {
			return value
		}
		return leaf(column)
	})
	return sql.Named("windowed", sql.Select{
		Columns: sql.List{w.out.list(column), Period.Of(sql.Row)},
		From:    sql.Named("evaluated", sql.Select{Columns: evaluated, From: placed}),
		Joins:   joins,
		Where:   column.All(w.out.conditions...),
	})
}

func isShift(call rel.WindowCall) bool {
	return call.Value.Op == rel.OpLag || call.Value.Op == rel.OpLead
}

// plainShift returns the offset of a lag or a lead that every warehouse can evaluate by itself.
func plainShift(call rel.WindowCall) (offset int64, ok bool) {
	written := call.Value.Args[1]
	offset, err := strconv.ParseInt(written.Text, 10, 32)
	return offset, written.Op == expr.OpLiteral && err == nil && offset > 0 && !call.IgnoresNulls
}

// fetches reports whether a call's value comes from a join to another row.
func fetches(call rel.WindowCall) bool {
	if isShift(call) {
		_, isPlain := plainShift(call)
		return !isPlain
	}
	return call.Value.Op == rel.OpNthValue || call.Value.Op == rel.OpLastValue
}

// counts holds for the rows from which a call can take its value.
func (w window) counts(call rel.WindowCall) sql.Condition {
	if call.IgnoresNulls {
		return sql.NotNull(w.names.in(sql.Row).Value(call.Value.Args[0]))
	}
	return sql.And{}
}

// countSoFar counts those rows, up to and including the current one.
func (w window) countSoFar(call rel.WindowCall) sql.Value {
	return w.withoutTies(call).SoFar(sql.CountIf(w.counts(call)))
}

// wantedPlace returns that of the row whose value a call takes.
func (w window) wantedPlace(call rel.WindowCall, place sql.Value) sql.Value {
	leaf, one := w.names.in(sql.Row), sql.Int(1)
	switch call.Value.Op {
	case rel.OpLead:
		return sql.Add(w.countSoFar(call), leaf.Value(call.Value.Args[1]))
	case rel.OpLag:
		before := w.withoutTies(call).Before(sql.Count(place))
		return sql.Subtract(sql.Add(sql.Coalesce(before, sql.Int(0)), one), leaf.Value(call.Value.Args[1]))
	}
	last := w.inFrame(call, sql.Max(place))
	if call.Value.Op == rel.OpLastValue {
		return last
	}
	first := w.inFrame(call, sql.Min(place))
	nth := sql.Subtract(sql.Add(first, leaf.Value(call.Value.Args[1])), one)
	return sql.OnlyIf(sql.Between(nth, first, last), nth)
}

func (w window) withoutTies(call rel.WindowCall) sql.Window {
	return w.inSlice(call.Order.Total(w.in.key))
}

func (w window) inFrame(call rel.WindowCall, aggregate sql.Value) sql.Value {
	bound := func(b rel.Bound) sql.Bound { return sql.Bound{Side: string(b.Side), Distance: b.Distance, Per: b.Per} }
	frame := sql.Frame{
		Unit:      string(call.Frame.Unit),
		Start:     bound(call.Frame.Start),
		End:       bound(call.Frame.End),
		Exclusion: call.Frame.Exclusion,
	}
	if call.Frame.Unit == rel.Rows {
		return w.withoutTies(call).Within(frame, aggregate)
	}
	return w.inSlice(call.Order).Within(frame, aggregate)
}

// evaluate writes a call that fetches nothing.
func (w window) evaluate(call rel.WindowCall) sql.Value {
	leaf, args := w.names.in(sql.Row), call.Value.Args
	function := strings.ToUpper(string(call.Value.Op))
	switch call.Value.Op {
	case rel.OpRowNumber:
		return w.withoutTies(call).RowNumber()
	case rel.OpRank, rel.OpDenseRank, rel.OpPercentRank, rel.OpCumeDist:
		return w.inSlice(call.Order).Over(sql.Call(function))
	case rel.OpNtile:
		buckets, _ := strconv.Atoi(args[0].Text) // It is a checked literal.
		return w.withoutTies(call).Over(sql.Call(function, sql.Int(buckets)))
	case rel.OpLag, rel.OpLead:
		offset, _ := plainShift(call)
		value := sql.Cast(leaf.Value(args[0]), call.Value.Type)
		otherwise := sql.Cast(leaf.Value(args[2]), call.Value.Type)
		return w.withoutTies(call).Over(sql.Call(function, value, sql.Int(offset), otherwise))
	case expr.OpCountDistinct:
		return w.inFrame(call, sql.CallDistinct("COUNT", leaf.Value(args[0])))
	case expr.OpCount:
		if len(args) == 0 {
			return w.inFrame(call, sql.CountAll)
		}
	case expr.OpSum:
		return w.sum(call)
	case expr.OpStringAgg:
		return w.inFrame(call, sql.Call(function, leaf.Value(args[0]), sql.Text(args[1].Text)))
	case expr.OpQuantile, expr.OpQuantileDisc:
		return w.inFrame(call, sql.Call(function, leaf.Values(args[:2])...))
	}
	return w.inFrame(call, sql.Call(function, leaf.Value(args[0])))
}

// sum adds doubles in fixed point, as an aggregate does.
func (w window) sum(call rel.WindowCall) sql.Value {
	arg, add := call.Value.Args[0], sql.Sum
	if arg.Op == expr.OpDistinct {
		arg = arg.Args[0]
		add = func(v sql.Value) sql.Value { return sql.CallDistinct("SUM", v) }
	}
	value := w.names.in(sql.Row).Value(arg)
	if arg.Type.Kind == datatype.Double {
		return sql.Approximate(w.inFrame(call, add(sql.Exact(value, fixedPoint))), fixedPoint)
	}
	return w.inFrame(call, add(value))
}

func (w window) lookups(key Row, find Finder) ([]Lookup, error) { return w.ownRowAndGroup(key, find) }

func (w window) orders() (in input, groups []rel.Definition, orders []rel.Order) {
	for _, call := range w.calls {
		if call.BreaksTies() {
			orders = append(orders, call.Order)
		}
	}
	return w.in, w.groups, orders
}
