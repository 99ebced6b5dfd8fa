package hclspec

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// Capture is how a staging table learns of changes.
type Capture string

// The ways of capture.
const (
	Changes    Capture = "changes"
	NetChanges Capture = "net_changes"
	Snapshots  Capture = "snapshots"
)

// Staging is a staging block. Its attributes name columns as the source does, in lower case.
type Staging struct {
	Block
	Source Reference
	// Exactly one of these is set. Files is a glob below the source's path, and Table is written schema.table.
	Files, Table, Query string
	// Key is nil for the table's primary key.
	Key     []string
	Capture Capture
	// Backdate makes the first load active from the beginning of time.
	Backdate bool
	// AllowEmpty lets an empty snapshot delete all rows.
	AllowEmpty bool
	// Discovered means that no block declares it: its source's discover block stands for it.
	Discovered bool
	// Columns is nil unless the block lists the columns to keep.
	Columns        []string
	ExcludeColumns []string
	Rename         map[string]string
	Types          map[string]datatype.Type
	Format         Format
	// ColumnDescriptions names columns as the table does, after Rename.
	ColumnDescriptions ColumnDescriptions
	// Import is nil without such a block.
	Import *Import
	// Ranges tells where each attribute's value is written.
	Ranges map[string]hcl.Range
}

// Address returns the table's address.
func (s *Staging) Address() Address { return Address{LayerStaging, s.Name} }

// Origin tells which of a database's rows the table reads; it is empty for files.
func (s *Staging) Origin() string {
	if s.Query != "" {
		return "(" + strings.Join(strings.Fields(s.Query), " ") + ")"
	}
	return s.Table
}

// SameOrigin reports whether the table reads what Origin once returned. Origin collapses a query's white space, and
// release 0.1.0 also normalized its Unicode, so some edits go unnoticed here. SameQuery notices them all.
func (s *Staging) SameOrigin(origin string) bool {
	return origin == s.Origin() || origin == verbatim.Normalize(s.Origin()) ||
		s.Table != "" && strings.EqualFold(origin, s.Table)
}

// DiscoveredStaging returns the block that the source's discover block stands for.
func (s *Source) DiscoveredStaging(name, table string) *Staging {
	at := s.Discover.DeclRange
	return &Staging{
		Block:      Block{Name: name, DeclRange: at},
		Source:     Reference{Address: s.Address(), Range: at},
		Table:      table,
		Capture:    Changes,
		Backdate:   s.Discover.Backdate,
		Discovered: true,
	}
}

// WithKey returns the block with this key, unless the block names its own.
func (s *Staging) WithKey(key []string) *Staging {
	if s.Key != nil {
		return s
	}
	keyed := *s
	keyed.Key = key
	return &keyed
}

// Range returns where an attribute's value is written, or else the block's header.
func (s *Staging) Range(attribute string) hcl.Range { return cmp.Or(s.Ranges[attribute], s.DeclRange) }

// Includes reports whether a source column is to be stored.
func (s *Staging) Includes(column string) bool {
	if s.Columns != nil {
		return slices.Contains(s.Columns, column) || slices.Contains(s.Key, column)
	}
	return !slices.Contains(s.ExcludeColumns, column)
}

// ColumnName returns what a source column is called in the table.
func (s *Staging) ColumnName(column string) string {
	if renamed, ok := s.Rename[column]; ok {
		return renamed
	}
	return column
}

func (d *decoder) decodeStaging(block *hcl.Block) {
	attributes := []string{
		"source!", "files", "table", "query", "key", "capture",
		"columns", "exclude_columns", "rename", "types", "backdate", "allow_empty", "column_descriptions",
	}
	b := d.readBody(block, attributes, hcl.BlockHeaderSchema{Type: "format"}, hcl.BlockHeaderSchema{Type: "import"})
	s := &Staging{
		Source:         b.reference("source", LayerSource),
		Files:          b.requiredText("files"),
		Table:          b.requiredText("table"),
		Query:          trimQuery(b.nonEmpty("query", b.verbatimText)),
		Key:            b.columnNames("key"),
		Capture:        choice(b, "capture", Changes, NetChanges, Snapshots),
		Backdate:       b.flag("backdate"),
		AllowEmpty:     b.flag("allow_empty"),
		Columns:        b.columnNames("columns"),
		ExcludeColumns: b.columnNames("exclude_columns"),
		Rename:         b.renames(),
		Types:          b.columnTypes(),
		Format:         d.decodeFormat(b.blocks.OfType("format")),
		Import:         d.decodeImport(b.blocks.OfType("import")),
		Ranges:         b.ranges(),
	}
	s.ColumnDescriptions = b.columnDescriptions()
	source := d.config.Source(s.Source.Address.Name)
	s.Table = source.qualified(s.Table)
	if !b.failed() {
		b.checkAgainstSource(s, source)
		b.checkStaging(s)
	}
	s.Block = b.finish()
	s.frozen = b.freeze()
	d.config.Staging = append(d.config.Staging, s)
}

