package bindsql

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/hclspec/expr"
	"github.com/chronoform/chronoform/internal/sqlast"
	"github.com/chronoform/chronoform/planner/internal/scalar"
)

// columnName returns the name under which a hidden table would store a column.
func columnName(c column) string { return cmp.Or(hclspec.ColumnName(c.name), "column") }

// matching returns the positions of the columns that a name can stand for. The table may be empty. Of one table's
// columns with the same name, the first counts.
func matching(columns []column, table, name string) (found []int) {
	for i, c := range columns {
		isVisible := table == "" && !c.merged || table != "" && c.isOf(table)
		isRepeated := slices.ContainsFunc(found, func(j int) bool { return c.table != "" && columns[j].isOf(c.table) })
		if c.isCalled(name) && isVisible && !isRepeated {
			found = append(found, i)
		}
	}
	return found
}

// only returns the position of the one column that a name stands for.
func only(columns []column, table, name string, at sqlast.Span) int {
	found := matching(columns, table, name)
	switch {
	case len(found) == 0:
		unknownColumn(columns, nil, table, name, at)
	case len(found) > 1:
		sqlast.Fail(at, "Ambiguous column", "More than one table has a column %q. Write %s.%s or %s.%s.",
			name, cmp.Or(columns[found[0]].table, "<table>"), name, cmp.Or(columns[found[1]].table, "<table>"), name)
	}
	return found[0]
}

// checkTableNames refuses two tables that have one name, since a column's could then mean either.
func checkTableNames(t *sqlast.Table, seen map[string]bool) {
	name := t.Alias
	switch {
	case t.Type == sqlast.JoinedTable && name == "":
		checkTableNames(t.Left, seen)
		checkTableNames(t.Right, seen)
	case t.Type == sqlast.NamedTable && name == "":
		name = t.Name.Path[len(t.Name.Path)-1]
	}
	if name != "" && seen[strings.ToLower(name)] {
		sqlast.Fail(t.Span, "Table name used twice",
			"This FROM has two tables called %q. Give one another name with AS.", name)
	}
	seen[strings.ToLower(name)] = true
}

var clockWords = []string{"current_time", "current_timestamp", "localtime", "localtimestamp"}

func unknownColumn(columns []column, aliases []string, table, name string, at sqlast.Span) {
	var names, tables []string
	for _, c := range columns {
		if c.name != "" && (table == "" || c.isOf(table)) {
			names = append(names, c.name)
		}
		if c.table != "" {
			tables = append(tables, c.table)
		}
	}
	switch lower := strings.ToLower(name); {
	case table == "" && slices.Contains(clockWords, lower):
		sqlast.Fail(at, "Clock in an expression", "%s gives another value at each run, so history could not be "+
			"recomputed. Use current_date, or a column of the source.", lower)
	case lower == expr.ActiveFrom || lower == expr.ActiveTo:
		sqlast.Fail(at, "Period column in an expression", "A query cannot use %s: a table means its rows at one "+
			"instant, and the query knows nothing of time. Use a date column of the source instead.", lower)
	case table != "" && names == nil:
		sqlast.Fail(at, "Unknown table", "No table called %q can be read here.%s", table, diag.Suggest(table, tables))
	case table != "":
		sqlast.Fail(at, "Unknown column", "There is no column %q in %s.%s", name, table, diag.Suggest(name, names))
	}
	sqlast.Fail(at, "Unknown column", "There is no column %q here.%s Text stands in single quotes.",
		name, diag.Suggest(name, append(names, aliases...)))
}

// nameParts takes a column's name apart. A schema before its table adds nothing, since tables have distinct names.
func nameParts(e *sqlast.Expr) (table, name string) {
	name = e.Path[len(e.Path)-1]
	if len(e.Path) > 1 {
		table = e.Path[len(e.Path)-2]
	}
	return table, name
}

// column resolves a name as DuckDB does: a column of FROM comes first, then an alias of the SELECT, and then the same
// in the queries around it.
func (c *clause) column(e *sqlast.Expr) scalar.Value {
	table, name := nameParts(e)
	var visible []column
	var aliases []string
	for at := c; at != nil; at = at.env.outer {
		if value, found := at.ownColumn(table, name, e.Span); found {
			return value
		}
		visible = append(visible, at.columns...)
		for _, item := range at.items {
			if item.syntax != nil && item.syntax.Alias != "" {
				aliases = append(aliases, item.name)
			}
		}
	}
	if table == "" && strings.EqualFold(name, "current_date") {
		return scalar.Of(expr.Today())
	}
	others := slices.DeleteFunc(aliases, func(alias string) bool { return alias == name })
	unknownColumn(visible, others, table, name, e.Span)
	panic("unreachable")
}

