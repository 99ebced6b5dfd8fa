package files

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/chronoform/chronoform/executor/source/files/internal/tidy"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/internal/scratch"
)

// nullWord is how SQL Server's tools write NULL.
const nullWord = "NULL"

// nullWords adds how PostgreSQL, MySQL, Hive and Spark do.
var nullWords = []string{nullWord, `\N`, "null"}

// delimited is a CSV or TSV file.
type delimited struct {
	*file
	// skew is how many more lines the file has above its rows than the copy.
	skew int
	// headerLine is 0 without a header. Headless means that the copy has none either.
	headerLine int
	headless   bool
	delimiter  rune
	width      int
	// null is the unquoted word that means NULL, besides the empty field.
	null string
}

// openText finds a text file's table, and copies it unless DuckDB can read the file as it is. Logged lists the columns
// of the table's log.
func (s *Source) openText(f *file, block *hclspec.Staging, logged []string) error {
	format := block.Format
	d := &delimited{file: f}
	f.format = d
	var table *tidy.Table
	asStored, err := f.readText(format.Encoding, func(text io.Reader) (err error) {
		table, err = tidy.Find(text, headerOptions(block, logged))
		return err
	})
	if err != nil {
		return err
	}
	if err := checkHeaderEncoding(table.Names); err != nil {
		return err
	}
	var summary tidy.Summary
	tidyUp := func(out io.Writer, text io.Reader) (err error) {
		summary, err = table.Copy(out, text)
		return err
	}
	if asStored { // A dry run tells whether a copy is needed.
		_, err = f.readText(format.Encoding, func(text io.Reader) error { return tidyUp(io.Discard, text) })
	}
	if err == nil && !summary.Tidy {
		err = s.copyText(d, format.Encoding, tidyUp)
	}
	if err != nil {
		return err
	}
	d.skew = summary.Skew
	d.headerLine = table.Line
	d.delimiter = rune(table.Delimiter)
	d.width = len(table.Names)
	for i, written := range table.Names {
		c := newColumn(i, written)
		c.stored = datatype.Of(datatype.Text)
		c.raw = true
		f.columns = append(f.columns, c)
	}
	if format.Null != nil {
		d.null = *format.Null
	} else if f.column(sqlServerOperation) != nil || table.Ruled {
		d.null = nullWord
	}
	return nil
}

// headerOptions tells tidy how to know the header: it names an operation's column or the whole key.
func headerOptions(block *hclspec.Staging, logged []string) tidy.Options {
	format := block.Format
	return tidy.Options{
		Delimiters: cmp.Or(format.Delimiter, ",;\t|"),
		Names:      format.Header,
		Unquoted:   format.Unquoted,
		Quoted:     format.Quoted,
		IsHeader: func(names []string) bool {
			isNamed := func(column string) bool { return namesAll(names, column) }
			hasKey := block.Key != nil && namesAll(names, block.Key...)
			return hasKey || slices.ContainsFunc(operationColumns(format), isNamed)
		},
		IsKnown: func(names []string) bool { return len(logged) > len(block.Key) && namesAll(names, logged...) },
	}
}

// namesAll reports whether a header has each of the columns.
func namesAll(header []string, columns ...string) bool {
	for _, column := range columns {
		if !slices.ContainsFunc(header, func(name string) bool { return hclspec.ColumnName(name) == column }) {
			return false
		}
	}
	return true
}

func checkHeaderEncoding(names []string) error {
	switch header := strings.Join(names, ""); {
	case strings.Contains(header, "\x00"):
		return errors.New("the header seems to be UTF-16 without a byte-order mark. " +
			`Name the file's encoding, as in format { encoding = "utf-16le" }`)
	case !utf8.ValidString(header):
		return errors.New("the header is " + tidy.NotUTF8)
	}
	return nil
}

func (f *file) isValidUTF8() bool {
	_, err := f.readText("", func(text io.Reader) error {
		_, err := io.Copy(io.Discard, transform.NewReader(text, encoding.UTF8Validator))
		return err
	})
	return err == nil
}

// readText calls use with the file's text, unzipped and in UTF-8. It reports whether the file is stored so.
func (f *file) readText(encodingName string, use func(io.Reader) error) (asStored bool, err error) {
	named, err := htmlindex.Get(cmp.Or(encodingName, "utf-8"))
	if err != nil {
		return false, err
	}
	// One table's files may come from several tools, and text in a code page is all but never valid UTF-8 by chance.
	if _, isCodePage := named.(*charmap.Charmap); isCodePage && f.isValidUTF8() {
		named = unicode.UTF8
	}
	stored, err := os.Open(f.path)
	if err != nil {
		return false, err
	}
	defer stored.Close() //nolint:errcheck // It is only read.
	var unzipped io.Reader = stored
	if strings.HasSuffix(strings.ToLower(f.Name), ".gz") {
		if unzipped, err = gzip.NewReader(stored); err != nil {
			return false, err
		}
	}
	text := bufio.NewReader(unzipped)
	mark, _ := text.Peek(len(tidy.ByteOrderMark)) // Reading reports any error again.
	isUTF16 := bytes.HasPrefix(mark, []byte{0xFF, 0xFE}) || bytes.HasPrefix(mark, []byte{0xFE, 0xFF})
	if string(mark) == tidy.ByteOrderMark || named == unicode.UTF8 && !isUTF16 {
		return unzipped == stored, use(text)
	}
	return false, use(transform.NewReader(text, unicode.BOMOverride(named.NewDecoder())))
}

