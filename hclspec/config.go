// Package hclspec reads a project's HCL files into a Config. It reports every problem that it
// can find at once, each with its place and its remedy.
//
// Each type of block has a file of its own. Of this module, the package imports only sqlast and the packages below it.
package hclspec

import (
	"path/filepath"
	"slices"
)

// Config is a project. After errors it is partial: blocks that had any are marked Invalid.
type Config struct {
	Dir       string
	Settings  Settings
	Warehouse Warehouse
	Sources   []*Source
	Staging   []*Staging
	Serving   []*Serving
	Checks    []*Check
	Moved     []*Moved
	Removed   []*Removed
	Notify    []*Notify
	Marts     []*Mart
	// Tests is empty unless Options has ForTests or Offline.
	Tests []*Test
	// Files holds the text of the project's files and of its queries, by name. For snippets in diagnostics, use Masked.
	Files map[string][]byte
	// Invalid means that an error prevents opening the warehouse or any source.
	Invalid bool
	// secrets holds the texts that Redact and Masked hide, the longest first.
	secrets []string
	parser  SQLParser
	// groups holds the tables of each module, of each of its instances, and of each table with for_each.
	groups map[Pattern][]Address
}

// Source returns the source block with the name, or nil.
func (c *Config) Source(name string) *Source {
	if i := slices.IndexFunc(c.Sources, func(s *Source) bool { return s.Name == name }); i >= 0 {
		return c.Sources[i]
	}
	return nil
}

// Discovers reports whether there may be more staging tables than blocks.
func (c *Config) Discovers() bool {
	return slices.ContainsFunc(c.Sources, func(s *Source) bool { return s.Discover != nil })
}

// With returns the project with more staging tables.
func (c *Config) With(tables ...*Staging) *Config {
	wider := *c
	wider.Staging = slices.Concat(c.Staging, tables)
	return &wider
}

// Blank returns a project with the same settings and secrets, and no other block.
func (c *Config) Blank() *Config {
	return &Config{Dir: c.Dir, Settings: c.Settings, Files: c.Files, secrets: c.secrets, parser: c.parser}
}

// Removes reports whether the table has a removed block.
func (c *Config) Removes(address Address) bool {
	return slices.ContainsFunc(c.Removed, func(r *Removed) bool { return r.From.Address == address })
}

// Declines reports whether a removed block keeps a table from being discovered, or did when the sources were pinned.
func (c *Config) Declines(address Address) bool {
	return slices.ContainsFunc(c.Sources, func(s *Source) bool {
		return s.Discover != nil && slices.Contains(s.Discover.Declined, address)
	})
}

// Path resolves a path that is relative to the project.
func (c *Config) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}
