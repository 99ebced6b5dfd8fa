package view

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/inspect"
)

// Rows prints a query's result. Close ends it.
type Rows interface {
	warehouse.Result
	Close() error
}

// Rows returns a printer of results as Table, CSV or JSON.
func (v *View) Rows(format Format) Rows {
	out := bufio.NewWriter(v.out)
	switch format {
	case CSV:
		return &csvRows{out: out, toTerminal: v.out.isTerminal()}
	case JSON:
		return &jsonRows{out: out}
	}
	return &tableRows{out: out, styles: v.out}
}

// QueryNotes tells what a reader should know of a result.
func (v *View) QueryNotes(query inspect.Query, moment inspect.Moment) {
	if moment.Consistent && query.At != nil {
		v.err.printf("As of %s.\n", datatype.FormatTime(*query.At))
	}
	v.Warnings(query.Warnings)
}

// csvRows writes NULL as an empty field and the empty string as "", which encoding/csv cannot.
type csvRows struct {
	out        *bufio.Writer
	toTerminal bool
}

func (c *csvRows) Header(columns []expr.Column) error {
	names := make([]sql.NullString, len(columns))
	for i, column := range columns {
		names[i] = sql.NullString{String: column.Name, Valid: true}
	}
	return c.Row(names)
}

func (c *csvRows) Row(values []sql.NullString) error {
	fields := make([]string, len(values))
	for i, value := range values {
		if !value.Valid {
			continue
		} else if fields[i] = value.String; value.String == "" || strings.ContainsAny(value.String, ",\"\r\n") {
			fields[i] = `"` + strings.ReplaceAll(value.String, `"`, `""`) + `"`
		}
	}
	line := strings.Join(fields, ",")
	if c.toTerminal {
		line = inertExcept(line, "\n")
	}
	_, err := c.out.WriteString(line + "\n")
	return err
}

func (c *csvRows) Close() error { return c.out.Flush() }

// jsonRows writes an array of objects. Numbers keep all their digits.
type jsonRows struct {
	out     *bufio.Writer
	columns []expr.Column
	started bool
}

func (j *jsonRows) Header(columns []expr.Column) error {
	j.columns = columns
	return j.out.WriteByte('[')
}

func jsonString(text string) string {
	encoded, _ := marshal(text, "") // A string always encodes.
	return encoded
}

// jsonObject is null for a nil row.
func jsonObject(columns []expr.Column, values []sql.NullString) string {
	if values == nil {
		return "null"
	}
	members := make([]string, len(values))
	for i, value := range values {
		t, text := columns[i].Type, value.String
		if !value.Valid {
			text = "null"
		} else if bare := t.Numeric() || t.Kind == datatype.Boolean || t.Kind == datatype.JSON; !bare || !json.Valid([]byte(text)) {
			text = jsonString(text)
		} else if t.Kind == datatype.JSON { // Valid JSON has these only between tokens.
			text = inertJSON(strings.NewReplacer("\r", " ", "\n", " ").Replace(text))
		}
		members[i] = jsonString(columns[i].Name) + ": " + text
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func (j *jsonRows) Row(values []sql.NullString) error {
	separator := ","
	if !j.started {
		separator, j.started = "", true
	}
	_, err := j.out.WriteString(separator + "\n  " + jsonObject(j.columns, values))
	return err
}

func (j *jsonRows) Close() error {
	if _, err := j.out.WriteString("\n]\n"); err != nil {
		return err
	}
	return j.out.Flush()
}

// tableRows aligns columns. It prints a page at a time, so that memory does not grow with the result.
type tableRows struct {
	out     *bufio.Writer
	styles  stream
	columns []expr.Column
	page    [][]string
	count   int64
	// bare leaves out NULL and the count.
	bare bool
}

const rowsPerPage = 10_000

func (t *tableRows) Header(columns []expr.Column) error {
	t.columns = columns
	return nil
}

func (t *tableRows) Row(values []sql.NullString) error {
	if len(t.page) == rowsPerPage {
		if err := t.printPage(); err != nil {
			return err
		}
	}
	cells := make([]string, len(values))
	for i, value := range values {
		if cells[i] = inert(value.String); !value.Valid && t.bare {
			cells[i] = ""
		} else if !value.Valid {
			cells[i] = t.styles.faint.Render("NULL")
		}
	}
	t.page, t.count = append(t.page, cells), t.count+1
	return nil
}

func (t *tableRows) printPage() error {
	names, rules, widths := make([]string, len(t.columns)), make([]string, len(t.columns)), make([]int, len(t.columns))
	for i, column := range t.columns {
		names[i] = t.styles.bold.Render(inert(column.Name))
		widths[i] = ansi.StringWidth(names[i])
		for _, cells := range t.page {
			widths[i] = max(widths[i], ansi.StringWidth(cells[i]))
		}
		rules[i] = t.styles.faint.Render(strings.Repeat("-", widths[i]))
	}
	for _, cells := range append([][]string{names, rules}, t.page...) {
		for i, cell := range cells {
			if padding := strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)); t.columns[i].Type.Numeric() {
				cells[i] = padding + cell
			} else if i < len(cells)-1 {
				cells[i] = cell + padding
			}
		}
		if _, err := t.out.WriteString(strings.Join(cells, "  ") + "\n"); err != nil {
			return err
		}
	}
	t.page = t.page[:0]
	return nil
}

func (t *tableRows) Close() error {
	if err := t.printPage(); err != nil {
		return err
	}
	if !t.bare {
		_, _ = t.out.WriteString(t.styles.faint.Render("("+diag.Count(t.count, "row")+")") + "\n") // Flush reports its error.
	}
	return t.out.Flush()
}
