package files

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/state"
)

// Spreadsheets write numbers and dates as their region does. A column in which all values are written in one such way
// is logged in the plain spelling, so that it agrees with every other file. What can be read in two ways is never guessed.

// reading is a way to read values. Its SQL gives the plain spelling, or NULL for a value that is not written so.
type reading struct {
	name string
	sql  func(value string) string
}

// regional matches all that a reading may take, and little else.
const regional = `^ *([-+]?\d[\d.,'’ \x{A0}\x{202F}]*([eE][-+]?\d+)? *$|(\d{1,4}|[A-Za-z]{3,9})[-./ ]+(\d\d?|[A-Za-z]{3,9})[-./, ]+\d)`

func numberReading(separator, grouping string) reading {
	groups := "[" + grouping + `'’ \x{A0}\x{202F}]`
	pattern := fmt.Sprintf(`-?(0|[1-9]\d*|[1-9]\d{0,2}(%s\d{3})+)([%s]\d+)?([eE][-+]\d+)?`, groups, separator)
	return reading{separator, func(value string) string {
		return fmt.Sprintf("CASE WHEN regexp_full_match(%s, %s) THEN replace(regexp_replace(%[1]s, %[3]s, '', 'g'), ',', '.') END", value, duck.Text(pattern), duck.Text(groups))
	}}
}

var withPoint, withComma = numberReading(".", ","), numberReading(",", ".")

// dateReading takes ISO dates and those of some strptime formats, each with any time of day after it.
func dateReading(name string, formats ...string) reading {
	const parts = `^ *(.*?)(?:,?[ T]+(\d\d?):(\d\d)(?::(\d\d)(?:([.,])(\d+)|:(\d{3}))?)? ?([AaPp][Mm])?( ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?)? *$`
	var quoted []string
	for _, format := range formats {
		quoted = append(quoted, duck.Text(format))
	}
	return reading{name, func(value string) string {
		hour := "TRY_CAST(p.h AS INTEGER)"
		clock := fmt.Sprintf(`CASE WHEN p.h = '' THEN '' WHEN p.m < '60' AND p.s < '60' AND %[1]s < CASE WHEN p.half = '' THEN 24 ELSE 13 END
  THEN printf(' %%02d:%%s:%%s', CASE upper(p.half) WHEN 'AM' THEN %[1]s %% 12 WHEN 'PM' THEN %[1]s %% 12 + 12 ELSE %[1]s END, p.m, COALESCE(NULLIF(p.s, ''), '00'))
    || COALESCE('.' || NULLIF(p.f || p.ms, ''), '') || replace(p.z, 'UTC', 'Z') END`, hour)
		var days []string
		for i, format := range formats {
			parsed := fmt.Sprintf("try_strptime(regexp_replace(p.d, ' +', ' ', 'g'), %s)", quoted[i])
			if !strings.Contains(format, "%y") { // %Y would take 24 for the year 24.
				parsed = `CASE WHEN regexp_matches(p.d, '\d{4}') THEN ` + parsed + " END"
			}
			days = append(days, parsed)
		}
		return fmt.Sprintf("list_transform([regexp_extract(%s, '%s', ['d', 'h', 'm', 's', 'point', 'f', 'ms', 'half', 'z'])], lambda p: strftime(COALESCE(%s), '%%Y-%%m-%%d') || %s)[1]",
			value, parts, strings.Join(days, ", "), clock)
	}}
}

// sureDates can be read in one way only. With dots, the day comes first wherever they are in use.
var sureDates = []string{"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%b %d, %Y", "%B %d, %Y"}

var (
	dayFirst   = dateReading("DD/MM/YYYY", append([]string{"%d/%m/%Y", "%d-%m-%Y"}, sureDates...)...)
	monthFirst = dateReading("MM/DD/YYYY", append([]string{"%m/%d/%Y", "%m-%d-%Y"}, sureDates...)...)
	// shortYears is only for telling users that they must name the format.
	shortYears = dateReading("", "%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y", "%d.%m.%y", "%d-%b-%y", "%d %b %y")
)

// candidate is a column that may be written in a regional way.
type candidate struct {
	*column
	// expected is its type by the block or the log; unknown if neither tells.
	expected datatype.Type
	// fits tells, by reading, whether that takes all its values; twoWays, whether the first two give different ones.
	fits    []bool
	twoWays bool
	// needs tells, for the first two readings, whether some value is taken by that one alone.
	needs [2]bool
}

