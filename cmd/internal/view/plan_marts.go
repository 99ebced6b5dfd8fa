package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/state"
)

// mart tells what becomes of a mart, if anything. Who gains or loses access comes before the views, which may be many.
func (s stream) mart(p Plan, c *planner.MartChange) string {
	if !c.HasWork() {
		return ""
	}
	text := fmt.Sprintf("%s %s will be %s", s.mark(c.Action), s.bold.Render(c.Address.String()), participle(c.Action))
	if c.Action != planner.Create {
		text += ": " + escape(c.Reason)
	}
	text += "\n" + s.edits(c.Edits)
	for _, r := range rightsOf(c.Grants) {
		text += field(s.good, "grant", r.describe("to", c.Schema)...)
	}
	for _, r := range rightsOf(c.Revokes) {
		text += field(s.bad, "revoke", r.describe("from", c.Schema)...)
	}
	for _, note := range c.Notes {
		text += field(s.faint, "note", note)
	}
	for _, v := range c.Views {
		line := fmt.Sprintf("view %s.%s of %s", c.Schema, v.Name, v.Table)
		if v.Reason != "" {
			line += ": " + v.Reason
		}
		sign := map[planner.Action]string{
			planner.Create:  s.good.Render("+"),
			planner.Alter:   s.changed.Render("~"),
			planner.Destroy: s.bad.Render("-"),
		}[v.Action]
		text += "      " + sign + " " + escape(line) + "\n"
	}
	for _, statement := range p.SQL[c.Address] {
		text += "\n" + paragraph(statement, "        ") + ";\n"
	}
	return text + "\n"
}

// rights holds what one role gains or loses. It is also their form in JSON.
type rights struct {
	Role string `json:"role"`
	// Usage is that of the mart's schema, and Select lists views.
	Usage  bool     `json:"usage"`
	Select []string `json:"select"`
}

// rightsOf groups grants that are in the order of their roles.
func rightsOf(grants []state.Grant) []rights {
	all := []rights{}
	for _, grant := range grants {
		if len(all) == 0 || all[len(all)-1].Role != grant.Role {
			all = append(all, rights{Role: grant.Role, Select: []string{}})
		}
		if r := &all[len(all)-1]; grant.View == "" {
			r.Usage = true
		} else {
			r.Select = append(r.Select, grant.View)
		}
	}
	return all
}

func (r rights) describe(preposition, schema string) []string {
	items := slices.Clone(r.Select)
	if len(items) > 0 {
		items[0] = "SELECT on " + items[0]
	}
	if r.Usage {
		items = slices.Insert(items, 0, "USAGE on "+schema)
	}
	items[0] = preposition + " " + expr.Quote(r.Role) + ": " + items[0]
	return items
}

// martSummary is the sentence that counts the actions on marts. It is empty if there is none.
func (p Plan) martSummary() string {
	counts := map[planner.Action]int{}
	var granted, revoked []string
	for _, c := range p.Marts {
		counts[c.Action]++
		for _, r := range rightsOf(c.Grants) {
			granted = append(granted, r.Role)
		}
		for _, r := range rightsOf(c.Revokes) {
			revoked = append(revoked, r.Role)
		}
	}
	var parts []string
	for _, verb := range verbs {
		if n := counts[verb.action]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", n, verb.action))
		}
	}
	if parts == nil {
		return ""
	}
	count := func(roles []string) string {
		return diag.Count(len(slices.Compact(slices.Sorted(slices.Values(roles)))), "role")
	}
	if granted != nil {
		parts = append(parts, "grants to "+count(granted))
	}
	if revoked != nil {
		parts = append(parts, "revokes from "+count(revoked))
	}
	return " Marts: " + strings.Join(parts, ", ") + "."
}

func martChanges(p Plan) section {
	const longest = 4000
	var items []string
	for _, c := range p.Marts {
		if text := plain.mart(p, c); text != "" {
			items = append(items, clip(text, longest))
		}
	}
	return codeBlock(items, "changes of marts")
}

type jsonMart struct {
	Address hclspec.Address      `json:"address"`
	Action  planner.Action       `json:"action"`
	Reason  string               `json:"reason"`
	Schema  string               `json:"schema"`
	Views   []planner.ViewChange `json:"views"`
	Grants  []rights             `json:"grants"`
	Revokes []rights             `json:"revokes"`
	Edits   []jsonEdit           `json:"edits,omitempty"`
	Notes   []string             `json:"notes,omitempty"`
	SQL     []string             `json:"sql,omitempty"`
}

func martsJSON(p Plan) (marts []jsonMart) {
	for _, c := range p.Marts {
		marts = append(marts, jsonMart{
			Address: c.Address,
			Action:  c.Action,
			Reason:  c.Reason,
			Schema:  c.Schema,
			Views:   orEmpty(c.Views),
			Grants:  rightsOf(c.Grants),
			Revokes: rightsOf(c.Revokes),
			Edits:   editsJSON(c.Edits),
			Notes:   c.Notes,
			SQL:     p.SQL[c.Address],
		})
	}
	return marts
}
