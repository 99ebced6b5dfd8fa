package datatype

import (
	"cmp"
	"fmt"
	"slices"
)

// AsWritten is the choice of no format: the values stay text.
const AsWritten = "text"

// Notation sums up the values of a column that are written in the same regional way, such as all like 31/01/2024,
// or all like 01/02/2024. It holds none of them.
type Notation struct {
	// Formats lists the formats that can read the values. Each is a decimal separator, or a date format for strptime.
	Formats []string `json:"formats"`
	// Profiles describes the values as each of the formats reads them.
	Profiles []Profile `json:"profiles"`
	// TwoWays means that the formats give different values.
	TwoWays bool `json:"two_ways,omitempty"`
	// Weak means that the values may be no numbers at all: 1,2 may be a list, and 10.100.200.201 an address.
	Weak bool `json:"weak,omitempty"`
	// Delimiter is the delimiter of the values' files. It is set only for values like 1.234, which it helps to decide.
	Delimiter string `json:"delimiter,omitempty"`
	// Chosen is the format that they are read in, or AsWritten. It is empty until that is decided.
	Chosen string `json:"chosen,omitempty"`
}

// Class is equal for notations that describe values of the same sort.
func (n Notation) Class() string {
	return fmt.Sprintf("%q %t %t %q", n.Formats, n.TwoWays, n.Weak, n.Delimiter)
}

// MergeNotations describes both sets of values, in an order that does not depend on which came first.
func MergeNotations(a, b []Notation) []Notation {
	merged := slices.Clone(a)
	for _, n := range b {
		i := slices.IndexFunc(merged, func(other Notation) bool { return other.Class() == n.Class() })
		if i < 0 {
			merged = append(merged, n)
			continue
		}
		merged[i].Chosen = cmp.Or(merged[i].Chosen, n.Chosen)
		merged[i].Profiles = slices.Clone(merged[i].Profiles)
		for j, profile := range n.Profiles {
			merged[i].Profiles[j] = merged[i].Profiles[j].Merge(profile)
		}
	}
	slices.SortFunc(merged, func(a, b Notation) int { return cmp.Compare(a.Class(), b.Class()) })
	return merged
}
