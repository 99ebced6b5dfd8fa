package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/expr"
)

// Branch is an input of a union. Values holds its expression for each of the union's columns.
type Branch struct {
	Input
	Values []*expr.Node `json:"values"`
}

// branches returns the rows of all inputs.
func (b *builder) branches() string {
	selects := each(b.table.Branches, func(i int, branch Branch) string {
		key, _ := b.table.ScopeOf(i)
		return fmt.Sprintf("SELECT * FROM %s r", b.read(branch.Input, b.outputs(b.compile(branch.Values...)), nil, b.scoped(key)))
	})
	return b.with("branches", "%s", strings.Join(selects, "\nUNION ALL "))
}

// pick returns those of the values, one for each column, that belong to the named columns.
func (t *Table) pick(values []*expr.Node, names []string) (picked []*expr.Node) {
	for _, name := range names {
		picked = append(picked, values[slices.Index(t.Names(), name)])
	}
	return picked
}
