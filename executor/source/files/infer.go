package files

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
)

// spelling is a way to write a kind of value that loses nothing when read as that kind.
type spelling struct {
	kind    datatype.Kind
	pattern string
	// parses means that the pattern alone is not proof: 2024-02-30 is no date.
	parses bool
}

// spellings are tried in order. A leading zero or plus sign marks a code, not a number; so does 12E3.
var spellings = []spelling{
	{datatype.Bigint, `0|-?[1-9]\d*`, true},
	{datatype.Decimal, `-?[1-9]\d*|-?(0|[1-9]\d*)?\.\d+`, false},
	{datatype.Double, `-?\d(\.\d+[eE][+-]?|[eE][+-])([12]?\d?\d|0\d\d)`, false},
	{datatype.Date, dialect.DatePattern, true},
	{datatype.Timestamp, dialect.DatePattern + `[ T]` + dialect.ClockPattern, true},
	{datatype.TimestampTZ, dialect.DatePattern + `[ T]` + dialect.ClockPattern + dialect.ZonePattern, true},
	{datatype.Time, `([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6}0*)?`, true},
	{datatype.Boolean, `(?i)true|false`, false},
	{datatype.UUID, dialect.UUIDPattern, false},
}

// The bits after those of the spellings.
var (
	textBit  = 1 << len(spellings)
	blankBit = textBit << 1
)

// kindBit is SQL for the bit of a text value's spelling, or 0 for NULL.
func kindBit(value string) string {
	var cases strings.Builder
	for i, s := range spellings {
		test := fmt.Sprintf("regexp_full_match(%s, '%s')", value, s.pattern)
		if s.parses {
			test += " AND TRY_" + duck.FromText(value, datatype.Of(s.kind)) + " IS NOT NULL"
		}
		fmt.Fprintf(&cases, " WHEN %s THEN %d", test, 1<<i)
		if i == 1 { // After the common numbers, one match rules out most text.
			fmt.Fprintf(&cases, " WHEN NOT regexp_matches(%s, '^[-0-9a-fA-FtT]') THEN %d", value, textBit)
		}
	}
	return fmt.Sprintf("CASE WHEN %[1]s IS NULL THEN 0 WHEN %[1]s = '' THEN %[2]d%[3]s ELSE %[4]d END", value, blankBit, cases.String(), textBit)
}

// profiler gathers a column's profile in a survey.
type profiler struct {
	*column
	counted                  string
	kinds                    int
	whole, scale, digits     int
	nullable, hasNullWord    bool
	hasValue, hasEmptyString bool
}

func newProfiler(s *survey, c *column, counted string) *profiler {
	p := &profiler{column: c, counted: counted}
	s.any(&p.nullable, counted+" AND "+c.value+" IS NULL")
	if c.stored.Kind == datatype.Text {
		s.any(&p.hasEmptyString, counted+" AND "+c.value+" = ''")
	}
	if !c.raw {
		s.any(&p.hasValue, counted+" AND "+c.value+" IS NOT NULL")
		if c.stored.Kind == datatype.Bigint {
			add(s, &p.whole, "COALESCE(greatest(strlen(CAST(max(%[1]s) AS VARCHAR)), strlen(CAST(min(%[1]s) AS VARCHAR))), 0)", c.value)
		}
		return p
	}
	kind := fmt.Sprintf("k%d", c.index)
	s.derived = append(s.derived, fmt.Sprintf("CASE WHEN %s THEN %s ELSE 0 END AS %s", counted, kindBit(c.value), kind))
	add(s, &p.kinds, "COALESCE(bit_or(%s), 0)", kind)
	const exact, numbers = 1 | 2, 1 | 2 | 4 // The bits of the first spellings.
	longest := func(target *int, bits int, text string) {
		add(s, target, "COALESCE(max(CASE WHEN %s & %d <> 0 THEN strlen(%s) END), 0)", kind, bits, text)
	}
	longest(&p.whole, exact, "split_part(ltrim("+c.value+", '-0'), '.', 1)")
	longest(&p.scale, exact, "split_part("+c.value+", '.', 2)")
	longest(&p.digits, numbers, "trim(replace(split_part(lower("+c.value+"), 'e', 1), '.', ''), '-0')")
	if c.asWritten == "" {
		add(s, &c.regional, "COALESCE(bool_or(CASE WHEN %s = %d THEN regexp_matches(%s, %s) END), false)", kind, textBit, c.value, duck.Text(regional))
		s.any(&c.punctuated, fmt.Sprintf("contains(%[1]s, ',') OR contains(%[1]s, '.')", c.value))
		s.any(&c.fractional, fmt.Sprintf("contains(%s, '.')", c.value))
	}
	s.any(&p.hasNullWord, fmt.Sprintf("%s AND %s = '%s'", counted, c.value, nullWord))
	return p
}

func (p *profiler) profile() datatype.Profile {
	var profile datatype.Profile
	if p.hasValue {
		profile = datatype.ProfileOf(cmp.Or(p.declared, p.stored))
	}
	if p.raw || p.stored.Kind == datatype.Bigint { // Writers turn integers into doubles to hold a NULL.
		profile.Long = datatype.IsLong(p.whole, p.digits)
	}
	if p.raw {
		profile.Whole, profile.Scale, profile.Inferred = p.whole, p.scale, true
		for i, s := range append(slices.Clone(spellings), spelling{kind: datatype.Text}) {
			if p.kinds&(1<<i) != 0 {
				profile.Kinds = append(profile.Kinds, s.kind)
			}
		}
		slices.Sort(profile.Kinds)
	}
	profile.Nullable, profile.Blank = p.nullable, p.hasEmptyString
	return profile
}
