package tidy

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Summary is what Copy has seen.
type Summary struct {
	// Tidy means that the copy reads like the export itself.
	Tidy bool
	// Skew is the number of lines that the export has before a row, less those of the copy.
	Skew int
}

// copier is the state of a Copy.
type copier struct {
	*Table
	Summary
	lines *lines
	// lineEnding is that of the header.
	lineEnding string
	// rows counts the rows since the last footer. Exports that were joined have one footer each.
	rows      int
	sawFooter bool
}

// Copy writes the table as plain CSV with its delimiter and a header. A line that it leaves out below the header stays
// as an empty one.
func (t *Table) Copy(out io.Writer, text io.Reader) (Summary, error) {
	c := copier{Table: t, lines: newLines(text)}
	headerLines := bytes.Count(t.header, []byte("\n")) + 1
	c.Tidy = t.Line == 1 && headerLines == 1 && !t.rewritesRows()
	c.Skew = t.Line + headerLines - 2
	for range c.Skew + 1 {
		c.lines.Scan()
	}
	c.lineEnding = c.lines.ending()

	w := bufio.NewWriter(out) // Flush reports any error of the writes.
	_, _ = w.WriteString(strings.Repeat("c"+string(t.Delimiter), len(t.Names)-1) + "c\n")
	for c.lines.Scan() {
		row, err := c.plainRow()
		if err != nil {
			return c.Summary, err
		}
		_, _ = w.Write(row)
		_ = w.WriteByte('\n')
	}
	return c.Summary, errors.Join(c.lines.err(), w.Flush())
}

// rewritesRows reports whether no row is plain CSV as it stands.
func (t *Table) rewritesRows() bool { return t.unquoted || t.trim != nil }

// plainRow returns the row that starts in the current line as plain CSV, or nil if that line is no row.
func (c *copier) plainRow() ([]byte, error) {
	start := c.lines.number
	row := c.lines.content()
	var fields []field
	if c.rewritesRows() || bytes.ContainsAny(row, "\"\x00") { // Most rows need not be split.
		row, fields = c.readRow(c.lines)
	}
	if !utf8.Valid(row) {
		return nil, c.encodingError(start, row)
	}
	hasNUL := bytes.IndexByte(row, 0) >= 0
	if hasNUL || c.lineEnding == "\r" || cmp.Or(c.lines.ending(), c.lineEnding) != c.lineEnding {
		c.Tidy = false
	}
	if len(row) == 0 {
		return nil, nil
	}
	if c.isDecoration(row) {
		c.Tidy = false
		return nil, nil
	}
	if count := c.footerCount(row, fields); count >= 0 {
		return nil, c.takeFooter(start, row, count)
	}
	if err := c.checkRow(start, row, fields); err != nil {
		return nil, err
	}
	if len(bytes.Trim(row, string(c.Delimiter))) > 0 {
		c.rows++
	}
	if fields != nil && (c.rewritesRows() || hasNUL) {
		return join(fields, c.Delimiter), nil
	}
	return row, nil
}

// isDecoration reports whether a line is blank, a rule, the header again, the time of completion, or DOS's end of file.
func (c *copier) isDecoration(row []byte) bool {
	return len(bytes.Trim(row, " \t")) == 0 ||
		c.Ruled && rule.Match(row) ||
		bytes.Equal(bytes.TrimPrefix(row, []byte(ByteOrderMark)), c.header) ||
		c.sawFooter && completion.Match(row) ||
		string(row) == "\x1a"
}

// takeFooter checks the count of a footer against the rows above it.
func (c *copier) takeFooter(line int, footer []byte, count int) error {
	if count != c.rows {
		return fmt.Errorf("line %d says %s, but there are %d. "+
			"Export it again; or, if rows were taken out on purpose, remove that line",
			line, bytes.TrimSpace(footer), c.rows)
	}
	c.rows = 0
	c.sawFooter = true
	c.Tidy = false
	return nil
}

