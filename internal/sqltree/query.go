package sqltree

import (
	"cmp"
	"strconv"
	"strings"
)

// Source can follow FROM or JOIN.
type Source interface {
	source(r *renderer) string
}

// Query returns rows. As a source it is a subquery, which is written anew wherever it stands.
type Query interface {
	Source
	Statement
	query(r *renderer) string
}

// Table is a stored table or a view. Without a schema it is a temporary one.
type Table struct {
	Schema string
	Name   string
}

func (t Table) source(r *renderer) string {
	if t.Schema == "" {
		return r.dialect.Ident(t.Name)
	}
	return r.dialect.Ident(t.Schema) + "." + r.dialect.Ident(t.Name)
}

// Temporary is a temporary table whose name is a plain word on every warehouse.
type Temporary string

func (t Temporary) source(*renderer) string { return string(t) }

// With is a named subquery. Each statement that reads it defines it once. It is recursive if its query reads it.
type With struct {
	// Name is a hint: the renderer makes it unique.
	Name string
	// Columns is nil unless the query's columns get other names.
	Columns Columns
	Query   Query
}

// Named returns the query as a named subquery.
func Named(name string, q Query) *With { return &With{Name: name, Query: q} }

func (w *With) source(r *renderer) string { return r.define(w) }

// Select is a SELECT. All parts but Columns may be left out.
type Select struct {
	Distinct bool
	Columns  Item
	From     Source
	// Alias is that of From. It is Row if empty.
	Alias   string
	Joins   []Join
	Where   Condition
	GroupBy Item
	Having  Condition
	OrderBy Item
	// Offset needs a Limit.
	Limit, Offset int
	// Fenced keeps the optimizer from mixing this subquery's joins with those around it.
	Fenced bool
}

// Rows selects all columns of the rows of a source that meet the conditions.
func Rows(from Source, where ...Condition) Select {
	return Select{Columns: All, From: from, Where: And(where)}
}

func (s Select) statement(r *renderer) string { return r.query(s) }
func (s Select) source(r *renderer) string    { return r.subquery(s) }

func (s Select) query(r *renderer) string {
	var text strings.Builder
	text.WriteString("SELECT ")
	if s.Distinct {
		text.WriteString("DISTINCT ")
	}
	text.WriteString(s.Columns.item(r))
	if s.From != nil {
		text.WriteString(r.clause("FROM", s.From.source(r)+" "+cmp.Or(s.Alias, Row)))
	}
	for _, join := range s.Joins {
		text.WriteString(join.clause(r))
	}
	text.WriteString(r.clause("WHERE", r.optional(s.Where)))
	text.WriteString(r.clause("GROUP BY", r.item(s.GroupBy)))
	text.WriteString(r.clause("HAVING", r.optional(s.Having)))
	text.WriteString(r.clause("ORDER BY", r.item(s.OrderBy)))
	if s.Limit > 0 {
		text.WriteString(" LIMIT " + strconv.Itoa(s.Limit))
	}
	if s.Offset > 0 {
		text.WriteString(" OFFSET " + strconv.Itoa(s.Offset))
	}
	if s.Fenced {
		text.WriteString(r.dialect.Fence())
	}
	return text.String()
}

// Join adds a table to a Select. Without a condition it pairs all rows.
type Join struct {
	// Left keeps the rows so far that have no match.
	Left  bool
	Table Source
	Alias string
	On    Condition
}

func (j Join) clause(r *renderer) string {
	table := j.Table.source(r) + " " + j.Alias
	switch {
	case j.On == nil:
		return r.clause("CROSS JOIN", table)
	case j.Left:
		return r.clause("LEFT JOIN", table+" ON "+j.On.condition(r))
	}
	return r.clause("JOIN", table+" ON "+j.On.condition(r))
}

// UnionAll returns the rows of all its queries, which have no ORDER BY or LIMIT. The first one names the columns.
type UnionAll []Query

func (u UnionAll) statement(r *renderer) string { return r.query(u) }
func (u UnionAll) source(r *renderer) string    { return r.subquery(u) }
func (u UnionAll) query(r *renderer) string     { return combine(r, "UNION ALL ", u) }

// Union is UnionAll without duplicates.
type Union []Select

func (u Union) statement(r *renderer) string { return r.query(u) }
func (u Union) source(r *renderer) string    { return r.subquery(u) }
func (u Union) query(r *renderer) string     { return combine(r, "UNION ", u) }

func combine[Q Query](r *renderer, operator string, queries []Q) string {
	texts := make([]string, len(queries))
	for i, q := range queries {
		texts[i] = q.query(r)
	}
	return strings.Join(texts, r.newline()+operator)
}

// Constants is a table of rows that are written out. There must be at least one.
type Constants struct {
	Columns Columns
	Rows    []Values
}

func (c Constants) source(r *renderer) string {
	rows := make([]string, len(c.Rows))
	for i, row := range c.Rows {
		rows[i] = "(" + row.item(r) + ")"
	}
	return "(SELECT * FROM (VALUES " + strings.Join(rows, ",") + ") AS v (" + c.Columns.item(r) + "))"
}
