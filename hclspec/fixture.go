package hclspec

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// FixtureSchema tells what a database's catalog would of a table that files stand in for.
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
	d.decodeConstants(nil, nil)
	b := d.open(&hcl.Block{Body: body}, []string{"key", "types"})
	schema := FixtureSchema{b.columnNames("key"), b.columnTypes()}
	return schema, d.diags
}
