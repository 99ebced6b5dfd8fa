package tester

import (
	"database/sql"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/timeline"
)

// Mismatch holds the rows by which a table differs from what it should be.
type Mismatch struct {
	Table hclspec.Address
	// Expectation is nil if the table was built change by change, and should be as after the full build.
	Expectation *hclspec.Expectation
	Columns     []expr.Column
	Pairs       []Pair
	// Equal counts the rows that are as they should be.
	Equal int
}

// Pair is a row that is missing and one that is not wanted, which likely stands in its place. Either can be nil.
type Pair struct{ Want, Got Row }

// check returns nil if a table has the expected rows.
func check(expectation hclspec.Expectation, t *table) (*Mismatch, *hcl.Diagnostic) {
	expected, problems := parseSheet(expectation.TestRows)
	if problems != nil {
		return nil, problems[0]
	}
	m := &Mismatch{Table: expectation.Table.Address, Expectation: &expectation}
	names := timeline.Schema{Columns: t.columns}.Names()
	var positions []int
	for _, name := range expected.header {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, diag.Errorf(expectation.CSVRange, "Unknown column",
				"%s has no column %q.%s", m.Table, name, diag.Suggest(name, names))
		}
		positions = append(positions, i)
		m.Columns = append(m.Columns, t.columns[i])
	}
	var got []Row
	for _, row := range t.rows {
		if !isSelected(row, expectation.At, expected.has(expr.ActiveFrom)) {
			continue
		}
		picked := make(Row, len(positions))
		for i, position := range positions {
			picked[i] = row[position]
		}
		got = append(got, picked)
	}
	return m.between(expected.rows, got, t.key), nil
}

// isSelected reports whether a version holds at an instant. Without one it must be open, unless all are wanted.
func isSelected(version Row, at *time.Time, wantsAll bool) bool {
	from, _ := datatype.ParseTime(version[len(version)-2].String) // The warehouse has written both.
	to, _ := datatype.ParseTime(version[len(version)-1].String)
	isOpen := to.Equal(timeline.Forever)
	if at == nil {
		return isOpen || wantsAll
	}
	return !at.Before(from) && (at.Before(to) || isOpen)
}

// disagreements compares the whole timelines of two builds.
func disagreements(full, stepwise tables) (mismatches []Mismatch) {
	for _, address := range slices.SortedFunc(maps.Keys(full), hclspec.Address.Compare) {
		t := full[address]
		m := &Mismatch{Table: address, Columns: t.columns}
		if m.between(t.rows, stepwise[address].rows, append(slices.Clone(t.key), expr.ActiveFrom)) != nil {
			mismatches = append(mismatches, *m)
		}
	}
	return mismatches
}

// between fills in the rows that only one side has, however often. It returns nil if there is none.
func (m *Mismatch) between(want, got []Row, key []string) *Mismatch {
	all := func(expr.Column) bool { return true }
	got = slices.Clone(got)
	slices.SortFunc(got, func(a, b Row) int { return strings.Compare(m.form(a, all), m.form(b, all)) })
	take := func(like Row, isCompared func(expr.Column) bool) Row {
		wanted := m.form(like, isCompared)
		i := slices.IndexFunc(got, func(row Row) bool { return m.form(row, isCompared) == wanted })
		if i < 0 {
			return nil
		}
		row := got[i]
		got = slices.Delete(got, i, i+1)
		return row
	}
	for _, row := range want {
		if take(row, all) == nil {
			m.Pairs = append(m.Pairs, Pair{Want: row})
		} else {
			m.Equal++
		}
	}
	for i, pair := range m.Pairs {
		m.Pairs[i].Got = take(pair.Want, func(c expr.Column) bool { return slices.Contains(key, c.Name) })
	}
	for _, row := range got {
		m.Pairs = append(m.Pairs, Pair{Got: row})
	}
	if m.Pairs == nil {
		return nil
	}
	return m
}

// Differs reports whether a pair has two rows with different values in a column.
func (m Mismatch) Differs(pair Pair, column int) bool {
	return pair.Want != nil && pair.Got != nil &&
		canonical(pair.Want[column], m.Columns[column]) != canonical(pair.Got[column], m.Columns[column])
}

// form writes some of a row's values so that equal ones are the same text.
func (m *Mismatch) form(row Row, isCompared func(expr.Column) bool) (form string) {
	for i, column := range m.Columns {
		if isCompared(column) {
			form += canonical(row[i], column) + ","
		}
	}
	return form
}

// doubleDigits is how many digits of a double must be as expected.
const doubleDigits = 12

// canonical gives all ways to write a value one form, as for 30 and 30.00. A text that is no value of the column's type
// stays as it is, and so equals none.
func canonical(value sql.NullString, column expr.Column) string {
	if !value.Valid && column.Name == expr.ActiveTo {
		value = text(datatype.FormatTime(timeline.Forever))
	}
	if !value.Valid {
		return "NULL"
	}
	trimmed := strings.TrimSpace(value.String)
	switch t := column.Type; {
	case t.Exact():
		if number, ok := new(big.Rat).SetString(trimmed); ok && strings.Trim(trimmed, "+-.0123456789") == "" {
			return number.String()
		}
	case t.Numeric():
		if number, err := strconv.ParseFloat(trimmed, 64); err == nil {
			return strconv.FormatFloat(number, 'g', doubleDigits, 64)
		}
	case t.Dated():
		if instant, err := datatype.ParseTime(trimmed); err == nil {
			return datatype.FormatTime(instant)
		}
	case t.Kind == datatype.Time:
		if instant, err := datatype.ParseTime("2000-01-01 " + trimmed); err == nil {
			return datatype.FormatTime(instant)
		}
	case t.Kind == datatype.Boolean || t.Kind == datatype.UUID:
		return strconv.Quote(strings.ToLower(trimmed))
	}
	return strconv.Quote(value.String)
}