// ranges tells where each attribute's value is written.
func (b body) ranges() map[string]hcl.Range {
	ranges := map[string]hcl.Range{}
	for name := range b.attrs {
		ranges[name] = b.rangeOf(name)
	}
	return ranges
}

func (b body) renames() map[string]string {
	renames := b.byColumn("rename")
	for column, renamed := range renames {
		renames[column] = ColumnName(renamed)
	}
	return renames
}

func (b body) columnTypes() map[string]datatype.Type {
	types := map[string]datatype.Type{}
	written := b.byColumn("types")
	for _, column := range slices.Sorted(maps.Keys(written)) {
		t, err := datatype.Parse(written[column])
		if err != nil {
			b.errorf(b.rangeOf("types"), "Invalid type", "Column %q: %s", column, diag.Sentence(err))
		}
		types[column] = t
	}
	return types
}

// checkAgainstSource checks the attributes that depend on the kind of source. It reports the first problem only.
func (b body) checkAgainstSource(s *Staging, source *Source) {
	if !b.checkOrigin(source) {
		return
	}
	switch {
	case b.has("query") && s.Capture != Snapshots:
		b.errorf(b.rangeOf("query"), "A query has no change stream", `Add capture = "snapshots".`)
	case !b.has("table") && !b.has("key"):
		b.errorf(b.block.DefRange, "Missing required argument",
			`List the columns that identify a row, as in key = ["id"].`)
	}
}

// checkOrigin reports whether a block names files, a table or a query as its source needs. It reports false without an
// error if the source is unknown or invalid.
func (b body) checkOrigin(source *Source) bool {
	if source == nil || source.Invalid {
		return false
	}
	databaseAttributes, formats := b.present("table", "query"), b.blocks.OfType("format")
	switch {
	case !source.IsDatabase() && len(databaseAttributes) > 0:
		name := databaseAttributes[0]
		b.errorf(b.rangeOf(name), "Not a database",
			`%s has files. Name them with files = "..." instead of %s.`, source.Address(), name)
	case !source.IsDatabase() && !b.has("files"):
		b.errorf(b.block.DefRange, "Missing required argument",
			`Name the table's files with a glob, as in files = "invoices-*.csv".`)
	case source.IsDatabase() && (b.has("files") || len(databaseAttributes) != 1):
		b.errorf(b.block.DefRange, "Table or query required",
			`%s is a database. Give exactly one of table = "schema.table" and query, and no files.`, source.Address())
	case source.IsDatabase() && len(formats) > 0:
		b.errorf(formats[0].DefRange, "Not a source of files", "format describes files. Remove it.")
	default:
		return true
	}
	return false
}

var globCharacter = regexp.MustCompile(`[\\*?\[\]{}]`)

// QuotePattern returns the pattern for files that matches just this name.
func QuotePattern(name string) string { return globCharacter.ReplaceAllString(name, `\$0`) }

func (b body) checkPattern(files string) {
	if files != "" && (!doublestar.ValidatePattern(files) || !filepath.IsLocal(files)) {
		b.errorf(b.rangeOf("files"), "Invalid files pattern",
			`Write a glob below the source's path, such as "invoices-*.csv" or "**/invoices-*.csv".`)
	}
}

// checkStaging checks the attributes that mean the same for every source.
func (b body) checkStaging(s *Staging) {
	b.checkPattern(s.Files)
	if s.Import != nil && s.Import.FirstLoad != nil && s.Capture == Snapshots {
		b.errorf(s.Import.Ranges["first_load"], "first_load is for change files",
			"The first snapshot is always the whole table. Remove first_load.")
	}
	if s.Key != nil && len(s.Key) == 0 {
		b.errorf(s.Ranges["key"], "Empty key", "List the columns that identify a row of the source.")
	}
	if s.Columns != nil && s.ExcludeColumns != nil {
		b.errorf(s.Ranges["exclude_columns"], "Both columns and exclude_columns", "Keep one of the two.")
	}
	for _, column := range s.Key {
		if !s.Includes(column) {
			b.errorf(s.Ranges["exclude_columns"], "Key column excluded",
				"%q identifies rows, so it must be stored. Take it out of exclude_columns.", column)
		}
	}
}
