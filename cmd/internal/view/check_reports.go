package view

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// CheckReports prints the results of checks that were run on demand as Table, CSV or JSON. Only Table shows sample
// rows, so the other two can be kept without regard to the data.
func (v *View) CheckReports(reports []executor.CheckReport, format Format) error {
	if format != Table {
		var rows []audit.Row
		for _, r := range reports {
			rows = append(rows, checkRow(r))
		}
		return v.report(format, heading("table check severity result failing_rows# as_of rule detail"), rows)
	}
	if len(reports) == 0 {
		return v.write("There are no checks.\n")
	}
	var text strings.Builder
	for _, r := range reports {
		text.WriteString(v.out.checkReport(r))
	}
	return v.write(text.String() + "\n" + v.out.checkSummary(reports) + "\n")
}

func checkRow(r executor.CheckReport) audit.Row {
	var failing sql.NullString
	if r.Verdict == executor.CheckPassed || r.Verdict == executor.CheckFailed {
		failing = numberCell(r.Rows)
	}
	return audit.Row{
		textCell(r.Table.String()), textCell(r.Check), textCell(r.Severity), textCell(r.Verdict), failing,
		timeCell(r.At), textCell(r.Rule), textCell(strings.Join(r.Notes, "; ")),
	}
}

func (s stream) checkReport(r executor.CheckReport) string {
	const margin = "     "
	line := s.checkMark(r) + " " + escape(r.Check+" on "+r.Table.String())
	var details string
	for _, note := range r.Notes {
		details += paragraph(note, margin) + "\n"
	}
	switch r.Verdict {
	case executor.CheckNotRun:
		line += ": could not be run"
	case executor.CheckFailed:
		line += ": fails for " + diag.Count(r.Rows, "row")
		details += margin + escape(r.Rule) + "\n" + paragraph(samples(r.Violation), margin+"  ")
	}
	if !r.At.IsZero() {
		line += " as of " + datatype.FormatTime(r.At)
	}
	return line + "\n" + details
}

func (s stream) checkMark(r executor.CheckReport) string {
	switch {
	case r.Bad():
		return s.bad.Render("FAIL")
	case r.Verdict == executor.CheckFailed:
		return s.changed.Render("warn")
	case r.Verdict == executor.CheckSkipped:
		return s.changed.Render("skip")
	}
	return s.good.Render("ok  ")
}

func (s stream) checkSummary(reports []executor.CheckReport) string {
	counts := map[executor.CheckVerdict]int{}
	warnings := 0
	for _, r := range reports {
		if r.Verdict == executor.CheckFailed && r.Severity == hclspec.Warn {
			warnings++
		} else {
			counts[r.Verdict]++
		}
	}
	headline := s.good.Render("Checked:")
	if slices.ContainsFunc(reports, executor.CheckReport.Bad) {
		headline = s.bad.Render("Check failed:")
	} else if counts[executor.CheckSkipped] == len(reports) {
		headline = s.changed.Render("Nothing was checked:")
	}
	text := fmt.Sprintf("%s %d passed", headline, counts[executor.CheckPassed])
	add := func(n int, outcome string) {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, outcome)
		}
	}
	add(counts[executor.CheckFailed], "failed")
	add(warnings, "warned")
	add(counts[executor.CheckNotRun], "could not be run")
	add(counts[executor.CheckSkipped], "skipped")
	return text + "."
}
