package expr

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds the columns that the text of an sql() may name without an interpolation.

var (
	// lexeme cuts the outline of an sql() into strings, quoted names, numbers, words and signs.
	lexeme = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|\d[\d.]*|` + sqlWord.String() + `|::|\S`)
	// sqlWord counts every character beyond ASCII as a letter, as warehouses do.
	sqlWord = regexp.MustCompile(`[a-z_[:^ascii:]][\w$[:^ascii:]]*`)
	// oddQuotes finds the ways of quoting that lexeme cannot follow.
	oddQuotes = regexp.MustCompile(`\\'|\$\w*\$`)
)

// lexemes returns the tokens of an sql(), in lower case. Two empty ones come before them and one after, so that a
// caller can look at the neighbours of each.
func (n *Node) lexemes() []string {
	return slices.Concat([]string{"", ""}, lexeme.FindAllString(strings.ToLower(n.outline()), -1), []string{""})
}

// endsValue reports whether the token is a string, a number or an interpolated value.
func endsValue(token string) bool {
	return token != "" && strings.ContainsAny(token[:1], "'0123456789"+interpolation)
}

// BareNames lists, in lower case, the words in the text of an sql() that stand where a column can. It errs towards
// too many.
func (n *Node) BareNames() (names []string) {
	tokens := n.lexemes()
	for i := 2; i < len(tokens)-1; i++ {
		before, name, after := tokens[i-1], tokens[i], tokens[i+1]
		isType := before == "as" || before == "::" || strings.HasPrefix(after, "'")
		isKeyword := endsValue(before) || before == "(" && tokens[i-2] == "extract"
		switch {
		case isType || isKeyword || after == "(":
			continue
		case len(name) > 1 && name[0] == '"':
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		case sqlWord.FindString(name) != name:
			continue
		}
		names = append(names, name)
	}
	if outline := strings.ToLower(n.outline()); oddQuotes.MatchString(outline) {
		names = append(names, sqlWord.FindAllString(outline, -1)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Qualifies reports whether the text of an sql() has this word before a dot.
func (n *Node) Qualifies(word string) bool {
	tokens := n.lexemes()
	for i, token := range tokens[1:] {
		if token == "." && strings.Trim(tokens[i], `"`) == word {
			return true
		}
	}
	return false
}

// readsUnnamedColumns reports whether the text of an sql() picks columns by a pattern, a star or a position.
func (n *Node) readsUnnamedColumns() bool {
	tokens := n.lexemes()
	for i := 2; i < len(tokens)-1; i++ {
		before, token, after := tokens[i-1], tokens[i], tokens[i+1]
		startsOperand := before == "" || strings.ContainsAny(before, "(,+-*/|<>=") && len(before) == 1
		byPattern := token == "columns" && after == "("
		byStar := token == "*" && before == "."
		byPosition := token == "#" && startsOperand && endsValue(after)
		if byPattern || byStar || byPosition {
			return true
		}
	}
	return false
}