// try finds out which readings take each candidate.
func (f *file) try(ctx context.Context, conn state.Conn, candidates []candidate, readings ...reading) ([]candidate, error) {
	s, tried := &survey{}, slices.Clone(candidates)
	for i, c := range tried {
		tried[i].fits = make([]bool, len(readings))
		for j, r := range readings {
			s.derived = append(s.derived, fmt.Sprintf("%s AS r%d_%d", r.sql(c.value), i, j))
			add(s, &tried[i].fits[j], "COALESCE(bool_and(r%d_%d IS NOT NULL) FILTER (%s <> ''), false)", i, j, c.value)
		}
		add(s, &tried[i].twoWays, "COALESCE(bool_or(r%[1]d_0 <> r%[1]d_1), false)", i)
		for j := range tried[i].needs {
			add(s, &tried[i].needs[j], "COALESCE(bool_or(r%[1]d_%[2]d IS NOT NULL AND r%[1]d_%[3]d IS NULL), false)", i, j, 1-j)
		}
	}
	if len(tried) == 0 {
		return nil, nil
	}
	return tried, s.run(ctx, conn, f.format.relation(false))
}

func (c candidate) read(r reading) {
	c.asWritten, c.value = c.value, "COALESCE("+r.sql(c.value)+", "+c.value+")"
}

// respell changes how the columns with regional spellings are read. It reports whether there was one.
func (f *file) respell(ctx context.Context, conn state.Conn, t *table) (bool, hcl.Diagnostics) {
	d, isText := f.format.(*delimited)
	var numbers, dates []candidate
	for _, c := range f.columns {
		logged, _ := t.Log.Column(c.name)
		found := candidate{column: c, expected: t.Block.Types[c.name]}
		if c == f.layout.clock {
			found.expected = datatype.Of(datatype.Timestamp)
		} else if found.expected.Kind == datatype.Unknown && len(logged.Profile.Kinds) > 0 {
			found.expected = logged.Type()
		}
		open := found.expected.Kind == datatype.Unknown
		// Whole numbers with dots between their thousands look like plain decimals.
		if isText && (open || found.expected.Numeric()) && (c.regional || c.points && (d.delimiter == ';' || t.Block.Format.DecimalSeparator == ",")) {
			numbers = append(numbers, found)
		}
		if isText && (open || found.expected.Dated()) && c.regional || !open && found.expected.Dated() && c.raw && t.Block.Format.DateFormat != "" {
			dates = append(dates, found)
		}
	}
	problems := append(f.respellNumbers(ctx, conn, t, numbers), f.respellDates(ctx, conn, t.Block.Format.DateFormat, dates)...)
	return slices.ContainsFunc(f.columns, func(c *column) bool { return c.asWritten != "" }), problems
}

// settle returns the one of two readings that some column demands, or -1 if none does, or if each is demanded.
func settle(tried []candidate) int {
	demands := func(i int) bool {
		return slices.ContainsFunc(tried, func(c candidate) bool { return c.fits[i] && !c.fits[1-i] })
	}
	if demands(0) == demands(1) {
		return -1
	}
	return slices.Index([]bool{demands(0), demands(1)}, true)
}

func (f *file) ambiguous(ctx context.Context, conn state.Conn, c candidate, condition, summary, detail string) hcl.Diagnostics {
	if c.column != f.layout.clock {
		detail += fmt.Sprintf(` If it is text, set types = { %s = "text" }.`, expr.Quote(c.name))
	}
	return f.locate(ctx, conn, check{condition: condition, column: c.column, summary: summary, detail: detail})
}

