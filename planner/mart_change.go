package planner

import (
	"fmt"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/state"
)

// MartChange is the plan for one mart. Its action is None, Create, Alter or Destroy.
type MartChange struct {
	Address hclspec.Address `json:"address"`
	Action  Action          `json:"action"`
	Reason  string          `json:"reason"`
	// Schema has the schema_prefix.
	Schema string `json:"schema"`
	// Definition is nil for a mart that is destroyed.
	Definition *hclspec.MartDefinition `json:"definition,omitempty"`
	Edits      []Edit                  `json:"edits,omitempty"`
	// Views lists those that are created, altered or destroyed.
	Views []ViewChange `json:"views,omitempty"`
	// Grants is all that the apply may grant. It passes over what a role turns out to have, as by default privileges.
	Grants  []state.Grant `json:"grants,omitempty"`
	Revokes []state.Grant `json:"revokes,omitempty"`
	Notes   []string      `json:"notes,omitempty"`
	// After lists the tables that it shows, or has shown so far, and that stay.
	After []hclspec.Address `json:"after,omitempty"`
}

// ViewChange is the plan for one view of a mart.
type ViewChange struct {
	Name   string          `json:"name"`
	Table  hclspec.Address `json:"table"`
	Action Action          `json:"action"`
	// Reason is empty if the mart's block tells it.
	Reason string `json:"reason,omitempty"`
}

// HasWork reports whether an apply would change the mart.
func (c *MartChange) HasWork() bool { return c.Action != None }

// martsExceed is Exceeds for marts. A view that is only defined anew shows what was approved, and so needs no mention.
func (p *Plan) martsExceed(approved *Plan) (excess []string) {
	for _, c := range p.Marts {
		said := &MartChange{}
		if i := slices.IndexFunc(approved.Marts, func(m *MartChange) bool { return m.Address == c.Address }); i >= 0 {
			said = approved.Marts[i]
		}
		for _, v := range c.Views {
			isSaid := func(w ViewChange) bool { return w.Name == v.Name && w.Action == v.Action }
			if v.Action != Alter && !slices.ContainsFunc(said.Views, isSaid) {
				excess = append(excess, fmt.Sprintf("%s would %s the view %s", c.Address, v.Action, v.Name))
			}
		}
		for _, g := range c.Grants {
			if !slices.Contains(said.Grants, g) {
				excess = append(excess, fmt.Sprintf("%s would grant %s to %q", c.Address, c.privilege(g), g.Role))
			}
		}
		for _, g := range c.Revokes {
			if !slices.Contains(said.Revokes, g) {
				excess = append(excess, fmt.Sprintf("%s would revoke %s from %q", c.Address, c.privilege(g), g.Role))
			}
		}
	}
	return excess
}

func (c *MartChange) privilege(g state.Grant) string {
	if g.View == "" {
		return "USAGE on " + c.Schema
	}
	return "SELECT on " + c.Schema + "." + g.View
}