// checkRow refuses a row that could be misread. Start is its first line.
func (c *copier) checkRow(start int, row []byte, fields []field) error {
	switch {
	case c.lines.number > start && c.mayBeRows(row):
		return fmt.Errorf("the quotes in lines %d to %d may enclose one value, or be text in as many rows. "+
			"Settle it with format { quoted = true } or false", start, c.lines.number)
	case c.isReorderedHeader(row):
		return fmt.Errorf("line %d is the header again, but its names are written or ordered differently. "+
			"Split the file there", start)
	case c.spans != nil && len(fields) != len(c.spans):
		return fmt.Errorf("line %d does not line up with the header. Export it with a delimiter", start)
	}
	return nil
}

// mayBeRows reports whether each line of a row would be a whole row if its quotes were text. Between commas and
// semicolons, where quoting is the rule, some quote must also stand alone in its field.
func (t *Table) mayBeRows(row []byte) bool {
	quotesMayBeText := t.Delimiter != ',' && t.Delimiter != ';'
	for _, line := range bytes.FieldsFunc(row, func(r rune) bool { return r == '\n' || r == '\r' }) {
		fields, _ := split(line, t.Delimiter, true)
		if len(fields) != len(t.Names) {
			return false
		}
		quotesMayBeText = quotesMayBeText || slices.Contains(fields, field{text: `"`})
	}
	return quotesMayBeText && !t.sureQuotes && len(t.Names) > 1
}

func (t *Table) isReorderedHeader(row []byte) bool {
	if len(row) != len(t.header) || t.Line == 0 || len(t.Names) == 1 {
		return false
	}
	sorted := func(line []byte) []string {
		fields, _ := t.fields(bytes.ToLower(line))
		return slices.Sorted(slices.Values(texts(fields)))
	}
	return slices.Equal(sorted(row), sorted(t.header))
}

// readRow reads on while a quoted value has line breaks. The reader of the copy reports a quote that is never closed.
func (t *Table) readRow(lines *lines) (row []byte, fields []field) {
	row = lines.content()
	fields, open := t.fields(row)
	if !open {
		return row, fields
	}
	row = bytes.Clone(row)
	for open && len(row) <= LongestRow {
		ending := lines.ending()
		if !lines.Scan() {
			break
		}
		row = append(row, ending...)
		row = append(row, lines.content()...)
		if bytes.IndexByte(lines.content(), '"') >= 0 { // Splitting just this line keeps the work linear.
			_, open = t.fields(append([]byte{'"'}, lines.content()...))
		}
	}
	fields, _ = t.fields(row)
	return row, fields
}

// footerCount returns the number of rows that a footer tells, or -1 for any other line.
func (t *Table) footerCount(row []byte, fields []field) int {
	if len(row) == 0 || row[0] != '(' && (len(fields) == 0 || !strings.HasPrefix(fields[0].text, "(")) {
		return -1
	}
	match := rowCount.FindSubmatch(row)
	if match == nil || len(t.Names) == 1 && !t.Ruled && !bytes.Contains(row, []byte(" row")) {
		return -1
	}
	count, err := strconv.Atoi(string(match[1]))
	if err != nil {
		return -1
	}
	return count
}

// NotUTF8 ends the message for text in another encoding.
const NotUTF8 = `not UTF-8. Name the file's encoding, as in format { encoding = "windows-1252" }`

func (t *Table) encodingError(line int, row []byte) error {
	fields, _ := split(row, t.Delimiter, t.unquoted)
	i := slices.IndexFunc(fields, func(f field) bool { return !utf8.ValidString(f.text) })
	if i >= 0 && i < len(t.Names) && t.spans == nil {
		return fmt.Errorf("line %d, column %q is %s", line, t.Names[i], NotUTF8)
	}
	return fmt.Errorf("line %d is %s", line, NotUTF8)
}
