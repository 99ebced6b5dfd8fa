package dialect

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// This file has the pieces of SQL syntax that the dialects are written with. Each takes SQL and returns SQL.

// fn writes a call of a function.
func fn(name string, args ...string) string { return name + "(" + list(args) + ")" }

// list joins items with commas.
func list(items []string) string { return strings.Join(items, ", ") }

func parens(sql string) string { return "(" + sql + ")" }

// binary writes an operation on two operands, in parentheses.
func binary(a, operator, b string) string { return parens(a + " " + operator + " " + b) }

func not(condition string) string { return "NOT " + condition }

func cast(sql, typeName string) string { return fn("CAST", sql+" AS "+typeName) }

// tryCast is a cast that gives NULL where it would fail. PostgreSQL has none.
func tryCast(sql, typeName string) string { return fn("TRY_CAST", sql+" AS "+typeName) }

// nonZero makes a divisor of zero NULL, so that the division gives NULL and no error.
func nonZero(divisor string) string { return fn("NULLIF", divisor, "0") }

// trueUnlessNull is true for every value, and NULL for NULL.
func trueUnlessNull(sql string) string { return binary(sql, "=", sql) }

// falseUnlessNull is false for every value, and NULL for NULL. It has no parentheses.
func falseUnlessNull(sql string) string { return sql + " <> " + sql }

// branch is one WHEN or the ELSE of a CASE.
type branch string

func when(condition, result string) branch { return branch("WHEN " + condition + " THEN " + result) }

func otherwise(result string) branch { return branch("ELSE " + result) }

// caseOf writes a CASE. Without an otherwise as its last branch, it gives NULL when no condition holds.
func caseOf(branches ...branch) string {
	parts := []string{"CASE"}
	for _, b := range branches {
		parts = append(parts, string(b))
	}
	return strings.Join(append(parts, "END"), " ")
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// quoteText writes a string literal, after it has made the value valid UTF-8.
func quoteText(value string) string {
	return "'" + strings.ReplaceAll(strings.ToValidUTF8(value, "\uFFFD"), "'", "''") + "'"
}

// shorten gives a name of more than limit bytes a hash in place of its end.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	end := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(name)))
	return strings.ToValidUTF8(name[:limit-len(end)], "") + end
}
