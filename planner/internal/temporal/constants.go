package temporal

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec/datatype"
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// constant gives rows that hold for all time. It has no input, and so is never refreshed.
type constant struct {
	withoutInput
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

func newSeries(operator *rel.Series, out output) constant {
	names := namesOf(rel.Columns{operator.Number})
	return constant{rows: numbers(operator.Count, names[operator.Number.ID]), names: names, out: out}
}

// numbers returns those from 0 up to a count. It puts each together from its decimal digits, which works on every
// warehouse.
func numbers(count int64, name sql.Column) sql.Source {
	digit := sql.Plain("_cf_digit")
	digits := sql.Constants{Columns: sql.Columns{digit}}
	for i := range 10 {
		digits.Rows = append(digits.Rows, sql.Values{sql.Int(i)})
	}
	rows := sql.Select{From: digits, Fenced: true}
	number := sql.Cast(digit.Of(sql.Row), datatype.Of(datatype.Bigint))
	for unit := int64(10); unit < count; unit *= 10 {
		alias := fmt.Sprint("d", len(rows.Joins))
		rows.Joins = append(rows.Joins, sql.Join{Table: digits, Alias: alias})
		number = sql.Add(number, sql.Multiply(digit.Of(alias), sql.Int(unit)))
	}
	rows.Columns = sql.As(number, name)
	rows.Where = sql.Lt(number, sql.Int(count))
	return rows
}

func (c constant) history(pass) sql.Source {
	leaf := c.names.in(sql.Row)
	return sql.Named("constants", sql.Select{
		Columns: sql.List{c.out.list(leaf), sql.As(Beginning, From), sql.As(Forever, To)},
		From:    c.rows,
		Where:   leaf.All(c.out.conditions...),
	})
}

// withoutInput is all but the history of an operator that reads no table.
type withoutInput struct{}

func (withoutInput) inputs() []input                        { return nil }
func (withoutInput) canonical() bool                        { return true }
func (withoutInput) scope(*Script, int, changes) sql.Select { panic("there is no input") }
func (withoutInput) indexes(int) []index                    { return nil }
func (withoutInput) lookups(Row, Finder) ([]Lookup, error)  { return nil, nil }
