package sqltree

import "strings"

// Insert adds the rows of a query to a table.
type Insert struct {
	Table Source
	// Columns is nil if the rows have all of the table's, in its order.
	Columns Item
	Rows    Query
}

func (i Insert) statement(r *renderer) string {
	text := "INSERT INTO " + i.Table.source(r)
	if i.Columns != nil {
		text += " (" + i.Columns.item(r) + ")"
	}
	return text + "\n" + r.query(i.Rows)
}

// Delete takes rows out of a table, which has the alias Row.
type Delete struct {
	Table Source
	// Using is nil, or a table with the alias Other that the condition can read too.
	Using Source
	Where Condition
}

// Other is the alias of the second table of a Delete or an Update.
const Other = "j"

func (d Delete) statement(r *renderer) string {
	text := "DELETE FROM " + d.Table.source(r) + " AS " + Row
	if d.Using != nil {
		text += " USING " + d.Using.source(r) + " AS " + Other
	}
	return text + r.clause("WHERE", r.optional(d.Where))
}

// Update gives one value to some columns in rows of a table, which has the alias Row.
type Update struct {
	Table Source
	Set   Columns
	To    Value
	// From is nil, or a table with the alias Other that the value and the condition can read too.
	From  Source
	Where Condition
}

func (u Update) statement(r *renderer) string {
	assignments := make([]string, len(u.Set))
	for i, column := range u.Set {
		assignments[i] = column.item(r) + " = " + u.To.item(r)
	}
	text := "UPDATE " + u.Table.source(r) + " AS " + Row + " SET " + strings.Join(assignments, ", ")
	if u.From != nil {
		text += " FROM " + u.From.source(r) + " AS " + Other
	}
	return text + r.clause("WHERE", r.optional(u.Where))
}
