// Package tidy finds the table in a text export, among the titles, rules, padding and footers that tools put around it.
//
// It imports only the standard library.
package tidy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	// mostTitleLines is how far down a header is looked for.
	mostTitleLines = 50
	// mostTitleFields allows a title a label and a value.
	mostTitleFields = 2
)

// Options tell what is known of an export.
type Options struct {
	// Delimiters holds those to choose from.
	Delimiters string
	// IsHeader reports whether a line has the names that the header must have.
	IsHeader func(names []string) bool
	// IsKnown, if not nil, reports whether a line has the names of earlier exports. Such a line is surely the header.
	IsKnown func(names []string) bool
	// Names, if not nil, stands for a header that the export lacks.
	Names []string
	// Unquoted means that quotes are text like any other, and Quoted that they are known not to be.
	Unquoted, Quoted bool
}

// Table tells how an export is laid out.
type Table struct {
	Names     []string
	Delimiter byte
	// Line is that of the header, or 0 without any.
	Line int
	// Ruled means that dashes underline the header, as in the output of sqlcmd.
	Ruled bool

	header []byte
	// spans holds the columns' first characters, where only their width sets them apart.
	spans []int
	// trim takes the padding off a field, if there is any.
	trim     func(string) string
	unquoted bool
	// sureQuotes is Options.Quoted.
	sureQuotes bool
}

var (
	rule          = regexp.MustCompile(`^-+(?:([^-])-+)*\s*$`)
	number        = regexp.MustCompile(`^\s*[-+]?\d[-\d.,:/ ]*$`)
	delimiterHint = regexp.MustCompile(`^"?sep=(.)"?$`)
	// rowCount is the footer of SQL Server's tools, in any language, and of psql. Spreadsheets add delimiters to it.
	rowCount   = regexp.MustCompile(`^"?\((\d+) [^,;|\t]+\)"?[,;|\t]*\s*$`)
	completion = regexp.MustCompile(`^[^\d:,;|\t]+[:：] ?\d{4}-\d\d-\d\dT[\d:.+-]+\s*$`)
)

// Find reads the top of an export.
func Find(text io.Reader, options Options) (*Table, error) {
	var top [][]byte
	lines := newLines(text)
	for len(top) < mostTitleLines && lines.Scan() {
		top = append(top, bytes.Clone(lines.content()))
	}
	if err := lines.err(); err != nil {
		return nil, err
	}
	first := slices.IndexFunc(top, func(line []byte) bool { return len(bytes.TrimSpace(line)) > 0 })
	if first >= 0 && delimiterHint.Match(top[first]) {
		options.Delimiters = string(delimiterHint.FindSubmatch(top[first])[1][:1])
		top[first] = nil
	}
	if options.Names != nil {
		return headerless(top, options), nil
	}
	var found *Table
	for i := range top {
		tables := candidates(top, i, options)
		if j := slices.IndexFunc(tables, func(t *Table) bool { return options.IsHeader(t.Names) }); j >= 0 {
			if options.IsKnown != nil && options.IsKnown(tables[j].Names) {
				return tables[j], tables[j].checkTitles(top[:i], options)
			}
			var err error
			if found, err = found.orBelow(tables[j], top); err != nil {
				return nil, err
			}
		}
	}
	if found != nil {
		return found, found.checkTitles(top[:found.Line-1], options)
	}
	return firstFilled(top, options)
}

// firstFilled stands in when no line has the header's names, so that the caller can tell which are missing. It takes
// the first line with any text, split in the way that gives the most names.
func firstFilled(top [][]byte, options Options) (*Table, error) {
	for i := range top {
		var widest *Table
		for _, t := range candidates(top, i, options) {
			if widest == nil && filled(t.Names) > 0 || widest != nil && len(t.Names) > len(widest.Names) {
				widest = t
			}
		}
		if widest != nil {
			return widest, nil
		}
	}
	return nil, errors.New("it has no header. " +
		"Export it again with column names, or list them with format { header = [...] }")
}

// orBelow chooses between two lines that have the header's names; t may be nil. A title such as "Sorted by,id" is
// short and stands apart. A later line that could be a row, or the header of a joined file, leaves the first in place.
func (t *Table) orBelow(later *Table, top [][]byte) (*Table, error) {
	if t == nil {
		return later, nil
	}
	isFilled := func(line []byte) bool { return len(bytes.Trim(line, " \t,;|\"")) > 0 }
	isApart := !isFilled(top[later.Line-2])
	isNext := !slices.ContainsFunc(top[t.Line:later.Line-1], isFilled)
	repeatsHeader := strings.EqualFold(t.Names[0], later.Names[0]) || later.isReorderedHeader(t.header)
	onlyLaterIsQuoted := bytes.Contains(later.header, []byte(`"`)) && !bytes.Contains(t.header, []byte(`"`))
	switch {
	case t.Ruled, repeatsHeader, slices.ContainsFunc(later.Names, number.MatchString):
		return t, nil
	case isApart && filled(t.Names) <= mostTitleFields, isNext && filled(later.Names) > filled(t.Names):
		return later, nil
	case !isNext, onlyLaterIsQuoted:
		return t, nil
	}
	return nil, fmt.Errorf("both line %d and line %d may be the header. If the first is a title, remove it; "+
		"if the second is a row, quote its values and not the header's", t.Line, later.Line)
}

