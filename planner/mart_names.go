package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/state"
)

// longestSchema is PostgreSQL's limit. It holds everywhere, so that a project means the same on each warehouse.
const longestSchema = 63

// duckDBDatabases lists the names that DuckDB could not tell from those of schemas.
var duckDBDatabases = []string{"temp", "system", "memory", "chronoform_warehouse"}

// checkMartSchemas refuses the names that no mart can have, whatever the warehouse holds.
func (p *planning) checkMartSchemas() {
	for _, m := range p.config.Marts {
		schema := p.layout.MartSchema(m.Address())
		var reason string
		switch {
		case slices.Contains(p.layout.Schemas(), schema) || strings.HasSuffix(schema, stateSchemaOf("")):
			reason = "is one of Chronoform's own"
		case schema == "information_schema" || strings.HasPrefix(schema, "pg_"),
			p.config.Warehouse.Type == hclspec.DuckDB && slices.Contains(duckDBDatabases, schema):
			reason = "is reserved by the warehouse"
		case len(schema) > longestSchema:
			reason = "has too long a name"
		default:
			continue
		}
		problem := diag.Errorf(m.DeclRange, "Invalid mart name", "The schema %s %s. Rename the mart.", schema, reason)
		diag.Blame(hcl.Diagnostics{problem}, m.Instance)
		p.diags = append(p.diags, problem)
	}
}

// checkNames keeps an apply from replacing what it did not create, and reports whether the mart can be planned.
func (m *martPlanning) checkNames() bool {
	before := len(m.diags)
	address := m.change.Address
	for _, own := range (state.Layout{}).Schemas() {
		prefix, endsAlike := strings.CutSuffix(m.change.Schema, own)
		if endsAlike && prefix != m.sql.Prefix && slices.Contains(m.catalog.Schemas, stateSchemaOf(prefix)) {
			m.refuse(m.block.DeclRange, "Invalid mart name",
				"The schema %s is one of Chronoform's own, under the schema_prefix %q. Rename the mart.",
				m.change.Schema, prefix)
		}
	}
	for _, name := range m.block.ViewNames() {
		at := cmp.Or(m.block.ViewRanges[name], m.block.DeclRange)
		relation := m.sql.MartView(address, name)
		_, exists := m.catalog.Relations[relation]
		_, isView := m.catalog.Views[relation]
		if _, isMade := m.record.Views[name]; exists && (!isMade || !isView) {
			m.refuse(at, "Name taken in the warehouse", "%s exists, and Chronoform did not make it. Rename or drop "+
				"it, or give the view another name, as in tables = { other_name = %s }.%s",
				relation, m.block.Views[name], ifInterrupted(m.state))
		}
		if table := m.block.Views[name]; m.tables[table] == nil && !m.request.Offline {
			m.refuse(at, "Unknown table", "No block declares %s, and no source has discovered it.", table)
		}
	}
	return len(m.diags) == before
}

func stateSchemaOf(prefix string) string { return state.Layout{Prefix: prefix}.Schemas()[0] }
