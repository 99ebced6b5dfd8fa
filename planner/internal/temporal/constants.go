package temporal

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// constant gives rows that hold for all time. It has no input, and so is never refreshed.
type constant struct {
	rows  sql.Source
	names names
	out   output
}

func newConstants(operator *rel.Constants, out output) constant {
	columns := append(rel.Columns{operator.Number}, operator.Columns...)
	names := namesOf(columns)
	table := sql.Constants{Columns: names.of(columns)}
	for i, row := range operator.Rows {
		number := sql.Cast(sql.Int(i), operator.Number.Type)
		table.Rows = append(table.Rows, append(sql.Values{number}, names.in("").Values(row)...))
	}
	return constant{rows: table, names: names, out: out}
}

// newSeries puts each number together from its decimal digits, which works on every warehouse.
func newSeries(operator *rel.Series, out output) constant {
	digit := sql.Plain("_cf_digit")
	digits := sql.Constants{Columns: sql.Columns{digit}}
	for i := range 10 {
		digits.Rows = append(digits.Rows, sql.Values{sql.Int(i)})
	}
	numbers := sql.Select{From: digits}
	number := sql.Cast(digit.Of(sql.Row), datatype.Of(datatype.Bigint))
	for unit := int64(10); unit < operator.Count; unit *= 10 {
		alias := fmt.Sprint("d", len(numbers.Joins))
		numbers.Joins = append(numbers.Joins, sql.Join{Table: digits, Alias: alias})
		number = sql.Add(number, sql.Multiply(digit.Of(alias), sql.Int(unit)))
	}
	names := namesOf(rel.Columns{operator.Number})
	numbers.Columns = sql.As(number, names[operator.Number.ID])
	numbers.Where = sql.Lt(number, sql.Int(operator.Count))
	numbers.Fenced = true
	return constant{rows: numbers, names: names, out: out}
}

func (c constant) history(pass) sql.Source {
	leaf := c.names.in(sql.Row)
	return sql.Named("constants", sql.Select{
		Columns: sql.List{c.out.list(leaf), sql.As(Beginning, From), sql.As(Forever, To)},
		From:    c.rows,
		Where:   leaf.All(c.out.conditions...),
	})
}

func (constant) inputs() []input                        { return nil }
func (constant) canonical() bool                        { return true }
func (constant) scope(*Script, int, changes) sql.Select { panic("a constant table has no input") }
func (constant) indexes(int) []index                    { return nil }
func (constant) lookups(Row, Finder) ([]Lookup, error)  { return nil, nil }
