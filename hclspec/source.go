package hclspec

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/diag"
)

// SourceType is the first label of a source block.
type SourceType string

// The source types.
const (
	Files     SourceType = "files"
	Postgres  SourceType = "postgres"
	SQLServer SourceType = "sqlserver"
)

// Source is a source block.
type Source struct {
	Block
	SourceDefinition

	// Path is the directory of files, as written; see Config.Path.
	Path string
	URL  Secret
	// Fixtures, if not empty, is the directory of the files that stand in for a database.
	Fixtures string
	// Unset holds the errors that prevent reading this source. They stop nothing else.
	Unset hcl.Diagnostics
}

// Discover stages a database's tables without a block for each.
type Discover struct {
	// Include and Exclude are globs over schema.table, in lower case. A nil Include takes all.
	Include []string `json:"include"`
	Exclude []string `json:"exclude,omitempty"`
	Prefix  string   `json:"prefix,omitempty"`
	// Backdate is as in Staging, for each discovered table.
	Backdate bool `json:"backdate,omitempty"`
	// Declined lists the staging tables that have a removed block.
	Declined  []Address `json:"declined,omitempty"`
	DeclRange hcl.Range `json:"-"`
	// defaultSchema is the schema that the names of discovered tables leave out.
	defaultSchema string
}

// Address returns the source's address.
func (s *Source) Address() Address { return Address{LayerSource, s.Name} }

// IsDatabase reports whether the source has tables, rather than files.
func (s *Source) IsDatabase() bool { return s.Type != Files }

func (s *Source) defaultSchema() string {
	if s.Type == SQLServer {
		return "dbo"
	}
	return "public"
}

// Takes reports whether a table, written schema.table, is to be staged.
func (d *Discover) Takes(table string) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, strings.ToLower(table)) // Patterns were checked.
		return matched
	}
	return (d.Include == nil || slices.ContainsFunc(d.Include, matches)) && !slices.ContainsFunc(d.Exclude, matches)
}

// Name returns what a discovered table is called in the project.
func (d *Discover) Name(schema, table string) string {
	if schema != d.defaultSchema {
		table = schema + "_" + table
	}
	return strings.ToLower(d.Prefix + table)
}

func (d *decoder) decodeSource(block *hcl.Block) {
	sourceType, ok := typeLabel(d, block, "source type", Files, Postgres, SQLServer)
	s := &Source{SourceDefinition: SourceDefinition{Type: sourceType}}
	discover := hcl.BlockHeaderSchema{Type: "discover"}
	switch {
	case !ok:
		s.Block = d.placeholder(block)
	case sourceType == Files:
		b := d.readBody(block, []string{"path!", "timezone"})
		b.decodeFiles(s)
	case sourceType == Postgres:
		b := d.readBody(block, []string{"url", "fixtures", "publication", "slot", "failover"}, discover)
		b.decodePostgres(s)
	case sourceType == SQLServer:
		b := d.readBody(block, []string{"url", "fixtures", "timezone", "time_precision", "ignore_switches"}, discover)
		b.decodeSQLServer(s)
	}
	if first := d.config.Source(s.Name); first != nil {
		d.errorf(block.DefRange, "Duplicate source",
			"A source called %q is already declared at %s. Rename one.", s.Name, Place(first.DeclRange))
		return
	}
	d.config.Sources = append(d.config.Sources, s)
}

func (b body) decodeFiles(s *Source) {
	if b.has("path") {
		at := b.rangeOf("path")
		s.PathText = string(hclwrite.Format(at.SliceBytes(b.config.Files[at.Filename])))
	}
	s.Unset = b.postpone("path")
	s.Path = b.requiredText("path")
	s.Timezone = cmp.Or(b.timezone("timezone"), "UTC")
	s.Block = b.finish()
}

// timezone is empty if the attribute is absent or wrong.
func (b body) timezone(attribute string) string {
	name := b.text(attribute)
	if _, err := datatype.ParseZone(name); err != nil && name != "" {
		b.errorf(b.rangeOf(attribute), "Unknown time zone", "%s", diag.Sentence(err))
		return ""
	}
	return name
}

func (b body) decodeSQLServer(s *Source) {
	s.IgnoreSwitches = b.flag("ignore_switches")
	if b.text("time_precision") != "" {
		s.TimePrecision = choice(b, "time_precision", string(Microsecond))
	}
	s.Timezone = b.timezone("timezone")
	b.decodeDatabase(s)
}

var slotName = regexp.MustCompile(`^[a-z0-9_]{0,63}$`)

func (b body) decodePostgres(s *Source) {
	s.Slot = b.text("slot")
	s.Failover = b.flag("failover")
	s.Publication = cmp.Or(b.text("publication"), "chronoform_"+strings.ToLower(b.block.Labels[1]))
	if !slotName.MatchString(s.Slot) {
		b.errorf(b.rangeOf("slot"), "Invalid slot",
			"PostgreSQL allows up to 63 lower-case letters, digits and underscores.")
	}
	if len(s.Publication) > 63 {
		b.errorf(b.rangeOf("publication"), "Invalid publication",
			"PostgreSQL allows up to 63 bytes. Set a shorter publication.")
	}
	b.decodeDatabase(s)
}

// decodeDatabase reads what all database sources have, and finishes the block.
func (b body) decodeDatabase(s *Source) {
	s.Fixtures = b.text("fixtures")
	if s.Fixtures == "" {
		b.decodeURL(s)
	}
	s.Discover = b.discover(s.defaultSchema())
	s.Block = b.finish()
}

// decodeURL reads where a database is. A URL without a value goes into Unset, so that other sources can still be read.
func (b body) decodeURL(s *Source) {
	if !b.has("url") && (!b.has("fixtures") || b.isBlank("fixtures")) {
		b.errorf(b.block.DefRange, "Missing required argument",
			`The argument "url" is required, unless fixtures names a directory.`)
		return
	}
	s.Unset = b.postpone("url")
	if b.has("url") && b.isBlank("url") {
		s.Unset = oneError(b.block.DefRange, "Empty value", "Give url a value, as text.")
		return
	}
	s.URL = b.connectionString("url")
}

// discover reads a source's discover block, or returns nil.
func (b body) discover(defaultSchema string) *Discover {
	block := b.single(b.blocks)
	if block == nil {
		return nil
	}
	inner := b.readBody(block, []string{"include", "exclude", "prefix", "backdate"})
	discover := &Discover{
		Include:       inner.globs("include"),
		Exclude:       inner.globs("exclude"),
		Prefix:        inner.text("prefix"),
		Backdate:      inner.flag("backdate"),
		DeclRange:     block.DefRange,
		defaultSchema: defaultSchema,
	}
	if discover.Prefix != "" {
		b.identifier(discover.Prefix, inner.rangeOf("prefix"))
	}
	return discover
}

func (b body) globs(name string) []string {
	patterns := b.columnNames(name)
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || !strings.ContainsAny(pattern, ".*") {
			b.errorf(b.rangeOf(name), "Invalid pattern",
				`%q must be a glob over schema.table, such as "public.order*".`, pattern)
		}
	}
	return patterns
}
