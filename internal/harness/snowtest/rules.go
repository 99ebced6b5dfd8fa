package snowtest

import (
	"regexp"
	"slices"
	"strings"
)

// This file has the rules that a statement breaks by its form alone, whatever the data. README.md gives their pages.

var (
	quotedText = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"`)
	definesSQL = regexp.MustCompile(`^(CREATE( OR REPLACE)?( TEMPORARY)?|ALTER) TABLE `)
	// shortType matches a type without a length, which holds 16 million characters or 8 MB.
	shortType = regexp.MustCompile(`\b(VARCHAR|BINARY)\b[^(]`)
	// inheritingText matches a text column that gets the schema's default collation.
	inheritingText = regexp.MustCompile(`(\w|_) VARCHAR(\(\d+\))?(,|\)|$)`)
	fromQuery      = regexp.MustCompile(`(?s)^[^(]* AS\s`)
	existsStart    = regexp.MustCompile(`(\bOR\s+)?(NOT\s+)?\bEXISTS \(SELECT`)
)

// brokenRule tells what Snowflake would refuse or change in a statement of Chronoform's; it is empty if nothing.
func brokenRule(statement string) string {
	outline := quotedText.ReplaceAllString(statement, "_")
	if definesSQL.MatchString(outline) {
		head := fromQuery.FindString(outline)
		inheritsCollation := inheritingText.MatchString(outline)
		if head != "" {
			inheritsCollation = !strings.Contains(head, "DEFAULT_DDL_COLLATION = _")
		}
		switch {
		case inheritsCollation:
			return "its text columns get the default collation"
		case shortType.MatchString(outline + " "):
			return "a column has only the default length"
		}
	}
	for _, at := range existsStart.FindAllStringSubmatchIndex(outline, -1) {
		subquery, rest := enclosed(outline[at[1]:])
		if at[2] >= 0 || strings.HasPrefix(strings.TrimSpace(rest), "OR ") {
			return "a correlated EXISTS stands under OR"
		}
		if strings.Contains(subquery[strings.LastIndex(subquery, " WHERE ")+1:], "DISTINCT FROM") {
			return "no page says that a correlated subquery can have IS DISTINCT FROM"
		}
	}
	return ""
}

// enclosed cuts text at the parenthesis that closes one opened before it.
func enclosed(text string) (inner, rest string) {
	depth := 1
	for i, r := range text {
		switch r {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

var locksTable = regexp.MustCompile(`^(?:UPDATE|DELETE FROM|INSERT OVERWRITE INTO) (\S+)`)

// lock notes that the transaction locks a table. Steps that run side by side can deadlock unless all of them take
// their tables in one order, which this checks whether or not they meet in this run.
func (s *session) lock(statement, tag string) {
	match := locksTable.FindStringSubmatch(statement)
	if match == nil || !strings.Contains(tag, "table=") || slices.Contains(s.lockedTables, match[1]) {
		return
	}
	s.locked(func() {
		for _, earlier := range s.lockedTables {
			s.lockOrder[[2]string{earlier, match[1]}] = true
			if s.lockOrder[[2]string{match[1], earlier}] {
				s.t.Errorf("%s and %s are locked in both orders, so two steps can deadlock", earlier, match[1])
			}
		}
	})
	s.lockedTables = append(s.lockedTables, match[1])
}
