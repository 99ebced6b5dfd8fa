package view

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// All text from a project, a source or a server goes into code, where Markdown, HTML, links and mentions have no
// effect.

var backticks = regexp.MustCompile("`+")

// fenceFor returns more backticks than the text has in a row, and no fewer than least.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// code writes text within a line, cut to a width.
func code(text string, width int) string {
	text = ansi.Truncate(escape(text), width, "…")
	if text == "" {
		return ""
	}
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// cell is code within a table, where a bar ends the cell even inside code.
func cell(text string, width int) string { return strings.ReplaceAll(code(text, width), "|", `\|`) }

// section is a part of a document that can do without its later items.
type section struct {
	head  string
	items []string
	tail  string
	// noun names the items that are left out.
	noun string
}

func codeBlock(items []string, noun string) section {
	fence := fenceFor(strings.Join(items, ""), 3)
	return section{head: fence + "text\n", items: items, tail: fence + "\n", noun: noun}
}

// within writes as many items as fit into room bytes, and says how many do not.
func (s section) within(room int) string {
	const roomForNote = 100
	text := s.head
	kept := 0
	for _, item := range s.items {
		if len(text)+len(item)+len(s.tail)+roomForNote > room {
			break
		}
		text += item
		kept++
	}
	text += s.tail + "\n"
	if kept == 0 {
		text = ""
	}
	if rest := len(s.items) - kept; rest > 0 {
		text += fmt.Sprintf("*Left out for lack of room: %s (%d). The text plan has all.*\n\n", s.noun, rest)
	}
	return text
}
