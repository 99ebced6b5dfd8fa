package files

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/planner/dialect"
)

// duck writes all SQL of this package, since DuckDB reads the files whatever the warehouse is.
var duck dialect.DuckDB

// fullMatch is SQL that is true if a pattern matches the whole text. The pattern must have no quote.
func fullMatch(text, pattern string) string {
	return "regexp_full_match(" + text + ", '" + pattern + "')"
}

// when is one branch of a CASE.
func when(condition, value string) string { return " WHEN " + condition + " THEN " + value }

// onlyIf is SQL for the value where the condition holds, and for NULL elsewhere.
func onlyIf(condition, value string) string { return "CASE" + when(condition, value) + " END" }

// columnAlias is the name that a file's column has in SQL, whatever its header calls it.
func columnAlias(index int) string { return fmt.Sprintf("c%d", index) }

// columnAliases lists the aliases of a file's first columns.
func columnAliases(count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = columnAlias(i)
	}
	return strings.Join(names, ", ")
}
