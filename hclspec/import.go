package hclspec

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// Import is the import block of a staging table. It gives the history before the table's own.
type Import struct {
	Source Reference
	// Exactly one of these is set, as in Staging.
	Files, Table, Query string
	// Rename maps the import's names of columns to those of the table's source.
	Rename map[string]string
	Format Format
	// Timezone is that of the periods' times that name none. It is empty for the default.
	Timezone string
	// ValidFrom and ValidTo name the columns of the period. They are empty if the layout is to be found.
	ValidFrom, ValidTo string
	// AsOf is when the old history was last up to date, or zero.
	AsOf time.Time
	// FirstLoad tells whether the table's change files start with all its rows. It is nil if that is to be found.
	FirstLoad *bool

	DeclRange hcl.Range
	// Ranges tells where each attribute's value is written.
	Ranges map[string]hcl.Range
}

// Subject names what is imported, for people.
func (i *Import) Subject() string {
	return fmt.Sprintf("%s of %s", cmp.Or(i.Files, i.Table, "a query"), i.Source.Address)
}

// decodeImport returns nil if there is no block.
func (d *decoder) decodeImport(blocks hcl.Blocks) *Import {
	block := d.single(blocks)
	if block == nil {
		return nil
	}
	attributes := []string{
		"source!", "files", "table", "query", "rename", "timezone", "valid_from", "valid_to", "as_of", "first_load",
	}
	b := d.readBody(block, attributes, hcl.BlockHeaderSchema{Type: "format"})
	i := &Import{
		Source:    b.reference("source", LayerSource),
		Files:     b.requiredText("files"),
		Table:     b.requiredText("table"),
		Query:     trimQuery(b.nonEmpty("query", b.verbatimText)),
		Rename:    b.renames(),
		Format:    d.decodeFormat(b.blocks),
		Timezone:  b.timezone("timezone"),
		ValidFrom: ColumnName(b.requiredText("valid_from")),
		ValidTo:   ColumnName(b.requiredText("valid_to")),
		AsOf:      b.asOf(),
		DeclRange: block.DefRange,
		Ranges:    b.ranges(),
	}
	if value, ok := b.value("first_load", cty.Bool); ok {
		i.FirstLoad = new(value.True())
	}
	source := d.config.Source(i.Source.Address.Name)
	i.Table = source.qualified(i.Table)
	if !b.failed() && b.checkOrigin(source) {
		b.checkImport(i)
	}
	return i
}

func (b body) asOf() time.Time {
	written := b.text("as_of")
	if written == "" {
		return time.Time{}
	}
	asOf, err := datatype.ParseTime(written)
	if err != nil {
		b.errorf(b.rangeOf("as_of"), "Invalid as_of", "%s", diag.Sentence(err))
	}
	return asOf
}

func (b body) checkImport(i *Import) {
	b.checkPattern(i.Files)
	switch period := b.present("valid_from", "valid_to"); {
	case len(period) == 1:
		b.errorf(b.rangeOf(period[0]), "Half a period", "Name both valid_from and valid_to. "+
			"For a table without ends, compute them in a query with lead().")
	case len(period) == 2 && i.ValidFrom == i.ValidTo && i.ValidFrom != "":
		b.errorf(b.rangeOf("valid_to"), "Same column twice", "A period needs two columns: its start and its end.")
	}
}

// qualified gives a table's name the source's default schema, unless it has one. The source may be nil.
func (s *Source) qualified(table string) string {
	if s == nil || table == "" || strings.Contains(table, ".") {
		return table
	}
	return s.defaultSchema() + "." + table
}
