package temporal

import (
	sql "github.com/chronoform/chronoform/internal/sqltree"
	"github.com/chronoform/chronoform/planner/internal/rel"
)

// sorter is an operator whose result can depend on the order of rows that tie, which it settles by their key.
type sorter interface {
	// orders returns the orders within the groups, as the user has written them.
	orders() (in input, groups []rel.Definition, orders []rel.Order)
}

// Ties returns queries that have a row if, among the input's rows that meet a condition, two tie in an order that the
// stage goes by. SQL then allows more than one result.
func (st *Stage) Ties(s *Script, active sql.Condition) []sql.Query {
	operator, sorts := st.operator.(sorter)
	if !sorts {
		return nil
	}
	in, groups, orders := operator.orders()
	var queries []sql.Query
	for _, order := range orders {
		values := in.leaf().Values(append(rel.Values(groups), order.Values()...))
		tied := sql.Numbered("_cf_o", len(values))
		queries = append(queries, sql.Select{
			Columns: sql.CountAll,
			From: sql.Select{
				Columns: sql.List{From, values.As(tied)},
				From:    s.Timeline(in.scan.Table),
				Where:   sql.And{active, in.filter()},
			},
			GroupBy: tied,
			Having:  sql.Gt(sql.CountAll, sql.Int(1)),
			Limit:   1,
		})
	}
	return queries
}
