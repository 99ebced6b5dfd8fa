package view

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// All text from a project, a source or a server goes into code, where Markdown, HTML, links and mentions have no effect.

var backticks = regexp.MustCompile("`+")

// fenceFor returns more backticks than the text has in a row, and at least so many.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// code writes text within a line, cut to a width.
func code(text string, width int) string {
	if text = ansi.Truncate(inert(text), width, "…"); text == "" {
		return ""
	}
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// cell is code within a table, where a bar would end the cell even so.
func cell(text string, width int) string { return strings.ReplaceAll(code(text, width), "|", `\|`) }

// section is a part of a document that can do without its later items.
type section struct {
	head  string
	items []string
	tail  string
	// noun names the items that are left out.
	noun string
}

func codeBlock(head, language string, items []string, tail, noun string) section {
	fence := fenceFor(strings.Join(items, ""), 3)
	return section{head + fence + language + "\n", items, fence + "\n" + tail, noun}
}

// within writes as many items as fit into so many bytes, and says how many do not.
func (s section) within(room int) string {
	const roomForRest = 100
	text, kept := s.head, 0
	for ; kept < len(s.items) && len(text)+len(s.items[kept])+len(s.tail)+roomForRest <= room; kept++ {
		text += s.items[kept]
	}
	if text += s.tail + "\n"; kept == 0 {
		text = ""
	}
	if rest := len(s.items) - kept; rest > 0 {
		text += fmt.Sprintf("*Left out for lack of room: %s (%d). The text plan has all.*\n\n", s.noun, rest)
	}
	return text
}
