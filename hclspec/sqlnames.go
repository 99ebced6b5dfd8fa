package hclspec

import (
	"strings"

	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
	"github.com/chronoform/chronoform/internal/sqlast"
)

// visitTables calls visit for each table that a query names, other than a CTE. The path is in lower case.
func (q *Query) visitTables(visit func(t *sqlast.Table, path []string)) {
	sqlast.Visitor{Table: func(t *sqlast.Table, cte *sqlast.CTE) {
		if t.Type == sqlast.NamedTable && cte == nil {
			visit(t, strings.Split(ColumnName(verbatim.Normalize(strings.Join(t.Name.Path, "\x00"))), "\x00"))
		}
	}}.Walk(q.Syntax)
}

// resolveModuleNames notes the tables that a query in a module calls by other names than the project does.
func (b body) resolveModuleNames(q *Query) {
	before := b.failures
	meanings := map[string]Address{}
	q.visitTables(func(t *sqlast.Table, path []string) {
		name := path[len(path)-1]
		address := b.moduleTable(path)
		if earlier, isUsed := meanings[name]; isUsed && earlier != address {
			b.errorf(q.Range(t.Span), "Table name used twice",
				"This query calls two tables %q. Pass one of them in a variable with another name.", name)
		}
		meanings[name] = address
		if address != (Address{}) {
			q.moved[name] = address
		}
	})
	if b.failures > before {
		q.Syntax = nil
	}
}

// moduleTable resolves a name in a query to a variable's table, or else to one of the module's own. The address is zero
// if the name means what it does outside the module.
func (b body) moduleTable(path []string) Address {
	name := path[len(path)-1]
	var address Address
	switch layer := Layer(path[0]); {
	case len(path) == 1:
		var isVariable bool
		if address, isVariable = b.tableInVariable(name); !isVariable {
			address, _ = b.ownTable(b.current.module, name, LayerServing, LayerStaging)
		}
	case len(path) == 2 && isTableLayer(layer):
		address, _ = b.ownTable(b.current.module, name, layer)
	}
	if address.Name == name {
		return Address{}
	}
	return address
}

// tableInVariable returns the table in the variable that has the name in any case.
func (b body) tableInVariable(name string) (Address, bool) {
	for declared, v := range b.constants.variables {
		if !strings.EqualFold(declared, name) {
			continue
		}
		value := b.constants.variableValue(declared, v.declRange)
		if !value.IsKnown() {
			b.failures++ // The block cannot be checked, though there may be no error.
			return Address{}, true
		}
		table := addressValueIn(value)
		if table != nil && isTableLayer(table.written.Layer) {
			return b.resolve(table.module, table.written), true
		}
	}
	return Address{}, false
}
