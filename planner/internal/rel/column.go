package rel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// Column is a column of a node. Only its id identifies it; its names are for people, and for the generated SQL.
type Column struct {
	ID expr.ColumnID `json:"id"`
	// Table is the alias of the table that it comes from, or empty.
	Table string `json:"table,omitempty"`
	expr.Column
}

// Ref returns the expression that reads the column.
func (c Column) Ref() *expr.Node {
	ref := c.Column.Ref(c.Table)
	ref.ID = c.ID
	return ref
}

// Columns is a list of columns.
type Columns []Column

// Index returns the position of the column with this id, or -1.
func (c Columns) Index(id expr.ColumnID) int {
	return slices.IndexFunc(c, func(column Column) bool { return column.ID == id })
}

// Has reports whether the list has the column with this id.
func (c Columns) Has(id expr.ColumnID) bool { return c.Index(id) >= 0 }

// HasAll reports whether the list has each of the others.
func (c Columns) HasAll(others Columns) bool { return len(others.Among(c)) == len(others) }

// Among returns those of the columns that the other list has too.
func (c Columns) Among(others Columns) Columns {
	return slices.DeleteFunc(slices.Clone(c), func(column Column) bool { return !others.Has(column.ID) })
}

// ReadBy returns the columns that the expressions read, in the order in which they first do.
func (c Columns) ReadBy(expressions ...*expr.Node) Columns {
	var read Columns
	for _, ref := range expr.Columns(expressions...) {
		if i := c.Index(ref.ID); i >= 0 && !read.Has(ref.ID) {
			read = append(read, c[i])
		}
	}
	return read
}

// Set returns the columns as a set.
func (c Columns) Set() expr.ColumnSet {
	return func(column *expr.Node) bool { return c.Has(column.ID) }
}

// Refs returns the expressions that read the columns.
func (c Columns) Refs() []*expr.Node {
	refs := make([]*expr.Node, len(c))
	for i, column := range c {
		refs[i] = column.Ref()
	}
	return refs
}

// Unchanged returns the definitions that pass the columns on.
func (c Columns) Unchanged() []Definition {
	definitions := make([]Definition, len(c))
	for i, column := range c {
		definitions[i] = Definition{Column: column, Value: column.Ref()}
	}
	return definitions
}

// Without returns those of the columns that the other list lacks.
func (c Columns) Without(others Columns) Columns {
	return slices.DeleteFunc(slices.Clone(c), func(column Column) bool { return others.Has(column.ID) })
}

// Names lists the columns' own names.
func (c Columns) Names() []string {
	names := make([]string, len(c))
	for i, column := range c {
		names[i] = column.Name
	}
	return names
}

// Plain returns the columns without their ids and tables.
func (c Columns) Plain() []expr.Column {
	plain := make([]expr.Column, len(c))
	for i, column := range c {
		plain[i] = column.Column
	}
	return plain
}

// Renamed returns the columns with names that one table can have: "alias.name" where there is an alias, and with a
// number after a name that is taken or reserved.
func (c Columns) Renamed() Columns {
	taken := map[string]bool{expr.ActiveFrom: true, expr.ActiveTo: true}
	renamed := slices.Clone(c)
	for i, column := range c {
		base := column.Name
		if column.Table != "" {
			base = column.Table + "." + base
		}
		if strings.HasPrefix(base, state.ReservedPrefix) {
			base = "column" + base
		}
		name := base
		for number := 2; taken[name]; number++ {
			name = fmt.Sprintf("%s_%d", base, number)
		}
		taken[name] = true
		renamed[i].Table = ""
		renamed[i].Name = name
	}
	return renamed
}

func (c Columns) orNull() Columns {
	nullable := slices.Clone(c)
	for i := range nullable {
		nullable[i].Nullable = true
	}
	return nullable
}

// Definition is a column with the expression that computes it.
type Definition struct {
	Column Column     `json:"column"`
	Value  *expr.Node `json:"value"`
}

// Values lists the expressions of the definitions.
func Values(definitions []Definition) []*expr.Node {
	values := make([]*expr.Node, len(definitions))
	for i, definition := range definitions {
		values[i] = definition.Value
	}
	return values
}

// Defined lists the columns of the definitions.
func Defined(definitions []Definition) Columns {
	columns := make(Columns, len(definitions))
	for i, definition := range definitions {
		columns[i] = definition.Column
	}
	return columns
}

// Substitute returns the expression with each defined column replaced by its value.
func Substitute(n *expr.Node, definitions []Definition) *expr.Node {
	return n.Replace(func(node *expr.Node) *expr.Node {
		if node.Op != expr.OpColumn {
			return nil
		}
		for _, definition := range definitions {
			if definition.Column.ID == node.ID {
				return definition.Value
			}
		}
		return node
	})
}

// IDs hands out the ids of one tree's columns. The zero value is ready.
type IDs struct{ last expr.ColumnID }

// After returns the ids for a tree that goes on from another.
func After(tree *Node) IDs {
	var ids IDs
	for _, node := range tree.Walk() {
		for _, column := range node.Columns {
			ids.last = max(ids.last, column.ID)
		}
	}
	return ids
}

// Column returns a new column.
func (ids *IDs) Column(table string, column expr.Column) Column {
	ids.last++
	return Column{ID: ids.last, Table: table, Column: column}
}

// Define returns a new column that an expression computes.
func (ids *IDs) Define(name string, value *expr.Node) Definition {
	return Definition{Column: ids.Column("", expr.Named{Name: name, Value: value}.Column()), Value: value}
}
