package view

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/tester"
)

// TestResult tells how a test went.
func (v *View) TestResult(r tester.Result, config *hclspec.Config) {
	s := v.out
	if r.Passed() {
		s.printf("%s  %s\n", s.good.Render("pass"), escape(r.Test.Name))
		return
	}
	s.printf("%s  %s (%s)\n", s.bad.Render("FAIL"), escape(r.Test.Name), escape(hclspec.Place(r.Test.DeclRange)))
	for _, m := range r.Mismatches {
		s.printf("\n%s\n", s.mismatch(m))
	}
	v.Diagnostics(r.Problems, config)
}

// TestSummary counts the results.
func (v *View) TestSummary(results []tester.Result) {
	failed := len(slices.DeleteFunc(slices.Clone(results), tester.Result.Passed))
	switch {
	case len(results) == 0:
		v.out.printf("The project has no test block.\n")
	case failed == 0:
		v.out.printf("\n%s %s passed.\n", v.out.good.Render("Success:"), diag.Count(len(results), "test"))
	default:
		v.out.printf("\n%s %d of %s failed.\n", v.out.bad.Render("Failure:"), failed, diag.Count(len(results), "test"))
	}
}

func mismatchTitle(m tester.Mismatch) string {
	if m.Expectation == nil {
		return m.Table.String() + " is not the same change by change as after a full build"
	}
	title := m.Table.String()
	if at := m.Expectation.At; at != nil {
		title += " at " + datatype.FormatTime(*at)
	}
	return title + " is not as expected in " + hclspec.Place(m.Expectation.DeclRange)
}

// mismatch writes the differing rows side by side.
func (s stream) mismatch(m tester.Mismatch) string {
	const mostPairs = 25
	pairs := m.Pairs[:min(len(m.Pairs), mostPairs)]
	wantTitle, gotTitle := "expected", "actual"
	if m.Expectation == nil {
		wantTitle, gotTitle = "full build", "change by change"
	}
	left := s.side(m, pairs, wantTitle, func(p tester.Pair) tester.Row { return p.Want })
	right := s.side(m, pairs, gotTitle, func(p tester.Pair) tester.Row { return p.Got })

	text := "  " + escape(mismatchTitle(m)) + ":\n\n"
	for i := range left {
		text += strings.TrimRight("    "+left[i]+"  |  "+right[i], " ") + "\n"
	}
	if rest := len(m.Pairs) - len(pairs); rest > 0 {
		text += fmt.Sprintf("    and %s more\n", diag.Number(int64(rest)))
	}
	if m.Equal > 0 {
		text += s.faint.Render(fmt.Sprintf("    (%s equal)", diag.Count(m.Equal, "other row"))) + "\n"
	}
	return text
}

// side returns a title, a header and one side of each pair, as lines of one width.
func (s stream) side(m tester.Mismatch, pairs []tester.Pair, title string, pick func(tester.Pair) tester.Row) []string {
	lines := make([]string, 1+len(pairs))
	for i, column := range m.Columns {
		cells := []string{s.bold.Render(escape(column.Name))}
		for _, pair := range pairs {
			var cell string
			if row := pick(pair); row != nil {
				cell = testValue(row[i])
			}
			if m.Differs(pair, i) {
				cell = s.bad.Render(cell)
			}
			cells = append(cells, cell)
		}
		for line, cell := range aligned(cells, column) {
			if i > 0 {
				lines[line] += "  "
			}
			lines[line] += cell
		}
	}
	for i, pair := range pairs {
		if pick(pair) == nil {
			lines[i+1] = s.faint.Render("(no row)")
		}
	}
	return aligned(append([]string{title}, lines...), expr.Column{})
}

// testValue quotes a text whose ends would not show, or that could be taken for NULL.
func testValue(value sql.NullString) string {
	switch text := escape(value.String); {
	case !value.Valid:
		return "NULL"
	case text == "" || text == "NULL" || text != strings.TrimSpace(text):
		return `"` + text + `"`
	default:
		return text
	}
}

// aligned pads the cells of a column to one width.
func aligned(cells []string, column expr.Column) []string {
	width := 0
	for _, cell := range cells {
		width = max(width, ansi.StringWidth(cell))
	}
	padded := make([]string, len(cells))
	for i, cell := range cells {
		padding := strings.Repeat(" ", width-ansi.StringWidth(cell))
		padded[i] = cell + padding
		if column.Type.Numeric() {
			padded[i] = padding + cell
		}
	}
	return padded
}
