package planner

import (
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/text/unicode/norm"

	"github.com/chronoform/chronoform/hclspec"
)

// This file has the edits of text that are hard to see: of space within a query, and of how an accent is encoded.

// appliedQuery returns the query as it was written; it is empty if the state does not have it.
func (p *planning) appliedQuery(s *hclspec.Staging) string {
	if s.Query == "" {
		return ""
	}
	return hclspec.QueryIn(p.state.Definitions[s.Address()].Text)
}

// queryEdited reports whether the block has another query than the applied one, which release 0.1.0 normalized.
func (p *planning) queryEdited(s *hclspec.Staging) bool {
	applied := p.appliedQuery(s)
	isSame := hclspec.SameQuery(applied, s.Query) || hclspec.SameQuery(applied, norm.NFC.String(s.Query))
	return applied != "" && !isSame
}

// withQueryEdit adds the edit of a query that its setting, which is normalized and lacks its space, does not show.
func (p *planning) withQueryEdit(s *hclspec.Staging, edits []Edit) []Edit {
	applied := p.appliedQuery(s)
	shown := slices.ContainsFunc(edits, func(e Edit) bool { return e.Name == "query" })
	if shown || applied == "" || hclspec.SameQuery(applied, s.Query) {
		return edits
	}
	quote := strconv.QuoteToASCII
	return append(edits, Edit{Name: "query", Old: quote(applied), New: quote(s.Query), Passive: true})
}

var characterEscape = regexp.MustCompile(`\\\\|\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8}`)

func normalized(setting string) string {
	return norm.NFC.String(characterEscape.ReplaceAllStringFunc(setting, func(escape string) string {
		r, _, _, _ := strconv.UnquoteChar(escape, 0) // What is no character gives 0 on both sides.
		return string(r)
	}))
}

// normalizationNotes explains the edits that nobody may have made.
func normalizationNotes(edits []Edit) (notes []string) {
	for _, edit := range edits {
		if normalized(edit.Old) == normalized(edit.New) {
			notes = append(notes, edit.Name+" differs only in how its letters are encoded. Text now keeps the bytes "+
				"that are written, as in SQL; release 0.1.0 composed accents, and so matched other rows.")
		}
	}
	return notes
}
