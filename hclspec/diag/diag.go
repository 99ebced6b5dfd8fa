// Package diag builds the diagnostics that every layer reports to users. It imports no other package of this module.
package diag

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// Errorf returns an error at a place in the configuration; the zero range means nowhere.
// The detail names the cause and the remedy.
func Errorf(at hcl.Range, summary, detail string, args ...any) *hcl.Diagnostic {
	d := &hcl.Diagnostic{
		Severity: hcl.DiagError,
		Summary:  summary,
		Detail:   strings.TrimSpace(fmt.Sprintf(detail, args...)),
	}
	if at.Filename != "" {
		d.Subject = &at
	}
	return d
}

// Warningf is like Errorf, but returns a warning.
func Warningf(at hcl.Range, summary, detail string, args ...any) *hcl.Diagnostic {
	d := Errorf(at, summary, detail, args...)
	d.Severity = hcl.DiagWarning
	return d
}

// mostChoices bounds a list of names in a message.
const mostChoices = 20

// Suggest returns a sentence that offers the choice closest to name, or else lists the choices.
// It starts with a space, and is empty if there is no choice.
func Suggest(name string, choices []string) string {
	choices = slices.Compact(slices.Sorted(slices.Values(choices)))
	best := ""
	bound := min(len(name)/3+1, 3)
	for _, choice := range choices {
		if d := distance(strings.ToLower(name), strings.ToLower(choice)); d <= bound {
			best = choice
			bound = d - 1 // Only a closer choice replaces this one.
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf(" Did you mean %q?", best)
	case len(choices) == 0:
		return ""
	case len(choices) > mostChoices:
		return fmt.Sprintf(" Choose from %s and %d more.", Quoted(choices[:mostChoices]), len(choices)-mostChoices)
	}
	return fmt.Sprintf(" Choose from %s.", Quoted(choices))
}

// distance is the edit distance, with an abbreviation counted as a near miss.
func distance(name, choice string) int {
	d := levenshtein.Distance(name, choice, nil)
	if len(name) >= 3 && strings.HasPrefix(choice, name) {
		return min(d, 2)
	}
	return d
}

// Quoted lists names for a message.
func Quoted(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Sentence turns an error's text into a sentence of a detail.
func Sentence(err error) string {
	text := err.Error()
	if text == "" {
		return text
	}
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

// Count writes a number with its noun: "1 file", "1,200 files".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(int64(n)) + " " + noun
}

// Number writes a count with thousands separators.
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
