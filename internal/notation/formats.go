// Package notation reads numbers and dates that are written in a regional way.
//
// A log keeps such values as their files wrote them, and its record sums up their notations. Settle chooses each
// column's formats from that record and the project, and Read writes the SQL that gives the plain values. So a reading
// never depends on the order in which files arrived, and a corrected setting also corrects the past.
//
// It may import planner/dialect, state and hclspec.
package notation

import (
	"slices"
	"strings"
)

// The formats of numbers, named by their decimal separator.
const (
	Point = "."
	Comma = ","
)

// These formats are of databases' values. No file is tried in them.
const (
	// Money stands for the text forms that ReadMoney takes.
	Money = "money"
	// Microseconds stands for a time whose digits beyond that are cut off.
	Microseconds = "microseconds"
)

var (
	// sureDates can be read in one way only. With dots, the day comes first wherever they are in use.
	sureDates = []string{
		"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d-%b-%Y", "%d %b %Y", "%b %d %Y", "%b %d, %Y",
	}
	dayFirst   = []string{"%d/%m/%Y", "%d-%m-%Y"}
	monthFirst = []string{"%m/%d/%Y", "%m-%d-%Y"}
	// namedDates are read only if the project names them. They are recorded, since it may do so later.
	namedDates = []string{
		"%m.%d.%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y", "%d.%m.%y", "%d-%b-%y", "%d %b %y",
	}
)

// Formats lists all that a file's values are tried in, given the date formats that the project names.
func Formats(named []string) []string {
	formats := slices.Concat([]string{Point, Comma}, sureDates, dayFirst, monthFirst, namedDates)
	for _, format := range named {
		if !slices.Contains(formats, format) {
			formats = append(formats, format)
		}
	}
	return formats
}

// IsNumber reports whether a format is one of numbers.
func IsNumber(format string) bool { return format == Point || format == Comma }

// convention returns what a format tells about other values: the decimal separator, or whether the day comes first.
// It is empty for a format that tells nothing.
func convention(format string) string {
	switch {
	case IsNumber(format):
		return format
	case slices.Contains(dayFirst, format):
		return "day first"
	case slices.Contains(monthFirst, format):
		return "month first"
	}
	return ""
}

// outline is equal for date formats that differ only in the order of their parts.
func outline(format string) string {
	return strings.NewReplacer("%d", "n", "%m", "n", "%y", "n").Replace(format)
}
