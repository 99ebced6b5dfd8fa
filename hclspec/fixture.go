package hclspec

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// FixtureSchema takes the place of a database's catalog for a table whose rows come from fixture files.
type FixtureSchema struct {
	// Key is nil if it is not given.
	Key   []string
	Types map[string]datatype.Type
}

// ParseFixtureSchema reads a file with the attributes key and types, as a staging block has them.
func ParseFixtureSchema(text []byte, name string) (FixtureSchema, hcl.Diagnostics) {
	body, diags := Parse(text, name)
	if diags.HasErrors() {
		return FixtureSchema{}, diags
	}
	d := &decoder{config: &Config{}}
	d.decodeConstants(nil)
	b := d.readBody(&hcl.Block{Body: body}, []string{"key", "types"})
	schema := FixtureSchema{Key: b.columnNames("key"), Types: b.columnTypes()}
	return schema, d.diags
}
