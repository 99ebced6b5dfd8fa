package hclspec

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Pattern selects tables or sources. It is an address, a table with for_each or one of its instances, a module such as
// module.region[eu], or a glob of those with * and ?. It is in lower case, and its keys have no quotes.
type Pattern string

// patternSyntax leaves names unchecked, as ParseAddress does.
var patternSyntax = regexp.MustCompile(`^(source|staging|serving|mart|module|\w*[*?][\w*?]*)\..|^\*$`)

// ParsePattern reads a pattern. The quotes around a key are optional, since a shell removes them.
func ParsePattern(text string) (Pattern, error) {
	pattern := patternOf(text)
	if !patternSyntax.MatchString(string(pattern)) {
		return "", fmt.Errorf("%q is not an address; write staging.NAME, serving.NAME or source.NAME, "+
			"module.NAME, or a glob such as serving.eu_*", text)
	}
	return pattern, nil
}

func patternOf(text string) Pattern {
	return Pattern(strings.ToLower(strings.ReplaceAll(text, `"`, "")))
}

// Address returns the pattern in the form of an address, in which a request to plan carries it.
func (p Pattern) Address() Address {
	layer, name, hasLayer := strings.Cut(string(p), ".")
	if !hasLayer {
		name = layer
	}
	return Address{Layer(layer), name}
}

// IsPlain reports whether the pattern has the form of one address.
func (p Pattern) IsPlain() bool { return !strings.ContainsAny(string(p), "*?[") && !p.isModule() }

func (p Pattern) isModule() bool { return strings.HasPrefix(string(p), "module.") }

var (
	literalBrackets = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`)
	keyAsSuffix     = strings.NewReplacer("[", "_", "]", "")
)

func (p Pattern) matches(text string) bool {
	matched, _ := path.Match(literalBrackets.Replace(string(p)), text) // Nothing is left that could be malformed.
	return matched
}

// Match returns those of the candidates that the pattern selects. Only a pattern that starts with "source." selects
// sources.
func (c *Config) Match(pattern Pattern, candidates []Address) (matched []Address) {
	members := map[Address]bool{}
	for group, tables := range c.groups {
		if group.isModule() == pattern.isModule() && pattern.matches(string(group)) {
			for _, address := range tables {
				members[address] = true
			}
		}
	}
	flat := Pattern(keyAsSuffix.Replace(string(pattern)))
	wantsSources := pattern.Address().Layer == LayerSource
	for _, address := range candidates {
		if members[address] || flat.matches(address.String()) && wantsSources == (address.Layer == LayerSource) {
			matched = append(matched, address)
		}
	}
	return matched
}

// Groups lists the patterns of the modules, of their instances and of the tables with for_each.
func (c *Config) Groups() []Pattern { return slices.Sorted(maps.Keys(c.groups)) }
