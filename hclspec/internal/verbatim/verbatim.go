// Package verbatim carries text through cty with its bytes intact.
//
// cty puts each string into Unicode's normal form C, so "e\u0301" would become "\u00e9" and match other rows than it
// does in SQL. Protect moves the characters that would be composed, reordered or replaced to planes that Unicode leaves
// unassigned, where normalization ignores them, and Restore moves them back. Text in normal form passes unchanged.
//
// The package imports no other package of this module.
package verbatim

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/unicode/norm"
)

// shift leads from the planes 0 to 2, which hold all unstable characters, to the planes 4 to 6.
const shift = 0x40000

// unstable reports whether normalization can change the character, or merge it with the one before.
func unstable(r rune) bool {
	text := string(r)
	return !norm.NFC.PropertiesString(text).BoundaryBefore() || !norm.NFC.IsNormalString(text)
}

func protectRune(r rune) rune {
	if unstable(r) {
		return r + shift
	}
	return r
}

func restoreRune(r rune) rune {
	if r >= shift && unstable(r-shift) {
		return r - shift
	}
	return r
}

// Protect returns text that cty keeps as it is, also when it is appended to other text.
func Protect(text string) string {
	if !utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for text != "" {
		end := norm.NFC.NextBoundaryInString(text, true)
		cluster := text[:end]
		if first, _ := utf8.DecodeRuneInString(cluster); unstable(first) || !norm.NFC.IsNormalString(cluster) {
			cluster = strings.Map(protectRune, cluster)
		}
		out.WriteString(cluster)
		text = text[end:]
	}
	return out.String()
}

// escape matches an escaped backslash, a surrogate pair as JSON writes it, or the number of a character.
var escape = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|` +
	`\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8}`)

// escaped returns the character of a match of escape.
func escaped(match string) rune {
	var units []rune
	for digits := range strings.SplitSeq(match[2:], `\u`) {
		unit, _ := strconv.ParseInt(digits, 16, 32) // An escaped backslash has no digits, and gives 0.
		units = append(units, rune(unit))
	}
	if len(units) == 2 {
		return utf16.DecodeRune(units[0], units[1])
	}
	return units[0]
}

// Unescape writes out the characters beyond ASCII that quoted text of HCL or JSON gives by their numbers.
func Unescape(quoted string) string {
	return escape.ReplaceAllStringFunc(quoted, func(match string) string {
		if r := escaped(match); r >= utf8.RuneSelf && utf8.ValidRune(r) {
			return string(r)
		}
		return match
	})
}

// Restore undoes Protect.
func Restore(text string) string {
	if !utf8.ValidString(text) {
		return text
	}
	return strings.Map(restoreRune, text)
}

// Normalize returns the text that cty would have made without Protect. Names are matched in that form.
func Normalize(text string) string { return norm.NFC.String(Restore(text)) }

// NormalizeValue is Normalize for all strings within a value, and the keys of its maps.
func NormalizeValue(value cty.Value) cty.Value {
	normalized, _ := cty.Transform(value, func(_ cty.Path, v cty.Value) (cty.Value, error) { // It never fails.
		v, marks := v.Unmark()
		return normalizeShallow(v).WithMarks(marks), nil
	})
	return normalized
}

func normalizeShallow(v cty.Value) cty.Value {
	switch t := v.Type(); {
	case !v.IsKnown() || v.IsNull():
		return v
	case t == cty.String:
		return cty.StringVal(Restore(v.AsString()))
	case t.IsMapType() && v.LengthInt() > 0:
		entries := map[string]cty.Value{}
		for key, entry := range v.AsValueMap() {
			entries[Restore(key)] = entry
		}
		return cty.MapVal(entries)
	}
	return v
}

// Literal writes a value as HCL. A protected character is written by its own number, which makes it visible.
func Literal(value cty.Value) string {
	return escape.ReplaceAllStringFunc(string(hclwrite.TokensForValue(value).Bytes()), func(match string) string {
		switch r := restoreRune(escaped(match)); {
		case r == escaped(match):
			return match
		case r > 0xFFFF:
			return fmt.Sprintf(`\U%08x`, r)
		default:
			return fmt.Sprintf(`\u%04x`, r)
		}
	})
}

// Quote writes text as an HCL string that has its bytes.
func Quote(text string) string { return Literal(cty.StringVal(Protect(text))) }
