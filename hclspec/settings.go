package hclspec

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
)

// Settings apply to the whole project.
type Settings struct {
	Granularity Granularity
	// SchemaPrefix stands before each of the four schema names.
	SchemaPrefix string
	// CalendarTimezone is as it is written, and so may be empty; see Calendar.
	CalendarTimezone string
}

// Calendar returns the IANA time zone in which today() changes.
func (s Settings) Calendar() string { return cmp.Or(s.CalendarTimezone, "UTC") }

// The years in which a run can take place. A series that ends at today() is written out to the last.
const (
	FirstYear = 1900
	LastYear  = 2099
)

// Granularity is the distance between the instants at which a timeline can change.
type Granularity string

// The granularities.
const (
	Microsecond Granularity = "microsecond"
	Millisecond Granularity = "millisecond"
	Second      Granularity = "second"
	Minute      Granularity = "minute"
	Hour        Granularity = "hour"
	Day         Granularity = "day"
)

var tickLengths = map[Granularity]time.Duration{
	Microsecond: time.Microsecond,
	Millisecond: time.Millisecond,
	Second:      time.Second,
	Minute:      time.Minute,
	Hour:        time.Hour,
	Day:         24 * time.Hour,
}

// Tick returns the length of one tick.
func (g Granularity) Tick() time.Duration { return tickLengths[g] }

// Floor rounds an instant down to a tick.
func (g Granularity) Floor(t time.Time) time.Time { return t.Truncate(g.Tick()) }

// Ceil rounds an instant up to a tick; an exact tick stays.
func (g Granularity) Ceil(t time.Time) time.Time { return g.Floor(t.Add(g.Tick() - time.Nanosecond)) }

var schemaPrefix = regexp.MustCompile(`^([a-z_][a-z0-9_]{0,39})?$`)

func (d *decoder) decodeSettings(blocks hcl.Blocks) {
	d.config.Settings = Settings{Granularity: Second}
	block := d.single(blocks)
	if block == nil {
		return
	}
	b := d.readBody(block, []string{"granularity", "schema_prefix", "calendar_timezone"})
	if !d.options.readsTables() {
		// They come with the tables' definitions, so their variables need no values.
		delete(b.attrs, "granularity")
		delete(b.attrs, "calendar_timezone")
	}
	d.config.Settings = Settings{
		Granularity:      choice(b, "granularity", Second, Microsecond, Millisecond, Minute, Hour, Day),
		SchemaPrefix:     strings.ToLower(b.text("schema_prefix")),
		CalendarTimezone: b.timezone("calendar_timezone"),
	}
	if !schemaPrefix.MatchString(d.config.Settings.SchemaPrefix) {
		d.errorf(b.rangeOf("schema_prefix"), "Invalid schema_prefix",
			`Use up to 40 letters, digits and underscores, with no digit first, as in "dev_".`)
	}
	d.config.Invalid = d.config.Invalid || b.failed()
}
