package rowfunc

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// patternPrinter writes a regular expression of RE2 so that a server matches the same texts, given that a dot matches
// a line break there. It lists the characters of each class, since the servers' own classes depend on a locale.
type patternPrinter struct {
	warehouse Warehouse
	// err tells of a part that the server lacks.
	err error
}

// mostRepeats is PostgreSQL's limit.
const mostRepeats = 255

func (p *patternPrinter) print(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpEmptyMatch:
		return ".{0}"
	case syntax.OpLiteral:
		return printLiteral(re)
	case syntax.OpCharClass:
		return printClass(re.Rune)
	case syntax.OpAnyCharNotNL:
		return "[^\n]"
	case syntax.OpAnyChar:
		return "."
	case syntax.OpBeginText:
		return "^"
	case syntax.OpEndText:
		return "$"
	case syntax.OpWordBoundary:
		return map[Warehouse]string{Postgres: `\y`, Snowflake: `\b`}[p.warehouse]
	case syntax.OpCapture:
		return "(" + p.print(re.Sub[0]) + ")"
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return p.printRepeat(re)
	case syntax.OpConcat:
		return strings.Join(p.printEach(re.Sub), "")
	case syntax.OpAlternate:
		return "(" + strings.Join(p.printEach(re.Sub), "|") + ")"
	}
	p.err = errors.New("it reads " + re.String() + " in another way than DuckDB. Write the pattern without that")
	return ""
}

func (p *patternPrinter) printEach(parts []*syntax.Regexp) []string {
	printed := make([]string, len(parts))
	for i, part := range parts {
		printed[i] = p.print(part)
	}
	return printed
}

// printRepeat writes a lazy repeat as a greedy one, which changes the match but not whether there is one.
func (p *patternPrinter) printRepeat(re *syntax.Regexp) string {
	repeated := p.print(re.Sub[0])
	if !isOneCharacter(re.Sub[0]) {
		repeated = "(" + repeated + ")"
	}
	signs := map[syntax.Op]string{syntax.OpStar: "*", syntax.OpPlus: "+", syntax.OpQuest: "?"}
	if sign, hasSign := signs[re.Op]; hasSign {
		return repeated + sign
	}
	if max(re.Min, re.Max) > mostRepeats {
		p.err = fmt.Errorf("a pattern can repeat a part at most %d times. Test the length() instead", mostRepeats)
	}
	if re.Max < 0 {
		return fmt.Sprintf("%s{%d,}", repeated, re.Min)
	}
	return fmt.Sprintf("%s{%d,%d}", repeated, re.Min, re.Max)
}

func printLiteral(re *syntax.Regexp) string {
	var printed strings.Builder
	for _, r := range re.Rune {
		cases := []rune{r, r}
		for other := unicode.SimpleFold(r); other != r && re.Flags&syntax.FoldCase != 0; {
			cases = append(cases, other, other)
			other = unicode.SimpleFold(other)
		}
		if len(cases) == 2 && r != 0 {
			printed.WriteString(regexp.QuoteMeta(string(r)))
		} else {
			printed.WriteString(printClass(cases))
		}
	}
	return printed.String()
}

// printClass takes the first and the last character of each range in turn. No statement can have a NUL, so a class
// with one is written by what it lacks.
func printClass(ranges []rune) string {
	switch {
	case len(ranges) == 0:
		return "($.)"
	case ranges[0] != 0:
		return "[" + printRanges(ranges) + "]"
	case ranges[1] == unicode.MaxRune:
		return "."
	}
	var gaps []rune
	for i := 1; i < len(ranges) && ranges[i] < unicode.MaxRune; i += 2 {
		last := unicode.MaxRune
		if i+1 < len(ranges) {
			last = ranges[i+1] - 1
		}
		gaps = append(gaps, ranges[i]+1, last)
	}
	return "[^" + printRanges(gaps) + "]"
}

func printRanges(ranges []rune) string {
	const beforeSurrogates, afterSurrogates = 0xD7FF, 0xE000
	escaped := func(r rune) string {
		if strings.ContainsRune(`\]^-[`, r) {
			return `\` + string(r)
		}
		return string(r)
	}
	var printed strings.Builder
	for bounds := range slices.Chunk(ranges, 2) {
		first, last := bounds[0], bounds[1]
		if utf16.IsSurrogate(first) {
			first = afterSurrogates
		}
		if utf16.IsSurrogate(last) {
			last = beforeSurrogates
		}
		if first == last {
			printed.WriteString(escaped(first))
		} else if first < last {
			printed.WriteString(escaped(first) + "-" + escaped(last))
		}
	}
	return printed.String()
}

func isOneCharacter(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpCharClass:
		return len(re.Rune) > 0
	case syntax.OpLiteral:
		return len(re.Rune) == 1
	}
	return re.Op == syntax.OpAnyChar || re.Op == syntax.OpAnyCharNotNL
}

// isChain reports whether a pattern is a sequence of characters, anchors and greedy repeats of one character. Of the
// matches of such a pattern from one place, one has every part end last. RE2 takes that one as it is the first that it
// tries, and POSIX as it is the longest.
func isChain(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpConcat, syntax.OpCapture:
		return !slices.ContainsFunc(re.Sub, func(part *syntax.Regexp) bool { return !isChain(part) })
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return isOneCharacter(re.Sub[0]) && re.Flags&syntax.NonGreedy == 0
	case syntax.OpLiteral, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpEmptyMatch:
		return true
	}
	return isOneCharacter(re)
}

// matchesEmpty reports whether a chain can match without taking a character.
func matchesEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpConcat, syntax.OpCapture:
		return !slices.ContainsFunc(re.Sub, func(part *syntax.Regexp) bool { return !matchesEmpty(part) })
	case syntax.OpRepeat:
		return re.Min == 0
	case syntax.OpPlus, syntax.OpLiteral:
		return false
	}
	return !isOneCharacter(re)
}
