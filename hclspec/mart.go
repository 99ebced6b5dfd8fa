package hclspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// LayerMart holds the marts, which are no tables: only -target can name one.
const LayerMart Layer = "mart"

// Mart is a mart block: a schema of views for one audience.
type Mart struct {
	Block
	MartDefinition
	// ReadersRange is where the readers are written, and ViewRanges where each view's table is.
	ReadersRange hcl.Range
	ViewRanges   map[string]hcl.Range
}

// MartDefinition is what a mart declares, as plain data.
type MartDefinition struct {
	// Views holds the table of each view, by the view's name.
	Views map[string]Address `json:"views"`
	// Readers holds the roles as they are written, sorted and without repeats.
	Readers []string `json:"readers,omitempty"`
	// History shows all versions, and not only the open rows.
	History bool `json:"history,omitempty"`
	// Timezone is empty unless times are shown as the clocks of that zone read them.
	Timezone string `json:"timezone,omitempty"`
	// Consistent shows all tables as of their least complete_through.
	Consistent bool `json:"consistent,omitempty"`
}

// Address returns the mart's address.
func (m *Mart) Address() Address { return Address{LayerMart, m.Name} }

// ViewNames lists the views in order.
func (m MartDefinition) ViewNames() []string { return slices.Sorted(maps.Keys(m.Views)) }

// Tables lists the tables of the views, each once and in order.
func (m MartDefinition) Tables() []Address {
	return slices.Compact(slices.SortedFunc(maps.Values(m.Views), Address.Compare))
}

// Mart returns the mart with the address, or nil.
func (c *Config) Mart(address Address) *Mart {
	if i := slices.IndexFunc(c.Marts, func(m *Mart) bool { return m.Address() == address }); i >= 0 {
		return c.Marts[i]
	}
	return nil
}

func (m *Mart) inputs() (inputs []Input) {
	for _, name := range m.ViewNames() {
		inputs = append(inputs, Input{Reference: Reference{Address: m.Views[name], Range: m.ViewRanges[name]}})
	}
	return inputs
}

func (d *decoder) decodeMart(block *hcl.Block) {
	b := d.readBody(block, []string{"tables!", "readers", "history", "timezone", "consistent"})
	m := &Mart{
		MartDefinition: MartDefinition{
			Views:      map[string]Address{},
			Readers:    b.readers(),
			History:    b.flag("history"),
			Timezone:   b.timezone("timezone"),
			Consistent: b.flag("consistent"),
		},
		ReadersRange: b.rangeOf("readers"),
		ViewRanges:   map[string]hcl.Range{},
	}
	if b.has("tables") {
		b.decodeViews(m, b.attrs["tables"].Expr)
	}
	if len(m.Views) == 0 && !b.failed() {
		b.errorf(b.rangeOf("tables"), "Empty mart", "List at least one table, or delete the block.")
	}
	m.Block = b.finish()
	if first := d.config.Mart(m.Address()); first != nil && !isStandIn(m.Name) {
		d.errorf(block.DefRange, "Duplicate mart", "A mart called %q is already declared at %s. Rename one%s.",
			m.Name, first.place(), prefixHint(&first.Block, &m.Block))
		return
	}
	d.config.Marts = append(d.config.Marts, m)
}

func (b body) readers() []string {
	readers, _ := b.textList("readers")
	if slices.Contains(readers, "") {
		b.errorf(b.rangeOf("readers"), "Empty value", "A reader is the name of a role, which cannot be empty.")
	}
	slices.Sort(readers)
	return slices.Compact(readers)
}

// decodeViews reads tables. In a list each view is called like its table, and in a map by its key.
func (b body) decodeViews(m *Mart, e hcl.Expression) {
	if object, isObject := e.(*hclsyntax.ObjectConsExpr); isObject {
		for _, item := range object.Items {
			b.addView(m, b.viewName(item.KeyExpr), b.referenceIn(item.ValueExpr, "each table", tableLayers...))
		}
		return
	}
	if _, isList := e.(*hclsyntax.TupleConsExpr); !isList {
		value := b.evaluateReference(e)
		if !value.IsKnown() {
			b.failures++ // The block cannot be checked, though there may be no error.
			return
		}
		if isMapOfViews(e, value) {
			for key, table := range value.Elements() {
				name := b.identifier(key.AsString(), e.Range())
				b.addView(m, name, b.inputOf(table, e.Range(), "each table", tableLayers...).Reference)
			}
			return
		}
	}
	references, ok := b.referencesIn(e, tableLayers...)
	if !ok {
		b.errorf(e.Range(), "Wrong type",
			"tables must be a list, such as [serving.paid], or a map, such as { payments = serving.paid }.")
	}
	for _, table := range references {
		b.addView(m, table.Address.Name, table)
	}
}

var tableLayers = []Layer{LayerStaging, LayerServing}

// isMapOfViews tells a map that a user has made from a table with for_each, whose keys are no names of views.
func isMapOfViews(e hcl.Expression, value cty.Value) bool {
	if value.IsNull() || !value.Type().IsObjectType() && !value.Type().IsMapType() {
		return false
	}
	if _, isLoop := e.(*hclsyntax.ForExpr); isLoop {
		return true
	}
	families := map[string]bool{}
	for key, element := range value.Elements() {
		v := addressValueIn(element)
		if v == nil || v.module != nil || !strings.HasSuffix(v.written.Name, keyed(v.alias, key.AsString())) {
			return true
		}
		families[v.alias] = true
	}
	return len(families) > 1
}

// viewName reads a key of tables. It is empty if that is wrong or not known.
func (b body) viewName(key hcl.Expression) string {
	if word := hcl.ExprAsKeyword(key); word != "" {
		return b.identifier(word, key.Range())
	}
	value := b.evaluateReference(key)
	switch {
	case !value.IsKnown():
		b.failures++ // The block cannot be checked, though there may be no error.
	case value.IsNull() || value.Type() != cty.String:
		b.errorf(key.Range(), "Invalid name", "A key of tables is the name of a view, as in { paid = serving.paid }.")
	default:
		return b.identifier(value.AsString(), key.Range())
	}
	return ""
}

func (b body) addView(m *Mart, name string, table Reference) {
	if name == "" || table.Address == (Address{}) {
		return
	}
	if _, isTaken := m.Views[name]; isTaken && !isStandIn(name) {
		b.errorf(table.Range, "Duplicate view",
			"The mart already has a view called %q; names match without regard to case. Remove one.", name)
	}
	m.Views[name] = table.Address
	m.ViewRanges[name] = table.Range
}