// copyText writes the file that DuckDB is to read.
func (s *Source) copyText(d *delimited, encodingName string, convert func(io.Writer, io.Reader) error) (err error) {
	if s.scratch == "" {
		if s.scratch, err = scratch.Create(); err != nil {
			return err
		}
	}
	plain, err := os.CreateTemp(s.scratch, "*.csv")
	if err != nil {
		return err
	}
	_, err = d.readText(encodingName, func(text io.Reader) error { return convert(plain, text) })
	if err == nil {
		d.size, err = plain.Seek(0, io.SeekCurrent)
	}
	d.plainPath = plain.Name()
	return errors.Join(err, plain.Close())
}

// records calls use with a reader of the rows, the header first, for the few jobs that DuckDB cannot do.
func (d *delimited) records(use func(*csv.Reader) error) error {
	plain, err := os.Open(d.plainPath)
	if err != nil {
		return err
	}
	defer plain.Close() //nolint:errcheck // It is only read.
	r := csv.NewReader(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)))
	r.Comma = d.delimiter
	r.LazyQuotes = true
	r.FieldsPerRecord = -1
	return use(r)
}

func (d *delimited) options() string {
	types := make([]string, d.width)
	for i := range types {
		types[i] = columnAlias(i) + ": 'VARCHAR'"
	}
	nulls := "''"
	if d.null != "" {
		nulls += ", " + duck.Text(d.null)
	}
	return strings.Join([]string{
		"auto_detect = false",
		fmt.Sprintf("header = %t", !d.headless),
		"hive_partitioning = false",
		"compression = 'none'",
		"delim = " + duck.Text(string(d.delimiter)),
		`quote = '"'`,
		`escape = '"'`,
		"nullstr = [" + nulls + "]",
		"allow_quoted_nulls = false",
		"columns = {" + strings.Join(types, ", ") + "}",
	}, ", ")
}

func (d *delimited) relation(files []*file, kind rows) string {
	buffer := int64(1 << 16)
	for _, f := range files {
		longestRow := int64(tidy.LongestRow)
		if f.plainPath != f.path { // A copy may double a row's quotes.
			longestRow *= 2
		}
		buffer = max(buffer, min(f.size+1, longestRow))
	}
	reader := fmt.Sprintf("read_csv(%s, %s, max_line_size = %d, buffer_size = %[3]d)",
		pathList(files), d.options(), buffer)
	switch {
	case kind == plainRows:
		return fmt.Sprintf("(SELECT *, %s AS _file FROM %s)", fileIndex, reader)
	case len(files) == 1:
		return fmt.Sprintf("(SELECT *, 0 AS _file FROM %s WITH ORDINALITY AS f (%s, _row))",
			reader, columnAliases(d.width))
	}
	// This window counts the rows of all files as they are read, as WITH ORDINALITY does.
	counted := fmt.Sprintf("(SELECT *, %s AS _file, row_number() OVER () AS _read FROM %s)", fileIndex, reader)
	return "(SELECT *, row_number() OVER (PARTITION BY _file ORDER BY _read) AS _row FROM " + counted + ")"
}

// place finds the line, which blank lines and quoted line breaks set apart from the row's number.
func (d *delimited) place(row int64, column int) string {
	var line int
	err := d.records(func(r *csv.Reader) (err error) {
		var record []string
		for range row + 1 { // The header comes first.
			if record, err = r.Read(); err != nil {
				return err
			}
		}
		line, _ = r.FieldPos(min(column, len(record)-1))
		return nil
	})
	if err != nil {
		return fmt.Sprintf("data row %d", row)
	}
	return fmt.Sprintf("line %d", line+d.skew)
}

func (d *delimited) explain(failure error) string {
	if strings.Contains(failure.Error(), "Maximum line size") {
		return fmt.Sprintf("A row is longer than %d MB. Export such values as Parquet.", tidy.LongestRow>>20)
	}
	found := d.records(func(r *csv.Reader) error {
		r.LazyQuotes = !strings.Contains(failure.Error(), "quote found")
		return d.findBrokenRow(r)
	})
	if found == nil {
		return fmt.Sprintf("it is not well-formed CSV (%s)", firstLine(failure))
	}
	return found.Error()
}

// findBrokenRow describes the first row with an open quote or the wrong number of fields. It returns nil if none has.
func (d *delimited) findBrokenRow(r *csv.Reader) error {
	for {
		record, err := r.Read()
		if errors.Is(err, csv.ErrBareQuote) { // DuckDB takes such a quote as text.
			continue
		}
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: a quoted value is not closed, or text follows it. Double each quote inside a "+
				"value; or, if the export quotes nothing, set format { quoted = false }", broken.StartLine+d.skew)
		}
		if err != nil {
			return nil //nolint:nilerr // The file has ended.
		}
		if len(record) < len(d.columns) || strings.Join(record[len(d.columns):], "") != "" {
			line, _ := r.FieldPos(0)
			return fmt.Errorf("line %d has %d fields, but the header has %d. "+
				"Quote values that hold %q, and remove what is no row",
				line+d.skew, len(record), len(d.columns), d.delimiter)
		}
	}
}
