package hclspec

import (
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
	// Header is nil unless the files have none. Unquoted means that quotes in them are text.
	Header   []string
	Unquoted bool
	// DateFormat is for strptime, and has no time of day. DecimalSeparator is a point or a comma.
	DateFormat, DecimalSeparator string
}

func (d *decoder) decodeFormat(blocks hcl.Blocks) Format {
	block := d.single(blocks)
	if block == nil {
		return Format{}
	}
	b := d.open(block, []string{"operation", "time", "order", "delimiter", "encoding", "null", "header", "quoted", "date_format", "decimal_separator"})
	f := Format{
		Operation:        ColumnName(b.text("operation")),
		Time:             ColumnName(b.text("time")),
		Order:            b.columnNames("order"),
		Delimiter:        b.text("delimiter"),
		Encoding:         b.text("encoding"),
		Header:           b.columnNames("header"),
		DateFormat:       b.dateFormat(),
		DecimalSeparator: b.text("decimal_separator"),
	}
	if quoted, ok := b.value("quoted", cty.Bool); ok {
		f.Unquoted = quoted.False()
	}
	if f.Header != nil && len(f.Header) == 0 {
		d.errorf(b.rangeOf("header"), "Empty header", "List the files' columns in their order.")
	}
	if !slices.Contains([]string{"", ".", ","}, f.DecimalSeparator) {
		d.errorf(b.rangeOf("decimal_separator"), "Invalid decimal_separator", `Write "." or ",".`)
	}
	if len(f.Delimiter) > 1 || strings.ContainsAny(f.Delimiter, "\"\r\n\x00") {
		d.errorf(b.rangeOf("delimiter"), "Invalid delimiter", `Use one ASCII character other than a quote or a line break, such as ";" or "\t".`)
	}
	if _, err := htmlindex.Get(f.Encoding); f.Encoding != "" && err != nil {
		d.errorf(b.rangeOf("encoding"), "Unknown encoding", `%q is not an encoding. Use a name such as "utf-8", "utf-16le" or "windows-1252".`, f.Encoding)
	}
	if value, ok := b.value("null", cty.String); ok {
		f.Null = new(value.AsString())
	}
	return f
}

var (
	dateWords = strings.NewReplacer("YYYY", "%Y", "YY", "%y", "MMMM", "%B", "MMM", "%b", "MON", "%b", "MM", "%m", "M", "%m", "DD", "%d", "D", "%d")
	timeOfDay = regexp.MustCompile(`[ T]+(%-?[HIT]|[Hh]).*`)
	strptime  = regexp.MustCompile(`^[^%]*%([Yy]|[mbB]|d)[^%]*%([Yy]|[mbB]|d)[^%]*%([Yy]|[mbB]|d)[^%]*$`)
)

// dateFormat reads one like DD/MM/YYYY or %d/%m/%Y. A time of day is read in any form, and so is left out.
func (b body) dateFormat() string {
	written := b.text("date_format")
	format := strings.ReplaceAll(timeOfDay.ReplaceAllString(written, ""), "%-", "%")
	if !strings.Contains(format, "%") {
		format = dateWords.Replace(strings.ToUpper(format))
	}
	parts := strings.Join(strptime.FindStringSubmatch(format), "")
	if written != "" && (parts == "" || !strings.Contains(format, "%d") || !strings.ContainsAny(parts[len(format):], "Yy") || !strings.ContainsAny(parts[len(format):], "mbB")) {
		b.errorf(b.rangeOf("date_format"), "Invalid date_format", `Name the day, the month and the year once each, as in "DD/MM/YYYY", "DD-MMM-YY" or "%%m/%%d/%%Y".`)
	}
	return format
}
