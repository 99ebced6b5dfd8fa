package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// Findings prints the result of a verification as Table, CSV or JSON.
func (v *View) Findings(findings []audit.Finding, format Format) error {
	byTable := func(a, b audit.Finding) int { return a.Table.Compare(b.Table) }
	findings = slices.SortedStableFunc(slices.Values(findings), byTable)
	if format == Table {
		return v.write(v.out.findings(findings))
	}
	var rows []audit.Row
	for _, f := range findings {
		if f.Faults == nil {
			rows = append(rows, faultRow(f, audit.Fault{Detail: f.Detail}))
		}
		for _, fault := range f.Faults {
			rows = append(rows, faultRow(f, fault))
		}
	}
	return v.report(format, heading("table check result differing_keys# key at detail"), rows)
}

func faultRow(f audit.Finding, fault audit.Fault) audit.Row {
	return audit.Row{
		textCell(f.Table.String()), textCell(f.Check), textCell(f.Verdict), numberCell(f.Keys),
		textCell(fault.Key), timeCell(fault.At), textCell(fault.Detail),
	}
}

// findings writes each table's findings, a summary and the remedies. The findings must be sorted by table.
func (s stream) findings(findings []audit.Finding) string {
	var text strings.Builder
	rest := findings
	for len(rest) > 0 {
		end := slices.IndexFunc(rest, func(f audit.Finding) bool { return f.Table != rest[0].Table })
		if end < 0 {
			end = len(rest)
		}
		text.WriteString(s.tableFindings(rest[:end]))
		rest = rest[end:]
	}
	text.WriteString("\n" + s.verifySummary(findings) + "\n")
	differs := func(check audit.Check) bool {
		return slices.ContainsFunc(findings, func(f audit.Finding) bool {
			return f.Check == check && f.Verdict == audit.Differs
		})
	}
	if differs(audit.Recomputed) {
		text.WriteString("Apply with -rebuild for the first table that differs; its readers follow.\n")
	}
	if differs(audit.SourceValues) {
		text.WriteString("Apply with -resync for each table that differs from its source.\n")
	}
	return text.String()
}

// tableFindings writes a line for one table, and below it each finding that has more to say than that it passed.
func (s stream) tableFindings(findings []audit.Finding) string {
	var passed []string
	var details string
	for _, f := range findings {
		if f.Verdict == audit.Agrees && f.Detail == "" {
			passed = append(passed, string(f.Check))
		} else {
			details += s.finding(f)
		}
	}
	table := findings[0].Table.String()
	if slices.ContainsFunc(findings, audit.Finding.Bad) {
		if passed != nil {
			details += "     passed: " + strings.Join(passed, ", ") + "\n"
		}
		return s.bad.Render("FAIL") + " " + table + "\n" + details
	}
	mark := s.changed.Render("skip")
	if slices.ContainsFunc(findings, func(f audit.Finding) bool { return f.Verdict == audit.Agrees }) {
		mark = s.good.Render("ok  ")
	}
	line := mark + " " + table
	if passed != nil {
		line += ": " + strings.Join(passed, ", ")
	}
	return line + "\n" + details
}

func (s stream) verifySummary(findings []audit.Finding) string {
	counts := map[audit.Verdict]int{}
	for _, f := range findings {
		counts[f.Verdict]++
	}
	headline := s.good.Render("Verified:")
	if counts[audit.Differs]+counts[audit.Failed] > 0 {
		headline = s.bad.Render("Verification failed:")
	} else if counts[audit.Agrees] == 0 {
		headline = s.changed.Render("Nothing was verified:")
	}
	text := headline + " " + diag.Count(counts[audit.Agrees], "check") + " passed"
	if n := counts[audit.Differs]; n > 0 {
		text += fmt.Sprintf(", %d found differences", n)
	}
	if n := counts[audit.Failed]; n > 0 {
		text += fmt.Sprintf(", %d could not be made", n)
	}
	if n := counts[audit.Skipped]; n > 0 {
		text += fmt.Sprintf(", %d skipped", n)
	}
	return text + "."
}

func (s stream) finding(f audit.Finding) string {
	const margin = "       "
	line := string(f.Check) + ": " + string(f.Verdict)
	if f.Keys > 0 {
		line += " for " + diag.Count(f.Keys, "key")
	}
	if f.Detail != "" {
		line += ", " + f.Detail
	}
	text := "     " + strings.TrimSpace(paragraph(line, margin)) + "\n"
	for _, fault := range f.Faults {
		place := strings.TrimSpace(fault.Key + " at " + datatype.FormatTime(fault.At))
		text += s.flow(margin, len(margin)+2, []string{escape(place) + ":", escape(fault.Detail)})
	}
	if more := f.Keys - int64(len(f.Faults)); more > 0 {
		text += margin + "and " + diag.Number(more) + " more; raise -limit to see them\n"
	}
	return text
}
