package files

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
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

// profiler gathers a column's profile.
type profiler struct {
	*column
	counted                  string
	kinds                    int
	whole, scale, digits     int
	nullable, hasNullWord    bool
	hasValue, hasEmptyString bool
}

// survey adds what the profile of a typed column needs.
func (p *profiler) survey(s *survey) {
	s.any(&p.nullable, p.counted+" AND "+p.value+" IS NULL")
	s.any(&p.hasValue, p.counted+" AND "+p.value+" IS NOT NULL")
	switch p.stored.Kind {
	case datatype.Text:
		s.any(&p.hasEmptyString, p.counted+" AND "+p.value+" = ''")
	case datatype.Bigint:
		add(s, &p.whole, "COALESCE(greatest(strlen(CAST(max(%[1]s) AS VARCHAR)), strlen(CAST(min(%[1]s) AS VARCHAR))), 0)", p.value)
	}
}

// infer fills in the profiles of text. It stacks the columns, since planning a query with all spellings for each
// would take far longer than reading most files.
func (f *file) infer(ctx context.Context, conn state.Conn, profiles []*profiler) error {
	if len(profiles) == 0 {
		return nil
	}
	var values []string
	for i, p := range profiles {
		values = append(values, fmt.Sprintf("{i: CASE WHEN %s THEN %d END, v: %s}", p.counted, i, p.value))
	}
	const exact, numbers = 1 | 2, 1 | 2 | 4 // The bits of the first spellings.
	longest := func(bits int, text string) string {
		return fmt.Sprintf("COALESCE(max(CASE WHEN k & %d <> 0 THEN strlen(%s) END), 0)", bits, text)
	}
	some := func(condition string) string { return "COALESCE(bool_or(" + condition + "), false)" }
	aggregates := []string{"i", "bit_or(k)", some("v IS NULL"), some("v = ''"), some("v = '" + nullWord + "'"),
		longest(exact, "split_part(ltrim(v, '-0'), '.', 1)"), longest(exact, "split_part(v, '.', 2)"),
		longest(numbers, "trim(replace(split_part(lower(v), 'e', 1), '.', ''), '-0')"),
		some(fmt.Sprintf("CASE WHEN k = %d THEN regexp_matches(v, %s) END", textBit, duck.Text(regional))), some("contains(v, ',')"), some("contains(v, '.')")}
	query := fmt.Sprintf("SELECT %s FROM (SELECT *, %s AS k FROM (SELECT unnest([%s], recursive := true) FROM (SELECT *, %s AS _op, %s AS _blank FROM %s)) WHERE i IS NOT NULL) GROUP BY i",
		strings.Join(aggregates, ", "), kindBit("v"), strings.Join(values, ", "), f.layout.op, f.blank(), f.format.relation(false))
	return conn.Query(ctx, query, func(r *sql.Rows) error {
		var i int
		var found profiler
		var isRegional, comma, point bool
		err := r.Scan(&i, &found.kinds, &found.nullable, &found.hasEmptyString, &found.hasNullWord, &found.whole, &found.scale, &found.digits, &isRegional, &comma, &point)
		p := profiles[i]
		found.column, found.counted = p.column, p.counted
		*p = found
		p.regional, p.commas, p.points = isRegional, comma, point
		return err
	})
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
