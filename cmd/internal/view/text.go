package view

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/state"
)

// Text from a project, a source or a server is not trusted. It passes through escape or paragraph before it is shown.

// escape writes as Go escapes the characters by which text could move the cursor, restyle or reorder the screen.
func escape(text string) string { return escapeExcept(text, "") }

func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func escapeExcept(text, allowed string) string {
	var out strings.Builder
	for _, r := range text {
		if isControl(r) && !strings.ContainsRune(allowed, r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// paragraph escapes and indents text of several lines. No line of it can then pass for a command to a CI runner.
func paragraph(text, indent string) string {
	lines := strings.Split(escapeExcept(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(indent+line, " ")
	}
	return strings.Join(lines, "\n")
}

// pageWidth is the terminal's width, kept between 60 and 120 columns. Without a terminal it is 80.
func (s stream) pageWidth() int { return min(max(cmp.Or(s.width(), 80), 60), 120) }

// flow writes items as lines that fit the page. The first line starts with lead, and the others with indent spaces.
// An item that is too long for a line is broken, so that no value is hidden.
func (s stream) flow(lead string, indent int, items []string) string {
	width := s.pageWidth()
	margin := strings.Repeat(" ", min(indent, width/2))
	text := lead
	used := ansi.StringWidth(lead) // This counts the columns of the last line.
	for _, item := range items {
		const gap = "  "
		isFirst := strings.TrimSpace(text) == ""
		switch {
		case !isFirst && used+len(gap)+ansi.StringWidth(item) > width:
			text += "\n" + margin
			used = len(margin)
		case !isFirst:
			text += gap
			used += len(gap)
		}
		lines := strings.Split(ansi.Hardwrap(item, width-len(margin), true), "\n")
		text += strings.Join(lines, "\n"+margin)
		if len(lines) > 1 {
			used = len(margin) + ansi.StringWidth(lines[len(lines)-1])
		} else {
			used += ansi.StringWidth(item)
		}
	}
	return text + "\n"
}

// Duration writes how long something took.
func Duration(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}

func toSecond(t time.Time) string { return datatype.FormatTime(t.Truncate(time.Second)) }

func window(span state.Span) string {
	return datatype.FormatTime(span.From) + " to " + datatype.FormatTime(span.To)
}
