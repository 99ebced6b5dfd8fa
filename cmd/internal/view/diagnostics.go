package view

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
)

// Error reports an error that has no place in the configuration.
func (v *View) Error(message string) {
	first, rest, _ := strings.Cut(strings.TrimSpace(message), "\n")
	if v.events {
		v.out.emitDiagnostic(jsonDiagnostic{Severity: "error", Summary: first, Detail: strings.TrimSpace(rest)})
		return
	}
	v.err.printf("%s %s\n", v.err.bad.Render("Error:"), inert(first))
	if rest != "" {
		v.err.printf("%s\n", paragraph(strings.ReplaceAll(rest, "\t", "  "), "  "))
	}
}

// Diagnostics reports warnings, then errors, each in the order of the files. The project gives the snippets; it may be nil if none has a place.
func (v *View) Diagnostics(diags hcl.Diagnostics, config *hclspec.Config) {
	place := func(d *hcl.Diagnostic) hcl.Range { return *cmp.Or(d.Subject, &hcl.Range{}) }
	diags = slices.Clone(diags)
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(place(a).Filename, place(b).Filename), cmp.Compare(place(a).Start.Byte, place(b).Start.Byte))
	})
	diags = slices.CompactFunc(diags, func(a, b *hcl.Diagnostic) bool { return a.Error() == b.Error() })
	for _, d := range diags {
		if v.events {
			v.out.emitDiagnostic(diagnosticJSON(d))
			continue
		}
		label, style := "Error:", v.err.bad
		if d.Severity == hcl.DiagWarning {
			label, style = "Warning:", v.err.changed
		}
		v.err.printf("\n%s %s\n", style.Render(label), v.err.bold.Render(inert(d.Summary)))
		if d.Subject != nil {
			v.err.printf("\n  on %s:\n%s", inert(hclspec.Place(*d.Subject)), snippet(config.Masked(d.Subject.Filename), *d.Subject, style))
		}
		detail := inertExcept(d.Detail, "\n")
		if width := v.err.width(); width > 20 {
			detail = ansi.Wordwrap(detail, min(width, 100)-3, "")
		}
		v.err.printf("\n%s\n", paragraph(detail, "  "))
	}
}

// snippet shows the first line of a range, with the range underlined.
func snippet(source []byte, at hcl.Range, style lipgloss.Style) string {
	const mostAround = 120
	if source == nil || at.Start.Byte > len(source) {
		return ""
	}
	start := bytes.LastIndexByte(source[:at.Start.Byte], '\n') + 1
	rest, _, _ := bytes.Cut(source[at.Start.Byte:], []byte("\n"))
	rest = bytes.TrimSuffix(rest, []byte("\r"))
	show := func(text []byte) string { return inert(strings.ReplaceAll(string(text), "\t", "  ")) }
	before, marked := show(source[start:at.Start.Byte]), show(rest[:min(max(at.End.Byte-at.Start.Byte, 0), len(rest))])
	if excess := ansi.StringWidth(before) - mostAround; excess > 0 {
		before = ansi.TruncateLeft(before, excess, "...")
	}
	number := fmt.Sprintf("%4d", at.Start.Line)
	return fmt.Sprintf("  %s | %s%s\n  %s | %s%s\n", number, before, ansi.Truncate(show(rest), mostAround, "..."), strings.Repeat(" ", len(number)),
		strings.Repeat(" ", ansi.StringWidth(before)), style.Render(strings.Repeat("^", min(max(ansi.StringWidth(marked), 1), mostAround))))
}
