package spool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// This file writes the queries for DuckDB that read spooled files.

var duck dialect.DuckDB

// valueColumn is the name that reader gives to the source's value at an index.
func valueColumn(index int) string { return fmt.Sprintf("c%d", index) }

// reader is a FROM item for the file. Leading declares the spool's own fields, and so many values follow those.
func (f *file) reader(leading string, values int) string {
	const leastBuffer = 1 << 21
	columns := []string{leading}
	for i := range values {
		columns = append(columns, valueColumn(i)+": 'VARCHAR'")
	}
	buffer := max(2*f.longest, leastBuffer)
	arguments := []string{
		duck.Path(f.handle.Name()),
		"auto_detect = false",
		"header = false",
		"hive_partitioning = false",
		"compression = 'none'",
		`new_line = '\n'`,
		"delim = '\t'",
		"quote = ''",
		"escape = ''",
		`nullstr = '\N'`,
		fmt.Sprintf("max_line_size = %d", buffer),
		fmt.Sprintf("buffer_size = %d", buffer),
		"columns = {" + strings.Join(columns, ", ") + "}",
	}
	return "read_csv(" + strings.Join(arguments, ", ") + ")"
}

// selectEntries selects a log's columns. Own holds the SQL of the log's own columns, by name. Spooled names the
// source's columns in the order of the file's values. Any other column is NULL. Tail follows the select list.
func selectEntries(shape state.Shape, own map[string]string, spooled []string, tail string) warehouse.LocalRows {
	var list []string
	for i, column := range timeline.LogColumns(shape) {
		value := cmp.Or(own[column.Name], "NULL")
		if i < len(shape.Columns) { // The source's columns come first.
			if index := slices.Index(spooled, shape.Columns[i].Name); index >= 0 {
				value = unescape(valueColumn(index))
			}
		}
		list = append(list, duck.Cast(value, column.Type))
	}
	return warehouse.LocalRows("SELECT " + strings.Join(list, ", ") + " " + tail)
}

// escapedBytes has the escapes of COPY's text format but for the backslash itself, and the spool's own for NUL.
var escapedBytes = []struct {
	escape string
	value  byte
}{{`\n`, '\n'}, {`\t`, '\t'}, {`\r`, '\r'}, {`\b`, '\b'}, {`\f`, '\f'}, {`\v`, '\v'}, {`\0`, 0}}

// unescape gives a spooled value's own text. It splits the value at its escaped backslashes first, so that none of
// those is taken for the start of another escape.
func unescape(value string) string {
	part := "part"
	for _, e := range escapedBytes {
		part = fmt.Sprintf("replace(%s, '%s', chr(%d))", part, e.escape, e.value)
	}
	parts := fmt.Sprintf(`list_transform(string_split(%s, '\\'), lambda part: %s)`, value, part)
	return fmt.Sprintf(`CASE WHEN contains(%s, '\') THEN array_to_string(%s, '\') ELSE %s END`, value, parts, value)
}
