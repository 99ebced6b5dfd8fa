package sqltree

import (
	"strconv"
	"strings"
)

// Item can stand in a list of columns, of groups or of sort keys. A list is an item too, and stands for its items.
type Item interface {
	item(r *renderer) string
}

// List is a list of items. Nil items and empty lists within it leave no trace.
type List []Item

func (l List) item(r *renderer) string { return joinItems(r, l) }

func joinItems[I Item](r *renderer, items []I) string {
	var texts []string
	for _, item := range items {
		if text := r.item(item); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, ", ")
}

// Values is a list of values.
type Values []Value

func (v Values) item(r *renderer) string { return joinItems(r, v) }

// As gives each value the name at its position.
func (v Values) As(names Columns) List {
	list := make(List, len(v))
	for i, value := range v {
		list[i] = As(value, names[i])
	}
	return list
}

// Column is the name of a column, with or without the alias of its table.
type Column struct {
	valueNode
	table, name string
	quoted      bool
}

// Plain names one of Chronoform's own columns, which is a plain word on every warehouse.
func Plain(name string) Column { return Column{name: name} }

// Ident names a column that a user has named.
func Ident(name string) Column { return Column{name: name, quoted: true} }

// Of returns the column of the table with this alias.
func (c Column) Of(alias string) Column {
	c.table = alias
	return c
}

func (c Column) item(r *renderer) string {
	name := c.name
	if c.quoted {
		name = r.dialect.Ident(name)
	}
	if c.table == "" {
		return name
	}
	return c.table + "." + name
}

// Columns is a list of columns.
type Columns []Column

// Idents is Ident for several names.
func Idents(names []string) Columns {
	columns := make(Columns, len(names))
	for i, name := range names {
		columns[i] = Ident(name)
	}
	return columns
}

// Numbered returns plain names that count from 0 after the prefix.
func Numbered(prefix string, count int) Columns {
	columns := make(Columns, count)
	for i := range columns {
		columns[i] = Plain(prefix + strconv.Itoa(i))
	}
	return columns
}

func (c Columns) item(r *renderer) string { return joinItems(r, c) }

// Of returns the columns of the table with this alias.
func (c Columns) Of(alias string) Columns {
	columns := make(Columns, len(c))
	for i, column := range c {
		columns[i] = column.Of(alias)
	}
	return columns
}

// Values returns the columns as values.
func (c Columns) Values() Values {
	values := make(Values, len(c))
	for i, column := range c {
		values[i] = column
	}
	return values
}

// Star stands for all columns of the table with this alias.
type Star string

// All stands for all columns of a statement's first table.
const All Star = Row

func (s Star) item(*renderer) string { return string(s) + ".*" }

type named struct {
	value Value
	name  Column
}

// As names a value in the result of a query.
func As(value Value, name Column) Item { return named{value, name} }

func (n named) item(r *renderer) string { return n.value.item(r) + " AS " + n.name.item(r) }

// Sorted is a sort key with its direction. The place of NULL is always written, since warehouses differ in it.
type Sorted struct {
	Value      Value
	Descending bool
	NullsFirst bool
}

func (s Sorted) item(r *renderer) string {
	text := s.Value.item(r)
	if s.Descending {
		text += " DESC"
	}
	if s.NullsFirst {
		return text + " NULLS FIRST"
	}
	return text + " NULLS LAST"
}

// Descending sorts by a value from the greatest down, with NULL last.
func Descending(value Value) Item { return Sorted{Value: value, Descending: true} }

// NullsLast sorts by the columns from the least up, with NULL last.
func NullsLast(columns Columns) List {
	list := make(List, len(columns))
	for i, column := range columns {
		list[i] = Sorted{Value: column}
	}
	return list
}
