package view

import (
	"bufio"
	"database/sql"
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
	line := CSVLine(values)
	if c.toTerminal {
		line = escapeExcept(line, "\n")
	}
	_, err := c.out.WriteString(line + "\n")
	return err
}

// CSVLine writes one record without its line break.
func CSVLine(values []sql.NullString) string {
	fields := make([]string, len(values))
	for i, value := range values {
		fields[i] = csvField(value)
	}
	return strings.Join(fields, ",")
}

func csvField(value sql.NullString) string {
	switch {
	case !value.Valid:
		return ""
	case value.String == "" || strings.ContainsAny(value.String, ",\"\r\n"):
		return `"` + strings.ReplaceAll(value.String, `"`, `""`) + `"`
	}
	return value.String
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

func (j *jsonRows) Row(values []sql.NullString) error {
	separator := ","
	if !j.started {
		separator = ""
	}
	j.started = true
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
	// isReport leaves NULL blank, and the count of rows out.
	isReport bool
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
		switch {
		case value.Valid:
			cells[i] = escape(value.String)
		case !t.isReport:
			cells[i] = t.styles.faint.Render("NULL")
		}
	}
	t.page = append(t.page, cells)
	t.count++
	return nil
}

// printPage prints the rows so far under a header, with columns as wide as these rows need.
func (t *tableRows) printPage() error {
	var names, rules []string
	var widths []int
	for i, column := range t.columns {
		name := t.styles.bold.Render(escape(column.Name))
		width := ansi.StringWidth(name)
		for _, cells := range t.page {
			width = max(width, ansi.StringWidth(cells[i]))
		}
		names = append(names, name)
		rules = append(rules, t.styles.faint.Render(strings.Repeat("-", width)))
		widths = append(widths, width)
	}
	for _, cells := range append([][]string{names, rules}, t.page...) {
		for i, cell := range cells {
			padding := strings.Repeat(" ", widths[i]-ansi.StringWidth(cell))
			if t.columns[i].Type.Numeric() {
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
	if !t.isReport {
		count := t.styles.faint.Render("(" + diag.Count(t.count, "row") + ")")
		_, _ = t.out.WriteString(count + "\n") // Flush reports its error.
	}
	return t.out.Flush()
}
