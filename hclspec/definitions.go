package hclspec

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// Definitions is what a project declares, as plain data. It leaves out where the warehouse and the
// sources are and whom to notify, and so every secret.
type Definitions struct {
	Granularity Granularity                  `json:"granularity"`
	Sources     map[Address]SourceDefinition `json:"sources"`
	// Tables holds each table's block and its checks, as HCL with the values of all constants.
	Tables map[Address]string `json:"tables"`
	// Lifecycle holds the moved and removed blocks, as HCL.
	Lifecycle string `json:"lifecycle,omitempty"`
	// CalendarTimezone is as in Settings.
	CalendarTimezone string `json:"calendar_timezone,omitempty"`
	// Marts is nil without any.
	Marts map[Address]MartDefinition `json:"marts,omitempty"`
}

// SourceDefinition is how a source is read.
type SourceDefinition struct {
	Type SourceType `json:"type"`
	// PathText is the expression of path. The values of its variables belong to the machine, and are left out.
	PathText string `json:"path,omitempty"`
	// Timezone is the IANA zone of the commit times that have no zone. It is empty if the server is to be asked.
	Timezone    string `json:"timezone,omitempty"`
	Publication string `json:"publication,omitempty"`
	// Slot is the name of the replication slot. If it is empty, the warehouse generates one.
	Slot     string    `json:"slot,omitempty"`
	Discover *Discover `json:"discover,omitempty"`
	// TimePrecision is "microsecond" if finer times are cut to that.
	TimePrecision string `json:"time_precision,omitempty"`
	// IgnoreSwitches is the user's promise that no partition is ever switched.
	IgnoreSwitches bool `json:"ignore_switches,omitempty"`
	// Failover means that the slot is to follow a failover to a standby.
	Failover bool `json:"failover,omitempty"`
}

// Definitions returns what the project declares. The project must have no error.
func (c *Config) Definitions() Definitions {
	d := Definitions{
		Granularity:      c.Settings.Granularity,
		CalendarTimezone: c.Settings.CalendarTimezone,
		Sources:          map[Address]SourceDefinition{},
		Tables:           map[Address]string{},
	}
	for _, s := range c.Sources {
		d.Sources[s.Address()] = s.SourceDefinition
	}
	for _, s := range c.Staging {
		if !s.Discovered {
			d.Tables[s.Address()] = s.frozen
		}
	}
	for _, s := range c.Serving {
		d.Tables[s.Address()] = s.frozen
	}
	for _, check := range c.Checks {
		d.Tables[check.Table.Address] += check.frozen
	}
	for _, m := range c.Marts {
		if d.Marts == nil {
			d.Marts = map[Address]MartDefinition{}
		}
		d.Marts[m.Address()] = m.MartDefinition
	}
	for _, m := range c.Moved {
		d.Lifecycle += m.frozen
	}
	for _, r := range c.Removed {
		d.Lifecycle += r.frozen
	}
	return d
}

// Pinned returns the project with other definitions in place of its own. The label takes the place of a file's name
// in diagnostics: with "applied", they speak of "applied serving.paid".
func (c *Config) Pinned(definitions Definitions, label string) (*Config, hcl.Diagnostics) {
	d := &decoder{pinned: true, config: &Config{
		Dir: c.Dir,
		Settings: Settings{
			Granularity:      definitions.Granularity,
			SchemaPrefix:     c.Settings.SchemaPrefix,
			CalendarTimezone: definitions.CalendarTimezone,
		},
		Warehouse: c.Warehouse,
		Notify:    c.Notify,
		Files:     maps.Clone(c.Files),
		secrets:   c.secrets,
		parser:    c.parser,
	}}
	for _, address := range slices.SortedFunc(maps.Keys(definitions.Sources), Address.Compare) {
		d.config.Sources = append(d.config.Sources, c.pinnedSource(address, definitions.Sources[address]))
	}
	var bodies []hcl.Body
	parse := func(name, text string) {
		d.config.Files[name] = []byte(text)
		body, diags := verbatim.ParseConfig([]byte(text), name)
		d.diags = append(d.diags, diags...)
		bodies = append(bodies, body)
	}
	for _, address := range slices.SortedFunc(maps.Keys(definitions.Tables), Address.Compare) {
		parse(label+" "+address.String(), definitions.Tables[address])
	}
	parse(label+" moved and removed blocks", definitions.Lifecycle)
	d.config.Invalid = d.diags.HasErrors()
	if !d.config.Invalid {
		d.decodeConstants(d.blocksByType(bodies))
		d.expand()
		d.decodeTables()
	}
	for _, address := range slices.SortedFunc(maps.Keys(definitions.Marts), Address.Compare) {
		mart := &Mart{Block: Block{Name: address.Name}, MartDefinition: definitions.Marts[address]}
		d.config.Marts = append(d.config.Marts, mart)
	}
	d.config.groups = c.groups // Frozen blocks do not tell their modules.
	return d.config, d.diags
}

// pinnedSource combines a definition, which tells how a source is read, with the project's block, which tells where
// the source is. If that block is missing or invalid, the source gets an error in Unset.
func (c *Config) pinnedSource(address Address, definition SourceDefinition) *Source {
	s := Source{Block: Block{Name: address.Name}}
	if declared := c.Source(address.Name); declared != nil && declared.Type == definition.Type {
		s = *declared
	} else {
		s.Unset = oneError(hcl.Range{}, "Source has no block",
			"The project has no source %q %q, which tells where it is. "+
				"Run this from a version of the project that has it.", definition.Type, address.Name)
	}
	pathWasEdited := s.PathText != definition.PathText && s.PathText != "" && definition.PathText != ""
	if s.Invalid {
		s.Invalid = false
		s.Unset = oneError(s.DeclRange, "Source has an error", "Correct its block, which tells where it is.")
	} else if pathWasEdited {
		s.pinPath(definition.PathText)
	}
	s.SourceDefinition = definition
	if s.Discover != nil {
		s.Discover = new(*s.Discover)
		s.Discover.DeclRange = s.DeclRange
		s.Discover.defaultSchema = s.defaultSchema()
	}
	return &s
}

// pinPath puts an earlier path in the place of an edited one. That is possible only if it needs no variable.
func (s *Source) pinPath(expression string) {
	path, ok := literalText(expression)
	if !ok {
		s.Unset = oneError(s.DeclRange, "Path was edited",
			"It was %s. Undo the edit; or plan it, and apply that.", expression)
		return
	}
	s.Path = path
	s.Unset = nil
}

// literalText evaluates an expression that gives text without any variable or function.
func literalText(expression string) (string, bool) {
	e, diags := hclsyntax.ParseExpression([]byte(expression), "", hcl.InitialPos)
	if diags.HasErrors() {
		return "", false
	}
	value, diags := e.Value(nil)
	if diags.HasErrors() || value.Type() != cty.String {
		return "", false
	}
	return value.AsString(), true
}

// Emptied returns the project without any table, and with removed blocks that destroy the given ones.
func (c *Config) Emptied(tables []Address) *Config {
	emptied := &Config{
		Dir:       c.Dir,
		Settings:  c.Settings,
		Warehouse: c.Warehouse,
		Notify:    c.Notify,
		Files:     c.Files,
		Invalid:   c.Invalid,
		secrets:   c.secrets,
		parser:    c.parser,
	}
	for _, declared := range c.Sources {
		s := *declared
		s.Discover = nil
		emptied.Sources = append(emptied.Sources, &s)
	}
	for _, address := range tables {
		emptied.Removed = append(emptied.Removed, &Removed{From: Reference{Address: address}, Destroy: true})
	}
	return emptied
}
