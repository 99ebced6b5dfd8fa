// Package view renders results for terminals, logs and programs. No other code prints.
// Results go to standard output; progress and diagnostics go to standard error.
//
// The package may import any other of this module but command. It takes their results, and opens nothing.
package view

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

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
	// events is set by UseEvents.
	events bool
}

// stream is an output with the styles that it can show.
type stream struct {
	*os.File
	bold, faint, good, changed, bad lipgloss.Style
}

// plain renders text without styles, for Markdown and CSV. It has no file, so it cannot print.
var plain stream

// New returns a view. Colour follows each stream's terminal, NO_COLOR and noColor.
func New(in, out, errOut *os.File, noColor bool) *View {
	return &View{in: in, out: newStream(out, noColor), err: newStream(errOut, noColor)}
}

func newStream(file *os.File, noColor bool) stream {
	r := lipgloss.NewRenderer(file)
	if noColor {
		r.SetColorProfile(termenv.Ascii)
	}
	const red, green, yellow = "1", "2", "3"
	color := func(ansi lipgloss.Color) lipgloss.Style { return r.NewStyle().Foreground(ansi).Bold(true) }
	return stream{
		File:    file,
		bold:    r.NewStyle().Bold(true),
		faint:   r.NewStyle().Faint(true),
		good:    color(green),
		changed: color(yellow),
		bad:     color(red),
	}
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

// Line prints one line of a result.
func (v *View) Line(text string) { v.out.printf("%s\n", escape(text)) }

// Valid reports that validate found no error.
func (v *View) Valid() {
	v.out.printf("%s The sources' columns and their types are checked by plan.\n",
		v.out.good.Render("The project is valid."))
}

// Initialised tells what to do with a new project.
func (v *View) Initialised(dir string) {
	command := "chronoform"
	if dir != "." {
		command += " -chdir=" + escape(dir)
	}
	v.out.printf("%s main.hcl, tests.hcl, data/orders-1.csv and .gitignore. Try:\n\n", v.out.good.Render("Wrote"))
	for _, args := range []string{"test", "plan", "apply", `query -at 2025-01-08 "SELECT * FROM revenue"`} {
		v.out.printf("  %s %s\n", command, args)
	}
}

// CanAsk reports whether a person is there to answer.
func (v *View) CanAsk() bool { return term.IsTerminal(int(v.in.Fd())) }

// Approve asks whether to go ahead. Only the answer "yes" approves.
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
