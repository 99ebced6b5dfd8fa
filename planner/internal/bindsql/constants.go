package bindsql

import (
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/rel"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// The limits of a series. One by months is written out, since each step starts from the day that the last has reached.
const (
	longestSeries         = 100_000_000
	longestSeriesOfMonths = 12_000
)

// values binds VALUES.
func (b *binder) values(t *sqlast.Table, env environment) relation {
	c := b.newBlock(nil, env).clause("VALUES")
	rows := make([][]*expr.Node, len(t.Rows))
	var stored rel.Columns
	var columns []column
	for position, first := range t.Rows[0] {
		values := make([]scalar.Value, len(t.Rows))
		for i, row := range t.Rows {
			if len(row) != len(t.Rows[0]) {
				sqlast.Fail(row[0].Span, "Different numbers of columns", "This row has %d, and the first has %d.",
					len(row), len(t.Rows[0]))
			}
			values[i] = c.value(row[position])
			if expr.Columns(values[i].Parts()...) != nil {
				notBuilt(row[position].Span, "a column or a subquery in VALUES", "Write SELECT … UNION ALL SELECT ….")
			}
		}
		unified := c.scalars().Unify(values, first.Span)
		own := b.Define(fmt.Sprint("col", position), unified[0]).Column
		own.Nullable = slices.ContainsFunc(unified, func(n *expr.Node) bool { return n.Nullable })
		for i, value := range unified {
			rows[i] = append(rows[i], value)
		}
		stored = append(stored, own)
		columns = append(columns, column{name: own.Name, at: first.Span, value: scalar.Of(own.Ref())})
	}
	return relation{rows: b.Constants(stored, rows), columns: columns}
}

// series binds generate_series(), which includes its end, and range(), which does not.
func (b *binder) series(t *sqlast.Table, env environment) relation {
	c := call{clause: b.newBlock(nil, env).clause("a series"), syntax: t.Function, args: t.Function.Args()}
	c.takes(1, 3, "start, stop, step")
	s := series{call: c, includesEnd: t.Function.Function() == "generate_series"}
	rows, value := s.bind()
	bound := b.project(rows, []column{{name: t.Function.Function(), at: t.Span, value: scalar.Of(value)}})
	if t.Alias != "" && len(t.ColumnNames) == 0 { // DuckDB lets the table's name stand for its only column.
		other := bound.columns[0]
		other.name = t.Alias
		other.aliasOnly = true
		bound.columns = append(bound.columns, other)
	}
	return bound
}

type series struct {
	call
	includesEnd bool
}

func (s series) bind() (*rel.Node, *expr.Node) {
	if len(s.args) == 3 {
		if step, ok := s.scalars().Step(s.value(s.args[2]), s.args[2].Span); ok {
			return s.ofTimes(step)
		}
	}
	bounds := []int64{0, 0, 1}
	for i, arg := range s.args {
		literal := s.constant(arg, "A bound of a series")
		number, isWhole := new(big.Int).SetString(literal.Text, 10)
		if literal.Type != bigint || !isWhole {
			sqlast.Fail(arg.Span, "Wrong type",
				"A series is of whole numbers, or of times with an interval as its step.")
		}
		bounds[i] = number.Int64()
	}
	if len(s.args) == 1 {
		bounds[0], bounds[1] = 0, bounds[0]
	}
	rows, distance := s.steps(bounds[0], bounds[1], bounds[2])
	return rows, expr.Apply(expr.OpAdd, bigint, expr.Int(bounds[0]), distance)
}

// steps returns a row for each step from start towards stop, with its distance from the start.
func (s series) steps(start, stop, step int64) (rows *rel.Node, distance *expr.Node) {
	if step == 0 {
		sqlast.Fail(s.args[2].Span, "Invalid step", "A series with a step of 0 would never end.")
	}
	span := new(big.Int).Sub(big.NewInt(stop), big.NewInt(start))
	stride := new(big.Int).Abs(big.NewInt(step))
	if step < 0 {
		span.Neg(span)
	}
	if !s.includesEnd {
		span.Sub(span, big.NewInt(1))
	}
	count := span.Div(span.Add(span, stride), stride)
	if count.Cmp(big.NewInt(longestSeries)) > 0 {
		s.tooLong(longestSeries)
	}
	rows = s.Series(max(count.Int64(), 0))
	return rows, expr.Apply(expr.OpMultiply, bigint, rows.Columns[0].Ref(), expr.Int(step))
}

func (s series) tooLong(most int) {
	sqlast.Fail(s.syntax.Span, "Series too long", "It has more than %d rows. Narrow it, or take a larger step.", most)
}

func (s series) instant(e *sqlast.Expr) (time.Time, datatype.Type) {
	literal := s.constant(e, "A bound of a series")
	at, err := datatype.ParseTime(literal.Text)
	if err != nil || literal.Nullable {
		sqlast.Fail(e.Span, "Wrong type",
			"A series with an interval runs between two times, such as DATE '2024-01-01'.")
	}
	if literal.Type.Kind == datatype.TimestampTZ {
		return at, literal.Type
	}
	return at, datatype.Of(datatype.Timestamp)
}

func (s series) ofTimes(step scalar.Interval) (*rel.Node, *expr.Node) {
	if stop := s.value(s.args[1]).Node(s.args[1].Span); expr.ReadsToday(stop) {
		return s.untilToday(step, stop)
	}
	stop, _ := s.instant(s.args[1])
	return s.until(stop, step)
}

func (s series) until(stop time.Time, step scalar.Interval) (*rel.Node, *expr.Node) {
	start, t := s.instant(s.args[0])
	literal := func(at time.Time) *expr.Node {
		return expr.Literal(datatype.Of(datatype.Timestamp), datatype.FormatTime(at)).As(t)
	}
	fixed := step.Days*(24*time.Hour).Microseconds() + step.Microseconds
	if step.Months == 0 {
		rows, distance := s.steps(start.UnixMicro(), stop.UnixMicro(), fixed)
		return rows, expr.Apply(expr.OpDateAdd, t, expr.Text("microsecond"), distance, literal(start))
	}
	if fixed != 0 {
		sqlast.Fail(s.args[2].Span, "Invalid step", "Give it in months or in days, not in both.")
	}
	var values [][]*expr.Node
	for at := start; s.reaches(at.Compare(stop), step.Months); at = addMonths(at, step.Months) {
		if len(values) == longestSeriesOfMonths {
			s.tooLong(longestSeriesOfMonths)
		}
		values = append(values, []*expr.Node{literal(at)})
	}
	own := s.Define("month", literal(start)).Column
	if values == nil {
		return s.Series(0), literal(start)
	}
	return s.Constants(rel.Columns{own}, values), own.Ref()
}

// reaches reports whether the series has a value that compares with its end in this way.
func (s series) reaches(comparison int, step int64) bool {
	return comparison == 0 && s.includesEnd || int64(comparison)*step < 0
}

// addMonths takes the end of a month that is too short for the day.
func addMonths(at time.Time, months int64) time.Time {
	first := at.AddDate(0, 0, 1-at.Day()).AddDate(0, int(months), 0)
	return first.AddDate(0, 0, min(at.Day(), first.AddDate(0, 1, -1).Day())-1)
}
