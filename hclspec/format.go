package hclspec

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/encoding/htmlindex"
)

// Format overrides what is detected in a staging table's files. Zero values override nothing.
type Format struct {
	// Operation, Time and Order name columns. An empty, non-nil Order means that there is no position.
	Operation string
	Time      string
	Order     []string
	Delimiter string
	// Encoding is a name from the WHATWG Encoding Standard.
	Encoding string
	// Null is the unquoted word that means NULL besides an empty field; empty if there is none.
	Null *string
	// Header names the columns of files that have no header line. Otherwise it is nil.
	Header []string
	// Unquoted means that quotes in the files are ordinary text.
	Unquoted bool
	// DateFormat is for strptime, and has no time of day.
	DateFormat string
	// DecimalSeparator is a point or a comma.
	DecimalSeparator string
	// MoreDateFormats holds the formats after the first, if the block gives a list.
	MoreDateFormats []string
	// Quoted means that the block has quoted = true. That decides files in which a quote could also be text.
	Quoted bool
	// Operations maps the words of the operation column, in lower case, to what they mean.
	Operations map[string]Operation
	// DefaultOperation applies to the rows of a file that has no operation column.
	DefaultOperation Operation
	// TimeUnit is "second", "millisecond" or "microsecond" if the commit time counts those since 1970.
	TimeUnit string
	// Tables lists the names that Debezium's events may give the table, if it has had several.
	Tables []string
	// OnlyData means that no row is one of totals or units, whatever its key. Only a test's given tables have it.
	OnlyData bool
}

// Operation is what a row of a change file does.
type Operation string

// The operations.
const (
	Insert Operation = "insert"
	Update Operation = "update"
	Delete Operation = "delete"
	// Before is the image of a row before an update.
	Before Operation = "before"
)

// Dates lists all date formats that the block names.
func (f Format) Dates() []string {
	if f.DateFormat == "" {
		return nil
	}
	return append([]string{f.DateFormat}, f.MoreDateFormats...)
}

func (d *decoder) decodeFormat(blocks hcl.Blocks) Format {
	block := d.single(blocks)
	if block == nil {
		return Format{}
	}
	b := d.readBody(block, []string{
		"operation", "operations", "default_operation", "time", "time_unit", "order", "tables",
		"delimiter", "encoding", "null", "header", "quoted", "date_format", "decimal_separator",
	})
	f := Format{
		Operation:        ColumnName(b.text("operation")),
		Time:             ColumnName(b.text("time")),
		Order:            b.columnNames("order"),
		Delimiter:        b.text("delimiter"),
		Encoding:         b.text("encoding"),
		Header:           b.columnNames("header"),
		Operations:       b.operations(),
		DecimalSeparator: b.text("decimal_separator"),
	}
	if quoted, ok := b.value("quoted", cty.Bool); ok {
		f.Quoted = quoted.True()
		f.Unquoted = quoted.False()
	}
	f.Tables, _ = b.textList("tables")
	if dates := b.dateFormats(); len(dates) > 0 {
		f.DateFormat = dates[0]
		f.MoreDateFormats = dates[1:]
	}
	if b.text("default_operation") != "" {
		f.DefaultOperation = choice(b, "default_operation", Insert, Update, Delete)
	}
	if b.text("time_unit") != "" {
		f.TimeUnit = choice(b, "time_unit", "second", "millisecond", "microsecond")
	}
	b.checkFormat(f)
	if value, ok := b.value("null", cty.String); ok {
		f.Null = new(value.AsString())
	}
	return f
}

