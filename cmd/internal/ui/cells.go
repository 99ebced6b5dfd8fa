package ui

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Column is one that users see.
type Column struct {
	expr.Column
	IsKey bool
	// index is its place in the table's rows.
	index int
}

// Zone names that of the column's values, if they are instants.
func (c Column) Zone() string {
	if c.Type.Kind == datatype.TimestampTZ || c.Name == expr.ActiveFrom {
		return "UTC"
	}
	return ""
}

// Class is that of the column's cells in the style sheet.
func (c Column) Class() string {
	var classes []string
	if c.Type.Numeric() {
		classes = append(classes, "number")
	}
	if c.IsKey {
		classes = append(classes, "key")
	}
	return strings.Join(classes, " ")
}

func columnsOf(t audit.Table) (columns []Column) {
	for i, column := range t.Columns {
		if !column.Hidden {
			columns = append(columns, Column{Column: column, IsKey: slices.Contains(t.Key, column.Name), index: i})
		}
	}
	return columns
}

func keyColumnsOf(t audit.Table) []Column {
	return slices.DeleteFunc(columnsOf(t), func(c Column) bool { return !c.IsKey })
}

// Cell is a value in a grid.
type Cell struct {
	Column Column
	sql.NullString
	// IsCut means that only the start of a long value is there.
	IsCut bool
	// Old is nil unless the value has changed.
	Old *Cell
}

// The most characters of a value that a list of rows shows, and that the page of one row does.
const (
	longestInList = 120
	longestAlone  = 4000
)

func newCell(column Column, row audit.Row, longest int) Cell {
	cell := Cell{Column: column, NullString: row[column.index]}
	characters := 0
	for offset := range cell.String {
		if characters++; characters > longest {
			cell.String = cell.String[:offset]
			cell.IsCut = true
			break
		}
	}
	return cell
}

// cellsOf returns the newer row of a difference, with the old values of the cells that have changed.
func cellsOf(columns []Column, d audit.Difference, longest int) []Cell {
	cells := make([]Cell, len(columns))
	for i, column := range columns {
		cells[i] = newCell(column, d.Row(), longest)
		if d.Old != nil && d.New != nil && d.Old[column.index] != d.New[column.index] {
			cells[i].Old = new(newCell(column, d.Old, longest))
		}
	}
	return cells
}

// gridRow is a row of a grid, with the address of its history.
type gridRow struct {
	Cells []Cell
	Link  string
}
