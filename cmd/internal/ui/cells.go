package ui

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// Column is one of a table, as the pages show it.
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

// storedColumnsOf also has the hidden columns of the key.
func storedColumnsOf(t audit.Table) []Column {
	columns := make([]Column, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = Column{Column: column, IsKey: slices.Contains(t.Key, column.Name), index: i}
	}
	return columns
}

func (c Column) changesIn(d audit.Difference) bool {
	return d.Old != nil && d.New != nil && d.Old[c.index] != d.New[c.index]
}

func columnsOf(t audit.Table) []Column {
	return slices.DeleteFunc(storedColumnsOf(t), func(c Column) bool { return c.Hidden })
}

// keyColumnsOf has the hidden ones too, since only all together name a row.
func keyColumnsOf(t audit.Table) []Column {
	return slices.DeleteFunc(storedColumnsOf(t), func(c Column) bool { return !c.IsKey })
}

// Cell is a value in a grid.
type Cell struct {
	Column Column
	sql.NullString
	// LacksStart and LacksEnd tell where a long value is cut.
	LacksStart, LacksEnd bool
	// Old is nil unless the value has changed.
	Old *Cell
}

// The most characters of a value that a list of rows shows, and that the page of one row does.
const (
	longestInList = 120
	longestAlone  = 4000
)

// newCell leaves out so many characters at the value's start.
func newCell(column Column, value sql.NullString, skipped, longest int) Cell {
	cell := Cell{Column: column, NullString: value, LacksStart: skipped > 0}
	if skipped > 0 || len(value.String) > longest {
		characters := []rune(value.String)[skipped:]
		cell.LacksEnd = len(characters) > longest
		cell.String = string(characters[:min(len(characters), longest)])
	}
	return cell
}

// alikeStart returns how many characters of two values to leave out, so that a cut does not hide where they differ.
func alikeStart(a, b string, longest int) int {
	const lead = 20
	first, second, alike := []rune(a), []rune(b), 0
	for alike < min(len(first), len(second)) && first[alike] == second[alike] {
		alike++
	}
	if max(len(first), len(second)) <= longest || alike < longest-lead {
		return 0
	}
	return alike - lead
}

// cellsOf returns the newer row of a difference, with the old values of the cells that have changed.
func cellsOf(columns []Column, d audit.Difference, longest int) []Cell {
	cells := make([]Cell, len(columns))
	for i, column := range columns {
		value := d.Row()[column.index]
		if !column.changesIn(d) {
			cells[i] = newCell(column, value, 0, longest)
			continue
		}
		old := d.Old[column.index]
		skipped := alikeStart(old.String, value.String, longest)
		cells[i] = newCell(column, value, skipped, longest)
		cells[i].Old = new(newCell(column, old, skipped, longest))
	}
	return cells
}

// gridRow is a row of a grid, with the address of its history.
type gridRow struct {
	Cells []Cell
	Link  string
}
