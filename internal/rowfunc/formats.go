package rowfunc

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

var formatFunctions = []*Function{
	{
		Name: "strftime", Params: []Param{timestamp("x"), text("format")}, Result: datatype.Text,
		duckDB:    duckDBFormat("strftime({x}, {format})"),
		postgres:  strftime(func(p part) string { return p.postgres }),
		snowflake: strftime(func(p part) string { return p.snowflake }),
	},
	{
		Name: "strptime", Params: []Param{text("text"), text("format")}, Result: datatype.Timestamp, Partial: true,
		duckDB:    duckDBFormat("strptime({text}, {format})"),
		postgres:  strptime(Postgres),
		snowflake: strptime(Snowflake),
	},
	{
		Name: "try_strptime", Params: []Param{text("text"), text("format")}, Result: datatype.Timestamp,
		Nullable: true,
		duckDB:   duckDBFormat("try_strptime({text}, {format})"),
		remedy:   "Test the text with regexp_full_match(), and call strptime() under that condition",
	},
}

// formatPiece matches a specifier, or the text between two.
var formatPiece = regexp.MustCompile(`(?s)%-?.?|[^%]+`)

func (p part) digits() part { return p.within("CAST(CAST(%s AS BIGINT) AS TEXT)") }

func (p part) padded(width int) part {
	return p.digits().within("LPAD(%s, " + strconv.Itoa(width) + ", '0')")
}

var (
	clockHourPart = hourPart.within("MOD(%s + 11, 12) + 1")
	fractionPart  = microsecondPart.within("MOD(%s, 1000000)")
	// yearDigits has at least four digits. LPAD alone would cut a fifth off.
	yearDigits = yearPart.digits().within("REPEAT('0', 4 - LENGTH(%[1]s)) || %[1]s")

	// written holds what strftime writes for each specifier that all warehouses have.
	written = map[string]part{
		"%Y": yearDigits, "%y": yearPart.within("MOD(%s, 100)").padded(2), "%G": isoYearPart.padded(4),
		"%m": monthPart.padded(2), "%-m": monthPart.digits(),
		"%B": monthName, "%b": monthName.within("LEFT(%s, 3)"), "%h": monthName.within("LEFT(%s, 3)"),
		"%d": dayPart.padded(2), "%-d": dayPart.digits(),
		"%j": dayOfYearPart.padded(3), "%-j": dayOfYearPart.digits(),
		"%A": dayName, "%a": dayName.within("LEFT(%s, 3)"),
		"%u": isoDayPart.digits(), "%w": weekdayPart.digits(), "%V": weekPart.padded(2),
		"%H": hourPart.padded(2), "%-H": hourPart.digits(),
		"%I": clockHourPart.padded(2), "%-I": clockHourPart.digits(),
		"%p": hourPart.within("CASE WHEN %s < 12 THEN 'AM' ELSE 'PM' END"),
		"%M": minutePart.padded(2), "%-M": minutePart.digits(),
		"%S": secondPart.padded(2), "%-S": secondPart.digits(),
		"%f": fractionPart.padded(6), "%g": fractionPart.within("FLOOR(%s / 1000)").padded(3),
		"%%": {"'%'", "'%'"},
	}
)

func unknownSpecifier(specifier string, known []string) error {
	slices.Sort(known)
	return fmt.Errorf("the format has %s. Write it with %s", specifier, strings.Join(known, " "))
}

// duckDBFormat checks a format. The specifiers of zones and nanoseconds are refused, since they change the types that
// DuckDB's functions take and give.
func duckDBFormat(template string) writer {
	return func(c Call) (Spelling, error) {
		format, err := c.required("format")
		if err == nil && format == "" {
			err = errors.New("the format is empty. Write one like %Y-%m-%d")
		}
		known := slices.AppendSeq([]string{"%c", "%x", "%X", "%U", "%W"}, maps.Keys(written))
		for _, piece := range formatPiece.FindAllString(format, -1) {
			if piece[0] == '%' && !slices.Contains(known, piece) {
				return Spelling{}, unknownSpecifier(piece, known)
			}
		}
		return Spelling{SQL: template}, err
	}
}