func newTable(delimiter byte, options Options) *Table {
	return &Table{Delimiter: delimiter, unquoted: options.Unquoted, sureQuotes: options.Quoted}
}

// headerless takes the first delimiter that splits some line into as many fields as there are names.
func headerless(top [][]byte, options Options) *Table {
	t := newTable(options.Delimiters[0], options)
	t.Names = options.Names
	for _, line := range top {
		for _, delimiter := range []byte(options.Delimiters) {
			if fields, _ := split(line, delimiter, t.unquoted); len(fields) == len(t.Names) {
				t.Delimiter = delimiter
				return t
			}
		}
	}
	return t
}

// candidates returns the ways to read a line as a header.
func candidates(top [][]byte, i int, options Options) (tables []*Table) {
	var dashes []byte
	if i+1 < len(top) && rule.Match(top[i+1]) && bytes.Count(top[i+1], []byte("-")) > 1 {
		dashes = bytes.TrimSpace(top[i+1])
	}
	if bytes.Contains(dashes, []byte(" ")) {
		tables = append(tables, fixedWidth(top[i], i+1, dashes))
	}
	for _, delimiter := range []byte(options.Delimiters) {
		t := newTable(delimiter, options)
		t.Line = i + 1
		t.readHeader(top[i:], dashes)
		tables = append(tables, t)
	}
	return tables
}

// fixedWidth reads a header whose columns are as wide as the runs of dashes below it.
func fixedWidth(header []byte, line int, dashes []byte) *Table {
	t := &Table{
		Delimiter: ',',
		Line:      line,
		Ruled:     true,
		header:    header,
		spans:     []int{0},
		trim:      strings.TrimSpace,
		unquoted:  true,
	}
	for at, c := range dashes {
		if c == ' ' {
			t.spans = append(t.spans, at+1)
		}
	}
	fields, _ := t.fields(header)
	t.Names = texts(fields)
	return t
}

// readHeader takes the names from the first of the lines, and learns from them whether fields are padded. Dashes is
// the rule below that line, or nil.
func (t *Table) readHeader(lines [][]byte, dashes []byte) {
	t.header = lines[0]
	fields, open := split(t.header, t.Delimiter, t.unquoted)
	for next := 1; open && next < len(lines); next++ { // A name may have line breaks.
		t.header = slices.Concat(t.header, []byte("\n"), lines[next])
		fields, open = split(t.header, t.Delimiter, t.unquoted)
	}
	t.Names = texts(fields)
	t.Ruled = dashes != nil && bytes.Count(dashes, []byte{t.Delimiter}) == len(fields)-1

	lacksSpace := func(f field) bool { return f.quoted || !strings.HasPrefix(f.text, " ") }
	isPadded := len(fields) > 1 && !slices.ContainsFunc(fields[1:], lacksSpace)
	if t.Ruled {
		t.unquoted = true
		isPadded = slices.ContainsFunc(t.Names, func(name string) bool { return name != strings.TrimSpace(name) })
	}
	if isPadded {
		t.trim = strings.TrimSpace
	}
}

func filled(values []string) (count int) {
	for _, value := range values {
		if strings.TrimSpace(value) != "" {
			count++
		}
	}
	return count
}

// checkTitles refuses to pass over what may be rows. A label and a value that names the key is a title.
func (t *Table) checkTitles(titles [][]byte, options Options) error {
	for i, line := range titles {
		fields, _ := split(line, t.Delimiter, false)
		most := min(mostTitleFields, max(filled(t.Names)-1, 1))
		if options.IsHeader(texts(fields)) {
			most = mostTitleFields
		}
		if filled(texts(fields)) > most && len(fields) == len(t.Names) && t.spans == nil {
			return fmt.Errorf("line %d looks like a row, but the header is in line %d. Move the header to the top",
				i+1, t.Line)
		}
	}
	return nil
}

// fields splits a row, and reports whether it ends within quotes.
func (t *Table) fields(row []byte) (fields []field, open bool) {
	if t.spans == nil {
		fields, open = split(row, t.Delimiter, t.unquoted)
	} else {
		fields = t.splitByWidth(row)
	}
	if t.trim == nil {
		return fields, open
	}
	for i, f := range fields {
		if f.quoted {
			continue
		}
		fields[i].text = t.trim(f.text)
		if !t.unquoted && strings.HasPrefix(fields[i].text, `"`) { // The padding has hidden a quote.
			return splitPadded(row, t.Delimiter)
		}
	}
	return fields, open
}

// splitByWidth stops at the first column that does not line up with the header.
func (t *Table) splitByWidth(row []byte) []field {
	var fields []field
	characters := bytes.Runes(row)
	for i, start := range t.spans {
		end := len(characters)
		if i+1 < len(t.spans) {
			end = min(end, t.spans[i+1]-1)
		}
		overflows := end < len(characters) && characters[end] != ' '
		isMissing := i > 0 && start-1 > len(characters)
		if overflows || isMissing {
			break
		}
		fields = append(fields, field{text: string(characters[min(start, end):end])})
	}
	return fields
}
