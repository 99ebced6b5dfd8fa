package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/planner/timeline"
	"github.com/chronoform/chronoform/state"
)

// MartAddresses lists the marts that have a block or a record.
func MartAddresses(config *hclspec.Config, st *state.State) []hclspec.Address {
	addresses := st.MartAddresses()
	for _, m := range config.Marts {
		addresses = append(addresses, m.Address())
	}
	return distinct(addresses)
}

// withMartTables adds the tables of the marts among some targets.
func (p *planning) withMartTables(targets []hclspec.Address) []hclspec.Address {
	all := slices.Clone(targets)
	for _, target := range targets {
		if m := p.config.Mart(target); m != nil {
			all = append(all, m.Tables()...)
		}
	}
	return all
}

// addMarts plans the marts, after the tables. A table that goes waits for the marts that have shown it.
func (p *planning) addMarts(plan *Plan, catalog *state.MartCatalog) {
	changes := map[hclspec.Address]*Change{}
	for _, c := range plan.Tables {
		changes[c.Address] = c
	}
	layout := state.Layout{Dialect: p.state.Dialect(), Prefix: p.layout.Prefix}
	for _, address := range MartAddresses(p.config, p.state) {
		m := &martPlanning{
			planning: p,
			sql:      timeline.Generator{Layout: layout},
			catalog:  catalog,
			changes:  changes,
			block:    p.config.Mart(address),
			record:   p.state.Marts[address],
			change:   &MartChange{Address: address, Action: None, Schema: layout.MartSchema(address)},
		}
		isTargeted := len(p.request.Targets) == 0 || slices.Contains(p.request.Targets, address)
		for _, table := range m.record.Definition.Tables() {
			if c := changes[table]; c != nil && p.tables[table] == nil {
				c.After = append(c.After, address)
				if !isTargeted {
					p.errorf(hcl.Range{}, "Mart outside -target",
						"%s goes, and %s still shows it. Add -target %s.", table, address, address)
				}
			}
		}
		if isTargeted && (m.block == nil || !m.block.Invalid) {
			m.plan()
			plan.Marts = append(plan.Marts, m.change)
		}
	}
}

// martPlanning is the plan of one mart under way.
type martPlanning struct {
	*planning
	sql     timeline.Generator
	catalog *state.MartCatalog
	changes map[hclspec.Address]*Change
	// block is nil for a mart that goes, and record is zero for a new one.
	block  *hclspec.Mart
	record state.Mart
	change *MartChange
}

func (m *martPlanning) plan() {
	c := m.change
	var wanted hclspec.MartDefinition
	if m.block != nil {
		wanted = m.block.MartDefinition
		c.Definition = &wanted
		if !m.checkNames() {
			c.Reason = "its names are taken"
			return
		}
	}
	for _, table := range distinct(slices.Concat(wanted.Tables(), m.record.Definition.Tables())) {
		if m.tables[table] != nil {
			c.After = append(c.After, table)
		}
	}
	m.planViews(wanted)
	m.planGrants(wanted)
	if m.block == nil {
		c.Action = Destroy
		c.Reason = "its block is gone"
		if m.request.Destroy {
			c.Reason = "the whole project is destroyed"
		}
		return
	}

	c.Edits = diffSettings(martSettings(m.record.Definition), martSettings(wanted))
	c.Action = Alter
	switch {
	case m.record.MadeIn == "":
		c.Action = Create
		c.Reason = "new mart"
		c.Edits = diffSettings(nil, martSettings(wanted))
	case len(c.Edits) > 0 || !maps.Equal(m.record.Definition.Views, wanted.Views):
		c.Reason = "its block has changed"
	case len(c.Views) > 0:
		c.Reason = "its views are out of date"
	case len(c.Grants)+len(c.Revokes) > 0:
		c.Reason = "its grants are out of date"
	default:
		c.Action = None
		c.Reason = "up to date"
	}
}

func martSettings(m hclspec.MartDefinition) settings {
	var readers []string
	for _, reader := range m.Readers {
		readers = append(readers, quoted(reader))
	}
	var s settings
	s.setPassive("readers", list(readers))
	s.setPassive("history", flag(m.History))
	s.setPassive("timezone", quoted(m.Timezone))
	s.setPassive("consistent", flag(m.Consistent))
	return s
}

// refuse reports an error of the mart. It does not stop a scheduled run, whose tables do not need the mart.
func (m *martPlanning) refuse(at hcl.Range, summary, detail string, args ...any) {
	problem := diag.Errorf(at, summary, detail, args...)
	if m.request.DataOnly {
		problem.Severity = hcl.DiagWarning
	}
	diag.Blame(hcl.Diagnostics{problem}, m.block.Instance)
	m.diags = append(m.diags, problem)
}

