package state

import (
	"reflect"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec"
)

// Attributes holds what later runs must know of a table's applied definition.
type Attributes struct {
	Description string `json:"description,omitempty"`
	// ColumnDescriptions holds the comments that its columns have got.
	ColumnDescriptions map[string]string `json:"column_descriptions,omitempty"`
	// CalendarTimezone is empty unless the table or a check of it reads today(). CheckedOn is the date that such a
	// check has last seen.
	CalendarTimezone string    `json:"calendar_timezone,omitempty"`
	CheckedOn        time.Time `json:"checked_on,omitzero"`

	// The rest are a staging table's.
	Granularity hclspec.Granularity `json:"granularity,omitempty"`
	// Snapshots means that the table is captured by snapshots, and so has no stream of changes.
	Snapshots bool `json:"snapshots,omitempty"`
	Backdate  bool `json:"backdate,omitempty"`
	// DecimalSeparator and DateFormats are as the format block names them.
	DecimalSeparator string   `json:"decimal_separator,omitempty"`
	DateFormats      []string `json:"date_formats,omitempty"`
}

// withAttributes completes a record of release 0.1.0, which kept the attributes only as the text of its settings.
func (t Table) withAttributes() Table {
	if !reflect.ValueOf(t.Attributes).IsZero() {
		return t
	}
	text := func(name string) string { return strings.Join(textsIn(t.Setting(name)), "") }
	t.Attributes = Attributes{
		Description:      text("description"),
		Granularity:      hclspec.Granularity(text("granularity")),
		Snapshots:        hclspec.Capture(text("capture")) == hclspec.Snapshots,
		Backdate:         t.Setting("backdate") != "",
		DecimalSeparator: text("format.decimal_separator"),
		DateFormats:      textsIn(t.Setting("format.date_format")),
	}
	return t
}

// textsIn reads a setting that is a string of HCL, or a list of such. Any other has none.
func textsIn(setting string) []string {
	if setting == "" {
		return nil
	}
	parsed, _ := hclsyntax.ParseExpression([]byte(setting), "", hcl.InitialPos)
	items, diags := hcl.ExprList(parsed)
	if diags.HasErrors() {
		items = []hcl.Expression{parsed}
	}
	var texts []string
	for _, item := range items {
		if value, _ := item.Value(nil); value.IsKnown() && value.Type() == cty.String {
			texts = append(texts, value.AsString())
		}
	}
	return texts
}
