package notation

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// Patterns for DuckDB that tell cheaply whether a column needs a Census.
const (
	// Candidate matches all that a format may take without being named, and little else.
	Candidate = `^ *(-?\d[\d.,'’ \x{A0}\x{202F}]*([eE][-+]\d+)?$|` +
		`(\d{1,4}|[A-Za-z]{3,9})[-./ ]+(\d\d?|[A-Za-z]{3,9})[-./, ]+\d)`
	// Thousands matches the plain decimals whose point may also part thousands.
	Thousands = `^-?[1-9]\d{0,2}\.\d{3}$`
)

// Census sorts the values of one file's column into notations, by a query for DuckDB.
type Census struct {
	Formats []string
	// Delimiter is the file's. A semicolon speaks for a decimal comma.
	Delimiter string
	// AllDates means that values which pass for another type are tried as dates too.
	AllDates bool
}

// Narrow leaves only the formats that take some of the values, since Query is slow to plan for each. The first one
// stays, since Query needs one.
func (c *Census) Narrow(takesSome []bool) {
	all := c.Formats
	c.Formats = nil
	for i, format := range all {
		if i == 0 || takesSome[i] {
			c.Formats = append(c.Formats, format)
		}
	}
}

// Query takes a relation with the columns _file, v, _row and is_text, which is true unless v is plainly of another
// type. It returns the first three, with a group for Add as g. A value in a notation comes once for each format, in its
// plain form.
func (c Census) Query(values string) string {
	var duck dialect.DuckDB
	isThousands := fmt.Sprintf("regexp_matches(v, '%s')", Thousands)
	ways := make([]string, len(c.Formats))
	for i, format := range c.Formats {
		isTried := fmt.Sprintf("is_text OR %t", c.AllDates)
		if IsNumber(format) {
			isTried = "is_text OR " + isThousands
		}
		ways[i] = fmt.Sprintf("{f: %d, p: CASE WHEN (%s) AND %s THEN %s END}",
			i, isTried, Takes(duck, "v", format), Plain(duck, "v", format))
	}
	return strings.NewReplacer(
		"{values}", values, "{ways}", strings.Join(ways, ",\n"), "{is thousands}", isThousands,
		"{has semicolons}", strconv.FormatBool(c.Delimiter == ";"),
	).Replace(`(SELECT _file, way.p AS v, _row, CASE WHEN way.f >= 0 THEN concat_ws(' ',
    way.f, two_ways, is_weak, is_thousands, array_to_string(list_transform(ways, lambda w: w.f), ' ')) ELSE '' END AS g
  FROM (SELECT *, len(list_distinct(list_transform(ways, lambda w: w.p))) > 1 AS two_ways,
      {is thousands} AS is_thousands,
      regexp_full_match(v, '-?\d+((\.\d{3}){2,}|(,\d{3}){2,})') OR
        (len(ways) = 1 AND NOT {has semicolons} AND regexp_full_match(v, '-?\d+,\d+')) AS is_weak,
      unnest(CASE WHEN list_bool_or(list_transform(ways, lambda w: w.p <> v)) THEN ways
        ELSE [{f: -1, p: v}] END) AS way
    FROM (SELECT _file, v, _row, list_filter([{ways}], lambda w: w.p <> '' AND
        (NOT regexp_matches(w.p, '^\d{4}-') OR TRY_CAST(w.p[:10] AS DATE) IS NOT NULL)) AS ways
      FROM {values})))`)
}

// Add records the profile of one of the query's groups in a column. It returns the class of its notation, if any.
func (c Census) Add(column *state.LogColumn, group string, profile datatype.Profile) string {
	if group == "" {
		column.Rest = profile
		return ""
	}
	// The group has the index of its format, three flags, and the indexes of all formats that take its values.
	parts := strings.Fields(group)
	own, twoWays, isWeak, isThousands, all := parts[0], parts[1], parts[2], parts[3], parts[4:]
	n := datatype.Notation{TwoWays: twoWays == "true", Weak: isWeak == "true"}
	if isThousands == "true" {
		n.Delimiter = c.Delimiter
	}
	for _, index := range all {
		i, _ := strconv.Atoi(index) // The query has written it.
		n.Formats = append(n.Formats, c.Formats[i])
		if index == own {
			n.Profiles = append(n.Profiles, profile)
		} else {
			n.Profiles = append(n.Profiles, datatype.Profile{})
		}
	}
	column.Rest.Inferred = true
	column.Notations = datatype.MergeNotations(column.Notations, []datatype.Notation{n})
	return n.Class()
}
