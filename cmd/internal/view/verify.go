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
	findings = slices.SortedStableFunc(slices.Values(findings), func(a, b audit.Finding) int { return a.Table.Compare(b.Table) })
	if format == Table {
		return v.write(v.out.findings(findings))
	}
	var rows []audit.Row
	for _, f := range findings {
		row := func(fault audit.Fault) audit.Row {
			return audit.Row{textCell(f.Table.String()), textCell(f.Check), textCell(f.Verdict), numberCell(f.Keys), textCell(fault.Key), timeCell(fault.At), textCell(fault.Detail)}
		}
		if f.Faults == nil {
			rows = append(rows, row(audit.Fault{Detail: f.Detail}))
		}
		for _, fault := range f.Faults {
			rows = append(rows, row(fault))
		}
	}
	return v.report(format, heading("table check result differing_keys# key at detail"), rows)
}

func (s stream) findings(findings []audit.Finding) string {
	var text strings.Builder
	counts := map[audit.Verdict]int{}
	for rest := findings; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(f audit.Finding) bool { return f.Table != rest[0].Table })
		if end < 0 {
			end = len(rest)
		}
		var passed []string
		var details string
		for _, f := range rest[:end] {
			if counts[f.Verdict]++; f.Verdict == audit.Agrees && f.Detail == "" {
				passed = append(passed, string(f.Check))
			} else {
				details += s.finding(f)
			}
		}
		mark := s.good.Render("ok  ")
		if slices.ContainsFunc(rest[:end], audit.Finding.Bad) {
			if mark = s.bad.Render("FAIL"); passed != nil {
				details, passed = details+"     passed: "+strings.Join(passed, ", ")+"\n", nil
			}
		} else if !slices.ContainsFunc(rest[:end], func(f audit.Finding) bool { return f.Verdict == audit.Agrees }) {
			mark = s.changed.Render("skip")
		}
		text.WriteString(strings.TrimSuffix(mark+" "+rest[0].Table.String()+": "+strings.Join(passed, ", "), ": ") + "\n" + details)
		rest = rest[end:]
	}
	headline := s.good.Render("Verified:")
	if counts[audit.Differs]+counts[audit.Failed] > 0 {
		headline = s.bad.Render("Verification failed:")
	} else if counts[audit.Agrees] == 0 {
		headline = s.changed.Render("Nothing was verified:")
	}
	fmt.Fprintf(&text, "\n%s %s passed", headline, diag.Count(counts[audit.Agrees], "check"))
	for _, outcome := range []struct {
		verdict audit.Verdict
		text    string
	}{{audit.Differs, "found differences"}, {audit.Failed, "could not be made"}, {audit.Skipped, "skipped"}} {
		if n := counts[outcome.verdict]; n > 0 {
			fmt.Fprintf(&text, ", %d %s", n, outcome.text)
		}
	}
	if text.WriteString(".\n"); slices.ContainsFunc(findings, func(f audit.Finding) bool { return f.Check == audit.Recomputed && f.Verdict == audit.Differs }) {
		text.WriteString("Apply with -rebuild for the first table that differs; its readers follow.\n")
	}
	if slices.ContainsFunc(findings, func(f audit.Finding) bool { return f.Check == audit.SourceValues && f.Verdict == audit.Differs }) {
		text.WriteString("Apply with -resync for each table that differs from its source.\n")
	}
	return text.String()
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
		text += s.flow(margin, len(margin)+2, []string{inert(strings.TrimSpace(fault.Key+" at "+datatype.FormatTime(fault.At))) + ":", inert(fault.Detail)})
	}
	if more := f.Keys - int64(len(f.Faults)); more > 0 {
		text += margin + "and " + diag.Number(more) + " more; raise -limit to see them\n"
	}
	return text
}
