package state

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
)

// Mart is the record of a mart: what was applied, and what Chronoform has made for it and may take away again.
type Mart struct {
	Definition hclspec.MartDefinition `json:"definition"`
	// MadeIn is the id of the state in whose warehouse the rest was made. A restored copy has none of that.
	MadeIn string `json:"made_in"`
	// OwnsSchema means that the schema did not exist before.
	OwnsSchema bool                `json:"owns_schema,omitempty"`
	Views      map[string]MartView `json:"views,omitempty"`
	// Grants leaves out those that the roles had already.
	Grants []Grant `json:"grants,omitempty"`
}

// MartView is the record of a mart's view.
type MartView struct {
	// Wanted is a hash of the query and the columns that it was given.
	Wanted string `json:"wanted"`
	// Stored is a hash of its definition as the warehouse then told it, in the warehouse's own words.
	Stored string `json:"stored"`
}

// Grant is a role's right to read one view of a mart. Without a view it is the right to use the mart's schema.
type Grant struct {
	// Role is as the warehouse stores it.
	Role string `json:"role"`
	View string `json:"view,omitempty"`
}

// Compare orders grants by role, each role's schema before its views.
func (g Grant) Compare(other Grant) int {
	return cmp.Or(cmp.Compare(g.Role, other.Role), cmp.Compare(g.View, other.View))
}

// MartCatalog is what the warehouse has where marts are, or are to be.
type MartCatalog struct {
	// Schemas lists all that exist, in lower case.
	Schemas []string
	// Roles lists all roles. It is empty on DuckDB, and if no mart has readers.
	Roles     []string
	Relations Catalog
	// Views holds a hash of each view's definition, which is empty if this role may not see that.
	Views map[Relation]string
	// Readers holds the roles that may read each view. Under an empty name are those that may use the schema. A role
	// is there once for each grantor.
	Readers map[Relation][]string
}

// MartSchema is the schema of a mart's views.
func (l Layout) MartSchema(mart hclspec.Address) string { return l.Prefix + mart.Name }

// MartView is a view of a mart, as a catalog names it.
func (l Layout) MartView(mart hclspec.Address, name string) Relation {
	return Relation{l.MartSchema(mart), l.Dialect.Fit(name)}
}

// Holds reports whether a role has a right on a mart, whoever has granted it.
func (c *MartCatalog) Holds(l Layout, mart hclspec.Address, g Grant) bool {
	return slices.Contains(c.Readers[l.MartView(mart, g.View)], g.Role)
}

// Grantors counts those who have granted a right on a mart.
func (c *MartCatalog) Grantors(l Layout, mart hclspec.Address, g Grant) (n int) {
	for _, role := range c.Readers[l.MartView(mart, g.View)] {
		if role == g.Role {
			n++
		}
	}
	return n
}

// MartAddresses lists the marts that have a record, in order.
func (s *State) MartAddresses() []hclspec.Address {
	return slices.SortedFunc(maps.Keys(s.Marts), hclspec.Address.Compare)
}

// MartViewsOf lists the existing views that marts have of a table.
func (s *State) MartViewsOf(l Layout, table hclspec.Address) (views []Relation) {
	for _, address := range s.MartAddresses() {
		for _, name := range s.MadeViews(l, address) {
			if s.Marts[address].Definition.Views[name] == table {
				views = append(views, l.MartView(address, name))
			}
		}
	}
	return views
}

// MadeViews names the views that Chronoform has made for a mart, and that still exist.
func (s *State) MadeViews(l Layout, mart hclspec.Address) []string {
	names := slices.Sorted(maps.Keys(s.Marts[mart].Views))
	return slices.DeleteFunc(names, func(name string) bool { return !s.Has(l.MartView(mart, name)) })
}

// SaveMart replaces a mart's record. Nil deletes it.
func (s Store) SaveMart(ctx context.Context, address hclspec.Address, mart *Mart) error {
	return s.SaveDefinition(ctx, address, Definition{Mart: mart})
}

// separateMarts takes the marts out of the definitions, among which they are stored.
func (s *State) separateMarts() {
	for address, definition := range s.Definitions {
		if definition.Mart == nil {
			continue
		}
		delete(s.Definitions, address)
		s.Marts[address] = *definition.Mart
		if definition.Mart.MadeIn != s.ID {
			s.Marts[address] = Mart{Definition: definition.Mart.Definition}
		}
	}
}

func (m Mart) moved(move Move) Mart {
	m.Definition.Views = maps.Clone(m.Definition.Views)
	for name, table := range m.Definition.Views {
		if table == move.From {
			m.Definition.Views[name] = move.To
		}
	}
	return m
}
