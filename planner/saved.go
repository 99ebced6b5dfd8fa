package planner

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// Fingerprints returns a hash of each applied definition. Runs that only move data leave them as they are.
func Fingerprints(st *state.State) map[hclspec.Address]string {
	prints := map[hclspec.Address]string{}
	for address, definition := range st.Definitions {
		definition.Text = hclspec.Unformatted(definition.Text)
		encoded, _ := json.Marshal(definition) // Plain data cannot fail.
		prints[address] = fmt.Sprintf("%.16x", sha256.Sum256(encoded))
	}
	for address, mart := range st.Marts {
		encoded, _ := json.Marshal(mart.Definition) // Plain data cannot fail.
		prints[address] = fmt.Sprintf("%.16x", sha256.Sum256(encoded))
	}
	return prints
}

// Redefined lists the tables and sources whose fingerprints differ.
func Redefined(then, now map[hclspec.Address]string) []hclspec.Address {
	both := distinct(slices.AppendSeq(slices.Collect(maps.Keys(then)), maps.Keys(now)))
	return slices.DeleteFunc(both, func(a hclspec.Address) bool { return then[a] == now[a] })
}

// Exceeds tells what a plan would do, besides moving data, that an approved one for the same definitions has not said.
func (p *Plan) Exceeds(approved *Plan) (excess []string) {
	approvedStatements := map[hclspec.Address][]string{}
	for _, capture := range approved.Sources {
		approvedStatements[capture.Address] = capture.Statements
	}
	for _, capture := range p.Sources {
		for _, statement := range capture.Statements {
			if !approved.Request.Offline && !slices.Contains(approvedStatements[capture.Address], statement) {
				excess = append(excess,
					fmt.Sprintf("%s would be changed at its server: %s", capture.Address, statement))
			}
		}
	}
	said := map[hclspec.Address]*Change{}
	for _, c := range approved.Tables {
		said[c.Address] = c
	}
	for _, c := range p.Tables {
		// A plan without its sources could not know what they would discover.
		if said[c.Address] == nil && c.Action == Create && approved.Request.Offline {
			continue
		}
		if how := c.exceeds(cmp.Or(said[c.Address], &Change{Action: None})); how != "" {
			excess = append(excess, c.Address.String()+" "+how)
		}
	}
	return append(excess, p.martsExceed(approved)...)
}

func (c *Change) exceeds(approved *Change) string {
	canCompare := c.Table != nil && approved.Table != nil && c.Redefines()
	switch {
	case c.Blocked && approved.Redefines():
		return "cannot be changed, since " + c.Reason
	case canCompare && !slices.EqualFunc(c.Table.Columns, approved.Table.Columns, sameType):
		changes := diffSettings(typeSettings(approved.Table.Columns), typeSettings(c.Table.Columns))
		return "has other columns at its source now: " + describeColumnEdits(changes)
	case c.Action.Builds() && !approved.Action.Builds(), c.Action == Destroy && approved.Action != Destroy:
		return fmt.Sprintf("would get a %s: %s", c.Action, c.Reason)
	case c.Redefines() && !approved.Redefines(), canCompare && !slices.Equal(c.Definition, approved.Definition):
		return "would get another definition: " + c.Reason
	case c.Loss != "" && approved.Loss == "":
		return "would lose history: " + c.Loss
	case c.Restates && !approved.Restates && !approved.Action.Builds():
		return "has late changes, which would restate complete history"
	}
	return ""
}

func sameType(a, b expr.Column) bool { return a.Name == b.Name && a.Type == b.Type }

func describeColumnEdits(edits []Edit) string {
	switch {
	case len(edits) == 0:
		return "their order has changed"
	case edits[0].Old == "":
		return edits[0].Name + " is new"
	case edits[0].New == "":
		return edits[0].Name + " is gone"
	}
	return fmt.Sprintf("%s is %s, not %s", edits[0].Name, edits[0].New, edits[0].Old)
}
