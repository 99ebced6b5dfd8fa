package view

import (
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// This file holds what the commands that read history share.

// Warnings tells what a reader should know of a result.
func (v *View) Warnings(warnings []string) {
	for _, warning := range warnings {
		v.err.printf("%s %s\n", v.err.changed.Render("Warning:"), escape(warning))
	}
}

// heading returns a report's columns from names that are separated by spaces. A name that ends in # is that of a
// number, which a table aligns right and JSON does not quote.
func heading(names string) (columns []expr.Column) {
	for word := range strings.FieldsSeq(names) {
		name, isNumber := strings.CutSuffix(word, "#")
		kind := datatype.Text
		if isNumber {
			kind = datatype.Bigint
		}
		columns = append(columns, expr.Column{Name: name, Type: datatype.Of(kind)})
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

func nonZeroCell[N ~int64](n N) sql.NullString {
	if n == 0 {
		return sql.NullString{}
	}
	return numberCell(n)
}

func timeCell(t time.Time) sql.NullString {
	return sql.NullString{String: datatype.FormatTime(t), Valid: !t.IsZero()}
}

// report prints rows in any format. As a table it leaves NULL blank, and has no count.
func (v *View) report(format Format, columns []expr.Column, rows []audit.Row) error {
	out := v.Rows(format)
	if table, isTable := out.(*tableRows); isTable {
		table.isReport = true
	}
	if err := out.Header(columns); err != nil {
		return err
	}
	for _, row := range rows {
		if err := out.Row(row); err != nil {
			return err
		}
	}
	return out.Close()
}

func keyOf(t audit.Table, row audit.Row) string {
	return escape(strings.Join(audit.Pairs(t.Key, t.KeyOf(row)), " "))
}

// values writes a row's columns that are not in its key, each as name=value.
func values(t audit.Table, row audit.Row) (items []string) {
	for i, pair := range audit.Pairs(t.Names(), row) {
		if !slices.Contains(t.Key, t.Columns[i].Name) {
			items = append(items, escape(pair))
		}
	}
	return items
}

// changes writes the values that differ, as old -> new. For an added or a deleted row it writes all values.
func (s stream) changes(t audit.Table, d audit.Difference) (items []string) {
	if d.Old == nil || d.New == nil {
		return values(t, d.Row())
	}
	for _, i := range audit.Changed(d.Old, d.New) {
		before := escape(t.Columns[i].Name + ": " + audit.Spell(d.Old[i]))
		after := escape(audit.Spell(d.New[i]))
		items = append(items, before+" -> "+s.changed.Render(after))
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
