package files

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

// namedInstant is an ISO date, extended or basic, with an optional time whose colons may be dashes or
// absent, as file systems demand. A run of digits takes part whole, so a serial number is no date.
var namedInstant = regexp.MustCompile(`(?:^|\D)(\d{4}-\d\d-\d\d|(?:19|20)\d{6})` +
	`(?:[T_ -]?(\d\d)[-:_.]?(\d\d)(?:[-:_.]?(\d\d)(\.\d{1,6})?)?(Z|\+\d\d:?\d\d|-\d\d:?\d\d)?)?(?:\D|$)`)

// folders is a date in a folder for each part, as in 2024/01/31 or year=2024/month=1/day=31/hour=18.
var folders = regexp.MustCompile(`(?i)(?:^|\D)((?:19|20)\d\d)/(?:m[a-z]*=)?(\d\d?)/(?:d[a-z]*=)?(\d\d?)` +
	`(?:/(?:h[a-z]*=)?(\d\d?)(?:/(?:m[a-z]*=)?(\d\d?))?/|\D|$)`)

// otherDate is what seems to be a date, a month or a week in any other form.
var otherDate = regexp.MustCompile(strings.NewReplacer(
	"YY", `(19|20)\d\d`, "MM", `(0[1-9]|1[0-2])`, "DD", `(0[1-9]|[12]\d|3[01])`, "~", `[-_./ ]`,
	"MON", `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t|t?ember|ober)?`,
).Replace(`(?i)(?:^|\D)(YY~([a-z]+=)?\d\d?(~\d\d?)?|YY~?[wq]\d\d?|YYMM|\d\d?~(\d\d?~(YY|\d\d)|YY)|` +
	`(DDMM|MMDD)(YY|\d\d)|[1-3]\dMMDD|1\d{9}(\d{3})?|(\d\d?~?|\b|_)MON~?\d+|YY~?MON)(?:\D|$)`))

// partNumber is an ending such as _0001, which may number a part as well as tell a time.
var partNumber = regexp.MustCompile(`\d[_ -](000[1-9]|0000(0[1-9]|[1-9]\d))\D?$`)

// instantInName returns the instant in a dump's path, or zero if there is none.
func instantInName(name, zoneName string) (time.Time, error) {
	zone, err := datatype.ParseZone(zoneName)
	if err != nil {
		return time.Time{}, err
	}
	if parts := folders.FindStringSubmatch(name); parts != nil && !namedInstant.MatchString(name) {
		name = fmt.Sprintf("%s-%02s-%02sT%02s%02s", parts[1], parts[2], parts[3], parts[4], parts[5])
	}
	var instant time.Time
	var day string
	for _, match := range findNamedInstants(name) {
		found, err := match.parse(zone)
		if err != nil {
			return time.Time{}, err
		}
		if day != "" && match.date != day {
			return time.Time{}, fmt.Errorf("its path has two dates, %s and %s. "+
				"Leave only the one that the dump shows the table at", day, match.date)
		}
		day = match.date
		if instant.IsZero() || match.hour != "" {
			instant = found.UTC()
		}
	}
	if other := otherDate.FindStringSubmatch(name); instant.IsZero() && other != nil {
		return time.Time{}, fmt.Errorf("%q is not an ISO date. Rename the file, as in customers_2024-01-31.csv",
			other[1])
	}
	return instant, nil
}

// instantMatch is a match of namedInstant. Its date and its offset are in the basic form, as in 20240131 and +0100.
type instantMatch struct {
	whole                                        string
	date, hour, minute, second, fraction, offset string
}

func findNamedInstants(name string) []instantMatch {
	var matches []instantMatch
	for {
		groups := namedInstant.FindStringSubmatch(name)
		if groups == nil {
			return matches
		}
		matches = append(matches, instantMatch{
			whole:    groups[0],
			date:     strings.ReplaceAll(groups[1], "-", ""),
			hour:     groups[2],
			minute:   groups[3],
			second:   groups[4],
			fraction: groups[5],
			offset:   strings.ReplaceAll(groups[6], ":", ""),
		})
		_, name, _ = strings.Cut(name, groups[0])
	}
}

// parse reads the match in the zone, unless it has an offset of its own.
func (m instantMatch) parse(zone *time.Location) (time.Time, error) {
	layout := "20060102150405"
	if m.offset != "" {
		layout += "Z0700"
	}
	text := m.date + cmp.Or(m.hour, "00") + cmp.Or(m.minute, "00") + cmp.Or(m.second, "00") + m.fraction + m.offset
	instant, err := time.ParseInLocation(layout, text, zone)
	shown := strings.Trim(m.whole, "_-./ ")
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is not a date or time. "+
			"Rename the file, as in customers_2024-01-31.csv or customers_2024-01-31T1830.csv", shown)
	}
	if partNumber.MatchString(m.whole) {
		return time.Time{}, fmt.Errorf("%q may end in a time or in the number of a part. "+
			"Join the parts of a dump into one file, or put a T before the time", shown)
	}
	return instant, nil
}