func (m *martPlanning) planViews(wanted hclspec.MartDefinition) {
	c := m.change
	for _, name := range wanted.ViewNames() {
		if v := m.planView(wanted, name); v.Action != None {
			c.Views = append(c.Views, v)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.record.Views)) {
		_, stays := wanted.Views[name]
		if _, exists := m.catalog.Views[m.sql.MartView(c.Address, name)]; exists && !stays {
			c.Views = append(c.Views, ViewChange{Name: name, Table: m.record.Definition.Views[name], Action: Destroy})
		}
	}
}

func (m *martPlanning) planView(wanted hclspec.MartDefinition, name string) ViewChange {
	address := m.change.Address
	v := ViewChange{Name: name, Table: wanted.Views[name], Action: Alter}
	made, isMade := m.record.Views[name]
	stored, exists := m.catalog.Views[m.sql.MartView(address, name)]
	was := m.record.Definition
	columns, areKnown := m.columnsOf(v.Table)
	view := timeline.MartView{Mart: address, Definition: wanted, Name: name, Columns: columns}
	switch {
	case !isMade:
		v.Action = Create
	case !exists:
		v.Action = Create
		v.Reason = "it is missing from the warehouse"
	case was.Views[name] != v.Table:
		v.Reason = "it showed " + was.Views[name].String()
	case was.History != wanted.History || was.Timezone != wanted.Timezone || was.Consistent != wanted.Consistent:
	case !areKnown:
		v.Reason = "its table's columns are " + strings.Trim(KnownAfterApply, "()")
	case m.sql.Fingerprint(view) != made.Wanted:
		v.Reason = "it follows a change of the mart's tables"
	case stored != made.Stored && stored != "":
		v.Reason = "it was changed by hand"
	default:
		v.Action = None
	}
	return v
}

// columnsOf returns those that a table has after the apply.
func (m *martPlanning) columnsOf(table hclspec.Address) (columns []expr.Column, known bool) {
	c := m.changes[table]
	switch {
	case c != nil && c.Table != nil:
		return c.Table.Columns, true
	case c != nil && c.Unknown:
		return nil, false
	}
	return m.state.Tables[table].Columns, true
}

func (m *martPlanning) planGrants(wanted hclspec.MartDefinition) {
	c := m.change
	if !dialect.HasRoles(m.sql.Dialect) {
		if len(wanted.Readers) > 0 {
			c.Notes = append(c.Notes, "DuckDB has no roles, so readers has no effect here: "+
				"whoever can open the file can read all of it.")
		}
		return
	}
	roles := m.roles(wanted.Readers)
	for _, role := range roles {
		for _, view := range append([]string{""}, wanted.ViewNames()...) {
			if g := (state.Grant{Role: role, View: view}); !m.catalog.Holds(m.sql.Layout, c.Address, g) {
				c.Grants = append(c.Grants, g)
			}
		}
	}
	var leaving []string
	for _, reader := range m.record.Definition.Readers {
		if role := m.role(reader); role != "" && !slices.Contains(roles, role) {
			leaving = append(leaving, role)
		}
	}
	for _, g := range m.record.Grants {
		if !slices.Contains(roles, g.Role) && m.catalog.Holds(m.sql.Layout, c.Address, g) {
			c.Revokes = append(c.Revokes, g)
		}
	}
	for _, role := range leaving {
		kept := slices.DeleteFunc(wanted.ViewNames(), func(view string) bool {
			g := state.Grant{Role: role, View: view}
			grantors := m.catalog.Grantors(m.sql.Layout, c.Address, g)
			return grantors == 0 || grantors == 1 && slices.Contains(c.Revokes, g)
		})
		if len(kept) > 0 {
			c.Notes = append(c.Notes, fmt.Sprintf("%q keeps SELECT on %s, which Chronoform did not grant.",
				role, strings.Join(kept, ", ")))
		}
	}
}

// roles returns the readers as the warehouse stores them, and reports those that it lacks.
func (m *martPlanning) roles(readers []string) (roles []string) {
	for _, reader := range readers {
		if role := m.role(reader); role != "" {
			roles = append(roles, role)
			continue
		}
		m.refuse(cmp.Or(m.block.ReadersRange, m.block.DeclRange), "Unknown role",
			"The warehouse has no role %q. Create it, or take it out of the readers of %s.%s",
			reader, m.change.Address, diag.Suggest(m.unquoted(reader), m.catalog.Roles))
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// role finds a name as it is written, or else as the warehouse would read it without quotes. It is empty for none.
func (m *martPlanning) role(reader string) string {
	for _, name := range []string{reader, m.unquoted(reader)} {
		if slices.Contains(m.catalog.Roles, name) {
			return name
		}
	}
	return ""
}

func (m *martPlanning) unquoted(name string) string {
	if dialect.WarehouseOf(m.sql.Dialect) == hclspec.Snowflake {
		return strings.ToUpper(name)
	}
	return strings.ToLower(name)
}
