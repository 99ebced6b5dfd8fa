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
	v.err.printf("%s %s\n", v.err.bad.Render("Error:"), escape(first))
	if rest != "" {
		v.err.printf("%s\n", paragraph(strings.ReplaceAll(rest, "\t", "  "), "  "))
	}
}

// Diagnostics reports warnings and then errors, each in the order of the files, and without repeats. The snippets come
// from config, which may be nil if no diagnostic has a place.
func (v *View) Diagnostics(diags hcl.Diagnostics, config *hclspec.Config) {
	place := func(d *hcl.Diagnostic) hcl.Range { return *cmp.Or(d.Subject, &hcl.Range{}) }
	diags = slices.Clone(diags)
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int {
		return cmp.Or(
			cmp.Compare(b.Severity, a.Severity),
			cmp.Compare(place(a).Filename, place(b).Filename),
			cmp.Compare(place(a).Start.Byte, place(b).Start.Byte),
		)
	})
	diags = slices.CompactFunc(diags, func(a, b *hcl.Diagnostic) bool { return a.Error() == b.Error() })
	for _, d := range diags {
		if v.events {
			v.out.emitDiagnostic(diagnosticJSON(d))
		} else {
			v.err.diagnostic(d, config)
		}
	}
}

func (s stream) diagnostic(d *hcl.Diagnostic, config *hclspec.Config) {
	label := "Error:"
	style := s.bad
	if d.Severity == hcl.DiagWarning {
		label = "Warning:"
		style = s.changed
	}
	s.printf("\n%s %s\n", style.Render(label), s.bold.Render(escape(d.Summary)))
	if at := d.Subject; at != nil {
		s.printf("\n  on %s:\n%s", escape(hclspec.Place(*at)), snippet(config.Masked(at.Filename), *at, style))
	}
	detail := escapeExcept(d.Detail, "\n")
	if width := s.width(); width > 20 {
		detail = ansi.Wordwrap(detail, min(width, 100)-3, "")
	}
	s.printf("\n%s\n", paragraph(detail, "  "))
}

// snippet shows the first line of a range, with the range underlined.
func snippet(source []byte, at hcl.Range, style lipgloss.Style) string {
	const mostAround = 120 // A longer line is cut this many columns before and after the range's start.
	if source == nil || at.Start.Byte > len(source) {
		return ""
	}
	start := bytes.LastIndexByte(source[:at.Start.Byte], '\n') + 1
	rest, _, _ := bytes.Cut(source[at.Start.Byte:], []byte("\n"))
	rest = bytes.TrimSuffix(rest, []byte("\r"))
	show := func(text []byte) string { return escape(strings.ReplaceAll(string(text), "\t", "  ")) }
	before := show(source[start:at.Start.Byte])
	if excess := ansi.StringWidth(before) - mostAround; excess > 0 {
		before = ansi.TruncateLeft(before, excess, "...")
	}
	line := before + ansi.Truncate(show(rest), mostAround, "...")

	markedBytes := min(max(at.End.Byte-at.Start.Byte, 0), len(rest))
	markedWidth := min(max(ansi.StringWidth(show(rest[:markedBytes])), 1), mostAround)
	underline := strings.Repeat(" ", ansi.StringWidth(before)) + style.Render(strings.Repeat("^", markedWidth))

	number := fmt.Sprintf("%4d", at.Start.Line)
	return fmt.Sprintf("  %s | %s\n  %s | %s\n", number, line, strings.Repeat(" ", len(number)), underline)
}
