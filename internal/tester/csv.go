package tester

import (
	"database/sql"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// Row holds the text forms of values.
type Row []sql.NullString

// sheet is the csv of a block.
type sheet struct {
	header []string
	rows   []Row
}

// parseSheet reads an empty field as NULL, and "" as the empty string.
func parseSheet(block hclspec.TestRows) (s sheet, problems hcl.Diagnostics) {
	text := strings.TrimPrefix(block.CSV, "\uFEFF")
	lines := strings.Split(text, "\n")
	reader := csv.NewReader(strings.NewReader(text))
	for {
		if len(s.rows) > 0 && len(s.rows[0]) == 1 { // The reader skips an empty line, which here is an empty field.
			for range emptyLines(text[reader.InputOffset():]) {
				s.rows = append(s.rows, Row{{}})
			}
		}
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return s, problemAt(block.CSVRange, "Invalid csv", "%s Give each line as many values as the header has, "+
				"and quote a value that holds a comma or a quote.", diag.Sentence(err))
		}
		row := make(Row, len(fields))
		for i, field := range fields {
			line, column := reader.FieldPos(i)
			isQuoted := strings.HasPrefix(lines[line-1][column-1:], `"`)
			row[i] = sql.NullString{String: field, Valid: field != "" || isQuoted}
		}
		s.rows = append(s.rows, row)
	}
	if s.rows == nil {
		return s, problemAt(block.CSVRange, "Invalid csv", "Start it with a line that names the columns.")
	}
	for _, cell := range s.rows[0] {
		name := hclspec.ColumnName(cell.String)
		if name == "" || s.has(name) {
			return s, problemAt(block.CSVRange, "Invalid csv", "Give each column of the header a name of its own.")
		}
		s.header = append(s.header, name)
	}
	s.rows = s.rows[1:]
	return s, nil
}

// emptyLines counts those that a text starts with.
func emptyLines(text string) int {
	return strings.Count(strings.TrimSuffix(text, strings.TrimLeft(text, "\r\n")), "\n")
}

func (s *sheet) has(column string) bool { return slices.Contains(s.header, column) }

// addColumn gives all rows the same value in a new column.
func (s *sheet) addColumn(name string, value sql.NullString) {
	s.header = append(s.header, name)
	for i := range s.rows {
		s.rows[i] = append(s.rows[i], value)
	}
}

func text(value string) sql.NullString { return sql.NullString{String: value, Valid: true} }

// encode writes a file with the header and some of the rows. Only NULL is not quoted.
func (s *sheet) encode(rows []Row) []byte {
	header := make(Row, len(s.header))
	for i, name := range s.header {
		header[i] = text(name)
	}
	var file []byte
	for _, row := range append([]Row{header}, rows...) {
		fields := make([]string, len(row))
		for i, value := range row {
			if value.Valid {
				fields[i] = `"` + strings.ReplaceAll(value.String, `"`, `""`) + `"`
			}
		}
		file = append(file, strings.Join(fields, ",")+"\n"...)
	}
	return file
}