func (f *file) respellNumbers(ctx context.Context, conn state.Conn, t *table, candidates []candidate) (problems hcl.Diagnostics) {
	readings := []reading{withPoint, withComma}
	tried, err := f.try(ctx, conn, candidates, readings...)
	if err != nil {
		return f.unreadable(err)
	}
	named := slices.IndexFunc(readings, func(r reading) bool { return r.name == t.Block.Format.DecimalSeparator })
	// Digits around a lone point may be a version or a day, and points without a comma an address. They tell nothing of other columns.
	chosen := settle(slices.DeleteFunc(slices.Clone(tried), func(c candidate) bool { return !c.commas }))
	for _, c := range tried {
		doubt := func(condition, detail string) {
			problems = append(problems, f.ambiguous(ctx, conn, c, condition, "Ambiguous number", detail)...)
		}
		punctuated, semicolons := c.commas || c.points, f.format.(*delimited).delimiter == ';'
		// A comma alone may as well part a list, and a space a telephone number. Only semicolons between fields speak for a decimal comma.
		isNumber := [2]bool{c.expected.Numeric() || c.points, semicolons && (c.commas || c.expected.Numeric())}
		switch only := slices.Index(c.fits, true); {
		case named >= 0 && c.needs[1-named] && (c.fits[1-named] || c.expected.Numeric()) && (c.twoWays || c.needs[named]):
			doubt(readings[named].sql(c.value)+" IS NULL AND "+readings[1-named].sql(c.value)+" IS NOT NULL", "does not fit decimal_separator, unlike other values. Correct that, or the file.")
		case named >= 0:
			if c.fits[named] || c.expected.Numeric() {
				c.read(readings[named])
			}
		case only < 0, !c.regional && !c.fits[1], !c.expected.Numeric() && !punctuated:
		case c.fits[0] != c.fits[1] && isNumber[only], c.fits[0] && c.fits[1] && !c.twoWays:
			c.read(readings[only])
		case chosen >= 0 && c.fits[chosen] && (c.commas || chosen == 0) && (semicolons || isNumber[chosen]):
			c.read(readings[chosen])
		case c.fits[0] && c.fits[1]:
			doubt(withPoint.sql(c.value)+" <> "+withComma.sql(c.value), `can be read in more than one way. Settle it with format { decimal_separator = "," } or ".".`)
		default:
			doubt(fmt.Sprintf("regexp_matches(%s, '[.,]')", c.value), fmt.Sprintf("may be a number. If so, set format { decimal_separator = %q }.", readings[only].name))
		}
	}
	return problems
}

// orSure adds the sure formats to one that users have named, but for those that differ from it only in the order of their parts.
func orSure(format string) []string {
	outline := strings.NewReplacer("%d", "n", "%m", "n", "%y", "n")
	return append([]string{format}, slices.DeleteFunc(slices.Clone(sureDates), func(sure string) bool { return outline.Replace(sure) == outline.Replace(format) })...)
}

func (f *file) respellDates(ctx context.Context, conn state.Conn, format string, candidates []candidate) (problems hcl.Diagnostics) {
	readings := []reading{dayFirst, monthFirst, shortYears}
	if format != "" {
		readings = slices.Repeat([]reading{dateReading(format, orSure(format)...)}, 2)
		readings = append(readings, dateReading("", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"))
	}
	tried, err := f.try(ctx, conn, slices.DeleteFunc(candidates, func(c candidate) bool { return c.asWritten != "" }), readings...)
	if err != nil {
		return f.unreadable(err)
	}
	chosen := settle(tried)
	for _, c := range tried {
		const settleIt = `Settle it with format { date_format = "DD/MM/YYYY" }, or whichever form it has.`
		switch {
		case c.fits[0] && c.fits[1] && !c.twoWays, c.fits[0] != c.fits[1] && chosen >= 0:
			c.read(readings[slices.Index(c.fits, true)])
		case c.fits[0] && c.fits[1] && chosen >= 0:
			c.read(readings[chosen])
		case c.fits[0] != c.fits[1]:
			problems = append(problems, f.ambiguous(ctx, conn, c, c.value+" <> ''", "Ambiguous date", "has day and month in another order than other columns. Export all alike.")...)
		case c.fits[0]:
			problems = append(problems, f.ambiguous(ctx, conn, c, dayFirst.sql(c.value)+" <> "+monthFirst.sql(c.value), "Ambiguous date", "may have the day or the month first. "+settleIt)...)
		case c.fits[2] && format != "":
			problems = append(problems, f.ambiguous(ctx, conn, c, c.value+" <> '' AND "+readings[0].sql(c.value)+" IS NULL", "Date in another format", "does not fit date_format. Correct that, or the file.")...)
		case c.fits[2]:
			problems = append(problems, f.ambiguous(ctx, conn, c, c.value+" <> ''", "Ambiguous date", "may be a date, but its form does not tell day, month and century. "+settleIt)...)
		case format != "" && c.expected.Dated(): // The values that are left get their own errors.
			c.read(readings[0])
		}
	}
	return problems
}