func strftime(own func(part) string) writer {
	return func(c Call) (Spelling, error) {
		format, err := c.required("format")
		pieces := []string{"CASE WHEN {x} IS NOT NULL THEN '' END"}
		for _, piece := range formatPiece.FindAllString(format, -1) {
			p, isKnown := written[piece]
			switch {
			case isKnown:
				pieces = append(pieces, own(p))
			case piece[0] == '%':
				return Spelling{}, unknownSpecifier(piece, slices.Collect(maps.Keys(written)))
			default:
				pieces = append(pieces, quote(piece))
			}
		}
		return Spelling{SQL: strings.Join(pieces, " || ")}, err
	}
}

// field is a number that strptime reads on all warehouses.
type field struct {
	// full matches the number with all its digits, and short also without a leading zero.
	full, short string
	// absent is its value where the format lacks it.
	absent string
}

var fields = map[string]field{
	"%Y": {"[0-9]{4}", "[0-9]{4}", "1900"},
	"%m": {"0[1-9]|1[0-2]", "0?[1-9]|1[0-2]", "01"},
	"%d": {"[0-3][0-9]", "[0-3]?[0-9]", "01"},
	"%H": {"[01][0-9]|2[0-3]", "[01]?[0-9]|2[0-3]", "00"},
	"%M": {"[0-5][0-9]", "[0-5]?[0-9]", "00"},
	"%S": {"[0-5][0-9]", "[0-5]?[0-9]", "00"},
	"%f": {"[0-9]{6}", "[0-9]{6}", "0"},
}

// strptime rewrites a text that has exactly the format as an ISO timestamp. DuckDB reads a few more, which fail here.
func strptime(w Warehouse) writer {
	return func(c Call) (Spelling, error) {
		format, err := c.required("format")
		if err != nil {
			return Spelling{}, err
		}
		pattern, iso, err := isoRewriting(format)
		rewritten := "REGEXP_REPLACE({text}, " + quote(pattern) + ", " + quote(iso) + ")"
		matches := "{text} ~ " + quote(pattern)
		typeName := "TIMESTAMP"
		if w == Snowflake {
			matches = "REGEXP_LIKE({text}, " + quote(pattern) + ")"
			typeName = "TIMESTAMP_NTZ"
		}
		return Spelling{
			SQL:     "CAST(CASE WHEN " + matches + " THEN " + rewritten + " END AS " + typeName + ")",
			FailsIf: "NOT " + matches,
			Failure: "strptime: a text does not have the format " + format,
		}, err
	}
}

// isoRewriting returns the pattern of the texts that have a format, and the replacement that makes them ISO.
func isoRewriting(format string) (pattern, iso string, err error) {
	iso = "%Y-%m-%d %H:%M:%S.%f"
	pieces := formatPiece.FindAllString(format, -1)
	groups := 0
	for i, piece := range pieces {
		if piece[0] != '%' {
			pattern += regexp.QuoteMeta(piece)
			continue
		}
		specifier := strings.Replace(piece, "-", "", 1)
		f, isKnown := fields[specifier]
		if !isKnown {
			return "", "", unknownSpecifier(piece, slices.Collect(maps.Keys(fields)))
		}
		if !strings.Contains(iso, specifier) {
			return "", "", errors.New("the format has " + piece + " twice. Take one out")
		}
		if digitMayFollow := i+1 < len(pieces) && strings.ContainsAny(pieces[i+1][:1], "%0123456789"); digitMayFollow {
			pattern += "(" + f.full + ")"
		} else {
			pattern += "(" + f.short + ")"
		}
		groups++
		iso = strings.Replace(iso, specifier, `\`+strconv.Itoa(groups), 1)
	}
	for specifier, f := range fields {
		iso = strings.Replace(iso, specifier, f.absent, 1)
	}
	return "^" + pattern + "$", iso, nil
}
