package dialect

import (
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/datatype"
	"github.com/chronoform/chronoform/hclspec/expr"
)

// The functions of this file would be methods of Dialect, but that interface is released and can gain none.

// WarehouseOf tells whose dialect it is. It goes by the name of the text type, so that it also knows a dialect that
// wraps another.
func WarehouseOf(d Dialect) hclspec.WarehouseType {
	switch d.TypeName(textType) {
	case Postgres{}.TypeName(textType):
		return hclspec.PostgresWarehouse
	case Snowflake{}.TypeName(textType):
		return hclspec.Snowflake
	}
	return hclspec.DuckDB
}

func isSnowflake(d Dialect) bool { return WarehouseOf(d) == hclspec.Snowflake }

// unless gives a value, but raises an error with a message where a condition is true. PostgreSQL and Snowflake may
// evaluate a branch that is not taken, so there the condition stands within the call that can fail.
func unless(d Dialect, fails, message, value string) string {
	switch WarehouseOf(d) {
	case hclspec.PostgresWarehouse:
		return parens(caseOf(when(fn("cf_fail", caseOf(when(fails, message)))+" IS NULL", value)))
	case hclspec.Snowflake:
		return parens(caseOf(when(fn("TO_BOOLEAN", caseOf(when(fails, message), otherwise("'true'"))), value)))
	}
	return parens(caseOf(when(fails, fn("error", message)), otherwise(value)))
}

// StringAgg joins the texts of a group that are not NULL, in the order of a number. There must be such a text.
func StringAgg(d Dialect, sql, separator, position string) string {
	if isSnowflake(d) {
		return fn("LISTAGG", sql, d.Text(separator)) + " WITHIN GROUP (ORDER BY " + position + ")"
	}
	return fn("STRING_AGG", sql, d.Text(separator)+" ORDER BY "+position)
}

// ColumnType follows a column's name in a CREATE TABLE or an ADD COLUMN. With the bare type name, a text column on
// Snowflake would get the default collation of its schema or account.
func ColumnType(d Dialect, t datatype.Type) string {
	if isSnowflake(d) && d.TypeName(t) == d.TypeName(textType) {
		return d.TypeName(t) + " COLLATE ''"
	}
	return d.TypeName(t)
}

// AsQuery stands between a new table's name and its query. Like ColumnType, it keeps a default collation away.
func AsQuery(d Dialect) string {
	if isSnowflake(d) {
		return " DEFAULT_DDL_COLLATION = '' AS"
	}
	return " AS"
}

// Among is true where some row of a FROM item has the outer values as its inner ones. NULL equals NULL in the columns
// that are nullable. It can follow NOT, and must not stand under an OR.
func Among(d Dialect, columns []expr.Column, outer, inner []string, from string) string {
	conditions := make([]string, len(columns))
	hasNullable := false
	for i, column := range columns {
		if column.Nullable {
			conditions[i] = d.Same(inner[i], outer[i], column.Type)
			hasNullable = true
		} else {
			conditions[i] = inner[i] + " = " + outer[i]
		}
	}
	if hasNullable && isSnowflake(d) {
		return amongByText(d, columns, outer, inner, from)
	}
	return "EXISTS (SELECT 1 FROM " + from + " WHERE " + strings.Join(append(conditions, "TRUE"), " AND ") + ")"
}

// amongByText is Among for Snowflake, which promises to run a correlated subquery only if it has plain equalities.
// It compares one text for each row, and that text is never NULL.
func amongByText(d Dialect, columns []expr.Column, outer, inner []string, from string) string {
	values := make([]*expr.Node, len(columns))
	for i, column := range columns {
		values[i] = column.Ref("")
	}
	outerText := hashInput(d, values, outer, Snowflake{}.wallClock)
	innerText := hashInput(d, values, inner, Snowflake{}.wallClock)
	return binary(outerText, "IN", parens("SELECT "+innerText+" FROM "+from))
}
