package rowfunc

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/chronoform/chronoform/hclspec/datatype"
)

var (
	searchParams = []Param{text("text"), text("pattern").checked(), text("options").or("")}

	regexpFunctions = []*Function{
		{
			Name: "regexp_matches", Params: searchParams, Result: datatype.Boolean,
			duckDB:    duckDBRegexp("regexp_matches({text}, {pattern}, {options})"),
			postgres:  test(Postgres, "", ""),
			snowflake: test(Snowflake, ".*(", ").*"),
		},
		{
			Name: "regexp_full_match", Params: searchParams, Result: datatype.Boolean,
			duckDB:    duckDBRegexp("regexp_full_match({text}, {pattern}, {options})"),
			postgres:  test(Postgres, "^(", ")$"),
			snowflake: test(Snowflake, "(", ")"),
		},
		{
			Name: "regexp_extract", Result: datatype.Text,
			Params: []Param{
				text("text"), text("pattern").checked(), integer("group").or("0"), text("options").or(""),
			},
			duckDB:    duckDBRegexp("regexp_extract({text}, {pattern}, " + int32Of("{group}") + ", {options})"),
			postgres:  extract(Postgres),
			snowflake: extract(Snowflake),
		},
		{
			Name: "regexp_replace", Result: datatype.Text,
			Params: []Param{
				text("text"), text("pattern").checked(), text("replacement").checked(), text("options").or(""),
			},
			duckDB:    duckDBRegexp("regexp_replace({text}, {pattern}, {replacement}, {options})"),
			postgres:  replace(Postgres),
			snowflake: replace(Snowflake),
		},
	}
)

// snowflakeFinds is true where a part of a text matches. Snowflake's own test is of the whole text.
func snowflakeFinds(sql, pattern string) string {
	return "REGEXP_LIKE(" + sql + ", " + quote(".*("+pattern+").*") + ", 's')"
}

// search is the constant arguments of a call that has a regular expression.
type search struct {
	// pattern is nil unless it is constant.
	pattern *syntax.Regexp
	// isGlobal means that all matches are replaced, and not only the first.
	isGlobal bool
	group    int
}

var replacementEscape = regexp.MustCompile(`(?s)\\.?`)

// readSearch checks the arguments that are constant.
func readSearch(c Call) (s search, err error) {
	options, err := c.required("options")
	if err != nil {
		return s, err
	}
	replaces := c.position("replacement") >= 0
	flags := syntax.Perl
	for _, option := range options {
		switch {
		case option == 'c':
			flags &^= syntax.FoldCase
		case option == 'i':
			flags |= syntax.FoldCase
		case option == 'l':
			flags |= syntax.Literal
		case option == 's':
			flags |= syntax.DotNL
		case strings.ContainsRune("mnp", option):
			flags &^= syntax.DotNL
		case option == 'g' && replaces:
			s.isGlobal = true
		default:
			return s, fmt.Errorf("it has no option %q. The options are c, i, l, m, n, p, s and, to replace, g", option)
		}
	}
	if c.position("group") >= 0 {
		if s.group, err = readGroup(c); err != nil {
			return s, err
		}
	}
	pattern, isConstant := c.constant("pattern")
	if !isConstant {
		return s, nil
	}
	if s.pattern, err = syntax.Parse(pattern, flags); err != nil {
		return s, fmt.Errorf("%w. Write it in the syntax of RE2", err)
	}
	if replaces {
		return s, checkReplacement(c, s.pattern.MaxCap())
	}
	return s, nil
}

func readGroup(c Call) (int, error) {
	group, err := c.required("group")
	if err == nil && len(group) != 1 {
		err = errors.New("there is no group " + group + ". Give one from 0 to 9")
	}
	number, _ := strconv.Atoi(group) // One character of a bigint is a digit.
	return number, err
}

func checkReplacement(c Call, groups int) error {
	replacement, _ := c.constant("replacement")
	for _, escape := range replacementEscape.FindAllString(replacement, -1) {
		if group, err := strconv.Atoi(escape[1:]); escape != `\\` && (err != nil || group > groups) {
			return fmt.Errorf(`the replacement has %s, which is no group of the pattern. Write \\ for a backslash`,
				escape)
		}
	}
	return nil
}

func duckDBRegexp(template string) writer {
	return func(c Call) (Spelling, error) {
		_, err := readSearch(c)
		return Spelling{SQL: template}, err
	}
}

// portableSearch is readSearch for a server, and also returns the pattern in the server's syntax.
func portableSearch(c Call, w Warehouse) (search, string, error) {
	s, err := readSearch(c)
	if err != nil {
		return s, "", err
	}
	if _, err := c.required("pattern"); err != nil {
		return s, "", err
	}
	printer := patternPrinter{warehouse: w}
	pattern := printer.print(s.pattern)
	return s, pattern, printer.err
}

// chainSearch is portableSearch for a function whose result depends on which of several matches is taken.
func chainSearch(c Call, w Warehouse) (search, string, error) {
	s, pattern, err := portableSearch(c, w)
	if err == nil && !isChain(s.pattern) {
		err = errors.New("it may choose another match than DuckDB for a pattern with |, a lazy repeat or a repeated " +
			"group. Write the pattern with characters, classes, greedy repeats of those, groups, ^ and $")
	}
	return s, pattern, err
}

// test spells a test for a match, with a pattern that stands between two others.
func test(w Warehouse, before, after string) writer {
	return func(c Call) (Spelling, error) {
		_, pattern, err := portableSearch(c, w)
		pattern = quote(before + pattern + after)
		if w == Snowflake {
			return Spelling{SQL: "REGEXP_LIKE({text}, " + pattern + ", 's')"}, err
		}
		return Spelling{SQL: "{text} ~ " + pattern}, err
	}
}

// extract gives an empty text where nothing matches.
func extract(w Warehouse) writer {
	return func(c Call) (Spelling, error) {
		const empty = "LEFT({text}, 0)"
		s, pattern, err := chainSearch(c, w)
		if err != nil || s.group > s.pattern.MaxCap() {
			return Spelling{SQL: empty}, err
		}
		pattern = quote("(" + pattern + ")")
		found := fmt.Sprintf("(regexp_match({text}, %s))[%d]", pattern, s.group+1)
		if w == Snowflake {
			found = fmt.Sprintf("REGEXP_SUBSTR({text}, %s, 1, 1, 'se', %d)", pattern, s.group+1)
		}
		return Spelling{SQL: "COALESCE(" + found + ", " + empty + ")"}, nil
	}
}

func replace(w Warehouse) writer {
	return func(c Call) (Spelling, error) {
		s, pattern, err := chainSearch(c, w)
		if err != nil {
			return Spelling{}, err
		}
		if s.isGlobal && matchesEmpty(s.pattern) {
			return Spelling{}, errors.New("it counts empty matches in another way than DuckDB. " +
				"With the option g, write a pattern that needs a character, as with + in place of *")
		}
		replacement, err := c.required("replacement")
		last := map[bool]string{false: "1, 1, 's'", true: "1, 0, 's'"}[s.isGlobal]
		if w == Postgres {
			replacement = strings.NewReplacer(`\\`, `\\`, `\0`, `\&`).Replace(replacement)
			last = map[bool]string{false: "''", true: "'g'"}[s.isGlobal]
		}
		template := fmt.Sprintf("REGEXP_REPLACE({text}, %s, %s, %s)", quote(pattern), quote(replacement), last)
		return Spelling{SQL: template}, err
	}
}
