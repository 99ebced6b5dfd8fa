package temporal

import (
	"sort"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

const secondsPerDay = 24 * 60 * 60

// Midnight returns the first instant of a date in a zone, also where the clocks skip or repeat 00:00. A date is written
// as its midnight in UTC.
func Midnight(date time.Time, zone *time.Location) time.Time {
	earliest := date.Unix() - secondsPerDay
	hasBegun := func(seconds int) bool { return !DateOf(time.Unix(earliest+int64(seconds), 0), zone).Before(date) }
	return time.Unix(earliest+int64(sort.Search(2*secondsPerDay, hasBegun)), 0).UTC()
}

// DateOf returns the date that an instant has in a zone.
func DateOf(instant time.Time, zone *time.Location) time.Time {
	year, month, day := instant.In(zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// calendar computes its rows from its days alone. It has no journal to read, so a refresh is always by time. All
// midnights are worked out here, so that no warehouse's own rules of time zones play a part.
type calendar struct {
	withoutInput
	operator *rel.Calendar
	out      output
}

func (c calendar) history(p pass) sql.Source {
	days, count := c.operator.Days, int64(1)
	if c.operator.Kind != rel.FirstDay {
		count += (days.To.Unix() - days.From.Unix()) / secondsPerDay
	}
	counter := sql.Plain("_cf_number")
	number := expr.Column{Type: datatype.Of(datatype.Bigint)}.Ref("")
	numbered := sql.Leaf(func(*expr.Node) sql.Value { return counter })

	from := sql.If(sql.Eq(counter, sql.Int(0)), Beginning, numbered.Value(c.midnight(number, count)))
	to := Forever
	if c.operator.Kind == rel.Today {
		next := expr.Apply(expr.OpAdd, number.Type, number, expr.Int(1))
		to = sql.If(sql.Eq(counter, sql.Int(count-1)), Forever, numbered.Value(c.midnight(next, count)))
	}
	if p.scope != nil {
		from = Later(from, sql.Instant(p.scope.Earliest))
	}
	first := expr.Literal(c.operator.Date.Type, days.From.Format(time.DateOnly))
	date := numbered.Value(expr.Apply(expr.OpDateAdd, first.Type, expr.Text("day"), number, first))
	rows := sql.Select{
		Columns: sql.List{c.out.list(func(*expr.Node) sql.Value { return date }), sql.As(from, From), sql.As(to, To)},
		From:    numbers(count, counter),
	}
	return sql.Named("calendar", sql.Rows(rows, sql.Lt(From, To)))
}

// midnight returns the first instant of the day with a number, counted from the first. It has a branch for each run of
// days that begin at the same time in UTC.
func (c calendar) midnight(number *expr.Node, count int64) *expr.Node {
	zone, _ := datatype.ParseZone(c.operator.Zone) // It was checked with the settings.
	first := c.operator.Days.From
	offset := func(day int64) int64 {
		date := first.AddDate(0, 0, int(day))
		return Midnight(date, zone).Unix() - date.Unix()
	}
	var branches []*expr.Node
	last := offset(0)
	for day := int64(1); day < count; day++ {
		if own := offset(day); own != last {
			branches = append(branches, expr.Compare(expr.OpLess, number, expr.Int(day)), expr.Int(last))
			last = own
		}
	}
	offsets := expr.Int(last)
	if branches != nil {
		offsets = expr.Case(append(branches, offsets)...)
	}
	seconds := expr.Apply(expr.OpMultiply, number.Type, number, expr.Int(secondsPerDay))
	seconds = expr.Apply(expr.OpAdd, number.Type, seconds, offsets)
	start := expr.Literal(datatype.Of(datatype.Timestamp), datatype.FormatTime(first))
	return expr.Apply(expr.OpDateAdd, start.Type, expr.Text("second"), seconds, start)
}
