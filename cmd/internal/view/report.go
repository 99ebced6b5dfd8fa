package view

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// What the commands that read history share.

// Warnings tells what a reader should know of a result.
func (v *View) Warnings(warnings []string) {
	for _, warning := range warnings {
		v.err.printf("%s %s\n", v.err.changed.Render("Warning:"), inert(warning))
	}
}

// heading returns columns for names, of which those that end in # are numbers.
func heading(names string) (columns []expr.Column) {
	for name := range strings.FieldsSeq(names) {
		column := expr.Column{Name: name, Type: datatype.Of(datatype.Text)}
		if plain, isNumber := strings.CutSuffix(name, "#"); isNumber {
			column = expr.Column{Name: plain, Type: datatype.Of(datatype.Bigint)}
		}
		columns = append(columns, column)
	}
	return columns
}

// Each of these makes a cell. Empty text and the zero time are NULL.

func textCell[T ~string](text T) sql.NullString {
	return sql.NullString{String: string(text), Valid: text != ""}
}

func numberCell[N ~int | ~int64](n N) sql.NullString {
	return textCell(strconv.FormatInt(int64(n), 10))
}

func timeCell(t time.Time) sql.NullString {
	return sql.NullString{String: datatype.FormatTime(t), Valid: !t.IsZero()}
}

// report prints rows in any format. As a table it leaves NULL blank, and has no count.
func (v *View) report(format Format, columns []expr.Column, rows []audit.Row) error {
	out := v.Rows(format)
	if table, isTable := out.(*tableRows); isTable {
		table.bare = true
	}
	err := out.Header(columns)
	for _, row := range rows {
		if err == nil {
			err = out.Row(row)
		}
	}
	if err != nil {
		return err
	}
	return out.Close()
}

// writeJSON prints a document.
func writeJSON[T any](v *View, document T) error {
	text, err := marshal(document, "  ")
	if err != nil {
		return err
	}
	return v.write(text + "\n")
}

// marshal also escapes the controls that JSON lets pass, and that a terminal would obey.
func marshal[T any](value T, indent string) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return inertJSON(strings.TrimSuffix(encoded.String(), "\n")), err
}

func inertJSON(encoded string) string {
	var out strings.Builder
	for _, r := range encoded {
		if r > '~' && steers(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// pageWidth is that of the terminal, within reason; elsewhere 80 columns.
func (s stream) pageWidth() int { return min(max(cmp.Or(s.width(), 80), 60), 120) }

// flow writes items as lines that fit the page, the first after a lead and the others after so many spaces.
// An item that is too long for a line is broken, so that no value is hidden.
func (s stream) flow(lead string, indent int, items []string) string {
	width, margin := s.pageWidth(), strings.Repeat(" ", min(indent, s.pageWidth()/2))
	text, used := lead, ansi.StringWidth(lead)
	for _, item := range items {
		gap := "  "
		if strings.TrimSpace(text) == "" {
			gap = ""
		} else if used+len(gap)+ansi.StringWidth(item) > width {
			gap, used = "\n"+margin, -1
		}
		lines := strings.Split(ansi.Hardwrap(item, width-len(margin), true), "\n")
		if text += gap + strings.Join(lines, "\n"+margin); len(lines) > 1 {
			used = len(margin) + ansi.StringWidth(lines[len(lines)-1])
		} else {
			used += len(gap) + ansi.StringWidth(item)
		}
	}
	return text + "\n"
}

func keyOf(t audit.Table, row audit.Row) string {
	return inert(strings.Join(audit.Pairs(t.Key, t.KeyOf(row)), " "))
}

// values writes those of a row beside its key.
func values(t audit.Table, row audit.Row) (items []string) {
	for i, pair := range audit.Pairs(t.Names(), row) {
		if !slices.Contains(t.Key, t.Columns[i].Name) {
			items = append(items, inert(pair))
		}
	}
	return items
}

// changes writes the values that differ, as old and new; or all of the one row that there is.
func (s stream) changes(t audit.Table, d audit.Difference) (items []string) {
	if d.Old == nil || d.New == nil {
		return values(t, d.Row())
	}
	for _, i := range audit.Changed(d.Old, d.New) {
		items = append(items, inert(t.Columns[i].Name+": "+audit.Spell(d.Old[i]))+" -> "+s.changed.Render(inert(audit.Spell(d.New[i]))))
	}
	return items
}

func (s stream) sign(d audit.Difference) string {
	switch d.Action() {
	case timeline.Added:
		return s.good.Render("+")
	case timeline.Deleted:
		return s.bad.Render("-")
	}
	return s.changed.Render("~")
}

// distinctName returns a name for a column of a report that none of the table's has.
func distinctName(name string, taken []string) string {
	for slices.Contains(taken, name) {
		name += "_"
	}
	return name
}

func changedNames(t audit.Table, d audit.Difference) (names []string) {
	if d.Action() == timeline.Changed {
		for _, i := range audit.Changed(d.Old, d.New) {
			names = append(names, t.Columns[i].Name)
		}
	}
	return names
}