func (b body) checkFormat(f Format) {
	if f.Header != nil && len(f.Header) == 0 {
		b.errorf(b.rangeOf("header"), "Empty header", "List the files' columns in their order.")
	}
	if !slices.Contains([]string{"", ".", ","}, f.DecimalSeparator) {
		b.errorf(b.rangeOf("decimal_separator"), "Invalid decimal_separator", `Write "." or ",".`)
	}
	if len(f.Delimiter) > 1 || strings.ContainsAny(f.Delimiter, "\"\r\n\x00") {
		b.errorf(b.rangeOf("delimiter"), "Invalid delimiter",
			`Use one ASCII character other than a quote or a line break, such as ";" or "\t".`)
	}
	if _, err := htmlindex.Get(f.Encoding); f.Encoding != "" && err != nil {
		b.errorf(b.rangeOf("encoding"), "Unknown encoding",
			`%q is not an encoding. Use a name such as "utf-8", "utf-16le" or "windows-1252".`, f.Encoding)
	}
}

// operations reads the lists of words for each operation, and returns the operation for each word.
func (b body) operations() map[string]Operation {
	value, ok := b.value("operations", cty.Map(cty.List(cty.String)))
	if !ok {
		return nil
	}
	at := b.rangeOf("operations")
	lists := value.AsValueMap()
	operations := map[string]Operation{}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		operation := oneOf(b.decoder, name, at, "operation", Insert, Update, Delete, Before)
		for _, element := range lists[name].AsValueSlice() {
			if element.IsNull() {
				b.errorf(at, "Wrong type", `operations must not hold null. The word of an empty field is "".`)
				continue
			}
			word := strings.ToLower(strings.TrimSpace(element.AsString()))
			if other, taken := operations[word]; taken && other != operation {
				b.errorf(at, "Duplicate operation",
					"%q stands for both %s and %s; words match without regard to case. Remove one.",
					word, other, operation)
			}
			operations[word] = operation
		}
	}
	if len(operations) == 0 {
		b.errorf(at, "Empty operations", `List the files' words, as in { insert = ["new"], delete = ["gone"] }.`)
	}
	return operations
}

// dateFormats reads one format, or a list of them.
func (b body) dateFormats() (formats []string) {
	if !b.has("date_format") {
		return nil
	}
	t := b.constant("date_format").Type()
	if !t.IsTupleType() && !t.IsCollectionType() {
		if written := b.text("date_format"); written != "" {
			return []string{b.dateFormat(written)}
		}
		return nil
	}
	list, _ := b.textList("date_format")
	for _, written := range list {
		formats = append(formats, b.dateFormat(written))
	}
	return formats
}

var (
	// dateWords turns the words of a format like DD/MM/YYYY into the directives of strptime.
	dateWords = strings.NewReplacer(
		"YYYY", "%Y", "YY", "%y",
		"MMMM", "%B", "MMM", "%b", "MON", "%b", "MM", "%m", "M", "%m",
		"DD", "%d", "D", "%d",
	)
	timeOfDay = regexp.MustCompile(`[ T]+(%-?[HIT]|[Hh]).*`)
	// threeDirectives matches a format with three directives of a date and no other, and captures their letters.
	threeDirectives = regexp.MustCompile(`^[^%]*%([Yy]|[mbB]|d)[^%]*%([Yy]|[mbB]|d)[^%]*%([Yy]|[mbB]|d)[^%]*$`)
)

// dateFormat turns a format like DD/MM/YYYY or %d/%m/%Y into one for strptime. It drops the time of day, which is
// recognized in any form.
func (b body) dateFormat(written string) string {
	format := strings.ReplaceAll(timeOfDay.ReplaceAllString(written, ""), "%-", "%")
	if !strings.Contains(format, "%") {
		format = dateWords.Replace(strings.ToUpper(format))
	}
	if !namesWholeDate(format) {
		b.errorf(b.rangeOf("date_format"), "Invalid date_format",
			`Name the day, the month and the year once each, as in "DD/MM/YYYY", "DD-MMM-YY" or "%%m/%%d/%%Y".`)
	}
	return format
}

// namesWholeDate reports whether a format for strptime has the day, the month and the year once each.
func namesWholeDate(format string) bool {
	match := threeDirectives.FindStringSubmatch(format)
	if match == nil {
		return false
	}
	letters := strings.Join(match[1:], "")
	return strings.Contains(letters, "d") && strings.ContainsAny(letters, "mbB") && strings.ContainsAny(letters, "Yy")
}
