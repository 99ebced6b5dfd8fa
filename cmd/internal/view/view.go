// Package view renders results for terminals, logs and programs. No other code prints.
// Results go to standard output; progress and diagnostics go to standard error.
package view

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
	"golang.org/x/term"
)

// Format is a value of -format.
type Format string

// The formats.
const (
	Text     Format = "text"
	Table    Format = "table"
	CSV      Format = "csv"
	JSON     Format = "json"
	Markdown Format = "markdown"
	Mermaid  Format = "mermaid"
	DOT      Format = "dot"
)

// View writes to a process's streams.
type View struct {
	in       *os.File
	out, err stream
	events   bool
}

// stream is an output with the styles that it can show.
type stream struct {
	*os.File
	bold, faint, good, changed, bad lipgloss.Style
}

// plain has no style, and no output.
var plain stream

// New returns a view. Colour follows each stream's terminal, NO_COLOR and noColor.
func New(in, out, errOut *os.File, noColor bool) *View {
	open := func(file *os.File) stream {
		r := lipgloss.NewRenderer(file)
		if noColor {
			r.SetColorProfile(termenv.Ascii)
		}
		color := func(ansi lipgloss.Color) lipgloss.Style { return r.NewStyle().Foreground(ansi).Bold(true) }
		return stream{File: file, bold: r.NewStyle().Bold(true), faint: r.NewStyle().Faint(true), good: color("2"), changed: color("3"), bad: color("1")}
	}
	return &View{in: in, out: open(out), err: open(errOut)}
}

// printf is for messages, whose loss cannot be reported anywhere. Results check their writes.
func (s stream) printf(format string, args ...any) { _, _ = fmt.Fprintf(s, format, args...) }

func (s stream) isTerminal() bool { return term.IsTerminal(int(s.Fd())) }

// width returns the terminal's columns, or 0 if the stream is no terminal.
func (s stream) width() int {
	width, _, err := term.GetSize(int(s.Fd()))
	if err != nil {
		return 0
	}
	return width
}

// inert writes out the characters by which text could move the cursor, restyle or reorder the screen.
func inert(text string) string { return inertExcept(text, "") }

func steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func inertExcept(text, allowed string) string {
	var out strings.Builder
	for _, r := range text {
		if steers(r) && !strings.ContainsRune(allowed, r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// paragraph indents text of several lines. No line of it can then pass for a command to a CI runner.
func paragraph(text, indent string) string {
	lines := strings.Split(inertExcept(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(indent+line, " ")
	}
	return strings.Join(lines, "\n")
}

// Line prints one line of a result.
func (v *View) Line(text string) { v.out.printf("%s\n", inert(text)) }

// Valid reports that validate found no error.
func (v *View) Valid() {
	v.out.printf("%s The sources' columns and their types are checked by plan.\n", v.out.good.Render("The project is valid."))
}

// Initialised tells what to do with a new project.
func (v *View) Initialised(dir string) {
	command := "chronoform"
	if dir != "." {
		command += " -chdir=" + inert(dir)
	}
	v.out.printf("%s main.hcl, data/orders-1.csv and .gitignore. Try:\n\n  %[2]s plan\n  %[2]s apply\n"+
		"  %[2]s query -at 2025-01-08 \"SELECT * FROM revenue\"\n", v.out.good.Render("Wrote"), command)
}

// CanAsk reports whether a person is there to answer.
func (v *View) CanAsk() bool { return term.IsTerminal(int(v.in.Fd())) }

// Approve asks whether to go ahead. Only "yes" does.
func (v *View) Approve(ctx context.Context, question string) bool {
	v.err.printf("\n%s Only \"yes\" approves: ", v.err.bold.Render(question))
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(v.in).ReadString('\n') // No answer is a no.
		answer <- line
	}()
	select {
	case <-ctx.Done():
		v.err.printf("\n")
		return false
	case line := <-answer:
		return strings.TrimSpace(line) == "yes"
	}
}

// Unlocked confirms a force-unlock.
func (v *View) Unlocked() error { return v.write("The warehouse is unlocked.\n") }

func (v *View) write(text string) error {
	_, err := io.WriteString(v.out, text)
	return err
}