func (c *clause) ownColumn(table, name string, at sqlast.Span) (value scalar.Value, found bool) {
	alias := c.alias(table, name)
	if len(matching(c.columns, table, name)) == 0 {
		if alias == nil {
			return value, false
		}
		return c.item(alias), true
	}
	own := c.columns[only(c.columns, table, name, at)]
	if _, isGroup := c.asGroups(own.value); !isGroup && alias != nil {
		if c.name == "HAVING" && c.grouping.byAll { // DuckDB would add the column to the groups.
			sqlast.Fail(at, "Ambiguous column", "%q is a column and an alias. Choose another alias, or list the "+
				"groups in the place of ALL.", name)
		}
		return c.item(alias), true
	}
	return c.read(own, at), true
}

// checkQualify refuses an alias that a query around this one has too. In QUALIFY alone DuckDB takes the outer name,
// which hardly anyone means.
func (c *clause) checkQualify(condition *sqlast.Expr) {
	condition.Has(func(e *sqlast.Expr) bool {
		name := lastName(e)
		if len(e.Path) != 1 || c.alias("", name) == nil || len(matching(c.columns, "", name)) > 0 {
			return false
		}
		for outer := c.env.outer; outer != nil; outer = outer.env.outer {
			hasAlias := slices.ContainsFunc(outer.items,
				func(entry *item) bool { return strings.EqualFold(entry.name, name) })
			if hasAlias || len(matching(outer.columns, "", name)) > 0 {
				sqlast.Fail(e.Span, "Ambiguous column",
					"A query around this one has a %q too. Choose another alias.", name)
			}
		}
		return false
	})
}

// alias returns the last entry of the SELECT that has a name, and is not being bound; or nil.
func (c *clause) alias(table, name string) *item {
	if table != "" {
		return nil
	}
	for _, entry := range slices.Backward(c.items) {
		hasAlias := entry.syntax != nil && entry.syntax.Alias != "" && strings.EqualFold(entry.name, name)
		if hasAlias && !entry.binding {
			return entry
		}
	}
	return nil
}

// read returns a column of FROM, which after a GROUP BY must be one of the groups.
func (c *clause) read(own column, at sqlast.Span) scalar.Value {
	value, isGroup := c.asGroups(own.value)
	if !isGroup {
		sqlast.Fail(at, "Column outside an aggregate", "A group has many values of %q. Add it to GROUP BY, "+
			"or use an aggregate such as max(%s) or any_value(%s).", own.name, own.name, own.name)
	}
	return value
}

// expand returns the entries that a star stands for.
func (s *block) expand(star *sqlast.Expr) (items []*item) {
	if star.Body != nil && star.Body.Class == sqlast.Star {
		return s.expand(star.Body)
	}
	columns := slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool {
		return c.aliasOnly || star.Relation == "" && c.merged || star.Relation != "" && !c.isOf(star.Relation)
	})
	if len(columns) == 0 {
		unknownColumn(s.columns, nil, star.Relation, "*", star.Span)
	}
	columns = s.picked(star, columns)
	for _, c := range columns {
		entry := &item{name: c.name, at: star.Span, column: c}
		for _, replacement := range star.Replaced {
			if c.isCalled(replacement.Name) {
				entry.syntax = replacement.Value
			}
		}
		for _, renaming := range star.Renamed {
			if names(renaming.From, c) {
				entry.name = renaming.To
			}
		}
		items = append(items, entry)
	}
	return items
}

func names(written sqlast.QualifiedColumn, c column) bool {
	return c.isCalled(written.Column) && (written.Table == "" || c.isOf(written.Table))
}

// picked returns those of a star's columns that it does not exclude, and that match its pattern.
func (s *block) picked(star *sqlast.Expr, columns []column) []column {
	excluded := slices.Clone(star.QualifiedExcluded)
	for _, name := range star.Excluded {
		excluded = append(excluded, sqlast.QualifiedColumn{Column: name})
	}
	mentioned := slices.Clone(excluded)
	for _, replacement := range star.Replaced {
		mentioned = append(mentioned, sqlast.QualifiedColumn{Column: replacement.Name})
	}
	for _, written := range mentioned {
		if !slices.ContainsFunc(columns, func(c column) bool { return names(written, c) }) {
			unknownColumn(columns, nil, written.Table, written.Column, star.Span)
		}
	}
	pattern := columnPattern(star)
	columns = slices.DeleteFunc(columns, func(c column) bool {
		isExcluded := slices.ContainsFunc(excluded,
			func(written sqlast.QualifiedColumn) bool { return names(written, c) })
		return isExcluded || !pattern.MatchString(c.name)
	})
	if len(columns) == 0 {
		sqlast.Fail(star.Span, "No column is left", "This leaves out all columns. Keep at least one.")
	}
	return columns
}

func columnPattern(star *sqlast.Expr) *regexp.Regexp {
	var text string
	if star.Body != nil {
		if star.Body.Class != sqlast.Constant || star.Alias != "" {
			notBuilt(star.Span, "this form of COLUMNS()", "Give it a pattern and no alias, as in COLUMNS('^amount_').")
		}
		text = star.Body.Literal.Text
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		sqlast.Fail(star.Span, "Invalid pattern", "%s", diag.Sentence(err))
	}
	return pattern
}
