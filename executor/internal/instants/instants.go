// Package instants writes the DuckDB SQL that reads instants as users' files and tables have them: commit times, and
// the ends of periods.
//
// Of the project it may import only hclspec and planner/dialect.
package instants

import (
	"fmt"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
)

var duck dialect.DuckDB

const (
	// An instant may have more digits than a timestamp holds.
	clockPattern = `[ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?`
	localPattern = dialect.DatePattern + `(` + clockPattern + `)?`
	zonedPattern = dialect.DatePattern + clockPattern + `(` + dialect.ZonePattern + `| UTC)`
)

// Column is a value that holds instants.
type Column struct {
	SQL  string
	Type datatype.Type
	// Zone is for the instants that name none.
	Zone string
	// Unit is what the value counts since 1970, as in hclspec.Format. It is empty if the value is no count.
	Unit string
}

var microsecondsIn = map[string]int{"second": 1e6, "millisecond": 1e3, "microsecond": 1}

// UTC returns the instant as a timestamp in UTC. It is NULL for what cannot be read.
func (c Column) UTC() string {
	if c.Unit != "" {
		count := c.ifMatches(`\d+(\.\d+)?`, c.text())
		microseconds := fmt.Sprintf("ceil(TRY_CAST(%s AS DECIMAL(28, 9)) * %d)", count, microsecondsIn[c.Unit])
		return "make_timestamp(TRY_CAST(" + microseconds + " AS BIGINT))"
	}
	local, zoned := c.timestamps()
	if c.Zone != "UTC" {
		local = fmt.Sprintf("timezone('UTC', timezone(%s, %s))", duck.Text(c.Zone), local)
	}
	return fmt.Sprintf("COALESCE(%s, %s)", local, zoned)
}

// HasLocalTimes reports whether daylight saving can make an instant skipped or repeated.
func (c Column) HasLocalTimes() bool { return c.Unit == "" && c.Zone != "UTC" }

// IsSkipped is true for a local time that the zone's clocks skip, given the SQL of what UTC has made of it.
func (c Column) IsSkipped(utc string) string {
	local, _ := c.timestamps()
	return c.wallClock(utc) + " <> " + local
}

// IsRepeated is true for a local time that the zone's clocks repeat. UTC reads it as the second pass.
func (c Column) IsRepeated(utc string) string {
	local, _ := c.timestamps()
	return c.wallClock(utc+" - INTERVAL 1 HOUR") + " = " + local
}

func (c Column) wallClock(utc string) string {
	return fmt.Sprintf("timezone(%s, timezone('UTC', %s))", duck.Text(c.Zone), utc)
}

func (c Column) text() string { return "trim(" + duck.ToText(c.SQL, c.Type) + ")" }

// ifMatches is NULL unless a pattern matches the column's whole text.
func (c Column) ifMatches(pattern, value string) string {
	return fmt.Sprintf("CASE WHEN regexp_full_match(%s, %s) THEN %s END", c.text(), duck.Text(pattern), value)
}

// timestamps returns the times without a zone as they are written, and the others in UTC. Each is NULL where the other
// applies.
func (c Column) timestamps() (local, zoned string) {
	switch c.Type.Kind {
	case datatype.Timestamp, datatype.Date:
		return "CAST(" + c.SQL + " AS TIMESTAMP)", "NULL"
	case datatype.TimestampTZ:
		return "CAST(NULL AS TIMESTAMP)", "timezone('UTC', " + c.SQL + ")"
	}
	text := c.text()
	// Digits past the microsecond round up, as the time itself will be.
	carry := fmt.Sprintf(`to_microseconds(CAST(regexp_matches(%s, '\.\d{6}\d*[1-9]') AS BIGINT))`, text)
	inUTC := "timezone('UTC', TRY_" + duck.FromText(text, datatype.Of(datatype.TimestampTZ)) + ")"
	local = c.ifMatches(localPattern, "TRY_CAST("+text+" AS TIMESTAMP) + "+carry)
	zoned = c.ifMatches(zonedPattern, inUTC+" + "+carry)
	return local, zoned
}
